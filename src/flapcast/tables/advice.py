"""What the policy advises, and the tickets that ask for it."""

import polars as pl

from flapcast.enums import Action, Guard, Priority, Repair
from flapcast.tables.columns import AS_OF, LINK_ID, SERIAL
from flapcast.tables.schema import BOOL, DATE, FLOAT, INT, TEXT, Column, Table, one_of
from flapcast.tables.scores import CAUSE, REASONS, SUSPECT

_GPUS_AFFECTED = "The GPUs that lose service or bandwidth with this link and its repair"
_REPAIR = Column("repair", TEXT, one_of(Repair))
_TICKET_KEY = Column("ticket_key", TEXT, "The ticket's stable key, one per fault episode.")

RECOMMENDATIONS = Table(
    "recommendations",
    "What to do about each link that needs attention.",
    (
        AS_OF,
        LINK_ID,
        Column("action", TEXT, one_of(Action)),
        Column("held_by", TEXT, f"The guard that holds the action back, if any. {one_of(Guard)}"),
        _REPAIR,
        Column("gpus_affected", INT, f"{_GPUS_AFFECTED}; null where the far end is unknown."),
        _TICKET_KEY,
        REASONS,
        Column("priority", TEXT, f"{one_of(Priority)} Null when no technician is needed."),
        Column("repair_device", TEXT, "Where to do the repair: the device."),
        Column("repair_port", TEXT, "The suspect port, or the far one once that has been tried."),
        Column("penalty", FLOAT, "The dampening penalty; a lone flap adds 1, which then decays."),
        Column("impact", TEXT, "What taking the link out costs, in words."),
        Column("gpu_hours_saved", FLOAT, "By a quarantine within 7 days; null without its jobs."),
        Column("gpu_hours_given_up", FLOAT, "By a quarantine until its repair; null likewise."),
    ),
    key=("link_id",),
)

WORK_ITEMS = Table(
    "work_items",
    "Each recommendation as one instruction, in the words of its ticket.",
    (
        AS_OF,
        LINK_ID,
        Column("to_do", BOOL, "It asks for work now."),
        Column("step", TEXT, "Quarantine, Repair, Decide, Enable, Release, Dampen, Hold or Watch."),
        Column("instruction", TEXT, "What to do."),
        Column("due", TEXT, "When, in words."),
        Column("work_device", TEXT, "Where: the device."),
        Column("work_port", TEXT, "Where: the port."),
        Column("work_rack", TEXT, "The rack of that end; null if it is not known."),
        Column("other_end", TEXT, "The link's other port, and its rack."),
        Column("move_jobs", TEXT, "Why jobs must move first, if they must."),
        Column(
            "clearance", TEXT, "GO or WAIT, as the ticket heads it; null if nothing is unplugged."
        ),
        Column("clearance_notes", pl.List(TEXT), "Why, and what turns a wait into a go."),
        Column("hold_notes", pl.List(TEXT), "How a guard's hold lifts, and what to do meanwhile."),
        Column("no_ticket", TEXT, "Why it has no ticket, if it has none."),
        Column("shared_fault", TEXT, "Names the fault, where several links have one together."),
    ),
    key=("link_id",),
)

FINDINGS = Table(
    "findings",
    "The reasons of `risk` and `recommendations`, one to a row.",
    (
        AS_OF,
        LINK_ID,
        Column("source", TEXT, "model for the evidence; policy or guard for the advice."),
        Column("position", INT, "Its place among the link's findings, from 1."),
        Column("kind", TEXT, "What sort of finding it is, such as loss or heavy_offender."),
        Column("text", TEXT, "The finding in words."),
    ),
    key=("link_id", "position"),
)

TICKETS = Table(
    "tickets",
    "Every ticket, open or ended.",
    (
        _TICKET_KEY,
        Column("link_ids", pl.List(TEXT), "The links that it covers."),
        Column("state", TEXT, "open, resolved (the signals recovered) or closed (by a person)."),
        Column("priority", TEXT, one_of(Priority)),
        Column("opened_as_of", DATE, "The night that opened it."),
        Column("resolved_as_of", DATE, "The night that ended it."),
        Column("external_id", TEXT, "Its id in the tracker."),
        CAUSE,
        _REPAIR,
        *SUSPECT,
        SERIAL,
        Column("title", TEXT, "One line for the queue."),
        Column("body", TEXT, "All that a technician needs to act."),
    ),
    key=("opened_as_of", "ticket_key"),
)
