"""Does `rma` blame the right modules of simulated fleets? `python -m benchmarks.rma`.

A replaced module was at fault if the simulator had a fault in that very module as it was pulled.
The rule blames each one whose link flapped in the two weeks before, and not in the two after.
"""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl

from flapcast.cli.output import print_rows
from flapcast.enums import ModuleVerdict
from flapcast.links.loading import load_history
from flapcast.links.removals import with_removals
from flapcast.policy.modules.blame import blame
from flapcast.simulate.crew import CARELESS
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.parallel import in_parallel
from models.workspaces import workspace_of

MIXES = ("mixed", "dirty", "sudden", "unfamiliar")
_IN_MODULE = ("laser_aging", "ber_drift", "intermittent", "unknown", "cohort", "anomaly")
_DIRT = ("contamination", "fiber")

col = pl.col


def verdicts(seed: int, mix: str, links: int, days: int) -> pl.DataFrame:
    """Each replaced module's `verdict`, beside the truth."""
    fleet = Fleet(seed, links, mix, crew=CARELESS)
    steps = [fleet.step() for _ in range(days)]
    tables = {name: pl.concat(day[name] for day in steps) for name in steps[0]}
    with TemporaryDirectory() as folder:
        workspace = workspace_of(Path(folder), links=fleet.inventory(), **tables)
        history = load_history(workspace)
        modules = with_removals(history)
        removed = modules.drop_nulls("removed_ts")["placement"]
        found = blame(history, modules, removed, workspace.settings)
    kept = ("serial", "link_id", "device", "port", "last_ts", "last_episodes", "after_episodes")
    judged = pl.DataFrame(
        {name: each.facts[name] for name in kept}
        | {"verdict": str(each.verdict), "why": each.why.kind.name}
        for each in found
    )
    visits = fleet.visits().filter(action="replace_module")["device", "port", "ts"]
    judged = (
        judged.join(visits, on=["device", "port"])
        .filter(col("ts").is_between(col("last_ts"), col("last_ts") + timedelta(days=3)))
        .sort("ts")
        .unique("serial", keep="first")
    )
    active = judged.join(fleet.faults(), on="link_id").filter(
        col("onset_ts") <= col("ts"), (col("end_ts") >= col("ts")).fill_null(True)
    )
    own = (col("device") == col("device_right")) & col("cause").is_in(_IN_MODULE)
    truth = active.group_by("serial").agg(at_fault=own.any(), dirt=col("cause").is_in(_DIRT).any())
    return judged.join(truth, on="serial", how="left").with_columns(
        col("at_fault", "dirt").fill_null(False), mix=pl.lit(mix)
    )


def score(judged: pl.DataFrame) -> dict[str, float]:
    blamed, at_fault = col("verdict") == ModuleVerdict.MODULE, col("at_fault")
    given = col("verdict") != ModuleVerdict.CANNOT_TELL
    by_rule = (col("last_episodes") > 0) & (col("after_episodes") == 0)
    only_dirt = col("dirt") & ~at_fault
    return judged.select(
        modules=pl.len(),
        at_fault=at_fault.mean(),
        verdicts=given.mean(),
        right=(blamed == at_fault).filter(given).mean(),
        right_when_blamed=at_fault.filter(blamed).mean(),
        faulty_blamed=blamed.filter(at_fault).mean(),
        dirt_blamed=blamed.filter(only_dirt).mean(),
        rule_right=(by_rule == at_fault).mean(),
        rule_dirt_blamed=by_rule.filter(only_dirt).mean(),
    ).row(0, named=True)


@click.command(help=__doc__)
@click.option("--first-seed", default=2000)
@click.option("--fleets", default=3, help="Of each mix.")
@click.option("--links", default=512)
@click.option("--days", default=90)
def main(first_seed: int, fleets: int, links: int, days: int) -> None:
    jobs = [(first_seed + n, mix, links, days) for n, mix in enumerate(MIXES * fleets)]
    judged = pl.concat(in_parallel(verdicts, jobs))
    groups = {mix: judged.filter(mix=mix) for mix in MIXES} | {"all": judged}
    rows = [{"mix": mix, **score(rows)} for mix, rows in groups.items()]
    rounded = pl.DataFrame(rows).with_columns(col(pl.Float64).round(3))
    print_rows(rounded.columns, rounded.rows(), "table")


if __name__ == "__main__":
    main()
