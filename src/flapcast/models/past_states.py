"""What a link's own light, errors and limits showed on a past day."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from flapcast.enums import Cause
from flapcast.executor import Executor
from flapcast.findings import Facts
from flapcast.links.aligned import aligned
from flapcast.links.daily_rows import DailyRows
from flapcast.links.history import History
from flapcast.models.diagnosis.causes import with_down_and_out_of_limits, with_own_causes
from flapcast.models.diagnosis.evidence import as_facts, symptoms_of
from flapcast.models.diagnosis.limits import WITHOUT_PEERS, beyond_limits
from flapcast.models.diagnosis.symptoms import BER_MATTERS, SYMPTOMS
from flapcast.models.features.batches import WINDOW_DAYS, Batch, batches_of
from flapcast.models.features.build import batch_features
from flapcast.models.features.flap_history import flap_features
from flapcast.models.features.forecasts import Forecasts
from flapcast.models.features.levels import end_levels
from flapcast.models.features.panel import load_panel
from flapcast.models.features.series import worst_over
from flapcast.models.features.timeline import build_timeline, day_number
from flapcast.physics.profiles import load_profiles
from flapcast.settings import Settings
from flapcast.tables.inputs import ENDS
from flapcast.tables.schema import BOOL, FLOAT, INT, PORT_KEY, TEXT

_BASELINE_AGES = (32, 36, 42, 49, 56, 66, 78, 92, 110, 135, 170, 215, 280, 365)
_AGES = [*range(1, WINDOW_DAYS + 1), *_BASELINE_AGES]
_READ_WITHIN = timedelta(days=3)
_LEAST_SAMPLES = 2
_NEAR_LIMIT = 0.1
_FORECASTS = ("bias_rise_pct", "days_to_eol", "days_to_limit")
# These come from comparing a link with the whole fleet on that day.
_OF_PEERS = {
    **dict.fromkeys(("unusual_score", "unusual_flaps", "light_flaps", "error_flaps"), FLOAT),
    "unusual_cause": TEXT,
    "cohort_times": FLOAT,
    "cohort_side": pl.Int8(),
}
STATE = pl.Schema(
    {
        "read": BOOL,
        "down": BOOL,
        "symptom": TEXT,
        "cause": TEXT,
        "at_own_end": BOOL,
        "symptoms": pl.List(pl.Struct({"name": TEXT, "cause": TEXT, "at_own_end": BOOL})),
        "ber_matters": BOOL,
        "days_read": INT,
        "late_trouble": BOOL,
        "reasons": pl.List(TEXT),
        **dict.fromkeys(_FORECASTS, FLOAT),
    }
)
"""`symptom` is the one that is blamed, with its `cause`. The forecasts are of the own end.

`late_trouble` is a dark lane or a high BER on the last day or the next, too late for a symptom.
"""

col = pl.col


def past_states(
    history: History, moments: pl.DataFrame, settings: Settings, executor: Executor = map
) -> pl.DataFrame:
    """A `STATE` for each `link_id`, `side` and `day`, from the readings before that day.

    Repairs from a moment's `until_ts` on, if it has one, are not taken to have cured anything.
    """
    moments = moments.with_columns(moment=pl.row_index().cast(TEXT))
    history = replace(history, links=_with_former_links(history))
    known = moments.drop_nulls("day").join(history.links, on="link_id", how="semi")
    states = {}
    if len(known):
        names = history.links.select("link_id", *(end.name for end in ENDS))
        as_they_stood = aligned(history, known, [0, *_AGES], executor)
        facts = _features(as_they_stood, settings).drop(names.columns)
        facts = facts.join(known["moment", "link_id", "side"].join(names, on="link_id"), "moment")
        diagnosed = with_own_causes(with_down_and_out_of_limits(facts)).with_columns(
            *(each.cause.alias(f"cause_of_{name}") for name, each in SYMPTOMS.items()),
            ber_matters=BER_MATTERS,
        )
        states = {link["moment"]: _state(link) for link in as_facts(diagnosed)}
    return pl.DataFrame([states.get(each, {"read": False}) for each in moments["moment"]], STATE)


def _with_former_links(history: History) -> pl.DataFrame:
    """Of one that was recabled or retired, only the ports are known."""
    ports = history.ports.join(history.links, on="link_id", how="anti").sort("last_seen_ts")
    ends = {
        f"{side}_{name}": col(name).filter(col("side") == side).last()
        for side in "az"
        for name in PORT_KEY
    }
    former = ports.group_by("link_id").agg(**ends).with_columns(sampled=True, observed=True)
    return pl.concat([history.links, former], how="diagonal")


def _features(history: History, settings: Settings) -> pl.DataFrame:
    last_hours = _last_hours(history)
    history = replace(
        history, daily_optics=DailyRows(history.optics.filter(col("day") < history.as_of))
    )
    timeline, cutoff = build_timeline(history), day_number(history.as_of)
    days = sorted(cutoff - age for age in _AGES)
    with (
        TemporaryDirectory() as scratch,
        batches_of(timeline, timeline.links, cutoff, settings, Path(scratch, "b"), days) as batches,
    ):
        features, levels = zip(*map(_read_batch, batches), strict=True)
    limits = beyond_limits(pl.concat(levels), timeline, load_profiles(settings), WITHOUT_PEERS)
    telling = pl.coalesce("rx_mean_dbm", "tx_mean_dbm", "ber_mean", "bias_mean_ma").is_not_null()
    read = (
        history.optics.filter(telling | (col("dark_samples") > 0) | (col("laser_off_samples") > 0))
        .group_by("link_id")
        .agg(days_read=col("day").n_unique(), read_day=col("day").max())
    )
    return (
        history.links.drop("ber_limit")
        .hstack(pl.concat(features, how="diagonal_relaxed"))
        .hstack(limits.drop("link"))
        .hstack(pl.DataFrame(flap_features(timeline, cutoff), nan_to_null=True))
        .join(read.collect(), on="link_id", how="left")
        .join(last_hours, on="link_id", how="left")
        .with_columns(
            *(pl.lit(None, dtype).alias(name) for name, dtype in _OF_PEERS.items()),
            observed=(col("read_day") >= history.as_of - _READ_WITHIN).fill_null(False),
        )
    )


def _last_hours(history: History) -> pl.DataFrame:
    """What the means of whole days miss: a sudden fault on the last one, or on the day after.

    A pull or a shut darkens all of a module's lanes alike, so a lane that is darker has failed.
    """
    lately = col("day") >= history.as_of - timedelta(days=1)
    extra = {
        name: col(name) - col(name).min().over("link_id", "side", "day")
        for name in ("laser_off_samples", "dark_samples")
    }
    lanes = history.optics.filter(lately).with_columns(**extra)
    died = col("laser_off_samples") >= _LEAST_SAMPLES
    days = pl.concat(
        [lanes, history.counters.filter(lately).select("link_id", "ber_mean")], how="diagonal"
    )
    by_link = days.group_by("link_id").agg(
        *(col("lane").filter(died, col("side") == s).min().alias(f"{s}_died_lane") for s in "az"),
        lane_darkened=pl.any_horizontal(col(list(extra)) > 0).any(),
        last_ber=col("ber_mean").max(),
    )
    return by_link.collect()


def _read_batch(batch: Batch) -> tuple[pl.DataFrame, pl.DataFrame]:
    forecasts = Forecasts(load_panel(batch))
    by_end = {
        "bias_rise_pct": worst_over(forecasts.lasers["bias_rise_pct"], 2),
        "days_to_eol": -worst_over(-forecasts.lasers["days_to_eol"], 2),
        "days_to_limit": -worst_over(-forecasts.ber["days_to_limit"], 2),
    }
    columns = {
        f"{side}_{name}": np.round(values[:, number].astype(float), 2)
        for name, values in by_end.items()
        for number, side in enumerate("az")
    }
    rows = batch_features(forecasts).rows.hstack(pl.DataFrame(columns, nan_to_null=True))
    return rows, end_levels(forecasts.panel)


def _state(link: Facts) -> dict[str, Any]:
    if not link["observed"]:
        return {"read": False, "down": link["down"]}
    found = symptoms_of(link)
    own = "az".index(link["side"])
    symptoms = [
        {
            "name": name,
            "cause": link[f"cause_of_{name}"],
            "at_own_end": link.get(f"{name}_side", own) == own,
        }
        for name in (each.kind.name for each in found)
    ]
    reasons, cause = list(map(str, found)), link["symptom"] and link["cause"]
    if (lane := link[f"{link['side']}_died_lane"]) and cause != Cause.LASER_AGING:
        cause = Cause.LASER_AGING
        symptoms.insert(0, {"name": "dead_laser", "cause": cause, "at_own_end": True})
        reasons.insert(0, f"the laser of lane {lane} went off in its last hours, and no other")
    near_limit = (link["last_ber"] or 0) >= _NEAR_LIMIT * link["ber_limit"]
    return {
        "read": True,
        "days_read": link["days_read"],
        "late_trouble": link["lane_darkened"] or near_limit,
        "down": link["down"],
        "symptom": symptoms[0]["name"] if link["symptom"] or lane else None,
        "cause": cause,
        "at_own_end": symptoms[0]["at_own_end"] if symptoms else None,
        "symptoms": symptoms,
        "ber_matters": link["ber_matters"],
        "reasons": reasons,
        **{name: link[f"{link['side']}_{name}"] for name in _FORECASTS},
    }
