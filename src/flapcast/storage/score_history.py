"""The scores and advice of every day, kept in the lake."""

from collections.abc import Mapping
from datetime import date, timedelta

import polars as pl

from flapcast.storage.lake import Lake
from flapcast.tables.advice import RECOMMENDATIONS
from flapcast.tables.records import RECOMMENDATIONS_HISTORY, RISK_HISTORY
from flapcast.tables.scores import RISK

NIGHTLY, BACKFILL = "nightly", "backfill"

_ADVICE_LASTS = timedelta(days=14)


def save_day(lake: Lake, as_of: date, results: Mapping[str, pl.DataFrame], origin: str) -> None:
    """The risk file is written last, and its presence says that the day was scored."""
    keep = origin == BACKFILL and _origin(lake, as_of) == NIGHTLY
    for table, history in ((RECOMMENDATIONS, RECOMMENDATIONS_HISTORY), (RISK, RISK_HISTORY)):
        if keep and lake.files(history, as_of):
            continue
        rows = results[table.name].with_columns(origin=pl.lit(origin))
        lake.write(history, as_of, rows, metadata={"origin": origin})


def latest_night(lake: Lake) -> date | None:
    days = reversed(lake.days(RISK_HISTORY))
    return next((day for day in days if _origin(lake, day) == NIGHTLY), None)


def advice_before(lake: Lake, as_of: date) -> pl.DataFrame:
    """The advice of the last scored day, which may have been to do nothing at all."""
    days = [day for day in lake.days(RISK_HISTORY) if as_of - _ADVICE_LASTS <= day < as_of]
    return lake.read(RECOMMENDATIONS_HISTORY, days[-1]) if days else RECOMMENDATIONS.frame()


def _origin(lake: Lake, day: date) -> str | None:
    return lake.metadata(RISK_HISTORY, day).get("origin")
