"""Links that are marked as quarantined, although nothing shows that they were taken out."""

from datetime import date, timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.links.collectors.warning import warn, when
from flapcast.links.daily_rows import DailyRows
from flapcast.links.quarantines import standing_holders, standing_marks
from flapcast.tables.data_warnings import DATA_WARNINGS

_GRACE = timedelta(hours=6)
"""A mark may come a little before the work."""
_RECENT = timedelta(days=2)

col = pl.col


def still_up_warnings(
    links: pl.DataFrame,
    actions: pl.DataFrame,
    quarantines: pl.DataFrame,
    flaps: pl.DataFrame,
    repairs: pl.DataFrame,
    optics: DailyRows,
    counters: DailyRows,
    as_of: date,
) -> pl.DataFrame:
    """A link may rightly be up when its traffic was drained, or once it was shut or repaired."""
    marks = standing_marks(actions, quarantines)
    drained = col("note").str.contains(r"(?i)^drained\b").any().over("link_id")
    by_script = col("link_id").is_in(list(standing_holders(actions, quarantines)))
    starts = marks.remove(drained | by_script).select("link_id", "start_ts").unique()
    suspects = links.filter(~col("down")).join(starts, on="link_id")
    if suspects.is_empty():
        return DATA_WARNINGS.frame()

    def since_mark(rows: pl.DataFrame, grace: timedelta = timedelta()) -> pl.DataFrame:
        return rows.join(starts, on="link_id").filter(col("ts") >= col("start_ts") + grace)

    enabled = flaps.filter(planned_reason="admin").select("link_id", ts="up_ts")
    worked_on = since_mark(pl.concat([enabled, repairs.select("link_id", "ts")]))
    seen_up = since_mark(_seen_up(flaps, optics, counters, suspects["link_id"], as_of), _GRACE)
    return warn(
        suspects.join(worked_on, on="link_id", how="anti")
        .join(seen_up, on="link_id", how="semi")
        .rename({"a_device": "device", "a_port": "port"}),
        WarningKind.QUARANTINED_BUT_UP,
        "Marked as quarantined at {}, but it is still up and no script took it out. Take it out, "
        "or take the mark back with `flapcast unmark`. If its traffic is off, mark it again with "
        "--note drained.",
        when("start_ts"),
    )


def _seen_up(
    flaps: pl.DataFrame,
    optics: DailyRows,
    counters: DailyRows,
    link_ids: pl.Series,
    as_of: date,
) -> pl.DataFrame:
    """`link_id` and `ts`: it came back from a flap, or its last day had light or FEC at work."""

    def last_day(rows: DailyRows) -> pl.LazyFrame:
        recent = rows.since(as_of - _RECENT).filter(col("link_id").is_in(link_ids.implode()))
        return recent.filter(col("day") == col("day").max().over("link_id"))

    dark = (col("dark_samples") > 0) | (col("laser_off_samples") > 0)
    lit = last_day(optics).filter(col("rx_mean_dbm").is_not_null(), ~dark.any().over("link_id"))
    correcting = last_day(counters).filter(col("fec_corrected") > 0)
    sightings = [
        lit.select("link_id", ts="last_ts"),
        correcting.select("link_id", ts=col("last_ts") - pl.duration(seconds="span_s")),
        flaps.lazy().filter(~col("planned"), source="log").select("link_id", ts="up_ts"),
    ]
    return pl.concat(sightings).collect()
