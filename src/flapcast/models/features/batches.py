"""The rollups, read once and split into batches of links, each small enough for any worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

from flapcast.links.history import History
from flapcast.models.features import readings
from flapcast.models.features.signals import SOURCE, Signal, find_signals
from flapcast.models.features.timeline import SIDE, Timeline, day_number, day_of
from flapcast.physics.profiles import load_profiles, profile_values
from flapcast.settings import Settings
from flapcast.storage.atomic import empty_folder

WINDOW_DAYS = 28
BATCH_LINKS = 2048

_ROWS_PER_LINK = 10  # A day of two ports with four lanes each.
_ROWS_AT_ONCE = 2_000_000
_OLD_DAYS = range(8, 366)
_OLD_ROWS = 500_000


@dataclass(frozen=True)
class Batch:
    """Its frames number the links by `row`, from 0."""

    folder: Path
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
) -> Iterator[list[Batch]]:
    """Batches that serve any cut-off from `first_cutoff` on, or that hold just these `days`.

    `scratch` is emptied, then removed.
    """
    place = pl.int_range(pl.len(), dtype=pl.Int32)
    links = links.with_columns(batch=place // BATCH_LINKS, row=place % BATCH_LINKS)
    with empty_folder(scratch):
        if days:
            _partition(timeline.history, links, days, scratch)
        else:
            days = _partition_days(timeline.history, links, first_cutoff - WINDOW_DAYS, scratch)
        signals = find_signals(timeline.history)
        _partition_signals(timeline.history, signals, links, days, scratch)
        # Batches are the unit of parallel work, and BLAS threads within one only get in the way.
        with threadpool_limits(1, "blas"):
            yield _batches(timeline, links, days, signals, settings, scratch)


def _batches(
    timeline: Timeline,
    links: pl.DataFrame,
    days: list[int],
    signals: tuple[Signal, ...],
    settings: Settings,
    scratch: Path,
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
    parts: dict[int, dict[str, pl.DataFrame]] = {n: {} for n in links["batch"].unique().sort()}
    for name, frame in frames.items():
        rows = frame.join(links["link", "batch", "row"], on="link", maintain_order="left")
        by_batch = rows.partition_by("batch", as_dict=True)
        for batch, part in parts.items():
            part[name] = by_batch.get((batch,), rows.clear())
    end_of_life = settings.laser.end_of_life_pct
    return [
        Batch(scratch / str(n), tuple(days), end_of_life, signals, **part)
        for n, part in parts.items()
    ]


def _partition_days(history: History, links: pl.DataFrame, since: int, scratch: Path) -> list[int]:
    """Every day `since`, and as baselines a bounded sample of older ones, sparser with age."""
    as_of = day_number(history.as_of)
    first = min(day_number(history.first_day or history.as_of), as_of - 1)
    recent = list(range(max(first, since), as_of))
    rows_a_day = _partition(history, links, recent, scratch) / len(recent)
    affordable = max(_OLD_ROWS, len(links) * _ROWS_PER_LINK * _OLD_DAYS.start) / max(rows_a_day, 1)
    count = int(np.clip(affordable, _OLD_DAYS.start, _OLD_DAYS.stop))
    older = list(range(first, recent[0]))
    if len(older) > count:
        ages = np.geomspace(len(older) + WINDOW_DAYS, WINDOW_DAYS, count, endpoint=False)
        older = np.unique(recent[0] + WINDOW_DAYS - np.ceil(ages - 1e-6).astype(int)).tolist()
    _partition(history, links, older, scratch)
    return [*older, *recent]


def _partition(history: History, links: pl.DataFrame, days: list[int], scratch: Path) -> int:
    """Write these days into the batches' folders, and count the rows."""
    places = links.lazy().select("link_id", "batch", "row")
    at_once = max(1, _ROWS_AT_ONCE // (len(links) * _ROWS_PER_LINK or 1))
    repaired = history.days_read_after_repairs
    written = 0
    for start in range(0, len(days), at_once):
        some = days[start : start + at_once]
        for name, rollup, after_repairs, columns in (
            ("lanes", history.optics, history.optics_after_repairs, readings.LANE_READINGS),
            ("ports", history.counters, history.counters_after_repairs, readings.PORT_READINGS),
        ):
            rows = _on_days(_replaced(rollup, after_repairs, repaired), some).join(
                places, on="link_id"
            )
            selected = rows.select("batch", "row", SIDE, **columns).collect()
            written += len(selected)
            _write(selected, scratch, f"{name}-{some[0]}")
    return written


def _partition_signals(
    history: History,
    signals: tuple[Signal, ...],
    links: pl.DataFrame,
    days: list[int],
    scratch: Path,
) -> None:
    if not signals:
        return
    ends = history.ends.join(links["link_id", "batch", "row"], on="link_id")
    keys = {"port": ["link_id", "side"], "device": ["device"]}
    at_once = max(1, _ROWS_AT_ONCE // (len(history.links) * 2 * len(signals)))
    for start in range(0, len(days), at_once):
        rows = _on_days(history.signals, days[start : start + at_once]).with_columns(source=SOURCE)
        by_signal = rows.collect().partition_by("name", "source", as_dict=True)
        for number, signal in enumerate(signals):
            if (own := by_signal.get((signal.name, signal.source))) is not None:
                placed = ends.join(own, on=keys[signal.source], maintain_order="right")
                selected = placed.select("batch", "row", SIDE, **readings.signal_readings(signal))
                _write(selected, scratch, f"signal{number}-{start}")


def _write(rows: pl.DataFrame, scratch: Path, name: str) -> None:
    rows = rows.select(column.name for column in rows if column.count() or rows.is_empty())
    for (batch,), part in rows.partition_by("batch", as_dict=True).items():
        (scratch / str(batch)).mkdir(parents=True, exist_ok=True)
        part.drop("batch").write_ipc(scratch / str(batch) / f"{name}.arrow")


def _replaced(rollup: pl.LazyFrame, rows: pl.DataFrame, days: pl.DataFrame) -> pl.LazyFrame:
    if days.is_empty():
        return rollup
    return pl.concat([rollup.join(days.lazy(), on=days.columns, how="anti"), rows.lazy()])


def _on_days(rollup: pl.LazyFrame, days: list[int]) -> pl.LazyFrame:
    return rollup.filter(pl.col("day").is_in([day_of(day) for day in days]))


def _limits(
    history: History, links: pl.DataFrame, days: list[int], settings: Settings
) -> pl.DataFrame:
    """The inventory's limit, else its profile's, else that of the profile that a port reports."""
    reported = (
        _on_days(history.counters, days)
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
    optics = _on_days(history.optics, days) if len(moves) else history.optics.clear()
    return (
        optics.filter(pl.col("serial").is_in(moves["serial"].implode()))
        .select("serial", **columns)
        .join(swap_days.lazy(), on=["serial", "day"], how="anti")
        .join(moves.lazy().select("serial", "link", "side", "time"), on="serial")
        .filter(pl.col("day") < pl.col("time").floor())
        .drop("serial")
        .collect()
    )
