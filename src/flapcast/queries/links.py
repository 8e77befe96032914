"""Links with their verdict and advice, and the finding of one by what a person types."""

from flapcast.errors import UsageError
from flapcast.links.spelling import device_keys, port_key
from flapcast.queries.results import Results, Row

_VERDICTS = """
    SELECT risk.*, fleet.* EXCLUDE (
            link_id, a_device, a_port, z_device, z_port, quarantined, last_seen_ts
        ),
        advice.* EXCLUDE (as_of, link_id, reasons), advice.reasons AS advice_reasons,
        coalesce(flaps_30d, 0) AS flaps_30d
    FROM risk JOIN fleet USING (link_id)
    LEFT JOIN recommendations AS advice USING (link_id)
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


def worst_links(results: Results, limit: int) -> list[Row]:
    """Flagged links and those with advice, then silent ones, then the rest; each by rank."""
    return results.rows(
        f"""
        {_VERDICTS}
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
    if not found and (spelling := _known_spelling(results, name)):
        found = _named(results, spelling)
    if not found:
        raise UsageError(f"No link, port or serial is called {name!r}. {_hint(results, name)}")
    return found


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


def _known_spelling(results: Results, name: str) -> str | None:
    """leaf1.example:Et3/1 may be known only as leaf1:Ethernet3/1."""
    device, _, port = name.partition(":")
    ports = results.rows(
        """
        SELECT device, port FROM link_ports
        WHERE split_part(lower(device), '.', 1) = split_part(lower($device), '.', 1) ORDER BY ALL
        """,
        device=device,
    )
    devices = device_keys({device, *(row["device"] for row in ports)})
    for row in ports:
        if devices[row["device"]] == devices[device] and port_key(row["port"]) == port_key(port):
            return f"{row['device']}:{row['port']}"
    return None


def _hint(results: Results, name: str) -> str:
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
