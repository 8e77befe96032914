"""Device, port and time for files that lack them: from the path, else from flags."""

import re
from datetime import datetime
from functools import cache
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from flapcast.errors import RefusedError
from flapcast.settings.sources import PLACEHOLDER, SourceSettings
from flapcast.sources.reader import FileWarning, Item, Record, Rows, Source
from flapcast.sources.timestamps import parse_timestamp
from flapcast.tables.inputs import ALIASES
from flapcast.tables.schema import Table

_COMPRESSED = (".gz", ".bz2", ".xz")
_FLAGS = {"device": "--device", "port": "--port", "ts": "--at"}
_TIMESTAMP = r"(?:\d{4}-\d\d-\d\d|\d\d[-.]\d\d[-.]\d{4}|\d{8})[\dT_:.+ h-]*?(?:Z|UTC)?"


def parse_path(
    path: Path, settings: SourceSettings
) -> tuple[str | None, str | None, datetime | None]:
    """Device, port and time from path_pattern; None for each that it lacks or does not match."""
    if settings.path_pattern is None:
        return None, None, None
    pattern = _path_regex(settings.path_pattern)
    full = path.absolute().as_posix()
    uncompressed = full.removesuffix(path.suffix) if path.suffix in _COMPRESSED else full
    match = pattern.search(uncompressed) or pattern.search(full)
    if match is None:
        return None, None, None
    parts: dict[str, list[str]] = {"device": [], "port": [], "ts": []}
    placeholders = PLACEHOLDER.findall(settings.path_pattern)
    for (name, slash), text in zip(placeholders, match.groups(), strict=True):
        parts[name].append(unquote(text.replace(slash, "/") if slash else text))
    at = parse_timestamp(parts["ts"][-1], settings.day_first) if parts["ts"] else None
    if parts["ts"] and at is None:
        raise RefusedError(
            f"its path gives {parts['ts'][-1]!r} for {{ts}}, which is no certain time; "
            "write it like 2025-03-01T120000Z"
        )
    return next(iter(parts["device"]), None), "/".join(parts["port"]) or None, at


@cache
def _path_regex(pattern: str) -> re.Pattern[str]:
    def literal(text: str) -> str:
        return re.escape(text).replace(r"\*", "[^/]*")

    pieces = PLACEHOLDER.split(pattern.removeprefix("./").lstrip("/"))
    body = "".join(
        literal(text) + (f"({_TIMESTAMP})" if name == "ts" else "([^/]+?)")
        for text, name in zip(pieces[::3], pieces[1::3], strict=False)
    )
    return re.compile(f"(?:^|/){body}{literal(pieces[-1])}$")


def fillable(table: Table) -> list[str]:
    """The columns of a table that a path or a flag may fill."""
    return [] if table is ALIASES else [name for name in _FLAGS if name in table.required]


def with_defaults(item: Item, source: Source) -> Item:
    """Fill in the device, port and time that a row lacks, or refuse the file."""
    if isinstance(item, Record):
        missing = [name for name in fillable(item.table) if item.values.get(name) is None]
        return item._replace(values=item.values | _defaults(missing, source)) if missing else item
    if isinstance(item, Rows):
        present, schema = item.frame.collect_schema(), item.table.schema
        defaults = _defaults([name for name in fillable(item.table) if name not in present], source)
        columns = {name: pl.lit(value, schema[name]) for name, value in defaults.items()}
        return Rows(item.table, item.frame.with_columns(**columns))
    if isinstance(item, FileWarning):
        return item._replace(device=item.device or source.device, ts=item.ts or source.at)
    return item


def _defaults(names: list[str], source: Source) -> dict[str, str | datetime | None]:
    defaults = {"device": source.device, "port": source.port, "ts": source.at}
    if missing := [name for name in names if defaults[name] is None]:
        raise missing_columns_error(missing, source)
    return {name: defaults[name] for name in names}


def missing_columns_error(names: list[str], source: Source) -> RefusedError:
    columns = " or ".join("time" if name == "ts" else name for name in names)
    flags = " and ".join(_FLAGS[name] for name in names)
    placeholders = " and ".join(f"{{{name}}}" for name in names)
    pattern = source.settings.path_pattern
    if pattern and parse_path(source.path, source.settings) == (None, None, None):
        return RefusedError(
            f"gives no {columns}, and its path does not end like path_pattern {pattern!r}; "
            f"rename it, or add {flags}"
        )
    return RefusedError(
        f"gives no {columns}; add {flags}, or put {placeholders} in path_pattern "
        "under [sources] in flapcast.toml"
    )
