"""The closed sets of values in the published tables. This module imports nothing slow."""

from enum import StrEnum, auto
from typing import Literal, Self


class Status(StrEnum):
    """A link's health, worst first."""

    DOWN = auto()
    AT_RISK = auto()
    WATCH = auto()
    UNKNOWN = auto()
    OK = auto()


class Action(StrEnum):
    """What the policy advises, in the order in which it is listed."""

    QUARANTINE = auto()
    RELEASE = auto()
    DAMPEN = auto()
    WATCH = auto()


class Guard(StrEnum):
    """What holds advice back, in the order in which they are tried."""

    SNOOZE = auto()
    BREAKER = auto()
    TOPOLOGY = auto()
    CAPACITY = auto()
    BUDGET = auto()


class Priority(StrEnum):
    HIGH = auto()
    MEDIUM = auto()
    LOW = auto()


class Repair(StrEnum):
    CLEAN = auto()
    RESEAT = auto()
    REPLACE_MODULE = auto()
    REPLACE_FIBER = auto()
    INVESTIGATE = auto()


class Mark(StrEnum):
    """What people record in `actions`, besides repairs."""

    QUARANTINE = auto()
    RELEASE = auto()
    SNOOZE = auto()
    RETIRE = auto()


class Tool(StrEnum):
    """What a script takes a link's traffic off with."""

    SLURM = auto()
    KUBECTL = auto()
    UFM = auto()


class WarningKind(StrEnum):
    """What can be wrong with the data itself, rather than with a link."""

    SILENT = auto()
    NO_READINGS = auto()
    FROZEN = auto()
    WRONG_UNIT = auto()
    BAD_VALUES = auto()
    COUNTER_GLITCH = auto()
    COUNTER_SATURATED = auto()
    BER_ROUNDING = auto()
    WRONG_CLOCK = auto()
    REPEATED_HOUR = auto()
    CUT_LINE = auto()
    RENAMED_PORT = auto()
    AMBIGUOUS_NAME = auto()
    PORT_CLAIMED_TWICE = auto()
    AMBIGUOUS_ROWS = auto()
    TOO_MANY_SIGNALS = auto()
    QUARANTINED_BUT_UP = auto()
    UNKNOWN_NODES = auto()
    GPUS_NOT_RECORDED = auto()
    FAULTY_MODULE_REUSED = auto()


class JobError(StrEnum):
    """What a job's own log says of the network."""

    PORT_ERROR = auto()
    RETRIES_EXHAUSTED = auto()
    COMPLETION_ERROR = auto()
    WATCHDOG_TIMEOUT = auto()


class Reach(StrEnum):
    """How a job depends on a link."""

    OWN = auto()
    PATH = auto()
    CROSS_RAIL = auto()
    ONE_NODE = auto()


class OutageLength(StrEnum):
    """An outage as a job meets it, the most harmful first."""

    LONG = auto()
    DOWN_AT_START = auto()
    UNKNOWN = auto()
    SHORT = auto()
    BLIP = auto()


class JobVerdict(StrEnum):
    """What `flapcast why` concludes of a run."""

    LINK = auto()
    SEVERAL_LINKS = auto()
    PLANNED_OUTAGE = auto()
    NO_LINK = auto()
    CANNOT_TELL = auto()
    DID_NOT_FAIL = auto()


class RemovalReason(StrEnum):
    """What showed on a link when a module left it."""

    MODULE_FAULT = auto()
    LINK_FAULT = auto()
    NO_FAULT = auto()
    UNKNOWN = auto()


class ModuleVerdict(StrEnum):
    """What `flapcast rma` concludes. Of a module's several places, the first of these stands."""

    MODULE = auto()
    CANNOT_TELL = auto()
    NOT_MODULE = auto()
    NO_FAULT_FOUND = auto()


class Acceptance(StrEnum):
    """What `flapcast accept` concludes of a link, worst first."""

    FAIL = auto()
    NO_DATA = auto()
    PASS = auto()


REPAIRS = tuple(repair.value for repair in Repair if repair != Repair.INVESTIGATE)
"""The repairs that are done to a port."""
LOGGED_ACTIONS = (*REPAIRS, *map(str, Mark))

RepairStep = tuple[Repair, Literal["suspect", "far"]]
_CLEAN: RepairStep = Repair.CLEAN, "suspect"
_RESEAT: RepairStep = Repair.RESEAT, "suspect"
_MODULE: RepairStep = Repair.REPLACE_MODULE, "suspect"
_FAR_MODULE: RepairStep = Repair.REPLACE_MODULE, "far"
_FIBER: RepairStep = Repair.REPLACE_FIBER, "suspect"
_FOR_DIRT = (_CLEAN, _FIBER, _MODULE)
_NEW_PARTS = (_MODULE, _FAR_MODULE, _FIBER)
_ANY_PART = (_RESEAT, *_NEW_PARTS)


class Cause(StrEnum):
    """Each has a value, a label, a summary for ticket titles, and its repairs in the order to try.

    A cause is diagnosed by a symptom in `models/diagnosis/symptoms.py`.
    """

    LASER_AGING = "laser_aging", "laser aging", "the laser is wearing out", (_MODULE,)
    BER_DRIFT = "ber_drift", "BER drift", "errors rise while the light holds", _NEW_PARTS
    CONTAMINATION = "contamination", "contamination", "light is lost in one direction", _FOR_DIRT
    FIBER = "fiber", "fiber", "light is lost in both directions", (_FIBER, _MODULE, _FAR_MODULE)
    INTERMITTENT = "intermittent", "intermittent", "the link is unsteady", _ANY_PART
    SHARED = "shared", "shared fault", "its neighbours suffer too", ()
    OVERHEATING = "overheating", "overheating", "the module runs too hot; check its airflow", ()
    POWER = "power", "power supply", "the module's power is abnormal; check its supply", ()
    COHORT = "cohort", "bad batch", "its part, lot or firmware fails often", (_MODULE,)
    ANOMALY = "anomaly", "unusual signal", "a signal is unusual, and the part is unknown", ()
    UNKNOWN = "unknown", "cause unknown", "", _ANY_PART

    label: str
    summary: str
    repairs: tuple[RepairStep, ...]

    def __new__(
        cls, value: str, label: str = "", summary: str = "", repairs: tuple[RepairStep, ...] = ()
    ) -> Self:
        cause = str.__new__(cls, value)
        cause._value_, cause.label, cause.summary, cause.repairs = value, label, summary, repairs
        return cause


DEVICE_CAUSES = (Cause.OVERHEATING, Cause.POWER, Cause.ANOMALY)
"""The causes that can lie in one module or in its whole device, as a failed fan does."""
