"""Optics and counters from a sheet of amBER or UFM telemetry."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from flapcast.errors import RefusedError
from flapcast.settings.sources import SourceSettings
from flapcast.sources.optics.alarms import ALARM_LEVELS
from flapcast.sources.optics.amber_columns import Cells, contains, find_columns, number, text
from flapcast.sources.optics.amber_lanes import has_signal, lane_columns, own_cell, with_own_lanes
from flapcast.sources.optics.amber_warnings import doubtful_power_unit, missing_lanes
from flapcast.sources.optics.quantities import NO_ERRORS_BER, OPTICAL, POWERS, PROFILE_PATTERNS
from flapcast.sources.optics.sample import COPPER
from flapcast.sources.parsing.unused import shortlist
from flapcast.sources.reader import Item, Rows, Source
from flapcast.sources.tabular.sheet import Sheet, read_sheet
from flapcast.sources.tabular.units import conversion
from flapcast.tables.inputs import COUNTERS, FEC_BINS, OPTICS
from flapcast.tables.schema import Table

_CONTEXT = {"ts", "device", "port", "ber_window_s"}


@dataclass(frozen=True)
class Layout:
    """A file's cells, and what its tool leaves unsaid."""

    cells: Cells
    lanes: list[Cells]
    power_unit: str
    usual_profile: str | None

    @property
    def counters(self) -> Cells:
        return {name: cell for name, cell in self.cells.items() if name in COUNTERS.names}

    @property
    def module(self) -> Cells:
        names = set(OPTICS.names) - {"pre_fec_ber"}
        return {name: cell for name, cell in self.cells.items() if name in names}

    @property
    def profile(self) -> pl.Expr:
        said = (text(self.cells, name) for name in ("protocol", "speed", "fec"))
        mode = pl.concat_str(said, separator=" ", ignore_nulls=True)
        patterns = PROFILE_PATTERNS.items()
        named = pl.coalesce(pl.when(mode.str.contains(p)).then(pl.lit(n)) for n, p in patterns)
        if self.usual_profile is None:
            return named
        is_other = mode.str.contains(r"(?i)nvl|^eth(?:ernet)?\b")
        return pl.when(is_other).then(named).otherwise(pl.lit(self.usual_profile))


def read_amber_sheet(sheet: Sheet, source: Source, *, from_ufm: bool) -> Iterator[Item]:
    """UFM manages InfiniBand, and may write a port's speed and FEC mode as numeric codes."""
    cells, lanes, others = find_columns(sheet.header)
    unit = source.settings.ufm_power_unit if from_ufm else None
    first = next(sheet.batches({}))
    cells |= _key_columns(cells, first, source)
    layout = Layout(cells, lanes, unit or "dBm", "infiniband" if from_ufm else None)
    has_counters = layout.counters.keys() - _CONTEXT
    has_optics = layout.module.keys() - _CONTEXT or any(lanes)
    if not has_counters and not has_optics:
        raise RefusedError("has no column of readings, such as Raw_BER, Link_Down or Cable_SN")
    if has_counters:
        yield from _read_table(COUNTERS, _counters, layout, sheet, source)
    if has_optics:
        yield from _read_table(OPTICS, _optics, layout, sheet, source)
    if lane_columns(lanes):
        start = _optical_rows(layout, first)
        yield from missing_lanes(start, source)
        if from_ufm:
            yield from doubtful_power_unit(start, cells, lanes, source)
    yield from shortlist(others)


def _key_columns(cells: Cells, first: pl.DataFrame, source: Source) -> Cells:
    """A GUID can be joined to the topology. A MAC address cannot, so the user's names win."""
    keys = {"label": text(cells, "port")}
    if "ts" in cells:  # mlxlink writes local time in the C locale: 03/31/25-12:00:00.000
        keys["ts"] = cells["ts"].str.replace(r"^(\d\d)/(\d\d)/(\d\d)-", "20$3-$1-$2 ")
    if "guid" in cells:
        digits = cells["guid"].str.to_lowercase().str.extract("^(?:0x)?([0-9a-f]{1,16})$")
        keys["device"] = pl.coalesce("0x" + digits.str.zfill(16), pl.lit(source.device, pl.String))
    elif "mac" in cells and not source.device:
        keys["device"] = cells["mac"]
    if "port" in cells:  # the label on the panel, then the chip's own number: 3/2(6)
        keys["port"] = cells["port"].str.replace(r"\(.*", "")
    if "guid" not in cells:
        keys |= _port_without_guid(cells, first, source)
    return keys


def _port_without_guid(cells: Cells, first: pl.DataFrame, source: Source) -> Cells:
    """The user's names stand for one port. Several adapters in a file all call theirs port 1."""
    names = {name: text(cells, name) for name in ("mac", "port")}
    ports = first.filter(pl.col("fault").is_null()).with_columns(**names).select(*names).unique()
    ports = ports.filter(pl.any_horizontal(pl.all().is_not_null()))
    if source.device and ports["port"].is_duplicated().any():
        return {"port": pl.coalesce(names.values())}
    return {"port": pl.lit(source.port)} if source.port and ports.height <= 1 else {}


def _is_cabled(cells: Cells) -> pl.Expr:
    """Port 65 of a Quantum-2 leads to its aggregation node, inside the chip."""
    internal = contains(cells, "port", "^65$") & ~contains(cells, "serial", r"\w{4}")
    return ~internal & ~contains(cells, "description", "Aggregation Node")


def _counters(layout: Layout, batch: pl.DataFrame) -> pl.DataFrame:
    cells, counters = layout.cells, layout.counters
    # A working link fills bin 0 within a microsecond: all zeros means that it was not measured.
    measured = pl.any_horizontal(number(cells, name) > 0 for name in FEC_BINS)
    bins = {name: pl.when(measured).then(counters[name]) for name in FEC_BINS if name in counters}
    has_data = pl.any_horizontal(contains(cells, n, r"\d") for n in counters.keys() - _CONTEXT)
    kept = batch.filter(pl.col("fault").is_not_null() | (_is_cabled(cells) & has_data))
    return kept.select("line", "fault", **counters | bins, profile=layout.profile)


def _optical_rows(layout: Layout, batch: pl.DataFrame) -> pl.DataFrame:
    """Active copper and active optical cables have one type, but only a laser draws bias."""
    cells, lanes = layout.cells, layout.lanes
    has_bias = pl.any_horizontal(number(fields, "bias_ma") > 0 for fields in lanes).fill_null(False)
    has_light = pl.any_horizontal(map(has_signal, lanes)).fill_null(False)
    is_copper = contains(cells, "medium", f"{COPPER}|unplugged")
    is_copper &= ~(contains(cells, "medium", "(?i)optic") & has_light)
    unpowered = number(cells, "voltage_v").eq_missing(0)
    rows = batch.filter(
        pl.col("fault").is_null(), _is_cabled(cells), has_bias | ~(is_copper | unpowered)
    )
    return with_own_lanes(rows, cells, lanes, layout.profile.eq_missing("infiniband"))


def _optics(layout: Layout, batch: pl.DataFrame) -> pl.DataFrame:
    faulty = batch.filter(pl.col("fault").is_not_null()).select("line", "fault")
    batch = _optical_rows(layout, batch)
    optical = [name for name in OPTICAL if any(name in fields for fields in layout.lanes)]
    frames = []
    for lane, fields in enumerate(layout.lanes, 1):
        values = fields | {name: own_cell(layout.lanes, name, lane) for name in optical}
        rows = batch.filter((pl.col("width") >= lane) | number(fields, "pre_fec_ber").is_not_null())
        frames.append(
            rows.select("line", "fault", **layout.module, **values, lane=pl.lit(str(lane)))
        )
    has_data = pl.any_horizontal(pl.exclude("line", "fault", "lane", *_CONTEXT).str.contains(r"\d"))
    rows = pl.concat(frames, how="diagonal").filter(has_data)
    rows = rows.join(batch.select("line", **_alarms(layout)), on="line")
    return pl.concat([rows, faulty], how="diagonal").sort("line", "lane")


def _alarms(layout: Layout) -> Cells:
    """The rule of `plausible_alarms`, on columns."""
    alarms = {}
    for column, (reading, side, least, most) in ALARM_LEVELS.items():
        if (name := f"{reading} {side}") in layout.cells:
            level = number(layout.cells, name)
            if reading in POWERS:
                level = conversion(reading, layout.power_unit)(level)
            low, high = (number(layout.cells, f"{reading} {end}") for end in ("low", "high"))
            is_plausible = level.is_between(least, most, "none") & (low < high).fill_null(True)
            alarms[column] = pl.when(is_plausible).then(level).cast(pl.String)
    return alarms


def _read_table(
    table: Table,
    select: Callable[[Layout, pl.DataFrame], pl.DataFrame],
    layout: Layout,
    sheet: Sheet,
    source: Source,
) -> Iterator[Item]:
    """Rename the selected cells to canonical columns, and read them like any other table."""
    names = select(layout, next(sheet.batches({})).clear()).drop("line", "fault").columns
    positions = {name: str(i) for i, name in enumerate(names)}
    renamed = sheet._replace(
        header=names,
        batches=lambda _: (select(layout, batch).rename(positions) for batch in sheet.batches({})),
        split=None,
    )
    options = replace(source.options, table=table.name)
    settings = SourceSettings(day_first=source.settings.day_first)
    converted = _convert_units(names, layout.power_unit)
    for item in read_sheet(renamed, replace(source, options=options, settings=settings)):
        yield Rows(table, item.frame.with_columns(**converted)) if isinstance(item, Rows) else item


def _convert_units(names: list[str], power_unit: str) -> Cells:
    """The heading of the voltage names no unit, but no module runs on over 100 V."""
    ber = pl.col("pre_fec_ber") if "pre_fec_ber" in names else pl.lit(None)
    volts, snr = pl.col("voltage_v"), pl.col("snr_db")
    converted = {
        "pre_fec_ber": pl.when(ber < NO_ERRORS_BER).then(0.0).otherwise(ber),
        "ber_window_s": pl.when(ber.is_not_null()).then(pl.col("ber_window_s") * 60),
        "voltage_v": pl.when(volts > 100).then(volts / 1000).otherwise(volts),
        "snr_db": pl.when(snr != 0).then(snr),
        **{name: conversion(name, power_unit)(pl.col(name)) for name in POWERS},
    }
    return {name: value for name, value in converted.items() if name in names}
