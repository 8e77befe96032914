"""The fleet as a whole: how often its links flap, where its risk gathers, and their BER."""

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
_PLACES = {
    "switch": """
        SELECT link_id, z_device AS place FROM fleet
        UNION SELECT link_id, a_device FROM fleet WHERE role IS DISTINCT FROM 'host'
    """,
    "rail": "SELECT link_id, plane AS place FROM fleet",
}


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


def risk_by_place(results: Results, limit: int) -> dict[str, list[Row]]:
    """The switches and the rails with the most links expected to flap within a week."""
    return {
        kind: results.rows(
            f"""
            SELECT place, count(*) AS links, sum(p_flap_7d::DECIMAL(12, 9))::DOUBLE AS expected,
                count(*) FILTER (status IN ('down', 'at_risk', 'watch')) AS flagged,
                count(*) OVER () AS places
            FROM ({places}) JOIN risk USING (link_id) WHERE place IS NOT NULL
            GROUP BY place ORDER BY expected DESC, place LIMIT $limit
            """,
            limit=limit,
        )
        for kind, places in _PLACES.items()
    }


def links_by_ber_decade(results: Results) -> dict[int, int]:
    """Links by the decade of their worst lane's latest daily mean, in the last two sampled days."""
    last = results.row("SELECT max(last_seen_ts)::DATE AS day FROM fleet WHERE sampled")["day"]
    rows = results.rows(
        """
        SELECT floor(log10(greatest(ber, 1e-15)))::INT AS decade, count(*) AS links
        FROM (
            SELECT arg_max(ber_mean, day) AS ber FROM link_daily SEMI JOIN risk USING (link_id)
            WHERE day BETWEEN $last - 1 AND $last AND ber_mean IS NOT NULL GROUP BY link_id
        )
        GROUP BY ALL ORDER BY ALL
        """,
        last=last or results.run["as_of"],
    )
    return {row["decade"]: row["links"] for row in rows}


def worst_cohorts(results: Results, limit: int) -> list[Row]:
    return results.rows("FROM cohorts ORDER BY rank LIMIT $limit", limit=limit)
