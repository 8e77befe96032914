"""The GPU-hours that flaps cost, and whether Flapcast had warned of them."""

from datetime import date

from flapcast.queries.results import Results, Row
from flapcast.settings.jobs import JobSettings
from flapcast.tables.jobs import BLAMED, COST_DAYS

GROUPS = {"link": "link_id", "cause": "cause", "part": "part_number", "month": "month"}

_RECENT = f"FROM interruptions WHERE end_ts >= $as_of - {COST_DAYS}"
_RUN = "job_id, start_ts, step_id, cluster"

# A flap takes its warning from the last day scored in the week before it, and its cause from that
# day or else from the first in the week after. Its part is the suspect end's, or that of both ends.
_LOSSES = """
    WITH losses AS (
        SELECT *, row_number() OVER () AS loss, least(down_ts, end_ts)::DATE AS day
        FROM interruptions WHERE end_ts::DATE BETWEEN $first AND $last
    ), scores AS MATERIALIZED (
        SELECT link_id, as_of, risks.origin, cause, suspect_device, suspect_port,
            status IN ('at_risk', 'down') OR priority IS NOT NULL
                OR coalesce(action IN ('quarantine', 'dampen'), false) AS warned
        FROM risk_history AS risks SEMI JOIN losses USING (link_id)
        LEFT JOIN recommendations_history USING (as_of, link_id)
        WHERE as_of BETWEEN (SELECT min(day) - 7 FROM losses) AND (SELECT max(day) + 7 FROM losses)
    ), warnings AS (
        SELECT DISTINCT ON (loss) loss, warned, origin
        FROM losses JOIN scores USING (link_id) WHERE as_of BETWEEN day - 6 AND day
        ORDER BY as_of DESC
    ), causes AS (
        SELECT DISTINCT ON (loss) loss, cause, suspect_device, suspect_port
        FROM losses JOIN scores USING (link_id)
        WHERE as_of BETWEEN day - 6 AND day + 7 AND cause != 'unknown'
        ORDER BY as_of > day, abs(as_of - day)
    ), modules AS (
        SELECT DISTINCT ON (loss, device, port) loss, part_number,
            (device, port) IS NOT DISTINCT FROM (suspect_device, suspect_port) AS suspect
        FROM losses JOIN module_history USING (link_id) LEFT JOIN causes USING (loss)
        WHERE first_ts <= down_ts ORDER BY first_ts DESC
    ), parts AS (
        SELECT loss, coalesce(
            any_value(part_number) FILTER (suspect),
            if(count(DISTINCT part_number) = 1, any_value(part_number), NULL)
        ) AS part_number
        FROM modules GROUP BY loss
    )
    SELECT losses.*, strftime(end_ts, '%Y-%m') AS month, warned, origin,
        coalesce(cause, 'unknown') AS cause, coalesce(part_number, 'unknown') AS part_number
    FROM losses LEFT JOIN warnings USING (loss) LEFT JOIN causes USING (loss)
    LEFT JOIN parts USING (loss)
"""


def cost_by(results: Results, group: str, first: date, last: date) -> list[Row]:
    """By the day on which each run ended. Months are in order, and all else costliest first."""
    column = GROUPS[group]
    return results.rows(
        f"""
        SELECT {column}, sum(gpu_hours_lost) AS gpu_hours_lost,
            count(DISTINCT ({_RUN})) FILTER (blame >= {BLAMED}) AS killed_jobs,
            count(warned) > 0 AS scored,
            coalesce(sum(gpu_hours_lost) FILTER (warned), 0) AS gpu_hours_warned,
            coalesce(sum(gpu_hours_lost) FILTER (warned IS NULL), 0) AS gpu_hours_unscored,
            coalesce(sum(gpu_hours_lost) FILTER (warned AND origin = 'backfill'), 0)
                AS gpu_hours_backfilled
        FROM (
            SELECT *, sum(probability) OVER (PARTITION BY {column}, {_RUN}) AS blame
            FROM ({_LOSSES})
        )
        GROUP BY {column} ORDER BY {"month" if group == "month" else f"2 DESC, {column}"}
        """,
        first=first,
        last=last,
    )


def job_settings(results: Results) -> JobSettings | None:
    """Those of the last night, if it had jobs."""
    return next((JobSettings(**row) for row in results.rows("FROM job_settings")), None)


def recent_losses(results: Results) -> Row | None:
    """Without jobs, nothing is known of them."""
    if not job_settings(results):
        return None
    return results.row(
        f"""
        SELECT {COST_DAYS} AS days, coalesce(sum(lost), 0) AS gpu_hours_lost,
            count(*) FILTER (blame >= {BLAMED}) AS killed
        FROM (
            SELECT sum(gpu_hours_lost) AS lost, sum(probability) AS blame {_RECENT} GROUP BY {_RUN}
        )
        """,
        as_of=results.run["as_of"],
    )


def costliest_links(results: Results, limit: int) -> list[Row]:
    return results.rows(
        f"""
        SELECT link_id, sum(gpu_hours_lost) AS gpu_hours_lost,
            count(*) FILTER (probability >= {BLAMED}) AS killed
        {_RECENT} GROUP BY link_id HAVING sum(gpu_hours_lost) >= 1 ORDER BY 2 DESC, 1 LIMIT $limit
        """,
        as_of=results.run["as_of"],
        limit=limit,
    )
