"""Adding a delivery to a large day as files of its own. The day is merged once, when it is over.

It may be repeated, and may run on another machine.
"""

from datetime import date, datetime, timedelta
from typing import NamedTuple

import polars as pl

from flapcast.ingest.merge import STORED, merge
from flapcast.ingest.staged_files import StagedFile, read_in_key_order
from flapcast.storage.lake import Lake, scan_files
from flapcast.storage.shards import Shard
from flapcast.tables.schema import midnight


class AppendJob(NamedTuple):
    lake: Lake
    table_name: str
    day: date
    versions: pl.DataFrame
    shard: Shard
    """That of the new file."""
    staged_files: list[StagedFile]


def append(job: AppendJob) -> None:
    """Pulls overlap. A row whose key is stored already is merged into the file that holds it."""
    table, lake = STORED[job.table_name], job.lake
    key = list(table.key)
    rows = read_in_key_order(table, job.staged_files)
    for file in lake.files(table, job.day):
        shard = Shard.of_file(file)
        if rows.is_empty() or shard == job.shard or not shard.overlaps(job.shard):
            continue
        late = scan_files(table, [file]).filter(pl.col("ts") >= rows["ts"].min()).select(key)
        if (held := late.collect()).is_empty():
            continue
        if len(again := rows.join(held, on=key, how="semi", nulls_equal=True)):
            merged = merge(table, lake.read(table, job.day, shard), again, (), job.versions)
            lake.write(table, job.day, merged, shard)
            rows = rows.join(held, on=key, how="anti", nulls_equal=True, maintain_order="left")
    lake.write(table, job.day, merge(table, table.frame(), rows, (), job.versions), job.shard)


def ends_the_day(day: date, stored_ts: datetime, new_ts: datetime) -> bool:
    """Whether the next delivery, if it comes at the same pace, will reach into the next day."""
    return new_ts + (new_ts - stored_ts) >= midnight(day + timedelta(days=1))
