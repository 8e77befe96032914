"""How earlier predictions came true."""

from dataclasses import dataclass
from datetime import date

from flapcast.enums import Status
from flapcast.queries.flap_rate import WATCHED
from flapcast.queries.results import Results, Row

_WEEKS = 8
_BANDS = (0, 0.02, 0.1, 0.3, 0.6, 1)

# Links that were down, silent or out of service could not show whether they would have flapped.
_OUTCOMES = f"""
    SELECT origin, status, {" + ".join(f"(p_flap_7d >= {p})::INT" for p in _BANDS[1:-1])} AS band,
        $night AS night, count(*) AS calls, count(fallen.link_id) AS flapped,
        sum(p_flap_7d::DECIMAL(12, 9))::DOUBLE AS expected
    FROM risk_history
    SEMI JOIN (FROM ({WATCHED}) WHERE until_ts >= $night + 6) USING (link_id)
    LEFT JOIN (
        SELECT DISTINCT link_id FROM flaps
        WHERE NOT planned AND down_ts >= $night AND down_ts < $night + 7
    ) AS fallen USING (link_id)
    WHERE as_of = $night AND status IN ('ok', 'watch', 'at_risk') AND NOT quarantined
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
        return 1 - flapped.get(Status.OK, 0) / total if total else None


def track_record(results: Results) -> TrackRecord:
    """7-day risks against the week that followed."""
    rows = [row for night in _nights(results) for row in results.rows(_OUTCOMES, night=night)]
    return TrackRecord(
        nights=len({row["night"] for row in rows}),
        backfilled_nights=len({row["night"] for row in rows if row["origin"] == "backfill"}),
        by_status={
            status: _tally(said)
            for status in Status
            if (said := [row for row in rows if row["status"] == status])
        },
        by_band={
            (_BANDS[band], _BANDS[band + 1]): _tally([row for row in rows if row["band"] == band])
            for band in sorted({row["band"] for row in rows})
        },
    )


def _nights(results: Results) -> list[date]:
    """The latest nights whose weeks have passed and do not overlap, so a flap counts once."""
    nights = [results.run["as_of"]]
    for row in results.rows("SELECT DISTINCT as_of FROM risk_history ORDER BY as_of DESC"):
        if (nights[-1] - row["as_of"]).days >= 7:
            nights.append(row["as_of"])
    return nights[1 : _WEEKS + 1]


def _tally(rows: list[Row]) -> Tally:
    return Tally(*(sum(row[name] for row in rows) for name in ("calls", "flapped", "expected")))
