"""A link's recent weeks, as the report and `flapcast show` present them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from itertools import chain
from operator import itemgetter
from typing import Self

import polars as pl

from flapcast.publish.other_signals import OtherSignal, other_signal
from flapcast.publish.series import Series, series_by_link
from flapcast.queries.results import Results, Row
from flapcast.queries.story import Readings, daily_readings, story_rows


@dataclass(frozen=True)
class Story:
    link: Row
    since: date
    until: date
    """The last day of the fleet's data."""
    as_of: date
    series: list[Series]
    other_readings: list[Row]
    ber_forecasts: list[Row]
    laser_forecasts: list[Row]
    events: list[Row]
    repairs: list[Row]
    modules: list[Row]
    risk_history: list[Row]
    killed_jobs: list[Row]

    @cached_property
    def history(self) -> list[Row]:
        return sorted([*self.events, *self.killed_jobs], key=itemgetter("ts"))

    @cached_property
    def other_signals(self) -> list[OtherSignal]:
        return [other_signal(row) for row in self.other_readings]

    @property
    def sides(self) -> str:
        return "az" if self.link["z_device"] else "a"

    @cached_property
    def crossings(self) -> dict[tuple[str, str, int | None], list[float]]:
        """By signal, side and lane: the early, likely and late days to a limit still ahead."""
        return {
            (signal, row["side"], row["lane"]): [
                math.inf if row[column + end] is None else row[column + end]
                for end in ("_low", "", "_high")
            ]
            for signal, rows, column in (
                ("ber", self.ber_forecasts, "days_to_limit"),
                ("bias_rise_pct", self.laser_forecasts, "days_to_eol"),
            )
            for row in rows
            if row[column]
        }

    def by_day(self, kind: str) -> Counter[date]:
        """How many events of this kind began on each of the story's days."""
        days = (row["ts"].date() for row in self.events if row["kind"] == kind)
        return Counter(day for day in days if day >= self.since)

    def end(self, side: str) -> str:
        return f"{self.link[f'{side}_device']}:{self.link[f'{side}_port']}"

    def module(self, side: str) -> Row | None:
        """The last one seen at this end."""
        end = self.end(side)
        return next((m for m in self.modules if f"{m['device']}:{m['port']}" == end), None)

    def lanes(self, signal: str, sides: str = "az") -> list[Series]:
        return [each for each in self.series if each.signal == signal and each.side in sides]


@dataclass(frozen=True)
class StoryRows:
    """What the database holds of some links' stories."""

    links: Sequence[Row]
    since: date
    until: date
    as_of: date
    rows: dict[str, pl.DataFrame]
    """By the story's field."""
    readings: Readings | None

    def split(self, size: int) -> Iterator[Self]:
        for start in range(0, len(self.links), size):
            links = self.links[start : start + size]
            theirs = pl.col("link_id").is_in([link["link_id"] for link in links])
            rows = {name: of.filter(theirs) for name, of in self.rows.items()}
            readings = self.readings and Readings(*(of.filter(theirs) for of in self.readings))
            yield replace(self, links=links, rows=rows, readings=readings)

    def stories(self) -> Iterator[Story]:
        by_link = {
            name: of.rows_by_key("link_id", named=True, include_key=True)
            for name, of in self.rows.items()
        }
        series = {}
        if self.readings is not None:
            lasers = list(chain.from_iterable(by_link["laser_forecasts"].values()))
            series = series_by_link(self.readings.with_swap_days(), lasers, self.since, self.as_of)
        for link in self.links:
            rows = {name: of.get(link["link_id"], []) for name, of in by_link.items()}
            own = series.get(link["link_id"], [])
            yield Story(link, self.since, self.until, self.as_of, own, **rows)


def read_stories(
    results: Results,
    links: Sequence[Row],
    days: int,
    daily: bool = True,
    most_with_signals: int | None = None,
) -> StoryRows:
    """The stories end at as_of, and begin `days` before the data does, which may be stale.

    The `daily` readings come from the lake, and so take far longer than the rest.
    """
    as_of, newest = results.run["as_of"], results.run["newest_ts"]
    until = newest.date() if newest else as_of - timedelta(1)
    since = until - timedelta(days - 1)
    link_ids = [link["link_id"] for link in links]
    rows = story_rows(results, link_ids, since, link_ids[:most_with_signals] if daily else [])
    readings = daily_readings(results, link_ids, since) if daily and links else None
    return StoryRows(links, since, until, as_of, rows, readings)
