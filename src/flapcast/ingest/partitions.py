"""Rewriting the lake's partitions and the rollups that depend on them."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

import polars as pl

from flapcast.executor import Spread
from flapcast.ingest.merge import STORED
from flapcast.ingest.rebuild import Rebuilt, ShardJob, rebuild
from flapcast.ingest.rollups import ROLLUPS, Rollup
from flapcast.ingest.staged_files import Piece, split_into
from flapcast.ingest.summaries import DAY_SUMMARIES, summarise
from flapcast.storage.lake import UNDATED, Lake, scan_files
from flapcast.storage.ledger import Partition
from flapcast.storage.shards import WHOLE, Shard, shards_for


@dataclass(frozen=True)
class Rewriter:
    lake: Lake
    shard_rows: int
    spread: Spread = map
    leaving: Collection[int] = ()
    """The files whose rows are taken out."""

    def rewrite(self, staged: Mapping[Partition, Sequence[Piece]]) -> None:
        """Add each partition's staged rows, and redo its rollups."""
        for partition in sorted(staged):
            if partition.table_name not in ROLLUPS:
                self._rebuild(partition, staged[partition])
        for name, rollup in ROLLUPS.items():
            days = {date.fromisoformat(p.name): staged[p] for p in staged if p.table_name == name}
            if days:
                self._rewrite_days(rollup, days)

    def _rewrite_days(self, rollup: Rollup, changed: Mapping[date, Sequence[Piece]]) -> None:
        """Redo the changed days, and each later day whose carried rows are no longer what it used.

        A day's summary is written last and names the carry it was built on, so a crash shows.
        """
        summary, first, eve = DAY_SUMMARIES[rollup.source.name], min(changed), None
        for day in sorted({*self.lake.days(summary), *changed}):
            if day >= first and not self.lake.is_expired(rollup.source, day):
                built_on = self.lake.marks(summary, eve).get("carry", "") if eve else ""
                outdated = day in changed or self.lake.marks(summary, day)["built_on"] != built_on
                if outdated and not self._roll(rollup, day, changed.get(day), eve, built_on):
                    continue
            eve = day

    def _roll(
        self,
        rollup: Rollup,
        day: date,
        pieces: Sequence[Piece] | None,
        eve: date | None,
        built_on: str,
    ) -> bool:
        """False if the day has no rows left."""
        summary = DAY_SUMMARIES[rollup.source.name]
        shards = self._rebuild(Partition(rollup.source.name, str(day)), pieces, eve)
        if not any(shard.rows for shard in shards):
            for table in (*rollup.outputs, rollup.carry, summary):
                self.lake.drop(table, day)
            return False
        daily = scan_files(rollup.outputs[0], self.lake.files(rollup.outputs[0], day))
        digests = "".join(shard.carry_digest for shard in shards)
        marks = {
            "built_on": built_on,
            "carry": digests and hashlib.sha256(digests.encode()).hexdigest(),
        }
        self.lake.write(summary, day, summarise(daily), metadata=marks)
        return True

    def _rebuild(
        self, partition: Partition, pieces: Sequence[Piece] | None, eve: date | None = None
    ) -> list[Rebuilt]:
        shards = self._shards(partition, pieces or ())
        pieces = pieces and split_into(pieces, len(shards))
        jobs = [
            ShardJob(self.lake, partition, shard, _within(shard, pieces), self.leaving, eve)
            for shard in shards
        ]
        rebuilt = list((self.spread if len(jobs) > 1 else map)(rebuild, jobs))
        if not any(shard.rows for shard in rebuilt):
            self.lake.drop(STORED[partition.table_name], partition.name)
        return rebuilt

    def _shards(self, partition: Partition, pieces: Sequence[Piece]) -> list[Shard]:
        """A partition keeps the shards that it began with.

        A new day expects as many rows as the day before, since it may arrive bit by bit.
        """
        table = STORED[partition.table_name]
        if partition.name == UNDATED:
            return [WHOLE]
        if files := self.lake.files(table, partition.name):
            return shards_for(Shard.of_file(files[0]).count, 1)
        eve = self.lake.files(table, date.fromisoformat(partition.name) - timedelta(days=1))
        frames = (scan_files(table, eve), *(piece.scan() for piece in pieces))
        before, *added = (n.item() for n in pl.collect_all(f.select(pl.len()) for f in frames))
        return shards_for(max(before, sum(added)), self.shard_rows)


def _within(shard: Shard, pieces: Sequence[Piece] | None) -> list[Piece] | None:
    return None if pieces is None else [piece for piece in pieces if shard.overlaps(piece.shard)]
