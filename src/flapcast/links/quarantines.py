"""When each link was in quarantine. Only the `actions` table decides that; advice does not."""

from datetime import datetime

import polars as pl

from flapcast.enums import Mark
from flapcast.storage.sorting import previous_in

_action, _ts, _until = pl.col("action"), pl.col("ts"), pl.col("until_ts")


def find_quarantines(actions: pl.DataFrame, cutoff: datetime) -> pl.DataFrame:
    """A quarantine ends with a release or at its `until_ts`. Marking it again extends it."""
    is_quarantine = _action == Mark.QUARANTINE
    end = pl.min_horizontal(_ts.shift(-1).over("link_id"), pl.when(_until <= cutoff).then(_until))
    extends = previous_in(is_quarantine, "link_id") & (_until.shift() > _ts).fill_null(True)
    return (
        _service_marks(actions.filter(_action != Mark.RETIRE))
        .with_columns(end_ts=end, period=(~extends.fill_null(False)).cum_sum())
        .filter(is_quarantine)
        .group_by("link_id", "period", maintain_order=True)
        .agg(pl.col("end_ts").last(), start_ts=_ts.first())
        .drop("period")
    )


def retired_links(actions: pl.DataFrame) -> pl.DataFrame:
    """A later quarantine or release brings a retired link back."""
    last = _service_marks(actions).filter(pl.col("link_id").is_last_distinct())
    return last.filter(_action == Mark.RETIRE)


def _service_marks(actions: pl.DataFrame) -> pl.DataFrame:
    marks = actions.filter(_action.is_in([Mark.QUARANTINE, Mark.RELEASE, Mark.RETIRE]))
    return marks.sort("link_id", "ts", "action")
