"""Open a file, decompressing it if needed, and read it in its format."""

import bz2
import gzip
import logging
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC
from io import BufferedIOBase
from json import JSONDecodeError
from pathlib import Path
from uuid import uuid4

import polars as pl

from flapcast.errors import FlapcastError, NoRowsError, RefusedError, UsageError
from flapcast.settings.sources import SourceSettings, zone_named
from flapcast.sources.defaults import parse_path, with_defaults
from flapcast.sources.limits import MB, TOO_DEEP, check_depth, check_expansion, check_lines
from flapcast.sources.reader import Item, ReadOptions, Record, Rows, Source, Unread
from flapcast.sources.registry import detect_format

log = logging.getLogger(__name__)

_HEAD_BYTES = 65_536
_JSON_START = re.compile(r'\s*[\[{]\s*[\[{"]')
_OPENERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


def open_source(
    path: Path, options: ReadOptions, settings: SourceSettings, scratch: Path
) -> Source:
    """A compressed file is unpacked into scratch, which must outlive the rows read from it."""
    try:
        zone = zone_named(options.timezone or settings.timezone or "UTC")
    except ValueError as error:
        raise UsageError(str(error)) from None
    with _refuse_on_error("cannot be opened"):
        if path.exists() and not path.is_file():
            raise RefusedError("is not a regular file")
        plain = _decompress(path, scratch)
        with plain.open("rb") as file:
            start = file.read(_HEAD_BYTES)
        head = start.decode("utf-8-sig", errors="replace")
        # JSON may be one long line, and binary formats have no lines.
        if _JSON_START.match(head):
            check_depth(start)
        elif not head.startswith(("PAR1", "PK\x03")):
            check_lines(plain)
    device, port, at = parse_path(path, settings)
    if at := at or options.at:
        at = at.replace(tzinfo=at.tzinfo or zone).astimezone(UTC)
    device, port = device or options.device, port or options.port
    return Source(path, plain, head, options, settings, zone, device, port, at)


def read_source(source: Source) -> tuple[str, list[Item]]:
    """The name of the file's format, and what the file holds."""
    with _refuse_on_error("cannot be read"):
        format = detect_format(source)
    with _refuse_on_error(f"cannot be read as {format.name}"):
        items = [with_defaults(item, source) for item in format.read(source)]
    reasons = [item.reason for item in items if isinstance(item, Unread)]
    if not any(isinstance(item, Record | Rows) for item in items):
        problem = f"was read as {format.name} and gave no rows"
        if reasons:
            raise RefusedError(f"{problem}: {reasons[0]}")
        raise NoRowsError(f"{problem}: it holds no readings, events or links")
    return format.name, items


@contextmanager
def _refuse_on_error(problem: str) -> Iterator[None]:
    """Turn any error from a malformed file into a RefusedError, which stops only that file."""
    try:
        yield
    except FlapcastError:
        raise
    except RecursionError:
        raise RefusedError(TOO_DEEP) from None
    except JSONDecodeError as error:
        raise RefusedError(
            f"{problem}: its JSON breaks at line {error.lineno}, column {error.colno} "
            f"({error.msg}); was it cut short?"
        ) from error
    except OSError as error:
        raise RefusedError(f"{problem}: {error.strerror or error}") from error
    except (Exception, pl.exceptions.PanicException) as error:
        log.debug("A reader failed", exc_info=True)
        detail = str(error).partition("\n")[0][:200]
        raise RefusedError(f"{problem}: it is damaged or laid out otherwise ({detail})") from error


def _decompress(path: Path, scratch: Path) -> Path:
    """The file itself, or its decompressed copy in scratch. Its first bytes give the codec."""
    with path.open("rb") as file:
        start = file.read(5)
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    if opener is None:
        return path
    compressed_bytes = path.stat().st_size
    with opener(path) as compressed, (scratch / uuid4().hex).open("wb") as plain:
        while chunk := _read_chunk(compressed):
            plain.write(chunk)
            check_expansion(compressed_bytes, plain.tell())
    return Path(plain.name)


def _read_chunk(compressed: BufferedIOBase) -> bytes:
    try:
        return compressed.read(MB)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise RefusedError(f"is cut short or damaged ({error}); copy it again") from error
