"""`flapcast backtest`."""

from datetime import date
from typing import TYPE_CHECKING, Any

import click

from flapcast.cli.options import day, output_option, workspace_option
from flapcast.cli.output import print_rows, progress, say
from flapcast.text import counted

if TYPE_CHECKING:
    from flapcast.storage.workspace import Workspace

_HEADINGS = {
    "method": "method",
    "average_precision": "AP",
    "lead": "Flapcast ahead by",
    "average_precision_quiet": "AP quiet",
    "precision_top_20": "top 20",
    "warned_share": "warned",
    "median_lead_days": "lead days",
}
_LEGEND = """
AP: average precision for a flap within 7 days; 1 is perfect, and chance is {chance:.3f}.
ahead by: in AP, with its 95% interval from resampling the links.
quiet: links with no flap in 14 days. top 20: the share of each week's top 20 that flapped.
warned: the share of first flaps whose link was in the top 20 of the quiet ones. lead: for how long.
"""


@click.command()
@click.option("--as-of", type=day, help="Use only what was known before this day.")
@output_option
@workspace_option
def backtest(as_of: date | None, output: str, workspace: "Workspace") -> None:
    """Replay your own history: Flapcast against rules and a plain model."""
    import polars as pl

    from flapcast.links.loading import load_history
    from flapcast.models.evaluation import metrics
    from flapcast.models.evaluation.backtest import replay
    from flapcast.pipeline.training_data import without_failed_days
    from flapcast.pipeline.writing import update_rollups

    update_rollups(workspace, as_of)
    with progress("Replaying the history, week by week"):
        history = without_failed_days(workspace, load_history(workspace, as_of))
        replayed = replay(history, workspace.settings)
    shown = methods = metrics.compare(replayed)
    if output == "table":
        shown = methods.with_columns(
            lead=pl.Series(list(map(_lead, methods.iter_rows(named=True))))
        )
        shown = shown.select(*_HEADINGS).rename(_HEADINGS)
    print_rows(shown.columns, shown.iter_rows(), output)

    weekly = replayed.filter("weekly")
    failures = int(weekly["flapped_7"].sum())
    if output == "table":
        say(_LEGEND.format(chance=failures / len(weekly)))
        for days, above_p, predicted, observed in metrics.calibration(replayed).iter_rows():
            among = f" above p = {above_p}" if above_p else ""
            if predicted or observed:
                span = counted(days, "day")
                say(f"Failures within {span}{among}: {predicted:,} predicted, {observed:,} seen.")
    kind = "simulated links" if workspace.simulated_mark.exists() else "links"
    trained = weekly.filter(basis="trained")["cutoff"].n_unique()
    say(
        f"{counted(weekly['cutoff'].n_unique(), 'weekly cut-off')} ({trained} with a trained "
        f"model), on {weekly['link'].n_unique():,} of {len(history.links):,} {kind}."
    )
    say(metrics.verdict(methods, weekly.filter("flapped_7")["link"].n_unique()))


def _lead(method: dict[str, Any]) -> str | None:
    if method["lead"] is None:
        return None
    return "{lead:+.3f} ({lead_low:+.3f} to {lead_high:+.3f})".format(**method)
