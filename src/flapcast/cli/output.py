"""Data goes to standard output, and all else to standard error."""

import csv
import json
import logging
import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flapcast.text import for_spreadsheet, for_terminal, without_passwords

Row = Sequence[Any]

_PIPED_WIDTH = 10_000
_STYLES = {logging.WARNING: ("Warning: ", "yellow"), logging.ERROR: ("Error: ", "red")}

_messages = Console(stderr=True, soft_wrap=True)


class MessageHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label, style = _STYLES.get(record.levelno, ("", ""))
        say(label + without_passwords(record.getMessage()), style)


def say(text: str, style: str = "") -> None:
    _messages.print(Text(for_terminal(text), style))


@contextmanager
def progress(description: str) -> Iterator[None]:
    """A spinner on a terminal, and one line elsewhere."""
    if _messages.is_terminal:
        with _messages.status(Text(description)):
            yield
    else:
        say(f"{description}...")
        yield


def print_rows(columns: Sequence[str], rows: Iterable[Row], output: str) -> None:
    {"table": _print_table, "csv": _print_csv, "json": _print_json}[output](columns, rows)


def print_records(records: Sequence[Mapping[str, Any]], output: str) -> None:
    """One or more, each with the same keys in the same order."""
    print_rows(list(records[0]), [list(record.values()) for record in records], output)


def _print_json(columns: Sequence[str], rows: Iterable[Row]) -> None:
    records = [dict(zip(columns, map(_plain, row), strict=True)) for row in rows]
    print(json.dumps(records, indent=2, default=str))


def _print_csv(columns: Sequence[str], rows: Iterable[Row]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _print_table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(columns):
        numeric = any(type(row[index]) in (int, float, Decimal) for row in rows)
        heading = Text(for_terminal(name))
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(for_terminal(_table_cell(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH).print(table)


def _plain(value: Any) -> Any:
    """The value as JSON can hold it."""
    match value:
        case datetime() if value.tzinfo:
            return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
        case date():
            return value.isoformat()
        case float() | Decimal():
            return float(value) if math.isfinite(value) else None
        case list():
            return [_plain(each) for each in value]
        case dict():
            return {str(name): _plain(each) for name, each in value.items()}
    return value


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        return for_spreadsheet(for_terminal(value) if sys.stdout.isatty() else value)
    if isinstance(value, bool | list | dict):
        return json.dumps(_plain(value), default=str)
    return _plain(value)


def _table_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1e6 else f"{value:.6g}"
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(_plain(value))
