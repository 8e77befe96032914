"""The fleet as a whole: where its risk gathers, and how clean its links run."""

from flapcast.queries.results import Results, Row

_PLACES = {
    "switch": """
        SELECT link_id, z_device AS place FROM fleet
        UNION SELECT link_id, a_device FROM fleet WHERE role IS DISTINCT FROM 'host'
    """,
    "rail": "SELECT link_id, plane AS place FROM fleet",
}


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
