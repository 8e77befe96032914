"""The commands about jobs: why, cost and nodes."""

import logging
import math
import re
from datetime import date, datetime
from typing import TYPE_CHECKING

import click

from flapcast.cli.options import day, in_utc, one_of, output_option, time, workspace_option
from flapcast.cli.output import print_records, print_rows, say
from flapcast.errors import UsageError
from flapcast.text import counted, first_few

if TYPE_CHECKING:
    import polars as pl

    from flapcast.queries.results import Row
    from flapcast.storage.workspace import Workspace

log = logging.getLogger(__name__)


@click.command()
@click.argument("job", required=False)
@click.option("--at", type=time, help="When it ended; UTC unless it says. With JOB, which run.")
@click.option("--nodes", help="The hosts of a job that is not stored, such as gpu[001-016].")
@output_option
@workspace_option
def why(
    job: str | None, at: datetime | None, nodes: str | None, output: str, workspace: "Workspace"
) -> None:
    """Tell which link killed JOB, if any did.

    It reads all that has been ingested, today included, and publishes nothing. CSV and JSON give a
    row for each suspect link, or one without a link.
    """
    from flapcast.links.loading import default_as_of
    from flapcast.pipeline.writing import update_rollups
    from flapcast.policy.jobs.inquiry import described_run, find_job
    from flapcast.publish.why import answers, print_answer

    at, others = at and in_utc(at), 0
    if job and not nodes:
        runs, others = find_job(workspace.lake, job, at)
    elif at and nodes and not job:
        default_as_of(workspace)  # Refuses an empty workspace.
        runs = described_run(at, nodes)
    else:
        raise click.UsageError("Give a JOB, or else both --at and --nodes.")
    update_rollups(workspace)
    found = answers(workspace, runs)
    for answer in found:
        if output == "table":
            print_answer(answer, workspace.simulated_mark.exists())
        else:
            say(" ".join(map(str, [answer.verdict.says, *answer.verdict.gaps])))
    if output != "table":
        rows = [row for answer in found for row in answer.rows]
        print_records(rows, output)
    if others:
        say(
            f"It has {counted(others, 'other run')}. --at picks the one that ended nearest to then."
        )


@click.command()
@click.option("--from", "first", type=day, help="The first day; by default the first stored.")
@click.option("--to", "last", type=day, help="The last day, which counts too.")
@click.option(
    "--by",
    type=one_of(("link", "cause", "part", "month")),
    default="link",
    help="One row for each.",
)
@output_option
@workspace_option
def cost(
    first: date | None, last: date | None, by: str, output: str, workspace: "Workspace"
) -> None:
    """Add up the GPU-hours that flaps cost jobs, and the share that was warned of."""
    from flapcast.policy.jobs.losses import assumptions
    from flapcast.publish.database import open_results
    from flapcast.queries.cost import GROUPS, cost_by, job_settings

    first, last = first or date.min, last or date.max
    if last < first:
        raise UsageError(f"No day lies from {first} to {last}. Check their order.")
    with open_results(workspace) as results:
        run, used = results.run, job_settings(results)
        groups = cost_by(results, by, first, last)
    columns = (GROUPS[by], "gpu_hours_lost", "killed_jobs", "gpu_hours_warned", "warned_share")
    print_rows(columns, [(each[GROUPS[by]], *_figures(each)) for each in groups], output)
    if used is None:
        say("The cost is not known, as the last night had no jobs. Ingest them, and run again.")
        return
    say(_total(groups) + f" As of {run['as_of']}{', simulated' if run['simulated'] else ''}.")
    say("Each job's loss counts by the probability that a flap ended it.")
    say(assumptions(used))
    if used.model_dump() != workspace.settings.jobs.model_dump():
        log.warning("The settings under [jobs] have changed since. `flapcast run` applies them.")


def _figures(group: "Row") -> tuple[float | None, ...]:
    """Where no earlier day was scored, there was no chance to warn."""
    lost, warned = group["gpu_hours_lost"], group["gpu_hours_warned"]
    share = round(warned / lost, 3) if lost and group["scored"] else None
    return round(lost, 1), group["killed_jobs"], round(warned, 1), share


def _total(groups: "list[Row]") -> str:
    lost, warned, backfilled, unscored = (
        sum(each[f"gpu_hours_{name}"] for each in groups)
        for name in ("lost", "warned", "backfilled", "unscored")
    )
    if not lost:
        return "No flap is known to have cost a job anything in that time."
    said = f"Flaps cost {lost:,.0f} GPU-hours."
    if any(each["scored"] for each in groups):
        said += f" Flapcast had warned of {warned / lost:.0%}."
    if backfilled:
        said += f" {backfilled / warned:.0%} of that was in backfilled days, which alerted nobody."
    if unscored:
        said += (
            f" For {unscored / lost:.0%} of the loss, no day of the week before was scored; "
            "`flapcast backfill` gives those days their causes."
        )
    return said


@click.command()
@click.option(
    "--hours",
    type=click.FloatRange(0, 8760, min_open=True),
    default=24,
    show_default=True,
    help="How long the job will run.",
)
@click.option("--avoid", is_flag=True, help="Print only a hostlist, for sbatch --exclude.")
@output_option
@workspace_option
def nodes(hours: float, avoid: bool, output: str, workspace: "Workspace") -> None:
    """List hosts by the chance that one of their links flaps during a job.

    --avoid names the hosts with a link that is down, at risk, dampened or to be quarantined, as far
    as max_gpus_out_pct and min_capacity allow.
    """
    import polars as pl

    from flapcast.policy.jobs.node_risk import for_hours
    from flapcast.publish.database import open_results
    from flapcast.quality.freshness import warn_if_stale
    from flapcast.queries.nodes import nodes_with_advice
    from flapcast.tables.jobs import NODE_RISK

    if math.isnan(hours):
        raise click.BadParameter("nan is not a number of hours.", param_hint="--hours")
    with open_results(workspace) as results:
        as_of, rows = results.run["as_of"], nodes_with_advice(results)
    hosts = for_hours(pl.DataFrame(rows, {**NODE_RISK.schema, "bad": pl.Boolean}), hours)
    if avoid:
        print(_hostlist_to_avoid(hosts, workspace))
    else:
        shown = hosts.select("node", "p_flap", "link_id", "status", "out")
        print_rows(shown.columns, shown.rows(), output)
    if hosts.is_empty():
        say("No host is known. Give its links the role host, or ingest jobs, and run again.")
    warn_if_stale(workspace, as_of)


def _hostlist_to_avoid(hosts: "pl.DataFrame", workspace: "Workspace") -> str:
    from flapcast.hostlists import NAME, fold
    from flapcast.policy.jobs.node_risk import to_avoid
    from flapcast.settings.scripts import node_name

    avoided, kept = to_avoid(hosts, workspace.settings.policy)
    if len(kept):
        log.warning(
            "max_gpus_out_pct and min_capacity leave no room to avoid %s more: %s.",
            f"{len(kept):,}",
            first_few(kept["node"]),
        )
    rules = workspace.settings.scripts.slurm_nodes
    names = [
        seen or node_name(rules, host) for host, seen in avoided["node", "node_in_jobs"].rows()
    ]
    if unfit := [name for name in names if not re.fullmatch(NAME, name)]:
        log.warning(
            "No hostlist can hold %s. Rename them by slurm_nodes.", first_few(map(repr, unfit))
        )
    return fold(name for name in names if name not in unfit)
