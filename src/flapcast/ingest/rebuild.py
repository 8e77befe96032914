"""The work on one shard of one partition. It may be repeated, and may run on another machine."""

import hashlib
from collections.abc import Collection, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from flapcast.ingest.merge import STORED, is_ambiguous, merge
from flapcast.ingest.rollups import ROLLUPS, Rollup
from flapcast.ingest.staged_files import StagedFile, read_in_key_order
from flapcast.storage.lake import Lake, scan_files
from flapcast.storage.ledger import Partition
from flapcast.storage.shards import Shard

Staged = Sequence[StagedFile] | None
"""The rows to add; None where only the rollup is out of date."""


class ShardJob(NamedTuple):
    lake: Lake
    partition: Partition
    leaving: Collection[int]
    versions: pl.DataFrame
    previous_day: date | None
    """The last earlier day with samples."""
    shard: Shard
    staged_files: Staged


class Rebuilt(NamedTuple):
    rows: int
    carry_digest: str = ""


def rebuild(job: ShardJob) -> Rebuilt:
    table = STORED[job.partition.table_name]
    rows = job.lake.read(table, job.partition.name, job.shard)
    if job.staged_files is not None:
        incoming = read_in_key_order(table, job.staged_files)
        rows = merge(table, rows, incoming, job.leaving, job.versions)
        job.lake.write(table, job.partition.name, rows, job.shard)
    if rollup := ROLLUPS.get(table.name):
        samples = rollup.source.conform(rows).with_columns(ambiguous=is_ambiguous(table, rows))
        return Rebuilt(len(rows), _roll_up(job, rollup, samples))
    return Rebuilt(len(rows))


def _roll_up(job: ShardJob, rollup: Rollup, samples: pl.DataFrame) -> str:
    day = date.fromisoformat(job.partition.name)
    outputs, carry = rollup.roll_up(day, samples, _carried(job, rollup))
    for table, rows in zip((*rollup.outputs, rollup.carry), (*outputs, carry), strict=True):
        job.lake.write(table, day, rows, job.shard)
    return "" if carry.is_empty() else hashlib.sha256(carry.write_csv().encode()).hexdigest()


def _carried(job: ShardJob, rollup: Rollup) -> pl.DataFrame:
    files = job.lake.files(rollup.carry, job.previous_day) if job.previous_day else []
    near = [file for file in files if job.shard.overlaps(Shard.of_file(file))]
    return job.shard.own_rows(scan_files(rollup.carry, near).collect())
