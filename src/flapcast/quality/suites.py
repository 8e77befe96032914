"""The expectations of the gate, derived from the table declarations, and the user's own.

Each has its name in `meta`, and there too a `message` where a failure needs explaining.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl
from great_expectations.exceptions.exceptions import GreatExpectationsError
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration

from flapcast.errors import UsageError
from flapcast.ingest.summaries import READINGS
from flapcast.settings.pipeline import QualitySettings
from flapcast.tables.inputs import OPTICS
from flapcast.tables.schema import Table

_CHECK_UNIT = "Check the unit; `flapcast forget FILE` takes a wrong file out."
_CHECK_COLLECTOR = "Check the collector, and ingest what is missing."


def measures_suite(measures: pl.DataFrame, settings: QualitySettings) -> Iterator[Expectation]:
    """A measure without values is left out, since `between` would pass on nulls."""
    for name, column, (low, high), message in _measure_limits(settings):
        if measures[column].count():
            yield _between(name, column, low, high, message=message)


def table_suite(
    table: Table, rows: pl.DataFrame, settings: QualitySettings
) -> Iterator[Expectation]:
    yield _expect("unique_key", "compound_columns_to_be_unique", column_list=list(table.key))
    for column in table.columns:
        name = column.name
        if column.required:
            yield _expect(f"{name}_required", "column_values_to_not_be_null", column=name)
        if column.bounds and rows[name].count():
            yield _between(f"{name}_bounds", name, *column.bounds)
        if choices := list(column.choices):
            kind = "column_values_to_be_in_set"
            yield _expect(f"{name}_choices", kind, column=name, value_set=choices)
    for name, own in settings.expectations.items():
        if own.table == table.name:
            yield _users_own(name, own.type, own.kwargs)


def _measure_limits(settings: QualitySettings) -> Iterator[tuple[str, str, Any, str]]:
    """Name, measure, limits, and a message that is given the value `seen`."""
    most, least, rise = settings.max_reject_share, settings.min_coverage, settings.max_null_rise
    message = f"{{seen:.0%}} of the rows were rejected; expected at most {most:.0%}. "
    message += '`flapcast sql "FROM rejects"` says why.'
    yield "reject_share", "reject_share", (None, most), message
    message = f"{{seen:.0%}} of the trailing week's ports reported; expected at least {least:.0%}."
    yield "coverage", "coverage", (least, None), f"{message} {_CHECK_COLLECTOR}"
    for name in READINGS:
        message = f"{name} is null in {{seen:.0%}} more of the series than in the trailing week; "
        message += f"expected at most {rise:.0%}. {_CHECK_COLLECTOR}"
        yield f"{name}_null_share", f"{name}_null_rise", (None, rise), message
        if name.endswith("_dbm"):
            message = f"{name} looks like mW on {{seen:.0%}} of the lanes; expected dBm."
            yield f"{name}_unit", f"{name}_mw_share", (None, 0.25), f"{message} {_CHECK_UNIT}"
        if typical := OPTICS[name].typical:
            message = f"the median {name} is {{seen:.3g}}; expected {typical[0]} to {typical[1]}."
            yield f"{name}_range", f"{name}_median", typical, f"{message} {_CHECK_UNIT}"


def _between(name: str, column: str, low: Any, high: Any, message: str = "") -> Expectation:
    limits = {"column": column, "min_value": low, "max_value": high}
    return _expect(name, "column_values_to_be_between", message, **limits)


def _expect(name: str, kind: str, message: str = "", **kwargs: Any) -> Expectation:
    meta = {"name": name, "message": message}
    return ExpectationConfiguration(f"expect_{kind}", kwargs, meta).to_domain_obj()


def _users_own(name: str, kind: str, kwargs: dict[str, Any]) -> Expectation:
    try:
        return ExpectationConfiguration(kind, kwargs, {"name": name}).to_domain_obj()
    except (GreatExpectationsError, TypeError, ValueError) as error:
        raise UsageError(
            f"quality.expectations.{name} is not a valid expectation: {error}. Check its type and "
            "kwargs against the gallery of Great Expectations."
        ) from None
