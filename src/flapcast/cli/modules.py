"""The commands about modules: rma and spares."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from flapcast.cli.options import days_option, output_option, to_option, workspace_option
from flapcast.cli.output import print_records, print_rows, say
from flapcast.text import counted

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace

_FEW_REPLACEMENTS = 5

log = logging.getLogger(__name__)


@click.command()
@click.argument("serials", nargs=-1, metavar="[SERIAL]...")
@click.option("--part", help="A part number, for a page about all its modules.")
@to_option
@output_option
@workspace_option
def rma(
    serials: tuple[str, ...],
    part: str | None,
    folder: Path | None,
    output: str,
    workspace: "Workspace",
) -> None:
    """Write a page of evidence for the vendor, about each module or about a part.

    It reads all that has been ingested, and says whether the fault was the module's.
    """
    from flapcast.links.loading import load_history
    from flapcast.pipeline.writing import update_rollups
    from flapcast.policy.modules.evidence import module_evidence
    from flapcast.policy.modules.failure_rates import part_evidence
    from flapcast.publish.report.rma import write_module_page, write_part_page

    if bool(serials) == bool(part):
        raise click.UsageError("Give one or more serials, or else --part.")
    update_rollups(workspace)
    history, folder = load_history(workspace), folder or workspace.reports("rma")
    simulated = workspace.simulated_mark.exists()
    if part:
        rows = [
            write_part_page(part_evidence(history, part, workspace.settings), folder, simulated)
        ]
    else:
        modules = module_evidence(history, serials, workspace.settings)
        rows = [write_module_page(module, folder, simulated) for module in modules]
    print_records(rows, output)


@click.command()
@days_option("How far ahead to look.")
@output_option
@workspace_option
def spares(days: int, output: str, workspace: "Workspace") -> None:
    """Forecast how many modules of each part will be replaced, for any cause.

    Low and high bound an 80% interval, so a stock of `high` lasts nine times in ten.
    """
    import polars as pl

    from flapcast.models.spares import ASSUMED_PER_YEAR, forecast_spares
    from flapcast.publish.database import open_results
    from flapcast.quality.freshness import warn_if_stale
    from flapcast.queries.spares import RATE_DAYS, usage_by_part

    with open_results(workspace) as results:
        run, parts = results.run, usage_by_part(results, days)
    # Beside known parts, ports that show no module and needed none are likely to be copper.
    idle = pl.col("part_number").is_null() & (pl.col("replaced") + pl.col("due") == 0)
    copper = idle & (pl.len() > 1)
    left_out, parts = parts.filter(copper), parts.remove(copper)
    columns = ("part_number", "expected", "low", "high", "installed", "due", "replaced")
    print_rows(columns, forecast_spares(parts, days).select(columns).rows(), output)
    replaced = int(parts["replaced"].sum())
    say(
        f"For {counted(days, 'day')} from {run['as_of']}{', simulated' * bool(run['simulated'])}, "
        f"by the {counted(replaced, 'replacement')} seen in the last {RATE_DAYS} days or fewer."
    )
    if replaced < _FEW_REPLACEMENTS:
        log.warning(
            "That is too few to tell this fleet's rate, so the figures rest on the modules that "
            "are due and an assumed %.0f%% a year. They may be far too low.",
            100 * ASSUMED_PER_YEAR,
        )
    if due := int(parts["due"].sum()):
        say(f"Following all the advice would take at least the {due:,} that are due.")
    if bulk := int(parts["bulk"].sum()):
        say(f"Not counted: {counted(bulk, 'sound module')} that were exchanged in bulk.")
    if ports := int(left_out["installed"].sum()):
        say(f"Not counted: {counted(ports, 'port')} without a known part number.")
    warn_if_stale(workspace, run["as_of"])
