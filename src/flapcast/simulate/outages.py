"""Outages, planned or not, and their log events."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from flapcast.simulate.topology import DAY_S, Bools, Floats, Ints

OutageCause = Literal["flap", "repair", "quarantine", "maintenance", "host_restart"]
"""A switch's restart is maintenance, whether or not it was announced."""


class Outage(NamedTuple):
    link: int
    down_day: float
    up_day: float
    cause: OutageCause = "flap"
    states: tuple[str | None, str | None] = ("down", "down")
    """What each end logs as the link goes down; None from a device that is restarting."""


def logged_at(end: int, state: str | None) -> tuple[str | None, str | None]:
    """One end logs `state`, and the other only sees the link go down."""
    return ("down", state) if end else (state, "down")


class Event(NamedTuple):
    day: float
    link: int
    end: int
    state: str


class Outages:
    def __init__(self, links: int) -> None:
        self._up_day = np.full(links, -np.inf)
        self._open: list[Outage] = []
        self._over: list[Outage] = []
        self._unlogged: list[Event] = []
        self._read_day = 0.0

    def begin(self, rng: np.random.Generator, outage: Outage) -> bool:
        """False where the link is down already."""
        if outage.down_day < self._up_day[outage.link] + 4 / DAY_S:
            return False
        self._up_day[outage.link] = outage.up_day
        self._open.append(outage)
        self._unlogged.extend(_events(rng, outage))
        return True

    def finish(self, link: int, day: float) -> None:
        """End an outage that began with no end in sight."""
        self._up_day[link] = day
        self._open = [o._replace(up_day=day) if o.link == link else o for o in self._open]
        self._unlogged = [
            event._replace(day=day) if event.link == link and np.isinf(event.day) else event
            for event in self._unlogged
        ]

    def withdraw(self, link: int, day: float) -> None:
        """Take back the link's outages that have not begun by `day`."""
        own = [outage for outage in self._open if outage.link == link]
        if later := [outage for outage in own if outage.down_day >= day]:
            self._open = [outage for outage in self._open if outage not in later]
            self._up_day[link] = max((o.up_day for o in own if o not in later), default=-np.inf)
            self._unlogged = [
                event
                for event in self._unlogged
                if event.link != link or event.day < later[0].down_day
            ]

    def log_module_only(self, rng: np.random.Generator, outage: Outage) -> None:
        """A port that is shut still logs that its module was pulled."""
        self._unlogged += [e for e in _events(rng, outage) if e.state.startswith("module")]

    def read(self, day: float) -> tuple[Ints, Bools]:
        """Each link's downs since the last reading, and whether it is down now."""
        downs, is_down = np.zeros_like(self._up_day, np.int64), np.zeros_like(self._up_day, bool)
        for outage in self._open:
            downs[outage.link] += self._read_day < outage.down_day <= day
            is_down[outage.link] |= outage.down_day <= day < outage.up_day
        self._over += [outage for outage in self._open if outage.up_day <= day]
        self._open = [outage for outage in self._open if outage.up_day > day]
        self._read_day = day
        return downs, is_down

    def begun(self, first_day: float, until_day: float) -> list[Outage]:
        return [o for o in (*self._over, *self._open) if first_day <= o.down_day < until_day]

    def log_until(self, day: float) -> list[Event]:
        due = sorted(event for event in self._unlogged if event.day < day)
        self._unlogged = [event for event in self._unlogged if event.day >= day]
        return due


def episodes(
    rng: np.random.Generator, flaps_per_day: Floats, day: float, span_days: float
) -> Iterator[list[Outage]]:
    """Runs of flaps. Each link has its own generator, so other links' repairs do not affect it."""
    draws = rng.random(len(flaps_per_day))
    for link in np.flatnonzero(draws < -np.expm1(-flaps_per_day * span_days)):
        link_rng = np.random.default_rng(int(draws[link] * 2**53))
        down_day, episode = day + link_rng.random() * span_days, []
        for _ in range(link_rng.geometric(0.55)):
            is_long = link_rng.random() < 0.02
            seconds = link_rng.lognormal(9.5, 0.8) if is_long else link_rng.lognormal(2.2, 0.9)
            episode.append(Outage(int(link), down_day, down_day + (2 + seconds) / DAY_S))
            down_day = episode[-1].up_day + (6 + link_rng.exponential(240)) / DAY_S
        yield episode


def _events(rng: np.random.Generator, outage: Outage) -> Iterator[Event]:
    for end, state in enumerate(outage.states):
        lag_days = rng.random() / DAY_S
        # Syslog travels by UDP, and now and then an end's lines are lost.
        if state is None or (state == "down" and rng.random() < 0.03):
            continue
        yield Event(outage.down_day + lag_days, outage.link, end, state)
        if state == "module_removed":
            yield Event(outage.up_day - 20 / DAY_S, outage.link, end, "module_inserted")
        yield Event(outage.up_day + lag_days, outage.link, end, "up")
