"""The night's recommendations: a verdict for each link, then the guards, then its repair."""

from dataclasses import dataclass, field

import polars as pl

from flapcast.enums import Action, Guard, Priority, Repair
from flapcast.findings import Finding
from flapcast.links.history import History
from flapcast.models.scoring import Scores
from flapcast.policy.candidates import conditions
from flapcast.policy.condition import LASTING_OUTAGE, Condition, End, Restarts
from flapcast.policy.guards import Guards, Hold, breaker_trips
from flapcast.policy.jobs.impact import JobImpact, Killed
from flapcast.policy.jobs.stakes import JOBS_WEIGHED
from flapcast.policy.network import Network, impact_findings
from flapcast.policy.previous_advice import PreviousAdvice, previous_advice
from flapcast.policy.reasons import Cost, Held, Why
from flapcast.policy.repairs import next_step
from flapcast.policy.savings import Savings, savings_of
from flapcast.policy.verdicts import decide, priority, repair_can_wait
from flapcast.settings.policy import PolicySettings
from flapcast.tables.jobs import COST_DAYS
from flapcast.text import first_few


@dataclass
class Recommendation:
    link: Condition
    previous: PreviousAdvice
    action: Action
    why: list[Finding]
    priority: Priority | None
    end: End
    """Where the repair is to be done."""
    for_restarts: bool = False
    """The link is sound, and the device at that end needs an engineer."""
    savings: Savings | None = None
    """Where the jobs on the link are known."""
    killed: Killed | None = None
    hold: Hold | None = None
    repair: Repair | None = None
    repair_notes: list[Finding] = field(default_factory=list)
    gpus_affected: int | None = None
    impact: list[Finding] = field(default_factory=lambda: [Cost.UNKNOWN_IMPACT()])

    @property
    def held_by(self) -> Guard | None:
        return self.hold.guard if self.hold else None

    @property
    def takes_out(self) -> bool:
        return self.action == Action.QUARANTINE and not self.link.quarantined

    @property
    def gpu_hours_gained(self) -> float:
        """By following it. A repair in service gives up nothing."""
        if not self.savings:
            return 0
        return self.savings.net if self.takes_out else self.savings.saved

    @property
    def newly_bad(self) -> bool:
        was_bad = self.previous.priority is not None or self.previous.action == Action.DAMPEN
        already = self.link.quarantined or (was_bad and self.previous.held_by != Guard.BREAKER)
        bad = self.priority is not None or self.action == Action.DAMPEN
        return bad and not already and not self.for_restarts

    @property
    def reasons(self) -> list[Finding]:
        """All but the impact, strongest first."""
        held = [self.hold.why] if self.hold else []
        return [*self.why, *held, *self.link.evidence, *self.about_killed, *self.repair_notes]

    @property
    def about_killed(self) -> list[Finding]:
        if not self.killed:
            return []
        job_ids, gpu_hours = self.killed
        named = first_few(dict.fromkeys(job_ids))
        return [Why.KILLED_JOBS(runs=len(job_ids), days=COST_DAYS, lost=gpu_hours, job_ids=named)]


def advise(
    history: History,
    scores: Scores,
    jobs: JobImpact,
    previous: pl.DataFrame,
    policy: PolicySettings,
) -> list[Recommendation]:
    """`previous` is the last night's `recommendations` table."""
    network = Network(history, policy)
    last = previous_advice(previous, history)
    advice = []
    for link in conditions(history, scores, policy, also=last):
        before = last.get(link.link_id, PreviousAdvice())
        impact = network.impact([link.link_id])
        cost = impact.idle_gpus if link.ends[1:] else policy.gpus_per_host
        savings = savings_of(link, cost, jobs.stakes.get(link.link_id), policy)
        verdict = decide(link, before.action, savings, policy)
        urgency = verdict and priority(link, verdict, bool(impact.cut_off), policy)
        needs_nothing = not verdict or (verdict.action == Action.WATCH and not urgency)
        if link.restarts and needs_nothing:
            advice.append(_for_restarts(link, link.restarts, before))
        elif verdict:
            action, why, _ = verdict
            advice.append(Recommendation(link, before, action, why, urgency or None, link.ends[0]))
            _add_jobs(advice[-1], savings, jobs, policy)
    advice.sort(key=lambda each: -each.gpu_hours_gained)
    _apply_guards(advice, network, history.links.height, policy)
    for each in advice:
        _plan_repair(each, network, policy)
    return sorted(advice, key=lambda each: list(Action).index(each.action))


def _add_jobs(
    advice: Recommendation, savings: Savings, jobs: JobImpact, policy: PolicySettings
) -> None:
    advice.killed = jobs.killed.get(advice.link.link_id)
    if savings.from_jobs:
        advice.savings = savings
        if advice.priority and repair_can_wait(advice.link, advice.action, policy):
            advice.priority = Priority.LOW
            advice.why.append(Why.REPAIR_CAN_WAIT())
    elif advice.takes_out and jobs.stakes:
        advice.why.append(Why.NO_JOBS(window=JOBS_WEIGHED))


def _for_restarts(link: Condition, restarts: Restarts, before: PreviousAdvice) -> Recommendation:
    kind = Why.LONG_RESTART if restarts.longest >= LASTING_OUTAGE else Why.REPEATED_RESTARTS
    urgency = Priority.HIGH if restarts.still_down else Priority.MEDIUM
    end = next(end for end in link.ends if end.device == restarts.device)
    why = [kind(**restarts._asdict())]
    return Recommendation(link, before, Action.WATCH, why, urgency, end, for_restarts=True)


def _apply_guards(
    advice: list[Recommendation], network: Network, fleet_size: int, policy: PolicySettings
) -> None:
    guards = Guards(network, policy)
    tripped = breaker_trips([each.link for each in advice if each.newly_bad], fleet_size, policy)
    # Last night's advice goes first, so that a change of rank does not swap who is held.
    for each in sorted(advice, key=lambda each: not each.previous.standing):
        link = each.link
        if link.quarantined and each.action != Action.RELEASE:
            continue
        if link.snoozed_until:
            each.hold = Hold(Guard.SNOOZE, Held.SNOOZE(until=link.snoozed_until))
        elif tripped and (each.newly_bad or each.takes_out):
            each.hold = Hold(Guard.BREAKER, tripped)
        elif each.takes_out and len(link.ends) == 1:
            each.hold = Hold(Guard.TOPOLOGY, Held.TOPOLOGY())
        elif each.takes_out:
            each.hold = guards.admit(link, each.previous.standing)


def _plan_repair(advice: Recommendation, network: Network, policy: PolicySettings) -> None:
    link, siblings = advice.link, []
    if advice.for_restarts:
        advice.repair = Repair.INVESTIGATE
    elif advice.action != Action.RELEASE and (
        advice.priority or link.symptomatic or link.flaps > 1
    ):
        step = next_step(link, policy)
        advice.repair, advice.end, advice.repair_notes = step
        siblings = sorted(step.links_unplugged(link))
    if link.ends[1:]:
        alone, repair = network.impact([link.link_id]), network.impact([link.link_id, *siblings])
        advice.gpus_affected = repair.gpus
        advice.impact = impact_findings(alone, repair, siblings, policy)
