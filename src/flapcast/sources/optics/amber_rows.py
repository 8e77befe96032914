"""Optics and counters from the columns of amBER and UFM telemetry, which share most headings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from flapcast.errors import RefusedError
from flapcast.settings.sources import SourceSettings
from flapcast.sources.optics.quantities import NO_ERRORS_BER, POWERS, PROFILE_PATTERNS
from flapcast.sources.optics.samples import COPPER
from flapcast.sources.reader import Rows, Source
from flapcast.sources.tabular.header import normalize_name
from flapcast.sources.tabular.sheet import Sheet, read_sheet
from flapcast.tables.inputs import COUNTERS, FEC_BINS, NO_LIGHT_DBM, OPTICS
from flapcast.tables.schema import Table

Cells = dict[str, pl.Expr]

# Each field's headings, without case and punctuation. The first that a file has is read.
_PORT_HEADINGS = {
    "ts": "timestamp ts",
    "guid": "nodeguid portguid",
    "mac": "macaddress",
    "port": "portnumber portnum",
    "description": "nodedescription",
    "speed": "linkspeedactive protocol",
    "fec": "activefec fecmodeactive",
    "medium": "cabletype",
    "ber_window_s": "timesincelastclearmin timesincelastclear",
    "pre_fec_ber": "totalrawber rawber",
    "link_downs": "linkdown linkdownib linkdownedcounterextended linkdownedcounter "
    "infinibandlinkdowneduerrors",
    "fec_uncorrectable": "effectiveerrors phyeffectiveerrors",
    "symbol_errors": "symbolerrors physymbolerrors symbolerrorcounterextended symbolerrorcounter "
    "infinibandsymbolerrorsuerrors",
    "retries": "plrxmitretryevents",
    **{name: f"hist{errors} hist{errors}ucount" for errors, name in enumerate(FEC_BINS)},
    "temperature_c": "moduletemperature temperature",
    "voltage_v": "modulevoltage",
    "serial": "cablesn",
    "vendor": "vendorname",
    "part_number": "cablepn",
    "firmware": "modulefwversion",
}
_LANE_HEADINGS = [
    {
        "rx_power_dbm": f"rxpowerlane{lane}",
        "tx_power_dbm": f"txpowerlane{lane}",
        "bias_ma": f"txbiaslane{lane}",
        "pre_fec_ber": f"rawberlane{lane}",
        "snr_db": f"snrmedialane{lane}",
    }
    for lane in range(8)
]
_HEADINGS = (_PORT_HEADINGS, *_LANE_HEADINGS)
KNOWN_HEADINGS = {key for fields in _HEADINGS for keys in fields.values() for key in keys.split()}
_CONTEXT = {"ts", "device", "port", "ber_window_s"}
_OPTICAL = (*POWERS, "bias_ma", "snr_db")


def _find_columns(header: Sequence[str]) -> tuple[Cells, list[Cells]]:
    """The port's cells and each lane's, as text under canonical names."""
    keys = [normalize_name(heading) for heading in header]

    def present(fields: dict[str, str]) -> Cells:
        return {
            name: pl.col(str(keys.index(found[0]))).str.strip_chars(" \0")
            for name, headings in fields.items()
            if (found := [key for key in headings.split() if key in keys])
        }

    return present(_PORT_HEADINGS), [present(lane) for lane in _LANE_HEADINGS]


def _contains(cells: Cells, name: str, pattern: str) -> pl.Expr:
    return cells[name].str.contains(pattern).fill_null(False) if name in cells else pl.lit(False)


def _number(cells: Cells, name: str) -> pl.Expr:
    cell = cells.get(name, pl.lit(None, pl.String))
    return cell.str.replace(",", ".").cast(pl.Float64, strict=False)


def read_amber_sheet(sheet: Sheet, source: Source) -> Iterator[Rows]:
    cells, lanes = _find_columns(sheet.header)
    cells |= _key_columns(cells, source)
    counters = {name: cell for name, cell in cells.items() if name in COUNTERS.names}
    module = {n: cell for n, cell in cells.items() if n in OPTICS.names and n != "pre_fec_ber"}
    has_counters, has_optics = counters.keys() - _CONTEXT, module.keys() - _CONTEXT or any(lanes)
    if not has_counters and not has_optics:
        raise RefusedError("has no column of readings, such as Raw_BER, Link_Down or Cable_SN")
    if has_counters:
        yield _read_table(COUNTERS, partial(_counters, cells, counters), sheet, source)
    if has_optics:
        yield _read_table(OPTICS, partial(_optics, cells, module, lanes), sheet, source)


def _key_columns(cells: Cells, source: Source) -> Cells:
    """A GUID can be joined to the topology. A MAC address cannot, so the user's names win."""
    keys = {}
    if "ts" in cells:  # mlxlink writes local time in the C locale: 03/31/25-12:00:00.000
        keys["ts"] = cells["ts"].str.replace(r"^(\d\d)/(\d\d)/(\d\d)-", "20$3-$1-$2 ")
    if "guid" in cells:
        digits = cells["guid"].str.to_lowercase().str.extract("^(?:0x)?([0-9a-f]{1,16})$")
        keys["device"] = pl.coalesce("0x" + digits.str.zfill(16), pl.lit(source.device, pl.String))
    elif "mac" in cells and not source.device:
        keys["device"] = cells["mac"]
    if source.port and "guid" not in cells:
        keys["port"] = pl.lit(source.port)
    elif "port" in cells:  # the label on the panel, then the chip's own number: 3/2(6)
        keys["port"] = cells["port"].str.replace(r"\(.*", "")
    return keys


def _is_cabled(cells: Cells) -> pl.Expr:
    """Port 65 of a Quantum-2 leads to its aggregation node, inside the chip."""
    internal = _contains(cells, "port", "^65$") & ~_contains(cells, "serial", r"\w{4}")
    return ~internal & ~_contains(cells, "description", "Aggregation Node")


def _counters(cells: Cells, counters: Cells, batch: pl.DataFrame) -> pl.DataFrame:
    matches = {
        name: _contains(cells, "speed", pattern) | _contains(cells, "fec", pattern)
        for name, pattern in PROFILE_PATTERNS.items()
    }
    profile = pl.coalesce(pl.when(match).then(pl.lit(name)) for name, match in matches.items())
    # A working link fills bin 0 within a microsecond: all zeros means that it was not measured.
    measured = pl.any_horizontal(_number(cells, name) > 0 for name in FEC_BINS)
    bins = {name: pl.when(measured).then(counters[name]) for name in FEC_BINS if name in counters}
    readings = counters.keys() - _CONTEXT
    has_data = pl.any_horizontal(_contains(cells, name, r"\d") for name in readings)
    kept = batch.filter(pl.col("fault").is_not_null() | (_is_cabled(cells) & has_data))
    return kept.select("line", "fault", **counters | bins, profile=profile)


def _optics(cells: Cells, module: Cells, lanes: list[Cells], batch: pl.DataFrame) -> pl.DataFrame:
    unpowered = _number(cells, "voltage_v").eq_missing(0)
    optical = _is_cabled(cells) & ~_contains(cells, "medium", f"{COPPER}|unplugged") & ~unpowered
    faulty = batch.filter(pl.col("fault").is_not_null()).select("line", "fault")
    batch = batch.filter(pl.col("fault").is_null(), optical).with_columns(width=_lane_count(lanes))
    frames = []
    for lane, fields in enumerate(lanes, 1):
        exists = pl.col("width") >= lane
        values = {n: pl.when(exists).then(v) if n in _OPTICAL else v for n, v in fields.items()}
        rows = batch.filter(exists | _number(fields, "pre_fec_ber").is_not_null())
        frames.append(rows.select("line", "fault", **module, **values, lane=pl.lit(str(lane))))
    has_data = pl.any_horizontal(pl.exclude("line", "fault", "lane", *_CONTEXT).str.contains(r"\d"))
    rows = pl.concat(frames, how="diagonal").filter(has_data)
    return pl.concat([rows, faulty], how="diagonal").sort("line", "lane")


def _lane_count(lanes: list[Cells]) -> pl.Expr:
    """The module's optical lanes: 1, 2, 4 or 8. Columns beyond them hold 0, -40 or N/A."""

    def last_lane(in_use: Callable[[Cells], pl.Expr]) -> pl.Expr:
        return pl.max_horizontal(pl.when(in_use(lane)).then(n) for n, lane in enumerate(lanes, 1))

    def has_signal(fields: Cells) -> pl.Expr:
        values = [_number(fields, name) for name in _OPTICAL]
        return pl.any_horizontal((value != 0) & (value > NO_LIGHT_DBM) for value in values)

    last_with_ber = last_lane(lambda fields: _number(fields, "pre_fec_ber").is_not_null())
    return 2 ** pl.coalesce(last_lane(has_signal), last_with_ber, 1).log(2).ceil()


def _read_table(
    table: Table, select: Callable[[pl.DataFrame], pl.DataFrame], sheet: Sheet, source: Source
) -> Rows:
    """Rename the selected cells to canonical columns, and read them like any other table."""
    names = select(next(sheet.batches({})).clear()).drop("line", "fault").columns
    positions = {name: str(i) for i, name in enumerate(names)}
    renamed = sheet._replace(
        header=names, batches=lambda _: (select(b).rename(positions) for b in sheet.batches({}))
    )
    options = replace(source.options, table=table.name)
    settings = SourceSettings(day_first=source.settings.day_first)
    (rows,) = read_sheet(renamed, replace(source, options=options, settings=settings))
    return Rows(table, rows.frame.with_columns(**_convert_units(names)))


def _convert_units(names: list[str]) -> Cells:
    """The heading of the voltage names no unit, but no module runs on over 100 V."""
    ber = pl.col("pre_fec_ber") if "pre_fec_ber" in names else pl.lit(None)
    volts, snr = pl.col("voltage_v"), pl.col("snr_db")
    converted = {
        "pre_fec_ber": pl.when(ber < NO_ERRORS_BER).then(0.0).otherwise(ber),
        "ber_window_s": pl.when(ber.is_not_null()).then(pl.col("ber_window_s") * 60),
        "voltage_v": pl.when(volts > 100).then(volts / 1000).otherwise(volts),
        "snr_db": pl.when(snr != 0).then(snr),
    }
    return {name: value for name, value in converted.items() if name in names}
