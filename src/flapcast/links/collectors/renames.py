"""Ports that go on under another name, as when Ethernet1 is broken out into Ethernet1/1."""

from datetime import timedelta

import polars as pl

from flapcast.enums import WarningKind
from flapcast.links.collectors.warning import warn, when
from flapcast.tables.schema import PORT_KEY

_PARENT = pl.col("port").str.replace(r"(?:[/:]|s)\d{1,2}$", "")
_RELATIVES = (("name", "parent"), ("parent", "name"))
_ONE_POLL = timedelta(minutes=30)  # The time that a collector may take over one device.
_LONGEST_GAP = timedelta(days=2)
_RECONFIGURING = timedelta(minutes=15)

col = pl.col


def find_renames(
    seen: pl.DataFrame, events: pl.DataFrame, modules: pl.DataFrame, cabled: pl.DataFrame
) -> pl.DataFrame:
    """Each port that fell silent at `ended_ts`, with the `new_port` that began at `began_ts`.

    The new one is in no inventory, and holds the same module or is a subport or parent of the old.
    Names are resolved in all the frames.
    """
    renames = pl.concat([_in_reports(seen, modules, cabled), _in_log(events, cabled)])
    return renames.unique(PORT_KEY, keep="first", maintain_order=True)


def _in_log(events: pl.DataFrame, cabled: pl.DataFrame) -> pl.DataFrame:
    """One name goes down for good as its relative first comes up. This needs no samples on time."""
    changes = events.filter(col("state").is_in(["down", "up"]))
    ports = changes.group_by(PORT_KEY).agg(
        began_ts=col("ts").min(),
        ended_ts=col("ts").max(),
        began_up=col("state").min_by("ts") == "up",
        ended_down=col("state").max_by("ts") == "down",
    )
    ports = ports.with_columns(name="port", parent=_PARENT)
    old = ports.filter("ended_down").drop("began_ts")
    new = ports.filter("began_up").join(cabled, on=PORT_KEY, how="anti").drop("ended_ts")
    pairs = pl.concat(
        old.join(new, left_on=["device", mine], right_on=["device", theirs]).select(
            *PORT_KEY, new_port="port_right", ended_ts="ended_ts", began_ts="began_ts"
        )
        for mine, theirs in _RELATIVES
    )
    soon = (col("began_ts") - col("ended_ts")).is_between(timedelta(0), _RECONFIGURING)
    return pairs.filter(soon).sort("began_ts", "new_port")


def _in_reports(seen: pl.DataFrame, modules: pl.DataFrame, cabled: pl.DataFrame) -> pl.DataFrame:
    spans = seen.group_by(PORT_KEY).agg(
        col("first_ts").min(), col("last_ts").max(), sampled=(col("source") != "events").any()
    )
    begun_late = col("first_ts") > col("first_ts").min().over("device")
    new = spans.filter(begun_late).join(cabled, on=PORT_KEY, how="anti")
    serials = modules.select(*PORT_KEY, "serial").drop_nulls()
    old, new = (
        ports.join(serials, on=PORT_KEY, how="left").with_columns(name="port", parent=_PARENT)
        for ports in (spans.join(new, on="device", how="semi"), new)
    )
    new = new.rename({"port": "new_port", "first_ts": "began_ts", "last_ts": "new_last_ts"})
    pairs = pl.concat(
        old.join(new, left_on=["device", mine], right_on=["device", theirs]).select(
            *PORT_KEY,
            "new_port",
            "sampled",
            "first_ts",
            "began_ts",
            "new_last_ts",
            ended_ts="last_ts",
        )
        for mine, theirs in (("serial", "serial"), *_RELATIVES)
    )
    outlived = col("new_last_ts") - col("ended_ts")
    return (
        pairs.filter(
            col("began_ts") > col("first_ts"),
            (col("began_ts") - col("ended_ts")).is_between(-_ONE_POLL, _LONGEST_GAP),
            outlived > pl.when("sampled").then(_ONE_POLL).otherwise(timedelta(0)),
        )
        .sort("began_ts", "new_port")
        .select(*PORT_KEY, "new_port", "ended_ts", "began_ts")
    )


def as_maintenance(renames: pl.DataFrame) -> pl.DataFrame:
    """Changing a port's mode takes it down, which is no failure."""
    return renames.select(
        *PORT_KEY,
        start_ts=col("ended_ts") - _RECONFIGURING,
        end_ts=col("ended_ts") + _RECONFIGURING,
    )


def as_recoveries(renames: pl.DataFrame) -> pl.DataFrame:
    """No log will ever say that the old name came up, so its last outage ends as the new begins."""
    ts = pl.max_horizontal("began_ts", col("ended_ts") + timedelta(microseconds=1))
    return renames.select(*PORT_KEY, ts=ts, state=pl.lit("up"))


def rename_warnings(renames: pl.DataFrame) -> pl.DataFrame:
    return warn(
        renames,
        WarningKind.RENAMED_PORT,
        "It fell silent as {} began to report, on {}. If that is its new name, say so in an "
        "aliases table, else correct the inventory.",
        "new_port",
        when("began_ts"),
    )
