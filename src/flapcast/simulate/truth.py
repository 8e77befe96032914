"""A fleet's own records as frames: what no input table tells."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

from flapcast.simulate.crew import Visit
from flapcast.simulate.faults import ALL_CAUSES, CAUSES, SIGNS
from flapcast.simulate.scenarios import Scenario
from flapcast.simulate.topology import DAY_S, Topology
from flapcast.tables.schema import BOOL, TEXT, TIME, midnight

_VISITS = pl.Schema(
    {"link_id": TEXT, "ts": TIME, "action": TEXT, "device": TEXT, "port": TEXT, "wrong_end": BOOL}
    | {"logged_ts": TIME, "arrival_ts": TIME, "faulty": BOOL, "cured": BOOL}
)


class Truth:
    def __init__(self, topology: Topology, start: date, scenario: Scenario) -> None:
        self._topology, self._start, self._scenario = topology, start, scenario
        self._link_ids = topology.links["link_id"]

    def timestamp(self, day: float) -> datetime:
        return midnight(self._start) + timedelta(seconds=int(day * DAY_S + 1e-4))

    def faults(self, table: np.ndarray, today: date) -> pl.DataFrame:
        mechanisms = self._scenario.mechanisms
        signs = dict(zip(CAUSES, SIGNS, strict=True))
        signs |= {each.name: tuple(each.symptoms) for each in mechanisms}
        seen = [name for name in signs if set(signs[name]) - self._scenario.unreported]
        held_out = [each.name for each in mechanisms if each.held_out]
        cause = pl.Series(ALL_CAUSES)[table["cause"]]
        mechanism = pl.Series(table["mechanism"].tolist(), dtype=TEXT).replace("", None)
        mechanism = mechanism.fill_null(cause)
        ports = self._topology.ports[2 * table["link"] + table["end"]]
        ended = np.where(table["ended"] < (today - self._start).days, table["ended"], np.nan)
        return pl.DataFrame(
            {
                "link_id": self._link_ids[table["link"]],
                "cause": cause,
                "gradual": table["gradual"],
                **ports.to_dict(),
                "lane": pl.Series(table["lane"] + 1).replace(0, None),
                "onset_ts": self._timestamps(table["onset"]),
                "repair_ts": self._timestamps(np.where(table["repaired"], ended, np.nan)),
                "end_ts": self._timestamps(ended),
                "mechanism": mechanism,
                "held_out": mechanism.is_in(held_out),
                "foretold": mechanism.is_in(seen) & pl.Series(table["gradual"]),
            }
        )

    def defects(self, defects: list[tuple[int, int, str]]) -> pl.DataFrame:
        rows = [(self._link_ids[link], *self._port(link, end), name) for link, end, name in defects]
        schema = dict.fromkeys(["link_id", "device", "port", "defect"], TEXT)
        return pl.DataFrame(rows, schema, orient="row")

    def flaps(self, flaps: list[tuple[int, float, float, bool]]) -> pl.DataFrame:
        link, down_day, up_day, averted = np.array(flaps).reshape(-1, 4).T
        return pl.DataFrame(
            {
                "link_id": self._link_ids[link.astype(int)],
                "down_ts": self._timestamps(down_day),
                "up_ts": self._timestamps(up_day),
                "averted": averted.astype(bool),
            }
        )

    def visits(self, visits: list[tuple[Visit, bool, bool]]) -> pl.DataFrame:
        rows = (
            {
                "link_id": self._link_ids[visit.link],
                "ts": self.timestamp(visit.day),
                "action": visit.action,
                **self._topology.port_name(visit.link, visit.end),
                "wrong_end": visit.end != visit.logged_end,
                "logged_ts": self.timestamp(visit.logged_day) if visit.logged else None,
                "arrival_ts": self.timestamp(visit.arrival_day) if visit.logged else None,
                "faulty": faulty,
                "cured": cured,
            }
            for visit, faulty, cured in visits
        )
        return pl.DataFrame(rows, _VISITS)

    def silences(self, silences: list[list[float]]) -> pl.DataFrame:
        device, start_day, end_day = np.array(silences).reshape(-1, 3).T
        return pl.DataFrame(
            {
                "device": self._topology.devices[device.astype(int)],
                "start_ts": self._timestamps(start_day),
                "end_ts": self._timestamps(end_day),
            }
        )

    def _port(self, link: int, end: int) -> tuple[str, ...]:
        return tuple(self._topology.port_name(link, end).values())

    def _timestamps(self, days: np.ndarray) -> pl.Series:
        values = [None if np.isnan(day) else self.timestamp(day) for day in days]
        return pl.Series(values, dtype=TIME)
