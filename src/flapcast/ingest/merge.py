"""One stored row per key, whatever arrived in whatever order.

Rows that share a key merge by column. A file's later version overrides its earlier ones, and else
the greater of two values wins; but how a run ended always overrides that it was running. The merged
row keeps its originals in `claims`, so that forgetting one file restores exactly what the others
said.
"""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from flapcast.storage.sorting import differs_from_previous, in_key_order
from flapcast.tables.inputs import ALIASES, EVENTS, INPUTS, LINKS, RESIZING, RUN_TABLES, UNFINISHED
from flapcast.tables.records import FILE_ID, LINE
from flapcast.tables.schema import FLOAT, INT, Column, Table

_OCCURRENCE = Column("occurrence", INT, "Tells apart a port's equal events at one timestamp.")
_TURN = Column("turn", INT, "The event's order among its port's events of the same timestamp.")


def _stored(table: Table) -> Table:
    columns, key = (*table.columns, FILE_ID), table.key
    if table is EVENTS:
        columns, key = (*columns, _OCCURRENCE, _TURN), (*key, "occurrence")
    if table in (LINKS, ALIASES):  # A later row overrides an earlier one, so these never merge.
        columns, key = (*columns, LINE), ("file_id", "line", *key)
    claim = pl.Struct({column.name: column.dtype for column in columns if column.name not in key})
    claims = Column("claims", pl.List(claim), "The rows that were merged into this one.")
    return replace(table, columns=(*columns, claims), key=key)


STORED = {name: _stored(table) for name, table in INPUTS.items()}


def number_events(events: pl.LazyFrame) -> pl.LazyFrame:
    """Add `turn` and `occurrence`. Repeats of a state at one timestamp share both.

    Both are 1 for an event that is alone at its port and time, so only the others are sorted.
    """
    timestamp, ts = ("file_id", "device", "port", "ts"), pl.col("ts")
    events, alone = (
        events.with_columns(tie=pl.struct(timestamp).hash()),
        {"turn": 1, "occurrence": 1},
    )
    ties = events.select("tie").sort("tie").filter(pl.col("tie") == pl.col("tie").shift()).collect()
    if ties.is_empty():
        return events.with_columns(**alone)
    newest_first = (ts.diff() <= pl.duration()).all() & (ts.max() > ts.min())
    directions = (
        events.select("file_id", "line", "ts")
        .sort("file_id", "line", maintain_order=True)
        .group_by("file_id")
        .agg(direction=pl.when(newest_first).then(-1).otherwise(1))
    )
    tied = (
        events.with_row_index("row")
        .join(ties.lazy(), on="tie", how="semi")
        .join(directions.collect().lazy(), on="file_id")
        .sort(*timestamp, pl.col("line", "row").cast(pl.Int64) * pl.col("direction"))
        .with_columns(turn=pl.struct(*timestamp, "state").rle_id())
        .with_columns(
            turn=pl.col("turn") - pl.col("turn").min().over(timestamp) + 1,
            occurrence=pl.col("turn").rank("dense").over(*timestamp, "state"),
        )
        .drop("row", "direction")
    )
    others = events.join(ties.lazy(), on="tie", how="anti").with_columns(**alone)
    return pl.concat([others, tied], how="vertical_relaxed", parallel=False)


def merge(
    table: Table,
    stored: pl.DataFrame,
    incoming: pl.DataFrame,
    leaving: Collection[int],
    versions: pl.DataFrame | None = None,
) -> pl.DataFrame:
    """The stored rows without those of the leaving files, and with the incoming ones.

    Those are in key order. Columns that no row has a value for may be absent, from them and from
    the result.
    """
    key = list(table.key)
    kept = unmerged(stored, key).filter(~pl.col("file_id").is_in(list(leaving)))
    kept = kept.select(c.name for c in kept if c.name in (*key, "file_id") or c.count())
    rows = pl.concat([kept, incoming], how="diagonal")
    rows = rows.select(name for name in table.names if name in rows.columns)
    rows = in_key_order(rows, key) if len(kept) else rows

    repeats = ~differs_from_previous(pl.col(key))
    shared = rows.select(repeats | repeats.shift(-1, fill_value=False)).to_series()
    if not shared.any():
        return rows
    values = [name for name in table.names if name not in (*key, "claims")]
    claims = table.conform(rows.filter(shared)).drop("claims").unique().sort(values)
    claims = claims.with_columns(claims=pl.struct(values))
    winners = {name: pl.col(name).max() for name in values}
    if INPUTS[table.name] in RUN_TABLES:
        claims = _without_outdated_states(claims, key)
        # Pod lists add to a run's hosts as they see more of them.
        winners["nodes"] = pl.col("nodes").max_by(pl.col("nodes").str.len_bytes())
    merged = (
        _without_overridden(claims, key, values, versions)
        .group_by(key)
        .agg("claims", **winners)
        .with_columns(claims=pl.when(pl.col("claims").list.len() > 1).then("claims"))
    )
    return in_key_order(pl.concat([rows.filter(~shared), merged], how="diagonal"), key)


def _without_outdated_states(runs: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Null for the state and the end of each row that knows less of its run's end than another."""
    state = pl.col("state")
    has_ended = pl.coalesce(~state.is_in(UNFINISHED), pl.col("end_ts").is_not_null())
    knows = has_ended.cast(INT) + (has_ended & state.ne_missing(RESIZING)).cast(INT)
    is_current = knows == knows.max().over(key)
    return runs.with_columns(pl.when(is_current).then(pl.col("state", "end_ts")))


def _without_overridden(
    rows: pl.DataFrame, key: list[str], values: list[str], versions: pl.DataFrame | None
) -> pl.DataFrame:
    """Null for each value that a later version of its file gives too."""
    if versions is None or not rows["file_id"].is_in(versions["file_id"].implode()).any():
        return rows
    version, given = pl.col("version"), [name for name in values if rows[name].count()]
    newest = {name: pl.when(pl.col(name).is_not_null()).then(version).max() for name in given}
    return (
        rows.join(versions, on="file_id", how="left", maintain_order="left")
        .with_columns(version.fill_null(0), group=pl.struct(*key, "first_id").rank("dense"))
        .with_columns(pl.when(version == newest[name].over("group")).then(name) for name in given)
    )


def unmerged(stored: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Each file's own rows."""
    merged = pl.col("claims").is_not_null()
    claims = stored.filter(merged).select(*key, "claims").explode("claims").unnest("claims")
    return pl.concat([stored.filter(~merged).drop("claims"), claims], how="diagonal")


def is_ambiguous(table: Table, stored: pl.DataFrame) -> pl.Series:
    """For each row, whether one file gave it two different values of a reading."""
    found = pl.repeat(False, len(stored), eager=True)
    if "claims" not in stored.columns or not stored["claims"].count():
        return found
    claims = stored.select("claims", row=pl.row_index()).drop_nulls().explode("claims")
    readings = pl.col(c.name for c in table.columns if c.dtype == FLOAT)
    differ = pl.any_horizontal(readings.min() != readings.max()).alias("differ")
    rows = claims.unnest("claims").group_by("row", "file_id").agg(differ).filter("differ")
    return found.scatter(rows["row"].unique(), True)
