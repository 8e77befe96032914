"""What the first rows of an amBER or UFM file show about its collector."""

from collections.abc import Iterator

import polars as pl

from flapcast.enums import WarningKind
from flapcast.sources.optics.amber_columns import Cells, number
from flapcast.sources.optics.quantities import POWERS
from flapcast.sources.reader import FileWarning, Source


def missing_lanes(rows: pl.DataFrame, source: Source) -> Iterator[FileWarning]:
    """On InfiniBand, some releases of mlxlink write only the first four of a module's lanes."""
    detail = (
        f"{source.path.name} has only the first lanes of some shared modules, so their later "
        "ports get no light from it: collect those with mlxlink -m."
    )
    for device in rows.filter(width=0)["device"].unique().sort():
        yield FileWarning(WarningKind.AMBIGUOUS_ROWS, device, None, detail)


def doubtful_power_unit(
    rows: pl.DataFrame, cells: Cells, lanes: list[Cells], source: Source
) -> Iterator[FileWarning]:
    """UFM's manual names no unit. A power or a threshold below zero cannot be in mW."""
    readings = [number(fields, name) for fields in lanes for name in POWERS]
    lows = [number(cells, f"{name} low") for name in POWERS]
    least, most = rows.select(
        least=pl.min_horizontal(*readings, *lows).min(), most=pl.max_horizontal(readings).max()
    ).row(0)
    unit, name = source.settings.ufm_power_unit, source.path.name
    if unit is None and most and least >= 0:
        seen = f"No lane power in {name} is negative, so they may be mW, but they are read as dBm"
    elif unit == "mW" and least is not None and least < 0:
        seen = f"{name} has negative lane powers, so they cannot be mW, as the settings say"
    else:
        return
    advice = "compare a port with mlxlink -m, and set ufm_power_unit under [sources]"
    yield FileWarning(WarningKind.WRONG_UNIT, None, None, f"{seen}: {advice}.")
