"""The modules in the links' ports, and when they were changed."""

import polars as pl

from flapcast.links.history import History

_PORT = ["device", "port"]


def fitted_modules(history: History) -> pl.DataFrame:
    """The module last seen at each `side` of a link."""
    newest = _with_side(history.modules, history).sort("last_ts", "serial")
    return newest.unique(["link_id", "side"], keep="last")


def with_sibling_links(fitted: pl.DataFrame) -> pl.DataFrame:
    """Add the other links that each module carries; null where it has none."""
    # A module that moved leaves its serial behind in the port that it left.
    module = pl.struct("device", "serial", pl.col("last_ts").dt.date())
    in_module = pl.col("link_id").over(module, mapping_strategy="join")
    sibling_links = in_module.list.set_difference(pl.concat_list("link_id")).list.sort()
    shared = fitted.filter(module.is_duplicated()).select(
        "link_id", "side", sibling_links=sibling_links
    )
    return fitted.join(shared, on=["link_id", "side"], how="left")


def module_changes(history: History) -> pl.DataFrame:
    """`link_id`, `side` and `ts` of each new serial in a port."""
    module_placements = history.modules.sort("first_ts", "serial")
    changed = module_placements.filter(pl.col("serial") != pl.col("serial").shift().over(_PORT))
    return _with_side(changed, history).select("link_id", "side", ts="first_ts")


def _with_side(rows: pl.DataFrame, history: History) -> pl.DataFrame:
    ends = history.links.select("link_id", "a_device", "a_port")
    at_a = (pl.col("device") == pl.col("a_device")) & (pl.col("port") == pl.col("a_port"))
    side = pl.when(at_a).then(pl.lit("a")).otherwise(pl.lit("z"))
    return rows.join(ends, on="link_id").select(*rows.columns, side=side)
