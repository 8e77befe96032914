"""Which ports in a log carry the fabric, and which ports a module serves."""

import polars as pl

_MANAGEMENT = r"ma\d|management|mgmt|fxp\d|me\d|vme|re\d:mgmt|bme\d|em\d$"
_LOGICAL = (
    r"(?:port-?channel|po|bundle-\w+?|be|ae|reth|bond|team|vlan|vl|bvi|bdi|loopback|lo|tunnel[\w-]*?"
    r"|tu|vxlan|nve|null|st|docker|virbr|br|dummy)\d|irb|vlan|vtep|veth|bridge|lo$|.*\.\d+$"
)
_SONIC = r"swss\d*#|orchagent|portsyncd|pmon#| (?:INFO|NOTICE|WARNING|ERR) kernel:"
_XR_SPEEDS = {
    "10": "TenGigE",
    "25": "TwentyFiveGigE",
    "40": "FortyGigE",
    "100": "HundredGigE",
    "200": "TwoHundredGigE",
    "400": "FourHundredGigE",
    "800": "EightHundredGigE",
}


def with_module_ports(events: pl.DataFrame) -> pl.DataFrame:
    """A line that names only a cage goes to each port that the device's other lines put there."""
    port, cage = pl.col("port"), pl.col("cage")
    named = events.select("device", "port", "cage").drop_nulls("port").unique()
    # A breakout port adds a number to its cage's: 0/0/0/8/1 on IOS-XR, 0/0/8:1 on Junos.
    places = (cage, port.str.extract(r"(\d+(?:/\d+)+)"), port.str.extract(r"(\d+(?:/\d+){3})/\d"))
    served = pl.concat(named.select("device", cage=place, served=port) for place in places)
    served = served.filter(~pl.col("served").str.contains(r"\.\d+$")).unique()
    speed = pl.col("reason").str.extract(r"OPTICS.*?[_ -](\d+)G")
    by_speed = speed.replace_strict(_XR_SPEEDS, default=None, return_dtype=pl.String) + cage
    modules = (
        events.filter(port.is_null())
        .join(served, on=["device", "cage"], how="left")
        .with_columns(port=pl.coalesce("served", by_speed))
        .drop("served")
        .sort("line", "port")
    )
    return pl.concat([events.filter(port.is_not_null()), modules]).sort("line", maintain_order=True)


def on_fabric_ports(events: pl.DataFrame) -> pl.DataFrame:
    """eth0 manages a SONiC switch and em0 a Junos one, but either may be a Linux host's uplink."""
    port = pl.col("port")
    from_kernel = pl.col("reason").str.contains(r"^[0-9a-f]{4}:|NIC Link")
    is_sonic = pl.col("text").str.contains(_SONIC).any().over("device")
    left_out = (
        (port.str.contains(f"(?i)^(?:{_MANAGEMENT})") & ~from_kernel)
        | port.str.contains(f"(?i)^(?:{_LOGICAL})")
        | (port.str.contains(r"^(?:eth|usb)\d$") & is_sonic)
    )
    return events.filter(~left_out.fill_null(False))
