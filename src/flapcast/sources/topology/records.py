"""The rows that topology readers yield."""

from flapcast.sources.reader import Record
from flapcast.tables.inputs import ALIASES, LINKS


def link(line: int | None, a: tuple[str, str], z: tuple[str, str], **details: str | None) -> Record:
    ends = {"a_device": a[0], "a_port": a[1], "z_device": z[0], "z_port": z[1]}
    return Record(LINKS, line, ends | details)


def alias(line: int | None, other: tuple[str, str | None], meant: tuple[str, str | None]) -> Record:
    names = {"alias_device": other[0], "alias_port": other[1], "device": meant[0], "port": meant[1]}
    return Record(ALIASES, line, names)
