"""Which devices the nodes of jobs are, and how many GPUs they have."""

import polars as pl

from flapcast.links.names import resolve_names
from flapcast.links.topology import ends_of
from flapcast.policy.topologies import Unit
from flapcast.settings.scripts import ScriptSettings, node_name
from flapcast.tables.schema import FLOAT, TEXT

col = pl.col


def hosts_named(
    nodes: pl.Series, links: pl.DataFrame, aliases: pl.DataFrame, scripts: ScriptSettings
) -> pl.DataFrame:
    """Each `node` that is a device with links, and that `host` as the links spell it."""
    no_port = pl.lit(None, TEXT)
    devices = ends_of(links).select(col("device").unique(), port=no_port)
    spelled = pl.DataFrame({"device": nodes.drop_nulls().unique()}).with_columns(port=no_port)
    resolved = (
        resolve_names(devices, spelled, aliases)
        .table.filter(col("port").is_null())
        .select(node="device", host="canonical_device")
        .join(devices, left_on="host", right_on="device", how="semi")
    )
    by_rule = [
        (node_name(rules, host), host)
        for rules in filter(None, (scripts.slurm_nodes, scripts.kubernetes_nodes))
        for host in devices["device"].sort()
    ]
    known = pl.concat([resolved, pl.DataFrame(by_rule, resolved.schema, orient="row")])
    known = known.unique("node", keep="first", maintain_order=True)
    return known.join(spelled, left_on="node", right_on="device", how="semi")


def host_gpus(units: list[Unit]) -> pl.DataFrame:
    """Each `host` that the inventory marks as one, with its `host_gpus`."""
    rows = [(host, unit.gpus / len(unit.hosts)) for unit in units for host in unit.hosts]
    hosts = pl.DataFrame(rows, {"host": TEXT, "host_gpus": FLOAT}, orient="row")
    return hosts.group_by("host").max()
