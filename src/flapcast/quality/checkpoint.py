"""The Great Expectations checkpoint, and its Data Docs."""

import html
import json
import shutil
from collections.abc import Iterable, Iterator
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import great_expectations as gx
import polars as pl
from great_expectations.data_context.types import base
from great_expectations.expectations.expectation import Expectation

from flapcast.errors import UsageError
from flapcast.ingest.merge import STORED
from flapcast.quality.suites import measures_suite, table_suite
from flapcast.storage.lake import scan_files
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import EVENTS
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY, SIGNALS_DAILY
from flapcast.tables.schema import Table

TABLES = (OPTICS_DAILY, COUNTERS_DAILY, SIGNALS_DAILY, STORED[EVENTS.name])
_MEASURES = "daily_measures"
# Great Expectations works in pandas, so it sees a whole day only for the user's own expectations.
_SAMPLE_ROWS = 10_000
_LISTED_VALUES = 400


class Check(NamedTuple):
    """An expectation that held, or one day on which it failed."""

    expectation: str
    table_name: str | None
    day: str | None = None
    passed: bool = True
    observed: float | None = None
    message: str | None = None

    def __str__(self) -> str:
        return f"{self.expectation} ({self.table_name}, {self.day}): {self.message}"


class Checkpoint:
    """The suites that have been run, and their `checks`."""

    def __init__(self, workspace: Workspace) -> None:
        self._docs, self._lake = workspace.data_docs, workspace.lake
        self._settings = workspace.settings.quality
        self._context = _context(self._docs)
        self._source = self._context.data_sources.add_pandas("lake")
        self.checks: list[Check] = []

    def judge_measures(self, measures: pl.DataFrame) -> None:
        self.checks += self._run(_MEASURES, measures, measures_suite(measures, self._settings))

    def judge_day(self, table: Table, day: date) -> None:
        """At most one day of each table."""
        own = {each.table for each in self._settings.expectations.values()}
        scan = scan_files(table, self._lake.files(table, day)).drop("claims", strict=False)
        rows = (scan if table.name in own else scan.head(_SAMPLE_ROWS)).collect()
        self.checks += self._run(table.name, rows, table_suite(table, rows, self._settings), day)

    def write_data_docs(self) -> Path:
        """Great Expectations puts failing values into its pages as HTML, so they are escaped."""
        store = self._context.validation_results_store
        for key in store.list_keys():
            validation = store.get(key)
            for each in validation.results:
                each.result = json.loads(html.escape(json.dumps(each.result), quote=False))
            store.set(key, validation)
        shutil.rmtree(self._docs, ignore_errors=True)
        self._context.build_data_docs()
        return self._docs / "index.html"

    def _run(
        self, name: str, rows: pl.DataFrame, suite: Iterable[Expectation], day: date | None = None
    ) -> Iterator[Check]:
        context = self._context
        batch = self._source.add_dataframe_asset(name).add_batch_definition_whole_dataframe(name)
        stored = context.suites.add(gx.ExpectationSuite(name, list(suite)))
        definition = gx.ValidationDefinition(name=name, data=batch, suite=stored)
        definitions = [context.validation_definitions.add(definition)]
        listed = max(len(rows), 1) if name == _MEASURES else _LISTED_VALUES
        results = {"result_format": "SUMMARY", "partial_unexpected_count": listed}
        run = gx.Checkpoint(name=name, validation_definitions=definitions, result_format=results)
        outcome = context.checkpoints.add(run).run({"dataframe": rows.to_pandas()})
        [validation] = outcome.run_results.values()
        for result in validation.results:
            yield from _checks(result, name, rows, day)


def _context(docs: Path) -> Any:
    folder = str(docs).replace("$", r"\$")  # It would be taken for a variable.
    store = {"class_name": "TupleFilesystemStoreBackend", "base_directory": folder}
    site = {"class_name": "SiteBuilder", "show_how_to_buttons": False, "store_backend": store}
    config = base.DataContextConfig(
        store_backend_defaults=base.InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        data_docs_sites={"flapcast": site},
        progress_bars=base.ProgressBarsConfig(globally=False),
    )
    return gx.get_context(config, mode="ephemeral")


def _checks(result: Any, table_name: str, rows: pl.DataFrame, day: date | None) -> Iterator[Check]:
    config, found = result.expectation_config, result.result
    name = config.meta["name"]
    if result.success:
        yield Check(name, None if table_name == _MEASURES else table_name)
    elif table_name == _MEASURES:
        for at in found["partial_unexpected_index_list"]:
            of, when, seen = rows.select("table_name", "day", config.kwargs["column"]).row(at)
            yield Check(name, of, str(when), False, seen, config.meta["message"].format(seen=seen))
    elif errors := [each for each in result.exception_info.values() if isinstance(each, dict)]:
        raise UsageError(
            f"quality.expectations.{name} cannot be checked on {table_name}: "
            f"{errors[0]['exception_message'].rstrip('.')}. Correct it in flapcast.toml."
        )
    else:
        arguments = {key: value for key, value in config.kwargs.items() if key != "batch_id"}
        seen = f"the value is {found['observed_value']}" if "observed_value" in found else "not so"
        if (count := found.get("unexpected_count")) and found.get("partial_unexpected_list"):
            seen = f"{count:,} unexpected, such as {found['partial_unexpected_list'][0]}"
        yield Check(name, table_name, str(day), False, count, f"{config.type} {arguments}: {seen}.")
