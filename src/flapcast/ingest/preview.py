"""What a file would add to the lake, worked out by the same steps in a temporary folder."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from flapcast.errors import RefusedError
from flapcast.ingest.merge import STORED, merge
from flapcast.ingest.staged_files import StagedFile, read_in_key_order
from flapcast.ingest.staging import StagingArea
from flapcast.sources.files import open_source, read_source
from flapcast.sources.reader import ReadOptions, Unused
from flapcast.storage.ledger import FileOutcome
from flapcast.storage.workspace import Workspace
from flapcast.tables.inputs import INPUTS
from flapcast.tables.records import REJECTS


@dataclass(frozen=True)
class Preview:
    format: str
    tables: dict[str, pl.DataFrame]
    rejects: pl.DataFrame
    refusal: str | None
    warnings: pl.DataFrame
    unused: list[str]

    def rows_of(self, name: str) -> pl.DataFrame:
        return self.rejects if name == REJECTS.name else self.tables.get(name, INPUTS[name].frame())


def preview(workspace: Workspace, file: Path, options: ReadOptions) -> Preview:
    outcome = FileOutcome(file, file_id=0, sha256="")
    with TemporaryDirectory() as folder:
        staging = StagingArea(Path(folder), datetime.now(UTC), workspace.settings.lake.shard_rows)
        try:
            source = open_source(file, options, workspace.settings.sources, Path(folder))
            format, items = read_source(source)
            staging.add(outcome, items, source.plain.stat().st_size)
        except RefusedError as error:
            raise RefusedError(f"{file} was refused: {error}") from error
        rejects, warnings = staging.close()
        staged = defaultdict[str, list[StagedFile]](list)
        for partition, files in staging.partitions.items():
            staged[partition.table_name] += files
        tables = {name: _merged(name, staged[name]) for name in INPUTS if staged[name]}
    unused = sorted({item.name for item in items if isinstance(item, Unused)})
    return Preview(format, tables, rejects, outcome.refusal, warnings, unused)


def _merged(name: str, staged: list[StagedFile]) -> pl.DataFrame:
    stored = STORED[name]
    incoming = read_in_key_order(stored, staged)
    rows = merge(stored, stored.frame(), incoming, leaving=())
    order = [column for column in ("ts", "device", "port", "turn") if column in rows.columns]
    return INPUTS[name].conform(rows.sort(order, maintain_order=True) if "ts" in order else rows)
