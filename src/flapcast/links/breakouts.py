"""Lanes that a source lists as ports.

EOS prints the four lanes of a 100G port Ethernet3/1 as Ethernet3/1 to Ethernet3/4, just as it
prints four 25G ports. Only the inventory tells which it is.
"""

import polars as pl

from flapcast.links.spelling import port_key
from flapcast.tables.schema import INT, TEXT


def lanes_listed_as_ports(optics: pl.DataFrame, real_ports: pl.DataFrame) -> pl.DataFrame:
    """`device`, `port`, the `parent` port whose lane it is, and its `lane_offset`.

    `optics` holds each port's `serial` and `lanes`. A single-lane port that is not among
    `real_ports` belongs to the nearest lower real port of the same module.
    """
    module = ["device", "serial", "cage"]
    single = optics.filter(pl.col("lanes") == 1)
    keys = {name: port_key(name) for name in single["port"].unique()}
    key = pl.col("port").replace_strict(keys, return_dtype=TEXT)
    parts = key.str.extract_groups(r"^(?<cage>.*[/:])(?<number>\d{1,2})$")
    subports = (
        single.select("device", "port", "serial", parts.struct.unnest())
        .drop_nulls()
        .with_columns(pl.col("number").cast(INT))
    )
    parents = subports.join(real_ports, on=["device", "port"], how="semi")
    return (
        subports.join(real_ports, on=["device", "port"], how="anti")
        .join(parents.rename({"port": "parent", "number": "first"}), on=module)
        .select("device", "port", "parent", lane_offset=pl.col("number") - pl.col("first"))
        .filter(pl.col("lane_offset") > 0)
        .sort("lane_offset")
        .unique(["device", "port"], keep="first", maintain_order=True)
    )
