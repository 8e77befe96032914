"""A text file as a lazy frame of numbered lines."""

import polars as pl

from flapcast.sources.limits import check_lines
from flapcast.sources.reader import Source


def line_end(source: Source) -> str:
    return "\r" if "\r" in source.head and "\n" not in source.head else "\n"


def scan_lines(source: Source) -> pl.LazyFrame:
    """`line` and `text`. Unlike pl.scan_lines, the CSV scanner survives a stray byte."""
    check_lines(source.plain)
    return pl.scan_csv(
        source.plain.absolute(),
        glob=False,
        has_header=False,
        schema={"text": pl.String},
        separator="\x1f",
        quote_char=None,
        eol_char=line_end(source),
        encoding="utf8-lossy",
        empty_string_is_null=False,
        truncate_ragged_lines=True,
    ).with_row_index("line", offset=1)
