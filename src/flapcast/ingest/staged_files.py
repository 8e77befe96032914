"""Rows that wait in scratch files to be merged into the lake."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flapcast.storage.shards import Shard, shard_index


class StagedFile(NamedTuple):
    path: Path
    shard: Shard

    def scan(self) -> pl.LazyFrame:
        return pl.scan_ipc(self.path, glob=False, hive_partitioning=False)


def write_partitioned(
    rows: pl.LazyFrame, label: pl.Expr, shards: int, folder: Path
) -> list[tuple[str, StagedFile]]:
    """Write rows out by label and shard, in one pass and bounded memory."""
    keys = {"label": label, "shard": shard_index(shards)}
    rows.sink_ipc(pl.PartitionBy(folder, key=keys, include_key=False), mkdir=True)
    return [
        (name, StagedFile(file, Shard(int(index), shards)))
        for file in sorted(folder.glob("label=*/shard=*/*"))
        for name, index in [(key.partition("=")[2] for key in file.parts[-3:-1])]
    ]


def split_into(staged_files: Sequence[StagedFile], shards: int) -> list[StagedFile]:
    """The same rows, in pieces that each lie within one of so many shards."""
    fine = [file for file in staged_files if file.shard.count >= shards]
    if coarse := [file for file in staged_files if file.shard.count < shards]:
        rows = pl.concat((file.scan() for file in coarse), how="diagonal")
        folder = coarse[0].path.with_suffix(".split")
        fine += [file for _, file in write_partitioned(rows, pl.lit("all"), shards, folder)]
    return fine
