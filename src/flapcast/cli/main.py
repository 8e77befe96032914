"""The `flapcast` command, and how its failures reach the user."""

import atexit
import errno
import gc
import io
import logging
import os
import sqlite3
import sys
import traceback

import click

from flapcast.cli import (
    accept,
    backtest,
    demo,
    files,
    init,
    jobs,
    lookups,
    modules,
    night,
    plan,
    pull,
    tickets,
)
from flapcast.cli.output import MessageHandler
from flapcast.errors import FlapcastError

log = logging.getLogger("flapcast")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="flapcast")
def flapcast() -> None:
    """Which optical links will flap next, why, and what is safe to do about it.

    Start with `flapcast demo`, or `flapcast run FILES` on your own logs and optics readings.
    """


for command in (
    *(init.init, files.inspect, files.ingest, pull.pull, files.forget, files.repair),
    *(files.mark, files.unmark),
    *(demo.demo, night.run, night.validate, night.backfill, night.schedule, backtest.backtest),
    *(lookups.top, lookups.show, lookups.status, lookups.sql, plan.plan),
    *(jobs.why, jobs.cost, jobs.nodes),
    *(accept.accept, modules.rma, modules.spares),
    *(tickets.check_sinks, tickets.dismiss),
):
    flapcast.add_command(command)


def main() -> None:
    # Imports and a large night make millions of lasting objects. By default the collector walks
    # them all again and again, and once more at exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack some name's letters.
        sys.stdout.reconfigure(encoding="utf-8")
    log.handlers = [MessageHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False
    # Prefect would repeat each failure as a traceback. Its server still gets every line.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    try:
        flapcast(prog_name="flapcast")
    except FlapcastError as error:
        log.error("%s", error)
        sys.exit(error.exit_code)
    except Exception as error:
        log.error("%s", _explain(error))
        sys.exit(1)


def _explain(error: Exception) -> str:
    if _is_full_disk(error):
        return "The disk is full. Nothing was lost: free some space, and run the command again."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"{traceback.format_exc()}This is a fault in Flapcast. Please report the lines above."


def _is_full_disk(error: Exception) -> bool:
    """Polars and DuckDB pass on the system's words, but not its number."""
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
