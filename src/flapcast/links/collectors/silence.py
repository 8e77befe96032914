"""Which ends of the links have stopped reporting, or report nothing."""

from datetime import datetime

import polars as pl

from flapcast.enums import WarningKind
from flapcast.links.collectors.warning import warn, when
from flapcast.quality.freshness import STALE_AFTER
from flapcast.tables.schema import PORT_KEY

MISSED_SAMPLES = 2.5

col = pl.col


def with_unusable(seen: pl.DataFrame, unusable: pl.DataFrame) -> pl.DataFrame:
    """Mark the reporting spans that `Samples.unusable` names, and end their readings."""
    marked = seen.join(unusable.with_columns(unusable=True), on=[*PORT_KEY, "source"], how="left")
    last_usable = pl.when("unusable").then("usable_ts").otherwise("read_ts")
    return marked.with_columns(col("unusable").fill_null(False), read_ts=last_usable)


def reports_by_end(seen: pl.DataFrame, cutoff: datetime) -> pl.DataFrame:
    """Each source of each link's ports: whether rows are still `arriving`, and `reading`."""
    # A port that is read once in ten days has not stopped after two.
    cadence = (col("last_ts") - col("first_ts")) / (col("days") - 1).clip(lower_bound=1)
    patience = pl.max_horizontal(cadence * MISSED_SAMPLES, STALE_AFTER)
    return (
        seen.with_columns(
            arriving=cutoff - col("last_ts") <= patience,
            reading=(cutoff - col("read_ts") <= patience) & ~col("unusable"),
        )
        .group_by("link_id", *PORT_KEY, "source")
        .agg(
            col("first_ts").min(),
            col("last_ts", "read_ts").max(),
            col("arriving", "reading", "unusable").any(),
        )
    )


def silence_warnings(reports: pl.DataFrame, links: pl.DataFrame) -> list[pl.DataFrame]:
    """A link that is down may well have no readings, and a copper cable has them at neither end.

    Where a whole source has stopped, the data is stale, and that is said once.
    """
    sampled = reports.filter(col("source") != "events")
    sampled = sampled.filter(col("arriving").any().over("source"))
    sampled = sampled.join(links["link_id", "down"], on="link_id")
    ever_read = col("read_ts").is_not_null()
    copper = ~ever_read.any().over("link_id", "source") & ever_read.any().over("link_id")
    empty = sampled.filter("arriving", ~col("reading"), ~col("unusable"), ~col("down"), ~copper)
    return [
        warn(
            sampled.filter(~col("arriving")).with_columns(last_row_ts="last_ts").drop("last_ts"),
            WarningKind.SILENT,
            "No {} have come since {}, while others report. Check the collector, or retire it.",
            "source",
            when("last_row_ts"),
        ),
        warn(
            empty.drop("last_ts"),
            WarningKind.NO_READINGS,
            "Its {} arrive, but have held no reading {}. Check the collector and the module.",
            "source",
            pl.format("since {}", when("read_ts")).fill_null("so far"),
        ),
    ]
