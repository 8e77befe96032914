"""Plain Parquet by table, day and shard: `<table>/<day>/<shard>-of-<shards>.parquet`."""

import glob
import hashlib
import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from flapcast.errors import RECOVERY, DamageError, UsageError
from flapcast.storage.atomic import replacing
from flapcast.storage.shards import WHOLE, Shard
from flapcast.tables.schema import COUNT, FLOAT, Table

FORMAT_VERSION = 2
"""A day may have appended files since version 2. A lake of version 1 is one that has none."""

UNDATED = "all"
"""The one partition of a table that is not kept by day."""

MERGING, NEW = ".merging", ".new"
"""The endings that keep a file out of sight while its day is resharded."""

_EXPIRED = "expired"
_CLAIMED_BY = "claims.list.element.file_id"
_ROW_GROUP = 250_000
_BATCH_BYTES = 20_000_000


@dataclass(frozen=True)
class Lake:
    root: Path
    hidden: bool = False
    """What it writes stays out of sight until `Merge.reveal`."""

    @property
    def format_file(self) -> Path:
        return self.root / "format.json"

    def create(self) -> None:
        if not self.format_file.exists():
            self._write_format()

    def migrate(self) -> None:
        """One rename, after which older releases leave the lake alone."""
        if self.format_version() < FORMAT_VERSION:
            self._write_format()

    def _write_format(self) -> None:
        with replacing(self.format_file) as draft:
            draft.write_text(json.dumps({"format_version": FORMAT_VERSION}) + "\n")

    def format_version(self) -> int:
        try:
            return int(json.loads(self.format_file.read_bytes())["format_version"])
        except (ValueError, LookupError, TypeError):
            raise DamageError(f"{self.format_file} is damaged. {RECOVERY}") from None

    def check_format(self) -> None:
        version = self.format_version() if self.format_file.exists() else FORMAT_VERSION
        if version > FORMAT_VERSION:
            raise UsageError(
                f"The lake {self.root} has format version {version}, and this Flapcast reads "
                f"up to version {FORMAT_VERSION}. Upgrade Flapcast; nothing was changed."
            )

    def glob(self, table: Table) -> Path:
        return Path(glob.escape(str(self.root)), table.name, "*", "*.parquet")

    def path(self, table: Table, partition: date | str, shard: Shard = WHOLE) -> Path:
        return self.root / table.name / str(partition) / shard.file_name

    def files(self, table: Table, partition: date | str | None = None) -> list[Path]:
        return _listed(self.root / table.name, partition, ".parquet")

    def files_of_days(self, table: Table, days: list[date]) -> list[Path]:
        return [file for day in days for file in self.files(table, day)]

    def all_files(self) -> list[Path]:
        tables = (self.root / name for name in _names(self.root))
        return [file for table in tables for file in _listed(table, None, ".parquet", MERGING)]

    def appended(self, table: Table, partition: date | str | None = None) -> list[Path]:
        """The files whose rows are in no rollup yet."""
        found = _entries(self.root / table.name, partition, ".parquet")
        return [self.root.joinpath(table.name, day, name) for day, name in found if "+" in name]

    def days(self, table: Table) -> list[date]:
        found = _entries(self.root / table.name, None, ".parquet")
        return sorted(map(date.fromisoformat, {day for day, _ in found}))

    def digests(self, tables: list[Table], days: list[date], salt: str) -> dict[date, str]:
        """For each day, one that changes with any file of the days up to it."""
        digest, by_day = hashlib.sha256(salt.encode()), {}
        for day in days:
            stats = [size_and_mtime(file) for table in tables for file in self.files(table, day)]
            digest.update(repr((day, stats)).encode())
            by_day[day] = digest.hexdigest()[:16]
        return by_day

    def metadata(self, table: Table, partition: date | str) -> dict[str, str]:
        """The metadata that an unsharded partition was written with."""
        path = self.path(table, partition)
        return pl.read_parquet_metadata(path) if path.exists() else {}

    def lacks_columns(self, table: Table) -> bool:
        """Whether some partition was written before the table gained a column."""
        for file in (self.root / table.name).glob("*/001-of-*.parquet"):
            with suppress(ValueError, OSError):  # Damage is reported by whoever reads it.
                if not _columns(file, file.stat().st_mtime_ns) >= set(table.names):
                    return True
        return False

    def scan(self, table: Table, since: date = date.min, before: date = date.max) -> pl.LazyFrame:
        files = self.files(table)
        if (since, before) != (date.min, date.max):
            files = [file for file in files if str(since) <= file.parent.name < str(before)]
        return scan_files(table, files)

    def scan_days(self, table: Table, days: list[date]) -> pl.LazyFrame:
        return scan_files(table, self.files_of_days(table, days))

    def read(self, table: Table, partition: date | str, shard: Shard = WHOLE) -> pl.DataFrame:
        path = self.path(table, partition, shard)
        return scan_files(table, [path] if path.exists() else []).collect()

    def write(
        self,
        table: Table,
        partition: date | str,
        rows: pl.DataFrame,
        shard: Shard = WHOLE,
        metadata: dict[str, str] | None = None,
    ) -> None:
        path = self.path(table, partition, shard)
        with replacing(path.with_name(path.name + NEW) if self.hidden else path) as draft:
            _write_parquet(table, rows, draft, metadata or {})

    def drop(self, table: Table, partition: date | str) -> None:
        folder = self.path(table, partition).parent
        if folder.exists():
            shutil.rmtree(folder)

    def expire(self, table: Table, day: date) -> None:
        self.path(table, day).with_name(_EXPIRED).touch()
        for file in self.files(table, day):
            file.unlink()

    def is_expired(self, table: Table, day: date | str) -> bool:
        return self.path(table, day).with_name(_EXPIRED).exists()


def size_and_mtime(file: Path) -> tuple[int, int]:
    """Changes when the file does."""
    stat = file.stat()
    return stat.st_size, stat.st_mtime_ns


def _listed(folder: Path, partition: date | str | None, *endings: str) -> list[Path]:
    return [folder.joinpath(*entry) for entry in _entries(folder, partition, *endings)]


def _entries(folder: Path, partition: date | str | None, *endings: str) -> list[tuple[str, str]]:
    """A table's files by partition and name. `Path.glob` takes several times as long."""
    return [
        (day, name)
        for day in (_names(folder) if partition is None else [str(partition)])
        for name in _names(f"{folder}/{day}")
        if name.endswith(endings)
    ]


def _names(folder: Path | str) -> list[str]:
    try:
        return sorted(entry.name for entry in os.scandir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


@lru_cache(maxsize=20_000)
def _columns(file: Path, mtime_ns: int) -> frozenset[str]:
    return frozenset(map(sys.intern, pq.read_schema(file).names))


def _write_parquet(table: Table, rows: pl.DataFrame, path: Path, metadata: dict[str, str]) -> None:
    """Readings have few digits, so they repeat as names do. Counts and means do not.

    Statistics let a reader skip rows. Raw samples are too many to keep them for every column.
    """
    repeating = [c.name for c in table.columns if c.bounds or c.dtype not in (FLOAT, COUNT)]
    columns = table.conform(rows).to_arrow()
    with pq.ParquetWriter(
        path,
        columns.schema,
        compression="zstd",
        compression_level=1,
        use_dictionary=repeating,
        write_statistics=["ts", "device", "file_id", _CLAIMED_BY]
        if table.key[-1:] == ("ts",)
        else True,
        write_batch_size=16_384,
        store_schema=False,
    ) as writer:
        writer.add_key_value_metadata(metadata)
        writer.write_table(columns, row_group_size=_ROW_GROUP)


def thinned(days: list[date], recent: int, older: int) -> list[date]:
    """So many recent days, after at most so many older ones at even steps."""
    before = days[:-recent]
    return [*before[:: len(before) // older + 1], *days[-recent:]]


def in_batches(files: list[Path]) -> list[list[Path]]:
    """Many days of a small fleet, or some shards of one day of a large one."""
    batches: dict[int, list[Path]] = {}
    for file, total in zip(files, accumulate(file.stat().st_size for file in files), strict=True):
        batches.setdefault(total // _BATCH_BYTES, []).append(file)
    return list(batches.values())


def may_have_claims(file: Path) -> bool:
    """Whether any rows were merged. Even empty, `claims` take longer to read than all the rest."""
    footer = pq.read_metadata(file)
    groups = map(footer.row_group, range(footer.num_row_groups))
    columns = (group.column(n) for group in groups for n in range(group.num_columns))
    found = [each.statistics for each in columns if each.path_in_schema == _CLAIMED_BY]
    return not found or any(each is None or each.num_values for each in found)


def count_rows(files: list[Path]) -> int:
    return sum(
        pl.scan_parquet(file, glob=False).select(pl.len()).collect().item() for file in files
    )


def scan_files(table: Table, files: list[Path]) -> pl.LazyFrame:
    """Columns that a file predates are null, so a release may add one without a migration."""
    if not files:
        return table.frame().lazy()
    return pl.scan_parquet(
        files,
        schema=table.schema,
        missing_columns="insert",
        extra_columns="ignore",
        cast_options=pl.ScanCastOptions(missing_struct_fields="insert"),
        glob=False,
        hive_partitioning=False,
    )
