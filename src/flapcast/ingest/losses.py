"""Comparing the lake with the state, to find what either has lost."""

import hashlib
import sqlite3
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from flapcast.ingest.damage import UNREADABLE
from flapcast.ingest.merge import STORED, unmerged
from flapcast.ingest.partitions import interrupted_merges, merge_of
from flapcast.ingest.rollups import ROLLUPS
from flapcast.ingest.summaries import DAY_SUMMARIES
from flapcast.storage import ledger
from flapcast.storage.atomic import replacing
from flapcast.storage.lake import Lake, scan_files, size_and_mtime
from flapcast.storage.ledger import Partition
from flapcast.storage.shards import WHOLE, Shard, shards_for
from flapcast.storage.workspace import Workspace
from flapcast.tables.records import RECOMMENDATIONS_HISTORY, REJECTS, RISK_HISTORY
from flapcast.tables.schema import Table


@dataclass
class Losses:
    rows: dict[Partition, set[int]] = field(default_factory=dict)
    """The files whose rows a partition of inputs has lost."""
    rollups: dict[Partition, list[Path]] = field(default_factory=dict)
    """The missing files that derive from a day of samples."""
    unlisted: dict[int, dict[Partition, int]] = field(default_factory=lambda: defaultdict(dict))
    """The rows of each file that the lake holds and the ledger does not know."""


def find_losses(workspace: Workspace, db: sqlite3.Connection) -> Losses:
    """A partition is read only if it, or its part of the ledger, changed since it last agreed."""
    lake, losses, cache = workspace.lake, Losses(), workspace.cache / "agreed_partitions.txt"
    agreed_before, agreed = set(cache.read_bytes().split() if cache.exists() else ()), set()
    listed, known = ledger.files_by_partition(db), ledger.all_ids(db)
    found = {Partition(*file.parts[-3:-1]) for t in STORED.values() for file in lake.files(t)}
    (leaving, unfinished), interrupted = ledger.unfinished(db), interrupted_merges(lake)
    for partition in interrupted:
        if merge_of(lake, partition).lost:
            losses.rows[partition] = listed.get(partition, set()) - leaving
    for partition in sorted((found | listed.keys()) - unfinished - interrupted):
        table, expected = STORED[partition.table_name], listed.get(partition, set())
        if missing := [file for file in _rollup_files(lake, partition) if not file.exists()]:
            losses.rollups[partition] = missing
        if lake.is_expired(table, partition.name):
            continue
        if missing_shards(lake, partition):
            losses.rows[partition] = expected
        files = lake.files(table, partition.name)
        if (stamp := _stamp(partition, files, expected)) in agreed_before:
            agreed.add(stamp)
            continue
        with suppress(*UNREADABLE):  # Damage is reported by whoever needs the rows.
            held = _rows_by_file(table, files, expected)
            if lost := expected - held.keys():
                losses.rows.setdefault(partition, lost)
            for file_id in (unlisted := held.keys() - known):
                losses.unlisted[file_id][partition] = held[file_id]
            if not (lost or unlisted):
                agreed.add(stamp)
    if agreed != agreed_before:
        with replacing(cache) as draft:
            draft.write_bytes(b"\n".join(sorted(agreed)))
    return losses


def missing_shards(lake: Lake, partition: Partition) -> list[Shard]:
    table = STORED[partition.table_name]
    parts = {0, *(Shard.of_file(file).part for file in lake.appended(table, partition.name))}
    shards = [replace(each, part=part) for each in _shards(lake, partition) for part in parts]
    return [shard for shard in shards if not lake.path(table, partition.name, shard).exists()]


def missing_records(lake: Lake, db: sqlite3.Connection) -> list[Path]:
    """The rejects of stored files, and the history of published nights. No score needs them."""
    with_rejects = db.execute(
        "SELECT file_id FROM files WHERE rejects > 0 AND status NOT IN ('pending', 'leaving')"
    )
    files = [lake.path(REJECTS, str(file_id)) for (file_id,) in with_rejects]
    for (day,) in db.execute("SELECT DISTINCT as_of FROM runs WHERE status = 'published'"):
        files += [lake.path(table, day) for table in (RISK_HISTORY, RECOMMENDATIONS_HISTORY)]
    return [file for file in files if not file.exists()]


def _shards(lake: Lake, partition: Partition) -> list[Shard]:
    """As the name of any of its files, or of its rollups' files, tells."""
    for table in (STORED[partition.table_name], *_sharded_rollups(partition)):
        if files := lake.files(table, partition.name):
            return shards_for(Shard.of_file(files[0]).count, 1)
    return []


def _sharded_rollups(partition: Partition) -> tuple[Table, ...]:
    rollup = ROLLUPS.get(partition.table_name)
    return (*rollup.outputs, rollup.carry) if rollup else ()


def _rollup_files(lake: Lake, partition: Partition) -> list[Path]:
    if not (tables := _sharded_rollups(partition)):
        return []
    shards = _shards(lake, partition) or [WHOLE]
    files = [lake.path(table, partition.name, shard) for table in tables for shard in shards]
    return [*files, lake.path(DAY_SUMMARIES[partition.table_name], partition.name)]


def _stamp(partition: Partition, files: list[Path], expected: set[int]) -> bytes:
    stats = list(map(size_and_mtime, files))
    return hashlib.sha256(repr((partition, stats, sorted(expected))).encode()).hexdigest().encode()


def _rows_by_file(table: Table, files: list[Path], expected: set[int]) -> Counter[int]:
    """A merged row shows one of its files. The others are looked up only if they are missed."""
    shown = Counter(dict(scan_files(table, files).group_by("file_id").len().collect().rows()))
    if shown.keys() == expected or "file_id" in table.key:
        return shown
    held: Counter[int] = Counter()
    for file in files:
        claims = pl.col("claims").list.eval(pl.struct(pl.element().struct.field("file_id")))
        rows = scan_files(table, [file]).select("file_id", claims).collect()
        held.update(dict(unmerged(rows, []).group_by("file_id").len().rows()))
    return held
