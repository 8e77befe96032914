"""Past cut-offs with their outcomes: what a model learns from and is judged on."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from flapcast.executor import Executor
from flapcast.models.features.batches import WINDOW_DAYS, Batch, batches_of
from flapcast.models.features.build import BatchFeatures, batch_features, fleet_features
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.panel import load_panel
from flapcast.models.features.series import Array, Columns
from flapcast.models.features.timeline import Timeline, day_number
from flapcast.models.risk.hazards import HORIZONS
from flapcast.settings import Settings
from flapcast.storage.sorting import next_after

Extra = tuple[Callable[[Forecasts], Columns], ...]

_AHEAD = max(HORIZONS)


def gather_examples(
    timeline: Timeline,
    links: pl.DataFrame,
    cutoffs: Sequence[int],
    settings: Settings,
    scratch: Path,
    executor: Executor = map,
    extra: Extra = (),
) -> pl.DataFrame:
    """A row for each cut-off and each of `links` that was then in service and observed.

    Beside the features it has the link's `weight`, `flap_in` (days to its next flap, if that came
    before any repair or quarantine), `worked_on_in` (days to those) and `seen_N` (the share of the
    next N days in which a flap would have been seen and counted).
    """
    with batches_of(timeline, links, cutoffs[0], settings, scratch, None, executor) as batches:
        parts = list(executor(partial(_replay, cutoffs=tuple(cutoffs), extra=extra), batches))
    by_cutoff = (
        fleet_features([frames.pop(0) for frames, _ in parts], timeline)[0] for _ in cutoffs
    )
    features = pl.concat(by_cutoff, how="diagonal_relaxed")
    days = np.arange(cutoffs[0] - 1, cutoffs[-1] + _AHEAD)
    covered = np.zeros((len(days), len(links)), bool)
    sampled = np.concatenate([marks for _, marks in parts], axis=1)[: len(days)]
    covered[: len(sampled)] = sampled
    by_logs = ~links["sampled"].to_numpy() & (days[:, None] + 1 > links["since"].to_numpy())
    observed = (covered | by_logs) & (days[:, None] < timeline.span.stop)
    observed[np.isin(days, list(map(day_number, timeline.history.left_out)))] = False
    return _with_outcomes(features, timeline, links, days, observed)


def _replay(
    batch: Batch, cutoffs: tuple[int, ...], extra: Extra
) -> tuple[list[BatchFeatures], Array]:
    """The features at each cut-off, and the sampled days from the one before the first."""
    whole = load_panel(batch)
    frames = [batch_features(Forecasts(whole.before(cutoff)), *extra) for cutoff in cutoffs]
    span_days = whole.cutoff - cutoffs[0]
    return frames, _covered(whole.last(span_days + WINDOW_DAYS).sampled)[-span_days - 1 :]


def _covered(sampled: Array) -> Array:
    """A sample covers the days until the next is due, at its link's usual interval."""
    day = np.arange(len(sampled))[:, None]
    last = np.maximum.accumulate(np.where(sampled, day, -len(sampled)), axis=0)
    first = sampled.argmax(axis=0)
    interval = np.round((last[-1] - first) / (sampled.sum(axis=0) - 1).clip(1)).clip(1)
    return np.asarray(day - last < interval)


def _with_outcomes(
    features: pl.DataFrame, timeline: Timeline, links: pl.DataFrame, days: Array, observed: Array
) -> pl.DataFrame:
    cutoff = features["cutoff"].to_numpy()
    column = np.searchsorted(links["link"], features["link"])
    interruptions = pl.concat(of["link", "time"] for of in (timeline.repairs, timeline.quarantines))
    ends_in = _next(features, interruptions) - cutoff
    flap_in = _next(features, timeline.flaps.filter(planned=False)) - cutoff
    watched = np.cumsum(observed, axis=0)
    previous_day = cutoff - 1 - days[0]

    def seen(horizon: int) -> Array:
        whole_days = np.minimum(ends_in, horizon).astype(int)
        seen_days = watched[previous_day + whole_days, column] - watched[previous_day, column]
        return np.asarray(seen_days / horizon)

    quarantined = (
        features.select("link", "cutoff")
        .join(timeline.quarantines, on="link")
        .filter(pl.col("time") < pl.col("cutoff"), pl.col("cutoff") < pl.col("until"))
    )
    return (
        features.with_columns(
            *(pl.Series(f"seen_{horizon}", seen(horizon)) for horizon in HORIZONS),
            flap_in=np.where(flap_in < ends_in, flap_in, np.inf),
            worked_on_in=ends_in,
            weight=links["weight"].gather(column),
        )
        .filter(observed[previous_day, column], ~pl.col("in_outage"))
        .join(quarantined, on=["link", "cutoff"], how="anti", maintain_order="left")
    )


def _next(features: pl.DataFrame, events: pl.DataFrame) -> Array:
    """When each row's link next has such an event; infinity for never."""
    rows = features.select("link", pl.col("cutoff").cast(pl.Float64))
    return next_after(rows, "cutoff", events, "time", "link").fill_null(np.inf).to_numpy()


def outcomes(examples: pl.DataFrame, horizon: int, as_of: int) -> tuple[Array, Array]:
    """Whether each example flapped within the horizon, and its weight as known on `as_of`.

    A quiet period counts for the share of it that was seen. An unfinished one counts for nothing,
    even with a flap in it, or the newest examples would all be failures.
    """
    flapped = examples["flap_in"].to_numpy() < horizon
    weight = examples["weight"].to_numpy() * np.where(flapped, 1, examples[f"seen_{horizon}"])
    return flapped, weight * (examples["cutoff"].to_numpy() + horizon <= as_of)
