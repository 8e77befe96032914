"""All warnings as one table, with a row for a device where all its ports share one."""

from collections.abc import Iterable
from datetime import date

import polars as pl

from flapcast.enums import WarningKind
from flapcast.links.collectors.warning import SHOWN_FOR
from flapcast.links.names import Names
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.schema import PORT_KEY, midnight

_OF_A_COLLECTOR = (WarningKind.SILENT, WarningKind.NO_READINGS, WarningKind.FROZEN)

col = pl.col


def file_warnings(rows: pl.DataFrame, as_of: date) -> pl.DataFrame:
    """From `file_warnings`, with their files' `read_ts`."""
    in_time = (col("ts") < midnight(as_of)).fill_null(True)
    return DATA_WARNINGS.conform(
        rows.filter(in_time).with_columns(last_ts=pl.coalesce("ts", "read_ts"))
    )


def summarise_warnings(
    found: Iterable[pl.DataFrame], names: Names, reports: pl.DataFrame, as_of: date
) -> pl.DataFrame:
    """Of several alike, the newest stands. A renamed port is not called silent as well."""
    rows = _respelled(pl.concat(found), names)
    renamed = rows.filter(kind=WarningKind.RENAMED_PORT).with_columns(
        kind=pl.lit(WarningKind.SILENT)
    )
    rows = (
        rows.filter((col("last_ts") >= midnight(as_of) - SHOWN_FOR).fill_null(True))
        .join(renamed, on=DATA_WARNINGS.key, how="anti")
        .pipe(_newest)
    )
    sampled = reports.filter(col("source") != "events").join(rows, on="device", how="semi")
    ports = sampled.group_by("device").agg(ports=col("port").n_unique())
    everywhere = (pl.len().over("kind", "device") >= col("ports")) & (col("ports") > 1)
    whole_device = (everywhere & col("kind").is_in(_OF_A_COLLECTOR)).fill_null(False)
    rows = rows.join(ports, on="device", how="left")
    rows = rows.with_columns(port=pl.when(~whole_device).then("port"), as_of=as_of)
    return DATA_WARNINGS.conform(_newest(rows)).sort(DATA_WARNINGS.key)


def _respelled(rows: pl.DataFrame, names: Names) -> pl.DataFrame:
    """A name that no stored row has stays as it is."""
    devices = names.table.select("device", "canonical_device").unique().sort(pl.all())
    devices = devices.unique("device", keep="first").rename({"canonical_device": "any_device"})
    return DATA_WARNINGS.conform(
        rows.join(names.table, on=PORT_KEY, how="left")
        .join(devices, on="device", how="left")
        .with_columns(
            device=pl.coalesce("canonical_device", "any_device", "device"),
            port=pl.coalesce("canonical_port", "port"),
        )
    )


def _newest(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort("last_ts", "detail", nulls_last=True).unique(DATA_WARNINGS.key, keep="last")
