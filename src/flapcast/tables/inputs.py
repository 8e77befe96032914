"""The tables that every reader yields."""

from dataclasses import replace

from flapcast.enums import LOGGED_ACTIONS, JobError
from flapcast.tables.columns import DEVICE, LANE, LINK_ID, PORT, SERIAL
from flapcast.tables.schema import COUNT, FLOAT, INT, TEXT, TIME, Column, Table, one_of

FLOAT_PORT = r"^(\d+)\.0$"
"""A port number as a data frame writes it when its column has a gap: 7.0 is port 7."""

NO_LIGHT_DBM = -40.0

STATES = ("up", "down", "admin_down", "module_removed", "module_inserted")
POLL, ERROR = "poll", "error"
"""Values of `reported_as`."""
FEC_BINS = tuple(f"fec_bin_{errors}" for errors in range(16))

_TS = Column("ts", TIME, "When it happened or was measured.", required=True)
_POWER = Column("", FLOAT, "", bounds=(NO_LIGHT_DBM, 20), typical=(-30, 10))
_RATIO = Column("", FLOAT, "", bounds=(0, 0.5), typical=(0, 0.05))
_BER = (
    replace(_RATIO, name="pre_fec_ber", description="Bit error ratio before FEC; 0 is no errors."),
    Column(
        "ber_window_s",
        FLOAT,
        "Set when pre_fec_ber is an average since a counter clear: the seconds since that clear.",
        bounds=(0, 1e10),
    ),
)
PROFILE = Column("profile", TEXT, "The link profile, which names its FEC and limits.")
MODULE = (
    SERIAL,
    Column("vendor", TEXT, "The module's maker."),
    Column("part_number", TEXT, "The module's part number."),
    Column("firmware", TEXT, "The module's firmware version."),
    Column("date_code", TEXT, "The module's date code, which tells its lot."),
)
ALARMS = (
    replace(_POWER, name="rx_low_alarm_dbm", description="The module's own low alarm for Rx."),
    replace(_POWER, name="tx_low_alarm_dbm", description="The module's own low alarm for Tx."),
    Column("bias_high_alarm_ma", FLOAT, "Its high alarm for bias.", bounds=(0, 1100)),
    Column("temperature_high_alarm_c", FLOAT, "Its high alarm for heat.", bounds=(-50, 150)),
)
ENDS = (
    Column("a_device", TEXT, "The device at the A end; the host, on a host link.", required=True),
    Column("a_port", TEXT, "The port at the A end.", required=True),
    Column("z_device", TEXT, "The device at the Z end.", required=True),
    Column("z_port", TEXT, "The port at the Z end.", required=True),
)
LINK_DETAILS = (
    Column("role", TEXT, "host (A is the host) or fabric.", choices=("host", "fabric")),
    PROFILE,
    Column("ber_limit", FLOAT, "Overrides the profile's pre-FEC BER limit.", bounds=(1e-30, 0.5)),
    Column("pod", TEXT, "The pod that the link serves."),
    Column("plane", TEXT, "The network plane or rail."),
    Column("rack", TEXT, "The rack of the A end."),
    Column("z_rack", TEXT, "The rack of the Z end."),
    Column("gpus", INT, "The GPUs that depend on the link.", bounds=(0, 1e7)),
    Column("cable_type", TEXT, "The cable's type; of several cables in a row, each type once."),
    Column("cable_length_m", FLOAT, "The length from end to end.", bounds=(0, 1e8)),
    Column("cable_label", TEXT, "The cable's label; of several, all from one end to the other."),
)
CUMULATIVE = (
    Column("link_downs", COUNT, "Times the link fell."),
    Column("fec_corrected", COUNT, "Codewords that FEC corrected."),
    Column("fec_uncorrectable", COUNT, "Codewords that FEC could not correct."),
    Column("symbol_errors", COUNT, "Symbol errors."),
    Column("retries", COUNT, "Link-level retries."),
    *(Column(name, COUNT, f"Codewords with {n} symbol errors.") for n, name in enumerate(FEC_BINS)),
)

LINKS = Table(
    "links",
    "The inventory: which port is cabled to which, as each file gave it.",
    (
        *ENDS,
        LINK_ID,
        Column("valid_from", TIME, "When this cabling replaced an earlier one."),
        *LINK_DETAILS,
    ),
    key=("a_device", "a_port", "z_device", "z_port", "valid_from"),
)

ALIASES = Table(
    "aliases",
    "Other names of a device, or of one of its ports.",
    (
        Column("alias_device", TEXT, "The device's name in some source.", required=True),
        Column("alias_port", TEXT, "The port's name in that source; null for every port."),
        DEVICE,
        replace(PORT, required=False, description="The port meant; null keeps the port's name."),
    ),
    key=("alias_device", "alias_port", "device"),
)

OPTICS = Table(
    "optics",
    "Module readings, one row per lane and sample.",
    (
        _TS,
        DEVICE,
        PORT,
        LANE,
        replace(_POWER, name="rx_power_dbm", description="Received power; -40 is no light."),
        replace(_POWER, name="tx_power_dbm", description="Transmitted power; -40 is no light."),
        Column("bias_ma", FLOAT, "Laser bias current.", bounds=(0, 1100), typical=(0.5, 600)),
        Column("temperature_c", FLOAT, "Module temperature.", bounds=(-50, 150), typical=(-10, 90)),
        Column("voltage_v", FLOAT, "Module supply voltage.", bounds=(0, 15)),
        *_BER,
        Column("snr_db", FLOAT, "Signal-to-noise ratio.", bounds=(0, 100)),
        *MODULE,
        *ALARMS,
    ),
    key=("device", "port", "lane", "ts"),
)

COUNTERS = Table(
    "counters",
    "Port counters, one row per sample. Counts are cumulative.",
    (
        _TS,
        DEVICE,
        PORT,
        *_BER,
        PROFILE,
        Column("uptime_s", FLOAT, "Seconds since the device started.", bounds=(0, 1e10)),
        *CUMULATIVE,
    ),
    key=("device", "port", "ts"),
)

SIGNALS = Table(
    "signals",
    "Any other readings, one a row. Further numeric columns of optics and counters are here too.",
    (
        _TS,
        DEVICE,
        replace(PORT, required=False, description="The port; null for the whole device."),
        replace(LANE, description="The optical channel; null for the whole port."),
        Column("name", TEXT, "What was measured, such as fan_rpm.", required=True),
        Column("value", FLOAT, "The reading, in any unit.", required=True, bounds=(-1e30, 1e30)),
    ),
    key=("device", "port", "lane", "name", "ts"),
)

EVENTS = Table(
    "events",
    "Changes of a port's state.",
    (
        _TS,
        DEVICE,
        PORT,
        Column("state", TEXT, one_of(STATES), required=True, choices=STATES),
        Column("reason", TEXT, "The source's own words."),
        Column(
            "reported_as",
            TEXT,
            "Null for a logged change; poll for the state that a tool found; "
            "error for a fall whose source never logs the recovery.",
            choices=(POLL, ERROR),
        ),
    ),
    key=("device", "port", "ts", "state"),
)

MAINTENANCE = Table(
    "maintenance",
    "Windows in which flaps are planned.",
    (
        Column("start_ts", TIME, "When the window opens.", required=True),
        Column("end_ts", TIME, "When the window closes.", required=True),
        DEVICE,
        replace(PORT, required=False, description="The port; null for the whole device."),
        Column("reason", TEXT, "What the window is for."),
    ),
    key=("device", "port", "start_ts", "end_ts"),
)

ACTIONS = Table(
    "actions",
    "What people did to a port.",
    (
        _TS,
        DEVICE,
        PORT,
        Column("action", TEXT, one_of(LOGGED_ACTIONS), required=True, choices=LOGGED_ACTIONS),
        Column("until_ts", TIME, "When a snooze or quarantine ends by itself."),
        Column("note", TEXT, "Free text."),
    ),
    key=("device", "port", "ts", "action"),
)

RUNNING, RESIZING = "RUNNING", "RESIZING"
UNFINISHED = (RUNNING, "PENDING", "CONFIGURING", "SUSPENDED", "COMPLETING")
"""The states of a run that has not ended."""

JOB_ID = Column("job_id", TEXT, "The scheduler's id, such as 123, 123_4 or 123+0.", required=True)
CLUSTER = Column("cluster", TEXT, "The cluster, where several number their jobs apart.")
RUN = (
    Column("start_ts", TIME, "When it began to run.", required=True),
    Column("end_ts", TIME, "When it ended; null while it runs."),
    Column("nodes", TEXT, "Its hosts, as a Slurm hostlist or joined by commas.", required=True),
    Column("state", TEXT, "Slurm's word, such as RUNNING, COMPLETED, FAILED or NODE_FAIL."),
    Column("gpus", INT, "Its GPUs on all nodes; null where not recorded.", bounds=(0, 1e7)),
)

JOBS = Table(
    "jobs",
    "One row per run of a job. A job that was requeued has several.",
    (
        JOB_ID,
        *RUN,
        Column("name", TEXT, "The name that its user gave it."),
        Column("user", TEXT, "Who ran it."),
        Column("account", TEXT, "The account, or the Kubernetes namespace."),
        CLUSTER,
        Column("raw_id", TEXT, "Slurm's plain number for an array task, as in its log's name."),
    ),
    key=("job_id", "start_ts", "cluster"),
)

JOB_STEPS = Table(
    "job_steps",
    "The steps that srun began within jobs. They repeat their job's GPUs, so never add them up.",
    (JOB_ID, Column("step_id", TEXT, "The step's number.", required=True), *RUN, CLUSTER),
    key=("job_id", "step_id", "start_ts", "cluster"),
)

JOB_ERRORS = Table(
    "job_errors",
    "What NCCL and PyTorch's watchdog said in jobs' logs. A row has a time, a job or both.",
    (
        replace(_TS, required=False, description="When it was logged; null if the log is silent."),
        replace(JOB_ID, required=False, description="The job, if the log or its name says so."),
        replace(DEVICE, required=False, description="The host that complained."),
        replace(PORT, required=False, description="Its adapter, such as mlx5_3."),
        Column("kind", TEXT, one_of(JobError), required=True, choices=(*map(str, JobError),)),
        Column("peer", TEXT, "The host that did not answer, or else its address."),
        Column("timeout_s", FLOAT, "How long the watchdog had waited.", bounds=(0, 1e7)),
        Column("message", TEXT, "The log's own words."),
    ),
    key=("job_id", "device", "port", "kind", "peer", "ts"),
)

RUN_TABLES = (JOBS, JOB_STEPS)
WORKLOAD = (*RUN_TABLES, JOB_ERRORS)
NETWORK = (LINKS, ALIASES, OPTICS, COUNTERS, SIGNALS, EVENTS, MAINTENANCE, ACTIONS)
INPUTS = {table.name: table for table in (*NETWORK, *WORKLOAD)}
OBSERVATIONS = (OPTICS, COUNTERS, EVENTS)
"""The tables whose rows show that a link is being watched."""
READINGS = frozenset(
    column.name
    for table in (OPTICS, COUNTERS)
    for column in table.columns
    if column.dtype.is_numeric() and column not in (LANE, *ALARMS)
)
"""The columns that a sample measures."""
DATED = (*OBSERVATIONS, SIGNALS)
"""The tables of devices' rows that are stored by day."""
DAY_COLUMNS = {table.name: "ts" for table in DATED} | {
    table.name: "start_ts" for table in RUN_TABLES
}
"""Every table that is stored by day, with the time that decides the day."""
