"""What the models publish."""

from dataclasses import replace

from flapcast.enums import Cause, Status
from flapcast.tables.columns import AS_OF, DEVICE, LANE, LINK_ID, PORT, SERIAL
from flapcast.tables.facts import LAST_SEEN, LINK_ENDS, QUARANTINED
from flapcast.tables.inputs import MODULE
from flapcast.tables.schema import BOOL, FLOAT, INT, TEXT, Column, Table, one_of

CAUSE = Column("cause", TEXT, f"{one_of(Cause)} Null when ok.")
SUSPECT = (
    Column("suspect_device", TEXT, "Where to send the technician: the device."),
    Column("suspect_port", TEXT, "The transmitter for a laser, else the receiver that suffers."),
    Column("suspect_lane", INT, "The lane, where one stands out."),
)
REASONS = Column("reasons", TEXT, "The evidence in words, strongest first, joined by semicolons.")


def _days_to(name: str, what: str) -> tuple[Column, ...]:
    return (
        Column(name, FLOAT, f"Days from as_of until {what}; null when that is not in sight."),
        Column(f"{name}_low", FLOAT, "The early end of the 80% interval."),
        Column(f"{name}_high", FLOAT, "The late end of the 80% interval."),
    )


RISK = Table(
    "risk",
    "One row per link: how likely it is to flap, and why.",
    (
        AS_OF,
        LINK_ID,
        *LINK_ENDS,
        Column("rank", INT, "1 is the link most likely to flap within 7 days."),
        Column("status", TEXT, f"{one_of(Status)} It is unknown when nothing reports on it."),
        QUARANTINED,
        Column("p_flap_1d", FLOAT, "Probability of an unplanned flap within a day."),
        Column("p_flap_7d", FLOAT, "Probability of an unplanned flap within 7 days."),
        Column("p_flap_30d", FLOAT, "Probability of an unplanned flap within 30 days."),
        Column("basis", TEXT, "prior (physics and history), or trained on this workspace."),
        CAUSE,
        *SUSPECT,
        REASONS,
        LAST_SEEN,
        Column("model_version", TEXT, "The model that gave the probabilities."),
        Column("out_of_limits", BOOL, "A reading is so far out that it needs repair at any risk."),
        Column("awaits_readings", BOOL, "Too little has been read since its repair to verify it."),
    ),
    key=("rank",),
)

BER_FORECAST = Table(
    "ber_forecast",
    "One row per BER series: whether it is drifting towards its limit.",
    (
        AS_OF,
        LINK_ID,
        DEVICE,
        PORT,
        replace(LANE, description="The lane; null for a whole port's BER."),
        Column("ber_limit", FLOAT, "The pre-FEC BER that the link's FEC can bear."),
        Column("drifting", BOOL, "A sustained rise that matters. A single step is not drift."),
        *_days_to("days_to_limit", "the BER reaches its limit"),
    ),
    key=("link_id", "device", "port", "lane"),
)

LASER_FORECAST = Table(
    "laser_forecast",
    "One row per laser lane: whether it is wearing out.",
    (
        AS_OF,
        LINK_ID,
        DEVICE,
        PORT,
        LANE,
        SERIAL,
        Column("aging", BOOL, "Bias is rising at equal temperature, or power falls at full bias."),
        Column("bias_rise_pct", FLOAT, "Rise of bias at equal temperature since first seen."),
        *_days_to("days_to_eol", "end of life"),
    ),
    key=("link_id", "device", "port", "lane"),
)

COHORTS = Table(
    "cohorts",
    "Flap rates of the last 90 days by vendor, part and firmware, worst first. Rows overlap: a "
    "vendor or a part has a row of its own, with null for the rest, where it has several kinds.",
    (
        AS_OF,
        Column("rank", INT, "1 is the cohort that is most surely worse than the rest."),
        *MODULE[1:4],
        Column("modules", INT, "Modules of the cohort that were seen."),
        Column("links", INT, "Links with such a module at either end."),
        Column("link_days", FLOAT, "The days that those links had it."),
        Column("flapped_links", INT, "Those of the links that had an unplanned flap."),
        Column("episodes", INT, "Their episodes of unplanned flaps."),
        Column("flap_fit", FLOAT, "Episodes in a billion link-hours."),
        Column("rate_ratio", FLOAT, "Flapped links per link-day, over that of all other links."),
        Column("rate_ratio_low", FLOAT, "The low end of the ratio's 95% interval."),
        Column("rate_ratio_high", FLOAT, "The high end; null where no other link flapped."),
        Column("flagged", BOOL, "Worse than chance explains, given how many cohorts there are."),
    ),
    key=("rank",),
)

SCORES = (RISK, BER_FORECAST, LASER_FORECAST, COHORTS)
