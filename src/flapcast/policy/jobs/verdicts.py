"""What can be said of one run's end, and what the data leaves open."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, NamedTuple

import polars as pl

from flapcast.enums import JobVerdict, OutageLength, Reach
from flapcast.findings import Finding, Template
from flapcast.policy.jobs.inquiry import Inquiry
from flapcast.policy.jobs.runs import MAYBE_HUNG_STATES
from flapcast.tables.inputs import COUNTERS, EVENTS, OPTICS, UNFINISHED
from flapcast.tables.jobs import BLAMED
from flapcast.text import first_few

_POSSIBLE = 0.2

col = pl.col


class Says(Template):
    LINK = "{link_id} probably killed it."
    SEVERAL_LINKS = "One of {links:#link} probably killed it, but nothing tells which: {names}."
    RESTART = "No link is to blame: a device restarted, and took {links:#link} of the job down."
    PLANNED = "No link is to blame: planned work took {links:#link} of the job down."
    NO_LINK = "No link is to blame."
    POSSIBLE = "I cannot tell: {link_id} may have killed it, but it more likely failed by itself."
    MAY_HAVE_HUNG = (
        "I cannot tell: it ended as {state}, which is no failure, but it may have hung when "
        "{link_id} went down, on {down_ts:%F %R} UTC. Its NCCL log would show that."
    )
    NO_DATA = "I cannot tell, because {gap}."
    RUNNING = "It is still running, as far as the stored jobs show."
    ENDED_OTHERWISE = "No link is to blame: it ended as {state}."


class Gap(Template):
    NO_OUTAGES = "no logs or counters are stored, and only those show outages"
    ENDS_BEFORE = (
        "the data does not cover the job's end: its newest row is from {newest:%F %T} UTC. "
        "Pull or ingest, and ask again"
    )
    NOT_THAT_DAY = "the data does not cover the job's end: nothing is stored for {day}"
    OLD_LOGS = (
        "only optics were read after the job's end: the newest log line or counter is from "
        "{newest:%F %T} UTC"
    )
    UNKNOWN_NODES = (
        "no link is known for {unknown:,} of its {nodes:#node}: {names}. Add them to a links "
        "table, or give their other names in an aliases table"
    )
    NO_END = "it is {state}, but its end is not recorded"
    QUIET_DAY = "no log line is stored for {day}, which is right only if no link changed state"
    FELL_AFTER = (
        "{link_id} went down {after_s:.0f} s after the job's end; if the scheduler's clock is "
        "behind, that may be the cause"
    )
    ONE_ENDED = (
        "no links table names the far end of {ones:,} of its {links:#link}, so what the switches "
        "logged cannot be tied to the job"
    )
    NO_NIGHT = "no night has run, so it was not checked that anything reports on its links"
    SILENT_LINKS = "nothing was reporting on {silent:,} of its {links:#link}: {names}"


class Coverage(NamedTuple):
    """What the lake holds."""

    newest: dict[str, datetime]
    days: list[date]
    silent_links: dict[str, datetime | None] | None
    """Those that the last night had no news of, with when it last had. None before any night."""


@dataclass(frozen=True)
class Verdict:
    kind: JobVerdict
    says: Finding
    gaps: list[Finding]
    """What the data leaves open, besides what the verdict names."""


def verdict_on(run: dict[str, Any], inquiry: Inquiry, coverage: Coverage) -> Verdict:
    if run["end_ts"] is None and run["state"] in (None, *UNFINISHED):
        return Verdict(JobVerdict.DID_NOT_FAIL, Says.RUNNING(), [])
    if run["end_ts"] is None:
        return Verdict(JobVerdict.CANNOT_TELL, Says.NO_DATA(gap=Gap.NO_END(state=run["state"])), [])
    if not run["ended_badly"] and run["state"] not in MAYBE_HUNG_STATES:
        return Verdict(JobVerdict.DID_NOT_FAIL, Says.ENDED_OTHERWISE(state=run["state"]), [])
    found = [*_gaps_in_time(run["end_ts"], coverage), *_gaps_in_links(run, inquiry, coverage)]
    gaps, blocking = [gap for gap, _ in found], [gap for gap, blocks in found if blocks]
    if conclusion := _from_outages(run, inquiry):
        return Verdict(*conclusion, gaps)
    later = inquiry.later_flaps.filter(run=run["run"], length=OutageLength.LONG, planned=False)
    for link_id, down_ts in later.sort("down_ts")["link_id", "down_ts"].head(1).rows():
        after_s = (down_ts - run["end_ts"]).total_seconds()
        gaps.append(Gap.FELL_AFTER(link_id=link_id, after_s=after_s))
    if blocking:
        others = [gap for gap in gaps if gap is not blocking[0]]
        return Verdict(JobVerdict.CANNOT_TELL, Says.NO_DATA(gap=blocking[0]), others)
    return Verdict(JobVerdict.NO_LINK, Says.NO_LINK(), gaps)


def _from_outages(run: dict[str, Any], inquiry: Inquiry) -> tuple[JobVerdict, Finding] | None:
    suspects = inquiry.suspects.filter(run=run["run"])
    links, planned = (suspects.filter(col("planned_reason").is_null() == x) for x in (True, False))
    if len(links) and links["probability"][0] >= BLAMED:
        return JobVerdict.LINK, Says.LINK(link_id=links["link_id"][0])
    if links["probability"].sum() >= BLAMED:
        names = first_few(links["link_id"])
        return JobVerdict.SEVERAL_LINKS, Says.SEVERAL_LINKS(links=len(links), names=names)
    if planned["probability"].sum() >= BLAMED:
        kind = Says.RESTART if planned["planned_reason"][0] == "restart" else Says.PLANNED
        return JobVerdict.PLANNED_OUTAGE, kind(links=len(planned))
    if links["probability"].sum() >= _POSSIBLE:
        return JobVerdict.CANNOT_TELL, Says.POSSIBLE(link_id=links["link_id"][0])
    grave = inquiry.exposures.filter(run=run["run"], reach=Reach.OWN, length=OutageLength.LONG)
    if len(grave) and not run["ended_badly"]:
        last = grave.sort("down_ts")["link_id", "down_ts"].row(-1, named=True)
        return JobVerdict.CANNOT_TELL, Says.MAY_HAVE_HUNG(state=run["state"], **last)
    return None


def _gaps_in_time(end_ts: datetime, coverage: Coverage) -> list[tuple[Finding, bool]]:
    """Each with whether it rules a verdict out. A day without samples does; a quiet log not."""
    newest, days = coverage.newest, coverage.days
    of_outages = [newest[table.name] for table in (EVENTS, COUNTERS) if table.name in newest]
    if not of_outages:
        return [(Gap.NO_OUTAGES(), True)]
    if max(newest.values()) < end_ts:
        return [(Gap.ENDS_BEFORE(newest=max(newest.values())), True)]
    sampled = newest.keys() & {OPTICS.name, COUNTERS.name}
    if end_ts.date() < days[0] or (sampled and end_ts.date() not in days):
        return [(Gap.NOT_THAT_DAY(day=end_ts.date()), True)]
    if end_ts.date() not in days:
        return [(Gap.QUIET_DAY(day=end_ts.date()), False)]
    return [(Gap.OLD_LOGS(newest=max(of_outages)), False)] if max(of_outages) < end_ts else []


def _gaps_in_links(
    run: dict[str, Any], inquiry: Inquiry, coverage: Coverage
) -> list[tuple[Finding, bool]]:
    gaps, nodes = [], run["node_count"]
    if unknown := sorted(inquiry.nodes.filter(col("host").is_null(), run=run["run"])["node"]):
        gap = Gap.UNKNOWN_NODES(unknown=len(unknown), nodes=nodes, names=first_few(unknown))
        gaps.append((gap, 2 * len(unknown) >= nodes))
    own = inquiry.own_links.filter(run=run["run"]).unique("link_id")
    if ones := own["z_device"].null_count():
        gaps.append((Gap.ONE_ENDED(ones=ones, links=len(own)), False))
    if coverage.silent_links is None:
        return [*gaps, (Gap.NO_NIGHT(), False)]
    last_seen = ((key, coverage.silent_links.get(key, run["end_ts"])) for key in own["link_id"])
    if silent := sorted(key for key, ts in last_seen if not ts or ts < run["end_ts"]):
        gap = Gap.SILENT_LINKS(silent=len(silent), links=len(own), names=first_few(silent))
        gaps.append((gap, len(silent) == len(own)))
    return gaps
