"""What a format's module is given, and what it yields."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import polars as pl

from flapcast.enums import WarningKind
from flapcast.settings.sources import SourceSettings
from flapcast.sources.limits import check_document
from flapcast.tables.inputs import ALIASES, LINKS
from flapcast.tables.schema import Table


@dataclass(frozen=True)
class ReadOptions:
    """The user's settings for what a file does not state itself."""

    format: str | None = None
    table: str | None = None
    device: str | None = None
    port: str | None = None
    at: datetime | None = None
    year: int | None = None
    timezone: str | None = None


@dataclass(frozen=True)
class Source:
    """One file, ready to read."""

    path: Path
    """The file as the user named it."""
    plain: Path
    """Its content, decompressed."""
    head: str
    """The start of its text, by which a format is recognised."""
    options: ReadOptions
    settings: SourceSettings
    zone: ZoneInfo
    """The zone of timestamps that have none."""
    device: str | None
    port: str | None
    at: datetime | None
    """Device, port and time from the path, else the flags; they fill what rows leave out."""

    @cached_property
    def text(self) -> str:
        check_document(self.plain.stat().st_size)
        return self.plain.read_text(encoding="utf-8-sig", errors="replace")


class Record(NamedTuple):
    """One row in canonical units, with Python values and zoned times."""

    table: Table
    line: int | None
    values: dict[str, Any]


class Rows(NamedTuple):
    """Many rows: canonical typed columns, `line`, and `fault` (why a row is bad, else null).

    `bad_cells`, if there is one, has a line for each cell that could not be read and is null.
    """

    table: Table
    frame: pl.LazyFrame


class Unread(NamedTuple):
    """Text that looked like data and was not understood."""

    line: int | None
    text: str
    reason: str


class FileWarning(NamedTuple):
    """Something that looks wrong with a collector. It becomes a row of `data_warnings`."""

    kind: WarningKind
    device: str | None
    port: str | None
    detail: str
    """One sentence, with no semicolon: what was seen, and what was done or is to be checked."""
    ts: datetime | None = None
    """The true time of the last row concerned; without one, the time of reading stands in."""


class Unused(NamedTuple):
    """Something that a file holds and no table takes, such as a metric. `inspect` lists it."""

    name: str


Item = Record | Rows | Unread | FileWarning | Unused
PortName = tuple[str, str | None]
"""A device and a port; without a port, the whole device."""


@dataclass(frozen=True)
class Format:
    name: str
    detect: Callable[[Source], bool]
    read: Callable[[Source], Iterable[Item]]
    """Raises RefusedError for a file that it cannot parse."""


def link_record(line: int | None, a: PortName, z: PortName, **details: str | None) -> Record:
    ends = {"a_device": a[0], "a_port": a[1], "z_device": z[0], "z_port": z[1]}
    return Record(LINKS, line, ends | details)


def alias_record(line: int | None, alias: PortName, target: PortName) -> Record:
    names = ("alias_device", "alias_port", "device", "port")
    return Record(ALIASES, line, dict(zip(names, (*alias, *target), strict=True)))


def joined_lines(texts: Sequence[pl.Expr]) -> pl.Expr:
    """A value of `bad_cells`: null where every text is."""
    if not texts:
        return pl.lit(None, pl.String)
    lines = pl.concat_str(texts, separator="\n", ignore_nulls=True)
    return pl.when(lines != "").then(lines)
