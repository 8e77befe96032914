"""Bounds on input, far above real files, that keep a broken one from exhausting the machine."""

import re
from itertools import accumulate
from pathlib import Path

from flapcast.errors import RefusedError

MB = 1_000_000
MAX_LINE_BYTES = 4 * MB
MAX_DOCUMENT_BYTES = 500 * MB
MAX_DEPTH = 100
MAX_COLUMNS = 2000
MAX_SHEET_CELLS = 50_000_000
FREE_SHEET_CELLS, MAX_CELLS_PER_FILLED = 1_000_000, 100
# Logs and telemetry compress by 5 to 50; only a file of repeats reaches 200.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 200 * MB
TOO_DEEP = f"is nested over {MAX_DEPTH} levels deep, which is the limit"

_NON_BRACKETS = bytes(range(256)).translate(None, b"[]{}")
_STRING = re.compile(rb'"(?:[^"\\]|\\.)*+"?')


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise RefusedError(f"has over {MAX_COLUMNS:,} columns, which is the limit; export fewer")


def check_depth(json_start: bytes) -> None:
    """Removing strings is slow and seldom changes the depth, so it is done only to confirm."""
    if _depth(json_start) > MAX_DEPTH and _depth(_STRING.sub(b"", json_start)) > MAX_DEPTH:
        raise RefusedError(TOO_DEEP)


def _depth(text: bytes) -> int:
    brackets = text.translate(None, _NON_BRACKETS)
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)


def check_expansion(compressed_bytes: int, plain_bytes: int) -> None:
    if plain_bytes > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * compressed_bytes):
        raise RefusedError(
            f"expands to over {MAX_EXPANSION} times its size, which is the limit; "
            "if it is real data, unpack it first"
        )


def check_sheet(spanned: int, filled: int) -> None:
    most = min(max(FREE_SHEET_CELLS, MAX_CELLS_PER_FILLED * filled), MAX_SHEET_CELLS)
    if spanned > most:
        raise RefusedError(
            f"has a sheet whose {filled:,} values span {spanned:,} cells, over the limit of "
            f"{most:,}; clear stray cells, or save it as CSV"
        )


def check_document(size_bytes: int) -> None:
    if size_bytes > MAX_DOCUMENT_BYTES:
        raise RefusedError(
            f"is over {MAX_DOCUMENT_BYTES // MB} MB, the limit for a format that is read whole; "
            "split it, or save it as CSV or Parquet"
        )


def check_lines(path: Path) -> None:
    """Refuse overlong lines. Seeks ahead by the limit and looks back, so it reads little."""
    start, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while size - start > MAX_LINE_BYTES:
            for window_bytes in (4096, MAX_LINE_BYTES + 1):
                offset = start + MAX_LINE_BYTES + 1 - window_bytes
                file.seek(offset)
                window = file.read(window_bytes)
                if (end := max(window.rfind(b"\n"), window.rfind(b"\r"))) >= 0:
                    start = offset + end + 1
                    break
            else:
                raise RefusedError(
                    f"has a line of over {MAX_LINE_BYTES // MB} MB, which is the limit, "
                    f"from byte {start:,}; check that it is a text export"
                )
