"""A simulated fleet that runs a day at a time, and responds to repairs and quarantines."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from flapcast.enums import REPAIRS
from flapcast.simulate import defects, faults, operations
from flapcast.simulate.crew import PUNCTUAL, Crew, Schedule, Visit
from flapcast.simulate.link_model import LaneState, LinkModel
from flapcast.simulate.modules import CATALOG, Modules
from flapcast.simulate.outages import Outage, Outages, episodes, logged_at
from flapcast.simulate.telemetry import Telemetry
from flapcast.simulate.topology import DAY_S, Topology
from flapcast.tables.inputs import ACTIONS, COUNTERS, EVENTS, MAINTENANCE, OPTICS
from flapcast.tables.schema import BOOL, TEXT, TIME

_PAST_DAYS = 100
_STREAMS = (
    *("build", "faults", "links", "flaps", "devices", "swaps", "repairs", "logs", "telemetry"),
    *("orders", "callouts", "late shift", "defects"),
)
_MARKS = ("quarantine", "release", "enable")
_VISITS = pl.Schema(
    {"link_id": TEXT, "ts": TIME, "action": TEXT, "device": TEXT, "port": TEXT, "wrong_end": BOOL}
    | {"logged_ts": TIME, "arrival_ts": TIME, "faulty": BOOL, "cured": BOOL}
)


class Fleet:
    """The same seed gives the same faults and temperatures, whatever is applied."""

    def __init__(
        self,
        seed: int,
        links: int = 512,
        mix: str = "mixed",
        start: date = date(2026, 1, 1),
        samples_per_day: int = 4,
        *,
        fault_scale: float = 1,
        background_repairs: bool = True,
        crew: Crew = PUNCTUAL,
        bad_links: int = 0,
    ) -> None:
        self.start, self.today = start, start
        """`today` is the day that `step` gives next, and so the `as_of` of the rows so far."""
        self.samples_per_day = samples_per_day
        """It may be raised between days."""
        self._seed, self._mix, self._fault_scale = seed, faults.MIXES[mix], fault_scale
        self._background_repairs = background_repairs
        self._crew, self._schedule = crew, Schedule(crew)
        rng = self._rng("build", 0)
        self._topology = Topology(links)
        self._modules = Modules(rng, links)
        self._link_model = LinkModel(rng, self._topology)
        self._is_bad = self._modules.installed["model"] == self._modules.bad_model
        self._defects, built_in = defects.plant(self._rng("defects", 0), self._modules, bad_links)
        self._faults = np.concatenate([self._initial_faults(rng), built_in])
        self._telemetry = Telemetry(rng, self._topology, self._lane_state(rng, 0))
        self._outages = Outages(links)
        self._link_number = {name: link for link, name in enumerate(self.inventory()["link_id"])}
        self._quarantined = np.zeros(links, bool)
        self._shut = np.zeros((links, 2), bool)
        self._recent_flaps = np.zeros(links)
        self._orders: list[operations.Job] = []
        self._flaps: list[tuple[int, float, float, bool]] = []
        self._visits: list[tuple[Visit, bool, bool]] = []
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def inventory(self) -> pl.DataFrame:
        return self._topology.links

    def ports(self) -> pl.DataFrame:
        """Each `device` and `port`, and whether the device `is_host`."""
        topology = self._topology
        return topology.ports.with_columns(is_host=topology.is_host[topology.device].ravel())

    def apply(
        self, link_id: str, action: str, device: str | None = None, port: str | None = None
    ) -> None:
        """Order work for the next day, at the named end or else at A."""
        if action not in (*faults.REPAIR_SUCCESS, *_MARKS):
            raise ValueError(f"the simulator knows no action {action!r}")
        link = self._link_number[link_id]
        z_end = self._topology.port_name(link, 1)
        at_z = device == z_end["device"] and port in (None, z_end["port"])
        self._orders.append(operations.Job(link, int(at_z), action))

    def step(self) -> dict[str, pl.DataFrame]:
        """The next day's optics, counters, events, maintenance and actions."""
        day = (self.today - self.start).days
        self._faults = np.concatenate([self._faults, self._new_faults(day)])
        first_tick = day * self.samples_per_day
        shift_tick = first_tick + int(0.4 * self.samples_per_day)
        shift_day = shift_tick / self.samples_per_day + 60 / DAY_S
        self._apply_orders(day, shift_day)
        samples = []
        for tick in range(first_tick, first_tick + self.samples_per_day):
            rng = self._rng("repairs", tick)
            if tick == shift_tick:
                self._call_out(rng, tick, shift_day)
            self._work_until(rng, (tick + 0.5) / self.samples_per_day)
            if tick == shift_tick:
                self._exchange_modules(rng, shift_day)
            samples.append(self._sample(tick))
        self._work_until(self._rng("late shift", day), day + 1)
        self._rows["actions"] += [
            self._row(visit.link, visit.logged_end, visit.logged_day, action=visit.action)
            for visit in self._schedule.log_until(day + 1)
        ]
        self._recent_flaps *= 0.9
        self.today += timedelta(days=1)
        rows, self._rows = self._rows, defaultdict(list)
        optics, counters = zip(*samples, strict=True)
        return {
            "optics": OPTICS.conform(pl.concat(optics)),
            "counters": COUNTERS.conform(pl.concat(counters)),
            "events": EVENTS.frame(
                self._row(event.link, event.end, event.day, state=event.state)
                for event in self._outages.log_until(day + 1)
            ),
            "maintenance": MAINTENANCE.frame(rows["maintenance"]),
            "actions": ACTIONS.frame(rows["actions"]),
        }

    def faults(self) -> pl.DataFrame:
        """Every fault so far. It ends by a repair, or by itself; a null lane is every lane."""
        table = self._faults
        ports = self._topology.ports[2 * table["link"] + table["end"]]
        ended = np.where(table["ended"] < (self.today - self.start).days, table["ended"], np.nan)
        return pl.DataFrame(
            {
                "link_id": self.inventory()["link_id"][table["link"]],
                "cause": pl.Series(faults.CAUSES)[table["cause"]],
                "gradual": table["gradual"],
                **ports.to_dict(),
                "lane": pl.Series(table["lane"] + 1).replace(0, None),
                "onset_ts": self._timestamps(table["onset"]),
                "repair_ts": self._timestamps(np.where(table["repaired"], ended, np.nan)),
                "end_ts": self._timestamps(ended),
            }
        )

    def defects(self) -> pl.DataFrame:
        """The links that were bad from the start."""
        link_ids = self.inventory()["link_id"]
        rows = [
            {"link_id": link_ids[link], **self._topology.port_name(link, end), "defect": defect}
            for link, end, defect in self._defects
        ]
        return pl.DataFrame(rows, dict.fromkeys(["link_id", "device", "port", "defect"], TEXT))

    def flaps(self) -> pl.DataFrame:
        """Every unplanned flap so far; those that a quarantine `averted` are in no log."""
        link, down_day, up_day, averted = np.array(self._flaps).reshape(-1, 4).T
        return pl.DataFrame(
            {
                "link_id": self.inventory()["link_id"][link.astype(int)],
                "down_ts": self._timestamps(down_day),
                "up_ts": self._timestamps(up_day),
                "averted": averted.astype(bool),
            }
        )

    def visits(self) -> pl.DataFrame:
        """Every visit so far, at the end worked on. It `cured` a link if it left it no fault."""
        rows = (
            {
                "link_id": self.inventory()["link_id"][visit.link],
                **self._row(visit.link, visit.end, visit.day, action=visit.action),
                "wrong_end": visit.end != visit.logged_end,
                "logged_ts": self._timestamp(visit.logged_day) if visit.logged else None,
                "arrival_ts": self._timestamp(visit.arrival_day) if visit.logged else None,
                "faulty": faulty,
                "cured": cured,
            }
            for visit, faulty, cured in self._visits
        )
        return pl.DataFrame(rows, _VISITS)

    def silences(self) -> pl.DataFrame:
        """Every run of polls that a device missed so far, from the first to the last of them."""
        device, start_day, end_day = np.array(self._telemetry.silences).reshape(-1, 3).T
        return pl.DataFrame(
            {
                "device": self._topology.devices[device.astype(int)],
                "start_ts": self._timestamps(start_day),
                "end_ts": self._timestamps(end_day),
            }
        )

    def bad_cohort(self) -> dict[str, str]:
        return CATALOG["vendor", "part_number", "firmware"].row(self._modules.bad_model, named=True)

    def _rng(self, stream: str, tick: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, _STREAMS.index(stream), _PAST_DAYS + tick])

    def _new_faults(self, day: int) -> np.ndarray:
        rng = self._rng("faults", day)
        return faults.draw(rng, self._topology, self._is_bad, self._mix, self._fault_scale, day)

    def _initial_faults(self, rng: np.random.Generator) -> np.ndarray:
        """The faults from before the start that would not have been repaired yet."""
        past = np.concatenate([self._new_faults(day) for day in range(-_PAST_DAYS, 0)])
        noticed_day = past["onset"] + past["ramp_days"] * past["gradual"]
        unrepaired = (noticed_day + rng.exponential(12, len(past)) > 0) & (past["ended"] > 0)
        return past.compress(unrepaired)

    def _lane_state(self, rng: np.random.Generator, day: float) -> LaneState:
        damage = faults.Damage(self._faults, day, self._modules.laser())
        return self._link_model.lane_state(rng, day, self._modules.installed, damage)

    def _sample(self, tick: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        span_days = 1 / self.samples_per_day
        read_day = (tick + 0.5) * span_days
        rng = self._rng("links", tick)
        self._link_model.advance(rng, read_day, span_days)
        lanes = self._lane_state(rng, read_day)
        boots = self._maintain_devices(tick)
        self._draw_flaps(tick, read_day, lanes)
        downs, is_down = self._outages.read(read_day)
        rng = self._rng("telemetry", tick)
        self._telemetry.count(rng, read_day, lanes, downs, is_down)
        for device, boot_day in boots:
            self._telemetry.restart(device, boot_day, lanes)
        ts = pl.lit(self._timestamp(read_day))
        optics = self._telemetry.optics(rng, lanes, self._modules, is_down, self._shut)
        counters = self._telemetry.counters(rng, lanes, is_down)
        return optics.with_columns(ts=ts), counters.with_columns(ts=ts)

    def _draw_flaps(self, tick: int, read_day: float, lanes: LaneState) -> None:
        span_days, logs = 1 / self.samples_per_day, self._rng("logs", tick)
        rate = lanes.flaps_per_day + self._fault_scale * self._mix.random_flaps_per_day
        # Flaps are drawn from one reading to the next, so that no flap precedes its cause.
        for episode in episodes(self._rng("flaps", tick), rate, read_day, span_days):
            link = episode[0].link
            averted = bool(self._quarantined[link])
            self._recent_flaps[link] += not averted
            for outage in episode:
                if averted or self._outages.begin(logs, outage):
                    self._flaps.append((link, outage.down_day, outage.up_day, averted))

    def _maintain_devices(self, tick: int) -> list[tuple[int, float]]:
        span_days, rng, boots = 1 / self.samples_per_day, self._rng("devices", tick), []
        planned = list(operations.device_maintenance(rng, self._topology, span_days))
        for device, restart, announced in planned:
            day = (tick + rng.uniform(0.05, 0.4)) * span_days
            back_day = day + rng.uniform(150, 600) / DAY_S
            state = None if restart else str(rng.choice(["admin_down", "down"]))
            logs = rng.spawn(1)[0]
            for link, end in np.argwhere(self._topology.device == device):
                self._outages.begin(logs, Outage(int(link), day, back_day, logged_at(end, state)))
            if restart:
                boots.append((device, day + 0.01 * span_days))
            if announced:
                window = {
                    "start_ts": self._timestamp(day - 0.04 * span_days),
                    "end_ts": self._timestamp(back_day + 0.04),
                    "device": self._topology.devices[device],
                    "reason": "software upgrade" if restart else "configuration change",
                }
                self._rows["maintenance"].append(window)
        return boots

    def _apply_orders(self, day: int, shift_day: float) -> None:
        """Quarantines and releases take effect at once; repairs wait for a technician."""
        orders, self._orders = self._orders, []
        rng = self._rng("orders", day)
        for order, job in enumerate(orders):
            if job.action in _MARKS:
                self._mark(rng, job, day + min(order, 600) / DAY_S)
            else:
                self._schedule.add(rng, job, day, shift_day)

    def _mark(self, rng: np.random.Generator, job: operations.Job, day: float) -> None:
        link, end, action, _ = job
        if action != "enable":
            self._quarantined[link] = action == "quarantine"
            self._rows["actions"].append(self._row(link, end, day, action=action))
        if self._shut[link].any():
            if action != "quarantine":
                self._shut[link] = False
                self._outages.finish(link, day + 5 / DAY_S)
        elif action == "quarantine" and rng.random() < self._crew.shuts_port:
            self._withdraw_flaps(link, day)
            outage = Outage(link, day, np.inf, logged_at(end, "admin_down"))
            self._shut[link, end] = self._outages.begin(rng, outage)

    def _call_out(self, rng: np.random.Generator, tick: int, day: float) -> None:
        """Schedule the work that nobody ordered."""
        jobs = list(operations.routine_swaps(self._rng("swaps", tick), self._topology.size))
        if self._background_repairs:
            present = self._faults[faults.active(self._faults, day)]
            jobs += operations.repairs(rng, self._recent_flaps, present)
        habits = self._rng("callouts", tick)
        for job in jobs:
            self._schedule.add(habits, job, day, day)

    def _work_until(self, rng: np.random.Generator, until_day: float) -> None:
        for visit in self._schedule.visits_until(until_day):
            day, link, end, action = visit[:4]
            present, ended = faults.repair(rng, self._faults, link, end, action, day)
            self._visits.append((visit, present > 0, present == ended > 0))
            self._recent_flaps[link] *= 0.5
            if self._crew.any_hour:
                self._withdraw_flaps(link, day)
            if action == "replace_module":
                self._modules.replace(rng, link, end, day)
            if action in REPAIRS:
                self._unplug(rng, link, end, action, day)

    def _withdraw_flaps(self, link: int, day: float) -> None:
        """Flaps are drawn up to the next reading, for the link as it was at the last one."""
        self._outages.withdraw(link, day)
        self._flaps = [flap for flap in self._flaps if flap[0] != link or flap[1] < day]

    def _unplug(
        self, rng: np.random.Generator, link: int, end: int, action: str, day: float
    ) -> None:
        state = "module_removed" if action in ("reseat", "replace_module") else "down"
        outage = Outage(link, day, day + rng.uniform(60, 600) / DAY_S, logged_at(end, state))
        if self._shut[link].any():
            self._outages.log_module_only(rng, outage)
        else:
            self._outages.begin(rng, outage)

    def _exchange_modules(self, rng: np.random.Generator, day: float) -> None:
        """Occasionally two healthy modules are exchanged, without a logged action."""
        link, other = (int(link) for link in rng.integers(self._topology.size, size=2))
        model = self._modules.installed["model"][:, 1]
        faulty = self._faults["link"][faults.active(self._faults, day)]
        both_healthy = not np.isin(faulty, (link, other)).any()
        if link != other and model[link] == model[other] and both_healthy:
            self._modules.exchange(link, other, 1)
            for moved in (link, other):
                self._unplug(rng, moved, 1, "reseat", day)

    def _row(self, link: int, end: int, day: float, **columns: str) -> dict[str, Any]:
        return {"ts": self._timestamp(day), **self._topology.port_name(link, end), **columns}

    def _timestamp(self, day: float) -> datetime:
        midnight = datetime.combine(self.start, time(), UTC)
        return midnight + timedelta(seconds=int(day * DAY_S + 1e-4))

    def _timestamps(self, days: np.ndarray) -> pl.Series:
        values = [None if np.isnan(day) else self._timestamp(day) for day in days]
        return pl.Series(values, dtype=TIME)
