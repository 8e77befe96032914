"""Each part's modules, and how many of them were replaced lately or are due to be."""

from datetime import timedelta

import polars as pl

from flapcast.queries.fleet import WATCHED
from flapcast.queries.results import Results
from flapcast.tables.schema import midnight

RATE_DAYS = 90
_LEAST_BULK, _BULK_SHARE = 10, 0.05

_USAGE = f"""
    WITH ends AS (
        SELECT link_id, unnest(['a', 'z']) AS side, unnest([a_device, z_device]) AS device,
            unnest([a_port, z_port]) AS port
        FROM fleet
    ), reported AS (
        SELECT link_id, side, arg_max(part_number, day) AS part_number FROM optics_daily
        WHERE day BETWEEN $last_day - 2 AND $last_day GROUP BY ALL
    ), ports AS (
        SELECT link_id, side, device, port, serial,
            coalesce(fitted.part_number, reported.part_number) AS part_number,
            [device, coalesce(serial, port)] AS module,
            greatest(0, epoch(until_ts - greatest(since_ts, $since)) / 86400) AS days
        FROM ends JOIN ({WATCHED}) USING (link_id)
        LEFT JOIN (FROM module_history WHERE fitted) AS fitted USING (link_id, device, port)
        LEFT JOIN reported USING (link_id, side)
        WHERE device IS NOT NULL
    ), due AS (
        SELECT link_id, repair_device AS device, repair_port AS port FROM recommendations
        WHERE repair = 'replace_module' AND priority IS NOT NULL
        UNION SELECT link_id, device, port FROM laser_forecast WHERE aging AND days_to_eol <= $days
    ), modules AS (
        SELECT module, any_value(part_number) AS part_number, max(days) AS days,
            count(due.link_id) > 0 AS due
        FROM ports LEFT JOIN due USING (link_id, device, port) GROUP BY module
    ), parts AS (
        SELECT part_number, count(*) AS installed, sum(days) AS module_days, count_if(due) AS due
        FROM modules GROUP BY ALL
    ), placements AS (
        SELECT serial, first_ts, swapped_in,
            first_ts = min(first_ts) OVER (PARTITION BY serial) AS new,
            lag(part_number) OVER port AS part_number, lag(removal_reason) OVER port AS reason
        FROM module_history WINDOW port AS (PARTITION BY device, port ORDER BY first_ts)
    ), replacements AS (
        -- A module that came from another port took no spare. Without serials, the log must do.
        SELECT DISTINCT ON (serial) part_number, first_ts::DATE AS day, reason FROM placements
        WHERE swapped_in AND new AND first_ts >= $since
        UNION ALL
        SELECT part_number, ts::DATE, 'link_fault' FROM repairs JOIN ports USING (link_id, side)
        WHERE repair = 'replace_module' AND serial IS NULL AND ts >= $since
    ), by_day AS (
        SELECT part_number, count(*) AS replaced, count_if(reason = 'module_fault') AS foreseen,
            count_if(coalesce(reason, '') NOT IN ('module_fault', 'link_fault')) AS sound
        FROM replacements GROUP BY part_number, day
    ), counts AS (
        SELECT parts.*, replaced, foreseen, if(
            sound >= greatest({_LEAST_BULK}, {_BULK_SHARE} * installed), sound, 0
        ) AS bulk
        FROM parts LEFT JOIN by_day ON parts.part_number IS NOT DISTINCT FROM by_day.part_number
    )
    SELECT part_number, installed, due::BIGINT AS due, module_days,
        coalesce(sum(replaced - bulk), 0)::BIGINT AS replaced,
        coalesce(sum(foreseen), 0)::BIGINT AS foreseen,
        sum(bulk)::BIGINT AS bulk
    FROM counts GROUP BY ALL ORDER BY part_number
"""


def usage_by_part(results: Results, days: int) -> pl.DataFrame:
    """What `forecast_spares` takes. Sound modules that were exchanged in `bulk` are not counted."""
    run = results.run
    last_day = run["newest_ts"].date() if run["newest_ts"] else run["as_of"]
    since = midnight(last_day) - timedelta(RATE_DAYS - 1)
    return results.frame(_USAGE, last_day=last_day, since=since, days=days)
