"""Hosts, with what the advice says of their links."""

from flapcast.queries.results import Results, Row

# The breaker holds advice that rests on doubtful data, and a snooze is someone's decision.
_NODES = """
    WITH bad_links AS (
        SELECT a_device, z_device FROM risk LEFT JOIN recommendations USING (link_id)
        WHERE coalesce(held_by, '') NOT IN ('breaker', 'snooze')
            AND coalesce(action, '') != 'release'
            AND (status IN ('down', 'at_risk') OR action IN ('quarantine', 'dampen'))
    )
    SELECT *, node IN (
        SELECT a_device FROM bad_links UNION SELECT z_device FROM bad_links WHERE z_device NOT NULL
    ) AS bad
    FROM node_risk
"""


def nodes_with_advice(results: Results) -> list[Row]:
    """`node_risk`, and whether a host has a `bad` link."""
    return results.rows(_NODES)
