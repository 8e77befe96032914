"""The rows of links' stories: every signal by day, the forecasts, and all that happened."""

from datetime import date
from typing import NamedTuple

import polars as pl

from flapcast.queries.links import IN_PLACE
from flapcast.queries.results import Results
from flapcast.tables.jobs import BLAMED
from flapcast.tables.schema import TEXT

_READINGS = """
    SELECT link_id, side, lane, day, ber_mean AS ber, tx_mean_dbm AS tx_dbm,
        coalesce(rx_mean_dbm, if(dark_samples > 0, -40, NULL)) AS rx_dbm,
        temperature_max_c AS temperature_c, temperature_mean_c, bias_mean_ma, bias_slope_ma_per_c
    FROM optics_daily WHERE link_id IN $links AND day >= $since AND day < $as_of
    UNION ALL BY NAME
    SELECT link_id, side, day, ber_mean AS ber
    FROM counters_daily WHERE link_id IN $links AND day >= $since AND day < $as_of
"""
_SWAPS = """
    SELECT DISTINCT link_id, side, first_ts::DATE AS swap_day
    FROM module_history JOIN link_ports USING (link_id, device, port)
    WHERE swapped_in AND link_id IN $links ORDER BY swap_day
"""

_OTHER_SIGNALS = """
    WITH ends AS (
        SELECT link_id, unnest(['a', 'z']) AS side, unnest([a_device, z_device]) AS known_device
        FROM risk WHERE link_id IN $links
    ), recent AS NOT MATERIALIZED (FROM signals_daily WHERE day >= $since AND day < $as_of),
    signals AS (
        SELECT link_id, side, 'port' AS "of", name, lane, day, samples, value_mean, value_last
        FROM recent WHERE link_id IN $links
        UNION ALL
        SELECT ends.link_id, ends.side, 'device', concat_ws(' ', name, known_port), lane, day,
            samples, value_mean, value_last
        FROM recent JOIN signal_ports AS p
            ON recent.device = p.device AND recent.port IS NOT DISTINCT FROM p.port AND NOT on_link
        JOIN ends USING (known_device)
    ), days AS (
        SELECT link_id, side, "of", name, lane, day,
            arg_max(value_mean, samples) AS mean, arg_max(value_last, samples) AS last
        FROM signals SEMI JOIN signal_names USING (name) GROUP BY ALL
        UNION ALL
        SELECT link_id, side, 'module', 'Supply voltage', NULL, day, min(voltage_min_v), NULL
        FROM optics_daily
        WHERE link_id IN $links AND day >= $since AND day < $as_of AND voltage_min_v IS NOT NULL
        GROUP BY ALL
    )
    SELECT link_id, name, side, "of", lane, list(day ORDER BY day) AS days,
        list(mean ORDER BY day) AS means, list(last ORDER BY day) AS lasts
    FROM days GROUP BY ALL ORDER BY link_id, name, side, "of", lane
"""

_FORECASTS = """
    SELECT forecast.*, if((device, port) = (a_device, a_port), 'a', 'z') AS side
    FROM {table} AS forecast JOIN risk USING (link_id)
    WHERE link_id IN $links ORDER BY link_id, side, lane
"""

_EVENTS = """
    SELECT link_id, down_ts AS ts, if(planned, 'planned', 'flap') AS kind, NULL AS device,
        NULL AS port, planned_reason AS note, duration_s, source, still_down AS open
    FROM flaps WHERE link_id IN $links AND (down_ts >= $since OR open) AND down_ts < $as_of
    UNION ALL BY NAME
    SELECT link_id, ts, action AS kind, device, port, note
    FROM actions WHERE link_id IN $links AND ts >= $since AND ts < $as_of
    UNION ALL BY NAME
    SELECT link_id, first_ts AS ts, 'new_module' AS kind, device, port, serial AS note
    FROM module_history WHERE link_id IN $links AND swapped_in AND first_ts >= $since
    ORDER BY ALL
"""

_KILLED_JOBS = f"""
    SELECT link_id, end_ts AS ts, 'killed_job' AS kind, job_id, probability, gpus, gpu_hours_lost
    FROM interruptions
    WHERE link_id IN $links AND probability >= {BLAMED} AND ts >= $since AND ts < $as_of
    ORDER BY ALL
"""

_MODULES = f"""
    SELECT module_history.*, detail AS warning FROM module_history
    LEFT JOIN (FROM data_warnings WHERE kind = 'faulty_module_reused') USING (device, port)
    WHERE link_id IN $links AND {IN_PLACE} ORDER BY link_id, device, port
"""

_REPAIRS = "FROM repairs WHERE link_id IN $links AND ts >= $since ORDER BY ALL"

_RISKS = """
    SELECT link_id, as_of, p_flap_7d FROM risk_history
    WHERE link_id IN $links AND as_of BETWEEN $since AND $as_of ORDER BY ALL
"""


def story_rows(
    results: Results, link_ids: list[str], since: date, with_signals: list[str]
) -> dict[str, pl.DataFrame]:
    """Other signals and past risks come from the lake, and are only given `with_signals`."""

    def of_links(sql: str, links: list[str] = link_ids, **window: date) -> pl.DataFrame:
        none = pl.DataFrame(schema={"link_id": TEXT})
        return results.frame(sql, links=links, **window) if links else none

    window = {"since": since, "as_of": results.run["as_of"]}
    return {
        "other_readings": of_links(_OTHER_SIGNALS, with_signals, **window),
        "risk_history": of_links(_RISKS, with_signals, **window),
        "ber_forecasts": of_links(_FORECASTS.format(table="ber_forecast")),
        "laser_forecasts": of_links(_FORECASTS.format(table="laser_forecast")),
        "events": of_links(_EVENTS, **window),
        "repairs": of_links(_REPAIRS, since=since),
        "modules": of_links(_MODULES),
        "killed_jobs": of_links(_KILLED_JOBS, **window),
    }


class Readings(NamedTuple):
    daily: pl.DataFrame
    swaps: pl.DataFrame

    def with_swap_days(self) -> pl.DataFrame:
        """By lane and day, with the `swap_day` on which the module then in the port had arrived."""
        return self.daily.sort("day").join_asof(
            self.swaps,
            left_on="day",
            right_on="swap_day",
            by=["link_id", "side"],
            check_sortedness=False,
        )


def daily_readings(results: Results, link_ids: list[str], since: date) -> Readings:
    daily = results.frame(_READINGS, links=link_ids, since=since, as_of=results.run["as_of"])
    return Readings(daily, results.frame(_SWAPS, links=link_ids))
