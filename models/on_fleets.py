"""Risk and cause, on simulated fleets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

import polars as pl
from workspaces import night, workspace_of

from flapcast.links.history import History
from flapcast.links.loading import load_history
from flapcast.links.modules import with_swaps
from flapcast.models.evaluation import backtest, metrics
from flapcast.models.evaluation.baselines import RULES
from flapcast.models.features.timeline import day_number
from flapcast.models.risk.model_store import PRIOR
from flapcast.simulate.faults import MIXES
from flapcast.simulate.fleet import Fleet
from flapcast.storage.workspace import Workspace
from flapcast.tables.schema import midnight

LINKS, DAYS, SEEDS_PER_MIX = 1024, 105, 2
START = date(2026, 1, 1)


@dataclass(frozen=True)
class Fleets:
    first_seed: int
    folder: Path

    def of(self, mix: str) -> Iterator[Workspace]:
        first = self.first_seed + SEEDS_PER_MIX * list(MIXES).index(mix)
        for seed in range(first, first + SEEDS_PER_MIX):
            root = self.folder / f"{mix}-{seed}"
            if not (root / "faults.parquet").exists():
                fleet = Fleet(seed, LINKS, mix, START)
                days = [fleet.step() for _ in range(DAYS)]
                tables = {name: pl.concat(day[name] for day in days) for name in days[0]}
                workspace_of(root, links=fleet.inventory(), **tables)
                fleet.faults().write_parquet(root / "faults.parquet")
            yield Workspace(root)


def risk(fleets: Fleets) -> pl.DataFrame:
    """`flapcast backtest`, pooled over a mix's seeds."""
    tables = []
    for mix in MIXES:
        replays = [backtest.replay(load_history(each), each.settings) for each in fleets.of(mix)]
        tables.append(_compared(mix, replays))
    return pl.concat(tables)


def young(fleets: Fleets) -> pl.DataFrame:
    """Workspaces that began 14 days before their cut-off, three from each fleet."""
    tables = []
    for mix in MIXES:
        replays = [
            _after_two_weeks(workspace, START + timedelta(days=began))
            for workspace in fleets.of(mix)
            for began in (0, 35, 70)
        ]
        tables.append(_compared(mix, replays).filter(pl.col("method") != backtest.PRIOR))
    return pl.concat(tables).drop("warned_share", "median_lead_days")


def cause(fleets: Fleets) -> pl.DataFrame:
    """Links on watch or at risk whose one standing fault is gradual, on two nights a fleet."""
    rows = pl.concat(
        _diagnosed(workspace, START + timedelta(days=day))
        for mix in MIXES
        for workspace in fleets.of(mix)
        for day in (56, 105)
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
    by_cause = rows.group_by("truth").agg(**shares).sort("truth")
    return pl.concat([by_cause, rows.select(truth=pl.lit("all"), **shares)])


def _compared(mix: str, replays: list[pl.DataFrame]) -> pl.DataFrame:
    pooled = pl.concat(
        rows.with_columns(pl.col("cutoff") + 1000 * number, pl.col("link") + LINKS * number)
        for number, rows in enumerate(replays)
    )
    precisions = pl.col("^average_precision.*$")
    best_rule = precisions.filter(pl.col("method").is_in(list(RULES))).max()
    ratios = (precisions / best_rule).round(2).name.replace("average_precision", "over_rules")
    return metrics.compare(pooled).select(pl.lit(mix).alias("mix"), pl.all(), ratios)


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


def _diagnosed(workspace: Workspace, as_of: date) -> pl.DataFrame:
    now = midnight(as_of)
    faults = (
        pl.read_parquet(workspace.root / "faults.parquet")
        .filter(pl.col("onset_ts") < now, (pl.col("end_ts") >= now).fill_null(True))
        .filter(pl.col("link_id").is_unique(), "gradual")
        .rename({"cause": "truth"})
    )
    flagged = night(workspace, as_of)["risk"].filter(pl.col("status").is_in(["watch", "at_risk"]))
    return flagged.join(faults, on="link_id")
