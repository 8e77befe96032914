"""Links with their verdict and advice: ranked, or found by what a person types."""

from typing import NamedTuple

import polars as pl

from flapcast.enums import RemovalReason
from flapcast.errors import UsageError
from flapcast.links.spelling import device_keys, port_key
from flapcast.queries.results import Results, Row

IN_PLACE = "fitted AND removed_ts IS NULL"
"""Of the rows of `module_history`."""
FINDINGS_BY_LINK = """
    SELECT link_id, list(text ORDER BY position) FILTER (source = 'model') AS evidence,
        list(text ORDER BY position) FILTER (source != 'model') AS advice_findings,
        any_value(text) FILTER (source = 'guard') AS hold
    FROM findings GROUP BY link_id
"""

WORK_ITEM = "work_items.* EXCLUDE (as_of, link_id), ticket_state, external_id"
WITH_TICKET = """
    LEFT JOIN (SELECT ticket_key, state AS ticket_state, external_id FROM tickets)
    USING (ticket_key)
"""

_VERDICTS = f"""
    SELECT risk.*, fleet.* EXCLUDE (
            link_id, a_device, a_port, z_device, z_port, quarantined, last_seen_ts
        ),
        advice.* EXCLUDE (as_of, link_id, reasons), advice.reasons AS advice_reasons,
        coalesce(flaps_30d, 0) AS flaps_30d, evidence, advice_findings, hold, {WORK_ITEM}
    FROM risk JOIN fleet USING (link_id)
    LEFT JOIN ({FINDINGS_BY_LINK}) USING (link_id)
    LEFT JOIN recommendations AS advice USING (link_id)
    LEFT JOIN work_items USING (link_id) {WITH_TICKET}
    LEFT JOIN (
        SELECT link_id, count(*) AS flaps_30d FROM flaps
        WHERE NOT planned AND down_ts >= $as_of - 30 GROUP BY ALL
    ) USING (link_id)
"""

# A name of a lower tier is tried only when none of a higher one fits: ports and modules move.
_NAMES = """
    SELECT link_id AS name, link_id, 1 AS tier FROM risk
    UNION ALL
    SELECT device || ':' || port, link_id, if(valid_to IS NULL, 2, 4) FROM link_ports
    SEMI JOIN risk USING (link_id)
    UNION ALL
    SELECT serial, link_id, 3 FROM module_history SEMI JOIN risk USING (link_id)
    QUALIFY last_ts >= max(first_ts) OVER (PARTITION BY serial)
"""
_FILTERS = {
    "status": "list_contains($status, status)",
    "cause": "list_contains($cause, cause)",
    "action": "action = $action",
    "device": "(lower(a_device) GLOB lower($device) OR lower(z_device) GLOB lower($device))",
    "pod": "pod = $pod",
    "plane": "plane = $plane",
    "rack": "$rack IN (rack, z_rack)",
    "min_risk": "p_flap_7d >= $min_risk",
}
_FROM_INVENTORY = "pod, plane, rack, z_rack, cable_type, cable_length_m, cable_label"
_IN_FULL = f"risk.*, action, held_by, repair, {_FROM_INVENTORY}"
_IN_BRIEF = """
    rank, link_id, status, printf('%.1f%%', 100 * p_flap_7d) AS risk_7d, cause,
    concat_ws(', held by ', action, held_by) AS advice, evidence[1] AS reason
"""


def worst_links(results: Results, limit: int) -> pl.DataFrame:
    """Flagged links and those with advice, then silent ones, then the rest; each by rank."""
    return results.frame(
        f"""
        FROM ({_VERDICTS}) LEFT JOIN (
            SELECT link_id,
                any_value(serial) FILTER (at_a) AS a_serial,
                any_value(serial) FILTER (NOT at_a) AS z_serial
            FROM (
                SELECT link_id, serial, (device, port) = (a_device, a_port) AS at_a
                FROM module_history JOIN fleet USING (link_id) WHERE {IN_PLACE}
            )
            GROUP BY link_id
        ) USING (link_id)
        ORDER BY status NOT IN ('down', 'at_risk') AND coalesce(action, 'watch') = 'watch',
            status IN ('ok', 'unknown') AND action IS NULL, status = 'ok', rank
        LIMIT $limit
        """,
        as_of=results.run["as_of"],
        limit=limit,
    )


def find_links(results: Results, name: str) -> list[Row]:
    """The link with this id, port or serial. A breakout module's serial names several."""
    name = name.strip()
    found = _named(results, name)
    if not found and (spelling := find_port(results, name)):
        found = _named(results, ":".join(spelling.known))
    if not found:
        raise UsageError(f"No link, port or serial is called {name!r}. {hint_for(results, name)}")
    return found


def removed_module(results: Results, name: str) -> list[Row]:
    """The places of the module with this serial, the last first, if it is in no link now."""
    places = results.rows(
        f"""
        SELECT *, {IN_PLACE} AND link_id IN (SELECT link_id FROM risk) AS in_use
        FROM module_history WHERE lower(serial) = lower($name)
            AND NOT EXISTS (FROM risk WHERE lower(link_id) = lower($name))
        QUALIFY rank() OVER (ORDER BY serial != $name) = 1
        ORDER BY last_ts::DATE DESC, list_position($reasons, removal_reason), device, port
        """,
        name=name.strip(),
        reasons=list(RemovalReason),
    )
    in_use = [place.pop("in_use") for place in places]
    return [] if any(in_use) else places


def link_columns(results: Results) -> list[str]:
    return results.frame(f"{_VERDICTS} LIMIT 0", as_of=results.run["as_of"]).columns


def links_by_id(results: Results, link_ids: list[str]) -> list[Row]:
    if not results.rows("FROM risk LIMIT 1"):
        return []
    query = f"{_VERDICTS} WHERE link_id IN $links ORDER BY rank"
    return results.rows(query, as_of=results.run["as_of"], links=link_ids)


def _named(results: Results, name: str) -> list[Row]:
    return results.rows(
        f"""
        {_VERDICTS}
        SEMI JOIN (
            FROM ({_NAMES}) WHERE lower(name) = lower($name)
            QUALIFY rank() OVER (ORDER BY name != $name, tier) = 1
        ) USING (link_id)
        ORDER BY rank
        """,
        as_of=results.run["as_of"],
        name=name,
    )


class Spelling(NamedTuple):
    typed: tuple[str, str]
    known: tuple[str, str]


def find_port(results: Results, name: str) -> Spelling | None:
    """leaf1.example:Et3/1 may be known only as leaf1:Ethernet3/1."""
    for device, port in port_splits(name):
        rows = results.rows(
            """
            SELECT device, port FROM link_ports
            WHERE split_part(lower(device), '.', 1) = split_part(lower($device), '.', 1)
                OR suffix(lower(device), ltrim(lower($device), '0x'))
            ORDER BY ALL
            """,
            device=device,
        )
        keys = device_keys({device, *(row["device"] for row in rows)})
        for row in rows:
            if keys[row["device"]] == keys[device] and port_key(row["port"]) == port_key(port):
                return Spelling((device, port), (row["device"], row["port"]))
    return None


def port_splits(name: str) -> list[tuple[str, str]]:
    """The ways to read DEVICE:PORT, since either may hold a colon."""
    splits = [(name[:at].strip(), name[at + 1 :].strip()) for at, c in enumerate(name) if c == ":"]
    return [split for split in splits if all(split)]


def hint_for(results: Results, name: str) -> str:
    if results.rows("FROM link_ports WHERE lower(device) = lower($name) LIMIT 1", name=name):
        return "It is a device: `flapcast top --device` lists its links."
    near = results.rows(
        f"""
        SELECT DISTINCT name, jaro_winkler_similarity(lower(name), lower($name)) AS likeness
        FROM ({_NAMES}) WHERE likeness >= 0.85
        ORDER BY damerau_levenshtein(lower(name), lower($name)), likeness DESC, name LIMIT 3
        """,
        name=name,
    )
    if near:
        return f"Did you mean {' or '.join(repr(row['name']) for row in near)}?"
    return "Give a link_id from `flapcast top`, DEVICE:PORT or a module's serial."


def ranking_sql(filters: list[str], brief: bool) -> str:
    """Its parameters are `limit`, and the filters by name."""
    return f"""
        SELECT {_IN_BRIEF if brief else _IN_FULL} FROM risk
        LEFT JOIN (SELECT link_id, action, held_by, repair FROM recommendations) USING (link_id)
        LEFT JOIN (SELECT link_id, {_FROM_INVENTORY} FROM fleet) USING (link_id)
        LEFT JOIN ({FINDINGS_BY_LINK}) USING (link_id)
        WHERE {" AND ".join(["true", *(_FILTERS[name] for name in filters)])}
        ORDER BY rank LIMIT $limit
    """
