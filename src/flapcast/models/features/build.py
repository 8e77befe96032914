"""The one way from a history to features, for scoring, training and backtests alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import polars as pl

from flapcast.executor import Executor
from flapcast.models.features import ber_margin, bursts, light  # noqa: F401  They declare features.
from flapcast.models.features.flap_history import flap_features
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.measures import Measured, measure_signals
from flapcast.models.features.modules import module_features
from flapcast.models.features.peers import Peers
from flapcast.models.features.registry import READING_FEATURES
from flapcast.models.features.series import Columns
from flapcast.models.features.signals import Signal
from flapcast.models.features.timeline import Timeline


class BatchFeatures(NamedTuple):
    rows: pl.DataFrame
    """One for each of a batch's links."""
    measured: Mapping[Signal, Measured]
    """What becomes features once it is compared across the fleet."""


def batch_features(forecasts: Forecasts, *extra: Callable[[Forecasts], Columns]) -> BatchFeatures:
    """As of the panel's cut-off."""
    panel = forecasts.panel
    found = (features(forecasts) for features in (*READING_FEATURES, *extra))
    columns = {name: values for each in found for name, values in each.items()}
    frame = pl.DataFrame(columns, nan_to_null=True).hstack(panel.batch.links["link", "ber_limit"])
    rows = frame.with_columns(cutoff=pl.lit(panel.cutoff, pl.Int32))
    return BatchFeatures(rows, measure_signals(panel))


def fleet_features(
    batches: Sequence[BatchFeatures], timeline: Timeline, executor: Executor = map
) -> tuple[pl.DataFrame, Peers]:
    """Join the batches of one cut-off, in order of `link`, and add what needs the whole fleet."""
    rows = pl.concat((batch.rows for batch in batches), how="diagonal_relaxed")
    cutoff = rows["cutoff"][0]
    peers = Peers(batches, timeline, cutoff)
    of_flaps = pl.DataFrame(flap_features(timeline, cutoff), nan_to_null=True)
    of_history = of_flaps.hstack(module_features(timeline, cutoff))[rows["link"]]
    of_peers = pl.DataFrame(peers.features(executor), nan_to_null=True)
    return rows.hstack(of_history).hstack(of_peers), peers
