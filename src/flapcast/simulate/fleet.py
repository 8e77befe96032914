"""A simulated fleet that runs a day at a time, and answers to repairs and quarantines."""

from collections import defaultdict
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
import polars as pl

from flapcast.enums import REPAIRS
from flapcast.simulate import crew, faults
from flapcast.simulate.light import Light, Plant
from flapcast.simulate.modules import STOCK, Modules
from flapcast.simulate.monitors import Monitors
from flapcast.simulate.outages import Outage, Outages, episodes
from flapcast.simulate.topology import DAY_S, Topology
from flapcast.tables.inputs import ACTIONS, COUNTERS, EVENTS, MAINTENANCE, OPTICS
from flapcast.tables.schema import TIME

_PAST_DAYS = 100
_STREAMS = ("build", "faults", "plant", "flaps", "devices", "swaps", "crew", "logs", "monitors")


class Fleet:
    """The same seed gives the same faults and weather, whatever is applied."""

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
    ) -> None:
        self.start, self.today = start, start
        """`today` is the day that `step` gives next, and so the `as_of` of the rows so far."""
        self.samples_per_day = samples_per_day
        """It may be raised between days."""
        self._seed, self._mix, self._fault_scale = seed, faults.MIXES[mix], fault_scale
        self._background_repairs = background_repairs
        rng = self._rng("build", 0)
        self._topology = Topology(links)
        self._modules = Modules(rng, links)
        self._plant = Plant(rng, self._topology)
        self._bad = self._modules.fitted["stock"] == self._modules.bad_stock
        self._faults = self._standing_faults(rng)
        self._monitors = Monitors(rng, self._topology, self._shine(rng, 0))
        self._outages = Outages(links)
        self._link_number = {name: link for link, name in enumerate(self.inventory()["link_id"])}
        self._quarantined = np.zeros(links, bool)
        self._complaints = np.zeros(links)
        self._orders: list[crew.Job] = []
        self._flaps: list[tuple[int, float, float, bool]] = []
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)

    def inventory(self) -> pl.DataFrame:
        return self._topology.links

    def apply(
        self, link_id: str, action: str, device: str | None = None, port: str | None = None
    ) -> None:
        """Order work for the next day, at the named end or else at A."""
        if action not in (*faults.CURES, "quarantine", "release"):
            raise ValueError(f"the simulator knows no action {action!r}")
        link = self._link_number[link_id]
        z_end = self._topology.port_name(link, 1)
        at_z = device == z_end["device"] and port in (None, z_end["port"])
        self._orders.append(crew.Job(link, int(at_z), action))

    def step(self) -> dict[str, pl.DataFrame]:
        """The next day's optics, counters, events, maintenance and actions."""
        day = (self.today - self.start).days
        self._faults = np.concatenate([self._faults, self._arrivals(day)])
        jobs = self._take_orders(day)
        samples = []
        for slot in range(self.samples_per_day):
            tick = day * self.samples_per_day + slot
            if slot == int(0.4 * self.samples_per_day):
                self._work(tick, jobs)
            samples.append(self._tick(tick))
        self._complaints *= 0.9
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
        known = self._faults
        ports = self._topology.ports[2 * known["link"] + known["end"]]
        ended = np.where(known["ended"] < (self.today - self.start).days, known["ended"], np.nan)
        return pl.DataFrame(
            {
                "link_id": self.inventory()["link_id"][known["link"]],
                "cause": pl.Series(faults.CAUSES)[known["cause"]],
                "gradual": known["gradual"],
                **ports.to_dict(),
                "lane": pl.Series(known["lane"] + 1).replace(0, None),
                "onset_ts": self._stamps(known["onset"]),
                "repair_ts": self._stamps(np.where(known["repaired"], ended, np.nan)),
                "end_ts": self._stamps(ended),
            }
        )

    def flaps(self) -> pl.DataFrame:
        """Every unplanned flap so far; those that a quarantine `averted` are in no log."""
        link, down_day, up_day, averted = np.array(self._flaps).reshape(-1, 4).T
        return pl.DataFrame(
            {
                "link_id": self.inventory()["link_id"][link.astype(int)],
                "down_ts": self._stamps(down_day),
                "up_ts": self._stamps(up_day),
                "averted": averted.astype(bool),
            }
        )

    def bad_cohort(self) -> dict[str, str]:
        return STOCK["vendor", "part_number", "firmware"].row(self._modules.bad_stock, named=True)

    def _rng(self, stream: str, tick: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, _STREAMS.index(stream), _PAST_DAYS + tick])

    def _arrivals(self, day: int) -> np.ndarray:
        rng = self._rng("faults", day)
        return faults.arrivals(rng, self._topology, self._bad, self._mix, self._fault_scale, day)

    def _standing_faults(self, rng: np.random.Generator) -> np.ndarray:
        """Those of earlier faults that nobody would have repaired yet."""
        past = np.concatenate([self._arrivals(day) for day in range(-_PAST_DAYS, 0)])
        noticed_day = past["onset"] + past["ramp_days"] * past["gradual"]
        standing = (noticed_day + rng.exponential(12, len(past)) > 0) & (past["ended"] > 0)
        return past.compress(standing)

    def _shine(self, rng: np.random.Generator, day: float) -> Light:
        damage = faults.Damage(self._faults, day, self._modules.laser())
        return self._plant.shine(rng, day, self._modules.fitted, damage)

    def _tick(self, tick: int) -> tuple[pl.DataFrame, pl.DataFrame]:
        span_days = 1 / self.samples_per_day
        read_day = (tick + 0.5) * span_days
        rng = self._rng("plant", tick)
        self._plant.advance(rng, read_day, span_days)
        light = self._shine(rng, read_day)
        boots = self._work_on_devices(tick)
        self._flap(tick, read_day, light)
        falls, dark = self._outages.read(read_day)
        rng = self._rng("monitors", tick)
        self._monitors.count(rng, read_day, light, falls, dark)
        for device, boot_day in boots:
            self._monitors.restart(device, boot_day, light)
        ts = pl.lit(self._stamp(read_day))
        return (
            self._monitors.optics(rng, light, self._modules, dark).with_columns(ts=ts),
            self._monitors.counters(rng, light, dark).with_columns(ts=ts),
        )

    def _flap(self, tick: int, read_day: float, light: Light) -> None:
        span_days, logs = 1 / self.samples_per_day, self._rng("logs", tick)
        rate = light.flaps_per_day + self._fault_scale * self._mix.stray_flaps_per_day
        # Dice are thrown from one reading to the next, so that no flap precedes its cause.
        for episode in episodes(self._rng("flaps", tick), rate, read_day, span_days):
            link = episode[0].link
            averted = bool(self._quarantined[link])
            self._complaints[link] += not averted
            for outage in episode:
                if averted or self._outages.begin(logs, outage):
                    self._flaps.append((link, outage.down_day, outage.up_day, averted))

    def _work_on_devices(self, tick: int) -> list[tuple[int, float]]:
        span_days, rng, boots = 1 / self.samples_per_day, self._rng("devices", tick), []
        planned = list(crew.device_maintenance(rng, self._topology, span_days))
        for device, restart, announced in planned:
            day = (tick + rng.uniform(0.05, 0.4)) * span_days
            back_day = day + rng.uniform(150, 600) / DAY_S
            state = None if restart else str(rng.choice(["admin_down", "down"]))
            logs = rng.spawn(1)[0]
            for link, end in np.argwhere(self._topology.device == device):
                states = ("down", state) if end else (state, "down")
                self._outages.begin(logs, Outage(int(link), day, back_day, states))
            if restart:
                boots.append((device, day + 0.01 * span_days))
            if announced:
                window = {
                    "start_ts": self._stamp(day - 0.04 * span_days),
                    "end_ts": self._stamp(back_day + 0.04),
                    "device": self._topology.devices[device],
                    "reason": "software upgrade" if restart else "configuration change",
                }
                self._rows["maintenance"].append(window)
        return boots

    def _take_orders(self, day: int) -> list[crew.Job]:
        """Quarantines and releases hold at once; what is returned waits for working hours."""
        orders, self._orders = self._orders, []
        for order, (link, end, action, _) in enumerate(orders):
            if action not in faults.CURES:
                self._quarantined[link] = action == "quarantine"
                stamp_day = day + min(order, 600) / DAY_S
                self._rows["actions"].append(self._row(link, end, stamp_day, action=action))
        return [job for job in orders if job.action in faults.CURES]

    def _work(self, tick: int, ordered: list[crew.Job]) -> None:
        day, rng = tick / self.samples_per_day + 60 / DAY_S, self._rng("crew", tick)
        jobs = [*ordered, *crew.routine_swaps(self._rng("swaps", tick), self._topology.size)]
        if self._background_repairs:
            present = self._faults[faults.active(self._faults, day)]
            jobs += crew.repairs(rng, self._complaints, present)
        for job in jobs:
            self._cure(rng, job, day)
            self._complaints[job.link] *= 0.5
            if job.action == "replace_module":
                self._modules.replace(rng, job.link, job.end, day)
            if job.action in REPAIRS:
                self._unplug(rng, job, day)
        self._move_a_module(rng, day)

    def _cure(self, rng: np.random.Generator, job: crew.Job, day: float) -> None:
        known = self._faults
        for fault in known[(known["link"] == job.link) & faults.active(known, day)]:
            chance = faults.CURES[job.action][int(fault["end"] != job.end)][fault["cause"]]
            if rng.random() < chance:
                # One mended retimer cures all the links that it serves.
                cured = (known["onset"] == fault["onset"]) & faults.active(known, day)
                known["ended"][cured], known["repaired"][cured] = day, True

    def _unplug(self, rng: np.random.Generator, job: crew.Job, day: float) -> None:
        state = "module_removed" if job.action in ("reseat", "replace_module") else "down"
        states = ("down", state) if job.end else (state, "down")
        up_day = day + rng.uniform(60, 600) / DAY_S
        self._outages.begin(rng, Outage(job.link, day, up_day, states))
        if job.logged:
            self._rows["actions"].append(self._row(job.link, job.end, day, action=job.action))

    def _move_a_module(self, rng: np.random.Generator, day: float) -> None:
        """Now and then two sound modules change places, and nobody writes it down."""
        link, other = (int(link) for link in rng.integers(self._topology.size, size=2))
        stock = self._modules.fitted["stock"][:, 1]
        faulty = self._faults["link"][faults.active(self._faults, day)]
        both_healthy = not np.isin(faulty, (link, other)).any()
        if link != other and stock[link] == stock[other] and both_healthy:
            self._modules.exchange(link, other, 1)
            for moved in (link, other):
                self._unplug(rng, crew.Job(moved, 1, "reseat", logged=False), day)

    def _row(self, link: int, end: int, day: float, **columns: str) -> dict[str, Any]:
        return {"ts": self._stamp(day), **self._topology.port_name(link, end), **columns}

    def _stamp(self, day: float) -> datetime:
        midnight = datetime.combine(self.start, time(), UTC)
        return midnight + timedelta(seconds=int(day * DAY_S + 1e-4))

    def _stamps(self, days: np.ndarray) -> pl.Series:
        return pl.Series([None if np.isnan(day) else self._stamp(day) for day in days], dtype=TIME)
