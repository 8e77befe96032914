"""Slurm's hostlists, such as gpu[001-016,020], to names and back."""

import re
from collections.abc import Iterable
from math import prod

import polars as pl
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

NAME = r"[\w.:-]+"
"""What a hostlist can hold as a name. ClusterShell would take !, & and ^ for set operations."""

_RANGES = r"\[\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*\]"
_ITEM = rf"(?:{NAME}|{_RANGES})+"
_HOSTLIST = rf"^[,\s]*{_ITEM}(?:[,\s]+{_ITEM})*[,\s]*$"
_LAST_RANGES = r"^(?<prefix>.*\[)(?<ranges>[^\]]*)(?<suffix>\].*)$"
_MOST_NODES = 200_000

col = pl.col


def expand(hostlists: pl.Series) -> pl.DataFrame:
    """A `node` for each name in each list, with the list's `row`. A malformed list has none.

    A million jobs have few distinct ranges between them, so each range is expanded only once.
    """
    lists = pl.DataFrame({"nodes": hostlists}).with_row_index("row")
    items = (
        lists.filter(col("nodes").str.contains(_HOSTLIST))
        .select("row", node=col("nodes").str.extract_all(_ITEM))
        .explode("node")
    )
    is_folded = col("node").str.contains("[", literal=True)
    ranges = (
        items.filter(is_folded)
        .select("row", col("node").str.extract_groups(_LAST_RANGES).struct.unnest())
        .with_columns(col("ranges").str.split(","))
        .explode("ranges")
        .select("row", folded=pl.concat_str("prefix", "ranges", "suffix"))
    )
    names = [(folded, name) for folded in ranges["folded"].unique() for name in _names(folded)]
    known = pl.DataFrame(names, {"folded": pl.String, "node": pl.String}, orient="row")
    named = ranges.join(known, on="folded", how="left").drop("folded")
    malformed = named.filter(col("node").is_null())
    return pl.concat([items.remove(is_folded), named]).join(malformed, on="row", how="anti")


def fold(names: Iterable[str]) -> str:
    """Only each name's last number is folded, which every version of Slurm reads."""
    nodes = NodeSet.fromlist(list(names), resolver=RESOLVER_NOGROUP)
    nodes.fold_axis = [-1]
    return str(nodes)


def _names(folded: str) -> list[str]:
    spans = re.findall(r"[\[,](\d+)-(\d+)", folded)
    if prod(abs(int(last) - int(first)) + 1 for first, last in spans) > _MOST_NODES:
        return []
    try:
        return list(NodeSet(folded, resolver=RESOLVER_NOGROUP))
    except NodeSetException:
        return []
