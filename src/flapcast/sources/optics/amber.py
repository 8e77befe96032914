"""NVIDIA's amBER fields, a row per port: mlxlink's CSV, and UFM's telemetry as CSV or JSON.

A fabric's telemetry runs to millions of rows, so this reader stays in Polars.
"""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.optics.amber_rows import KNOWN, rows_of
from flapcast.sources.parsing.documents import all_documents, objects
from flapcast.sources.reader import Format, Rows, Source
from flapcast.sources.tabular.delimited import delimited_sheet
from flapcast.sources.tabular.header import squashed
from flapcast.sources.tabular.sheet import Sheet, numbered

_AMBER = re.compile(r"(?i)amber_version|mac_address.*raw_ber")
_UFM = re.compile(r"(?i)(?:node|port)_guid")
_UFM_JSON = re.compile(r'(?i)"(?:node|port)_guid"\s*:')


def _likeness(cells: Sequence[str]) -> int:
    keys = set(map(squashed, cells))
    names_a_port = keys & {"nodeguid", "portguid", "macaddress", "amberversion"}
    known = len(keys & KNOWN)
    return known if names_a_port and known > 2 else 0


def _is_table(marker: re.Pattern[str], source: Source) -> bool:
    return bool(marker.search(source.head) and delimited_sheet(source, _likeness))


def _read(source: Source) -> Iterator[Rows]:
    is_json = _UFM_JSON.search(source.head)
    sheet = _json_sheet(source) if is_json else delimited_sheet(source, _likeness)
    if sheet is None:
        raise RefusedError("has no header with Node_GUID and Port_Number; keep its first line")
    return rows_of(sheet, source)


def _json_sheet(source: Source) -> Sheet:
    """The streaming plugin's messages, each with its ports under `values`, or bare rows."""
    rows = [
        {squashed(key): str(value) for key, value in row.items() if value is not None}
        for document in all_documents(source)
        for message in objects(document)
        for row in objects(message.get("values", message))
    ]
    header = sorted(KNOWN.intersection(key for row in rows for key in row))
    cells = {
        str(at): pl.Series([row.get(key) for row in rows], dtype=pl.String)
        for at, key in enumerate(header)
    }
    return Sheet.of(header, numbered(pl.DataFrame(cells), 1))


AMBER = Format("amber", partial(_is_table, _AMBER), _read)
UFM = Format(
    "ufm", lambda source: bool(_UFM_JSON.search(source.head)) or _is_table(_UFM, source), _read
)
