"""A text file by lines or blocks of them, so that its size does not decide the memory used."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl

from flapcast.enums import WarningKind
from flapcast.sources.limits import MB, check_document, check_lines
from flapcast.sources.reader import FileWarning, Source

# The first block is read twice, since the format of dates and numbers is detected from it.
FIRST_BLOCK_BYTES = MB // 4
BLOCK_BYTES = 16 * MB
BLOCKS_A_RANGE = 4
MAX_LINES_PER_ROW = 100
_TAIL_BYTES = 65_536


class ByteRange(NamedTuple):
    """`BLOCKS_A_RANGE` blocks, or the rest of the file."""

    start: int
    first_line: int


def is_one_block(source: Source) -> bool:
    return source.plain.stat().st_size <= FIRST_BLOCK_BYTES


def line_end(source: Source) -> str:
    return "\r" if "\r" in source.head and "\n" not in source.head else "\n"


def blocks(source: Source, *, quoting: bool = False) -> Iterator[bytes]:
    """Each ends in a line feed. With quoting, none ends inside a quoted cell."""
    check_lines(source.plain)
    if line_end(source) == "\r":
        check_document(source.plain.stat().st_size)
        yield source.plain.read_bytes().removeprefix(BOM_UTF8).replace(b"\r", b"\n") + b"\n"
        return
    yield from (block for _, block in _blocks_from(source, 0, quoting))


def byte_ranges(source: Source) -> list[ByteRange]:
    """A file with quoting, cut between its blocks into ranges that can be read independently."""
    ranges, line = [], 1
    for number, (start, block) in enumerate(_blocks_from(source, 0, quoting=True)):
        if number % BLOCKS_A_RANGE == 0:
            ranges.append(ByteRange(start, line))
        line += count_of("\n", block)
    return ranges


def count_of(character: str, block: bytes) -> int:
    """Several times as fast as `bytes.count`, in parts that stay in the processor's cache."""
    codes = np.frombuffer(block, np.uint8)
    parts = (codes[start : start + MB] for start in range(0, len(codes), MB))
    return sum(int(np.count_nonzero(part == ord(character))) for part in parts)


def blocks_of(source: Source, byte_range: ByteRange) -> Iterator[bytes]:
    found = _blocks_from(source, byte_range.start, quoting=True)
    return (block for _, block in islice(found, BLOCKS_A_RANGE))


def _blocks_from(source: Source, start: int, quoting: bool) -> Iterator[tuple[int, bytes]]:
    with source.plain.open("rb") as file:
        file.seek(start)
        while block := _read_whole_lines(file, BLOCK_BYTES if start else FIRST_BLOCK_BYTES):
            block = block if start else block.removeprefix(BOM_UTF8)
            if quoting and b'"' in block and block.count(b'"') % 2:
                block += _read_rest_of_cell(file)
            yield start, block if block.endswith(b"\n") else block + b"\n"
            start = file.tell()


def _read_whole_lines(file: BinaryIO, size: int) -> bytes:
    start = file.tell()
    file.seek(start + size)
    size += len(file.readline())
    file.seek(start)
    return file.read(size)


def _read_rest_of_cell(file: BinaryIO) -> bytes:
    rest = b""
    for line in islice(file, MAX_LINES_PER_ROW):
        rest += line
        if line.count(b'"') % 2:
            break
    return rest


def scan_lines(source: Source) -> pl.LazyFrame:
    """`line` and `text`. Unlike pl.scan_lines, the CSV scanner accepts invalid UTF-8."""
    check_lines(source.plain)
    return pl.scan_csv(
        source.plain.absolute(),
        glob=False,
        has_header=False,
        schema={"text": pl.String},
        separator="\x1f",
        quote_char=None,
        eol_char=line_end(source),
        encoding="utf8-lossy",
        empty_string_is_null=False,
        truncate_ragged_lines=True,
        extra_columns="ignore",
    ).with_row_index("line", offset=1)


def last_lines(source: Source) -> list[bytes]:
    """The last few. The very last is empty if the file ends in a line end."""
    with source.plain.open("rb") as file:
        start = file.seek(max(source.plain.stat().st_size - _TAIL_BYTES, 0))
        return file.read().split(line_end(source).encode())[start > 0 :] or [b""]


def unfinished_line(source: Source) -> str:
    return last_lines(source)[-1].decode(errors="replace")


def cut_line_warning(source: Source, outcome: str, device: str | None = None) -> FileWarning:
    detail = (
        f"{source.path.name} had no final line end when it was read. A last line that may be half "
        f"written {outcome}. Deliver a file only when it is whole, with its last line ended."
    )
    return FileWarning(WarningKind.CUT_LINE, device, None, detail)
