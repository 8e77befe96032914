"""How earlier predictions came true."""

from dataclasses import dataclass

from flapcast.queries.briefing import STATUSES
from flapcast.queries.flap_rate import WATCHED
from flapcast.queries.results import Results, Row

SPAN_DAYS = 60
_BANDS = (0, 0.02, 0.1, 0.3, 0.6, 1)

# Links that were down, silent or out of service could not show whether they would have flapped.
_OUTCOMES = f"""
    WITH said AS (
        SELECT as_of, link_id, status, p_flap_7d, origin
        FROM risk_history JOIN ({WATCHED}) USING (link_id)
        WHERE as_of BETWEEN $as_of - {SPAN_DAYS} AND $as_of - 7 AND until_ts >= as_of + 6
            AND status IN ('ok', 'watch', 'at_risk') AND NOT quarantined
    ),
    foretold AS (
        SELECT DISTINCT link_id, down_ts::DATE - days_before::INT AS as_of, true AS flapped
        FROM flaps, range(7) AS week(days_before) WHERE NOT planned
    )
    SELECT as_of, origin, status,
        {" + ".join(f"(p_flap_7d >= {edge})::INT" for edge in _BANDS[1:-1])} AS band,
        count(*) AS calls, count(flapped) AS flapped,
        sum(p_flap_7d::DECIMAL(12, 9))::DOUBLE AS expected
    FROM said LEFT JOIN foretold USING (link_id, as_of)
    GROUP BY ALL ORDER BY ALL
"""


@dataclass(frozen=True)
class Tally:
    """A call is one link's prediction on one night."""

    calls: int
    flapped: int
    expected: float


@dataclass(frozen=True)
class TrackRecord:
    nights: int
    backfilled_nights: int
    by_status: dict[str, Tally]
    by_band: dict[tuple[float, float], Tally]

    @property
    def warned_share(self) -> float | None:
        """Of the calls that a flap followed, those that flagged the link."""
        flapped = {status: tally.flapped for status, tally in self.by_status.items()}
        total = sum(flapped.values())
        return 1 - flapped.get("ok", 0) / total if total else None


def track_record(results: Results) -> TrackRecord:
    """Each night's 7-day risks against the week that followed, where that week has been seen."""
    rows = results.rows(_OUTCOMES, as_of=results.run["as_of"])
    return TrackRecord(
        nights=len({row["as_of"] for row in rows}),
        backfilled_nights=len({row["as_of"] for row in rows if row["origin"] == "backfill"}),
        by_status={
            status: _tally(said)
            for status in STATUSES
            if (said := [row for row in rows if row["status"] == status])
        },
        by_band={
            (_BANDS[band], _BANDS[band + 1]): _tally([row for row in rows if row["band"] == band])
            for band in sorted({row["band"] for row in rows})
        },
    )


def _tally(rows: list[Row]) -> Tally:
    return Tally(*(sum(row[name] for row in rows) for name in ("calls", "flapped", "expected")))
