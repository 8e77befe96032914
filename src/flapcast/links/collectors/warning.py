"""How a warning is written."""

from datetime import timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.tables.data_warnings import DATA_WARNINGS

SHOWN_FOR = timedelta(days=30)
"""Trouble that has passed is listed for about as long as the models look back."""


def warn(rows: pl.DataFrame, kind: WarningKind, detail: str, *facts: pl.Expr | str) -> pl.DataFrame:
    """A warning for each row's `device` and `port`, with the facts put in place of each `{}`."""
    return DATA_WARNINGS.conform(
        rows.with_columns(kind=pl.lit(kind), detail=pl.format(detail, *facts))
    )


def when(column: str) -> pl.Expr:
    return pl.col(column).dt.strftime("%F %R UTC")
