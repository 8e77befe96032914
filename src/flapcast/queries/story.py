"""A link's recent weeks: every signal by day, its forecasts, and all that happened to it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property

from flapcast.queries.results import Results, Row
from flapcast.queries.series import Series, series_of

_READINGS = """
    WITH swaps AS (
        SELECT DISTINCT link_id, side, first_ts::DATE AS swap_day
        FROM module_history JOIN link_ports USING (link_id, device, port) WHERE swapped_in
    )
    SELECT link_id, side, lane, day, swap_day, ber_mean AS ber, tx_mean_dbm AS tx_dbm,
        coalesce(rx_mean_dbm, if(dark_samples > 0, -40, NULL)) AS rx_dbm,
        temperature_max_c AS temperature_c,
        -- Bias at the module's usual temperature. The day of a swap mixes two modules.
        if(day = swap_day, NULL, bias_mean_ma) - coalesce(
            median(bias_slope_ma_per_c) OVER laser
                * (temperature_mean_c - median(temperature_mean_c) OVER laser), 0
        ) AS bias_ma
    FROM (FROM optics_daily WHERE link_id IN $links AND day >= $since AND day < $as_of)
    ASOF LEFT JOIN (SELECT *, swap_day AS day FROM swaps) USING (link_id, side, day)
    WINDOW laser AS (PARTITION BY link_id, side, lane, swap_day)
    UNION ALL BY NAME
    SELECT link_id, side, day, ber_mean AS ber
    FROM counters_daily WHERE link_id IN $links AND day >= $since AND day < $as_of
    ORDER BY link_id, side, lane, day
"""

_FORECASTS = """
    SELECT forecast.*, if((device, port) = (a_device, a_port), 'a', 'z') AS side
    FROM {table} AS forecast JOIN risk USING (link_id)
    WHERE link_id IN $links ORDER BY link_id, side, lane
"""

_EVENTS = """
    SELECT link_id, down_ts AS ts, if(planned, 'planned', 'flap') AS kind, NULL AS device,
        NULL AS port, planned_reason AS note, duration_s, still_down AS open
    FROM flaps WHERE link_id IN $links AND (down_ts >= $since OR open) AND down_ts < $as_of
    UNION ALL BY NAME
    SELECT link_id, ts, action AS kind, device, port, note
    FROM actions WHERE link_id IN $links AND ts >= $since AND ts < $as_of
    UNION ALL BY NAME
    SELECT link_id, first_ts AS ts, 'new_module' AS kind, device, port, serial AS note
    FROM module_history WHERE link_id IN $links AND swapped_in AND first_ts >= $since
    ORDER BY ALL
"""

_MODULES = "FROM module_history WHERE link_id IN $links AND fitted ORDER BY link_id, device, port"

_RISKS = """
    SELECT link_id, as_of, p_flap_7d FROM risk_history
    WHERE link_id IN $links AND as_of BETWEEN $since AND $as_of ORDER BY ALL
"""


@dataclass(frozen=True)
class Story:
    link: Row
    since: date
    until: date
    """The last day of the fleet's data."""
    as_of: date
    series: list[Series]
    ber_forecasts: list[Row]
    laser_forecasts: list[Row]
    events: list[Row]
    modules: list[Row]
    risks: dict[date, float]
    """The 7-day risk of each night."""

    @property
    def sides(self) -> str:
        return "az" if self.link["z_device"] else "a"

    @cached_property
    def crossings(self) -> dict[tuple[str, str, int | None], list[float]]:
        """By signal, side and lane: the early, likely and late days to a limit still ahead."""
        return {
            (signal, row["side"], row["lane"]): [
                math.inf if row[column + end] is None else row[column + end]
                for end in ("_low", "", "_high")
            ]
            for signal, rows, column in (
                ("ber", self.ber_forecasts, "days_to_limit"),
                ("bias_rise_pct", self.laser_forecasts, "days_to_eol"),
            )
            for row in rows
            if row[column]
        }

    def by_day(self, *kinds: str) -> Counter[date]:
        """How many happenings of these kinds began on each of the story's days."""
        days = (row["ts"].date() for row in self.events if row["kind"] in kinds)
        return Counter(day for day in days if day >= self.since)

    def end(self, side: str) -> str:
        return f"{self.link[f'{side}_device']}:{self.link[f'{side}_port']}"

    def module(self, side: str) -> Row | None:
        """The last one seen at this end."""
        end = self.end(side)
        return next((m for m in self.modules if f"{m['device']}:{m['port']}" == end), None)

    def lanes(self, signal: str, sides: str = "az") -> list[Series]:
        return [each for each in self.series if each.signal == signal and each.side in sides]


def stories(results: Results, links: Sequence[Row], days: int) -> list[Story]:
    """The stories end at as_of, and begin `days` before the data does, which may be stale."""
    as_of, newest = results.run["as_of"], results.run["newest_ts"]
    until = newest.date() if newest else as_of - timedelta(1)
    since = until - timedelta(days - 1)
    ids = [link["link_id"] for link in links]

    def by_link(sql: str, **window: date) -> defaultdict[str, list[Row]]:
        groups = defaultdict(list)
        for row in results.rows(sql, links=ids, **window) if ids else ():
            groups[row["link_id"]].append(row)
        return groups

    readings = by_link(_READINGS, since=since, as_of=as_of)
    bers = by_link(_FORECASTS.format(table="ber_forecast"))
    lasers = by_link(_FORECASTS.format(table="laser_forecast"))
    events = by_link(_EVENTS, since=since, as_of=as_of)
    modules = by_link(_MODULES)
    risks = by_link(_RISKS, since=since, as_of=as_of)
    return [
        Story(
            link=link,
            since=since,
            until=until,
            as_of=as_of,
            series=series_of(readings[name], lasers[name]),
            ber_forecasts=bers[name],
            laser_forecasts=lasers[name],
            events=events[name],
            modules=modules[name],
            risks={row["as_of"]: row["p_flap_7d"] for row in risks[name]},
        )
        for name, link in zip(ids, links, strict=True)
    ]
