"""Compressed files, told by their first bytes."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from io import BufferedIOBase
from pathlib import Path
from tempfile import NamedTemporaryFile

from flapcast.errors import RefusedError
from flapcast.sources.limits import MB, check_expansion

SUFFIXES = (".gz", ".bz2", ".xz")
_OPENERS: dict[bytes, Callable[[Path], BufferedIOBase]] = {
    b"\x1f\x8b": gzip.GzipFile,
    b"BZh": bz2.BZ2File,
    b"\xfd7zXZ": lzma.LZMAFile,
}


def unpacked(path: Path, scratch: Path) -> Path:
    """The file itself, or its decompressed copy in scratch."""
    with path.open("rb") as file:
        start = file.read(5)
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), None)
    if opener is None:
        return path
    packed_bytes = path.stat().st_size
    with opener(path) as packed, NamedTemporaryFile(dir=scratch, delete=False) as plain:
        while chunk := _next_chunk(packed):
            plain.write(chunk)
            check_expansion(packed_bytes, plain.tell())
    return Path(plain.name)


def _next_chunk(packed: BufferedIOBase) -> bytes:
    try:
        return packed.read(MB)
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        raise RefusedError(f"is cut short or damaged ({error}); copy it again") from error
