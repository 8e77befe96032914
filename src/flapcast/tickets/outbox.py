"""Delivery. What is due is the difference between the tickets and what each sink is known to have,
so nothing can be lost between a change and its sending."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any, NamedTuple

from flapcast.settings import Settings
from flapcast.settings.policy import TicketSettings
from flapcast.text import counted
from flapcast.tickets.sender import TicketSender
from flapcast.tickets.sinks.gitea import Gitea
from flapcast.tickets.sinks.http import (
    LONGEST_PAUSE_S,
    DeliveryError,
    Http,
    OutOfTimeError,
    open_http,
)
from flapcast.tickets.sinks.jira import Jira
from flapcast.tickets.sinks.servicenow import ServiceNow
from flapcast.tickets.sinks.webhook import Webhook
from flapcast.tickets.ticket import Ticket
from flapcast.tickets.ticket_store import Delivery, TicketStore

_TRACKERS = {"jira": Jira, "servicenow": ServiceNow, "gitea": Gitea}
_FAILURES_IN_A_ROW = 3

Clock = Callable[[], float]
Send = Callable[[Ticket, Delivery], None]


class _Sink(NamedTuple):
    name: str
    settings: Any

    @property
    def id(self) -> str:
        """Another server, project or repository is another sink, and gets every open ticket."""
        place = self.settings.model_dump_json(include={"url", "project", "repository"})
        return f"{self.name}-{sha256(place.encode()).hexdigest()[:8]}"


def deliver(db: sqlite3.Connection, settings: Settings, clock: Clock = time.time) -> list[str]:
    """Send what is due, and notice what people have closed. Gives the failures."""
    store = TicketStore(db)
    return [
        f"{sink.name}: {why}"
        for sink in _sinks(settings)
        for why in _deliver_to(sink, settings.tickets, store, clock)
    ]


def pending(db: sqlite3.Connection, settings: Settings) -> list[str]:
    """What `deliver` would send."""
    store = TicketStore(db)
    return [
        _describe(sink.name, _verb(ticket, delivery), ticket)
        for sink in _sinks(settings)
        for ticket, delivery in _tracked(sink, store)
        if delivery.revision != ticket.revision
    ]


def preview(db: sqlite3.Connection, settings: Settings) -> list[str]:
    """What is pending after a night; without a sink, what that night changes in tickets.json."""
    if _sinks(settings):
        return pending(db, settings)
    changed = TicketStore(db).changed_last_night()
    return [_describe("tickets.json", "write", ticket) for ticket in changed]


def _sinks(settings: Settings) -> list[_Sink]:
    """The webhook is last, so that it is sent tonight what a person closed."""
    sinks = (_Sink(name, getattr(settings.tickets, name)) for name in (*_TRACKERS, "webhook"))
    return [sink for sink in sinks if sink.settings]


def _tracked(sink: _Sink, store: TicketStore) -> list[tuple[Ticket, Delivery]]:
    """Open tickets, and ended ones whose end is still to be sent. Those that fail go last."""
    sent = {each.ticket_key: each for each in store.deliveries() if each.sink == sink.id}
    pairs = [
        (ticket, sent.get(key) or Delivery(sink.id, key))
        for key, ticket in store.tickets().items()
        if ticket.is_open or (key in sent and sent[key].revision != ticket.revision)
    ]
    return sorted(pairs, key=lambda pair: (pair[1].failures, pair[1].revision == pair[0].revision))


def _deliver_to(
    sink: _Sink, settings: TicketSettings, store: TicketStore, clock: Clock
) -> Iterator[str]:
    tracked = _tracked(sink, store)
    store.save(*(delivery for _, delivery in tracked))
    try:
        if tracked and (pause := store.paused(sink.id, clock(), LONGEST_PAUSE_S)):
            raise DeliveryError(f"it asked for a pause with {pause[1]}")
        with open_http(settings) as http:
            yield from _send_all(_connect(sink, http, store, clock), tracked, store)
    except DeliveryError as error:
        if error.pause_s > 0:
            store.pause(sink.id, clock() + error.pause_s, str(error))
        due = sum(ticket.revision != each.revision for ticket, each in _tracked(sink, store))
        later = "a later run"
        if pause := store.paused(sink.id, clock(), LONGEST_PAUSE_S):
            later = f"a run after {datetime.fromtimestamp(pause[0], UTC):%F %R} UTC"
        yield f"{error}. The outbox keeps {counted(due, 'ticket')} for {later}."


def _connect(sink: _Sink, http: Http, store: TicketStore, clock: Clock) -> Send:
    if sink.name in _TRACKERS:
        return TicketSender(_TRACKERS[sink.name](sink.settings, http), store, clock).deliver
    webhook = Webhook(sink.settings, http)

    def post(ticket: Ticket, delivery: Delivery) -> None:
        if delivery.revision != ticket.revision:
            webhook.post(ticket)
            delivery.revision = ticket.revision

    return post


def _send_all(
    send: Send, tracked: list[tuple[Ticket, Delivery]], store: TicketStore
) -> Iterator[str]:
    """One ticket that is refused does not hold up the others, but a sink that is down does."""
    in_a_row = 0
    for ticket, delivery in tracked:
        try:
            _send(send, ticket, delivery)
            delivery.failures = in_a_row = 0
        except OutOfTimeError:
            raise
        except DeliveryError as error:
            delivery.failures += 1
            in_a_row += 1
            if error.pause_s > 0 or in_a_row == _FAILURES_IN_A_ROW:
                raise
            yield f"{ticket.ticket_key}: {error}. It stays in the outbox."
        finally:
            store.save(delivery)


def _send(send: Send, ticket: Ticket, delivery: Delivery) -> None:
    try:
        send(ticket, delivery)
    except (ValueError, LookupError, TypeError, AttributeError):
        # A proxy's login page, say, answers 200 with something else entirely.
        raise DeliveryError("the reply is not what its API documents; check the url") from None


def _verb(ticket: Ticket, delivery: Delivery) -> str:
    if not ticket.is_open:
        return "close"
    return "update" if delivery.revision or delivery.remote_id else "create"


def _describe(where: str, verb: str, ticket: Ticket) -> str:
    return f"{where}: {verb} {ticket.ticket_key} ({ticket.state}) {ticket.title}"
