"""The one way from a history to features, for scoring, training and backtests alike."""

from collections.abc import Sequence

import polars as pl

from flapcast.models.features.flap_history import flap_features
from flapcast.models.features.panel import Panel
from flapcast.models.features.series import Columns
from flapcast.models.features.timeline import Timeline


def link_frame(panel: Panel, columns: Columns) -> pl.DataFrame:
    """One row for each of the panel's links, as of its cut-off."""
    frame = pl.DataFrame(columns, nan_to_null=True)
    return frame.with_columns(link=panel.batch.links["link"], cutoff=pl.lit(panel.cutoff, pl.Int32))


def with_record(signals: Sequence[pl.DataFrame], timeline: Timeline) -> pl.DataFrame:
    """Add what needs the whole fleet to the batches' frames, sorted by `cutoff` and `link`."""
    by_cutoff = pl.concat(signals, how="vertical_relaxed").sort("cutoff", "link")
    return pl.concat(
        rows.hstack(pl.DataFrame(flap_features(timeline, cutoff), nan_to_null=True)[rows["link"]])
        for (cutoff,), rows in by_cutoff.partition_by("cutoff", as_dict=True).items()
    )
