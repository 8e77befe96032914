"""A night's risks, forecasts and cohorts."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from flapcast.executor import Executor
from flapcast.links.history import History
from flapcast.models.diagnosis.causes import diagnose, shows
from flapcast.models.diagnosis.evidence import explain
from flapcast.models.features.batches import Batch, batches_of
from flapcast.models.features.build import link_frame, with_record
from flapcast.models.features.cohorts import compare_cohorts
from flapcast.models.features.panel import load_panel
from flapcast.models.features.series import Columns
from flapcast.models.features.signals import read_signals
from flapcast.models.features.timeline import Timeline, build_timeline, day_number
from flapcast.models.risk.prior import HORIZONS
from flapcast.models.risk.promotion import Model
from flapcast.models.risk.training import SCRATCH, model_in_use
from flapcast.settings import Settings
from flapcast.settings.models import ModelSettings
from flapcast.tables.schema import Table
from flapcast.tables.scores import (
    BER_FORECAST,
    COHORTS,
    LASER_FORECAST,
    RISK,
    SCORES,
    SUSPECT,
)

_NEAR_END_OF_LIFE_DAYS = 90


class _Scored(NamedTuple):
    links: pl.DataFrame
    ber: pl.DataFrame
    lasers: pl.DataFrame


def score(
    history: History, folder: Path, settings: Settings, executor: Executor = map
) -> dict[str, pl.DataFrame]:
    """Every table of SCORES, by name. `folder` holds the trained models."""
    if history.links.is_empty():
        return {table.name: table.frame() for table in SCORES}
    timeline, as_of = build_timeline(history), day_number(history.as_of)
    with batches_of(
        history, timeline, timeline.links, as_of, settings, folder / SCRATCH
    ) as batches:
        links, ber, lasers = zip(*executor(_score_batch, batches), strict=True)
    model = model_in_use(folder, history.as_of)
    ends = timeline.ends
    tables = {
        RISK: _risk(history, timeline, with_record(links, timeline), model, settings.model),
        BER_FORECAST: pl.concat(ber).join(ends, on=["link", "side"], maintain_order="left"),
        LASER_FORECAST: pl.concat(lasers).join(ends, on=["link", "side"], maintain_order="left"),
        COHORTS: compare_cohorts(timeline, as_of),
    }
    return {
        table.name: table.conform(rows.with_columns(as_of=history.as_of))
        for table, rows in tables.items()
    }


def _score_batch(batch: Batch) -> _Scored:
    panel = load_panel(batch)
    signals = read_signals(panel)
    ber = _by_lane(batch, signals.ber, BER_FORECAST).with_columns(pl.col("lane").replace(0, None))
    lasers = _by_lane(batch, signals.lasers, LASER_FORECAST).with_columns(pl.col("lane") + 1)
    return _Scored(link_frame(panel, signals.links), ber, lasers)


def _by_lane(batch: Batch, found: Columns, table: Table) -> pl.DataFrame:
    present = found["present"]
    row, side, lane = np.nonzero(present)
    values = {name: found[name][present] for name in table.names if name in found}
    return (
        pl.DataFrame({"side": side.astype(np.int8), "lane": lane, **values}, nan_to_null=True)
        .with_columns(pl.col(pl.Float32).cast(pl.Float64).round(2))
        .hstack(batch.links["link", "ber_limit"][row])
    )


def _risk(
    history: History,
    timeline: Timeline,
    features: pl.DataFrame,
    model: Model,
    settings: ModelSettings,
) -> pl.DataFrame:
    names = [f"p_flap_{days}d" for days in HORIZONS]
    risks = pl.DataFrame(model.predict(features), names, orient="row")
    links = history.links.drop("ber_limit").hstack(features).hstack(risks)
    links = links.with_columns(pl.col(names).round_sig_figs(6), status=_status(settings))
    verdicts = _verdicts(history, timeline, links.filter(pl.col("status") != "ok"))
    return (
        links.select(name for name in RISK.names if name in links.columns)
        .join(verdicts, on="link_id", how="left")
        .sort("p_flap_7d", "link_id", descending=[True, False])
        .with_columns(
            rank=pl.int_range(1, pl.len() + 1),
            basis=pl.lit(model.basis),
            model_version=pl.lit(model.version),
        )
    )


def _verdicts(history: History, timeline: Timeline, flagged: pl.DataFrame) -> pl.DataFrame:
    newest = history.flaps.filter("still_down").unique("link_id", keep="last")
    flagged = diagnose(flagged, timeline.ends).join(
        newest["link_id", "down_ts", "planned_reason"], on="link_id", how="left"
    )
    # Of a link that nothing reports on, no end is more suspect than the other.
    located = pl.col("observed") | pl.col("down") | pl.col("symptom").is_not_null()
    suspects = (pl.when(located).then(column.name) for column in SUSPECT)
    return flagged.select("link_id", "cause", *suspects, reasons=explain(flagged))


def _status(settings: ModelSettings) -> pl.Expr:
    """A fault that is plain to see is worth watching, even while a flap is weeks away."""
    risk = pl.col("p_flap_7d")
    failing = (
        (pl.col("ber_drifting") & (pl.col("days_to_limit") <= 60))
        | (pl.col("days_to_eol") <= _NEAR_END_OF_LIFE_DAYS)
        | (pl.col("loss_db") >= 2)
        | (shows("ber") & (pl.col("ber_over") >= 0))
    )
    return pl.coalesce(
        pl.when("down").then(pl.lit("down")),
        pl.when(~pl.col("observed")).then(pl.lit("unknown")),
        pl.when(risk >= settings.at_risk_p).then(pl.lit("at_risk")),
        pl.when((risk >= settings.watch_p) | failing).then(pl.lit("watch")),
        pl.lit("ok"),
    )
