"""One ticket, as it is kept between nights. Its field names are the keys of the stored JSON."""

from dataclasses import dataclass, replace
from datetime import date
from enum import Enum
from hashlib import sha256
from typing import Any, Self

import polars as pl

from flapcast.enums import Cause, Priority, Repair
from flapcast.links.history import History
from flapcast.tables.advice import TICKETS

BREAKER = "breaker"
RESTARTS = "restarts of "
"""A scope that goes on to name a device."""

Port = tuple[str, str]


@dataclass(frozen=True)
class Work:
    """What a ticket asks for. Its words are rewritten only when this changes."""

    priority: Priority
    cause: Cause
    repair: Repair | None
    suspect_device: str | None = None
    suspect_port: str | None = None
    suspect_lane: int | None = None
    serial: str | None = None
    advice: tuple[str, ...] = ()
    """All else that must reach the technician: actions, place, last job killed, go or wait."""


@dataclass(frozen=True)
class Ticket:
    ticket_key: str
    scope: str | None
    """What several links have in common: the breaker, a device or a module."""
    ports: tuple[Port, ...]
    """What it is about. Its links follow from these, so a late inventory doubles nothing."""
    link_ids: tuple[str, ...]
    work: Work
    title: str
    text: str
    opened_as_of: date
    needed_as_of: date
    """The last night on which one of its links needed a technician."""
    state: str = "open"
    resolved_as_of: date | None = None
    note: str | None = None
    """Why it ended, or came back."""
    closed_by_person: bool = False

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def body(self) -> str:
        return "\n\n".join(filter(None, (self.note, self.text, signature(self.ticket_key))))

    @property
    def revision(self) -> str:
        """Changes when a reader of the ticket would see a change.

        Sinks are sent every ticket whose stored revision differs, so this recipe must not change.
        """
        row = {name: str(v) if isinstance(v, Enum) else v for name, v in self.row().items()}
        return sha256(repr(row).encode()).hexdigest()[:16]

    def ended(self, state: str, as_of: date, why: str) -> Self:
        note = f"{state.capitalize()} on {as_of}: {why}."
        return replace(self, state=state, resolved_as_of=as_of, note=note)

    def row(self) -> dict[str, Any]:
        values = vars(self) | vars(self.work) | {"body": self.body, "link_ids": [*self.link_ids]}
        return {name: values[name] for name in TICKETS.names if name in values}


def is_about_restarts(scope: str | None) -> bool:
    return (scope or "").startswith(RESTARTS)


def owns_links(scope: str | None) -> bool:
    """Whether a ticket stands for its links' own faults too, so that they get no other."""
    return scope != BREAKER and not is_about_restarts(scope)


def signature(ticket_key: str) -> str:
    """A body's last line, by which a tracker's copy is found again."""
    return f"Flapcast ticket {ticket_key}"


def links_of(tickets: list[Ticket], history: History) -> dict[str, list[str]]:
    """The links that each ticket's ports belong to today, without the retired ones."""
    ports = pl.DataFrame(
        [(ticket.ticket_key, *port) for ticket in tickets for port in ticket.ports],
        schema=dict.fromkeys(["ticket_key", "device", "port"], pl.String()),
        orient="row",
    )
    cabled = history.ports.filter(pl.col("valid_to").is_null()).join(history.links, on="link_id")
    found = ports.join(cabled, on=["device", "port"]).group_by("ticket_key")
    links = dict(found.agg(pl.col("link_id").unique().sort()).iter_rows())
    return {ticket.ticket_key: links.get(ticket.ticket_key, []) for ticket in tickets}
