"""Every table of the published database, by where its rows come from."""

from dataclasses import replace
from difflib import get_close_matches

from flapcast.errors import UsageError
from flapcast.tables.advice import FINDINGS, RECOMMENDATIONS, TICKETS
from flapcast.tables.facts import FLAPS, FLEET, LINK_DAILY, LINK_PORTS, MODULE_HISTORY, SIDE
from flapcast.tables.inputs import ACTIONS, INPUTS
from flapcast.tables.records import (
    FILE_ID,
    FILES,
    QUALITY_CHECKS,
    RECOMMENDATIONS_HISTORY,
    REJECTS,
    RISK_HISTORY,
    RUNS,
    WORKSPACE,
)
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY
from flapcast.tables.schema import LINK_ID, Table
from flapcast.tables.scores import SCORES

RESULTS = (*SCORES, RECOMMENDATIONS, FINDINGS, FLAPS, FLEET, LINK_PORTS, MODULE_HISTORY)
"""What a night computes."""
LEDGERS = (RUNS, QUALITY_CHECKS, FILES)
"""Copies of the SQLite state."""
LAKE_VIEWS = (
    RISK_HISTORY,
    RECOMMENDATIONS_HISTORY,
    REJECTS,
    *(replace(t, columns=(*t.columns, FILE_ID)) for t in INPUTS.values() if t is not ACTIONS),
)
LINK_VIEWS = ((OPTICS_DAILY, "last_ts"), (COUNTERS_DAILY, "last_ts"), (ACTIONS, "ts"))
"""Lake tables that gain `link_id` and `side`, with the stamp that decides the link."""


def with_link_columns(table: Table) -> Table:
    return replace(table, columns=(*table.columns, LINK_ID, SIDE))


PUBLISHED = (
    *RESULTS,
    TICKETS,
    LINK_DAILY,
    *(with_link_columns(table) for table, _ in LINK_VIEWS),
    *LAKE_VIEWS,
    *LEDGERS,
    WORKSPACE,
)


def table_named(name: str) -> Table:
    tables = {table.name: table for table in PUBLISHED}
    if name not in tables:
        close = get_close_matches(name, tables) or sorted(tables)
        raise UsageError(f"There is no table {name!r}. Try {', '.join(close)}.")
    return tables[name]
