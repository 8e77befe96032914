"""Recording a night's tickets, and reading them back."""

import sqlite3
from collections.abc import Mapping

import polars as pl

from flapcast.links.history import History
from flapcast.settings import Settings
from flapcast.tables.advice import TICKETS
from flapcast.tickets.store import Store


def record_tickets(
    db: sqlite3.Connection,
    history: History,
    scores: Mapping[str, pl.DataFrame],
    recommendations: pl.DataFrame,
    settings: Settings,
) -> pl.DataFrame:
    """Write the night's tickets in one transaction, and give the advice with their keys."""
    from flapcast.tickets.night import Night  # Commands that only read need none of the policy.

    store, as_of = Store(db), history.as_of
    before = store.tickets(before=as_of)
    drafts = [ticket for key, ticket in store.tickets().items() if key not in before]
    night = Night(history, list(before.values()), drafts, settings.policy)
    tonight = {ticket.ticket_key: ticket for ticket in night.run(scores, recommendations)}

    # A draft that later data has made needless vanishes, unless a sink may have it.
    offered = {delivery.ticket_key for delivery in store.deliveries()}
    withdrawn = [
        draft.ended("closed", as_of, "later data shows that it was not needed, or was a duplicate")
        for draft in drafts
        if draft.ticket_key in offered and draft.ticket_key not in tonight
    ]
    changed = [ticket for key, ticket in tonight.items() if ticket != before.get(key)]
    store.write_night(as_of, changed + withdrawn)
    keys = pl.col("link_id").replace_strict(night.owners, default=None, return_dtype=pl.String)
    return recommendations.with_columns(ticket_key=keys)


def read_tickets(db: sqlite3.Connection) -> pl.DataFrame:
    store = Store(db)
    ids = {each.ticket_key: each.external_id for each in store.deliveries() if each.external_id}
    return TICKETS.frame(
        ticket.row() | {"external_id": ids.get(key)} for key, ticket in store.tickets().items()
    )
