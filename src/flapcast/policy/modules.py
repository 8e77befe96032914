"""The modules in the links' ports, and when they were changed."""

import polars as pl

from flapcast.links.history import History

_PORT = ["device", "port"]


def fitted_modules(history: History) -> pl.DataFrame:
    """The module last seen at each `side` of a link, and its `mates`: the other links in it."""
    newest = _with_side(history.modules, history).sort("last_ts", "serial")
    fitted = newest.unique(["link_id", "side"], keep="last", maintain_order=True)
    # A module that moved leaves its serial behind in the port that it left.
    module = ["device", "serial", pl.col("last_ts").dt.date()]
    in_module = pl.col("link_id").over(module, mapping_strategy="join")
    mates = in_module.list.set_difference(pl.concat_list("link_id")).list.sort()
    return fitted.select("link_id", "side", "serial", "part_number", mates=mates)


def module_changes(history: History) -> pl.DataFrame:
    """`link_id`, `side` and `ts` of each new serial in a port."""
    stays = history.modules.sort("first_ts", "serial")
    changed = stays.filter(pl.col("serial") != pl.col("serial").shift().over(_PORT))
    return _with_side(changed, history).select("link_id", "side", ts="first_ts")


def _with_side(rows: pl.DataFrame, history: History) -> pl.DataFrame:
    sides = history.ports.select("link_id", *_PORT, "side").unique()
    return rows.join(sides, on=["link_id", *_PORT]).join(history.links, on="link_id", how="semi")
