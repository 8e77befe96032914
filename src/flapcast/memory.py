"""Giving idle memory back to the system between two large steps."""

import pyarrow as pa


def release_memory() -> None:
    """NumPy, Arrow and Polars each have an allocator, and none can use what another keeps idle."""
    pa.default_memory_pool().release_unused()
    pa.system_memory_pool().release_unused()
