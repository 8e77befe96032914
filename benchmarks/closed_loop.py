"""Ninety simulated nights in which the advice is followed: no action, the peers' rules, Flapcast.

    python benchmarks/closed_loop.py --seed 1000 --seed 1001

Every advisor gets the same faults, the same visits a day and the same guards, and links still in
service are visited first. The rules are told which flaps were unplanned. They name no repair, so
their technician finds the right one half of the time and guesses otherwise, as the simulator's own
crew does.
"""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl

from flapcast.enums import REPAIRS, Priority
from flapcast.ingest.files import ingest
from flapcast.pipeline import stages
from flapcast.publish.results import result_tables
from flapcast.simulate.faults import BEST_REPAIR, CAUSES
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.parallel import in_parallel
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

WARM_UP_DAYS = 14
REVISIT = timedelta(days=3)
HOST_GPUS = 8

Rows = dict[str, pl.DataFrame]
col = pl.col

# Each rule over a link's last day. Samples are six hours apart, and rates are scaled to that.
RULES = {
    "UFM PDR": (col("flaps_1d") > 0)
    | (col("temperature_c") > 70)
    | (col("temperature_jump_c") > 10)
    | (col("symbol_errors") > 3 * 360 / 125)
    | (col("fec_uncorrectable") > 1e-12 * 78.1e6 * 21_600),
    "gpud": (col("flaps_1d") > 0) & ((col("long_flaps_5d") >= 3) | (col("longest_1d_s") >= 240)),
    "NVSentinel": (col("flaps_1d") > 0) | (col("symbol_errors") > 120 * 6),
    "ANTA": col("rx_power_dbm") < -5.9 + 2,
    "dampening": (col("flaps_1d") > 0) & (col("penalty") > 1.5),
}


class Site:
    """A fleet, its technicians, and the tally."""

    def __init__(self, seed: int, links: int, visits_a_day: int) -> None:
        self.fleet = Fleet(seed, links, background_repairs=False)
        self.links = {row["link_id"]: row for row in self.fleet.inventory().rows(named=True)}
        self.visits_a_day, self.visited, self.out = visits_a_day, {}, set()
        self.tally = dict.fromkeys(["gpu_hours_out", "repairs", "needless_repairs"], 0)

    def mark(self, link_id: str, action: str) -> None:
        self.fleet.apply(link_id, action)
        (self.out.add if action == "quarantine" else self.out.remove)(link_id)

    def may_visit(self, link_id: str) -> bool:
        return link_id not in self.visited or self.fleet.today >= self.visited[link_id] + REVISIT

    def visit(self, link_id: str, repair: str, device: str) -> None:
        self.fleet.apply(link_id, repair, device)
        self.visited[link_id] = self.fleet.today
        self.tally["repairs"] += 1
        self.tally["needless_repairs"] += self.faults(link_id).is_empty()

    def faults(self, link_id: str) -> pl.DataFrame:
        return self.fleet.faults().filter(col("end_ts").is_null(), link_id=link_id)

    def drained(self, out: set[str]) -> set[str]:
        return {self.links[key]["a_device"] for key in out if self.links[key]["role"] == "host"}

    def may_lose(self, link_id: str) -> bool:
        """Flapcast's default guards, for the rules."""
        out, link = self.out | {link_id}, self.links[link_id]
        if link["role"] == "host":
            return len(self.drained(out)) <= max(1, 0.02 * len(self.drained(set(self.links))))
        fabric = self.fleet.inventory().filter(role="fabric")
        ends = (fabric.filter(col(end) == link[end]) for end in ("a_device", "z_device"))
        return all(own["link_id"].is_in(list(out)).mean() <= 0.25 for own in ends)


def follow_flapcast(site: Site, folder: Path) -> Callable[[list[Rows]], None]:
    workspace = Workspace(folder)
    workspace.create()
    site.fleet.inventory().write_parquet(workspace.inbox / "links.parquet")

    def night(days: list[Rows]) -> None:
        for table in days[0]:
            if len(rows := pl.concat(day[table] for day in days)):
                rows.write_parquet(workspace.inbox / f"{table}-{site.fleet.today}.parquet")
        ingest(workspace, (), ReadOptions())
        history = stages.load_history(workspace, site.fleet.today)
        scores = stages.score(workspace, history, stages.train(workspace, history, False, map), map)
        results = history, scores, stages.recommend(workspace, history, scores)
        stages.add_to_history(workspace, *results)
        tickets = stages.record_tickets(workspace, *results)
        advice = result_tables(*map(stages.load, (*results, tickets)))["recommendations"]

        for link_id, action in advice.filter(col("held_by").is_null())["link_id", "action"].rows():
            if action == ("release" if link_id in site.out else "quarantine"):
                site.mark(link_id, action)
        taken_out = col("link_id").is_in(list(site.out))
        queue = (
            advice.drop_nulls(["priority", "repair", "ticket_key"])
            .sort(col("priority").cast(pl.Enum(Priority)), taken_out, maintain_order=True)
            .unique("ticket_key", keep="first", maintain_order=True)
            .select("link_id", "repair", "repair_device")
        )
        for job in [job for job in queue.rows() if site.may_visit(job[0])][: site.visits_a_day]:
            site.visit(*job)

    return night


def follow_rule(site: Site, rule: pl.Expr, seed: int) -> Callable[[list[Rows]], None]:
    """A flagged link waits for its visit in quarantine, and returns the night after it."""
    rng, waiting, repaired = np.random.default_rng(seed), set(), set()

    def night(days: list[Rows]) -> None:
        for link_id in sorted(repaired & site.out):
            site.mark(link_id, "release")
        signs = signs_of(site.fleet, days[-1]).sort("penalty", "link_id", descending=True)
        waiting.update(set(signs.filter(rule)["link_id"]) - repaired)
        queue = [link_id for link_id in signs["link_id"] if link_id in waiting]
        for link_id in queue:
            if link_id not in site.out and site.may_lose(link_id):
                site.mark(link_id, "quarantine")
        repaired.clear()
        queue.sort(key=lambda link_id: link_id in site.out)
        repaired.update(list(filter(site.may_visit, queue))[: site.visits_a_day])
        waiting.difference_update(repaired)
        for link_id in sorted(repaired):
            site.visit(link_id, *technicians_choice(site, link_id, rng))

    return night


def technicians_choice(site: Site, link_id: str, rng: np.random.Generator) -> tuple[str, str]:
    faults = site.faults(link_id)
    if len(faults) and rng.random() < 0.5:
        return BEST_REPAIR[CAUSES.index(faults["cause"][0])], faults["device"][0]
    device = site.links[link_id][rng.choice(["a_device", "z_device"])]
    return str(rng.choice(REPAIRS, p=(0.35, 0.35, 0.22, 0.08))), device


def signs_of(fleet: Fleet, day: Rows) -> pl.DataFrame:
    links, port = fleet.inventory(), ["device", "port"]
    ends = pl.concat(links.select("link_id", device=f"{s}_device", port=f"{s}_port") for s in "az")
    temperature = col("temperature_c")
    optics = (
        day["optics"]
        .sort("ts")
        .group_by(port)
        .agg(
            col("rx_power_dbm").filter(col("rx_power_dbm") > -40).min(),
            temperature.max(),
            temperature_jump_c=temperature.diff().max(),
        )
    )
    errors = col("symbol_errors", "fec_uncorrectable").cast(pl.Float64).diff().max()
    counters = day["counters"].sort("ts").group_by(port).agg(errors)
    readings = ends.join(optics, on=port, how="left").join(counters, on=port, how="left")
    age = (pl.lit(fleet.today) - col("down_ts").dt.date()).dt.total_days()
    length_s = (col("up_ts") - col("down_ts")).dt.total_seconds()
    flaps = (
        fleet.flaps()
        .filter(~col("averted"))
        .group_by("link_id")
        .agg(
            flaps_1d=(age <= 1).sum(),
            long_flaps_5d=((age <= 5) & (length_s >= 25)).sum(),
            longest_1d_s=length_s.filter(age <= 1).max(),
            penalty=(0.5 ** (age / 5)).sum(),
        )
    )
    worst = [pl.exclude(*port, "rx_power_dbm").max(), col("rx_power_dbm").min()]
    signs = readings.group_by("link_id").agg(worst).join(flaps, on="link_id", how="left")
    return signs.with_columns(col("penalty").fill_null(0))


def simulate(advisor: str, seed: int, links: int, nights: int, visits: int) -> dict[str, object]:
    site = Site(seed, links, visits)
    days = [site.fleet.step() for _ in range(WARM_UP_DAYS)]
    start = site.fleet.today
    with TemporaryDirectory() as folder:
        if advisor == "Flapcast":
            night = follow_flapcast(site, Path(folder))
        else:
            night = follow_rule(site, RULES.get(advisor, pl.lit(False)), seed)
        for _ in range(nights):
            night(days)
            site.tally["gpu_hours_out"] += 24 * HOST_GPUS * len(site.drained(site.out))
            days = [site.fleet.step()]
    flaps = site.fleet.flaps().filter(~col("averted"), col("down_ts").dt.date() >= start)
    return {"advisor": advisor, "seed": seed, "unplanned_flaps": len(flaps), **site.tally}


@click.command(help=__doc__)
@click.option("--seed", "seeds", multiple=True, default=[1000, 1001, 1002])
@click.option("--advisor", "advisors", multiple=True, default=["no action", *RULES, "Flapcast"])
@click.option("--links", default=512)
@click.option("--nights", default=90)
@click.option("--visits", default=3, help="Repairs a day.")
def main(seeds: list[int], advisors: list[str], links: int, nights: int, visits: int) -> None:
    runs = [(advisor, seed, links, nights, visits) for advisor in advisors for seed in seeds]
    results = in_parallel(simulate, runs)
    click.echo("\n".join(map(str, results)), err=True)
    means = pl.DataFrame(results).drop("seed").group_by("advisor", maintain_order=True).mean()
    click.echo(means.write_csv(float_precision=0))


if __name__ == "__main__":
    main()
