"""What links did to jobs, and what they may do to the next."""

from dataclasses import replace

from flapcast.enums import OutageLength, Reach, Status
from flapcast.tables.columns import AS_OF, LINK_ID
from flapcast.tables.inputs import CLUSTER, JOB_ID
from flapcast.tables.schema import BOOL, FLOAT, INT, TEXT, TIME, Column, Table, one_of
from flapcast.tables.scores import REASONS

BLAMED = 0.5
"""From this probability a link is said to have killed a job."""
COST_DAYS = 30
"""How far back tickets, the report and the metrics count what jobs lost."""

_REACH = Column("reach", TEXT, f"How the job depends on the link. {one_of(Reach)}")

INTERRUPTIONS = Table(
    "interruptions",
    "One row per run that ended badly and link whose unplanned flap may have caused that.",
    (
        JOB_ID,
        Column("start_ts", TIME, "When the run began."),
        Column("end_ts", TIME, "When it ended."),
        LINK_ID,
        Column("down_ts", TIME, "The link's likeliest flap, as in `flaps`."),
        Column("probability", FLOAT, "That this link ended it. A run's rows sum to at most 1."),
        Column("gpus", INT, "The run's GPUs; from the inventory where they are not recorded."),
        Column("gpu_hours_lost", FLOAT, "The run's loss times the probability, so rows add up."),
        REASONS,
        _REACH,
        Column("state", TEXT, "How the run ended."),
        Column("step_id", TEXT, "Set where only a step failed; the times and GPUs are then its."),
        CLUSTER,
    ),
    key=("end_ts", "job_id", "start_ts", "link_id"),
)

NODE_RISK = Table(
    "node_risk",
    "One row per host: how likely any of its own links is to flap.",
    (
        AS_OF,
        Column("node", TEXT, "The host, as its links spell it."),
        Column("p_flap_1d", FLOAT, "Probability of an unplanned flap within a day."),
        Column("p_flap_7d", FLOAT, "The same within 7 days."),
        Column("p_flap_30d", FLOAT, "The same within 30 days."),
        replace(LINK_ID, description="Its worst link: one that is down, else the riskiest."),
        Column("status", TEXT, f"The worst status of its links. {one_of(Status)}"),
        Column("out", BOOL, "A link that is down or in quarantine leaves it no path."),
        Column("gpus", FLOAT, "Its GPUs, by the inventory."),
        Column("node_in_jobs", TEXT, "The host as jobs spell it; null if none has run on it."),
    ),
    key=("node",),
)

KILL_RATES = Table(
    "kill_rates",
    "How often an outage ends a job that is exposed to it, beyond what chance explains.",
    (
        _REACH,
        Column("length", TEXT, f"The outage against `survives_s`. {one_of(OutageLength)}"),
        Column(
            "exposures", FLOAT, "Such meetings of a run and a flap; on a path, the likely ones."
        ),
        Column("kill_rate", FLOAT, "The share that were fatal; with few, near a built-in value."),
    ),
    key=("reach", "length"),
)

KILL_DELAYS = Table(
    "kill_delays",
    "How long after a fatal outage begins its job ends.",
    (
        Column("first_s", FLOAT, "From this many seconds after the fall."),
        Column("last_s", FLOAT, "Up to this many."),
        Column("share", FLOAT, "The share of killed jobs; with few, near a built-in value."),
    ),
    key=("first_s",),
)

FAILURE_RATES = Table(
    "failure_rates",
    "How often runs end badly for any reason, which is what a flap has to beat.",
    (
        Column("min_nodes", INT, "The runs have at least this many nodes, up to the next row's."),
        Column("min_age_s", FLOAT, "They have run at least this long, up to the next row's."),
        Column("failures", INT, "Those that ended badly at that age."),
        Column("run_hours", FLOAT, "The hours that they ran at that age."),
        Column("failures_per_hour", FLOAT, "The ratio; with few hours, near a built-in value."),
    ),
    key=("min_nodes", "min_age_s"),
)

JOB_SETTINGS = Table(
    "job_settings",
    "The settings under [jobs] on which these results rest; no row if the night had no jobs.",
    (
        Column("survives_s", FLOAT, "The longest outage that a job rides out."),
        Column("watchdog_minutes", FLOAT, "How long a stalled job waits for its watchdog."),
        Column("checkpoint_minutes", FLOAT, "The time between checkpoints."),
        Column("restart_minutes", FLOAT, "How long an interrupted job takes to run again."),
    ),
)

RATES = (KILL_RATES, KILL_DELAYS, FAILURE_RATES)
JOB_RESULTS = (INTERRUPTIONS, NODE_RISK, *RATES, JOB_SETTINGS)
