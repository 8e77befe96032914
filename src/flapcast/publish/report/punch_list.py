"""What is left to do in a new pod, by rack: as a spreadsheet and as a page."""

from itertools import groupby
from operator import itemgetter
from pathlib import Path

import polars as pl

from flapcast.enums import Acceptance
from flapcast.policy.acceptance.verdicts import Judged, Pod
from flapcast.policy.instructions import NOT_KNOWN, rack_of
from flapcast.publish.exports import write_csv
from flapcast.publish.report.rendering import write_page
from flapcast.queries.results import Row
from flapcast.text import counted, for_file_name, natural_order

_COLUMNS = (
    *("rack", "device", "port", "link_id", "verdict", "task", "reasons"),
    *("serial", "other_end", "other_rack", "cable_label"),
)


def write_punch_list(pod: Pod, folder: Path, simulated: bool) -> tuple[Path, Path]:
    name = "punch-list" + (f"-{for_file_name(pod.name)}" if pod.name else "")
    page, sheet = folder / f"{name}.html", folder / f"{name}.csv"
    left = (_item(each) for each in pod.links if each.verdict != Acceptance.PASS)
    items = sorted(left, key=_walking_order)
    rows = [item | {"reasons": "; ".join(item["reasons"])} for item in items]
    write_csv(pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String)), sheet)
    racks = {rack: list(own) for rack, own in groupby(items, itemgetter("rack"))}
    write_page(
        "punch_list.html", page, pod=pod, racks=racks, summary=summary(pod), simulated=simulated
    )
    return page, sheet


def summary(pod: Pod) -> str:
    failed, unjudged, passed = map(pod.count, Acceptance)
    links = counted(len(pod.links), "link")
    counts = f"Of {links}: {passed:,} pass, {failed:,} fail, {unjudged:,} with too little data."
    if not (pod.first_ts and pod.last_ts):
        return f"{counts} No sample was there to judge."
    return f"{counts} The samples run from {pod.first_ts:%F %R} to {pod.last_ts:%F %R} UTC."


def _item(judged: Judged) -> Row:
    link = judged.link
    end, far = link.ends[0], next(iter(link.ends[1:]), None)
    return {
        "rack": rack_of(link, end),
        "device": end.device,
        "port": end.port,
        "link_id": link.link_id,
        "verdict": str(judged.verdict),
        "task": judged.task,
        "reasons": list(map(str, judged.reasons)),
        "serial": end.serial,
        "other_end": far and str(far),
        "other_rack": far and rack_of(link, far),
        "cable_label": link.cable_label,
    }


def _walking_order(item: Row) -> tuple[object, ...]:
    places = (natural_order(item[name]) for name in ("rack", "device", "port"))
    return item["rack"] == NOT_KNOWN, *places
