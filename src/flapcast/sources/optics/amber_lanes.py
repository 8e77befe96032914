"""Which of a row's lane columns are its port's. amBER writes the whole module's, and pads them."""

from collections.abc import Callable

import polars as pl

from flapcast.sources.optics.amber_columns import Cells, number, text
from flapcast.sources.optics.quantities import OPTICAL
from flapcast.tables.inputs import NO_LIGHT_DBM

_QUAD = 4
"""The most lanes of an InfiniBand port, and the fewest of a module that ports share."""


def with_own_lanes(
    batch: pl.DataFrame, cells: Cells, lanes: list[Cells], is_infiniband: pl.Expr
) -> pl.DataFrame:
    """Adds the module's lanes that come before the port's (`skipped`), and the port's `width`.

    The width is 0 where the file lacks the port's lanes.
    """
    batch = batch.with_columns(
        lit=_lane_count(lanes, has_signal),
        # Unlike the light, a lane's BER is counted by the port itself, while it is up.
        host=_lane_count(lanes, lambda fields: number(fields, "pre_fec_ber").is_not_null()),
        infiniband=is_infiniband,
        **_place(cells),
    )
    lit, host, position = pl.col("lit"), pl.col("host"), pl.col("position")
    cage, columns = ("device", "cage"), lane_columns(lanes)
    # Ports 5 and 6 of a twin-port switch share eight lanes, which is too many for one port.
    is_twin = pl.col("infiniband") & (lit > _QUAD) & (position.max().over(cage) > 0)
    is_shared = (pl.col("labelled") | is_twin).fill_null(False) & (columns >= _QUAD)
    ports = _power_of_two(pl.max_horizontal(position.max().over(cage) + 1, 2))
    electrical = pl.coalesce(host, host.max().over(cage))
    # Only an Ethernet module may have fewer optical lanes than electrical ones.
    share = pl.min_horizontal((lit // ports).clip(1), electrical)
    width = pl.coalesce(pl.when("infiniband").then(electrical), share, 1)
    skipped = position * width
    # A port that is up has light, so lanes without any are not its own.
    is_missing = (skipped >= columns) | ((skipped >= lit) & host.is_not_null())
    own_width = pl.when(is_missing).then(0).otherwise(width)
    return batch.with_columns(
        skipped=pl.when(is_shared).then(skipped).otherwise(0),
        width=pl.when(is_shared).then(own_width).otherwise(pl.coalesce(lit, host, 1)),
    )


def own_cell(lanes: list[Cells], name: str, lane: int) -> pl.Expr:
    """A reading of the port's own lane, counted from 1."""
    return pl.coalesce(
        pl.when(pl.col("skipped") == skipped, pl.col("width") >= lane).then(text(fields, name))
        for skipped, fields in enumerate(lanes[lane - 1 :])
    )


def lane_columns(lanes: list[Cells]) -> int:
    """How many of the module's lanes the file has room for."""
    return sum(any(name in fields for name in OPTICAL) for fields in lanes)


def _place(cells: Cells) -> Cells:
    """A port's cage, and its position there: 3/2 is the second of cage 3, and 3/2/1 the third."""
    label = text(cells, "label").str.extract_groups(r"^(\d+)(?:/(\d))?(?:/(\d))?(?:\(|$)")
    first, second, third = (label.struct[group].cast(pl.Int32, strict=False) for group in "123")
    return {
        "device": text(cells, "device"),
        "labelled": second.is_not_null(),
        "cage": pl.when(second.is_null()).then((first + 1) // 2).otherwise(first),
        "position": pl.coalesce((second - 1) * 2 + third - 1, second - 1, (first + 1) % 2),
    }


def has_signal(fields: Cells) -> pl.Expr:
    """Columns beyond the module's lanes hold 0, -40 or N/A."""
    values = [number(fields, name) for name in OPTICAL]
    return pl.any_horizontal((value != 0) & (value > NO_LIGHT_DBM) for value in values)


def _lane_count(lanes: list[Cells], in_use: Callable[[Cells], pl.Expr]) -> pl.Expr:
    last = pl.max_horizontal(pl.when(in_use(lane)).then(n) for n, lane in enumerate(lanes, 1))
    return _power_of_two(last)


def _power_of_two(least: pl.Expr) -> pl.Expr:
    return (2 ** least.log(2).ceil()).cast(pl.Int32)
