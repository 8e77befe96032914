"""Rewriting the lake's partitions and their rollups, and expiring old raw samples."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from pathlib import Path

import polars as pl

from flapcast.executor import Executor, run_jobs
from flapcast.ingest.appending import AppendJob, append, ends_the_day
from flapcast.ingest.merge import STORED
from flapcast.ingest.rebuild import Rebuilt, ShardJob, Staged, rebuild
from flapcast.ingest.resharding import SplitJob, split
from flapcast.ingest.rollups import ROLLUPS, Rollup
from flapcast.ingest.staged_files import StagedFile
from flapcast.ingest.summaries import DAY_SUMMARIES, summarise
from flapcast.storage.lake import Lake, count_rows, scan_files
from flapcast.storage.ledger import Partition
from flapcast.storage.merges import Merge, interrupted
from flapcast.storage.shards import WHOLE, Shard, most_rows, shards_for
from flapcast.tables.inputs import DATED, INPUTS
from flapcast.tables.schema import Table
from flapcast.text import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rewriter:
    lake: Lake
    scratch: Path
    shard_rows: int
    versions: pl.DataFrame
    """As `Versions.ranks` gives them."""
    executor: Executor = map
    leaving: Collection[int] = ()
    """The files whose rows are taken out."""

    def rewrite(self, staged: Mapping[Partition, Staged]) -> None:
        """Add each partition's staged rows, and redo its rollups."""
        for partition in sorted(staged):
            if partition.table_name not in ROLLUPS:
                self._rebuild(partition, staged[partition], None)
                merge_of(self.lake, partition).finish()
        for name, rollup in ROLLUPS.items():
            days = {date.fromisoformat(p.name): staged[p] for p in staged if p.table_name == name}
            if days and not self._append(rollup.source, days):
                files = self.lake.appended(rollup.source)
                unmerged = {date.fromisoformat(file.parent.name): () for file in files}
                self._rewrite_days(rollup, {**unmerged, **days})

    def _append(self, table: Table, days: Mapping[date, Staged]) -> bool:
        """Only to the newest day, while it goes on, and once it is too large to rewrite."""
        (day, staged), lake = min(days.items()), self.lake
        files = lake.files(table, day)
        partition = Partition(table.name, str(day))
        if (
            self.leaving
            or len(days) > 1
            or not (staged and files)
            or merge_of(lake, partition).moving
        ):
            return False
        stored = scan_files(table, files).select(pl.len(), pl.col("ts").max())
        count, (rows, last_ts) = Shard.of_file(files[0]).count, stored.collect().row(0)
        most = most_rows(table, self.shard_rows)
        if (
            day < lake.days(table)[-1]
            or rows < most
            or sum(file.rows for file in staged) > count * most
            or ends_the_day(day, last_ts, max(file.last_ts or last_ts for file in staged))
        ):
            return False
        staged = self._split(partition, staged, count)
        part = 1 + max(Shard.of_file(file).part for file in files)
        job = partial(AppendJob, lake, table.name, day, self.versions)
        shards = (Shard(index, count, part) for index in range(count))
        run_jobs(
            self.executor,
            append,
            [job(s, [f for f in staged if s.overlaps(f.shard)]) for s in shards],
        )
        return True

    def _rewrite_days(self, rollup: Rollup, changed: Mapping[date, Staged]) -> None:
        """Redo the changed days, and each later day whose carried rows are no longer what it used.

        A day's summary is written last and names the carry it was built on, so a crash shows.
        """
        summary, first, previous_day = DAY_SUMMARIES[rollup.source.name], min(changed), None
        for day in sorted({*self.lake.days(summary), *changed}):
            if day >= first and not self.lake.is_expired(rollup.source, day):
                built_on = self.lake.metadata(summary, previous_day or date.min).get("carry", "")
                staged = changed.get(day)
                redo = day in changed or self.lake.metadata(summary, day)["built_on"] != built_on
                if redo and not self._roll_up(rollup, day, staged, previous_day, built_on):
                    continue
            previous_day = day

    def _roll_up(
        self, rollup: Rollup, day: date, staged: Staged, previous_day: date | None, built_on: str
    ) -> bool:
        """False if the day has no rows left."""
        summary = DAY_SUMMARIES[rollup.source.name]
        partition = Partition(rollup.source.name, str(day))
        shards = self._rebuild(partition, staged, previous_day)
        if not any(shard.rows for shard in shards):
            for table in (*rollup.outputs, rollup.carry, summary):
                self.lake.drop(table, day)
            return False
        daily = scan_files(rollup.outputs[0], self.lake.files(rollup.outputs[0], day))
        digests = "".join(shard.carry_digest for shard in shards)
        carry = digests and hashlib.sha256(digests.encode()).hexdigest()
        metadata = {"built_on": built_on, "carry": carry}
        self.lake.write(summary, day, summarise(daily), metadata=metadata)
        merge_of(self.lake, partition).finish()
        return True

    def _rebuild(
        self, partition: Partition, staged: Staged, previous_day: date | None
    ) -> list[Rebuilt]:
        table, lake = STORED[partition.table_name], self.lake
        rollup, shards = ROLLUPS.get(table.name), self._shards(partition, staged)
        tables = [table, *rollup.outputs, rollup.carry] if rollup else [table]
        for each in tables:
            Merge(lake, each, partition.name).drop_hidden()
        old = [f for f in lake.files(table, partition.name) if Shard.of_file(f) not in shards]
        merge = merge_of(lake, partition)
        moving = [*old, *merge.moving]
        if staged is not None or moving:
            staged = self._split(partition, [*(staged or ()), *moving], len(shards))
        # Readers go on with the old files until all the new ones are written.
        target = replace(lake, hidden=bool(moving))
        job = partial(ShardJob, target, partition, self.leaving, self.versions, previous_day)
        jobs = [
            job(shard, staged and [file for file in staged if shard.overlaps(file.shard)])
            for shard in shards
        ]
        rebuilt = run_jobs(self.executor, rebuild, jobs)
        if moving:
            merge.start(old)
            for each in tables:
                Merge(lake, each, partition.name).reveal(shards)
        if not any(shard.rows for shard in rebuilt):
            merge.finish()
            lake.drop(table, partition.name)
        return rebuilt

    def _shards(self, partition: Partition, staged: Staged) -> list[Shard]:
        """They double whenever a day outgrows them."""
        table = STORED[partition.table_name]
        if INPUTS[table.name] not in DATED:
            return [WHOLE]
        files = [*self.lake.files(table, partition.name), *merge_of(self.lake, partition).moving]
        present = max((Shard.of_file(file).count for file in files), default=1)
        rows = count_rows(files) + sum(file.rows for file in staged or ())
        return max(
            shards_for(present, 1), shards_for(rows, most_rows(table, self.shard_rows)), key=len
        )

    def _split(
        self, partition: Partition, files: Sequence[StagedFile | Path], shards: int
    ) -> list[StagedFile]:
        """The same rows, in scratch files that each lie within one of so many shards."""
        ready = [f for f in files if isinstance(f, StagedFile) and f.shard.count >= shards]
        folder = self.scratch / "split" / partition.table_name / partition.name
        jobs = [
            SplitJob(partition.table_name, file, self.leaving, shards, folder / str(number))
            for number, file in enumerate(files)
            if not isinstance(file, StagedFile) or file.shard.count < shards
        ]
        return ready + [file for parts in run_jobs(self.executor, split, jobs) for file in parts]


def merge_of(lake: Lake, partition: Partition) -> Merge:
    return Merge(lake, STORED[partition.table_name], partition.name)


def interrupted_merges(lake: Lake) -> set[Partition]:
    return {Partition(table.name, day) for table in DATED for day in interrupted(lake, table)}


def appended_days(lake: Lake) -> set[Partition]:
    return {Partition(t.name, file.parent.name) for t in DATED for file in lake.appended(t)}


def expire_raw(lake: Lake, as_of: date, keep_days: int | None) -> None:
    """The rollups of an expired day are final."""
    if keep_days is None:
        return
    for table in (rollup.source for rollup in ROLLUPS.values()):
        if old := [day for day in lake.days(table) if day < as_of - timedelta(days=keep_days)]:
            log.info("Expiring %s of raw %s", counted(len(old), "day"), table.name)
        for day in old:
            lake.expire(table, day)
