"""The Great Expectations gate between the lake and everything published."""

import logging
import sqlite3
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

import great_expectations as gx
import polars as pl
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.core.expect_column_values_to_be_between import (
    ExpectColumnValuesToBeBetween,
)

from flapcast.errors import QualityError
from flapcast.quality.expectations import Expectation, expectations
from flapcast.quality.measures import measure
from flapcast.storage.run_log import Run
from flapcast.storage.state import insert
from flapcast.storage.workspace import Workspace

_SHOWN = 10

log = logging.getLogger(__name__)


class Failure(NamedTuple):
    expectation: str
    table_name: str
    day: str
    observed: float
    message: str

    def __str__(self) -> str:
        return f"{self.expectation} ({self.table_name}, {self.day}): {self.message}"


def check_quality(workspace: Workspace, run: Run, as_of: date, accept: bool) -> None:
    """Record every verdict, and raise QualityError for failures that nobody has accepted."""
    suite = expectations(workspace.settings.quality)
    with workspace.state() as db, db:
        measures = measure(workspace.lake, db, as_of)
        judged = [each for each in suite if measures[each.measure].count()]
        failures = list(_validate(measures, judged))
        accepted = _accepted_before(db)
        fresh = [failure for failure in failures if failure[:3] not in accepted]
        for name in sorted({each.name for each in judged} - {f.expectation for f in failures}):
            _record(db, run, expectation=name, passed=True, accepted=False)
        for failure in failures:
            waived = accept or failure not in fresh
            _record(db, run, **failure._asdict(), passed=False, accepted=waived)
    if not fresh:
        return
    if not accept:
        raise QualityError(
            f"The quality gate failed, so nothing was published.\n{_listed(fresh)}\n"
            "If the data is right, run again with --accept-quality."
        )
    log.warning("--accept-quality overrode the quality gate:\n%s", _listed(fresh))
    run.update(quality_accepted=True, message=_listed(fresh))


def _validate(measures: pl.DataFrame, suite: list[Expectation]) -> Iterator[Failure]:
    """Only measures that have values may be asked about: `Between` passes on nulls."""
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("lake").add_dataframe_asset("measures")
    batch = asset.add_batch_definition_whole_dataframe("recent days").get_batch(
        {"dataframe": measures.to_pandas()}
    )
    for each in suite:
        between = ExpectColumnValuesToBeBetween(
            column=each.measure, min_value=each.low, max_value=each.high, catch_exceptions=False
        )
        verdict = batch.validate(between, result_format="COMPLETE")
        for index in verdict.result["unexpected_index_list"]:
            table_name, day, seen = measures.select("table_name", "day", each.measure).row(index)
            yield Failure(each.name, table_name, day.isoformat(), seen, each.explain(seen))


def _accepted_before(db: sqlite3.Connection) -> set[tuple[str, str, str]]:
    return set(db.execute("SELECT expectation, table_name, day FROM quality_checks WHERE accepted"))


def _record(db: sqlite3.Connection, run: Run, **verdict: object) -> None:
    insert(db, "quality_checks", run_id=run.run_id, **verdict)


def _listed(failures: list[Failure]) -> str:
    lines = [f"  {failure}" for failure in failures[:_SHOWN]]
    if more := failures[_SHOWN:]:
        lines.append(f"  and {len(more)} more, in the quality_checks table")
    return "\n".join(lines)
