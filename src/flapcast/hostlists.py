"""Slurm's hostlists, such as gpu[001-016,020], to names and back."""

from collections.abc import Iterable

import polars as pl
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet
from ClusterShell.RangeSet import RangeSet

NAME = r"[A-Za-z0-9_.:-]+"
"""What a hostlist can hold as a name. ClusterShell would take !, & and ^ for set operations."""
MOST_NODES = 200_000

_SPAN = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
_RANGES = rf"\[{_SPAN}(?:,{_SPAN})*\]"
_ITEM = rf"(?:{NAME}|{_RANGES})+"
_HOSTLIST = rf"^[,\s]*{_ITEM}(?:[,\s]+{_ITEM})*[,\s]*$"
_LAST_RANGES = r"^(?<prefix>.*)\[(?<span>[^\]]*)\](?<suffix>.*)$"

col = pl.col


def is_valid(hostlists: pl.Series) -> pl.Series:
    """Whether each list is well formed, and names from one to `MOST_NODES` hosts."""
    is_formed = hostlists.str.contains(_HOSTLIST)
    with_spans = hostlists.filter(is_formed & hostlists.str.contains("[0-9]-[0-9]|\\].*\\["))
    sizes = _sizes(with_spans.unique())
    absurd = sizes.remove(col("size") <= MOST_NODES)["nodes"]
    return is_formed & ~hostlists.is_in(absurd.implode())


def expand(hostlists: pl.Series) -> pl.DataFrame:
    """A `node` for each name in each list, with the list's `row`. An invalid list has none."""
    items = (
        pl.DataFrame({"nodes": hostlists})
        .with_row_index("row")
        .filter(is_valid(hostlists))
        .select("row", node=col("nodes").str.extract_all(_ITEM))
        .explode("node")
    )
    return _unfolded(items)


def fold(names: Iterable[str]) -> str:
    """Only each name's last number is folded, which every version of Slurm reads."""
    nodes = NodeSet.fromlist(list(names), resolver=RESOLVER_NOGROUP)
    nodes.fold_axis = [-1]
    return str(nodes)


def _unfolded(items: pl.DataFrame) -> pl.DataFrame:
    """Bracket by bracket, from the last. A NodeSet would read g1[8-12] as g[18-112].

    A million jobs have few distinct spans between them, so each is expanded only once.
    """
    is_folded = col("node").str.contains("[", literal=True)
    if (folded := items.filter(is_folded)).is_empty():
        return items
    spans = (
        folded.select("row", col("node").str.extract_groups(_LAST_RANGES).struct.unnest())
        .with_columns(col("span").str.split(","))
        .explode("span")
    )
    distinct = spans.select(col("span").unique())
    listed = pl.Series(",".join(RangeSet(span)) for span in distinct["span"])
    numbers = distinct.with_columns(number=listed.str.split(",")).explode("number")
    names = spans.join(numbers, on="span").select(
        "row", node=pl.concat_str("prefix", "number", "suffix")
    )
    return pl.concat([items.remove(is_folded), _unfolded(names)])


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
