"""Batches that Python makes, as a lazy frame."""

from collections.abc import Callable, Iterable, Iterator

import polars as pl
from polars.io.plugins import register_io_source


def streamed(batches: Callable[[], Iterable[pl.DataFrame]], schema: pl.Schema) -> pl.LazyFrame:
    """The batches are made anew for each query, and only as far as it reads."""

    def source(
        names: list[str] | None, predicate: pl.Expr | None, limit: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        for batch in batches():
            if limit is not None:
                batch = batch.head(limit)
                limit -= batch.height
            if predicate is not None:
                batch = batch.filter(predicate)
            yield batch if names is None else batch.select(names)
            if limit == 0:
                return

    return register_io_source(source, schema=schema)
