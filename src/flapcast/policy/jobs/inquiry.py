"""The runs that `flapcast why` is asked about, weighed against all that is stored."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import polars as pl

from flapcast.errors import UsageError
from flapcast.hostlists import expand
from flapcast.links.records import read_records
from flapcast.links.resolving import resolve_without_samples
from flapcast.policy.jobs.blame import COMPARED_WITHIN, blame
from flapcast.policy.jobs.interruptions import suspect_links
from flapcast.policy.jobs.rates import Rates
from flapcast.policy.jobs.runs import FAILED, MAYBE_HUNG_STATES, read_runs
from flapcast.policy.jobs.workload import place_runs
from flapcast.policy.topologies import as_links, units_and_fabric
from flapcast.storage.lake import Lake
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import JOB_ERRORS, JOBS
from flapcast.tables.schema import TEXT

UNNAMED = "the job"

_ALL_TIME = datetime(9000, 1, 1, tzinfo=UTC)
_MOST_RUNS = 5
_RUNS_WITHIN = timedelta(days=7)
_OUTAGES_WITHIN = timedelta(days=7)
_ASSUMED_AGE = timedelta(hours=6)
_RUN = ["job_id", "start_ts", "step_id", "cluster"]

col = pl.col


@dataclass(frozen=True)
class Inquiry:
    """Each frame has the number of its `run`, and holds only the runs that were asked about."""

    runs: pl.DataFrame
    nodes: pl.DataFrame
    own_links: pl.DataFrame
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
        return runs.sort((col("end_ts") - at).abs(), nulls_last=True).head(1), len(runs) - 1
    chosen = runs.filter(FAILED).filter(col("end_ts") >= col("end_ts").max() - _RUNS_WITHIN)
    if chosen.is_empty():
        chosen = runs.sort(col("state").is_in(MAYBE_HUNG_STATES).not_(), maintain_order=True).head(
            1
        )
    chosen = chosen.head(_MOST_RUNS)
    return chosen, len(runs) - len(chosen)


def described_run(at: datetime, nodes: str) -> pl.DataFrame:
    """A job that is in no table."""
    if expand(pl.Series([nodes])).is_empty():
        raise UsageError(f"{nodes!r} is no list of nodes. Write gpu[001-016] or gpu001,gpu002.")
    run = {"job_id": UNNAMED, "start_ts": at - _ASSUMED_AGE, "end_ts": at, "state": "FAILED"}
    return JOBS.frame([run | {"nodes": nodes}]).with_columns(step_id=pl.lit(None, TEXT))


def inquire(workspace: Workspace, asked: pl.DataFrame, rates: Rates) -> Inquiry:
    """It reads only the days around those runs' ends, and no samples."""
    settings, lake = workspace.settings, workspace.lake
    ends = asked.select(col("end_ts").fill_null(col("start_ts"))).to_series().to_list()
    before = (max(ends) + COMPARED_WITHIN).date() + timedelta(days=1)
    records = read_records(workspace, before, since=(min(ends) - _OUTAGES_WITHIN).date())
    resolved = resolve_without_samples(records, before)
    meanwhile = (
        (col("start_ts") <= end + COMPARED_WITHIN)
        & (col("end_ts") >= end - COMPARED_WITHIN).fill_null(True)
        for end in ends
    )
    others = read_runs(lake, _ALL_TIME, pl.any_horizontal(meanwhile))
    others = others.join(asked, on=_RUN, how="anti", nulls_equal=True)
    if UNNAMED in asked["job_id"]:  # It may be a stored run, which must not vouch for itself.
        others = others.remove((col("end_ts") - ends[0]).abs() < timedelta(minutes=2))
    cabled = as_links(resolved.links.with_columns(a_serial=None))
    workload = place_runs(
        pl.concat([asked, others], how="diagonal"),
        lake.scan(JOB_ERRORS).collect(),
        resolved.links,
        units_and_fabric(cabled, settings.policy)[0],
        records.aliases,
        settings,
    )
    exposures, suspects, _ = blame(workload, resolved.flaps, settings.jobs, rates)
    is_asked = col("run") < len(asked)
    own = workload.zones.links.filter(col("uplinks").is_null()).select("zone", "link_id")
    return Inquiry(
        workload.runs.filter(is_asked).sort("run"),
        workload.nodes.filter(is_asked),
        workload.uses.filter(is_asked).join(own, on="zone"),
        workload.errors.filter(is_asked),
        exposures.filter(is_asked),
        suspect_links(suspects.filter(is_asked), workload.runs, settings.jobs),
    )
