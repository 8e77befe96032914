"""The SQL of the views over the lake."""

from flapcast.storage.lake import Lake
from flapcast.tables.rollups import SIGNALS_DAILY
from flapcast.tables.schema import Table

LINK_DAILY_SQL = """
SELECT
    day, link_id, coalesce(sum(samples), 0)::INTEGER AS samples,
    min(rx_min_dbm) AS rx_min_dbm, min(tx_min_dbm) AS tx_min_dbm,
    max(temperature_max_c) AS temperature_max_c,
    max(ber_mean) AS ber_mean, max(ber_max) AS ber_max,
    sum(fec_uncorrectable) AS fec_uncorrectable,
    count(flap)::INTEGER AS unplanned_flaps
FROM (
    SELECT day, link_id, samples, rx_min_dbm, tx_min_dbm, temperature_max_c, ber_mean, ber_max
    FROM optics_daily
    UNION ALL BY NAME
    SELECT day, link_id, samples, ber_mean, ber_max, fec_uncorrectable FROM counters_daily
    UNION ALL BY NAME
    SELECT make_timestamp(epoch_us(down_ts))::DATE AS day, link_id, true AS flap
    FROM flaps WHERE NOT planned
)
WHERE link_id IS NOT NULL
GROUP BY day, link_id
"""

_PORTS_OF_SIGNALS = """(
    SELECT s.device, s.port, p.* EXCLUDE (device, port)
    FROM signal_ports AS s JOIN link_ports AS p ON known_device = p.device AND known_port = p.port
)"""


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def lake_sql(lake: Lake, table: Table, sql_types: list[str]) -> str:
    """An empty typed row supplies the columns of a table that has no files, or older ones."""
    typed = zip(sql_types, table.names, strict=True)
    empty = "SELECT " + ", ".join(f'NULL::{kind} AS "{name}"' for kind, name in typed) + " LIMIT 0"
    if not lake.files(table):
        return empty
    files = f"{literal(lake.glob(table))}, hive_partitioning = false"
    # Matching by name opens every file for every query, so it is done only where it is needed.
    if lake.lacks_columns(table):
        rows = f"(({empty}) UNION ALL BY NAME FROM read_parquet({files}, union_by_name = true))"
    else:
        rows = f"read_parquet({files})"
    return "SELECT " + ", ".join(f'"{name}"' for name in table.names) + f" FROM {rows}"


def with_link_sql(rows_sql: str, table: Table, timestamp: str) -> str:
    """The rows with their link, which is null for a port that no night has seen yet."""
    lane = "REPLACE (lane + coalesce(lane_offset, 0) AS lane)" if "lane" in table.names else ""
    ports = _PORTS_OF_SIGNALS if table is SIGNALS_DAILY else "link_ports"
    return f"""
    SELECT r.* {lane}, link_id, side
    FROM ({rows_sql}) AS r LEFT JOIN {ports} AS p
    ON r.device = p.device AND r.port = p.port
        AND r.{timestamp} >= coalesce(valid_from, '-infinity')
        AND r.{timestamp} < coalesce(valid_to, 'infinity')
    """
