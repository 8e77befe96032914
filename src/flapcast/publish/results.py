"""A night's history, scores and advice as the published tables. Findings are put in words here."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from flapcast.enums import Action
from flapcast.findings import Finding, joined
from flapcast.links.history import History
from flapcast.models.scoring import Scores
from flapcast.policy.advice import Recommendation
from flapcast.policy.jobs.impact import JobImpact
from flapcast.policy.jobs.node_risk import node_risk
from flapcast.policy.reasons import Cost, Held, Why
from flapcast.tables.advice import FINDINGS, RECOMMENDATIONS
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.facts import (
    FLAPS,
    FLEET,
    LINK_PORTS,
    REPAIR_HISTORY,
    RESTARTS,
    SIGNAL_NAMES,
    SIGNAL_PORTS,
)
from flapcast.tables.jobs import NODE_RISK
from flapcast.tables.schema import TEXT
from flapcast.tables.scores import RISK

_SOURCES: dict[type, str] = {Held: "guard", Why: "policy", Cost: "policy"}


def result_tables(
    history: History,
    scores: Scores,
    advice: list[Recommendation],
    ticket_keys: Mapping[str, str],
    jobs: JobImpact | None = None,
) -> dict[str, pl.DataFrame]:
    jobs = jobs or JobImpact()
    texts = {link_id: joined(findings) for link_id, findings in scores.evidence.items()}
    reasons = pl.col("link_id").replace_strict(texts, default=None, return_dtype=TEXT)
    recommendations = RECOMMENDATIONS.frame(_recommendation(each, ticket_keys) for each in advice)
    nodes = NODE_RISK.frame()
    if jobs.hosts is not None:
        nodes = node_risk(scores.tables[RISK.name], jobs.hosts, history.as_of)
    return {
        **scores.tables,
        **jobs.tables,
        NODE_RISK.name: nodes,
        RISK.name: scores.tables[RISK.name].with_columns(reasons=reasons),
        RECOMMENDATIONS.name: recommendations.with_columns(as_of=history.as_of),
        FINDINGS.name: FINDINGS.frame(_findings(scores, advice)).with_columns(as_of=history.as_of),
        FLEET.name: history.links,
        LINK_PORTS.name: history.ports,
        FLAPS.name: history.flaps,
        REPAIR_HISTORY.name: history.repairs,
        RESTARTS.name: history.restarts,
        SIGNAL_NAMES.name: SIGNAL_NAMES.frame({"name": name} for name in history.signal_names),
        SIGNAL_PORTS.name: history.signal_ports,
        DATA_WARNINGS.name: pl.concat([history.warnings, jobs.warnings]),
    }


def _recommendation(advice: Recommendation, ticket_keys: Mapping[str, str]) -> dict[str, Any]:
    return {
        "link_id": advice.link.link_id,
        "action": advice.action,
        "held_by": advice.held_by,
        "repair": advice.repair,
        "gpus_affected": advice.gpus_affected,
        "ticket_key": ticket_keys.get(advice.link.link_id),
        "reasons": joined(_reasons(advice)),
        "priority": advice.priority,
        "repair_device": advice.repair and advice.end.device,
        "repair_port": advice.repair and advice.end.port,
        "penalty": advice.link.penalty,
        "impact": joined(advice.impact),
        "gpu_hours_saved": advice.savings and advice.savings.saved,
        "gpu_hours_given_up": advice.savings and advice.savings.given_up,
    }


def _reasons(advice: Recommendation) -> list[Finding]:
    """A quarantine also says what it costs, where that is known."""
    costed = advice.action == Action.QUARANTINE and advice.gpus_affected is not None
    return advice.reasons + (advice.impact if costed else [])


def _findings(scores: Scores, advice: list[Recommendation]) -> Iterator[dict[str, Any]]:
    by_link = scores.evidence | {each.link.link_id: _reasons(each) for each in advice}
    for link_id, findings in sorted(by_link.items()):
        for position, finding in enumerate(findings, 1):
            kind, source = finding.kind.name.lower(), _SOURCES.get(type(finding.kind), "model")
            place = {"link_id": link_id, "position": position}
            yield place | {"source": source, "kind": kind, "text": str(finding)}
