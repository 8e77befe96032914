"""Splitting a file's rows into more shards. It may be repeated, and may run on another machine."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flapcast.ingest.merge import STORED, unmerged
from flapcast.ingest.staged_files import StagedFile, read, write_by_shard
from flapcast.storage.lake import may_have_claims, scan_files


class SplitJob(NamedTuple):
    table_name: str
    file: StagedFile | Path
    """A path is that of a lake file."""
    leaving: Collection[int]
    shards: int
    folder: Path


def split(job: SplitJob) -> list[StagedFile]:
    if isinstance(job.file, StagedFile):
        return write_by_shard(read(job.file), job.shards, job.folder)
    table = STORED[job.table_name]
    stored = scan_files(table, [job.file])
    if may_have_claims(job.file):
        rows = unmerged(stored.collect(), list(table.key))
    else:
        rows = stored.drop("claims").collect()
    rows = rows.remove(pl.col("file_id").is_in(list(job.leaving))) if job.leaving else rows
    return write_by_shard(rows, job.shards, job.folder)
