"""The one way from a history to features, for scoring, training and backtests alike."""

from collections.abc import Callable, Sequence

import polars as pl

from flapcast.models.features import ber_margin, bursts, light  # noqa: F401  They declare features.
from flapcast.models.features.flap_history import flap_features
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.registry import READING_FEATURES
from flapcast.models.features.series import Columns
from flapcast.models.features.timeline import Timeline


def batch_features(forecasts: Forecasts, *extra: Callable[[Forecasts], Columns]) -> pl.DataFrame:
    """One row for each of a batch's links, as of its panel's cut-off."""
    panel, found = (
        forecasts.panel,
        (features(forecasts) for features in (*READING_FEATURES, *extra)),
    )
    columns = {name: values for each in found for name, values in each.items()}
    frame = pl.DataFrame(columns, nan_to_null=True).hstack(panel.batch.links["link", "ber_limit"])
    return frame.with_columns(cutoff=pl.lit(panel.cutoff, pl.Int32))


def fleet_features(batches: Sequence[pl.DataFrame], timeline: Timeline) -> pl.DataFrame:
    """Join the batches, sorted by `cutoff` and `link`, and add what needs the whole fleet."""
    by_cutoff = pl.concat(batches, how="diagonal_relaxed").sort("cutoff", "link")
    return pl.concat(
        rows.hstack(pl.DataFrame(flap_features(timeline, cutoff), nan_to_null=True)[rows["link"]])
        for (cutoff,), rows in by_cutoff.partition_by("cutoff", as_dict=True).items()
    )
