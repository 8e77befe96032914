"""The ranked list of `flapcast top`."""

from flapcast.queries.links import FINDINGS_BY_LINK

_FILTERS = {
    "status": "list_contains($status, status)",
    "cause": "list_contains($cause, cause)",
    "action": "action = $action",
    "device": "(lower(a_device) GLOB lower($device) OR lower(z_device) GLOB lower($device))",
    "pod": "pod = $pod",
    "plane": "plane = $plane",
    "rack": "rack = $rack",
    "min_risk": "p_flap_7d >= $min_risk",
}
_IN_FULL = "risk.*, action, held_by, repair, pod, plane, rack"
_IN_BRIEF = """
    rank, link_id, status, printf('%.1f%%', 100 * p_flap_7d) AS risk_7d, cause,
    concat_ws(', held by ', action, held_by) AS advice, evidence[1] AS reason
"""


def ranking_sql(filters: list[str], brief: bool) -> str:
    """Its parameters are `limit`, and the filters by name."""
    return f"""
        SELECT {_IN_BRIEF if brief else _IN_FULL} FROM risk
        LEFT JOIN (SELECT link_id, action, held_by, repair FROM recommendations) USING (link_id)
        LEFT JOIN (SELECT link_id, pod, plane, rack FROM fleet) USING (link_id)
        LEFT JOIN ({FINDINGS_BY_LINK}) USING (link_id)
        WHERE {" AND ".join(["true", *(_FILTERS[name] for name in filters)])}
        ORDER BY rank LIMIT $limit
    """
