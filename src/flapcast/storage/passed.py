"""Remembering which files have passed a check, so that it is repeated only when they change."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from flapcast.storage.atomic import replacing


@contextmanager
def passed_stamps(cache: Path) -> Iterator[tuple[set[bytes], set[bytes]]]:
    """The stamps that passed last time, and a set to fill with those that pass now."""
    before, now = set(cache.read_bytes().split() if cache.exists() else ()), set[bytes]()
    yield before, now
    if now != before:
        with replacing(cache) as draft:
            draft.write_bytes(b"\n".join(sorted(now)))


def stamp_of(name: object, files: Iterable[Path], *facts: object) -> bytes:
    stats = [(stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files)]
    return hashlib.sha256(repr((name, stats, *facts)).encode()).hexdigest().encode()
