"""The rollups, read once and dealt into batches of links, each small enough for any worker."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from flapcast.links.history import History
from flapcast.models import readings
from flapcast.models.timeline import SIDE, Timeline, day_number, day_of
from flapcast.physics.profiles import ber_limits, load_profiles
from flapcast.settings import Settings

WINDOW_DAYS = 56
BATCH_LINKS = 2048

_LANES_PER_LINK = 8
_ROWS_AT_ONCE = 4_000_000
_OLD_DAYS = range(8, 366)
_OLD_ROWS = 500_000


@dataclass(frozen=True)
class Batch:
    """Its frames number the links by `row`, from 0."""

    folder: Path
    days: tuple[int, ...]
    links: pl.DataFrame
    """`link` and `ber_limit`."""
    outages: pl.DataFrame
    repairs: pl.DataFrame
    stays: pl.DataFrame
    elsewhere: pl.DataFrame
    """What the lasers of a stay's module read in earlier ports, by the stay's `time`."""
    end_of_life_pct: float


@contextmanager
def batches_of(
    history: History,
    timeline: Timeline,
    links: pl.DataFrame,
    first_cutoff: int,
    settings: Settings,
    scratch: Path,
) -> Iterator[list[Batch]]:
    """Batches that serve any cut-off from `first_cutoff` on. `scratch` is emptied, then removed."""
    place = pl.int_range(pl.len(), dtype=pl.Int32)
    links = links.with_columns(batch=place // BATCH_LINKS, row=place % BATCH_LINKS)
    shutil.rmtree(scratch, ignore_errors=True)
    try:
        days = _deal_days(history, links, first_cutoff - WINDOW_DAYS, scratch)
        places = links.select("link", "batch", "row")
        outages = timeline.outages.filter(pl.col("until") >= first_cutoff - WINDOW_DAYS)
        stays = timeline.stays.select("link", "side", "time", "swap")
        frames = [
            _by_batch(rows.join(places, on="link", maintain_order="left"))
            for rows in (
                _limits(history, links, first_cutoff - WINDOW_DAYS, settings),
                outages.unique(["link", "planned_reason", pl.col("time").floor()]),
                timeline.repairs,
                stays,
                _elsewhere(history, timeline.stays, days),
            )
        ]
        yield [
            Batch(
                scratch / str(batch),
                tuple(days),
                *(of(batch) for of in frames),  # type: ignore[arg-type]
                end_of_life_pct=settings.laser.end_of_life_pct,
            )
            for batch in links["batch"].unique().sort()
        ]
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _by_batch(rows: pl.DataFrame) -> Callable[[int], pl.DataFrame]:
    parts = rows.partition_by("batch", as_dict=True)
    return lambda batch: parts.get((batch,), rows.clear())


def _deal_days(history: History, links: pl.DataFrame, since: int, scratch: Path) -> list[int]:
    """Every day `since`, and a bounded pick of the older ones, which lasers need for a baseline."""
    as_of = day_number(history.as_of)
    first = min(day_number(history.first_day or history.as_of), as_of - 1)
    recent = list(range(max(first, since), as_of))
    rows_a_day = _deal(history, links, recent, scratch) / len(recent)
    affordable = max(_OLD_ROWS, len(links) * _LANES_PER_LINK * _OLD_DAYS.start) / max(rows_a_day, 1)
    count = min(recent[0] - first, int(np.clip(affordable, _OLD_DAYS.start, _OLD_DAYS.stop)))
    older = np.linspace(first, recent[0], count, endpoint=False).astype(int).tolist()
    _deal(history, links, older, scratch)
    return [*older, *recent]


def _deal(history: History, links: pl.DataFrame, days: list[int], scratch: Path) -> int:
    """Write these days into the batches' folders, and count the lanes' rows."""
    places = links.lazy().select("link_id", "batch", "row")
    at_once = max(1, _ROWS_AT_ONCE // (len(links) * _LANES_PER_LINK or 1))
    written = dict.fromkeys(("lanes", "ports"), 0)
    for start in range(0, len(days), at_once):
        some = days[start : start + at_once]
        for name, rollup, columns in (
            ("lanes", history.optics, readings.OF_LANES),
            ("ports", history.counters, readings.OF_PORTS),
        ):
            rows = _on_days(rollup, some).join(places, on="link_id")
            dealt = rows.select("batch", "row", SIDE, **columns).collect()
            written[name] += len(dealt)
            for (batch,), part in dealt.partition_by("batch", as_dict=True).items():
                (scratch / str(batch)).mkdir(parents=True, exist_ok=True)
                part.drop("batch").write_ipc(scratch / str(batch) / f"{name}-{some[0]}.arrow")
    return written["lanes"]


def _on_days(rollup: pl.LazyFrame, days: list[int]) -> pl.LazyFrame:
    return rollup.filter(pl.col("day").is_in([day_of(day) for day in days]))


def _limits(history: History, links: pl.DataFrame, since: int, settings: Settings) -> pl.DataFrame:
    """The inventory's limit, else its profile's, else that of the profile that a port reports."""
    reported = (
        history.counters.filter(pl.col("day") >= day_of(since), pl.col("profile").is_not_null())
        .group_by("link_id")
        .agg(reported=pl.col("profile").sort_by("day", "side").last())
        .collect()
    )
    links = links.join(reported, on="link_id", how="left", maintain_order="left")
    limits = ber_limits(load_profiles(settings), links["profile"].fill_null(links["reported"]))
    return links.select("link", pl.col("ber_limit").fill_null(limits))


def _elsewhere(history: History, stays: pl.DataFrame, days: list[int]) -> pl.DataFrame:
    """A serial in two ports at once is a breakout or a placeholder, and cannot be followed."""
    apart = (pl.col("time") >= pl.col("until").shift().floor()).all().over("serial")
    moves = (
        stays.filter(pl.col("serial").is_duplicated())
        .sort("serial", "time")
        .filter(apart, ~pl.col("serial").is_first_distinct())
    )
    columns = {name: readings.OF_LANES[name] for name in ("day", "lane", *readings.OF_LASERS)}
    optics = _on_days(history.optics, days) if len(moves) else history.optics.clear()
    return (
        optics.filter(pl.col("serial").is_in(moves["serial"].implode()), ~pl.col("swapped"))
        .select("serial", **columns)
        .join(moves.lazy().select("serial", "link", "side", "time"), on="serial")
        .filter(pl.col("day") < pl.col("time").floor())
        .drop("serial")
        .collect()
    )
