"""The part of the history that a pod is judged on."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import polars as pl

from flapcast.enums import Repair
from flapcast.ingest.rollups import ROLLUPS
from flapcast.links.after_repairs import rolled_up_since, samples_of
from flapcast.links.daily_rows import DailyRows
from flapcast.links.history import History
from flapcast.links.port_map import PortMap
from flapcast.links.repairs import AROUND_REPAIR
from flapcast.storage.lake import Lake
from flapcast.tables.schema import END_KEY, TIME, Table

_INSTANT, _HOUR = timedelta(microseconds=1), timedelta(hours=1)

col = pl.col


@dataclass(frozen=True)
class BurnIn:
    history: History
    """Its `links` have their `start_ts`, and `repaired_ts` where that is a repair."""
    lake: Lake
    port_map: PortMap

    def last_hour(self) -> pl.DataFrame:
        """Rows of `optics` from only each link's last hour of samples."""
        optics = self.history.daily_optics
        starts = (
            optics.scan()
            .group_by("link_id")
            .agg(col("day", "last_ts").max())
            .collect()
            .join(self.history.links["link_id", "start_ts"], on="link_id")
            .select(
                "link_id", "day", start_ts=pl.max_horizontal("start_ts", col("last_ts") - _HOUR)
            )
        )
        return rolled_up_since(self.lake, ROLLUPS["optics"], optics, starts, self.port_map)

    def samples(self, table: Table, days: pl.DataFrame) -> pl.DataFrame:
        """The raw ones of each `link_id` and `day`, in order."""
        days = days.select("link_id", "day").unique()
        days = days.join(self.history.links["link_id", "start_ts"], on="link_id")
        by_day = days.partition_by("day", as_dict=True) or {(self.history.as_of,): days}
        rows = (samples_of(self.lake, table, self.port_map, of, d) for (d,), of in by_day.items())
        return pl.concat(rows).remove(col("ts") <= col("start_ts")).sort("ts")


def burn_in(lake: Lake, history: History, since: datetime | None) -> BurnIn:
    """Each link from `since` or from its last repair on, whichever is later."""
    repairs = history.repairs.group_by("link_id").agg(
        repaired_ts=col("ts").max(), new_module=(col("repair") == Repair.REPLACE_MODULE).last()
    )
    after_repair, given = col("repaired_ts") + AROUND_REPAIR, pl.lit(since, TIME) - _INSTANT
    links = (
        history.links.join(repairs, on="link_id", how="left", maintain_order="left")
        .with_columns(start_ts=pl.max_horizontal(after_repair, given))
        .with_columns(pl.when(after_repair == col("start_ts")).then(col("repaired_ts")))
    )
    ends = history.ends.select("link_id", "side", canonical_device="device", canonical_port="port")
    port_map = PortMap(history.ports.join(ends, on=END_KEY))

    def since_start(source: str, daily: DailyRows, links: pl.DataFrame) -> pl.LazyFrame:
        starts = links.select("link_id", "start_ts", day=col("start_ts").dt.date())
        first = rolled_up_since(lake, ROLLUPS[source], daily, starts.drop_nulls(), port_map)
        later = (
            daily.scan()
            .join(starts.lazy().select("link_id", first_day="day"), on="link_id")
            .filter((col("day") > col("first_day")).fill_null(True))
        )
        return pl.concat([first, later.drop("first_day").collect()]).lazy()

    optics = since_start("optics", history.daily_optics, links)
    # A new serial dates its repair only to the day. The first sample of the new module tells more.
    first_read = optics.group_by("link_id").agg(read_ts=col("first_ts").min()).collect()
    links = links.join(first_read, on="link_id", how="left", maintain_order="left").with_columns(
        start_ts=pl.when(col("repaired_ts").is_not_null(), "new_module")
        .then(pl.max_horizontal("start_ts", "read_ts"))
        .otherwise("start_ts")
    )
    flaps = history.flaps.join(links["link_id", "start_ts"], on="link_id", maintain_order="left")
    judged = replace(
        history,
        links=links.drop("new_module", "read_ts"),
        flaps=flaps.with_columns(counts=(col("earliest_down_ts") > col("start_ts")).fill_null(True))
        .filter(col("counts") | col("still_down") | (col("up_ts") > col("start_ts")))
        .with_columns(planned=col("planned") | ~col("counts"))
        .select(history.flaps.columns),
        daily_optics=DailyRows(optics),
        daily_counters=DailyRows(since_start("counters", history.daily_counters, links)),
        signal_names=(),
        signals=history.signals.clear(),
        repairs=history.repairs.clear(),
        optics_after_repairs=history.optics_after_repairs.clear(),
        counters_after_repairs=history.counters_after_repairs.clear(),
    )
    return BurnIn(judged, lake, port_map)
