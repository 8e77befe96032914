"""Slurm's hostlists, such as gpu[001-016,020], to names and back."""

from collections.abc import Iterable

import polars as pl
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

NAME = r"[A-Za-z0-9_.:-]+"
"""What a hostlist can hold as a name. ClusterShell would take !, & and ^ for set operations."""
MOST_NODES = 200_000

_SPAN = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
_RANGES = rf"\[{_SPAN}(?:,{_SPAN})*\]"
_ITEM = rf"(?:{NAME}|{_RANGES})+"
_HOSTLIST = rf"^[,\s]*{_ITEM}(?:[,\s]+{_ITEM})*[,\s]*$"
_LAST_RANGES = r"^(?<prefix>.*\[)(?<ranges>[^\]]*)(?<suffix>\].*)$"

col = pl.col


def is_valid(hostlists: pl.Series) -> pl.Series:
    """Whether each list is well formed, and names from one to `MOST_NODES` hosts."""
    is_formed = hostlists.str.contains(_HOSTLIST)
    with_spans = hostlists.filter(is_formed & hostlists.str.contains("[0-9]-[0-9]|\\].*\\["))
    sizes = _sizes(with_spans.unique())
    absurd = sizes.remove(col("size") <= MOST_NODES)["nodes"]
    return is_formed & ~hostlists.is_in(absurd.implode())


def expand(hostlists: pl.Series) -> pl.DataFrame:
    """A `node` for each name in each list, with the list's `row`. An invalid list has none.

    A million jobs have few distinct ranges between them, so each range is expanded only once.
    """
    items = (
        pl.DataFrame({"nodes": hostlists})
        .with_row_index("row")
        .filter(is_valid(hostlists))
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
    return pl.concat([items.remove(is_folded), ranges.join(known, on="folded").drop("folded")])


def fold(names: Iterable[str]) -> str:
    """Only each name's last number is folded, which every version of Slurm reads."""
    nodes = NodeSet.fromlist(list(names), resolver=RESOLVER_NOGROUP)
    nodes.fold_axis = [-1]
    return str(nodes)


def _names(folded: str) -> list[str]:
    """ClusterShell draws the digits around a bracket into it: g1[8-12] would be g[18-112]."""
    apart = folded.replace("[", "~[").replace("]", "]~")
    return [name.replace("~", "") for name in NodeSet(apart, resolver=RESOLVER_NOGROUP)]


def _sizes(hostlists: pl.Series) -> pl.DataFrame:
    """How many names each list's brackets stand for; infinite if a span is no range."""
    first, last = (col("span").struct[end] for end in (0, 1))
    count = last.cast(pl.Float64) - first.cast(pl.Float64) + 1
    is_padded = first.str.contains("^0.") | last.str.contains("^0.")
    is_range = (count > 0) & (~is_padded | (first.str.len_bytes() == last.str.len_bytes()))
    size = pl.when(last.is_null()).then(1).when(is_range).then(count).otherwise(float("inf"))
    return (
        pl.LazyFrame({"nodes": hostlists})
        .with_columns(item=col("nodes").str.extract_all(_ITEM))
        .explode("item")
        .with_row_index("item_id")
        .with_columns(ranges=col("item").str.extract_all(_RANGES))
        .explode("ranges")
        .with_row_index("ranges_id")
        .with_columns(span=col("ranges").str.strip_chars("[]").str.split(","))
        .explode("span")
        .with_columns(col("span").str.split_exact("-", 1))
        .group_by("ranges_id")
        .agg(col("nodes", "item_id").first(), size=size.sum())
        .group_by("item_id")
        .agg(col("nodes").first(), size=col("size").log().sum().exp().round())
        .group_by("nodes")
        .agg(col("size").sum())
        .collect()
    )
