"""What the policy knows of one link: its scores, its flaps and what people have done to it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from flapcast.enums import Cause, Status
from flapcast.findings import Finding
from flapcast.links.repairs import Outcome, PastRepair

RECENT = timedelta(days=30)
LOOKBACK = timedelta(days=180)
LASTING_OUTAGE = timedelta(hours=1)


class End(NamedTuple):
    side: str
    device: str
    port: str
    serial: str | None
    part_number: str | None
    sibling_links: list[str] | None
    """The other links that its module carries."""

    def __str__(self) -> str:
        return f"{self.device}:{self.port}"


class Restarts(NamedTuple):
    """The last week's, of a device that needs an engineer for them."""

    device: str
    times: int
    last_ts: datetime
    longest: timedelta
    still_down: bool


@dataclass(frozen=True)
class Hardware:
    """What a link is made of and where it lies, with the cause of its fault."""

    link_id: str
    ends: list[End]
    """The suspect end first."""
    profile: str | None
    pod: str | None
    a_device: str
    z_device: str | None
    rack: str | None
    z_rack: str | None
    cable_type: str | None
    cable_length_m: float | None
    cable_label: str | None
    cause: Cause | None


@dataclass(frozen=True)
class Condition(Hardware):
    now: datetime
    sampled: bool
    down: bool
    quarantined: bool
    still_up: bool
    """It is marked as quarantined, but nothing took it out."""
    last_seen_ts: datetime | None
    rank: int
    status: Status
    p_flap_7d: float
    suspect_lane: int | None
    out_of_limits: bool
    inconclusive: bool
    """Its cause rests on a rise in BER that a healthy link may show too."""
    awaits_readings: bool
    evidence: list[Finding]
    days_left: float | None
    """Until a drifting BER reaches its limit, or an aging laser its end of life."""
    penalty: float
    flaps: int
    """The recent unplanned flaps since the last repair or release, which the penalty counts."""
    flapped_ts: datetime | None
    broken_ts: datetime | None
    """The start of an unplanned outage that has lasted and is still open."""
    enabled_ts: datetime | None
    """When it last came back after it was shut."""
    restarts: Restarts | None
    repairs: list[PastRepair]
    quarantined_ts: datetime | None
    released_ts: datetime | None
    release_count: int
    """How often it has been released from quarantine lately."""
    snoozed_until: datetime | None

    def outcome_of(self, repair: PastRepair) -> Outcome:
        fault_seen_ts = self.now if self.broken_ts else self.last_seen_ts
        shows = self.failing or self.symptomatic
        lost_light = self.cause in (Cause.CONTAMINATION, Cause.FIBER) and not self.broken_ts
        outcome = repair.outcome(
            self.now, fault_seen_ts if shows else None, self.failing, lost_light
        )
        untested = self.awaits_readings and repair == self.repairs[-1]
        return Outcome.VERIFYING if untested and outcome == Outcome.WORKED else outcome

    @property
    def shut_since_repair(self) -> bool:
        """Only its readings could show that the repair worked, and it gives none while shut."""
        return self.down and self.sampled and not self.broken_ts and self.last_repair_ts is not None

    @property
    def last_repair_ts(self) -> datetime | None:
        """When it was repaired for its present trouble, unless that repair has failed."""
        if not self.repairs or self.outcome_of(last := self.repairs[-1]) == Outcome.FAILED:
            return None
        if self.quarantined and self.quarantined_ts:
            return last.ts if last.ts >= self.quarantined_ts - timedelta(days=1) else None
        return last.ts if last.ts >= self.now - RECENT else None

    @property
    def symptomatic(self) -> bool:
        """It has readings, and they show a cause or are out of limits."""
        shown = self.cause not in (None, Cause.UNKNOWN, Cause.COHORT)
        return self.out_of_limits or (self.sampled and shown)

    @property
    def failing(self) -> bool:
        """It stays down, or a fault in its readings puts it at risk."""
        return self.broken_ts is not None or (self.symptomatic and self.status == Status.AT_RISK)

    def quiet_for(self, since: datetime | None = None) -> timedelta:
        """How long it has been seen to work, since its last flap, repair or shut, and `since`."""
        if self.status == Status.UNKNOWN or self.down or self.last_seen_ts is None:
            return timedelta(0)
        # Where a link only ever had logs, silence is health.
        seen_until = self.last_seen_ts if self.sampled else self.now
        marks = (self.flapped_ts, self.last_repair_ts, self.enabled_ts, since, self.now - LOOKBACK)
        return seen_until - max(mark for mark in marks if mark)
