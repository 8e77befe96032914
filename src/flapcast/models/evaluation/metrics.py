"""How well each method of a replay did."""

from typing import Any

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score

from flapcast.models.evaluation.backtest import FLAPCAST, NOTEBOOK, PRIOR
from flapcast.models.evaluation.baselines import RULES
from flapcast.models.evaluation.bootstrap import lead
from flapcast.models.risk.hazards import HORIZONS
from flapcast.text import counted

TOP = 20
QUIET_DAYS = 14
HIGH_P = 0.3

_LEAST_FAILING_LINKS = 20
"""With fewer, a bootstrap's interval is itself not to be trusted."""
_QUIET = pl.col("days_since_flap").fill_null(np.inf) > QUIET_DAYS
_PROBABILITIES = (FLAPCAST, PRIOR, NOTEBOOK)


def compare(replayed: pl.DataFrame) -> pl.DataFrame:
    """One row a method, pooled over the weekly cut-offs. Null where a measure does not apply."""
    methods = [name for name in (*_PROBABILITIES, *RULES) if name in replayed.columns]
    return pl.DataFrame([_measure(replayed, name) for name in methods])


def verdict(methods: pl.DataFrame, failing_links: int) -> str:
    """Whether Flapcast leads the best of the others, in one sentence."""
    others = methods.filter(~pl.col("method").is_in([FLAPCAST, PRIOR]))
    best = others.sort("average_precision", descending=True, nulls_last=True).row(0, named=True)
    if failing_links < _LEAST_FAILING_LINKS or best["lead"] is None:
        failed = counted(failing_links, "link")
        return f"The history is too short to rank the methods: {failed} failed."
    rival = (
        f"the {best['method']}" if best["method"] == NOTEBOOK else f"the rule '{best['method']}'"
    )
    difference = (
        f"{best['lead']:+.3f} in AP against {rival} "
        f"(95% interval {best['lead_low']:+.3f} to {best['lead_high']:+.3f})"
    )
    if (others["lead_low"] > 0).all():
        return f"Flapcast's lead is real: {difference}."
    if best["lead_high"] < 0:
        return f"Flapcast is behind on this history: {difference}."
    return f"The history is too short to tell whether Flapcast leads: {difference}."


def calibration(replayed: pl.DataFrame) -> pl.DataFrame:
    """Flapcast's predicted and observed failures, by horizon, overall and where p is high."""
    weekly = replayed.filter("weekly")
    return pl.DataFrame(
        {"days": days, "above_p": least} | _tally(weekly, f"p_{days}", days, least)
        for days in HORIZONS
        for least in (0.0, HIGH_P)
    )


def _measure(replayed: pl.DataFrame, method: str) -> dict[str, Any]:
    weekly = replayed.filter("weekly")
    top = weekly.filter(_in_top(method))
    overall, high = (_tally(weekly, method, 7, least) for least in (0, HIGH_P))
    tallies = overall | {f"{name}_high": count for name, count in high.items()}
    return {
        "method": method,
        "average_precision": _average_precision(weekly, method),
        "average_precision_quiet": _average_precision(weekly.filter(_QUIET), method),
        **_lead(weekly, method, "lead"),
        **_lead(weekly.filter(_QUIET), method, "lead_quiet"),
        "precision_top_20": _round(top["flapped_7"].mean()),
        **_warnings(replayed, method),
        **(tallies if method in _PROBABILITIES else dict.fromkeys(tallies)),
    }


def _lead(rows: pl.DataFrame, method: str, name: str) -> dict[str, float | None]:
    """Flapcast's average precision less the method's, and the 95% interval of that."""
    names = (name, f"{name}_low", f"{name}_high")
    if method == FLAPCAST or not rows["flapped_7"].any():
        return dict.fromkeys(names)
    return dict(zip(names, map(_round, lead(rows, FLAPCAST, method)), strict=True))


def _in_top(method: str) -> pl.Expr:
    """Links that tie for the last place, as all do under a rule with no data, are not in it."""
    rank = pl.col(method).rank("max", descending=True).over("cutoff")
    return (rank <= TOP) & (pl.col(method) > pl.col(method).min().over("cutoff"))


def _average_precision(rows: pl.DataFrame, method: str) -> float | None:
    if not rows["flapped_7"].any():
        return None
    weight = rows["weight_7"]
    return _round(average_precision_score(rows["flapped_7"], rows[method], sample_weight=weight))


def _tally(rows: pl.DataFrame, risk: str, days: int, least: float) -> dict[str, int]:
    weight = pl.col(f"weight_{days}")
    counts = rows.filter(pl.col(risk) > least).select(
        predicted=(weight * pl.col(risk).clip(0, 1)).sum(),
        observed=(weight * pl.col(f"flapped_{days}")).sum(),
    )
    return {name: round(count) for name, count in counts.row(0, named=True).items()}


def _warnings(replayed: pl.DataFrame, method: str) -> dict[str, float | None]:
    """Of the first flaps after a quiet spell: the share then in the top of the quiet links, and
    the median time for which those had been there without a break."""
    first_flaps = (
        replayed.filter(_QUIET)
        .with_columns(listed=_in_top(method))
        .filter(pl.col("flap_in").is_finite())
        .sort("cutoff", descending=True)
        .group_by("link", (pl.col("cutoff") + pl.col("flap_in")).round(4))
        .agg(
            near=pl.col("flap_in").min() < 7,
            lead=pl.col("flap_in").filter(pl.col("listed").cum_min()).max(),
        )
        .filter("near")
    )
    return {
        "warned_share": _round(first_flaps["lead"].is_not_null().mean()),
        "median_lead_days": _round(first_flaps["lead"].median(), 1),
    }


def _round(value: Any, digits: int = 3) -> float | None:
    return None if value is None else round(float(value), digits)
