"""The runs that `flapcast why` is asked about, weighed against all that is stored."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from flapcast.errors import UsageError
from flapcast.hostlists import expand
from flapcast.links.records import read_records
from flapcast.links.resolving import resolve, resolve_cabling, seen_without_samples
from flapcast.policy.jobs.blame import COMPARED_WITHIN, blame
from flapcast.policy.jobs.delays import CLOCK_SLACK_S
from flapcast.policy.jobs.exposures import length_of_flap
from flapcast.policy.jobs.hosts import host_gpus
from flapcast.policy.jobs.interruptions import suspect_links
from flapcast.policy.jobs.intervals import seconds
from flapcast.policy.jobs.rates import Rates
from flapcast.policy.jobs.runs import FAILED, MAYBE_HUNG_STATES, read_runs
from flapcast.policy.jobs.workload import place_runs
from flapcast.policy.topologies import as_links, units_and_fabric
from flapcast.storage.lake import Lake
from flapcast.storage.workspace import Workspace
from flapcast.tables.facts import FLAPS
from flapcast.tables.inputs import JOB_ERRORS, JOBS
from flapcast.tables.schema import TEXT, midnight

UNNAMED = "the job"

_ALL_TIME = datetime(9000, 1, 1, tzinfo=UTC)
_MOST_RUNS = 5
_RUNS_WITHIN = timedelta(days=7)
_OUTAGES_WITHIN = timedelta(days=7)
_AT_WITHIN = timedelta(days=1)
_SHOWN_AFTER_END = timedelta(minutes=5)
_ASSUMED_AGE = timedelta(hours=6)
_RUN = ["job_id", "start_ts", "step_id", "cluster"]

col = pl.col


@dataclass(frozen=True)
class Inquiry:
    """Each frame has the number of its `run`, and holds only the runs that were asked about."""

    runs: pl.DataFrame
    nodes: pl.DataFrame
    own_links: pl.DataFrame
    """With `z_device`, which is null where the far end is unknown."""
    later_flaps: pl.DataFrame
    """Those of its own links just after its end: an effect, or a sign of a wrong clock."""
    errors: pl.DataFrame
    exposures: pl.DataFrame
    suspects: pl.DataFrame
    """As `suspect_links` gives them."""


def find_job(lake: Lake, job_id: str, at: datetime | None) -> tuple[pl.DataFrame, int]:
    """Its last few runs that failed, else its last one, and how many others it has.

    An array's id names all its tasks. With `at`, only the run that ended nearest to then.
    """
    job_id = job_id.strip()
    by_number = lake.scan(JOBS).filter(raw_id=job_id).select("job_id").collect()["job_id"]
    parts = (col("job_id").str.starts_with(job_id + mark) for mark in "_+")
    named = pl.any_horizontal(col("job_id").is_in([job_id, *by_number]), *parts)
    runs = read_runs(lake, _ALL_TIME, named)
    if runs.is_empty():  # A Kubernetes job may be named without its namespace.
        runs = read_runs(lake, _ALL_TIME, col("job_id").str.ends_with(f"/{job_id}"))
    if runs.is_empty():
        raise UsageError(
            f"No job {job_id!r} is stored. Ingest or pull its accounting, or say when and where it "
            "ended: flapcast why --at TIME --nodes LIST."
        )
    runs = runs.sort("end_ts", "start_ts", "job_id", descending=True)
    if at:
        return _nearest(runs, job_id, at), len(runs) - 1
    last_ts = col("end_ts").max().over("cluster")
    chosen = runs.filter(FAILED).filter(col("end_ts") >= last_ts - _RUNS_WITHIN)
    if chosen.is_empty():
        chosen = runs.sort(col("state").is_in(MAYBE_HUNG_STATES).not_(), maintain_order=True).head(
            1
        )
    chosen = chosen.head(_MOST_RUNS)
    return chosen, len(runs) - len(chosen)


def _nearest(runs: pl.DataFrame, job_id: str, at: datetime) -> pl.DataFrame:
    began, over = col("start_ts") <= at + _AT_WITHIN, col("end_ts") < at - _AT_WITHIN
    then = runs.filter(began).remove(over)
    if then.is_empty():
        raise UsageError(f"Job {job_id!r} did not run on {at:%F}. Check --at, or leave it out.")
    return then.sort((col("end_ts") - at).abs(), nulls_last=True).head(1)


def described_run(at: datetime, nodes: str) -> pl.DataFrame:
    """A job that is in no table."""
    if expand(pl.Series([nodes])).is_empty():
        raise UsageError(f"{nodes!r} is no list of nodes. Write gpu[001-016] or gpu001,gpu002.")
    run = {"job_id": UNNAMED, "start_ts": at - _ASSUMED_AGE, "end_ts": at, "state": "FAILED"}
    return JOBS.frame([run | {"nodes": nodes}]).with_columns(step_id=pl.lit(None, TEXT))


def inquire(
    workspace: Workspace, asked: pl.DataFrame, rates: Rates, lasting: pl.DataFrame
) -> Inquiry:
    """It reads only the days around those runs' ends, and no samples.

    `lasting` are published flaps that may reach into those days from before them.
    """
    settings = workspace.settings
    ends = asked.select(col("end_ts").fill_null(col("start_ts"))).to_series().to_list()
    before = (max(ends) + COMPARED_WITHIN).date() + timedelta(days=1)
    since = (min(ends) - _OUTAGES_WITHIN).date()
    # Much of this work keeps only one core busy, and someone is waiting for it.
    with ThreadPoolExecutor(1) as pool:
        with_others = pool.submit(_with_others, workspace.lake, asked, ends)
        records = read_records(workspace, before, since)
        seen, modules = seen_without_samples(records)
        cabling = resolve_cabling(records, seen, modules, before)
        resolving = pool.submit(resolve, records, cabling, seen, modules)
        cabled = as_links(cabling.links.with_columns(a_serial=None))
        workload = place_runs(
            with_others.result(),
            workspace.lake.scan(JOB_ERRORS).collect(),
            cabling.links,
            host_gpus(units_and_fabric(cabled, settings.policy)[0]),
            records.aliases,
            settings,
        )
    resolved = resolving.result()
    flaps = pl.concat([_open_at(midnight(since), lasting, resolved.events), resolved.flaps])
    exposures, suspects, _ = blame(workload, flaps, settings.jobs, rates)
    is_asked = col("run") < len(asked)
    runs = workload.runs.filter(is_asked).sort("run")
    own = (
        workload.uses.join(runs["run", "hostlist"], on="hostlist")
        .join(workload.zones.links.filter(col("uplinks").is_null()), on="zone")
        .join(cabling.links["link_id", "z_device"], on="link_id")
    )
    after_end = (col("down_ts") - col("end_ts")).is_between(
        timedelta(seconds=CLOCK_SLACK_S), _SHOWN_AFTER_END, closed="right"
    )
    later = own.join(runs["run", "end_ts"], on="run").join(flaps.filter(source="log"), on="link_id")
    return Inquiry(
        runs,
        workload.nodes.join(runs["run", "hostlist"], on="hostlist"),
        own,
        later.filter(after_end).with_columns(length=length_of_flap(settings.jobs)),
        workload.errors.filter(is_asked),
        exposures.filter(is_asked),
        suspect_links(suspects.filter(is_asked), workload.runs, settings.jobs),
    )


def _with_others(lake: Lake, asked: pl.DataFrame, ends: list[datetime]) -> pl.DataFrame:
    """The runs asked about, and after them those that ran as they ended."""
    meanwhile = (
        (col("start_ts") <= end + COMPARED_WITHIN)
        & (col("end_ts") >= end - COMPARED_WITHIN).fill_null(True)
        for end in ends
    )
    others = read_runs(lake, _ALL_TIME, pl.any_horizontal(meanwhile))
    others = others.join(asked, on=_RUN, how="anti", nulls_equal=True)
    if UNNAMED in asked["job_id"]:  # It may be a stored run, which must not vouch for itself.
        others = others.remove((col("end_ts") - ends[0]).abs() < timedelta(minutes=2))
    return pl.concat([asked, others], how="diagonal")


def _open_at(start: datetime, flaps: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """One that the last night left open may have ended since."""
    back = events.filter(state="up").group_by("link_id").agg(back_ts=col("ts").min())
    return FLAPS.conform(
        flaps.filter(col("down_ts") < start, col("still_down") | (col("up_ts") >= start))
        .join(back, on="link_id", how="left")
        .with_columns(up_ts=pl.coalesce("up_ts", "back_ts"))
        .with_columns(duration_s=seconds("up_ts", "down_ts"), still_down=col("up_ts").is_null())
    )
