"""Events of autumn's repeated hour that two files placed differently."""

from datetime import timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.tables.inputs import EVENTS

_HOUR = timedelta(hours=1)

col = pl.col


def without_misplaced(events: pl.DataFrame, file_warnings: pl.DataFrame) -> pl.DataFrame:
    """A file that starts within the second hour takes it for the first. Another may know better."""
    doubts = file_warnings.filter(kind=WarningKind.REPEATED_HOUR)
    if doubts.is_empty():
        return events
    doubts = doubts.select("file_id", last_ts="ts").unique()
    twins = events.select(*EVENTS.key, other_file="file_id").with_columns(col("ts") - _HOUR)
    misplaced = (
        events.join(doubts, on="file_id")
        .filter(col("ts").is_between(col("last_ts") - _HOUR, col("last_ts")))
        .join(twins, on=EVENTS.key)
        .filter(col("file_id") != col("other_file"))
    )
    return events.join(misplaced, on=EVENTS.key, how="anti")
