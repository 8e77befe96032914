"""Ports that share a cage: a switch's slot for a module, or an adapter's PCI address."""

import polars as pl

_XR_SPEEDS = {
    "10": "TenGigE",
    "25": "TwentyFiveGigE",
    "40": "FortyGigE",
    "100": "HundredGigE",
    "200": "TwoHundredGigE",
    "400": "FourHundredGigE",
    "800": "EightHundredGigE",
}


def merge_adapter_names(events: pl.DataFrame) -> pl.DataFrame:
    """Linux may log one port twice: as mlx5_0, and as its Ethernet or IP-over-InfiniBand device."""
    if not events["cage"].count():
        return events
    events = events.cast({pl.Categorical: pl.String})
    is_adapter = pl.col("reason").str.contains(": Port: ", literal=True)
    is_ipoib = pl.col("port").str.starts_with("ib")
    rank = pl.when(is_ipoib).then(0).when(is_adapter).then(1).when(~is_ipoib).then(2)
    best = pl.col("port").sort_by(rank, descending=True, nulls_last=True, maintain_order=True)
    is_duplicate = pl.col("cage").is_not_null() & (rank < rank.max().over("device", "cage"))
    name = pl.when(is_duplicate).then(best.first().over("device", "cage")).otherwise("port")
    return events.with_columns(port=name)


def expand_cages_to_ports(events: pl.DataFrame) -> pl.DataFrame:
    """A line that names only a cage goes to each port that the device's other lines put there."""
    port, cage = pl.col("port"), pl.col("cage")
    if not events["port"].has_nulls():
        return events
    events = events.cast({pl.Categorical: pl.String})
    named = events.select("device", "port", "cage").drop_nulls("port").unique()
    # A breakout port adds a number to its cage's: 0/0/0/8/1 on IOS-XR, 0/0/8:1 on Junos.
    cages = (cage, port.str.extract(r"(\d+(?:/\d+)+)"), port.str.extract(r"(\d+(?:/\d+){3})/\d"))
    ports = pl.concat(named.select("device", cage=name, cage_port=port) for name in cages).unique()
    speed = pl.col("reason").str.extract(r"OPTICS.*?[_ -](\d+)G")
    by_speed = speed.replace_strict(_XR_SPEEDS, default=None, return_dtype=pl.String) + cage
    modules = (
        events.filter(port.is_null())
        .join(ports, on=["device", "cage"], how="left")
        .with_columns(port=pl.coalesce("cage_port", by_speed))
        .drop("cage_port")
        .sort("line", "port")
    )
    return pl.concat([events.filter(port.is_not_null()), modules]).sort("line", maintain_order=True)
