"""The rollups, read once and split into batches of links, each small enough for any worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from flapcast.executor import Executor, in_parts
from flapcast.links.history import History
from flapcast.models.features import readings
from flapcast.models.features.partitioning import (
    BATCH_LINKS,
    ROWS_PER_LINK,
    Block,
    partition_rollups,
    partition_signals,
)
from flapcast.models.features.signals import Signal, find_signals
from flapcast.models.features.timeline import Timeline, day_number, day_of
from flapcast.physics.profiles import load_profiles, profile_values
from flapcast.settings import Settings
from flapcast.storage.atomic import empty_folder

WINDOW_DAYS = 28

_OLD_DAYS = range(8, 366)
_OLD_ROWS = 500_000


@dataclass(frozen=True)
class Batch:
    """Its frames number the links by `row`, from 0."""

    number: int
    blocks: list[Block]
    days: tuple[int, ...]
    end_of_life_pct: float
    signals: tuple[Signal, ...]
    links: pl.DataFrame
    """`link`, `ber_limit`, and its `profile`, with whether that `retries`."""
    falls: pl.DataFrame
    """Each `day` on which a link fell or came back; `planned` unless it began a flap."""
    repairs: pl.DataFrame
    modules: pl.DataFrame
    earlier_ports: pl.DataFrame
    """What a module's lasers read in earlier ports, by the `time` at which it came to this one."""


@contextmanager
def batches_of(
    timeline: Timeline,
    links: pl.DataFrame,
    first_cutoff: int,
    settings: Settings,
    scratch: Path,
    days: list[int] | None = None,
    executor: Executor = map,
) -> Iterator[list[Batch]]:
    """Batches that serve any cut-off from `first_cutoff` on, or that hold just these `days`.

    `scratch` is emptied, then removed.
    """
    place = pl.int_range(pl.len(), dtype=pl.Int32)
    links = links.with_columns(batch=place // BATCH_LINKS, row=place % BATCH_LINKS)
    history = timeline.history
    partition = partial(
        partition_rollups, history, links["link_id"], folder=scratch, executor=executor
    )
    with empty_folder(scratch):
        if days:
            blocks = partition(days)
        else:
            days, blocks = _partition_days(
                history, len(links), first_cutoff - WINDOW_DAYS, partition
            )
        signals = find_signals(history)
        blocks += partition_signals(history, signals, links["link_id"], days, scratch)
        # Batches are the unit of parallel work, and BLAS threads within one only get in the way.
        with threadpool_limits(1, "blas"):
            yield _batches(timeline, links, days, signals, settings, blocks)


def _batches(
    timeline: Timeline,
    links: pl.DataFrame,
    days: list[int],
    signals: tuple[Signal, ...],
    settings: Settings,
    blocks: list[Block],
) -> list[Batch]:
    starts = timeline.flaps.select("link", "planned", "time")
    ends = timeline.flaps.select("link", planned=True, time="until").filter(
        pl.col("time").is_finite()
    )
    falls = pl.concat([starts, ends]).select(
        "link", "planned", day=pl.col("time").floor().cast(int)
    )
    frames = {
        "links": _limits(timeline.history, links, days, settings),
        "falls": falls.filter(pl.col("day").is_in(days)).unique(),
        "repairs": timeline.repairs,
        "modules": timeline.modules["link", "side", "time", "swapped_in"],
        "earlier_ports": _earlier_ports(timeline.history, timeline.modules, days),
    }
    parts: list[dict[str, pl.DataFrame]] = [{} for _ in range(links["batch"].n_unique())]
    for name, frame in frames.items():
        rows = frame.join(links["link", "batch", "row"], on="link", maintain_order="left")
        for part, own in zip(parts, in_parts(rows, pl.col("batch"), len(parts)), strict=True):
            part[name] = own
    end_of_life = settings.laser.end_of_life_pct
    return [
        Batch(n, blocks, tuple(days), end_of_life, signals, **part) for n, part in enumerate(parts)
    ]


def _partition_days(
    history: History, links: int, since: int, partition: Callable[[list[int]], list[Block]]
) -> tuple[list[int], list[Block]]:
    """Every day `since`, and as baselines a bounded sample of older ones, sparser with age."""
    as_of = day_number(history.as_of)
    first = min(day_number(history.first_day or history.as_of), as_of - 1)
    recent = list(range(max(first, since), as_of))
    blocks = partition(recent)
    rows_a_day = sum(block.rows for block in blocks) / len(recent)
    affordable = max(_OLD_ROWS, links * ROWS_PER_LINK * _OLD_DAYS.start) / max(rows_a_day, 1)
    count = int(np.clip(affordable, _OLD_DAYS.start, _OLD_DAYS.stop))
    older = list(range(first, recent[0]))
    if len(older) > count:
        ages = np.geomspace(len(older) + WINDOW_DAYS, WINDOW_DAYS, count, endpoint=False)
        older = np.unique(recent[0] + WINDOW_DAYS - np.ceil(ages - 1e-6).astype(int)).tolist()
    return [*older, *recent], blocks + partition(older)


def _limits(
    history: History, links: pl.DataFrame, days: list[int], settings: Settings
) -> pl.DataFrame:
    """The inventory's limit, else its profile's, else that of the profile that a port reports."""
    reported = (
        history.daily_counters.scan(list(map(day_of, days)))
        .drop_nulls("profile")
        .group_by("link_id")
        .agg(reported=pl.col("profile").sort_by("day", "side").last())
        .collect()
    )
    links = links.join(reported, on="link_id", how="left", maintain_order="left")
    names, profiles = links["profile"].fill_null(links["reported"]), load_profiles(settings)
    return links.select(
        "link",
        pl.col("ber_limit").fill_null(profile_values(profiles, names, "ber_limit")),
        profile=names,
        retries=profile_values(profiles, names, "retries"),
    )


def _earlier_ports(history: History, modules: pl.DataFrame, days: list[int]) -> pl.DataFrame:
    """A serial in two ports at once is a breakout or a placeholder, and cannot be followed."""
    apart = (pl.col("time") >= pl.col("until").shift().floor()).all().over("serial")
    moves = (
        modules.filter(pl.col("serial").is_duplicated())
        .sort("serial", "time")
        .filter(apart, ~pl.col("serial").is_first_distinct())
    )
    swap_days = modules.filter("swapped_in").select("serial", day=pl.col("time").cast(pl.Int32))
    names = ("day", "lane", *readings.LASER_READINGS)
    columns = {name: readings.LANE_READINGS[name] for name in names}
    optics = history.daily_optics.scan(list(map(day_of, days)) if len(moves) else [])
    return (
        optics.filter(pl.col("serial").is_in(moves["serial"].implode()))
        .select("serial", **columns)
        .join(swap_days.lazy(), on=["serial", "day"], how="anti")
        .join(moves.lazy().select("serial", "link", "side", "time"), on="serial")
        .filter(pl.col("day") < pl.col("time").floor())
        .drop("serial")
        .collect()
    )
