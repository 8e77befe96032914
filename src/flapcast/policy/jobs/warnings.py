"""What looks wrong with the jobs as they were recorded."""

from datetime import date

import polars as pl

from flapcast.enums import WarningKind
from flapcast.links.collectors.warning import SHOWN_FOR
from flapcast.policy.jobs.workload import Workload
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.schema import midnight
from flapcast.text import counted, first_few

col = pl.col


def job_warnings(workload: Workload, as_of: date) -> pl.DataFrame:
    """A job without GPUs is expected to run on hosts that the fabric does not know."""
    recent = (col("end_ts") >= midnight(as_of) - SHOWN_FOR).fill_null(True)
    jobs = workload.runs.filter(recent, col("step_id").is_null(), col("gpus") > 0)
    details = {
        WarningKind.UNKNOWN_NODES: _unknown_nodes(jobs, workload.nodes),
        WarningKind.GPUS_NOT_RECORDED: _gpus_not_recorded(jobs),
    }
    rows = (
        {"as_of": as_of, "kind": kind, "detail": text} for kind, text in details.items() if text
    )
    return DATA_WARNINGS.frame(rows)


def _unknown_nodes(jobs: pl.DataFrame, nodes: pl.DataFrame) -> str | None:
    affected = jobs.filter(col("known_nodes") < col("node_count"))
    if affected.is_empty():
        return None
    unknown = nodes.filter(col("host").is_null()).join(affected, on="hostlist", how="semi")
    wholly = affected.filter(known_nodes=0).height
    return (
        f"{counted(len(affected), 'job')} ran on nodes that match no known host, {wholly:,} of "
        f"them wholly: {first_few(unknown['node'].unique().sort())}. No link of those nodes can be "
        "blamed. Add them to a links table, or give their other names in an aliases table."
    )


def _gpus_not_recorded(jobs: pl.DataFrame) -> str | None:
    if not (count := jobs.remove("gpus_recorded").height):
        return None
    return (
        f"The GPUs of {counted(count, 'job')} are not recorded, so all the GPUs that the inventory "
        "gives their nodes are counted. In Slurm, add gres/gpu to AccountingStorageTRES."
    )
