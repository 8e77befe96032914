"""Which repairs were done, and whether each one worked."""

from datetime import datetime, timedelta
from enum import Enum, auto
from typing import NamedTuple

import polars as pl

from flapcast.enums import REPAIRS, Repair
from flapcast.storage.sorting import next_after, overlaps
from flapcast.tables.schema import END_KEY, midnight

AROUND_REPAIR = timedelta(minutes=30)
"""People log a repair somewhat before or after doing it."""
DROPOUTS, DROPOUTS_WITHIN = 5, timedelta(days=7)
"""A module that vanishes this often is loose or faulty: no technician pulls it so much."""

AROUND_SWAP = timedelta(days=1)  # Daily rollups date a new serial only to its day.
_READINGS_SETTLE = timedelta(days=2)
_PART_OF_A_DAY = timedelta(hours=6)
_VERIFYING = timedelta(days=5)


class Outcome(Enum):
    VERIFYING = auto()
    WORKED = auto()
    FAILED = auto()


class PastRepair(NamedTuple):
    ts: datetime
    repair: str
    side: str
    flapped_again: bool

    def outcome(
        self, now: datetime, fault_seen_ts: datetime | None, severe: bool, lost_light: bool
    ) -> Outcome:
        """It failed if the link flapped again, or if its fault was still seen days later.

        Light is back at once, so the next day tells. Its own may be wrong about the hour.
        """
        settled_ts = self.ts + _READINGS_SETTLE * (1 if severe else 2)
        if lost_light:
            settled_ts = midnight(self.ts.date() + timedelta(days=1)) + _PART_OF_A_DAY
        if self.flapped_again or (fault_seen_ts and fault_seen_ts >= settled_ts):
            return Outcome.FAILED
        return Outcome.VERIFYING if now - self.ts <= _VERIFYING else Outcome.WORKED


def logged_repairs(actions: pl.DataFrame) -> pl.DataFrame:
    return actions.filter(pl.col("action").is_in(REPAIRS))


def find_repairs(
    actions: pl.DataFrame,
    events: pl.DataFrame,
    modules: pl.DataFrame,
    flaps: pl.DataFrame,
    brighter: pl.DataFrame,
) -> pl.DataFrame:
    """A repair is logged, or shows as a new serial, a module pulled and put back, or more light.

    One visit may show in several ways, and counts once: a log names it best, and a pull dates it.
    `brighter` is what `light_came_back` gives.
    """
    logged = logged_repairs(actions).select(*END_KEY, "ts", repair="action")
    swaps = modules.filter("swapped_in").select(*END_KEY, ts="first_ts", start_ts="first_ts")
    pulls = _pulls(events)
    pulls = pulls.filter(~_near(pulls, logged, ["link_id"], AROUND_REPAIR))
    new_module, reseat = pl.lit(Repair.REPLACE_MODULE), pl.lit(Repair.RESEAT)
    kind = pl.when(_near(pulls, swaps, END_KEY, AROUND_SWAP)).then(new_module).otherwise(reseat)
    timed = pl.concat([logged, pulls.with_columns(repair=kind)], how="diagonal")
    counted = _near(swaps, timed.filter(repair=new_module), END_KEY, AROUND_SWAP)
    last_flap = flaps.filter(~pl.col("planned")).group_by("link_id").agg(pl.col("down_ts").max())
    known = pl.concat(
        [timed, swaps.filter(~counted).with_columns(repair=new_module)], how="diagonal"
    )
    brighter = brighter.with_columns(start_ts="ts", repair=pl.lit(Repair.CLEAN))
    return (
        pl.concat(
            [known, brighter.remove(_near(brighter, known, ["link_id"], AROUND_SWAP))],
            how="diagonal",
        )
        .join(last_flap, on="link_id", how="left")
        .with_columns(flapped_again=(pl.col("down_ts") > pl.col("ts")).fill_null(False))
        .select("link_id", *PastRepair._fields)
        .sort(pl.all())
    )


def with_repaired_ts(flaps: pl.DataFrame, repairs: pl.DataFrame) -> pl.DataFrame:
    """A repair sets aside the flaps before it, for the risk and for the penalty alike."""
    return flaps.with_columns(repaired_ts=next_after(flaps, "down_ts", repairs, "ts", "link_id"))


def _pulls(events: pl.DataFrame) -> pl.DataFrame:
    """When a module was pulled, and when it came back.

    One that is still out repaired nothing, and nor did one that keeps dropping out by itself.
    """
    removed = events.filter(state="module_removed").sort("ts")
    returns = events.filter(pl.col("state").is_in(["module_inserted", "up"]))
    back_ts = next_after(
        removed, "ts", returns.join(removed, on=END_KEY, how="semi"), "ts", *END_KEY
    )
    pulls = removed.select(*END_KEY, ts=back_ts, start_ts="ts").drop_nulls()
    pulls = pulls.unique([*END_KEY, "ts"], keep="first").sort("ts")
    # Each of a run of such returns is marked, from the one that completes the run.
    completes = (pl.col("ts").diff(DROPOUTS - 1) <= DROPOUTS_WITHIN).fill_null(False)
    by_itself = pl.any_horizontal(completes.shift(-later) for later in range(DROPOUTS))
    return pulls.remove(by_itself.over(END_KEY))


def _near(rows: pl.DataFrame, others: pl.DataFrame, on: list[str], within: timedelta) -> pl.Series:
    """Whether one of `others` lies between each row's `start_ts` and `ts`, or within this of it."""
    spans = rows.select(*on, start=pl.col("start_ts") - within, end=pl.col("ts") + within)
    return overlaps(spans, others.select(*on, start="ts", end="ts"), *on)
