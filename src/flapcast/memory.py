"""Holding less memory between two large steps."""

from io import BytesIO

import polars as pl
import pyarrow as pa


def release_memory() -> None:
    """NumPy, Arrow and Polars each have an allocator, and none can use what another keeps idle."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()


def compressed(rows: pl.DataFrame) -> bytes:
    """For `pl.scan_parquet`."""
    rows.write_parquet(buffer := BytesIO(), compression_level=1)
    return buffer.getvalue()
