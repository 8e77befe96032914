"""Rewriting the lake's partitions and their rollups, and expiring old raw samples."""

import hashlib
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import polars as pl

from flapcast.executor import Executor
from flapcast.ingest.merge import STORED
from flapcast.ingest.rebuild import Rebuilt, ShardJob, Staged, rebuild
from flapcast.ingest.rollups import ROLLUPS, Rollup
from flapcast.ingest.staged_files import StagedFile, split_into
from flapcast.ingest.summaries import DAY_SUMMARIES, summarise
from flapcast.storage.lake import Lake, scan_files
from flapcast.storage.ledger import Partition
from flapcast.storage.shards import WHOLE, Shard, shards_for
from flapcast.tables.inputs import DATED, INPUTS
from flapcast.text import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rewriter:
    lake: Lake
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
        for name, rollup in ROLLUPS.items():
            days = {date.fromisoformat(p.name): staged[p] for p in staged if p.table_name == name}
            if days:
                self._rewrite_days(rollup, days)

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
        shards = self._rebuild(Partition(rollup.source.name, str(day)), staged, previous_day)
        if not any(shard.rows for shard in shards):
            for table in (*rollup.outputs, rollup.carry, summary):
                self.lake.drop(table, day)
            return False
        daily = scan_files(rollup.outputs[0], self.lake.files(rollup.outputs[0], day))
        digests = "".join(shard.carry_digest for shard in shards)
        carry = digests and hashlib.sha256(digests.encode()).hexdigest()
        metadata = {"built_on": built_on, "carry": carry}
        self.lake.write(summary, day, summarise(daily), metadata=metadata)
        return True

    def _rebuild(
        self, partition: Partition, staged: Staged, previous_day: date | None
    ) -> list[Rebuilt]:
        shards = self._shards(partition, staged or ())
        staged = staged and split_into(staged, len(shards))
        job = partial(ShardJob, self.lake, partition, self.leaving, self.versions, previous_day)
        jobs = [
            job(shard, staged and [file for file in staged if shard.overlaps(file.shard)])
            for shard in shards
        ]
        rebuilt = list((self.executor if len(jobs) > 1 else map)(rebuild, jobs))
        if not any(shard.rows for shard in rebuilt):
            self.lake.drop(STORED[partition.table_name], partition.name)
        return rebuilt

    def _shards(self, partition: Partition, staged_files: Sequence[StagedFile]) -> list[Shard]:
        """A partition keeps the shards that it began with.

        A new day expects as many rows as the day before, since it may arrive bit by bit.
        """
        table = STORED[partition.table_name]
        if INPUTS[table.name] not in DATED:
            return [WHOLE]
        if files := self.lake.files(table, partition.name):
            return shards_for(Shard.of_file(files[0]).count, 1)
        previous_day = self.lake.files(table, date.fromisoformat(partition.name) - timedelta(1))
        frames = (scan_files(table, previous_day), *(file.scan() for file in staged_files))
        before, *added = (n.item() for n in pl.collect_all(f.select(pl.len()) for f in frames))
        return shards_for(max(before, sum(added)), self.shard_rows)


def expire_raw(lake: Lake, as_of: date, keep_days: int | None) -> None:
    """The rollups of an expired day are final."""
    if keep_days is None:
        return
    for table in (rollup.source for rollup in ROLLUPS.values()):
        if old := [day for day in lake.days(table) if day < as_of - timedelta(days=keep_days)]:
            log.info("Expiring %s of raw %s", counted(len(old), "day"), table.name)
        for day in old:
            lake.expire(table, day)
