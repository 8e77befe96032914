"""A new pod's burn-in: the simulator's own defects, and more that are planted in its files."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from flapcast.simulate.defects import DEFECTS
from flapcast.simulate.files import write_csv, write_parquet
from flapcast.simulate.fleet import Fleet
from flapcast.tables.inputs import EVENTS
from flapcast.tables.schema import PORT_KEY, midnight

_IN_FILES = ("weak_rx", "flaps", "swapped", "silent", "falls_silent")
PLANTED = (*DEFECTS, *_IN_FILES)

_WEAK_RX_DB = 4
_LLDP_HEADING = "Port          Neighbor Device ID       Neighbor Port ID    TTL"

col = pl.col


def write_pod(seed: int, links: int, folder: Path, days: int = 2, each: int = 8) -> pl.DataFrame:
    """Write its plan, hourly samples, logs and LLDP, with `each` links of every planted defect.

    Gives the `defect` of each `link_id` that is not good: `other` for a fault that came by itself.
    """
    fleet = Fleet(
        seed, links, samples_per_day=24, background_repairs=False, bad_links=each * len(DEFECTS)
    )
    steps = [fleet.step() for _ in range(days)]
    tables = {name: pl.concat(step[name] for step in steps) for name in steps[0]}
    plan, truth = fleet.inventory(), fleet.defects()["link_id", "defect"]
    troubled = pl.concat(of.select("link_id") for of in (fleet.faults(), fleet.flaps())).unique()
    other = troubled.join(truth, on="link_id", how="anti").with_columns(defect=pl.lit("other"))
    free = plan.join(pl.concat([truth, other]), on="link_id", how="anti").sort("link_id")
    chosen = np.random.default_rng(seed).choice(len(free), each * len(_IN_FILES), replace=False)
    planted = free[chosen].with_columns(defect=pl.Series(_IN_FILES * each))

    def at(defect: str) -> pl.Expr:
        ports = planted.filter(defect=defect).select(pl.struct(device="z_device", port="z_port"))
        return pl.struct(PORT_KEY).is_in(ports.to_series().implode())

    start = midnight(fleet.start)
    weak = (at("weak_rx") & (col("lane") == 2)) * _WEAK_RX_DB
    tables["optics"] = tables["optics"].with_columns((col("rx_power_dbm") - weak).clip(-40))
    flaps = EVENTS.frame(
        {
            "ts": start + timedelta(hours=hour, seconds=s),
            "device": device,
            "port": port,
            "state": to,
        }
        for hour, (device, port) in enumerate(_z_ends(planted, "flaps"), start=3)
        for s, to in ((0, "down"), (7, "up"))
    )
    tables["events"] = pl.concat([tables["events"], flaps])
    silent = at("silent") | (at("falls_silent") & (col("ts") > start + timedelta(days=days / 2)))
    ends = _z_ends(planted, "swapped")
    crossed = dict(zip(ends, [*ends[1:], *ends[:1]], strict=True))
    folder.mkdir(parents=True, exist_ok=True)
    write_csv([plan], folder / "plan.csv")
    for name, rows in tables.items():
        kept = rows if name == "maintenance" else _recabled(rows.remove(silent), crossed, *PORT_KEY)
        write_parquet([kept], folder / f"{name}.parquet")
    _write_lldp(_recabled(plan, crossed, "z_device", "z_port"), folder)
    return pl.concat([truth, planted["link_id", "defect"], other])


def _z_ends(planted: pl.DataFrame, defect: str) -> list[tuple[str, str]]:
    return planted.filter(defect=defect)["z_device", "z_port"].rows()


def _recabled(
    rows: pl.DataFrame, crossed: dict[tuple[str, str], tuple[str, str]], device: str, port: str
) -> pl.DataFrame:
    """What belongs to a cable's end goes with it to the wrong port."""
    moves = [(*old, *new) for old, new in crossed.items()]
    names = dict.fromkeys((device, port, "to_device", "to_port"), pl.String)
    moved = rows.join(pl.DataFrame(moves, names, orient="row"), on=[device, port], how="left")
    return moved.with_columns(
        pl.coalesce("to_device", device).alias(device), pl.coalesce("to_port", port).alias(port)
    ).select(rows.columns)


def _write_lldp(cabled: pl.DataFrame, folder: Path) -> None:
    """Each switch's `show lldp neighbors`, as EOS prints it."""
    for (device,), links in cabled.partition_by("z_device", as_dict=True).items():
        ends = links["z_port", "a_device", "a_port"].rows()
        lines = [f"{port:14}{far:25}{far_port:20}120" for port, far, far_port in ends]
        text = [f"{device}#show lldp neighbors", _LLDP_HEADING, *lines, ""]
        (folder / f"lldp-{device}.txt").write_text("\n".join(text))
