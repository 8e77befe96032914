"""Links as they stood on different past days, as one history that the models read in one pass."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

import polars as pl

from flapcast.executor import Executor, run_jobs
from flapcast.links.daily_rows import DailyRows
from flapcast.links.history import History
from flapcast.links.modules import with_swaps
from flapcast.links.port_map import link_code, near_ports
from flapcast.memory import compressed
from flapcast.tables.schema import PORT_KEY, TIME, midnight

_LINK_DAYS_A_JOB = 700_000

col = pl.col


def aligned(
    history: History, moments: pl.DataFrame, ages: list[int], executor: Executor
) -> History:
    """Each of the `moments`, a `link_id` and a `day`, becomes a link whose `as_of` was that day.

    All its times move by as much. It keeps the readings that were `ages` days old, and the repairs
    before its `until_ts`. One link may come twice, so each has its `moment` for an id and for a
    device, and its side for a port.
    """
    as_of, cutoff = history.as_of, midnight(history.as_of)
    moments = moments.select("link_id", "moment", "until_ts", shift=pl.lit(as_of) - col("day"))
    own_names = {"link_id": "moment", "device": "moment", "port": "side"}
    own_serial = pl.format("{}/{}", "moment", "serial")

    def moved(rows: pl.DataFrame, start: str) -> pl.DataFrame:
        shifted = rows.join(moments, on="link_id", maintain_order="left").with_columns(
            col(TIME) + col("shift")
        )
        ended = pl.when(col(TIME) < cutoff).then(col(TIME))
        return shifted.filter(col(start) < cutoff).with_columns(ended, link_id="moment")

    days = pl.concat(
        moments.select("link_id", "moment", "shift", day=as_of - timedelta(age) - col("shift"))
        for age in ages
    )
    at_once = max(1, _LINK_DAYS_A_JOB // len(history.links))
    days = days.sort("day").with_columns(job=col("day").rle_id() // at_once)
    jobs = days.partition_by("job", include_key=False)
    ports = history.ports.join(moments, on="link_id", how="semi")

    def readings(daily: DailyRows) -> pl.LazyFrame:
        rows = pl.scan_parquet(run_jobs(executor, partial(_moved_rows, daily, ports), jobs))
        return rows.with_columns(**own_names).with_columns(link_code(moments["moment"]))

    flaps = moved(history.flaps, "down_ts")
    reaches_cutoff = col("still_down") | (col("duration_s").is_not_null() & col("up_ts").is_null())
    flaps = flaps.with_columns(still_down=reaches_cutoff)
    modules = moved(history.modules, "first_ts").with_columns(
        col("last_ts").fill_null(cutoff), **own_names, serial=own_serial
    )
    cabled = pl.when(col("z_device").is_not_null())
    links = history.links.join(moments, on="link_id").with_columns(
        col(TIME) + col("shift"),
        link_id="moment",
        a_device="moment",
        a_port=pl.lit("a"),
        z_device=cabled.then("moment"),
        z_port=cabled.then(pl.lit("z")),
        down=col("moment").is_in(flaps.filter("still_down")["link_id"].implode()),
    )
    quarantines = moved(history.quarantines, "start_ts")
    standing = quarantines.filter(col("end_ts").is_null())["link_id"].implode()
    return replace(
        history,
        links=links.with_columns(quarantined=col("link_id").is_in(standing)).sort("link_id"),
        flaps=flaps,
        modules=with_swaps(modules),
        repairs=moved(history.repairs, "ts").remove(col("ts") >= col("until_ts")),
        quarantines=quarantines,
        daily_optics=DailyRows(readings(history.daily_optics).with_columns(serial=own_serial)),
        daily_counters=DailyRows(readings(history.daily_counters)),
        signal_names=(),
        optics_after_repairs=history.optics_after_repairs.clear(),
        counters_after_repairs=history.counters_after_repairs.clear(),
    )


def _moved_rows(daily: DailyRows, ports: pl.DataFrame, wanted: pl.DataFrame) -> bytes:
    """The rows of each `link_id` and `day` that is wanted, moved by their `shift`.

    A first night wants weeks of every module ever removed, which fit in memory only compressed.
    """
    theirs = near_ports(ports.join(wanted, on="link_id", how="semi"))
    rows = daily.scan(wanted["day"].unique().to_list()).filter(theirs).drop("link_code")
    rows = rows.join(wanted.lazy(), on=["link_id", "day"], maintain_order="left")
    rows = rows.with_columns(col("day") + col("shift")).drop("link_id", "shift", *PORT_KEY)
    return compressed(rows.collect(engine="streaming"))
