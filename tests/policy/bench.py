"""A fleet in memory whose flaps, actions and scores a test sets by hand."""

from datetime import UTC, date, datetime, time, timedelta

import polars as pl

from flapcast.findings import Template
from flapcast.links.daily_rows import DailyRows
from flapcast.links.flaps import with_still_down
from flapcast.links.history import History
from flapcast.links.modules import with_swaps
from flapcast.links.quarantines import find_quarantines
from flapcast.links.repairs import find_repairs, with_repaired_ts
from flapcast.models.scoring import no_scores
from flapcast.policy.advice import advise
from flapcast.policy.jobs.impact import JobImpact
from flapcast.publish.results import result_tables
from flapcast.settings import Settings
from flapcast.storage.state import open_state
from flapcast.tables.advice import RECOMMENDATIONS
from flapcast.tables.data_warnings import DATA_WARNINGS
from flapcast.tables.facts import FLAPS, FLEET, LINK_PORTS, PLACEMENT, RESTARTS
from flapcast.tables.inputs import ACTIONS
from flapcast.tables.schema import TIME
from flapcast.tables.scores import RISK
from flapcast.tickets.lifecycle import record_tickets
from flapcast.tickets.ticket_store import read_tickets


def link(a, z, **details):
    (a_device, a_port), (z_device, z_port) = a.split(":"), z.split(":") if z else (None, None)
    ends = {"a_device": a_device, "a_port": a_port, "z_device": z_device, "z_port": z_port}
    return {"link_id": a, **ends, **details}


def clos(leaves=4, uplinks=16, spines=4):
    return [
        link(f"leaf{leaf}:u{up}", f"spine{up % spines}:d{leaf}-{up}", role="fabric")
        for leaf in range(leaves)
        for up in range(uplinks)
    ]


def hosts(count, rails=8):
    return [
        link(f"gpu{host}:eth{rail}", f"leaf{rail}:h{host}", role="host", gpus=1)
        for host in range(count)
        for rail in range(rails)
    ]


class Said(Template):
    TEXT = "{text}"


class Bench:
    def __init__(self, links, sampled=True, **policy):
        self.links = {row["link_id"]: row for row in links}
        self.sampled = sampled
        self.settings = Settings(policy=policy)
        self.as_of = date(2026, 3, 1)
        self.db = open_state(":memory:")
        self.flaps, self.actions, self.modules, self.events = [], [], [], []
        self.scores, self.nights = {}, {date.min: RECOMMENDATIONS.frame()}

    def ago(self, days):
        return datetime.combine(self.as_of, time(), UTC) - timedelta(days=days)

    def flap(self, *link_ids, times=1, ago=0.5, lasting=False):
        """Each flap is an episode of its own."""
        for link_id in link_ids:
            for number in range(times):
                ts = self.ago(ago + number / 20)
                flap = {"link_id": link_id, "episode_id": str(ts), "source": "log", "down_ts": ts}
                self.flaps.append(flap | {"planned": False, "up_ts": None if lasting else ts})

    def mark(self, link_id, action, ago=0.25, side="a", until_ago=None):
        until = None if until_ago is None else self.ago(until_ago)
        row = {"ts": self.ago(ago), "action": action, "until_ts": until, "side": side}
        self.actions.append(row | self._port(link_id, side))

    def fit(self, link_id, serial, ago=100, side="a", **module):
        stay = {"serial": serial, "first_ts": self.ago(ago), "last_ts": self.ago(0)}
        self.modules.append(stay | module | {"side": side} | self._port(link_id, side))

    def pull(self, link_id, ago, back_ago=None, side="a"):
        for state, days in (("module_removed", ago), ("up", back_ago)):
            if days is not None:
                self.events.append((link_id, side, self.ago(days), state))

    def score(self, link_id, cause=None, p=0.9, status="at_risk", side="a", **more):
        port = self._port(link_id, side)
        suspect = {"suspect_device": port["device"], "suspect_port": port["port"]}
        self.scores[link_id] = {"status": status, "cause": cause, "p_flap_7d": p, **suspect, **more}

    def wait(self, days=1):
        self.as_of += timedelta(days=days)
        return self

    def advise(self):
        """Tonight's recommendations by link."""
        previous = self.nights[max(day for day in self.nights if day < self.as_of)]
        self._night = self.history(), self._scores()
        self._night += (advise(*self._night, JobImpact(), previous, self.settings.policy),)
        self.advice = self.nights[self.as_of] = result_tables(*self._night, {})["recommendations"]
        return {row["link_id"]: row for row in self.advice.rows(named=True)}

    def night(self):
        """Every ticket, after tonight's advice."""
        self.advise()
        keys, items = record_tickets(self.db, *self._night, self.settings.policy)
        self.work_items = {row["link_id"]: row for row in items.rows(named=True)}
        self.advice = result_tables(*self._night, keys)["recommendations"]
        return self.tickets()

    def tickets(self):
        return read_tickets(self.db).rows(named=True)

    def history(self):
        linked = {"link_id": str, "side": str}
        actions = pl.DataFrame(self.actions, {**ACTIONS.schema, **linked})
        events = pl.DataFrame(self.events, {**linked, "ts": TIME, "state": str}, orient="row")
        placement = {column.name: column.dtype for column in PLACEMENT}
        modules = with_swaps(pl.DataFrame(self.modules, placement | linked))
        flaps = with_still_down(FLAPS.frame(self.flaps)).sort(FLAPS.key)
        repairs = find_repairs(actions, events, modules, flaps, events.drop("state").clear())
        quarantines = find_quarantines(actions, self.ago(0))
        down = set(flaps.filter("still_down")["link_id"])
        out = set(quarantines.filter(pl.col("end_ts").is_null())["link_id"])
        seen = {"last_seen_ts": self.ago(0.01)}
        links = FLEET.frame(
            {"sampled": self.sampled, "down": key in down, "quarantined": key in out, **seen, **row}
            for key, row in self.links.items()
        )
        ports = LINK_PORTS.frame(
            self._port(key, side) | {"side": side} | (seen if side == "a" else {})
            for key, row in self.links.items()
            for side in "az"
            if row[f"{side}_device"]
        )
        unread = pl.DataFrame(schema={"link_id": str, "day": pl.Date})
        return History(
            as_of=self.as_of,
            links=links,
            ports=ports,
            flaps=with_repaired_ts(flaps, repairs),
            actions=actions,
            modules=modules,
            repairs=repairs,
            restarts=RESTARTS.frame(),
            quarantines=quarantines,
            daily_optics=DailyRows(pl.LazyFrame()),
            daily_counters=DailyRows(pl.LazyFrame()),
            signals=pl.LazyFrame(),
            signal_names=(),
            signal_ports=pl.DataFrame(),
            optics_after_repairs=unread,
            counters_after_repairs=unread,
            first_day=None,
            newest_day=None,
            warnings=DATA_WARNINGS.frame(),
        )

    def _port(self, link_id, side):
        row = self.links[link_id]
        return {"link_id": link_id, "device": row[f"{side}_device"], "port": row[f"{side}_port"]}

    def _scores(self):
        healthy = {"status": "ok", "p_flap_7d": 0.01}
        risk = RISK.frame({"link_id": key, **self.scores.get(key, healthy)} for key in self.links)
        ranked = risk.with_columns(rank=pl.col("p_flap_7d").rank("ordinal", descending=True))
        said = {key: row["reasons"] for key, row in self.scores.items() if "reasons" in row}
        evidence = {key: [Said.TEXT(text=text)] for key, text in said.items()}
        none = no_scores()
        return none._replace(tables=none.tables | {RISK.name: ranked}, evidence=evidence)


def unheld(advice):
    return {key for key, row in advice.items() if (row["action"], row["held_by"]) == _TAKE_OUT}


_TAKE_OUT = ("quarantine", None)
