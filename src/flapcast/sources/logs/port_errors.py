"""NCCL's `port error` and `port active`, which bracket an outage of the host's own adapter."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

import polars as pl

from flapcast.enums import JobError
from flapcast.sources.logs.complaints import PORT_ACTIVE
from flapcast.tables.inputs import ERROR, EVENTS
from flapcast.tables.schema import TEXT

_ECHO = timedelta(seconds=5)
"""Each process on the host logs the same fall, within this time."""
_SCHEMA = {**EVENTS.schema, "line": pl.UInt32(), "fault": TEXT}

Line = dict[str, Any]


class _Outage(NamedTuple):
    down: Line
    up: Line | None = None


def port_events(complaints: pl.DataFrame) -> pl.DataFrame:
    """Only a line with a time and an adapter gives an event."""
    changes = complaints.filter(pl.col("kind").is_in([JobError.PORT_ERROR.value, PORT_ACTIVE]))
    placed = changes.drop_nulls(["ts", "device", "port"]).rename({"message": "reason"})
    events = []
    for lines in placed.partition_by("device", "port"):
        seen = [each for own in lines.partition_by("pid") for each in _outages(own)]
        for down, up in _distinct(seen):
            events.append(down | {"state": "down", "reported_as": None if up else ERROR})
            events += [up | {"state": "up"}] if up else []
    return pl.DataFrame(events, _SCHEMA)


def _outages(lines: pl.DataFrame) -> list[_Outage]:
    """As one process saw them."""
    outages: list[_Outage] = []
    for line in lines.iter_rows(named=True):
        is_open = bool(outages) and outages[-1].up is None
        if line["kind"] == PORT_ACTIVE:
            outages[-1:] = [outages[-1]._replace(up=line)] if is_open else outages[-1:]
        elif not (is_open and line["ts"] - outages[-1].down["ts"] <= _ECHO):
            outages.append(_Outage(line))
    return outages


def _distinct(outages: list[_Outage]) -> Iterator[_Outage]:
    """Of falls that follow each other closely, those of the process that saw the most."""
    groups: list[list[_Outage]] = []
    for outage in sorted(outages, key=lambda each: (each.down["ts"], each.down["line"])):
        if not groups or outage.down["ts"] - groups[-1][-1].down["ts"] > _ECHO:
            groups.append([])
        groups[-1].append(outage)
    for group in groups:
        pids = dict.fromkeys(each.down["pid"] for each in group)
        views = ([each for each in group if each.down["pid"] == pid] for pid in pids)
        yield from max(views, key=lambda view: sum(1 + bool(each.up) for each in view))
