"""NVIDIA's amBER fields, a row per port: mlxlink's CSV, and UFM's telemetry as CSV or JSON.

A fabric's telemetry runs to millions of rows, so this reader stays in Polars.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.optics.amber_columns import KNOWN_HEADINGS
from flapcast.sources.optics.amber_rows import read_amber_sheet
from flapcast.sources.parsing.documents import as_dicts, parse_json_file
from flapcast.sources.reader import Format, Item, Source
from flapcast.sources.tabular.delimited import delimited_sheet
from flapcast.sources.tabular.header import normalize_name
from flapcast.sources.tabular.sheet import Sheet, with_line_numbers

_AMBER = re.compile(r"(?i)amber_version|mac_address.*raw_ber")
_UFM = re.compile(r"(?i)(?:node|port)_guid")
_UFM_JSON = re.compile(r'(?i)"(?:node|port)_guid"\s*:')


def _header_score(cells: Sequence[str]) -> int:
    keys = set(map(normalize_name, cells))
    has_port_id = keys & {"nodeguid", "portguid", "macaddress", "amberversion"}
    matches = len(keys & KNOWN_HEADINGS)
    return matches if has_port_id and matches > 2 else 0


def _is_table(marker: re.Pattern[str], source: Source) -> bool:
    return bool(marker.search(source.head) and delimited_sheet(source, _header_score))


def _read(source: Source, *, from_ufm: bool) -> Iterator[Item]:
    is_json = _UFM_JSON.search(source.head)
    sheet = _json_sheet(source) if is_json else delimited_sheet(source, _header_score)
    if sheet is None:
        raise RefusedError("has no header with Node_GUID and Port_Number; keep its first line")
    return read_amber_sheet(sheet, source, from_ufm=from_ufm)


def _json_sheet(source: Source) -> Sheet:
    """The streaming plugin's messages, each with its ports under `values`, or bare rows."""
    rows = [
        {normalize_name(key): str(value) for key, value in row.items() if value is not None}
        for document in parse_json_file(source)
        for message in as_dicts(document)
        for row in as_dicts(message.get("values", message))
    ]
    header = sorted({key for row in rows for key in row})
    cells = [[row.get(key) for row in rows] for key in header]
    schema = dict.fromkeys(map(str, range(len(header))), pl.String)
    return Sheet.of(header, with_line_numbers(pl.DataFrame(cells, schema, orient="col"), 1))


def _is_ufm(source: Source) -> bool:
    return bool(_UFM_JSON.search(source.head)) or _is_table(_UFM, source)


AMBER = Format("amber", partial(_is_table, _AMBER), partial(_read, from_ufm=False))
UFM = Format("ufm", _is_ufm, partial(_read, from_ufm=True))
