"""The findings about a diagnosed link, strongest first."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from flapcast.enums import Cause
from flapcast.findings import Facts, Finding, Template
from flapcast.models.diagnosis.symptoms import SYMPTOMS, end_of

_NOTABLE_COHORT_RATIO = 1.5
_RECENT_REPAIR_DAYS = 14


class Evidence(Template):
    DOWN = "down since {down_ts:%F %R} UTC"
    SHUT = "down since {down_ts:%F %R} UTC, by command"
    MODULE_OUT = "down since {down_ts:%F %R} UTC, with a module pulled"
    PLANNED_OUTAGE = "down since {down_ts:%F %R} UTC, as planned"
    RESTART = "down since {down_ts:%F %R} UTC, when a device restarted"
    LASERS_OFF = "{end} sends no light on any lane: it is shut, or its module is dead"
    DARK_IN_QUARANTINE = "it is dark, as a link that was shut for its quarantine would be"
    SAMPLES_STOPPED = "no usable sample since {last_seen_ts:%F}"
    NEVER_REPORTED = "nothing reports on this link"
    UNUSABLE = "none of its samples can be used, for the reason in data_warnings"
    SHARED = "{sharing} links on {suspect_device} worsened together"
    RECENT_FLAPS = (
        "{week_flaps:#unplanned flap} in {week_episodes:#episode} within 7 days, "
        "the last {days_since_flap:ago}"
    )
    OLDER_FLAPS = "{month_episodes:#episode} of flaps in 30 days, the last {days_since_flap:ago}"
    NO_SYMPTOM = "no single sign stands out ({levels:, })"
    BER_LEVEL = "BER {ber:ber} against a limit of {ber_limit:ber}"
    RX_LEVEL = "lowest Rx {rx_dbm:.1f} dBm"
    LAST_FLAP = "last flap {days_since_flap:ago}"
    NO_FLAP = "no flap so far"
    REPAIRED = "repaired or reseated {days_since_repair:ago}"
    COHORT = "links with modules of {cohort} flap {cohort_times:.1f} times as often as the fleet"


_OUTAGES = {
    None: Evidence.DOWN,
    "admin": Evidence.SHUT,
    "module_removed": Evidence.MODULE_OUT,
    "maintenance": Evidence.PLANNED_OUTAGE,
    "restart": Evidence.RESTART,
}


def find_evidence(links: pl.DataFrame) -> dict[str, list[Finding]]:
    return {link["link_id"]: list(_findings(link)) for link in as_facts(links)}


def as_facts(links: pl.DataFrame) -> Iterator[Facts]:
    shown = links.with_columns(each.shows.alias(f"shows_{name}") for name, each in SYMPTOMS.items())
    columns = _Columns(shown)
    return (_Row(columns, number) for number in range(len(shown)))


class _Columns(dict[str, list[Any]]):
    """Each becomes Python's objects when it is first read. Findings read few of the features."""

    def __init__(self, frame: pl.DataFrame) -> None:
        self.frame, self.names = frame, dict.fromkeys(frame.columns)

    def __missing__(self, name: str) -> list[Any]:
        if name not in self.names:
            raise KeyError(name)
        return self.setdefault(name, self.frame[name].to_list())


class _Row(Facts):
    def __init__(self, columns: _Columns, number: int) -> None:
        self._columns, self._number = columns, number

    def __getitem__(self, name: str) -> Any:
        return self._columns[name][self._number]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns.names)

    def __len__(self) -> int:
        return len(self._columns.names)


def symptoms_of(link: Facts) -> list[Finding]:
    """The one that is blamed first."""
    return [
        Finding(SYMPTOMS[name], link)
        for name in sorted(SYMPTOMS, key=lambda name: name != link["symptom"])
        if link[f"shows_{name}"] or name == link["symptom"]
    ]


def why_down(link: Facts) -> Finding:
    if link["down_ts"]:
        return Finding(_OUTAGES[link["planned_reason"]], link)
    if link["off_side"] is not None:
        return Evidence.LASERS_OFF(end=end_of(link, "off"))
    return Evidence.DARK_IN_QUARANTINE()


def _findings(link: Facts) -> Iterator[Finding]:
    if link["down"]:
        yield why_down(link)
    if not link["observed"]:
        never = Evidence.UNUSABLE if link["sampled"] else Evidence.NEVER_REPORTED
        yield Finding(Evidence.SAMPLES_STOPPED if link["last_seen_ts"] else never, link)
    if link["sharing"]:
        yield Finding(Evidence.SHARED, link)
    signs = symptoms_of(link)
    if link["month_episodes"]:
        flaps = Evidence.RECENT_FLAPS if link["week_episodes"] else Evidence.OLDER_FLAPS
        signs.insert(1, Finding(flaps, link))
    if not signs and link["observed"] and not link["down"] and link["cause"] != Cause.COHORT:
        signs.append(Evidence.NO_SYMPTOM(levels=list(_levels(link)) or [Evidence.NO_FLAP()]))
    yield from signs
    if (age := link["days_since_repair"]) is not None and age <= _RECENT_REPAIR_DAYS:
        yield Finding(Evidence.REPAIRED, link)
    if link["cohort"] and link["cohort_times"] >= _NOTABLE_COHORT_RATIO:
        yield Finding(Evidence.COHORT, link)


def _levels(link: Facts) -> Iterator[Finding]:
    if link["ber_now"] is not None:
        yield Evidence.BER_LEVEL(ber=10 ** link["ber_now"], ber_limit=link["ber_limit"])
    for name, kind in (("rx_dbm", Evidence.RX_LEVEL), ("days_since_flap", Evidence.LAST_FLAP)):
        if link[name] is not None:
            yield Finding(kind, link)
