"""How often a part's modules fail, against those of the other parts."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import polars as pl

from flapcast.enums import ModuleVerdict
from flapcast.links.history import History
from flapcast.links.removals import hours_in_service, with_removals
from flapcast.physics.reliability import Rate, measured_rate, rate_ratio_bound
from flapcast.policy.modules.blame import Blame, blame
from flapcast.policy.modules.evidence import deciding, find_name
from flapcast.settings import Settings

CONFIDENCE = 0.95


class Population(NamedTuple):
    modules: int
    hours: float
    verdicts: Counter[ModuleVerdict]
    """Of those that were taken out."""

    @property
    def failures(self) -> int:
        return self.verdicts[ModuleVerdict.MODULE]

    @property
    def rate(self) -> Rate | None:
        return measured_rate(self.failures, self.hours, CONFIDENCE) if self.hours else None


class Ratio(NamedTuple):
    """It and its high end are infinite where no other module failed."""

    times: float
    low: float
    high: float


@dataclass(frozen=True)
class PartEvidence:
    part_number: str
    vendors: list[str]
    since: date
    as_of: date
    own: Population
    others: Population
    by_firmware: dict[str | None, Population]
    removed: list[Blame]

    @property
    def ratio(self) -> Ratio | None:
        own, others = self.own, self.others
        if not (own.hours and others.hours and own.failures + others.failures):
            return None
        exposure, tail = own.hours / others.hours, (1 - CONFIDENCE) / 2
        low, high = (
            float(rate_ratio_bound(own.failures, others.failures, exposure, end))
            for end in (tail, 1 - tail)
        )
        if not others.failures:
            return Ratio(math.inf, low, math.inf)
        return Ratio(own.failures / others.failures / exposure, low, high)


def part_evidence(history: History, typed: str, settings: Settings) -> PartEvidence:
    """A failure is a module that was taken out, and whose fault it was."""
    placements = with_removals(history)
    part = find_name(typed, placements["part_number"].drop_nulls().unique().sort(), "part number")
    places = defaultdict(list)
    for each in blame(
        history, placements, placements.drop_nulls("removed_ts")["placement"], settings
    ):
        places[each.facts["serial"]].append(each)
    verdicts = {serial: deciding(own) for serial, own in places.items()}
    modules = hours_in_service(placements).drop_nulls("part_number")
    own = modules.filter(part_number=part)

    def population(rows: pl.DataFrame) -> Population:
        found = Counter(verdicts[serial].verdict for serial in rows["serial"] if serial in verdicts)
        return Population(len(rows), float(rows["hours"].sum()), found)

    kinds = own.sort("firmware", nulls_last=True).partition_by("firmware", as_dict=True)
    removed = [verdicts[serial] for serial in own["serial"].sort() if serial in verdicts]
    return PartEvidence(
        part,
        own["vendor"].drop_nulls().unique().sort().to_list(),
        history.first_day or history.as_of,
        history.as_of,
        population(own),
        population(modules.remove(part_number=part)),
        {firmware: population(rows) for (firmware,), rows in kinds.items()},
        sorted(removed, key=lambda each: list(ModuleVerdict).index(each.verdict)),
    )
