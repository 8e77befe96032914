"""The history that a model may learn from, and be judged on."""

import logging
from datetime import date, timedelta

from flapcast.links.history import History
from flapcast.quality.past_days import failed_days
from flapcast.storage.workspace import Workspace
from flapcast.text import counted

_SHOWN = 10

log = logging.getLogger(__name__)


def without_failed_days(workspace: Workspace, history: History) -> History:
    if failed := failed_days(workspace, history.as_of):
        days = counted(len(failed), "day")
        log.warning("The quality gate keeps %s out of training: %s.", days, _listed(failed))
    return history.without_days(frozenset(failed))


def _listed(failed: dict[date, str]) -> str:
    """The newest first, with successive days of one failure as a range."""
    spans: dict[date, date] = {}
    for day in sorted(failed):
        continues = failed.get(previous := day - timedelta(days=1)) == failed[day]
        spans[day] = spans.pop(previous) if continues else day
    named = [
        f"{first}{f' to {last}' if last > first else ''} ({failed[last]})"
        for last, first in reversed(spans.items())
    ]
    return ", ".join(named[:_SHOWN]) + (", and earlier ones" if named[_SHOWN:] else "")
