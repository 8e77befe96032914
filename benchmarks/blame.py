"""Is the right link blamed for a simulated job's death? `python -m benchmarks.blame`.

Jobs survive the shortest 80% of the fleet's own flaps, and Flapcast is told how long that is.
A hit names the right run and the right link. In the shuffled fleet every flap has moved to a random
time and the jobs are unchanged, so whatever is blamed there is blamed by chance.
"""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl

import flapcast
from flapcast.cli.output import print_rows
from flapcast.hostlists import expand
from flapcast.simulate.files import write_parquet
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster
from flapcast.simulate.jobs.workload import HOST_GPUS, SELF_FAILED, Workload
from flapcast.simulate.parallel import in_parallel
from flapcast.tables.schema import midnight

HARMLESS_SHARE = 0.8
THRESHOLD = 0.5
HEADLINE = "Link logs"
EVIDENCE = {
    HEADLINE: ("events",),
    "Link logs and job errors": ("events", "job_errors"),
    "Counters, no logs": ("counters",),
}
BASELINE = "Rule: 10 min before to 5 after"
_ALWAYS_GIVEN = ("links", "jobs", "maintenance", "actions")
_RUN = ["job_id", "start_ts"]
_BLAME = [*_RUN, "link_id"]

col = pl.col


class Trial:
    """One fleet with its jobs: the input tables, and the truth."""

    def __init__(self, seed: int, links: int, days: int) -> None:
        self.fleet = fleet = Fleet(seed, links)
        steps = [fleet.step() for _ in range(days)]
        self.tables = {name: pl.concat(day[name] for day in steps) for name in steps[0]}
        self.flaps = (
            fleet.flaps()
            .filter(col("down_ts") < midnight(fleet.today))
            .with_columns(length_s=(col("up_ts") - col("down_ts")).dt.total_seconds())
        )
        self.survives_s = self.flaps["length_s"].quantile(HARMLESS_SHARE)
        cluster = Cluster(fleet, Workload(survives_s=self.survives_s))
        self.tables |= cluster.catch_up() | {"links": fleet.inventory()}
        self.kills = cluster.kills()
        self.failed = self.tables["jobs"].filter(col("state").is_in(list(SELF_FAILED)))

    def shares(self) -> dict[str, float]:
        self_failed = self.failed.join(self.kills, on=_RUN, how="anti")["job_id"].n_unique()
        return {
            "seed": self.fleet.seed,
            "jobs": (jobs := self.tables["jobs"]["job_id"].n_unique()),
            "failed_by_themselves": self_failed / jobs,
            "flaps": len(self.flaps),
            "survives_s": self.survives_s,
            "flaps_too_short": (self.flaps["length_s"] <= self.survives_s).mean(),
        }

    def count(self, method: str) -> dict[str, object]:
        """Hits, claims and kills, in all and by the link's role; and runs blamed by chance."""
        claims, kills = self._blame(method), self.kills.filter(cause="flap")
        sets = {"hits": claims.join(kills, on=_BLAME, how="semi"), "claims": claims, "kills": kills}
        own = self.tables["links"].filter(role="host")["link_id"].implode()
        counts = {"method": method, "seed": self.fleet.seed}
        for name, rows in sets.items():
            owns = rows["link_id"].is_in(own).sum()
            counts |= {name: len(rows), f"own_{name}": owns, f"path_{name}": len(rows) - owns}
        return counts | {
            "by_chance": self._blamed_by_chance(method),
            "failed": len(self.failed),
            "failed_multi_host": len(self.failed.filter(col("gpus") > HOST_GPUS)),
        }

    def _blame(self, method: str) -> pl.DataFrame:
        if method == BASELINE:
            return self._blame_by_rule(self.flaps)
        return self._blame_by_flapcast({name: self.tables[name] for name in EVIDENCE[method]})

    def _blamed_by_chance(self, method: str) -> int | None:
        """Counters and job errors would still tell the true times."""
        flaps = self._shuffled_flaps()
        if method == BASELINE:
            claims = self._blame_by_rule(flaps.with_columns(col("down_ts") + col("shift")))
        elif method == HEADLINE:
            claims = self._blame_by_flapcast({"events": self._shifted_events(flaps)})
        else:
            return None
        return claims.n_unique(_RUN)

    def _blame_by_flapcast(self, evidence: dict[str, pl.DataFrame]) -> pl.DataFrame:
        with TemporaryDirectory() as folder:
            workspace, inputs = Path(folder, "workspace"), Path(folder, "inputs")
            workspace.mkdir()
            inputs.mkdir()
            (workspace / "flapcast.toml").write_text(f"[jobs]\nsurvives_s = {self.survives_s}\n")
            for name, rows in (
                {name: self.tables[name] for name in _ALWAYS_GIVEN} | evidence
            ).items():
                write_parquet([rows], inputs / f"{name}.parquet")
            assert not flapcast.run(workspace, inputs, as_of=self.fleet.today).refused
            found = flapcast.table(workspace, "interruptions")
        return found.filter(col("probability") >= THRESHOLD).select(_BLAME).unique()

    def _blame_by_rule(self, flaps: pl.DataFrame) -> pl.DataFrame:
        """It is told which flaps were unplanned."""
        runs = self.failed.with_row_index("row").join(expand(self.failed["nodes"]), on="row")
        hosts = self.tables["links"].select("link_id", node="a_device")
        near = (col("down_ts") - col("end_ts")).is_between(
            timedelta(minutes=-10), timedelta(minutes=5)
        )
        pairs = runs.lazy().join(flaps.join(hosts, on="link_id").lazy(), on="node")
        return pairs.filter(near).select(_BLAME).unique().collect()

    def _shuffled_flaps(self) -> pl.DataFrame:
        """Each flap's `shift` to anywhere in the trial."""
        start, end = midnight(self.fleet.start), midnight(self.fleet.today)
        room_s = (end - start).total_seconds() - col("length_s") - 2
        draws = pl.Series(np.random.default_rng(self.fleet.seed).random(len(self.flaps)))
        moved = start + pl.duration(seconds=(room_s * draws).cast(pl.Int64))
        return self.flaps.with_columns(shift=moved - col("down_ts"))

    def _shifted_events(self, flaps: pl.DataFrame) -> pl.DataFrame:
        """Planned outages stay where they are. A line is logged within a second."""
        links, events = self.tables["links"], self.tables["events"]
        ends = (links.select("link_id", device=f"{s}_device", port=f"{s}_port") for s in "az")
        latest_flap = (
            events.join(pl.concat(ends), on=["device", "port"])
            .sort("ts")
            .join_asof(
                flaps.sort("down_ts"),
                left_on="ts",
                right_on="down_ts",
                by="link_id",
                check_sortedness=False,
            )
        )
        of_flap = col("ts") <= col("up_ts") + timedelta(seconds=1)
        ts = pl.when(of_flap).then(col("ts") + col("shift")).otherwise("ts")
        return latest_flap.with_columns(ts=ts).select(events.columns).sort("ts")


def measure(
    seed: int, links: int, days: int, methods: Sequence[str] = (HEADLINE,)
) -> tuple[dict[str, float], pl.DataFrame]:
    """The fleet's measured shares, and a row of counts for each method."""
    trial = Trial(seed, links, days)
    counts = [trial.count(method) for method in methods]
    return trial.shares(), pl.DataFrame(counts, schema_overrides={"by_chance": pl.Int64})


def scores(counts: pl.DataFrame) -> pl.DataFrame:
    """By method, over all seeds together."""

    def ratio(part: str, whole: str) -> pl.Expr:
        return (
            pl.when(col(part).count() > 0).then(col(part).sum() / col(whole).sum()).fill_nan(None)
        )

    return counts.group_by("method", maintain_order=True).agg(
        col("kills", "path_kills").sum(),
        *(
            ratio(f"{role}hits", f"{role}{whole}").alias(f"{role}{name}")
            for role in ("", "own_", "path_")
            for name, whole in (("precision", "claims"), ("recall", "kills"))
        ),
        shuffled_blamed=ratio("by_chance", "failed"),
        shuffled_of_multi_host=ratio("by_chance", "failed_multi_host"),
    )


@click.command(help=__doc__)
@click.option("--seed", "seeds", multiple=True, default=[1000, 1001, 1002, 1003])
@click.option("--method", "methods", multiple=True, default=[*EVIDENCE, BASELINE])
@click.option("--links", default=2048)
@click.option("--days", default=45)
def main(seeds: list[int], methods: list[str], links: int, days: int) -> None:
    results = in_parallel(measure, [(seed, links, days, methods) for seed in seeds])
    shares, counts = zip(*results, strict=True)
    for frame in pl.DataFrame(shares), scores(pl.concat(counts)):
        print_rows(frame.columns, frame.with_columns(col(pl.Float64).round(4)).rows(), "table")


if __name__ == "__main__":
    main()
