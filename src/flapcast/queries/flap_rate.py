"""How often links flap: unplanned episodes, over the hours in which links were watched."""

from datetime import date

from flapcast.queries.results import Results, Row

WATCHED = """
    SELECT link_id,
        if(sampled, first_seen_ts, min(first_seen_ts) OVER ()) AS since_ts,
        if(sampled, last_seen_ts, max(last_seen_ts) OVER ()) AS until_ts
    FROM fleet
    QUALIFY sampled OR observed
"""
"""A sampled link is watched between its samples, and one with logs alone for as long as any is."""


def flap_rates(results: Results, days: int, periods: int = 1) -> list[Row]:
    """Episodes and link-hours in back-to-back periods that end at as_of, the oldest first."""
    as_of: date = results.run["as_of"]
    return results.rows(
        f"""
        WITH watched AS ({WATCHED}),
        periods AS (
            SELECT ($as_of - ($days * (n + 1))::INT)::TIMESTAMPTZ AS start_ts,
                ($as_of - ($days * n)::INT)::TIMESTAMPTZ AS end_ts
            FROM range($periods) AS steps(n)
        ),
        exposure AS (
            SELECT start_ts, end_ts, count(*) AS links,
                sum(epoch_ms(least(until_ts, end_ts)) - epoch_ms(greatest(since_ts, start_ts)))
                    / 3.6e6 AS link_hours
            FROM periods JOIN watched ON since_ts < end_ts AND until_ts > start_ts
            GROUP BY ALL
        ),
        episodes AS (
            SELECT link_id, min(down_ts) AS down_ts
            FROM flaps JOIN watched USING (link_id)
            WHERE NOT planned AND down_ts BETWEEN since_ts AND until_ts
            GROUP BY link_id, episode_id
        )
        SELECT start_ts, end_ts, links, link_hours,
            count(link_id) AS episodes, count(DISTINCT link_id) AS flapping_links
        FROM exposure LEFT JOIN episodes ON down_ts >= start_ts AND down_ts < end_ts
        WHERE link_hours > 0
        GROUP BY ALL ORDER BY start_ts
        """,
        as_of=as_of,
        days=days,
        periods=periods,
    )
