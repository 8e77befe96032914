"""The columns of amBER and of UFM's telemetry, which share most of their headings."""

from collections.abc import Sequence

import polars as pl

from flapcast.sources.tabular.header import squashed
from flapcast.tables.inputs import FEC_BINS

Cells = dict[str, pl.Expr]

# Each field's headings, without case and punctuation. The first that a file has is read.
_OF_PORT = {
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
_OF_LANE = [
    {
        "rx_power_dbm": f"rxpowerlane{lane}",
        "tx_power_dbm": f"txpowerlane{lane}",
        "bias_ma": f"txbiaslane{lane}",
        "pre_fec_ber": f"rawberlane{lane}",
        "snr_db": f"snrmedialane{lane}",
    }
    for lane in range(8)
]
KNOWN = {
    key for fields in (_OF_PORT, *_OF_LANE) for keys in fields.values() for key in keys.split()
}


def cells_of(header: Sequence[str]) -> tuple[Cells, list[Cells]]:
    """The port's cells and each lane's, as text under our names."""
    keys = [squashed(heading) for heading in header]

    def present(fields: dict[str, str]) -> Cells:
        return {
            name: pl.col(str(keys.index(found[0]))).str.strip_chars(" \0")
            for name, headings in fields.items()
            if (found := [key for key in headings.split() if key in keys])
        }

    return present(_OF_PORT), [present(lane) for lane in _OF_LANE]


def says(cells: Cells, name: str, pattern: str) -> pl.Expr:
    return cells[name].str.contains(pattern).fill_null(False) if name in cells else pl.lit(False)


def number(cells: Cells, name: str) -> pl.Expr:
    cell = cells.get(name, pl.lit(None, pl.String))
    return cell.str.replace(",", ".").cast(pl.Float64, strict=False)
