"""A new ticket's key, and the links that a ticket's ports belong to today."""

from datetime import date
from hashlib import sha256

import polars as pl

from flapcast.links.history import History
from flapcast.links.spelling import port_key
from flapcast.tickets.faults import Fault
from flapcast.tickets.ticket import Ticket


def new_key(fault: Fault, history: History) -> str:
    """From the night and a port that reports, so it is the same with an inventory as without."""
    ports = history.ports.filter(pl.col("link_id").is_in(fault.link_ids))
    anchor = fault.scope or min(
        (seen is None, device.casefold(), port_key(port))
        for device, port, seen in ports.select("device", "port", "last_seen_ts").iter_rows()
    )
    return _key(history.as_of, str(anchor))


def links_of(tickets: list[Ticket], history: History) -> dict[str, list[str]]:
    """By ticket key. A link that was retired is left out."""
    ports = pl.DataFrame(
        [(ticket.ticket_key, *port) for ticket in tickets for port in ticket.ports],
        schema=dict.fromkeys(["ticket_key", "device", "port"], pl.String()),
        orient="row",
    )
    standing = history.ports.filter(pl.col("valid_to").is_null()).join(
        history.links, on="link_id", how="semi"
    )
    found = ports.join(standing, on=["device", "port"]).group_by("ticket_key")
    links = dict(found.agg(pl.col("link_id").unique().sort()).iter_rows())
    return {ticket.ticket_key: links.get(ticket.ticket_key, []) for ticket in tickets}


def _key(as_of: date, anchor: str) -> str:
    return f"FC-{as_of:%Y%m%d}-{sha256(anchor.encode()).hexdigest()[:8]}"
