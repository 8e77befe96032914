"""The last night's advice, under the ids that its links have today."""

from typing import NamedTuple

import polars as pl

from flapcast.enums import Action
from flapcast.links.history import History
from flapcast.links.topology import name_of, pair_id


class PreviousAdvice(NamedTuple):
    action: str | None = None
    held_by: str | None = None
    priority: str | None = None

    @property
    def standing(self) -> bool:
        return self.action == Action.QUARANTINE and self.held_by is None


def previous_advice(rows: pl.DataFrame, history: History) -> dict[str, PreviousAdvice]:
    """`rows` are that night's recommendations."""
    rows = (
        rows.select(*PreviousAdvice._fields, former_id="link_id")
        .join(_former_ids(history), on="former_id")
        # Of two ends that an inventory has since joined, the one in quarantine wins.
        .sort(pl.col("action") == Action.QUARANTINE, "former_id")
        .select("link_id", *PreviousAdvice._fields)
    )
    return {link_id: PreviousAdvice(*row) for link_id, *row in rows.rows()}


def _former_ids(history: History) -> pl.DataFrame:
    """A link may have been one-ended, or have had no id of its own."""
    ports = history.ports.filter(pl.col("valid_to").is_null(), pl.col("valid_from").is_null())
    two_ended = (history.links.select("link_id", former_id=of) for of in ("link_id", pair_id()))
    one_ended = ports.select("link_id", former_id=name_of("device", "port"))
    return pl.concat([*two_ended, one_ended]).unique()
