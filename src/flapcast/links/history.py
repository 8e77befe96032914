"""All that is known about the links as of one day: the one input of models, policy and tickets."""

from dataclasses import dataclass
from datetime import date

import polars as pl


@dataclass(frozen=True)
class History:
    """Nothing in it is stamped at or after `as_of`, and every name is its link's spelling."""

    as_of: date
    links: pl.DataFrame
    """The `fleet` table."""
    ports: pl.DataFrame
    """The `link_ports` table."""
    flaps: pl.DataFrame
    """The `flaps` table."""
    actions: pl.DataFrame
    """The `actions` table, with `link_id` and `side`."""
    modules: pl.DataFrame
    """The `module_history` table."""
    optics: pl.LazyFrame
    """The `optics_daily` table, with `link_id` and `side`. Filter on `day` to read less."""
    counters: pl.LazyFrame
    """The `counters_daily` table, with `link_id` and `side`. Filter on `day` to read less."""
    first_day: date | None
    """The first day with any observation."""
    newest_day: date | None
    """The last day with any observation."""
