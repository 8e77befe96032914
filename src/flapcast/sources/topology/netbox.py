"""NetBox's cables: the CSV that it exports or imports, and replies of its REST API."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import polars as pl

from flapcast.errors import RefusedError
from flapcast.sources.parsing.documents import JsonDict, as_dicts, dig, parse_json_file
from flapcast.sources.parsing.names import is_cabled
from flapcast.sources.reader import Format, Item, Source, Unread, link_record
from flapcast.sources.tabular.delimited import delimited_sheet
from flapcast.sources.tabular.header import normalize_name

_DEVICE = ("device{}", "side{}device", "side{}")
_PORT = ("termination{}", "side{}name")
_HEADER = re.compile(r"(?i)\b(?:termination[ _]a|side_a_name)(?:_type)?\b.*[,;\t]|,termination a")
_REPLY = re.compile(r'"(?:a_terminations|termination_a|connected_endpoints)"\s*:')
_NOT_A_DATA_PORT = re.compile(r"(?i)power|console|psu\d")
_PANEL = re.compile(r"(?i)(?:front|rear) ?port|circuit")


class End(NamedTuple):
    device: str
    port: str
    kind: str = ""


def _detect(source: Source) -> bool:
    if _REPLY.search(source.head):
        return True
    return bool(_HEADER.search(source.head) and delimited_sheet(source, _header_score))


def _read(source: Source) -> list[Item]:
    items = list(_from_replies(source) if _REPLY.search(source.head) else _from_table(source))
    if not items:
        raise RefusedError("lists no installed cable between two interfaces")
    return items


def _header_score(cells: Sequence[str]) -> int:
    keys = {normalize_name(cell).removesuffix("type") for cell in cells}
    return sum(all(name.format(side) in keys for side in "ab") for name in _PORT)


def _from_table(source: Source) -> Iterator[Item]:
    sheet = delimited_sheet(source, _header_score)
    keys = [normalize_name(cell) for cell in sheet.header] if sheet else []
    if not sheet or not any(name.format("a") in keys for name in _DEVICE):
        raise RefusedError(
            "has no Device A and Device B columns, which NetBox's default view leaves out; "
            "export the cables with All Data"
        )
    table = pl.concat(sheet.batches({})).select("line", "fault", *map(str, range(len(keys))))
    for line, fault, *cells in table.iter_rows():
        row = {key: (cell or "").strip() for key, cell in zip(keys, cells, strict=True)}
        if fault:
            yield Unread(line, ",".join(row.values()), fault)
        elif row.get("status", "").lower() != "planned" and row.get("type", "").lower() != "power":
            yield from _cable(line, _row_ends(row, "a"), _row_ends(row, "b"), row.get("racka"))


def _row_ends(row: dict[str, str], side: str) -> list[End]:
    def cell(*names: str) -> str:
        return next((row[key] for name in names if (key := name.format(side)) in row), "")

    # A port with a label is shown as "name (label)", and a breakout lists several ports.
    ports = [port.strip() for port in re.sub(r" \([^()]*\)", "", cell(*_PORT)).split(",")]
    devices = [device.strip() for device in cell(*_DEVICE).split(",")]
    devices = devices if len(devices) == len(ports) else [cell(*_DEVICE)] * len(ports)
    return [End(*names, cell("side{}type")) for names in zip(devices, ports, strict=True)]


def _from_replies(source: Source) -> Iterator[Item]:
    for reply in parse_json_file(source):
        if dig(reply, "next"):
            reason = "this is one page of several; fetch the next too"
            yield Unread(None, str(reply["next"]), reason)
        for row in as_dicts(dig(reply, "results") or reply):
            if "connected_endpoints" in row:  # an interface, traced through any patch panels
                if far := [_reply_end(end) for end in as_dicts(row["connected_endpoints"])]:
                    yield from _cable(None, [_reply_end(row)], far)
            elif "status" in row and dig(row, "status", "value") != "planned":
                yield from _cable(None, _reply_ends(row, "a"), _reply_ends(row, "b"))


def _reply_ends(cable: JsonDict, side: str) -> list[End]:
    if f"termination_{side}" in cable:  # before NetBox 3.3
        return [_reply_end(cable[f"termination_{side}"], cable.get(f"termination_{side}_type"))]
    ends = as_dicts(cable.get(f"{side}_terminations"))
    return [_reply_end(end.get("object"), end.get("object_type")) for end in ends]


def _reply_end(port: Any, kind: Any = "") -> End:
    return End(str(dig(port, "device", "name") or ""), str(dig(port, "name") or ""), str(kind))


def _cable(line: int | None, a: list[End], z: list[End], rack: str | None = None) -> Iterator[Item]:
    ends = [*a, *z]
    text = " -- ".join(", ".join(f"{end.device}:{end.port}" for end in side) for side in (a, z))
    if any(_NOT_A_DATA_PORT.search(end.kind + end.port) or not is_cabled(end.port) for end in ends):
        return
    if any(_PANEL.search(end.kind) for end in ends):
        reason = "it ends at a patch panel or circuit; export interfaces, which NetBox traces"
        yield Unread(line, text, reason)
    elif len(a) != len(z) or not all(end.device and end.port for end in ends):
        yield Unread(line, text, "expected a device and a port at B for each one at A")
    else:
        for near, far in zip(a, z, strict=True):
            yield link_record(line, near[:2], far[:2], rack=rack or None)


NETBOX = Format("netbox", _detect, _read)
