"""Each link of a pod judged, with the work that would make it pass."""

from collections import defaultdict
from dataclasses import dataclass, fields, replace
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import polars as pl

from flapcast.enums import Acceptance, Cause
from flapcast.errors import UsageError
from flapcast.findings import Facts, Finding
from flapcast.links.cabling_plan import Plan, compare_cabling, plan_files
from flapcast.links.history import History
from flapcast.links.loading import default_as_of, load_history
from flapcast.links.records import Records, read_records
from flapcast.policy.acceptance.burn_in import burn_in
from flapcast.policy.acceptance.checks import Problem, failures, miscabling, with_level_checks
from flapcast.policy.acceptance.coverage import find_gaps, unread_ends
from flapcast.policy.acceptance.measures import measure
from flapcast.policy.condition import End, Hardware
from flapcast.policy.instructions import task
from flapcast.policy.repairs import first_step
from flapcast.settings import Settings
from flapcast.storage.workspace import Workspace
from flapcast.tables.schema import PORT_KEY
from flapcast.text import counted, first_few

_WAIT = "No repair yet. See that both ends are collected, and judge it again later."


class Judged(NamedTuple):
    link: Hardware
    """The end to work at comes first."""
    verdict: Acceptance
    reasons: list[Finding]
    task: str | None


@dataclass(frozen=True)
class Pod:
    name: str | None
    links: list[Judged]
    first_ts: datetime | None
    last_ts: datetime | None
    """Of the samples that were judged."""
    caveats: list[str]
    """What could not be checked, or was left out."""

    def count(self, verdict: Acceptance) -> int:
        return sum(each.verdict == verdict for each in self.links)


def judge_pod(
    workspace: Workspace, pod: str | None, since: datetime | None, plan_paths: tuple[Path, ...] = ()
) -> Pod:
    """On everything ingested. Links are those of the plan, whatever was seen to be cabled."""
    as_of, settings = default_as_of(workspace), workspace.settings
    records = read_records(workspace, before=as_of)
    with workspace.state() as db:
        plan_ids = plan_files(db, plan_paths)
    if plan_paths and not records.inventory["file_id"].is_in(plan_ids).any():
        raise UsageError(f"--plan names no file with links in it: {first_few(plan_paths)}.")
    plan = compare_cabling(records, plan_ids)
    fleet = load_history(workspace, as_of, replace(records, inventory=plan.inventory))
    whole = replace(fleet, links=_links_of(fleet.links, pod))
    window = burn_in(workspace.lake, whole, since)
    judged, (measured, unchecked) = window.history, measure(window, settings)

    gaps: dict[str, list[Problem]] = defaultdict(list)
    for link_id, side, finding in find_gaps(whole, judged, settings.accept):
        gaps[link_id].append(Problem(finding, side, _WAIT))
    ends = whole.ends if plan.seen is None else whole.ends.join(plan.seen, PORT_KEY, how="left")
    by_link = ends.sort("side").group_by("link_id").agg(ends=pl.struct(pl.all()))
    rows = with_level_checks(measured).join(by_link, on="link_id", maintain_order="left")
    links = [_judge(row, gaps[row["link_id"]], settings) for row in rows.iter_rows(named=True)]
    times = pl.concat(of.select("first_ts", "last_ts") for of in (judged.optics, judged.counters))
    first_ts, last_ts = times.select(pl.min("first_ts"), pl.max("last_ts")).collect().row(0)
    caveats = _caveats(whole, ends, links, plan, unchecked + _flaps_unchecked(whole, records))
    if restarted := sorted(measured["restarts_device"].drop_nulls().unique()):
        caveats.append(f"Restarted with no maintenance window: {first_few(restarted)}.")
    if pod is None and (left_out := len(fleet.links) - len(whole.links) + plan.unplanned):
        caveats.append(f"Left out: {counted(left_out, 'port')} or links that no plan names.")
    return Pod(pod, links, first_ts, last_ts, caveats)


def _links_of(links: pl.DataFrame, pod: str | None) -> pl.DataFrame:
    if links.is_empty():
        raise UsageError("There is no link to judge: all are retired.")
    if pod is None:
        return cabled if len(cabled := links.drop_nulls("z_device")) else links
    if len(own := links.filter(pod=pod)):
        return own
    pods = links["pod"].drop_nulls().unique().sort()
    hint = f"The pods are {first_few(pods, 20)}." if len(pods) else "Give the plan a pod column."
    raise UsageError(f"No link is in pod {pod!r}. {hint}")


def _judge(row: Facts, gaps: list[Problem], settings: Settings) -> Judged:
    ends = [End(*(end[name] for name in End._fields)) for end in row["ends"]]
    wrong = [
        miscabling(end, str(far))
        for end, far in zip(row["ends"], reversed(ends), strict=True)
        if end.get("miscabled")
    ]
    failed = [*wrong, *failures(row, bool(wrong), settings.accept)]
    given = {field.name: row.get(field.name) for field in fields(Hardware)} | {"ends": ends}
    link = Hardware(**given)  # type: ignore[arg-type]
    if not (problems := failed + gaps):
        return Judged(link, Acceptance.PASS, [], None)
    _, side, remedy = problems[0]
    link = replace(link, ends=sorted(ends, key=lambda end: end.side != side))
    if isinstance(remedy, Cause):
        link = replace(link, cause=remedy)
        remedy = task(link, first_step(link, settings.policy))
    verdict = Acceptance.FAIL if failed else Acceptance.NO_DATA
    return Judged(link, verdict, [each.finding for each in problems], remedy)


def _flaps_unchecked(history: History, records: Records) -> list[str]:
    counters = history.counters.select(pl.col("link_downs").count()).collect().item()
    return [] if counters or len(records.events) else ["flaps"]


def _caveats(
    history: History, ends: pl.DataFrame, links: list[Judged], plan: Plan, unchecked: list[str]
) -> list[str]:
    caveats = [f"Not checked, for lack of data: {', '.join(unchecked)}."] if unchecked else []
    if plan.seen is None:
        caveats.append("Cabling is not checked. That takes a plan, and LLDP or a fabric topology.")
    elif unseen := len(links) - ends.drop_nulls("seen_far")["link_id"].n_unique():
        caveats.append(
            f"No topology shows {counted(unseen, 'link')}, so their cabling is unchecked."
        )
    passed = [each.link.link_id for each in links if each.verdict == Acceptance.PASS]
    if half := len(unread_ends(history).filter(pl.col("link_id").is_in(passed))):
        caveats.append(
            f"{counted(half, 'link')} passed on one end's readings: no port like the other reports."
        )
    claims = plan.warnings["device", "port", "detail"].head(3).iter_rows()
    return caveats + [f"{device}:{port}: {detail}" for device, port, detail in claims]
