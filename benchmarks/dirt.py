"""How the advice holds up when collectors misbehave and technicians are careless. All simulated.

    python benchmarks/dirt.py
    python benchmarks/dirt.py --small --only repairs --details

docs/dirt-benchmark.md gives the method.
"""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import polars as pl
from sklearn.metrics import average_precision_score

from flapcast.enums import REPAIRS, Action, Cause, WarningKind
from flapcast.ingest.files import ingest
from flapcast.pipeline import stages
from flapcast.publish.results import result_tables
from flapcast.quality.gate import judge_night
from flapcast.simulate.collector import ZONE, Collector
from flapcast.simulate.crew import CARELESS
from flapcast.simulate.dirt import FORMS, Form
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.parallel import in_parallel
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

START = date(2025, 10, 20)  # The clocks go back on 2 November.
SLOW_TO_SHOW = (WarningKind.SILENT, WarningKind.FROZEN, WarningKind.NO_READINGS)
DAY = timedelta(days=1)
WATCHED_DAYS = 10

Tables = dict[str, pl.DataFrame]
Report = Iterator[tuple[str, pl.DataFrame]]
"""Titles and tables. Those whose title begins with "Details" are printed on request."""
col = pl.col


class Site:
    """A fleet, its collector and its workspace, with every warning so far."""

    def __init__(self, fleet: Fleet, collector: Collector) -> None:
        self.fleet, self.collector, self.warnings = fleet, collector, []
        self._folder = TemporaryDirectory()
        self.workspace = Workspace(Path(self._folder.name))
        self.workspace.create()

    def night(self, after_days: int = 1, train: bool = False) -> Tables:
        workspace = self.workspace
        for _ in range(after_days):
            self.collector.write_day(workspace.inbox)
        ingest(workspace, (), ReadOptions(timezone=ZONE))
        as_of = self.fleet.today
        history = stages.load_history(workspace, as_of)
        models = stages.Trained(as_of, workspace.models, None)
        if train:
            models = stages.train(workspace, history, False, map)
        scores = stages.score(workspace, history, models, map)
        jobs = stages.assess_jobs(workspace, history)
        results = history, scores, stages.recommend(workspace, history, scores, jobs)
        stages.add_to_history(workspace, *results)
        self.warnings.append(history.value.warnings.with_columns(as_of=as_of))
        return result_tables(*(each.value for each in results), {})


def site_of(fleet: Fleet, seed: int, forms: Sequence[Form] = (), days: int = 1, **flags) -> Site:
    return Site(fleet, Collector(fleet, seed, days, forms, **flags))


def healthy(seed: int, links: int) -> Report:
    """A fleet without faults, with much dirt and with none. Links that truly flap are left out."""
    days, rows, alike = 21, [], []
    for name, forms in (("clean", ()), ("dirty", FORMS)):
        fleet = Fleet(seed, links, start=START, fault_scale=0)
        site = site_of(fleet, seed, forms, days, episodes=max(1, links // 256))
        nights, stopped = [], 0
        for _ in range(days + 3):
            nights.append(site.night()["recommendations"])
            if forms:
                checks = judge_night(site.workspace, fleet.today).checks
                stopped += not all(check.passed for check in checks)
        advice = pl.concat(nights).join(fleet.flaps(), on="link_id", how="anti")
        quarantined, repaired = col("action") == Action.QUARANTINE, col("repair").is_in(REPAIRS)
        wrong = advice.filter(quarantined | repaired).unique("link_id", keep="first")
        alike = alike if forms else wrong["link_id"].to_list()
        rows.append(
            advice.select(
                data=pl.lit(name),
                links=links - fleet.flaps()["link_id"].n_unique(),
                quarantines=col("link_id").filter(quarantined).n_unique(),
                link_repairs=col("link_id").filter(repaired).n_unique(),
                not_when_clean=col("link_id")
                .filter(repaired & ~col("link_id").is_in(alike))
                .n_unique(),
                nights_gate_failed=pl.lit(stopped if forms else None, pl.Int64),
            )
        )
        yield (
            f"Details: advice on {name} data",
            wrong.remove(col("link_id").is_in(alike if forms else []))[
                "as_of", "link_id", "repair", "reasons"
            ],
        )
        yield from planted_dirt(site) if forms else false_warnings(site, "healthy")
    yield "Links of a healthy fleet with such advice on any night", pl.concat(rows)


def planted_dirt(site: Site) -> Report:
    planted = (
        site.collector.planted()
        .drop_nulls("kind")
        .remove(col("kind").is_in(SLOW_TO_SHOW), col("last_day") - col("first_day") < 2 * DAY)
        .with_row_index("episode")
    )
    host_name = col("device").str.to_lowercase().str.split(".").list.first()
    warnings = pl.concat(site.warnings).with_columns(host_name)
    renamed = col("kind") == WarningKind.RENAMED_PORT
    warned = planted.join(warnings, on="kind", suffix="_warned").filter(
        (col("device") == col("device_warned")).fill_null(col("kind") == WarningKind.CUT_LINE),
        (col("port") == col("port_warned")).fill_null(True) | renamed,
        # A bad poll at the end of a day shows only against the next day's.
        col("as_of").is_between(col("first_day") + DAY, col("last_day") + 2 * DAY),
    )
    planted = planted.with_columns(warned=col("episode").is_in(warned["episode"].implode()))
    yield "Details: dirt without a warning", planted.remove("warned").drop("episode", "warned")
    shares = {"episodes": pl.len(), "warned": col("warned").mean()}
    yield "Planted dirt that got a warning of its kind", by_groups(planted, ["kind"], shares)


def false_warnings(site: Site, name: str) -> Report:
    """A clean fleet's devices also miss polls, and a warning of a day's silence is true."""
    warnings = pl.concat(site.warnings).with_row_index()
    silences = site.fleet.silences().filter(col("end_ts") - col("start_ts") >= 0.75 * DAY)
    true = warnings.join(silences, on="device").filter(
        col("as_of").is_between(col("start_ts").dt.date(), col("end_ts").dt.date() + DAY),
        kind=WarningKind.SILENT,
    )
    false = warnings.join(true, on="index", how="anti")
    yield f"Details: false warnings, {name} fleet", false.unique(["device", "kind"]).drop("index")
    devices, nights = site.fleet.ports()["device"].n_unique(), len(site.warnings)
    shares = false.select(
        devices=devices,
        nights=nights,
        on_any_night=col("device").n_unique() / devices,
        on_one_night=pl.struct("device", "as_of").n_unique() / devices / nights,
    )
    yield f"Devices of a clean, {name} fleet that got a warning", shares


def precision(seed: int, links: int) -> Report:
    """Weekly nights, judged by the flaps that truly followed."""
    scored = {}
    for name, forms in (("clean", ()), ("dirty", FORMS)):
        fleet = Fleet(seed, links, start=START)
        site = site_of(fleet, seed, forms, days=77)
        risk = pl.concat(site.night(days, train=True)["risk"] for days in (42, 7, 7, 7, 7, 7))
        if not forms:
            yield from false_warnings(site, "failing")
        for _ in range(7):
            fleet.step()
        nights = risk.select("as_of").unique()
        flapped = (
            nights.join(fleet.flaps(), how="cross")
            .filter((col("down_ts").dt.date() - col("as_of")).is_between(0 * DAY, 6 * DAY))
            .select("as_of", "link_id", flapped=True)
            .unique()
        )
        cabled = risk.join(fleet.inventory(), on="link_id", how="semi")
        rows = cabled.join(flapped, on=["as_of", "link_id"], how="full")
        truth, risks = rows["flapped"].fill_null(False), rows["p_flap_7d"].fill_null(0)
        scored[name] = average_precision_score(truth, risks)
    scored |= {"ratio": scored["dirty"] / scored["clean"], "link_weeks_with_a_flap": len(flapped)}
    yield "Average precision at 7 days", pl.DataFrame(scored)


def repairs(seed: int, links: int) -> Report:
    """Each link for which a repair is advised is taken out, gets that one visit, and is watched."""
    fleet = Fleet(seed, 2 * links, start=START, background_repairs=False, crew=CARELESS)
    site = site_of(fleet, seed)
    first = site.night(42, train=True)
    jobs = first["recommendations"].filter(col("repair").is_in(REPAIRS))
    began, shut_or_out = fleet.today, set(jobs["link_id"])
    for link_id in jobs["link_id"]:
        fleet.apply(link_id, "quarantine")
    shut = site.night()["fleet"].filter("down")["link_id"]
    for job in jobs["link_id", "repair", "repair_device", "repair_port"].rows():
        fleet.apply(*job)
    nights, waited = [], {}
    for night in range(WATCHED_DAYS):
        nights.append(last := site.night())
        advice = last["recommendations"]
        for link_id in last["findings"].filter(kind="enable_to_verify")["link_id"]:
            fleet.apply(link_id, "enable")
        for link_id in advice.filter(col("held_by").is_null(), action=Action.RELEASE)["link_id"]:
            if link_id in shut_or_out:
                fleet.apply(link_id, "release")
                shut_or_out.remove(link_id)
                waited[link_id] = night + 1

    def of(tables: Tables, suffix: str) -> pl.DataFrame:
        return tables["risk"].select("link_id", col("cause", "reasons").name.suffix(suffix))

    faults = fleet.faults()
    standing = faults.filter(col("end_ts").is_null(), col("onset_ts").dt.date() <= began)
    visits = (
        fleet.visits()
        .filter(col("link_id").is_in(jobs["link_id"].implode()), col("ts").dt.date() >= began)
        .filter(col("link_id").is_unique())
        .join(of(first, "_before"), on="link_id")
        .join(of(last, "_after"), on="link_id")
        .with_columns(
            hour=pl.format("from {}:00", (col("ts").dt.hour() // 6 * 6).cast(str).str.zfill(2)),
            log=pl.when(col("logged_ts").is_null())
            .then(pl.lit("not logged"))
            .when(col("arrival_ts") > col("ts"))
            .then(pl.lit("logged late"))
            .otherwise(pl.lit("logged at once")),
            port=pl.when(col("link_id").is_in(shut.implode()))
            .then(pl.lit("port shut"))
            .otherwise(pl.lit("port lit")),
            released=~col("link_id").is_in(list(shut_or_out)),
            nights=col("link_id").replace_strict(waited, default=None, return_dtype=pl.Int32),
            keeps_cause=col("cause_after").eq_missing(col("cause_before")),
        )
    )
    shown = ["link_id", "ts", "action", "log", "port", "cause_before", "cause_after", "released"]
    shown.append("reasons_after")
    sick_again = faults.filter(col("end_ts").is_null() | (col("onset_ts").dt.date() > began))
    cured = visits.filter("cured").join(sick_again, on="link_id", how="anti")
    yield "Details: cured and not released", cured.remove("released")[shown]
    shares = {"links": pl.len(), "released": col("released").mean()}
    shares["median_nights"] = col("nights").median()
    yield (
        f"Cured links released within {WATCHED_DAYS} nights",
        by_groups(cured, ["hour", "log", "port"], shares),
    )

    ended = faults.filter(col("end_ts").dt.date() >= began)
    failed = visits.join(standing, on="link_id", how="semi").join(ended, on="link_id", how="anti")
    failed = failed.filter(col("cause_before") != Cause.UNKNOWN)
    true_causes = standing.group_by("link_id").agg(true_causes="cause")
    corrected = col("cause_after").is_in(col("true_causes")).fill_null(False)
    failed = failed.join(true_causes, on="link_id")
    right = (col("keeps_cause") | corrected) & ~col("released")
    yield "Details: failed and misjudged", failed.remove(right)[shown]
    shares = {"links": pl.len(), "stay_out": 1 - col("released").mean()}
    shares |= {"keep_cause": col("keeps_cause").mean()}
    shares |= {"or_get_the_true_one": (col("keeps_cause") | corrected).mean(), "both": right.mean()}
    yield f"Failed repairs after {WATCHED_DAYS} nights", by_groups(failed, ["log", "port"], shares)
    yield from false_warnings(site, "repaired")


def by_groups(rows: pl.DataFrame, columns: list[str], measures: dict[str, pl.Expr]) -> pl.DataFrame:
    groups = [rows.group_by(group=name).agg(**measures).sort("group") for name in columns]
    return pl.concat([*groups, rows.select(group=pl.lit("all"), **measures)])


PARTS = {part.__name__: part for part in (healthy, precision, repairs)}


def measure(part: str, seed: int, links: int) -> list[tuple[str, pl.DataFrame]]:
    return list(PARTS[part](seed, links))


@click.command(help=__doc__)
@click.option("--seed", default=1000)
@click.option("--small", is_flag=True, help="A quarter of the links.")
@click.option("--only", "parts", multiple=True, type=click.Choice(list(PARTS)), default=list(PARTS))
@click.option("--details", is_flag=True, help="Also list each miss.")
def main(seed: int, small: bool, parts: list[str], details: bool) -> None:
    for tables in in_parallel(measure, ((part, seed, 256 if small else 1024) for part in parts)):
        for title, table in tables:
            if details or not title.startswith("Details"):
                click.echo(f"{title}\n{table.write_csv(float_precision=3)}")


if __name__ == "__main__":
    main()
