"""One night's changes to the tickets: open, update, merge, resolve and reopen."""

import logging
import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

import polars as pl

from flapcast.links.history import History
from flapcast.models.scoring import Scores
from flapcast.policy.advice import Recommendation
from flapcast.policy.candidates import conditions
from flapcast.policy.condition import Condition
from flapcast.policy.instructions import ENABLE
from flapcast.policy.verdicts import ticket_resolves
from flapcast.settings.policy import PolicySettings
from flapcast.text import counted
from flapcast.tickets.faults import Fault, find_faults, new_key
from flapcast.tickets.ticket import BREAKER, Port, Ticket, is_about_restarts, links_of, owns_links
from flapcast.tickets.ticket_store import TicketStore
from flapcast.tickets.traffic import without_traffic
from flapcast.tickets.wording import with_go_or_wait, work_for, write
from flapcast.tickets.work_items import work_items

log = logging.getLogger(__name__)


class Ticketed(NamedTuple):
    keys: dict[str, str]
    """The ticket of each link that has one."""
    work_items: pl.DataFrame


def record_tickets(
    db: sqlite3.Connection,
    history: History,
    scores: Scores,
    advice: list[Recommendation],
    policy: PolicySettings,
) -> Ticketed:
    """Write the night's tickets in one transaction."""
    store, as_of = TicketStore(db), history.as_of
    before = store.tickets(before=as_of)
    latest = store.tickets()
    drafts = [ticket for key, ticket in latest.items() if key not in before]
    planner = TicketPlanner(history, list(before.values()), drafts, policy)
    tonight = {ticket.ticket_key: ticket for ticket in planner.run(scores, advice)}

    # On a rerun, a ticket that a sink may have keeps its words while it asks for the same work.
    offered = {delivery.ticket_key for delivery in store.deliveries()}
    for key in offered & tonight.keys() & latest.keys():
        sent, ticket = latest[key], tonight[key]
        if (sent.work, sent.link_ids) == (ticket.work, ticket.link_ids):
            tonight[key] = replace(ticket, title=sent.title, text=sent.text)
    # A draft that later data has made needless vanishes, unless a sink may have it.
    withdrawn = [
        draft.ended("closed", as_of, "later data shows that it was not needed, or was a duplicate")
        for draft in drafts
        if draft.ticket_key in offered and draft.ticket_key not in tonight
    ]
    changed = [ticket for key, ticket in tonight.items() if ticket != before.get(key)]
    store.write_night(as_of, changed + withdrawn)
    items = work_items(advice, planner.faults, planner.owners, policy)
    return Ticketed(planner.owners, items.with_columns(as_of=as_of))


class TicketPlanner:
    """`drafts` are the tickets that an earlier run of this night opened. They keep their keys."""

    def __init__(
        self, history: History, before: list[Ticket], drafts: list[Ticket], policy: PolicySettings
    ) -> None:
        self._history, self._as_of, self._policy = history, history.as_of, policy
        # Of two tickets about one link, the open one owns it, and then the older.
        self._live = sorted(filter(self._is_live, before), key=lambda ticket: not ticket.is_open)
        self._drafts = list(drafts)
        self._links = links_of([*self._live, *drafts], history)
        self._budget = policy.max_new_tickets - sum(t.opened_as_of == self._as_of for t in before)
        self.owners: dict[str, str] = {}
        """The ticket key of each link that has one."""
        self.faults: list[Fault] = []
        """Tonight's, with a ticket or waiting for one."""
        for ticket in reversed(self._live):
            if owns_links(ticket.scope):
                self.owners |= dict.fromkeys(self._links[ticket.ticket_key], ticket.ticket_key)

    def run(self, scores: Scores, advice: list[Recommendation]) -> list[Ticket]:
        """Every ticket that is live tonight."""
        links = conditions(self._history, scores, self._policy, also=self.owners)
        self._conditions = {link.link_id: link for link in (*links, *(a.link for a in advice))}
        self._off = without_traffic(self._conditions.values())
        dismissed = self._owned_by(ticket for ticket in self._live if ticket.closed_by_person)
        affected = [each for each in advice if each.link.link_id not in dismissed]
        ticketed = self._owned_by(ticket for ticket in self._live if ticket.is_open)
        matched, new = self._match(find_faults(affected, ticketed, self._off))
        scopes = {ticket.ticket_key: ticket.scope for ticket in self._live}
        self.faults = [*new, *(Fault(scopes[key], of, self._off) for key, of in matched.items())]
        opened = self._open(new)
        return [self._advance(t, matched.get(t.ticket_key)) for t in self._live] + opened

    def _owned_by(self, tickets: Iterable[Ticket]) -> set[str]:
        keys = {ticket.ticket_key for ticket in tickets}
        return {link_id for link_id, key in self.owners.items() if key in keys}

    def _is_live(self, ticket: Ticket) -> bool:
        if ticket.resolved_as_of is None:
            return True
        lately = self._as_of - ticket.resolved_as_of <= timedelta(self._policy.probation_days)
        return lately and (ticket.state == "resolved" or ticket.closed_by_person)

    def _match(self, faults: list[Fault]) -> tuple[dict[str, list[Recommendation]], list[Fault]]:
        """The advice for the tickets that exist, and the faults that have none."""
        order = {ticket.ticket_key: place for place, ticket in enumerate(self._live)}
        scopes = {each.scope: each.ticket_key for each in reversed(self._live) if each.scope}
        matched: dict[str, list[Recommendation]] = {}
        new = []
        for fault in faults:
            keys = {scopes.get(fault.scope or "")}
            if owns_links(fault.scope):
                keys.update(map(self.owners.get, fault.link_ids))
            if key := min(filter(None, keys), key=order.__getitem__, default=None):
                matched.setdefault(key, []).extend(fault.advice)
                self.owners |= dict.fromkeys(fault.link_ids, key)
            else:
                new.append(fault)
        return matched, new

    def _open(self, faults: list[Fault]) -> list[Ticket]:
        drafted = {link for draft in self._drafts for link in self._links[draft.ticket_key]}
        faults = sorted(faults, key=lambda f: f.scope != BREAKER and drafted.isdisjoint(f.link_ids))
        budget = max(self._budget, 0)
        if waiting := faults[budget:]:
            some = counted(len(waiting), "fault")
            log.warning("max_new_tickets leaves %s without a ticket until a later night.", some)
        return [self._new_ticket(fault) for fault in faults[:budget]]

    def _new_ticket(self, fault: Fault) -> Ticket:
        key, link_ids, work = self._key_for(fault), sorted(fault.link_ids), work_for(fault)
        self.owners |= dict.fromkeys(link_ids, key)
        title, text = write(fault, work, self._as_of)
        ports = self._ports(link_ids)
        return Ticket(
            key, fault.scope, ports, tuple(link_ids), work, title, text, self._as_of, self._as_of
        )

    def _key_for(self, fault: Fault) -> str:
        fresh, link_ids = new_key(fault, self._history), set(fault.link_ids)
        drafts = [
            draft
            for draft in self._drafts
            if (draft.scope == fault.scope or (owns_links(draft.scope) and owns_links(fault.scope)))
            and not link_ids.isdisjoint(self._links[draft.ticket_key])
        ]
        if not drafts:
            return fresh
        draft = min(drafts, key=lambda draft: draft.ticket_key != fresh)
        self._drafts.remove(draft)
        return draft.ticket_key

    def _advance(self, ticket: Ticket, affected: list[Recommendation] | None) -> Ticket:
        key = ticket.ticket_key
        if ticket.closed_by_person or not (affected or ticket.is_open):
            return ticket
        if ticket.scope == BREAKER and not affected:
            why = "the breaker has reset, and links that are still bad get their own tickets"
            return ticket.ended("resolved", self._as_of, why)
        if is_about_restarts(ticket.scope) and not affected:
            return ticket.ended("resolved", self._as_of, "it is up, and no longer restarts often")
        former = self._links[key] if owns_links(ticket.scope) else []
        link_ids = {member.link.link_id for member in affected or ()}
        link_ids.update(link_id for link_id in former if self.owners[link_id] == key)
        if not link_ids:
            why = f"{self.owners[former[0]]} covers it now" if former else "its link is gone"
            return ticket.ended("closed", self._as_of, why)
        moved = replace(ticket, link_ids=tuple(sorted(link_ids)), ports=self._ports(link_ids))
        links = [self._conditions[link_id] for link_id in link_ids]
        if affected:
            moved = self._update(moved, Fault(ticket.scope, affected, self._off), moved != ticket)
        elif all(ticket_resolves(link, ticket.needed_as_of, self._policy) for link in links):
            return moved.ended("resolved", self._as_of, "the signals recovered and stayed so")
        else:
            moved = with_go_or_wait(moved, links, self._off)
        asks_again = any(member.repair for member in affected or ())
        return moved if asks_again else _noting_repair(moved, links)

    def _update(self, ticket: Ticket, fault: Fault, links_changed: bool) -> Ticket:
        work = work_for(fault)
        ticket = replace(ticket, needed_as_of=self._as_of)
        if not ticket.is_open:
            note = f"Reopened on {self._as_of}: the fault is back."
            ticket = replace(ticket, state="open", resolved_as_of=None, note=note)
        elif not links_changed and work == ticket.work:
            return ticket
        elif not links_changed and work.repair is None:
            return with_go_or_wait(ticket, [each.link for each in fault.advice], self._off)
        else:
            ticket = replace(ticket, note=None)
        title, text = write(fault, work, self._as_of)
        return replace(ticket, work=work, title=title, text=text)

    def _ports(self, link_ids: Iterable[str]) -> tuple[Port, ...]:
        ends = (end for link_id in link_ids for end in self._conditions[link_id].ends)
        return tuple(sorted((end.device, end.port) for end in ends))


def _noting_repair(ticket: Ticket, links: list[Condition]) -> Ticket:
    day = max((link.last_repair_ts.date() for link in links if link.last_repair_ts), default=None)
    if day is None or day < ticket.opened_as_of:
        return ticket
    shut = any(link.shut_since_repair for link in links)
    todo = ENABLE if shut else "Nothing to do while that is verified."
    return replace(ticket, note=f"Repaired on {day}. {todo}")
