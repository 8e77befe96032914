"""What is known about links before any model runs."""

from dataclasses import replace

from flapcast.enums import REPAIRS, RemovalReason
from flapcast.tables.columns import DAY, DEVICE, LINK_ID, PORT
from flapcast.tables.inputs import ENDS, LINK_DETAILS, MODULE
from flapcast.tables.schema import BOOL, FLOAT, INT, TEXT, TIME, Column, Table, one_of

LAST_SEEN = Column("last_seen_ts", TIME, "The newest usable sample or event from either end.")
QUARANTINED = Column("quarantined", BOOL, "The actions table says that the link is out of service.")
SIDE = Column("side", TEXT, "Which end of the link this is: a or z.")
LINK_ENDS = (
    *ENDS[:2],
    *(replace(end, description=f"{end.description} Null if unknown.") for end in ENDS[2:]),
)

FLEET = Table(
    "fleet",
    "Every link in service or in quarantine, with its place and what reports on it.",
    (
        LINK_ID,
        *LINK_ENDS,
        *LINK_DETAILS,
        Column("first_seen_ts", TIME, "The oldest sample or event from either end."),
        LAST_SEEN,
        Column("sampled", BOOL, "Optics or counters have been read from either end."),
        Column("observed", BOOL, "Its samples still arrive, or it has only ever had logs."),
        Column("down", BOOL, "An outage is still open."),
        QUARANTINED,
    ),
    key=("link_id",),
)

LINK_PORTS = Table(
    "link_ports",
    "Which port belongs to which link, and when. Every spelling that a source uses has a row.",
    (
        LINK_ID,
        DEVICE,
        PORT,
        Column("valid_from", TIME, "When the port joined the link; null for always."),
        Column("valid_to", TIME, "When another link claimed an end; null while it is cabled."),
        SIDE,
        Column("lane_offset", INT, "Added to lane numbers, where a source lists lanes as ports."),
        replace(LAST_SEEN, description="The newest sample or event under this spelling."),
    ),
    key=("link_id", "side", "device", "port", "valid_from"),
)

FLAPS = Table(
    "flaps",
    "One row per outage of a link, however many ends, log lines and counters reported it.",
    (
        LINK_ID,
        Column("episode_id", TEXT, "Shared by a link's flaps that are less than an hour apart."),
        Column("down_ts", TIME, "When the link fell; for a counter, the sample that showed it."),
        Column("up_ts", TIME, "When it came back; null while it is down, or if nothing says."),
        Column("duration_s", FLOAT, "How long it was down; null where unknown."),
        Column("source", TEXT, "log, or counter where no log reported it."),
        Column("planned", BOOL, "People or a restart caused it, so it is no failure."),
        Column("planned_reason", TEXT, "admin, module_removed, maintenance or restart."),
        Column("still_down", BOOL, "The outage is open: the link has not come back."),
        Column("earliest_down_ts", TIME, "For a counter, the sample before; else down_ts."),
    ),
    key=("link_id", "down_ts"),
)

REMOVAL_DAYS = 14
"""For how long before and after a module's removal its link's flaps are counted."""
PLACEMENT = (
    *MODULE,
    LINK_ID,
    DEVICE,
    PORT,
    Column("first_ts", TIME, "The first sample of the placement."),
    Column("last_ts", TIME, "The last sample of the placement."),
    Column("swapped_in", BOOL, "It took the place of another module in this port."),
    Column("fitted", BOOL, "It is the last module seen in this port."),
)
MODULE_HISTORY = Table(
    "module_history",
    "Where each module has been: one row per unbroken placement in a port. Once it has left, the "
    "row keeps its state on its last whole day there.",
    (
        *PLACEMENT,
        Column("removed_ts", TIME, "When it left the port; null while it is there."),
        Column(
            "removal_reason",
            TEXT,
            f"{one_of(RemovalReason)} It is module_fault where the symptom lay in its own laser or "
            "receiver, and link_fault for any other symptom, or for flaps alone.",
        ),
        Column("removal_note", TEXT, "The note of whoever logged the replacement."),
        Column("last_cause", TEXT, "The cause that its link's readings showed, if any."),
        Column("last_reasons", TEXT, "The evidence in words, joined by semicolons."),
        Column(
            "last_episodes", INT, f"Episodes of unplanned flaps in its last {REMOVAL_DAYS} days."
        ),
        Column("last_bias_rise_pct", FLOAT, "Its most worn laser's rise of bias."),
        Column("last_days_to_eol", FLOAT, "The days that this laser had left, if in sight."),
        Column("last_days_to_limit", FLOAT, "The days until its BER would have reached the limit."),
    ),
    key=("serial", "first_ts", "device", "port"),
)

REPAIR_HISTORY = Table(
    "repairs",
    "One row per repair: logged, or seen as a new serial, as a module pulled and put back, "
    "or as light that came back in a quarantine.",
    (
        LINK_ID,
        Column("ts", TIME, "When it was done."),
        Column("repair", TEXT, one_of(REPAIRS)),
        SIDE,
        Column("flapped_again", BOOL, "The link has had an unplanned flap since."),
    ),
    key=("link_id", "ts", "repair", "side"),
)

RESTARTS = Table(
    "restarts",
    "One row per restart of a device that no maintenance window, command or repair explains.",
    (
        DEVICE,
        Column("ts", TIME, "When its links fell, or else when its uptime began again."),
        Column("up_ts", TIME, "When most of its links were back; null if no log shows that."),
        Column("still_down", BOOL, "Most of its links have not come back."),
    ),
    key=("device", "ts"),
)

SIGNAL_NAMES = Table(
    "signal_names",
    "The signals that the models and charts use.",
    (Column("name", TEXT, "The signal's name, followed by its port if that is in no link."),),
    key=("name",),
)

SIGNAL_PORTS = Table(
    "signal_ports",
    "Where the devices and ports that signals name belong. Devices without links are left out.",
    (
        DEVICE,
        Column("port", TEXT, "The port as the signal names it; null for the whole device."),
        Column("known_device", TEXT, "The device, as link_ports spells it."),
        Column("known_port", TEXT, "The port, as link_ports spells it if it is there."),
        Column("on_link", BOOL, "The port is in a link. If not, its signals are the device's."),
    ),
    key=("device", "port"),
)

FACTS = (
    *(FLAPS, FLEET, LINK_PORTS, MODULE_HISTORY, REPAIR_HISTORY, RESTARTS),
    *(SIGNAL_NAMES, SIGNAL_PORTS),
)

LINK_DAILY = Table(
    "link_daily",
    "A link's health by day, over both ends and all lanes.",
    (
        DAY,
        LINK_ID,
        Column("samples", INT, "Optics and counter rows that day."),
        Column("rx_min_dbm", FLOAT, "Lowest received power while lit."),
        Column("tx_min_dbm", FLOAT, "Lowest transmitted power while lit."),
        Column("temperature_max_c", FLOAT, "Highest module temperature."),
        Column("ber_mean", FLOAT, "Mean pre-FEC BER of the worst lane or port."),
        Column("ber_max", FLOAT, "Highest pre-FEC BER."),
        Column("fec_uncorrectable", FLOAT, "Uncorrectable codewords at both ends."),
        Column("unplanned_flaps", INT, "Unplanned flaps that began that day."),
    ),
    key=("day", "link_id"),
)
