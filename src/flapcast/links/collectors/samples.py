"""The daily rollups without what sick collectors wrote, and the warnings about that."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from operator import methodcaller

import polars as pl

from flapcast.enums import WarningKind
from flapcast.executor import Executor
from flapcast.links.collectors.frozen import frozen_ports, without_frozen
from flapcast.links.collectors.units import milliwatt_days, unit_warnings, without_milliwatts
from flapcast.links.collectors.warning import SHOWN_FOR, warn, when
from flapcast.links.daily_rows import DailyRows
from flapcast.storage.lake import Lake
from flapcast.tables.rollups import COUNTERS_DAILY, HAS_READING, OPTICS_DAILY
from flapcast.tables.schema import PORT_KEY

col = pl.col

_CLEAR = ~col("ambiguous").fill_null(False)


@dataclass(frozen=True)
class Samples:
    """Ports are named as their sources name them."""

    optics: DailyRows
    counters: DailyRows
    unusable: pl.DataFrame
    """Each `source` of a port whose rows still come and say nothing, with its last `usable_ts`."""
    warnings: list[pl.DataFrame]


def usable_samples(lake: Lake, as_of: date, executor: Executor) -> Samples:
    in_mw = milliwatt_days(lake, as_of)
    rollups = {"optics": OPTICS_DAILY, "counters": COUNTERS_DAILY}
    scans = {source: DailyRows.stored(lake, rollup, as_of) for source, rollup in rollups.items()}
    scans["optics"] = scans["optics"].then(partial(without_milliwatts, days=in_mw))
    lately = {rollup: lake.scan(rollup, as_of - SHOWN_FOR, as_of) for rollup in rollups.values()}
    ambiguous = _last_days(lately[OPTICS_DAILY], col("ambiguous"))
    scans["optics"] = _without_ambiguous(scans["optics"], lately[OPTICS_DAILY], ambiguous)
    frozen = {
        source: frozen_ports(lake, rollup, as_of, executor) for source, rollup in rollups.items()
    }
    optics, counters = (
        scans[source]
        .then(partial(without_frozen, frozen=frozen[source]))
        .then(methodcaller("filter", HAS_READING[rollup.name]))
        for source, rollup in rollups.items()
    )
    trouble = _counter_trouble(lately[COUNTERS_DAILY])
    still = pl.concat(
        [
            *(rows.with_columns(source=pl.lit(name)) for name, rows in frozen.items()),
            _repeating(trouble),
        ],
        how="diagonal",
    )
    unusable = [
        still.filter("used_to_move").select(*PORT_KEY, "source", usable_ts="frozen_ts"),
        _only_milliwatts(scans["optics"], in_mw),
    ]
    warnings = [
        unit_warnings(in_mw),
        _frozen_warnings(still),
        *_counter_warnings(trouble),
        _ambiguous_warnings(ambiguous),
        _unanswered_warnings(lately[OPTICS_DAILY]),
        *map(_rounding_warnings, lately.values()),
    ]
    return Samples(optics, counters, pl.concat(unusable, how="diagonal"), warnings)


def _only_milliwatts(optics: DailyRows, in_mw: pl.DataFrame) -> pl.DataFrame:
    """The ports that have nothing left on their last day, once their power is left out."""
    recent = in_mw.group_by("device").agg(since=col("day").max())
    return (
        optics.since(min(recent["since"], default=date.max))
        .filter(col("device").is_in(recent["device"].implode()))
        .join(recent.lazy(), on="device")
        .filter(col("day") >= col("since"))
        .group_by(PORT_KEY)
        .agg(read=HAS_READING[OPTICS_DAILY.name].any())
        .filter(~col("read"))
        .select(*PORT_KEY, source=pl.lit("optics"))
        .collect()
    )


def _without_ambiguous(
    optics: DailyRows, lately: pl.LazyFrame, ambiguous: pl.DataFrame
) -> DailyRows:
    """The greatest of several lanes is no match for one. A port with no other days keeps these."""
    if ambiguous.is_empty():
        return optics.then(methodcaller("filter", _CLEAR))
    theirs = lately.join(ambiguous.lazy(), on=PORT_KEY, how="semi")
    always = theirs.group_by(PORT_KEY).agg(always=~_CLEAR.any()).collect()
    return optics.then(partial(_clear_days, always=always))


def _clear_days(optics: pl.LazyFrame, always: pl.DataFrame) -> pl.LazyFrame:
    marked = optics.join(always.lazy(), on=PORT_KEY, how="left")
    return marked.filter(_CLEAR | col("always")).drop("always")


def _ambiguous_warnings(ports: pl.DataFrame) -> pl.DataFrame:
    return warn(
        ports,
        WarningKind.AMBIGUOUS_ROWS,
        "A file gave one of its lanes two readings for the same time, last on {}. Such days are "
        "left out if it has others. Check that the file names the lane, and the full time.",
        "day",
    )


def _counter_trouble(daily: pl.LazyFrame) -> pl.DataFrame:
    """The days of `counters_daily` on which something was amiss."""
    amiss = (col("bad_polls") > 0) | (col("repeated_polls") > 0) | col("saturated").is_not_null()
    kept = col("first_ts", "last_ts", "samples", "bad_polls", "repeated_polls", "saturated")
    return daily.filter(amiss).select("day", *PORT_KEY, kept).sort("day").collect()


def _repeating(trouble: pl.DataFrame) -> pl.DataFrame:
    whole_days = trouble.filter(col("repeated_polls") == col("samples"))
    return whole_days.group_by(PORT_KEY).agg(
        col("last_ts").max(), frozen_ts=col("first_ts").min(), source=pl.lit("counters")
    )


def _frozen_warnings(still: pl.DataFrame) -> pl.DataFrame:
    return warn(
        still,
        WarningKind.FROZEN,
        "Its {} have stood still since {}. Check whether the collector serves an old answer.",
        "source",
        when("frozen_ts"),
    )


def _counter_warnings(trouble: pl.DataFrame) -> list[pl.DataFrame]:
    def by_port(rows: pl.DataFrame) -> pl.DataFrame:
        return rows.group_by(PORT_KEY).agg(col("last_ts", "saturated", "day").last())

    return [
        warn(
            by_port(trouble.filter(col("bad_polls") > 0)),
            WarningKind.COUNTER_GLITCH,
            "A counter left its level and came back, last on {}. The polls between were left out.",
            "day",
        ),
        warn(
            by_port(trouble.drop_nulls("saturated")),
            WarningKind.COUNTER_SATURATED,
            "Its {} is stuck at the largest value, and counts nothing until it is cleared.",
            "saturated",
        ),
    ]


def _last_days(daily: pl.LazyFrame, happened: pl.Expr) -> pl.DataFrame:
    return daily.filter(happened).group_by(PORT_KEY).agg(col("last_ts", "day").max()).collect()


def _unanswered_warnings(daily: pl.LazyFrame) -> pl.DataFrame:
    return warn(
        _last_days(daily, col("unanswered_polls") > 0),
        WarningKind.BAD_VALUES,
        "Its module read as all zeros or all ones, last on {}. Those polls were left out.",
        "day",
    )


def _rounding_warnings(daily: pl.LazyFrame) -> pl.DataFrame:
    return warn(
        _last_days(daily, col("ber_too_coarse")),
        WarningKind.BER_ROUNDING,
        "Its BER since the last clear moved on {}, by no more than rounding explains, so that "
        "average stands for the day. Clear its counters now and then, or a rise will show late.",
        "day",
    )
