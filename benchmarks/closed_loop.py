"""Ninety simulated nights in which the advice is followed: no action, the peers' rules, Flapcast.

    python benchmarks/closed_loop.py --seed 1000 --seed 1001

Every advisor gets the same faults, the same submitted jobs, the same visits a day, the same guards
and the same technician, and links still in service are visited first. The rules are told which
flaps were unplanned.

Which job a flap happens to meet is mostly luck, so lost GPU-hours are the mean over several
workloads that each meet the same outages. Flapcast receives the first, which is also shown alone.
"""

from collections.abc import Callable
from datetime import date, timedelta
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import click
import polars as pl

from flapcast.enums import Priority, Repair
from flapcast.ingest.files import ingest
from flapcast.pipeline.runs import advise_without_publishing
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.jobs.cluster import Cluster
from flapcast.simulate.jobs.workload import HOST_GPUS
from flapcast.simulate.parallel import in_parallel
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

WARM_UP_DAYS = 14
REVISIT = timedelta(days=3)
REMEMBERED = timedelta(days=30)
WORKLOADS = 10
FLAPCAST, WITHHELD = "Flapcast", "Flapcast, repairs withheld"

Rows = dict[str, pl.DataFrame]
Rung = tuple[tuple[Repair, ...], int]
"""A visit's work, at the suspect end (0) or the far one (1)."""
col = pl.col

# Each rule over a link's last day. Samples are six hours apart, and rates are scaled to that.
RULES = {
    "no action": pl.lit(False),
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

# A connector cannot be cleaned without unplugging it, so the same visit reseats the module.
_CLEAN, _FIBER = ((Repair.CLEAN, Repair.RESEAT), 0), ((Repair.REPLACE_FIBER,), 0)
_MODULE, _FAR_MODULE = ((Repair.REPLACE_MODULE,), 0), ((Repair.REPLACE_MODULE,), 1)
_INVESTIGATE = (Repair.INVESTIGATE,), 0
LADDERS: dict[str, tuple[Rung, ...]] = {
    "usual": (_CLEAN, _MODULE, _FAR_MODULE, _FIBER, _INVESTIGATE),
    "module-first": (_MODULE, _FAR_MODULE, _FIBER, _CLEAN, _INVESTIGATE),
}


class Technician:
    """Where no repair is named, takes the first rung that the link has not had lately."""

    def __init__(self, ladder: tuple[Rung, ...]) -> None:
        self.ladder = ladder
        self.tried: dict[tuple[object, ...], date] = {}

    def climb(self, link_id: str, ends: list[str], today: date) -> tuple[tuple[Repair, ...], str]:
        """The work and its device; after the last rung, what was tried longest ago."""

        def key(rung: Rung) -> tuple[object, ...]:
            repairs, end = rung
            return link_id, repairs, ends[end] if Repair.REPLACE_MODULE in repairs else None

        def last_tried(rung: Rung) -> date:
            return max(self.tried.get(key(rung), date.min), today - REMEMBERED)

        repairs, end = rung = min(self.ladder, key=last_tried)
        self.tried[key(rung)] = today
        return repairs, ends[end]


class Site:
    """A fleet, its jobs, its technician, and the tally."""

    def __init__(self, seed: int, links: int, visits_a_day: int, ladder: str) -> None:
        self.fleet = Fleet(seed, links, background_repairs=False)
        self.clusters = [Cluster(self.fleet, seed=seed * WORKLOADS + n) for n in range(WORKLOADS)]
        self.technician = Technician(LADDERS[ladder])
        self.links = {row["link_id"]: row for row in self.fleet.inventory().rows(named=True)}
        self.visits_a_day, self.visited, self.out = visits_a_day, {}, set()
        self.tally = dict.fromkeys(["gpu_hours_out", "repairs", "needless_repairs"], 0)

    def step(self, days: int = 1) -> list[Rows]:
        rows = [self.fleet.step() for _ in range(days)]
        self.counters = rows[-1]["counters"]
        return rows

    def mark(self, link_id: str, action: str) -> None:
        self.fleet.apply(link_id, action)
        (self.out.add if action == "quarantine" else self.out.remove)(link_id)

    def may_visit(self, link_id: str) -> bool:
        return link_id not in self.visited or self.fleet.today >= self.visited[link_id] + REVISIT

    def visit(self, link_id: str, repair: str | None = None, device: str | None = None) -> None:
        repairs = (repair,)
        if repair is None:
            repairs, device = self.technician.climb(link_id, self.ends(link_id), self.fleet.today)
        for each in repairs:
            self.fleet.apply(link_id, each, device)
        self.visited[link_id] = self.fleet.today
        self.tally["repairs"] += 1
        self.tally["needless_repairs"] += self.faults(link_id).is_empty()

    def ends(self, link_id: str) -> list[str]:
        """The technician reads both ends' counters, and suspects the one with more errors."""
        link = self.links[link_id]

        def errors(side: str) -> tuple[int, ...]:
            port = self.counters.filter(device=link[f"{side}_device"], port=link[f"{side}_port"])
            counts = col("fec_uncorrectable", "fec_corrected").cast(pl.Int64)
            return port.select(counts.diff().clip(0).sum()).row(0)

        return [link[f"{side}_device"] for side in sorted("az", key=errors, reverse=True)]

    def gpu_hours_lost(self, since: date) -> dict[str, float]:
        """To flaps, and to unplugging links that were in service."""
        kills = []
        for cluster in self.clusters:
            cluster.catch_up()
            kills.append(cluster.kills().filter(col("down_ts").dt.date() >= since))
        flaps, repairs = (
            [each.filter(cause=cause)["gpu_hours_lost"].sum() for each in kills]
            for cause in ("flap", "repair")
        )
        return {
            "lost_to_flaps": fmean(flaps),
            "lost_to_flaps_first_workload": flaps[0],
            "lost_to_repairs": fmean(repairs),
        }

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


def follow_flapcast(site: Site, folder: Path, names_repairs: bool) -> Callable[[list[Rows]], None]:
    workspace = Workspace(folder)
    workspace.create()
    site.fleet.inventory().write_parquet(workspace.inbox / "links.parquet")

    def night(days: list[Rows]) -> None:
        tables = {table: pl.concat(day[table] for day in days) for table in days[0]}
        for table, rows in (tables | {"jobs": site.clusters[0].catch_up()["jobs"]}).items():
            if len(rows):
                rows.write_parquet(workspace.inbox / f"{table}-{site.fleet.today}.parquet")
        ingest(workspace, (), ReadOptions())
        advice = advise_without_publishing(workspace, site.fleet.today)

        for link_id, action in advice.filter(col("held_by").is_null())["link_id", "action"].rows():
            if action == ("release" if link_id in site.out else "quarantine"):
                site.mark(link_id, action)
        taken_out = col("link_id").is_in(list(site.out))
        queue = (
            advice.drop_nulls(["priority", "repair", "ticket_key"])
            .sort(col("priority").cast(pl.Enum(Priority)), taken_out, maintain_order=True)
            .unique("ticket_key", keep="first", maintain_order=True)
            .select("link_id", *(("repair", "repair_device") if names_repairs else ()))
        )
        for work in [row for row in queue.rows() if site.may_visit(row[0])][: site.visits_a_day]:
            site.visit(*work)

    return night


def follow_rule(site: Site, rule: pl.Expr) -> Callable[[list[Rows]], None]:
    """A flagged link waits for its visit in quarantine, and returns the night after it."""
    waiting, repaired = set(), set()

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
            site.visit(link_id)

    return night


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


def simulate(
    advisor: str, seed: int, links: int, nights: int, visits: int, ladder: str
) -> dict[str, object]:
    site = Site(seed, links, visits, ladder)
    days = site.step(WARM_UP_DAYS)
    start = site.fleet.today
    with TemporaryDirectory() as folder:
        if advisor in (FLAPCAST, WITHHELD):
            night = follow_flapcast(site, Path(folder), names_repairs=advisor == FLAPCAST)
        else:
            night = follow_rule(site, RULES[advisor])
        for _ in range(nights):
            night(days)
            site.tally["gpu_hours_out"] += 24 * HOST_GPUS * len(site.drained(site.out))
            days = site.step()
    flaps = site.fleet.flaps().filter(~col("averted"), col("down_ts").dt.date() >= start)
    tally = {"unplanned_flaps": len(flaps), **site.gpu_hours_lost(start), **site.tally}
    return {"advisor": advisor, "seed": seed, **tally}


def means_and_ranges(results: pl.DataFrame) -> pl.DataFrame:
    def summary(name: str) -> pl.Expr:
        figures = (col(name).mean(), col(name).min(), col(name).max())
        return pl.format("{} ({}–{})", *(each.round().cast(pl.Int64) for each in figures))

    measures = results.drop("advisor", "seed").columns
    return results.group_by("advisor", maintain_order=True).agg(**{m: summary(m) for m in measures})


@click.command(help=__doc__)
@click.option("--seed", "seeds", multiple=True, default=[1000, 1001, 1002])
@click.option("--advisor", "advisors", multiple=True, default=[*RULES, FLAPCAST, WITHHELD])
@click.option("--links", default=512)
@click.option("--nights", default=90)
@click.option("--visits", default=3, help="Repairs a day.")
@click.option("--ladder", type=click.Choice(list(LADDERS)), default="usual")
def main(
    seeds: list[int], advisors: list[str], links: int, nights: int, visits: int, ladder: str
) -> None:
    runs = [
        (advisor, seed, links, nights, visits, ladder) for advisor in advisors for seed in seeds
    ]
    results = in_parallel(simulate, runs)
    click.echo("\n".join(map(str, results)), err=True)
    click.echo(means_and_ranges(pl.DataFrame(results)).write_csv())


if __name__ == "__main__":
    main()
