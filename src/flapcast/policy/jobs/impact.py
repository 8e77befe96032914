"""A night's work on jobs: what links did to them, and what is at stake on each link now."""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import NamedTuple

import polars as pl

from flapcast.executor import Executor
from flapcast.links.history import History
from flapcast.links.records import in_order_read
from flapcast.policy.jobs.blame import blame
from flapcast.policy.jobs.interruptions import as_interruptions, suspect_links
from flapcast.policy.jobs.node_risk import describe_hosts, network_hosts
from flapcast.policy.jobs.runs import read_runs
from flapcast.policy.jobs.stakes import Stake, find_stakes
from flapcast.policy.jobs.warnings import job_warnings
from flapcast.policy.jobs.workload import place_runs
from flapcast.policy.network import Network
from flapcast.storage.workspace import Workspace
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.inputs import ALIASES, JOB_ERRORS
from flapcast.tables.jobs import (
    BLAMED,
    COST_DAYS,
    INTERRUPTIONS,
    JOB_RESULTS,
    JOB_SETTINGS,
)
from flapcast.tables.schema import TEXT, midnight

col = pl.col


class Killed(NamedTuple):
    """The runs that a link has probably killed lately, the last one first."""

    job_ids: list[str]
    gpu_hours: float


@dataclass(frozen=True)
class JobImpact:
    tables: dict[str, pl.DataFrame] = field(
        default_factory=lambda: {table.name: table.frame() for table in JOB_RESULTS}
    )
    warnings: pl.DataFrame = field(default_factory=DATA_WARNINGS.frame)
    stakes: dict[str, Stake] = field(default_factory=dict)
    """By link, for those behind which a job has run lately."""
    killed: dict[str, Killed] = field(default_factory=dict)
    hosts: pl.DataFrame | None = None
    """With the links' risks, they make the `node_risk` table."""


def assess_jobs(workspace: Workspace, history: History, executor: Executor = map) -> JobImpact:
    settings, now = workspace.settings, midnight(history.as_of)
    gpus = network_hosts(Network(history, settings.policy))
    hosts = partial(describe_hosts, gpus, gpus_per_host=settings.policy.gpus_per_host)
    if (runs := read_runs(workspace.lake, now)).is_empty():
        return JobImpact(hosts=hosts(pl.DataFrame(schema={"node": TEXT, "host": TEXT})))
    errors = workspace.lake.scan(JOB_ERRORS).remove(col("ts") >= now).collect()
    aliases = in_order_read(workspace, ALIASES)
    workload = place_runs(runs, errors, history.links, gpus.drop("out"), aliases, settings)
    del runs
    suspects, rates = blame(workload, history.flaps, settings.jobs, executor=executor)[1:]
    interruptions = as_interruptions(suspect_links(suspects, workload.runs, settings.jobs))
    stakes = find_stakes(workload, history.flaps, rates, now, settings.jobs)
    recent = interruptions.filter(col("end_ts") >= now - timedelta(COST_DAYS))
    return JobImpact(
        {
            INTERRUPTIONS.name: interruptions,
            **rates._asdict(),
            JOB_SETTINGS.name: JOB_SETTINGS.frame([settings.jobs.model_dump()]),
        },
        job_warnings(workload, history.as_of),
        {link_id: Stake(*row) for link_id, *row in stakes["link_id", *Stake._fields].rows()},
        _killed(recent),
        hosts(workload.nodes.select("node", "host").drop_nulls().unique()),
    )


def _killed(interruptions: pl.DataFrame) -> dict[str, Killed]:
    by_link = (
        interruptions.filter(col("probability") >= BLAMED)
        .group_by("link_id")
        .agg(col("job_id").reverse(), col("gpu_hours_lost").sum())
    )
    return {link_id: Killed(*row) for link_id, *row in by_link.rows()}
