"""Row rules, derived from the table declarations."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.hostlists import MOST_NODES, is_valid
from flapcast.sources.reader import joined_lines
from flapcast.tables.inputs import (
    COUNTERS,
    DAY_COLUMNS,
    JOB_ERRORS,
    LINKS,
    MAINTENANCE,
    NO_LIGHT_DBM,
    OPTICS,
    RUN_TABLES,
)
from flapcast.tables.schema import FLOAT, TEXT, Column, Table

_CLOCK_SKEW = timedelta(minutes=10)
_UNSET_CLOCK = datetime(2000, 1, 1, tzinfo=UTC)
_CHECK_CLOCK = "; check the clock and time zone"
_NOTHING_LEFT = ", and the row has no other reading"
_BAD_SIGNAL = "value "
_BAD_HOSTLIST = (
    "nodes is {}; expected names joined by commas, or a hostlist such as gpu[01-16,20], "
    f"of at most {MOST_NODES:,} hosts"
)
_UNPLACED = (
    "it has no time and no job; name the file like slurm-123.out, or give its time with --at"
)

Rule = tuple[pl.Expr, pl.Expr]
"""When a row breaks it, and what to say then."""


def apply_row_rules(table: Table, rows: pl.DataFrame, now: datetime) -> pl.DataFrame:
    """The rows, with `fault` saying why one is to be rejected.

    Other impossible values become null, and each has a line in `bad_cells`.
    """
    present = rows.columns
    given = [column for column in table.columns if column.name in present or table.needs(column)]
    absent = [column.name for column in table.columns if column not in given]
    rows = rows.with_columns(_normal(column, column.name in present) for column in table.columns)
    if table is OPTICS:
        rows = rows.with_columns(pl.col("lane").fill_null(1))
    if "bad_cells" not in present:
        rows = rows.with_columns(bad_cells=pl.lit(None, TEXT))
    needed = [rule for column in given if table.needs(column) for rule in _column_rules(column)]
    cells = {c.name: rule for c in given if not table.needs(c) for rule in _column_rules(c)}
    rules = [*needed, *_row_rules(table, now)]
    broken = pl.any_horizontal(False, *(when for when, _ in (*rules, *cells.values())))
    # Wording the faults costs far more than finding that there are none.
    if not rows["bad_cells"].count() and not rows.select(broken.any()).item():
        return rows.drop(absent)
    bad_cells = joined_lines(
        [pl.col("bad_cells"), *(pl.when(a).then(b) for a, b in cells.values())]
    )
    if table in (OPTICS, COUNTERS):
        readings = (pl.col(c.name).is_null() for c in given if not table.needs(c))
        rules.append((pl.all_horizontal(True, *readings), pl.col("bad_cells") + _NOTHING_LEFT))
    return (
        rows.with_columns(
            *(pl.when(~broken).then(name) for name, (broken, _) in cells.items()),
            bad_cells=bad_cells,
        )
        .with_columns(fault=pl.coalesce("fault", *(pl.when(a).then(b) for a, b in rules)))
        .drop(absent)
    )


def warning_for(fault: pl.Expr) -> pl.Expr:
    """The kind of warning that a rejected row earns its device, if any."""
    return (
        pl.when(fault.str.ends_with(_CHECK_CLOCK))
        .then(pl.lit(WarningKind.WRONG_CLOCK))
        .when(fault.str.ends_with(_NOTHING_LEFT) | fault.str.starts_with(_BAD_SIGNAL))
        .then(pl.lit(WarningKind.BAD_VALUES))
    )


def _normal(column: Column, present: bool) -> pl.Expr:
    value = (pl.col(column.name) if present else pl.lit(None)).cast(column.dtype)
    if column.dtype == FLOAT:
        value = value.fill_nan(None)
    elif column.dtype == TEXT:
        value = pl.when(value != "").then(value)
    if column.name.endswith("_dbm"):  # Vendors write no light as -40, -99 or -inf.
        value = value.clip(lower_bound=NO_LIGHT_DBM)
    return value.alias(column.name)


def _column_rules(column: Column) -> Iterator[Rule]:
    name, value = column.name, pl.col(column.name)
    if column.required:
        yield value.is_null(), pl.lit(f"{name} is empty, and is required")
    if column.bounds:
        low, high = column.bounds
        yield _expect(name, value.is_between(low, high), f"{low:g} to {high:g}")
    if column.choices:
        yield _expect(name, value.is_in(column.choices), f"one of {', '.join(column.choices)}")


def _row_rules(table: Table, now: datetime) -> Iterator[Rule]:
    if ts := "ts" if table is JOB_ERRORS else DAY_COLUMNS.get(table.name):
        past = pl.col(ts) <= now + _CLOCK_SKEW
        yield _expect(ts, past, f"a time that is not in the future{_CHECK_CLOCK}")
        yield _expect(ts, pl.col(ts) >= _UNSET_CLOCK, f"a time since 2000{_CHECK_CLOCK}")
    if table is JOB_ERRORS:
        yield pl.col("ts").is_null() & pl.col("job_id").is_null(), pl.lit(_UNPLACED)
    if table in RUN_TABLES:
        nodes = pl.col("nodes")
        is_hostlist = nodes.map_batches(is_valid, pl.Boolean, is_elementwise=True)
        yield ~is_hostlist, pl.format(_BAD_HOSTLIST, nodes.str.head(60))
    if table in (MAINTENANCE, *RUN_TABLES):
        yield _expect("end_ts", pl.col("end_ts") >= pl.col("start_ts"), "a time after start_ts")
    if table is LINKS:
        loop = (pl.col("a_device") == pl.col("z_device")) & (pl.col("a_port") == pl.col("z_port"))
        yield loop, pl.lit("both ends are the same port; expected two ports")


def _expect(name: str, holds: pl.Expr, expected: str) -> Rule:
    found = pl.when(~holds).then(name).cast(TEXT)  # Only bad values pay for being spelled.
    return ~holds, pl.format(f"{name} is {{}}; expected {expected}", found)
