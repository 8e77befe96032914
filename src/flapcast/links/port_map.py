"""Putting rows, which are stored by port as their source named it, on their links."""

from dataclasses import dataclass
from functools import cached_property, partial

import polars as pl

from flapcast.links.daily_rows import DailyRows
from flapcast.links.topology import valid_at
from flapcast.tables.schema import PORT_KEY, Table


@dataclass(frozen=True)
class PortMap:
    ports: pl.DataFrame
    """`link_ports`, with each spelling's `canonical_device` and `canonical_port`."""

    def locate(self, rows: pl.LazyFrame, ts: str) -> pl.LazyFrame:
        """Add the columns of `ports` that held at each row's time."""
        # Given no order to keep, a join first holds millions of rows to see which side is smaller.
        joined = rows.join(self.ports.lazy(), on=PORT_KEY, maintain_order="left")
        recabled = self.ports.select(pl.col("valid_from", "valid_to").count()).row(0)
        return joined.filter(valid_at(ts)) if any(recabled) else joined

    def assign(self, rows: pl.LazyFrame, ts: str, also: tuple[str, ...] = ()) -> pl.LazyFrame:
        """Add `link_id`, `side` and `also`, and respell the port as its link does."""
        names = rows.collect_schema().names()
        located = self.locate(rows, ts)
        # Where a name stays as it is, a filter on it reaches the files.
        located = located.with_columns(pl.col(f"canonical_{n}").alias(n) for n in self._respelled)
        if "lane" in names and self.ports["lane_offset"].abs().sum():
            located = located.with_columns(pl.col("lane") + pl.col("lane_offset"))
        return located.select(*names, "link_id", "side", *also)

    def assign_daily(self, rows: DailyRows, table: Table, spelled: pl.DataFrame) -> DailyRows:
        """Place a rollup that holds the ports `spelled`, with one row per key even then.

        Where two sources spell one port differently, the fuller one's columns come first.
        """
        coded = PortMap(self.ports.with_columns(link_code(self.ports["link_id"])))
        assigned = rows.then(partial(coded.assign, ts="last_ts", also=("link_code",)))
        canonical = ["canonical_device", "canonical_port"]
        twice = (
            self.ports.join(spelled, on=PORT_KEY, how="semi")
            .unique(PORT_KEY)
            .filter(pl.struct(*canonical, "lane_offset").is_duplicated())
            .select(device="canonical_device", port="canonical_port")
            .unique()
        )
        return (
            assigned.then(partial(_once_each, table=table, twice=twice)) if len(twice) else assigned
        )

    @cached_property
    def _respelled(self) -> list[str]:
        return [n for n in PORT_KEY if (self.ports[n] != self.ports[f"canonical_{n}"]).any()]


def link_code(link_ids: pl.Series) -> pl.Expr:
    """`link_id` as an Enum. Looking up each row's text costs more than reading its numbers."""
    return pl.col("link_id").cast(pl.Enum(link_ids.unique().sort())).alias("link_code")


def near_ports(ports: pl.DataFrame) -> pl.Expr:
    """Keeps these ports' rows and few others, before the rest of a file is decoded."""
    return pl.all_horizontal(pl.col(n).is_in(ports[n].unique().implode()) for n in PORT_KEY)


def _once_each(rows: pl.LazyFrame, table: Table, twice: pl.DataFrame) -> pl.LazyFrame:
    merged = (
        rows.join(twice.lazy(), on=PORT_KEY, how="semi")
        .sort("samples", "last_ts", descending=True)
        .group_by(table.key)
        .agg(pl.all().first(ignore_nulls=True))
    )
    return pl.concat([rows.join(twice.lazy(), on=PORT_KEY, how="anti"), merged], how="diagonal")
