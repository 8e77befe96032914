"""Every table of the published database, by where its rows come from."""

from dataclasses import replace
from difflib import get_close_matches

from flapcast.errors import UsageError
from flapcast.tables import records
from flapcast.tables.advice import FINDINGS, RECOMMENDATIONS, TICKETS, WORK_ITEMS
from flapcast.tables.columns import LINK_ID
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.facts import FACTS, LINK_DAILY, SIDE
from flapcast.tables.inputs import ACTIONS, INPUTS
from flapcast.tables.jobs import JOB_RESULTS
from flapcast.tables.records import FILE_ID
from flapcast.tables.rollups import COUNTERS_DAILY, OPTICS_DAILY, SIGNALS_DAILY
from flapcast.tables.schema import Table
from flapcast.tables.scores import SCORES

RESULTS = (*SCORES, RECOMMENDATIONS, WORK_ITEMS, FINDINGS, *JOB_RESULTS, *FACTS, DATA_WARNINGS)
"""What a night computes."""
LEDGERS = (records.RUNS, records.QUALITY_CHECKS, records.FILES, records.PULLS)
"""Copies of the SQLite state."""
_INPUTS = {name: replace(t, columns=(*t.columns, FILE_ID)) for name, t in INPUTS.items()}
LAKE_VIEWS = (
    *(records.RISK_HISTORY, records.RECOMMENDATIONS_HISTORY, records.REJECTS),
    *(table for name, table in _INPUTS.items() if name != ACTIONS.name),
)
LINK_VIEWS = (
    *((table, "last_ts") for table in (OPTICS_DAILY, COUNTERS_DAILY, SIGNALS_DAILY)),
    (_INPUTS[ACTIONS.name], "ts"),
)
"""Lake tables that gain `link_id` and `side`, with the timestamp that decides the link."""


def with_link_columns(table: Table) -> Table:
    return replace(table, columns=(*table.columns, LINK_ID, SIDE))


PUBLISHED = (
    *RESULTS,
    TICKETS,
    LINK_DAILY,
    *(with_link_columns(table) for table, _ in LINK_VIEWS),
    *LAKE_VIEWS,
    *LEDGERS,
    records.WORKSPACE,
)


def table_named(name: str) -> Table:
    tables = {table.name: table for table in PUBLISHED}
    if name not in tables:
        close = get_close_matches(name, tables) or sorted(tables)
        raise UsageError(f"There is no table {name!r}. Try {', '.join(close)}.")
    return tables[name]
