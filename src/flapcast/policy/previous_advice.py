"""The last night's advice, under the ids that its links have today."""

from datetime import timedelta
from typing import NamedTuple

import polars as pl

from flapcast.links.history import History
from flapcast.links.topology import name_of

_STALE = timedelta(days=14)


class PreviousAdvice(NamedTuple):
    action: str | None = None
    held_by: str | None = None
    priority: str | None = None

    @property
    def standing(self) -> bool:
        return self.action == "quarantine" and self.held_by is None


def previous_advice(previous: pl.LazyFrame, history: History) -> dict[str, PreviousAdvice]:
    as_of = pl.col("as_of")
    rows = (
        previous.filter(as_of >= history.as_of - _STALE, as_of < history.as_of)
        .select("as_of", *PreviousAdvice._fields, former_id="link_id")
        .collect()
        .filter(as_of == as_of.max())
        .join(_former_ids(history), on="former_id")
        # Of two ends that an inventory has since joined, the one in quarantine speaks.
        .sort(pl.col("action") == "quarantine", "former_id")
    )
    return {
        key: PreviousAdvice(*row)
        for key, *row in rows.select("link_id", *PreviousAdvice._fields).rows()
    }


def _former_ids(history: History) -> pl.DataFrame:
    """A link may have been one-ended, or have had no id of its own."""
    a, z = name_of("a_device", "a_port"), name_of("z_device", "z_port")
    pair = pl.format("{}--{}", pl.min_horizontal(a, z), pl.max_horizontal(a, z))
    ports = history.ports.filter(pl.col("valid_to").is_null(), pl.col("valid_from").is_null())
    return pl.concat(
        [
            history.links.select("link_id", former_id="link_id"),
            history.links.select("link_id", former_id=pair),
            ports.select("link_id", former_id=name_of("device", "port")),
        ]
    ).unique()
