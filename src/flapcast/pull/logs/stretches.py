"""A stretch: the new lines of a log's file, copied out with the earlier ones that they need."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from flapcast.ingest.intake import InputFile
from flapcast.pull.logs import context
from flapcast.pull.logs.positions import Position, digest_of, first_line_of, read_before
from flapcast.pull.logs.rotation import live_path
from flapcast.sources.defaults import parse_path
from flapcast.sources.files import open_source, read_source
from flapcast.sources.limits import MB
from flapcast.sources.logs.complaints import COMPLAINT
from flapcast.sources.reader import Format, ReadOptions, Rows, Source

_CONTEXT_BYTES = 2 * MB
_LAST_SECOND_BYTES = MB // 4


class OpenLog(NamedTuple):
    source: Source
    file: BinaryIO
    """Its text, decompressed."""
    previous: Position | None
    """Of the file that it follows in the rotation."""

    def write_stretch(self, start: int, end: int, target: Path) -> None:
        new = self._lines_from(start, end)
        if start and (self._starts_in_uncertain_hour(new) or self._has_complaint(start)):
            start, new = 0, self._lines_from(0, end)
        lines = context.prompts(self.source) if start else []
        if events := context.event_lines(new):
            earlier = context.event_lines(self._lines_before(start, _CONTEXT_BYTES))
            lines += context.needed_lines(earlier, events, self.source)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as copy:
            copy.writelines(f"{line}\n".encode() for line in lines)
            self.file.seek(start)
            while block := self.file.read(min(MB, end - self.file.tell())):
                copy.write(block)

    def position_at(self, offset: int, signature: str, modified: float) -> Position:
        lines = self._lines_before(offset, _LAST_SECOND_BYTES)
        stamp = context.stamp_of(reversed(lines))
        last = context.event_lines([line for line in lines if stamp and stamp in line])
        content = (first_line_of(self.file), offset, digest_of(self.file, offset))
        return Position(signature, modified, *content, stamp, [event.text for event in last])

    def _starts_in_uncertain_hour(self, lines: list[str]) -> bool:
        first = islice((line for line in lines if context.stamp_of([line])), 1)
        return any(context.in_uncertain_hour(line, self.source) for line in first)

    def _has_complaint(self, start: int) -> bool:
        """It needs the whole log, which names its peer and its job, and may have said it before."""
        self.file.seek(start)
        while block := self.file.read(_CONTEXT_BYTES) + self.file.readline(_CONTEXT_BYTES):
            if pl.Series([block.decode(errors="replace")]).str.contains(COMPLAINT).item():
                return True
        return False

    def _lines_from(self, start: int, end: int) -> list[str]:
        self.file.seek(start)
        return _split(self.file.read(min(end - start, _CONTEXT_BYTES)))

    def _lines_before(self, end: int, most: int) -> list[str]:
        lines = _split(read_before(self.file, end, most))
        return lines[1:] if end > most else [*self._rotated_lines(), *lines]

    def _rotated_lines(self) -> list[str]:
        """The events of this file's first second that rotation left in the previous one.

        Saved captures are not rotated: where they share a second, they repeat its lines.
        """
        first_stamp = context.stamp_of(self.source.head.split("\n"))
        previous = self.previous
        if previous and previous.last_stamp == first_stamp and not context.prompts(self.source):
            return previous.last_events if previous.first_line != first_line_of(self.file) else []
        return []


def stretch_options(source: Source, format: Format) -> ReadOptions:
    """What the log's path says. A rotated file's name may no longer fit path_pattern."""
    device, port = source.device, source.port
    if source.at is None:
        live_device, live_port, _ = parse_path(live_path(source.path), source.settings)
        device, port = live_device or device, live_port or port
    return replace(source.options, format=format.name, device=device, port=port, at=source.at)


def says_nothing(stretch: InputFile) -> bool:
    """Most short stretches have no link event, and need no entry in the ledger."""
    if stretch.path.stat().st_size > _CONTEXT_BYTES:
        return False
    source = open_source(stretch.path, stretch.options, stretch.settings, stretch.path.parent)
    _, items = read_source(source)
    return all(isinstance(item, Rows) and item.frame.collect().is_empty() for item in items)


def _split(text: bytes) -> list[str]:
    return text.decode(errors="replace").split("\n")
