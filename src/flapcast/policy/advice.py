"""The night's recommendations: a verdict for each link, then the guards, then its repair."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from flapcast.links.history import History
from flapcast.policy import breaker
from flapcast.policy.candidates import conditions
from flapcast.policy.condition import Condition
from flapcast.policy.guards import Guards, Hold
from flapcast.policy.impact import FAR_END_UNKNOWN, describe_impact
from flapcast.policy.network import Network
from flapcast.policy.previous_advice import PreviousAdvice, previous_advice
from flapcast.policy.repairs import next_step
from flapcast.policy.verdicts import Verdict, decide, priority
from flapcast.settings import Settings
from flapcast.settings.policy import PolicySettings
from flapcast.tables.advice import RECOMMENDATIONS

_ORDER = pl.Enum(["quarantine", "release", "dampen", "watch"])


@dataclass
class _Case:
    link: Condition
    previous: PreviousAdvice
    verdict: Verdict
    priority: str | None
    hold: Hold | None = None

    @property
    def takes_out(self) -> bool:
        return self.verdict.action == "quarantine" and not self.link.quarantined

    @property
    def newly_bad(self) -> bool:
        was_bad = self.previous.priority is not None or self.previous.action == "dampen"
        known = self.link.quarantined or (was_bad and self.previous.held_by != "breaker")
        return not known and (self.priority is not None or self.verdict.action == "dampen")


def advise(
    history: History, scores: Mapping[str, pl.DataFrame], previous: pl.DataFrame, settings: Settings
) -> pl.DataFrame:
    """The `recommendations` table without ticket keys. `previous` is the last night's."""
    policy = settings.policy
    network = Network(history, policy)
    last = previous_advice(previous, history)
    cases = []
    for link in conditions(history, scores, policy, also=last):
        before = last.get(link.link_id, PreviousAdvice())
        impact = network.impact([link.link_id])
        cost = impact.idle_gpus if link.ends[1:] else policy.gpus_per_host
        if verdict := decide(link, before.action, cost, policy):
            urgency = priority(link, verdict.action, bool(impact.cut_off), policy)
            cases.append(_Case(link, before, verdict, urgency))
    _guard(cases, network, history.links.height, policy)
    rows = RECOMMENDATIONS.frame(_row(case, network, policy) for case in cases)
    return rows.with_columns(as_of=history.as_of).sort(
        pl.col("action").cast(_ORDER), maintain_order=True
    )


def _guard(cases: list[_Case], network: Network, fleet_size: int, policy: PolicySettings) -> None:
    guards = Guards(network, policy)
    tripped_because = breaker.tripped(
        [case.link for case in cases if case.newly_bad], fleet_size, policy
    )
    # Last night's advice goes first, so that a change of rank does not swap who is held.
    for case in sorted(cases, key=lambda case: not case.previous.standing):
        link = case.link
        if link.quarantined and case.verdict.action != "release":
            continue
        if link.snoozed_until:
            case.hold = Hold("snooze", f"snoozed until {link.snoozed_until:%Y-%m-%d %H:%M} UTC")
        elif tripped_because and (case.newly_bad or case.takes_out):
            case.hold = Hold("breaker", tripped_because)
        elif case.takes_out and len(link.ends) == 1:
            case.hold = Hold("topology", "its far end is unknown, so add it to a links table")
        elif case.takes_out:
            case.hold = guards.admit(link, case.previous.standing)


def _row(case: _Case, network: Network, policy: PolicySettings) -> dict[str, Any]:
    link, hold = case.link, case.hold
    row: dict[str, Any] = {
        "link_id": link.link_id,
        "action": case.verdict.action,
        "held_by": hold and hold.guard,
        "priority": case.priority,
        "penalty": link.penalty,
        "impact": FAR_END_UNKNOWN,
    }
    reasons = [case.verdict.why, hold and f"held by {hold.guard}: {hold.why}", link.reasons]
    sibling_links: list[str] = []
    if case.verdict.action != "release" and (case.priority or link.symptomatic or link.flaps > 1):
        step = next_step(link, policy)
        reasons += step.notes
        sibling_links = sorted(step.links_unplugged(link))
        if step.action:
            row.update(repair=step.action, repair_device=step.end.device, repair_port=step.end.port)
    if link.ends[1:]:
        alone, repair = (
            network.impact([link.link_id]),
            network.impact([link.link_id, *sibling_links]),
        )
        impact = describe_impact(alone, repair, sibling_links, policy)
        row.update(gpus_affected=repair.gpus, impact=impact)
        if case.verdict.action == "quarantine":
            reasons.append(impact)
    return row | {"reasons": "; ".join(filter(None, reasons))}
