"""One name for each port, from its spellings and aliases."""

from dataclasses import dataclass

import polars as pl

from flapcast.links.spelling import device_keys, port_key
from flapcast.tables.schema import TEXT, Frame

_ALIAS_HOPS = 3
_KEYS = ("device_key", "port_key")


@dataclass(frozen=True)
class Names:
    table: pl.DataFrame
    """Each `device` and `port` of a source, with its `canonical_device` and `canonical_port`."""

    def resolve(self, rows: Frame, device: str = "device", port: str = "port") -> Frame:
        """Rewrite two columns. A null port stands for the whole device."""
        lookup = self.table.rename({"device": device, "port": port})
        right = lookup.lazy() if isinstance(rows, pl.LazyFrame) else lookup
        joined = rows.join(right, on=[device, port], nulls_equal=True, maintain_order="left")
        canonical = {"canonical_device": device, "canonical_port": port}
        return joined.drop(device, port).rename(canonical)


def resolve_names(inventory: pl.DataFrame, seen: pl.DataFrame, aliases: pl.DataFrame) -> Names:
    """Take the inventory's spelling, else an alias's target, else the plainest one seen.

    `inventory` and `seen` hold `device` and `port`; later `aliases` override earlier ones.
    """
    others = aliases.select(device="alias_device", port="alias_port")
    spellings = pl.concat(
        frame.select("device", "port", priority=priority)
        for priority, frame in enumerate((inventory, aliases, seen, others))
    )
    spellings = spellings.group_by("device", "port").agg(pl.col("priority").min())
    devices = device_keys(spellings["device"].unique())
    ports = {name: port_key(name) for name in spellings["port"].drop_nulls().unique()}

    def keys(device: str, port: str) -> dict[str, pl.Expr]:
        return {
            "device_key": pl.col(device).replace_strict(devices, return_dtype=TEXT),
            "port_key": pl.col(port).replace_strict(ports, default=None, return_dtype=TEXT),
        }

    spellings = spellings.with_columns(**keys("device", "port"))
    target = {f"to_{name}": key for name, key in keys("device", "port").items()}
    hops = aliases.select(**keys("alias_device", "alias_port"), **target)
    names = spellings.drop("priority")
    for _ in range(_ALIAS_HOPS if aliases.height else 0):
        names = _follow(names, hops.unique(_KEYS, keep="last", maintain_order=True))

    of_devices = spellings.select("device", "device_key", "priority").unique()
    shortest = of_devices.sort("priority", pl.col("device").str.len_bytes(), "device")
    plainest = shortest.unique("device_key", keep="first", maintain_order=True)
    by_length = sorted(ports, key=lambda name: (-len(name), name))
    longest = spellings.sort("priority", pl.col("port").cast(pl.Enum(by_length)))
    canonical_ports = longest.unique(_KEYS, keep="first", maintain_order=True)
    any_ports = longest.unique("port_key", keep="first", maintain_order=True)
    return Names(
        names.join(plainest.select("device_key", canonical_device="device"), on="device_key")
        .join(canonical_ports.select(*_KEYS, own_port="port"), on=_KEYS, how="left")
        .join(any_ports.select("port_key", any_port="port"), on="port_key", how="left")
        .with_columns(canonical_port=pl.coalesce("own_port", "any_port"))
        .select("device", "port", "canonical_device", "canonical_port")
    )


def _follow(names: pl.DataFrame, hops: pl.DataFrame) -> pl.DataFrame:
    """One step along the aliases: a port's own alias comes before its device's."""
    of_device = hops.filter(pl.col("port_key").is_null()).drop("port_key")
    own = pl.col("to_device_key").is_not_null()
    to_port = pl.when(own).then("to_port_key").otherwise("to_port_key_all")
    to_device = pl.coalesce("to_device_key", "to_device_key_all", "device_key")
    return (
        names.join(hops, on=_KEYS, how="left")
        .join(of_device, on="device_key", how="left", suffix="_all")
        .select("device", "port", device_key=to_device, port_key=pl.coalesce(to_port, "port_key"))
    )
