"""The symptom of a signal that no physics of ours covers, with what its name says of the cause."""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
import polars as pl

from flapcast.enums import Cause
from flapcast.findings import Facts
from flapcast.models.diagnosis.symptoms import end_of, symptom
from flapcast.models.features.measures import RECENT_DAYS, SPREADS, Measure
from flapcast.models.features.peers import Comparison, Peers, Reference, comparisons
from flapcast.models.features.signals import Scale, Signal

_LEAST_FLAPS = 0.02
"""In a week. A signal that adds less to the risk is no symptom, however odd it is."""
_LEAST_SCORE = 3

_FAN = re.compile(r"fan|air_?flow", re.IGNORECASE)
_HEAT = re.compile(r"temp|therm|inlet|intake|ambient", re.IGNORECASE)
_SUPPLY = re.compile(r"volt|vcc|psu|supply|[_ ]m?v$", re.IGNORECASE)
_FACTS = pl.Schema(
    {
        "link": pl.UInt32(),
        **dict.fromkeys(("name", "scale", "source", "measure", "cause"), pl.String()),
        **dict.fromkeys(("score", "now", "usual"), pl.Float64()),
        **dict.fromkeys(("side", "lane", "lanes"), pl.Int8()),
    }
)

col = pl.col


@symptom(
    size=pl.when(col("unusual_score") >= _LEAST_SCORE).then(col("unusual_flaps") / _LEAST_FLAPS),
    cause=col("unusual_cause"),
)
def unusual(link: Facts) -> str:
    measure, scale = Measure(link["unusual_measure"]), Scale(link["unusual_scale"])
    text = scale.spread_text if measure in SPREADS else scale.text
    now, usual = text(link["unusual_now"]), text(link["unusual_usual"])
    moved = "rose" if link["unusual_now"] > link["unusual_usual"] else "fell"
    change = {
        Measure.LEVEL: f"is {now}, against {usual} for its peers",
        Measure.CHANGE: f"{moved} from {usual} to {now}",
        Measure.TREND: f"{moved} from {usual} to {now} within a week",
        Measure.SPREAD: f"swings by {now}, against {usual} for its peers",
        Measure.SPREAD_CHANGE: f"swings by {now}, up from {usual}",
    }[measure]
    if link["unusual_source"] == "device":
        place = link["z_device" if link["unusual_side"] else "a_device"]
    else:
        place = end_of(link, "unusual") + f" lane {link['unusual_lane']}" * link["unusual_lanes"]
    return f"{place} {link['unusual_name']} {change}"


def with_unusual_facts(links: pl.DataFrame, peers: Peers) -> pl.DataFrame:
    """Add where each link's `unusual` feature was read, its numbers, and its cause."""
    named = links.filter(col("unusual_flaps") >= _LEAST_FLAPS)["link", "unusual"]
    features = comparisons(named["unusual"].unique().to_list())
    by_signal: dict[str, dict[int, Comparison]] = {}
    for link, column in named.iter_rows():
        by_signal.setdefault(features[column].signal, {})[link] = features[column]
    rows = [row for key, of_links in by_signal.items() for row in _facts(peers, key, of_links)]
    facts = pl.DataFrame(rows, _FACTS).select("link", pl.exclude("link").name.prefix("unusual_"))
    return links.join(facts, on="link", how="left", maintain_order="left")


def _facts(peers: Peers, key: str, features: dict[int, Comparison]) -> Iterator[Facts]:
    signal, values = peers.signals[key], peers.measured(key).values
    scores = {(measure, reference): of for measure, reference, of in peers.scores(key)}
    median = cache(lambda measure, group: peers.median(values[measure], group))
    for link, (_, measure, reference, direction) in features.items():
        reference = Reference.PART if reference == Reference.NOTHING else reference
        own = np.nan_to_num(scores[measure, reference][link] * direction, nan=-np.inf)
        side, lane = map(int, np.unravel_index(own.argmax(), own.shape))
        read = {name: float(of[link, side, lane]) for name, of in values.items()}
        unsteady = scores[Measure.SPREAD_CHANGE, Reference.PART][link, side, lane] >= _LEAST_SCORE
        if unsteady and abs(read[Measure.CHANGE]) < 2 * read[Measure.SPREAD]:
            measure = Measure.SPREAD_CHANGE  # Its mean moved only because it swings.
        now = read[Measure.SPREAD if measure in SPREADS else Measure.LEVEL]
        if measure in (Measure.LEVEL, Measure.SPREAD):
            usual = median(measure, peers.group_of(reference, link, side))
        else:
            usual = now - read[measure] * (RECENT_DAYS - 1.5 if measure == Measure.TREND else 1)
        alone = own.shape[1] > 1 and (own[side] > own[side, lane] / 2).sum() == 1
        yield signal._asdict() | {
            "link": link,
            "measure": measure,
            "cause": _cause(signal, warmer=direction > 0 and measure not in SPREADS),
            "score": own[side, lane],
            "now": now,
            "usual": usual,
            "side": side,
            "lane": lane + 1,
            "lanes": int(alone),
        }


def _cause(signal: Signal, warmer: bool) -> Cause:
    """A temperature inside a module, such as its laser's, says nothing of the cage's airflow."""
    of_device = signal.source == "device"
    of_cage = signal.name == "temperature_c" or (of_device and _HEAT.search(signal.name))
    if (of_cage and warmer) or (of_device and _FAN.search(signal.name)):
        return Cause.OVERHEATING
    return Cause.POWER if _SUPPLY.search(signal.name) else Cause.ANOMALY
