"""How earlier predictions came true."""

from collections import defaultdict
from datetime import date
from typing import Any

from flapcast.enums import Status
from flapcast.queries.fleet import WATCHED
from flapcast.queries.results import Results, Row

_WEEKS = 8
_BANDS = (0, 0.02, 0.1, 0.3, 0.6, 1)

# Links that were down, silent or out of service could not show whether they would have flapped.
_OUTCOMES = f"""
    SELECT origin, status, {" + ".join(f"(p_flap_7d >= {p})::INT" for p in _BANDS[1:-1])} AS band,
        $night AS night, count(*) AS calls, count(flapping.link_id) AS flapped,
        sum(p_flap_7d::DECIMAL(12, 9))::DOUBLE AS expected
    FROM risk_history
    SEMI JOIN (FROM ({WATCHED}) WHERE until_ts >= $night + 6) USING (link_id)
    LEFT JOIN (
        SELECT DISTINCT link_id FROM flaps
        WHERE NOT planned AND down_ts >= $night AND down_ts < $night + 7
    ) AS flapping USING (link_id)
    WHERE as_of = $night AND status IN ('ok', 'watch', 'at_risk') AND NOT quarantined
    GROUP BY ALL ORDER BY ALL
"""


def track_record(results: Results) -> Row:
    """7-day risks against the week that followed. A call is one link's prediction on one night."""
    rows = [row for night in _nights(results) for row in results.rows(_OUTCOMES, night=night)]
    by_status, by_band = _totals(rows, "status"), _totals(rows, "band")
    flapped = sum(row["flapped"] for row in rows)
    unwarned = sum(row["flapped"] for row in rows if row["status"] == Status.OK)
    return {
        "nights": len({row["night"] for row in rows}),
        "backfilled_nights": len({row["night"] for row in rows if row["origin"] == "backfill"}),
        "by_status": {status: by_status[status] for status in Status if status in by_status},
        "by_band": {_BANDS[band : band + 2]: by_band[band] for band in sorted(by_band)},
        "warned_share": 1 - unwarned / flapped if flapped else None,
    }


def _nights(results: Results) -> list[date]:
    """The latest nights whose weeks have passed and do not overlap, so a flap counts once."""
    nights = [results.run["as_of"]]
    for row in results.rows("SELECT DISTINCT as_of FROM risk_history ORDER BY as_of DESC"):
        if (nights[-1] - row["as_of"]).days >= 7:
            nights.append(row["as_of"])
    return nights[1 : _WEEKS + 1]


def _totals(rows: list[Row], by: str) -> dict[Any, Row]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[by]].append(row)
    return {
        key: {name: sum(row[name] for row in group) for name in ("calls", "flapped", "expected")}
        for key, group in groups.items()
    }
