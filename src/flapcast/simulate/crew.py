"""When technicians do their jobs, at which end, and what they write down."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flapcast.enums import REPAIRS
from flapcast.simulate.operations import Job, log_uniform

_LATE_STAMP_DAYS = (5 / 1440, 8 / 24)
_LATE_ROW_DAYS = (1, 5)


@dataclass(frozen=True)
class Crew:
    """Each number is a share of the visits, or of the quarantines."""

    any_hour: bool = False
    wrong_end: float = 0
    """The log still names the end that was ordered."""
    unlogged: float = 0
    late_stamp: float = 0
    """Stamped when it was written down, minutes or hours after the work."""
    late_row: float = 0
    """The row reaches Flapcast days later."""
    shuts_port: float = 0
    """As on Ethernet: the laser is off until the port is enabled or released."""


PUNCTUAL = Crew()
CARELESS = Crew(
    any_hour=True, wrong_end=0.1, unlogged=0.15, late_stamp=0.4, late_row=0.15, shuts_port=0.3
)


class Visit(NamedTuple):
    day: float
    link: int
    end: int
    action: str
    logged: bool
    logged_end: int
    logged_day: float
    arrival_day: float


class Schedule:
    """The visits that are still to be made, and those whose rows are still to arrive."""

    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._to_make: list[Visit] = []
        self._to_log: list[Visit] = []

    def add(self, rng: np.random.Generator, job: Job, first_day: float, shift_day: float) -> None:
        """The job is done at `shift_day`, or at any hour in the 24 from `first_day`."""
        crew = self._crew
        day = first_day + rng.random() if crew.any_hour else shift_day
        end = job.end ^ (rng.random() < crew.wrong_end)
        logged = job.logged and job.action in REPAIRS and rng.random() >= crew.unlogged
        logged_day = day + _delay(rng, crew.late_stamp, _LATE_STAMP_DAYS)
        arrival_day = logged_day + _delay(rng, crew.late_row, _LATE_ROW_DAYS)
        visit = Visit(day, job.link, end, job.action, logged, job.end, logged_day, arrival_day)
        self._to_make.append(visit)
        if logged:
            self._to_log.append(visit)

    def visits_until(self, day: float) -> list[Visit]:
        due = [visit for visit in self._to_make if visit.day < day]
        self._to_make = [visit for visit in self._to_make if visit.day >= day]
        return sorted(due, key=lambda visit: visit.day)

    def log_until(self, day: float) -> list[Visit]:
        due = [visit for visit in self._to_log if visit.arrival_day < day]
        self._to_log = [visit for visit in self._to_log if visit.arrival_day >= day]
        return due


def _delay(rng: np.random.Generator, share: float, days: tuple[float, float]) -> float:
    return log_uniform(rng, *days) if rng.random() < share else 0
