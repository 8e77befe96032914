"""Risk, status and cause, on simulated fleets."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl
from workspaces import START, night, simulated

from flapcast.enums import Status
from flapcast.links.history import History
from flapcast.links.loading import load_history
from flapcast.links.modules import with_swaps
from flapcast.models.evaluation import backtest, metrics
from flapcast.models.evaluation.baselines import RULES, notebook_risks
from flapcast.models.features.timeline import day_number, day_of
from flapcast.models.risk.model_store import PRIOR
from flapcast.models.risk.training import model_in_use
from flapcast.simulate.parallel import in_parallel
from flapcast.storage.workspace import Workspace
from flapcast.tables.schema import midnight

MIXES, LINKS, DAYS, SEEDS_PER_MIX = ("mixed", "dirty", "sudden", "unfamiliar"), 1024, 105, 2
HELD_OUT, LARGE_LINKS, LARGE_NIGHTS = "held_out", 8000, range(60, 68)

_FLAGGED = pl.col("status").is_in([Status.WATCH, Status.AT_RISK])


class Outcome(NamedTuple):
    """What one fleet gave."""

    replayed: pl.DataFrame
    young: list[pl.DataFrame]
    nights: pl.DataFrame
    """The `risk` table of some nights, with a row for each fault that a link then had."""


@dataclass(frozen=True)
class Fleets:
    first_seed: int
    folder: Path

    @cached_property
    def outcomes(self) -> dict[str, list[Outcome]]:
        mixes = [*(mix for mix in MIXES for _ in range(SEEDS_PER_MIX)), HELD_OUT]
        jobs = [(self.folder, mix, self.first_seed + number) for number, mix in enumerate(mixes)]
        by_mix: dict[str, list[Outcome]] = {mix: [] for mix in mixes}
        # The large fleet takes longest, so it starts first.
        for mix, outcome in zip(mixes[::-1], in_parallel(_outcome, jobs[::-1]), strict=True):
            by_mix[mix].append(outcome)
        return by_mix


def risk(fleets: Fleets) -> pl.DataFrame:
    """`flapcast backtest`, pooled over a mix's seeds."""
    return pl.concat(
        _compared(mix, [each.replayed for each in of]) for mix, of in fleets.outcomes.items()
    )


def calibration(fleets: Fleets) -> pl.DataFrame:
    return pl.concat(
        metrics.calibration(_pooled([each.replayed for each in of])).insert_column(
            0, pl.lit(mix).alias("mix")
        )
        for mix, of in fleets.outcomes.items()
    )


def young(fleets: Fleets) -> pl.DataFrame:
    """Workspaces that began 14 days before their cut-off, scored by the prior."""
    return pl.concat(
        _compared(mix, [rows for each in of for rows in each.young])
        for mix, of in fleets.outcomes.items()
    ).filter(pl.col("method") != backtest.PRIOR)[
        "mix",
        "method",
        "average_precision",
        "average_precision_quiet",
        "over_rules",
        "over_rules_quiet",
        "predicted",
        "observed",
    ]


def status(fleets: Fleets) -> pl.DataFrame:
    """Links without a fault that are flagged, and held-out faults that were before they flapped."""
    healthy = pl.col("mechanism").is_null()
    first_flap = pl.col("held_out") & (pl.col("first_flap_ts").dt.date() == pl.col("as_of"))
    return pl.concat(
        pl.concat(each.nights for each in of).select(
            mix=pl.lit(mix),
            healthy_flagged=_FLAGGED.filter(healthy).mean().round(4),
            healthy_unknown=(pl.col("status") == Status.UNKNOWN).filter(healthy).mean().round(4),
            first_flaps=first_flap.sum(),
            warned=_FLAGGED.filter(first_flap).mean().round(3),
            foretold=(first_flap & pl.col("foretold")).sum(),
            foretold_warned=_FLAGGED.filter(first_flap, "foretold").mean().round(3),
        )
        for mix, of in fleets.outcomes.items()
    )


def cause(fleets: Fleets) -> pl.DataFrame:
    """Links on watch or at risk whose one standing fault is gradual, on two nights a fleet."""
    rows = pl.concat(
        each.nights.filter(
            (pl.col("as_of") == pl.col("as_of").min()) | (pl.col("as_of") == pl.col("as_of").max())
        ).filter(pl.struct("as_of", "link_id").is_unique(), "gradual", _FLAGGED)
        for of in fleets.outcomes.values()
        for each in of
    )
    right_end = (pl.col("device") == pl.col("suspect_device")) & (
        pl.col("port") == pl.col("suspect_port")
    )
    located = pl.col("truth").is_in(["laser_aging", "contamination"])
    shares = {
        "links": pl.len(),
        "right_cause": (pl.col("cause") == pl.col("truth")).mean().round(3),
        "right_end": right_end.filter(located).mean().round(3),
    }
    by_cause = rows.group_by("held_out", "truth").agg(**shares).sort("held_out", "truth")
    return pl.concat(
        [by_cause, rows.select(held_out=None, truth=pl.lit("all"), **shares)],
        how="vertical_relaxed",
    )


def _outcome(folder: Path, mix: str, seed: int) -> Outcome:
    if mix == HELD_OUT:
        workspace = simulated(folder, mix, seed, LARGE_LINKS, LARGE_NIGHTS[-1] + 7)
        nights = _nights(workspace, list(LARGE_NIGHTS))
        replayed, beginnings = _with_nightly_models(workspace), [0, 35]
    else:
        workspace = simulated(folder, mix, seed, LINKS, DAYS)
        nights = _nights(workspace, [56, DAYS])
        replayed = backtest.replay(load_history(workspace), workspace.settings)
        beginnings = [0, 35, 70]
    young = [_after_two_weeks(workspace, START + timedelta(day)) for day in beginnings]
    return Outcome(replayed, young, nights)


def _with_nightly_models(workspace: Workspace) -> pl.DataFrame:
    """The weekly cut-offs from the first of the nights on, by the models that those trained."""
    examples, end = backtest.past_examples(load_history(workspace), workspace.settings)
    scored = []
    for day in LARGE_NIGHTS[::7]:
        cutoff = day_number(START) + day
        rows, model = examples.filter(cutoff=cutoff), model_in_use(workspace.models, day_of(cutoff))
        notebook = pl.Series(backtest.NOTEBOOK, notebook_risks(examples, cutoff, rows))
        scored.append(backtest.with_scores(rows, model, end).with_columns(notebook))
    return pl.concat(scored)


def _pooled(replays: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(
        (
            rows.with_columns(
                pl.col("cutoff") + 1000 * number, pl.col("link") + LARGE_LINKS * number
            )
            for number, rows in enumerate(replays)
        ),
        how="diagonal_relaxed",
    )


def _compared(mix: str, replays: list[pl.DataFrame]) -> pl.DataFrame:
    precisions = pl.col("^average_precision.*$")
    best_rule = precisions.filter(pl.col("method").is_in(list(RULES))).max()
    ratios = (precisions / best_rule).round(2).name.replace("average_precision", "over_rules")
    return metrics.compare(_pooled(replays)).select(pl.lit(mix).alias("mix"), pl.all(), ratios)


def _after_two_weeks(workspace: Workspace, began: date) -> pl.DataFrame:
    history = _begun(load_history(workspace, began + timedelta(days=21)), began)
    examples, end = backtest.past_examples(history, workspace.settings)
    return backtest.with_scores(examples.filter(cutoff=day_number(began) + 14), PRIOR, end)


def _begun(history: History, day: date) -> History:
    """As if nothing had been collected before that day."""
    start = midnight(day)
    return replace(
        history,
        links=history.links.with_columns(pl.col("first_seen_ts").clip(start)),
        flaps=history.flaps.filter(pl.col("down_ts") >= start),
        repairs=history.repairs.filter(pl.col("ts") >= start),
        quarantines=history.quarantines.filter(pl.col("start_ts") >= start),
        modules=with_swaps(history.modules.filter(pl.col("last_ts") >= start)),
        first_day=day,
    )


def _nights(workspace: Workspace, days: list[int]) -> pl.DataFrame:
    faults = (
        pl.read_parquet(workspace.root / "faults.parquet")
        .rename({"cause": "truth"})
        .with_row_index("fault")
    )
    first_flaps = (
        faults.join(load_history(workspace).flaps.filter(planned=False), on="link_id")
        .filter(pl.col("down_ts") >= pl.col("onset_ts"))
        .group_by("fault")
        .agg(first_flap_ts=pl.col("down_ts").min())
    )
    faults = faults.join(first_flaps, on="fault", how="left")
    nights = []
    for as_of in (START + timedelta(day) for day in days):
        now = midnight(as_of)
        standing = faults.filter(
            pl.col("onset_ts") < now, (pl.col("end_ts") >= now).fill_null(True)
        )
        nights.append(night(workspace, as_of)["risk"].join(standing, on="link_id", how="left"))
    return pl.concat(nights)
