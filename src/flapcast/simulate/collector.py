"""A collector that delivers a fleet's files each night, with dirt, and records what it spoiled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from math import ceil
from pathlib import Path
from zlib import crc32

import numpy as np
import polars as pl

from flapcast.simulate import dirt
from flapcast.simulate.dirt import FORMS, Context, Form
from flapcast.simulate.files import csv_text, write_csv, write_parquet
from flapcast.simulate.fleet import Fleet
from flapcast.simulate.topology import DAY_S
from flapcast.tables.inputs import EVENTS, OBSERVATIONS
from flapcast.tables.schema import DATE, TEXT, TIME, midnight

ZONE = "America/Los_Angeles"
"""The zone of the times that carry none."""

_LINK_DAYS_PER_EPISODE = 15_000
_LOG_LINES = {
    "up": "UP: ifIndex 501, ifAdminStatus up(1), ifOperStatus up(1)",
    "down": "DOWN: ifIndex 501, ifAdminStatus up(1), ifOperStatus down(2)",
    "admin_down": "DOWN: ifIndex 501, ifAdminStatus down(2), ifOperStatus down(2)",
}
_PLANTED = pl.Schema(
    dict.fromkeys(["form", "kind", "device", "port"], TEXT)
    | {"start_ts": TIME, "first_day": DATE, "last_day": DATE}
)

Tables = dict[str, pl.DataFrame]
col = pl.col


@dataclass
class Episode:
    form: Form
    device: str
    port: str | None
    start: datetime
    end: datetime
    rng: np.random.Generator
    before: Tables = field(default_factory=dict)
    days: list[date] = field(default_factory=list)
    """Those on which it changed what was delivered."""

    @property
    def place(self) -> pl.Expr:
        at_device = col("true_device") == self.device
        return at_device & (col("true_port") == self.port) if self.port else at_device

    def covers(self, day: date) -> bool:
        return self.start < midnight(day + timedelta(days=1)) and midnight(day) < self.end

    def spoil(
        self, day: date, table: str, rows: pl.DataFrame, lately: pl.DataFrame
    ) -> pl.DataFrame:
        if not len(self.before.get(table, ())):
            earlier = (col("ts") < self.start) | (col("ts") == col("ts").min())
            self.before[table] = lately.filter(self.place).filter(earlier)
        struck = self.place & col("true_ts").is_between(self.start, self.end, closed="left")
        own = rows.filter(struck)
        spoiled = self.form.spoil(own, Context(self.start, self.before[table], self.rng))
        if not spoiled.equals(own):
            self.days.append(day)
        return pl.concat([rows.remove(struck), spoiled])


class Collector:
    """It draws from its own random streams, so the fleet is the same with any dirt or none."""

    def __init__(
        self,
        fleet: Fleet,
        seed: int,
        days: int,
        forms: Sequence[Form] = FORMS,
        episodes: int | None = None,
    ) -> None:
        """So many `episodes` of each form begin within the next `days`."""
        self._fleet, self._first_day = fleet, fleet.today
        if episodes is None:
            episodes = ceil(len(fleet.inventory()) * days / _LINK_DAYS_PER_EPISODE)
        self._episodes = [
            self._draw(np.random.default_rng([seed, crc32(form.name.encode()), number]), form, days)
            for form in sorted(forms, key=FORMS.index)
            for number in range(episodes)
        ]
        self._yesterday: Tables = {}
        self._unfinished: dict[str, str] = {}

    def write_day(self, folder: Path) -> None:
        """Run the fleet for a day, and write that day's files."""
        day, tables = self._fleet.today, self._fleet.step()
        folder.mkdir(parents=True, exist_ok=True)
        self._write_inventory(day, folder)
        tables["events"] = pl.concat([tables["events"], self._bounces(day)])
        tables |= self._spoil(day, tables)
        for episode in self._under_way(day, dirt.LOCAL_TIME):
            self._write_local_time(episode, day, tables, folder)
        tables["events"] = self._write_log(day, tables["events"], folder)
        counters = tables.pop("counters")
        (folder / f"counters-{day}.csv").write_text(self._counters_text(day, counters))
        write_parquet([_delivered(tables.pop("optics"))], folder / f"optics-{day}.parquet")
        for name, rows in tables.items():
            write_csv([_delivered(rows)], folder / f"{name}-{day}.csv")

    def planted(self) -> pl.DataFrame:
        """The episodes that have changed something, with the first and last days' files."""
        rows = [
            (e.form.name, e.form.kind, e.device, e.port, e.start, e.days[0], e.days[-1])
            for e in self._episodes
            if e.days
        ]
        return pl.DataFrame(rows, _PLANTED, orient="row")

    def _draw(self, rng: np.random.Generator, form: Form, days: int) -> Episode:
        ports = self._fleet.ports()
        if form.strikes in ("host", "switch"):
            ports = ports.filter(col("is_host") == (form.strikes == "host"))
        if form.strikes != "port":
            ports = ports.unique("device", maintain_order=True).with_columns(port=None)
        device, port, _ = ports.row(int(rng.integers(len(ports))))
        after_s = 0 if form.from_first_day else int(rng.random() * days * DAY_S)
        start = midnight(self._first_day) + timedelta(seconds=after_s)
        lasts_days = max(rng.uniform(*np.minimum(form.days, 1e4)), 1 / self._fleet.samples_per_day)
        return Episode(form, device, port, start, start + timedelta(days=lasts_days), rng)

    def _under_way(self, day: date, form: Form) -> Iterator[Episode]:
        return (each for each in self._episodes if each.form == form and each.covers(day))

    def _bounces(self, day: date) -> pl.DataFrame:
        """A port that is renamed goes down under its old name, and comes up under the new."""
        return EVENTS.frame(
            {"ts": ts, "device": each.device, "port": each.port, "state": state}
            for each in self._under_way(day, dirt.NEW_NAME)
            for ts, state in ((each.start - timedelta(minutes=2), "down"), (each.start, "up"))
            if each.start.date() == day
        )

    def _spoil(self, day: date, tables: Tables) -> Tables:
        """Rows keep their true time, device and port, by which later dirt finds them."""
        truth = col("ts", "device", "port").name.prefix("true_")
        tables = {
            table.name: tables[table.name].with_columns(truth).with_row_index("true_order")
            for table in OBSERVATIONS
        }
        lately = {
            name: pl.concat([self._yesterday.get(name, rows.clear()), rows])
            for name, rows in tables.items()
        }
        self._yesterday = dict(tables)
        for episode in self._episodes:
            for name in episode.form.tables if episode.covers(day) else ():
                tables[name] = episode.spoil(day, name, tables[name], lately[name])
        return {name: rows.sort("true_ts", "true_order") for name, rows in tables.items()}

    def _write_inventory(self, day: date, folder: Path) -> None:
        """It is exported again when it changes. A cable that was moved is still listed."""
        links, stale = self._fleet.inventory(), list(self._under_way(day, dirt.STALE_CABLE))
        if day != self._first_day and all(episode.days for episode in stale):
            links = links.clear()
        rows = [links]
        for number, episode in enumerate(stale):
            episode.days.append(day)
            for near, far in ("az", "za"):
                own = links.filter(
                    **{f"{near}_device": episode.device, f"{near}_port": episode.port}
                )
                spare_port = pl.lit(f"Ethernet{65 + number}/1").alias(f"{far}_port")
                old = own.with_columns(spare_port, link_id=pl.lit(f"cable-{number + 1}"))
                rows.insert(len(rows) * (episode.start.second % 2), old)
        write_csv(rows, folder / "links.csv")

    def _write_local_time(self, episode: Episode, day: date, tables: Tables, folder: Path) -> None:
        """Take a device's rows into files of their own, on the day that the clocks go back."""
        wall_time = col("ts").dt.convert_time_zone(ZONE).dt.replace_time_zone(None)
        repeats = wall_time.dt.replace_time_zone(ZONE, ambiguous="null").is_null()
        for name in ("counters", "events"):
            own = tables[name].filter(episode.place)
            if len(own.filter(repeats)):
                rows = _delivered(own).with_columns(wall_time.dt.strftime("%Y-%m-%d %H:%M:%S"))
                write_csv([rows], folder / f"{name}-{episode.device}-{day}.csv")
                tables[name] = tables[name].remove(episode.place)
                episode.days.append(day)

    def _write_log(self, day: date, events: pl.DataFrame, folder: Path) -> pl.DataFrame:
        """Switches' links go to syslog, and the other events are given back.

        A log that is copied while a line is being written comes again, whole, the next night.
        """
        for name, text in self._unfinished.items():
            (folder / name).write_text(text)
        self._unfinished = {}
        switches = self._fleet.ports().remove(col("is_host"))["device"].implode()
        in_log = col("true_device").is_in(switches) & col("state").is_in(list(_LOG_LINES))
        logged, name = events.filter(in_log), f"switches-{day}.log"
        line = pl.format(
            "{} {} mib2d[2140]: SNMP_TRAP_LINK_{}, ifName {}\n",
            col("ts").dt.strftime("%Y-%m-%dT%H:%M:%S+00:00"),
            "device",
            col("state").replace(_LOG_LINES),
            "port",
        )
        if text := "".join(logged.select(line).to_series()):
            waiting = (each for each in self._under_way(day, dirt.CUT_LOG) if not each.days)
            if episode := next(waiting, None):
                episode.device, self._unfinished[name] = logged["true_device"][-1], text
                episode.days.append(day)
                text = text[: -episode.rng.integers(2, 12)]
            (folder / name).write_text(text)
        return events.remove(in_log)

    def _counters_text(self, day: date, counters: pl.DataFrame) -> str:
        """A poller that is killed leaves half of its last line."""
        text = csv_text([_delivered(counters)])
        due = (each for each in self._under_way(day, dirt.CUT_CSV) if not each.days)
        if text and (episode := next(due, None)):
            episode.device = counters["true_device"][-1]
            episode.days.append(day)
            return text[: -episode.rng.integers(2, len(text.splitlines()[-1]))]
        return text


def _delivered(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop("^true_.*$")
