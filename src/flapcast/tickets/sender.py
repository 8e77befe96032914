"""Bringing one ticket in a tracker up to date, however the last attempt ended.

No tracker has an idempotent create. So the intent is saved first, and while its outcome is in
doubt the ticket is looked for, not sent again.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from flapcast.tickets.sinks.http import DeliveryError
from flapcast.tickets.sinks.tracker import Remote, Tracker
from flapcast.tickets.ticket import Ticket
from flapcast.tickets.ticket_store import Delivery, TicketStore

_CLOCK_SKEW = timedelta(days=1)


class TicketSender:
    def __init__(self, tracker: Tracker, store: TicketStore, clock: Callable[[], float]) -> None:
        self._tracker, self._store, self._clock = tracker, store, clock

    def deliver(self, ticket: Ticket, delivery: Delivery) -> None:
        if delivery.doubt_since is not None:
            self._reconcile(delivery, delivery.doubt_since)
        if delivery.remote_id is not None:
            self._sync(ticket, delivery, delivery.remote_id)
            return
        if ticket.is_open:
            self._create(ticket, delivery)
        elif ticket.state == "resolved":  # It came and went while the tracker was away.
            self._sync(ticket, delivery, self._create(ticket, delivery).id)
        delivery.revision = ticket.revision

    def _sync(self, ticket: Ticket, delivery: Delivery, remote_id: str) -> None:
        open_there = self._is_open_remotely(ticket, remote_id)
        if ticket.is_open and not open_there and delivery.left_open:
            closed = ticket.ended("closed", self._store.latest_night(), "a person closed it")
            self._store.amend(replace(closed, closed_by_person=True))
            delivery.revision = closed.revision
            return
        if ticket.is_open and delivery.revision != ticket.revision:
            if open_there is None or not self._tracker.update(remote_id, ticket):
                self._create(ticket, delivery)
            delivery.left_open = True
        elif not ticket.is_open:
            delivery.left_open, delivery.revision = False, None
            self._store.save(delivery)
            if open_there:
                self._tracker.update(remote_id, ticket)
        delivery.revision = ticket.revision

    def _is_open_remotely(self, ticket: Ticket, remote_id: str) -> bool | None:
        """Whether the issue is open; None if it was deleted."""
        try:
            return self._tracker.is_open(remote_id)
        except DeliveryError as error:
            if error.status not in (404, 410):
                raise
        # Lost access looks the same, but then a search fails too.
        list(self._tracker.find(ticket.ticket_key, datetime.fromtimestamp(self._clock(), UTC)))
        return None

    def _create(self, ticket: Ticket, delivery: Delivery) -> Remote:
        delivery.doubt_since = self._clock()
        self._store.save(delivery)
        try:
            remote = self._tracker.create(ticket)
        except DeliveryError as error:
            if not error.outcome_unknown:
                delivery.doubt_since = None
            raise
        self._adopt(remote, delivery)
        return remote

    def _reconcile(self, delivery: Delivery, sent: float) -> None:
        since = datetime.fromtimestamp(sent, UTC) - _CLOCK_SKEW
        found = self._tracker.find(delivery.ticket_key, since)
        # An issue that could not be reopened has the key too.
        if remote := next((each for each in found if each.id != delivery.remote_id), None):
            self._adopt(remote, delivery)
        elif self._clock() < sent + self._tracker.lag_s:
            raise DeliveryError("it may have been filed already, so a later run will look again")
        delivery.doubt_since = None

    def _adopt(self, remote: Remote, delivery: Delivery) -> None:
        delivery.remote_id, delivery.external_id = remote
        delivery.doubt_since, delivery.revision, delivery.left_open = None, None, True
        self._store.save(delivery)
