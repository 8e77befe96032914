"""All that is known about the links as of one day: the one input of models, policy and tickets."""

from dataclasses import dataclass, fields, replace
from datetime import date
from functools import cached_property
from operator import methodcaller
from typing import Any, Self

import polars as pl

from flapcast.links.daily_rows import DailyRows
from flapcast.links.modules import fitted_modules
from flapcast.links.topology import ends_of
from flapcast.tables.schema import PORT_KEY


@dataclass(frozen=True)
class History:
    """Nothing in it is stamped at or after `as_of`, and every name is its link's spelling."""

    as_of: date
    links: pl.DataFrame
    """The `fleet` table."""
    ports: pl.DataFrame
    """The `link_ports` table."""
    flaps: pl.DataFrame
    """The `flaps` table, with `repaired_ts`: the first repair after each flap."""
    actions: pl.DataFrame
    """The `actions` table, with `link_id` and `side`."""
    modules: pl.DataFrame
    """The placements of the `module_history` table, with `side`."""
    repairs: pl.DataFrame
    """The `repairs` table."""
    restarts: pl.DataFrame
    """The `restarts` table."""
    quarantines: pl.DataFrame
    """`link_id`, `start_ts`, and `end_ts`, which is null while the quarantine stands."""
    daily_optics: DailyRows
    """The `optics_daily` table, with `link_id`, `link_code` and `side`."""
    daily_counters: DailyRows
    """The same for `counters_daily`."""
    signals: pl.LazyFrame
    """The `signals_daily` rows of `signal_names`, with `link_id` and `side`.

    Those two and `port` are null for a whole device. Filter on `day` to read less.
    """
    signal_names: tuple[str, ...]
    """The signals in use, sorted."""
    signal_ports: pl.DataFrame
    """The `signal_ports` table."""
    optics_after_repairs: pl.DataFrame
    """Rows of `optics` for the days of recent repairs, from only the samples after them."""
    counters_after_repairs: pl.DataFrame
    """The same for `counters`."""
    first_day: date | None
    """The first day with any observation."""
    newest_day: date | None
    """The last day with any observation."""
    warnings: pl.DataFrame
    """The `data_warnings` table."""
    left_out: frozenset[date] = frozenset()
    """Days on which no link counts as observed, not even one for which silence is healthy."""

    @property
    def optics(self) -> pl.LazyFrame:
        return self.daily_optics.scan()

    @property
    def counters(self) -> pl.LazyFrame:
        return self.daily_counters.scan()

    def without_days(self, days: frozenset[date]) -> Self:
        """Without those days' readings and flaps. What was fitted and repaired stays."""
        if not days:
            return self
        daily: dict[str, Any] = {
            field.name: rows.remove(pl.col("day").is_in(days))
            for field in fields(self)
            if isinstance(rows := getattr(self, field.name), pl.DataFrame | pl.LazyFrame)
            and "day" in rows.collect_schema()
        }
        without = methodcaller("remove", pl.col("day").is_in(days))
        daily["daily_optics"] = self.daily_optics.then(without)
        daily["daily_counters"] = self.daily_counters.then(without)
        flaps = self.flaps.remove(pl.col("down_ts").dt.date().is_in(days))
        return replace(self, **daily, flaps=flaps, left_out=self.left_out | days)

    @cached_property
    def ends(self) -> pl.DataFrame:
        """Each link's `side`, `device` and `port`, with the module that is fitted there."""
        fitted = fitted_modules(self.modules.join(self.links, on="link_id", how="semi"))
        return ends_of(self.links).join(fitted, on=PORT_KEY, how="left", maintain_order="left")

    @property
    def days_read_after_repairs(self) -> pl.DataFrame:
        rolled_up = (self.optics_after_repairs, self.counters_after_repairs)
        return pl.concat(rows["link_id", "day"] for rows in rolled_up).unique()
