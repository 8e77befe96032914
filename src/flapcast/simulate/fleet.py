"""A simulated fleet that runs a day at a time, and responds to repairs and quarantines."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flapcast.enums import REPAIRS
from flapcast.simulate import defects, faults, operations, scenarios
from flapcast.simulate.crew import PUNCTUAL, Crew, Schedule, Visit
from flapcast.simulate.link_model import LaneState, LinkModel
from flapcast.simulate.lots import Lots
from flapcast.simulate.mechanisms import Site
from flapcast.simulate.modules import CATALOG, Modules
from flapcast.simulate.outages import Outage, OutageCause, Outages, episodes, logged_at
from flapcast.simulate.sensors import Sensors
from flapcast.simulate.streams import Streams
from flapcast.simulate.symptoms import Symptoms
from flapcast.simulate.telemetry import Telemetry
from flapcast.simulate.topology import DAY_S, Topology
from flapcast.simulate.troubles import Troubles
from flapcast.simulate.truth import Truth
from flapcast.tables.inputs import ACTIONS, COUNTERS, EVENTS, MAINTENANCE, OPTICS, SIGNALS
from flapcast.tables.schema import Table

_MARKS = ("quarantine", "release", "enable")


class QuarantineChange(NamedTuple):
    day: float
    link: int
    quarantined: bool


class Fleet:
    """The same seed gives the same familiar faults and weather, whatever is applied."""

    def __init__(
        self,
        seed: int,
        links: int = 512,
        mix: str = "mixed",
        start: date = date(2026, 1, 1),
        samples_per_day: int | None = None,
        *,
        fault_scale: float = 1,
        background_repairs: bool = True,
        crew: Crew = PUNCTUAL,
        bad_links: int = 0,
    ) -> None:
        self.seed = seed
        self.start, self.today = start, start
        """`today` is the day that `step` gives next, and so the `as_of` of the rows so far."""
        self._rng, self._fault_scale = Streams(seed), fault_scale
        self._scenario = scenario = scenarios.draw(self._rng("scenario", 0), mix)
        self.samples_per_day = samples_per_day or scenario.samples_per_day
        """It may be raised between days."""
        self._background_repairs = background_repairs
        self._crew, self._schedule = crew, Schedule(crew)
        rng, physics = self._rng("build", 0), scenario.physics
        self._topology = Topology(links)
        self._modules = Modules(rng, links, physics)
        self._link_model = LinkModel(rng, self._topology, physics)
        lots = Lots(self._rng("lots", 0), self._modules, start)
        self._site = Site(self._topology, self._modules, lots)
        self._sensors = Sensors(self._rng("fittings", 0), self._topology, scenario.sensors, physics)
        self._truth = Truth(self._topology, start, scenario)
        self._defects, built_in = defects.plant(self._rng("defects", 0), self._modules, bad_links)
        self._troubles = Troubles(rng, self._rng, self._site, scenario, fault_scale, built_in)
        lanes, _ = self._lane_state(rng, 0, -1)
        self._telemetry = Telemetry(rng, self._topology, lanes, physics.noise)
        self._outages = Outages(links)
        self._link_number = {name: link for link, name in enumerate(self.inventory()["link_id"])}
        self._quarantined = np.zeros(links, bool)
        self._quarantine_changes: list[QuarantineChange] = []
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
        """The next day's optics, counters, events, maintenance and actions, and any signals."""
        day = (self.today - self.start).days
        self._troubles.begin(day)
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
        optics, counters, signals = (pl.concat(frames) for frames in zip(*samples, strict=True))
        unreported = list(self._scenario.unreported)
        tables = {
            "optics": _conform(OPTICS, optics.drop(unreported, strict=False)),
            "counters": _conform(COUNTERS, counters.drop(unreported, strict=False)),
            "events": EVENTS.frame(
                self._row(event.link, event.end, event.day, state=event.state)
                for event in self._outages.log_until(day + 1)
            ),
            "maintenance": MAINTENANCE.frame(rows["maintenance"]),
            "actions": ACTIONS.frame(rows["actions"]),
        }
        if self._scenario.sensors:
            tables["signals"] = SIGNALS.conform(signals.remove(pl.col("name").is_in(unreported)))
        return tables

    def faults(self) -> pl.DataFrame:
        """Every fault so far. It ends by a repair, or by itself; a null lane is every lane."""
        return self._truth.faults(self._troubles.faults, self.today)

    def harmless_changes(self) -> pl.DataFrame:
        """Every change so far in a port's or a device's readings that cannot make a link flap."""
        changes = self._truth.faults(self._troubles.changes, self.today)
        return changes.drop("cause", "repair_ts", "held_out", "foretold")

    def defects(self) -> pl.DataFrame:
        """The links that were bad from the start."""
        return self._truth.defects(self._defects)

    def flaps(self) -> pl.DataFrame:
        """Every unplanned flap so far; those that a quarantine `averted` are in no log."""
        return self._truth.flaps(self._flaps)

    def outages_since(self, day: int) -> list[Outage]:
        """Those that have begun, planned or not. Days count from `start`."""
        return self._outages.begun(day, (self.today - self.start).days)

    def quarantine_changes_since(self, day: int) -> list[QuarantineChange]:
        return [change for change in self._quarantine_changes if change.day >= day]

    def visits(self) -> pl.DataFrame:
        """Every visit so far, at the end worked on. It `cured` a link if it left it no fault."""
        return self._truth.visits(self._visits)

    def silences(self) -> pl.DataFrame:
        """Every run of polls that a device missed so far, from the first to the last of them."""
        return self._truth.silences(self._telemetry.silences)

    def bad_cohort(self) -> dict[str, str]:
        return CATALOG["vendor", "part_number", "firmware"].row(self._modules.bad_model, named=True)

    def _lane_state(
        self, rng: np.random.Generator, day: float, tick: int
    ) -> tuple[LaneState, Symptoms]:
        damage = faults.Damage(self._troubles.faults, day, self._modules.laser())
        symptoms = Symptoms(
            self._rng("symptoms", tick),
            self._site,
            self._scenario.mechanisms,
            np.concatenate([self._troubles.faults, self._troubles.changes]),
            day,
            self._link_model.room_c(day),
        )
        damage.temperature_rise_c += symptoms.heat_c
        lanes = self._link_model.lane_state(rng, day, self._modules.installed, damage)
        return symptoms.shown(lanes), symptoms

    def _sample(self, tick: int) -> list[pl.DataFrame]:
        span_days = 1 / self.samples_per_day
        read_day = (tick + 0.5) * span_days
        rng = self._rng("links", tick)
        self._link_model.advance(rng, read_day, span_days)
        lanes, symptoms = self._lane_state(rng, read_day, tick)
        sensed = self._sensors.read(
            self._rng("sensors", tick),
            read_day,
            span_days,
            self._modules.installed,
            lanes,
            self._link_model.room_c(read_day),
            symptoms.readings,
        )
        boots = self._maintain_devices(tick)
        self._draw_flaps(tick, read_day, lanes)
        downs, is_down = self._outages.read(read_day)
        rng = self._rng("telemetry", tick)
        self._telemetry.count(rng, read_day, lanes, downs, is_down, sensed)
        for device, boot_day in boots:
            self._telemetry.restart(device, boot_day, lanes)
        labels = (self._site.lots if self._scenario.has_lots else self._modules).labels()
        frames = (
            self._telemetry.optics(rng, lanes, self._modules, is_down, self._shut, labels, sensed),
            self._telemetry.counters(rng, lanes, is_down),
            self._telemetry.signals(sensed),
        )
        ts = pl.lit(self._truth.timestamp(read_day))
        return [frame.with_columns(ts=ts) for frame in frames]

    def _draw_flaps(self, tick: int, read_day: float, lanes: LaneState) -> None:
        span_days, logs = 1 / self.samples_per_day, self._rng("logs", tick)
        stray = self._fault_scale * self._scenario.mix.random_flaps_per_day
        rate = self._scenario.physics.flap_rate * lanes.flaps_per_day + stray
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
            host_restarts = restart and self._topology.is_host[device]
            cause: OutageCause = "host_restart" if host_restarts else "maintenance"
            for link, end in np.argwhere(self._topology.device == device):
                outage = Outage(int(link), day, back_day, cause, logged_at(end, state))
                self._outages.begin(logs, outage)
            if restart:
                boots.append((device, day + 0.01 * span_days))
            if announced:
                window = {
                    "start_ts": self._truth.timestamp(day - 0.04 * span_days),
                    "end_ts": self._truth.timestamp(back_day + 0.04),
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
            self._quarantine_changes.append(QuarantineChange(day, link, action == "quarantine"))
            self._rows["actions"].append(self._row(link, end, day, action=action))
        if self._shut[link].any():
            if action != "quarantine":
                self._shut[link] = False
                self._outages.finish(link, day + 5 / DAY_S)
        elif action == "quarantine" and rng.random() < self._crew.shuts_port:
            self._withdraw_flaps(link, day)
            outage = Outage(link, day, np.inf, "quarantine", logged_at(end, "admin_down"))
            self._shut[link, end] = self._outages.begin(rng, outage)

    def _call_out(self, rng: np.random.Generator, tick: int, day: float) -> None:
        """Schedule the work that nobody ordered."""
        jobs = list(operations.routine_swaps(self._rng("swaps", tick), self._topology.size))
        if self._background_repairs:
            jobs += operations.repairs(rng, self._recent_flaps, self._troubles.present(day))
        habits = self._rng("callouts", tick)
        for job in jobs:
            self._schedule.add(habits, job, day, day)

    def _work_until(self, rng: np.random.Generator, until_day: float) -> None:
        for visit in self._schedule.visits_until(until_day):
            day, link, end, action = visit[:4]
            present, ended = faults.repair(rng, self._troubles.faults, link, end, action, day)
            self._visits.append((visit, present > 0, present == ended > 0))
            self._recent_flaps[link] *= 0.5
            if self._crew.any_hour:
                self._withdraw_flaps(link, day)
            if action == "replace_module":
                self._modules.replace(rng, link, end, day)
                self._troubles.take_out_module(link, end, day)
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
        up_day = day + rng.uniform(60, 600) / DAY_S
        outage = Outage(link, day, up_day, "repair", logged_at(end, state))
        if self._shut[link].any():
            self._outages.log_module_only(rng, outage)
        else:
            self._outages.begin(rng, outage)

    def _exchange_modules(self, rng: np.random.Generator, day: float) -> None:
        """Occasionally two healthy modules are exchanged, without a logged action."""
        link, other = (int(link) for link in rng.integers(self._topology.size, size=2))
        model = self._modules.installed["model"][:, 1]
        faulty = self._troubles.present(day)["link"]
        both_healthy = not np.isin(faulty, (link, other)).any()
        if link != other and model[link] == model[other] and both_healthy:
            self._modules.exchange(link, other, 1)
            for moved in (link, other):
                self._unplug(rng, moved, 1, "reseat", day)
                self._troubles.take_out_module(moved, 1, day)

    def _row(self, link: int, end: int, day: float, **columns: str) -> dict[str, Any]:
        return {"ts": self._truth.timestamp(day), **self._topology.port_name(link, end), **columns}


def _conform(table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """The table's columns, then the frame's own."""
    known = table.conform(frame)
    return known.hstack(frame.drop(known.columns, strict=False).get_columns())
