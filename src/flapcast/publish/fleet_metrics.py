"""The metrics of single links and hosts, and of GPUs.

A night works them out once and stores them, so that nothing but a night can change which links
have series, or which are new.
"""

import sqlite3
from collections import Counter
from datetime import date
from operator import itemgetter

from flapcast.enums import Status
from flapcast.links.history import History
from flapcast.policy.network import Network
from flapcast.publish.database import open_results
from flapcast.publish.gauges import Gauges
from flapcast.queries.cost import recent_losses
from flapcast.queries.results import Results, Row
from flapcast.storage.state import insert
from flapcast.storage.workspace import Workspace

_NIGHTS_REMEMBERED = 14
_NOT_OK = [status for status in Status if status != Status.OK]

# A link is compared with its last known status, so a gap in its samples does not make it new.
_LINKS = """
    WITH earlier AS (
        SELECT link_id, arg_max(status, as_of) AS was FROM risk_history
        WHERE as_of >= $first_night AND list_contains($nights, as_of) AND status != 'unknown'
        GROUP BY link_id
    )
    SELECT link_id, if(role = 'host', risk.a_device, '') AS host, status,
        coalesce(cause, '') AS cause, p_flap_7d,
        status IN ('down', 'at_risk') AND NOT risk.quarantined
            AND coalesce(was, 'ok') NOT IN ('down', status) AS new
    FROM risk JOIN fleet USING (link_id) LEFT JOIN earlier USING (link_id)
    WHERE status != 'ok'
    ORDER BY new DESC, list_position($statuses, status), rank
"""

_HOSTS = """
    SELECT risk.a_device AS host, 1 - product(1 - p_flap_7d) AS p_flap_7d,
        first(status ORDER BY list_position($statuses, status), rank) AS status,
        first(coalesce(cause, '') ORDER BY list_position($statuses, status), rank) AS cause
    FROM risk JOIN fleet USING (link_id) WHERE role = 'host'
    GROUP BY host HAVING bool_or(status != 'ok')
    ORDER BY min(list_position($statuses, status)), p_flap_7d DESC, host
"""


def store_fleet_metrics(workspace: Workspace, history: History) -> None:
    """From the results that were just published."""
    gauges, settings = Gauges(), workspace.settings
    with open_results(workspace) as results:
        _add_links(gauges, _links(results, history.as_of), settings.monitoring.max_links)
        hosts = results.rows(_HOSTS, statuses=list(Status))
        _add_losses(gauges, recent_losses(results))
    _add_risks(gauges, "host", ["host"], hosts, settings.monitoring.max_hosts)
    _add_gpus(gauges, Network(history, settings.policy))
    with workspace.state() as db, db:
        insert(db, "fleet_metrics", rowid=1, exposition=gauges.exposition())


def stored_fleet_metrics(db: sqlite3.Connection) -> bytes:
    stored = db.execute("SELECT exposition FROM fleet_metrics").fetchone()
    return stored[0] if stored else b""


def _links(results: Results, as_of: date) -> list[Row]:
    """New ones first. A day that was backfilled, or whose night failed, may have alerted nobody."""
    earlier = results.rows(
        """SELECT DISTINCT as_of FROM runs WHERE status = 'published' AND as_of < $day
        ORDER BY as_of DESC LIMIT $most""",
        day=as_of,
        most=_NIGHTS_REMEMBERED,
    )
    nights = [night["as_of"] for night in earlier]
    first_night = min(nights, default=as_of)
    return results.rows(_LINKS, nights=nights, first_night=first_night, statuses=list(Status))


def _add_links(gauges: Gauges, links: list[Row], most: int) -> None:
    shown, left_out = links[:most], links[most:]
    _add_risks(gauges, "link", ["link_id", "host"], links, most)
    labels = ["link_id", "host", "status"]
    new = map(itemgetter(*labels, "new"), filter(itemgetter("new"), shown))
    gauges.add("link_new", "1 for a link that has just become at_risk or down.", labels, new)
    meaning = "Links that have just become at_risk or down, and have no series because of the cap."
    gauges.add_value("new_links_left_out", meaning, sum(link["new"] for link in left_out))


def _add_risks(gauges: Gauges, noun: str, names: list[str], rows: list[Row], most: int) -> None:
    """The risk has a series apart, so that a change of status or cause does not break its graph."""
    shown, left_out = rows[:most], rows[most:]
    meaning = f"The probability that a {noun} which is not ok has a flap within 7 days."
    gauges.add(f"{noun}_risk", meaning, names, map(itemgetter(*names, "p_flap_7d"), shown))
    labels = [*names, "status", "cause"]
    statuses = [(*itemgetter(*labels)(row), 1) for row in shown]
    gauges.add(f"{noun}_status", f"1 for a {noun} that is not ok.", labels, statuses)
    counts = Counter(row["status"] for row in left_out)
    meaning = f"The {noun}s that are not ok, and have no series because of the cap."
    gauges.add(f"{noun}s_left_out", meaning, ["status"], [(s, counts[s]) for s in _NOT_OK])


def _add_losses(gauges: Gauges, losses: Row | None) -> None:
    if losses:
        days = losses["days"]
        meaning = f"GPU-hours that jobs lost to flaps in the last {days} days, by estimate."
        gauges.add_value("gpu_hours_lost", meaning, losses["gpu_hours_lost"])
        meaning = f"Runs that flaps probably killed in the last {days} days."
        gauges.add_value("jobs_killed", meaning, losses["killed"])


def _add_gpus(gauges: Gauges, network: Network) -> None:
    """Without an inventory that says which links serve GPUs, none of this is known."""
    if not network.units:
        return
    gauges.add_value("gpus", "GPUs in the fleet.", sum(unit.gpus for unit in network.units))
    drained = set(network.impact(network.quarantined).cut_off)
    units = {"quarantine": drained, "down": network.units_out.keys() - drained}
    rows = [(reason, sum(unit.gpus for unit in out)) for reason, out in units.items()]
    meaning = "GPUs out of service because a link is in quarantine, or else is down."
    gauges.add("gpus_out", meaning, ["reason"], rows)
