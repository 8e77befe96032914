"""The answer of `flapcast why`: a verdict, its suspects and a timeline, as rows or as text."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime
from operator import attrgetter

import polars as pl
from rich.text import Text

from flapcast.enums import JobVerdict
from flapcast.links.loading import observed_days
from flapcast.policy.jobs.delays import longest_delay_s
from flapcast.policy.jobs.inquiry import UNNAMED, Inquiry, inquire
from flapcast.policy.jobs.rates import Rates, built_in_rates
from flapcast.policy.jobs.verdicts import Coverage, Verdict, verdict_on
from flapcast.publish import wording
from flapcast.publish.database import open_results
from flapcast.publish.story import Story, read_stories
from flapcast.publish.terminal import print_grid, print_story, wide_console
from flapcast.quality.freshness import newest_rows
from flapcast.queries.cost import job_settings
from flapcast.queries.links import links_by_id
from flapcast.queries.results import Results, Row
from flapcast.settings.jobs import JobSettings
from flapcast.storage.workspace import Workspace
from flapcast.tables.facts import FLAPS
from flapcast.tables.jobs import COST_DAYS, INTERRUPTIONS, RATES
from flapcast.text import counted, first_few, for_terminal, one_line

_MOST_SUSPECTS = 3
_MOST_OUTAGES = 12
_MOST_ERRORS = 6
_NODES_CHARS = 300

col = pl.col


@dataclass(frozen=True)
class Answer:
    run: Row
    verdict: Verdict
    suspects: list[Row]
    timeline: list[tuple[datetime | None, str]]
    story: Story | None
    """Of the likeliest link, as the last night saw it."""

    @property
    def rows(self) -> list[Row]:
        """One for each suspect; if there is none, one without a link."""
        blank = dict.fromkeys(INTERRUPTIONS.names) | {"probability": 0.0, "gpu_hours_lost": 0.0}
        verdict = {
            "verdict": self.verdict.kind,
            "summary": str(self.verdict.says),
            "gaps": "; ".join(map(str, self.verdict.gaps)) or None,
            "timeline": [{"ts": ts, "event": text} for ts, text in self.timeline],
        }
        links = [each | {"reasons": "; ".join(each["reasons"])} for each in self.suspects] or [{}]
        merged = (blank | self.run | link for link in links)
        return [{name: row[name] for name in blank} | verdict for row in merged]


def answers(workspace: Workspace, runs: pl.DataFrame) -> list[Answer]:
    """It needs no night to have run, but uses the rates and stories of the last one."""
    with open_results(workspace) if workspace.database.exists() else nullcontext() as results:
        lake, settings = workspace.lake, workspace.settings.jobs
        inquiry = inquire(workspace, runs, _rates(results, settings), _lasting_outages(results))
        coverage = Coverage(newest_rows(lake), observed_days(lake), _silent_links(results))
        found = []
        for run in inquiry.runs.rows(named=True):
            verdict = verdict_on(run, inquiry, coverage)
            suspects = inquiry.suspects.filter(col("planned_reason").is_null(), run=run["run"])
            blamed = suspects["link_id"][:1].to_list() * (verdict.kind == JobVerdict.LINK)
            timeline = _timeline(run, inquiry, settings)
            story = _story(results, blamed)
            found.append(Answer(run, verdict, suspects.rows(named=True), timeline, story))
    return found


def _rates(results: Results | None, settings: JobSettings) -> Rates:
    """What was learned under other settings of timing no longer holds."""
    timing, used = attrgetter("survives_s", "watchdog_minutes"), results and job_settings(results)
    if not (results and used and timing(used) == timing(settings)):
        return built_in_rates(settings)
    return Rates(*(table.frame(results.rows(f"FROM {table.name}")) for table in RATES))


def _lasting_outages(results: Results | None) -> pl.DataFrame:
    query = "FROM flaps WHERE still_down OR duration_s > 86400"
    return FLAPS.frame(results.rows(query) if results else ())


def _silent_links(results: Results | None) -> dict[str, datetime | None] | None:
    if not (results and results.rows("FROM fleet LIMIT 1")):
        return None
    rows = results.rows("SELECT link_id, last_seen_ts FROM fleet WHERE NOT observed")
    return {row["link_id"]: row["last_seen_ts"] for row in rows}


def _story(results: Results | None, link_ids: list[str]) -> Story | None:
    if not (results and link_ids and (links := links_by_id(results, link_ids))):
        return None
    return next(read_stories(results, links, COST_DAYS, daily=False).stories())


def _timeline(
    run: Row, inquiry: Inquiry, settings: JobSettings
) -> list[tuple[datetime | None, str]]:
    mine = col("run") == run["run"]
    blamed = col("link_id").is_in(inquiry.suspects.filter(mine)["link_id"].implode())
    late = (col("delay_s") <= longest_delay_s(settings)) | (col("at_stall") > 0)
    outages = inquiry.exposures.filter(mine, late | ~col("ended_badly"))
    outages = outages.sort(~blamed, "reach", "length", "delay_s", "link_id")
    outages = pl.concat([outages, inquiry.later_flaps.filter(mine)], how="diagonal_relaxed")
    errors = inquiry.errors.filter(mine).sort("ts", "device", "message", nulls_last=True)
    began = [] if run["job_id"] == UNNAMED else [(run["start_ts"], "the job began")]
    ended = [(run["end_ts"], f"the job ended, {run['state'] or 'in an unknown state'}")]
    events = [
        *began,
        *((row["down_ts"], _outage(row)) for row in outages.head(_MOST_OUTAGES).rows(named=True)),
        *((row["ts"], _error(row)) for row in errors.head(_MOST_ERRORS).rows(named=True)),
        *(ended if run["end_ts"] else ()),
    ]
    more = {"outage": len(outages) - _MOST_OUTAGES, "error": len(errors) - _MOST_ERRORS}
    rest = [(None, f"and {counted(n, f'more {noun}')}") for noun, n in more.items() if n > 0]
    return sorted(events, key=lambda event: (event[0] is None, event[0])) + rest


def _outage(row: Row) -> str:
    kind = "planned" if row["planned_reason"] else "flap"
    event = wording.event(
        row | {"kind": kind, "note": row["planned_reason"], "open": row["still_down"]}
    )
    whose = "path" if row["uplinks"] else "own link"
    return f"{row['link_id']} ({whose}, at {row['device']}:{row['port']}): {event}"


def _error(row: Row) -> str:
    place = ":".join(filter(None, (row["device"], row["port"])))
    peer = f", peer {row['peer']}" if row["peer"] else ""
    return f"the job's log: {row['kind'].replace('_', ' ')}{f' at {place}' if place else ''}{peer}"


def print_answer(answer: Answer, simulated: bool) -> None:
    console = wide_console()
    console.print(Text(for_terminal(_heading(answer.run)) + (", simulated" if simulated else "")))
    console.print(Text(for_terminal(str(answer.verdict.says)), "bold"))
    print_grid(console, list(_facts(answer)))
    times = [(f"{ts:%F %T}" if ts else "", text) for ts, text in answer.timeline]
    print_grid(console, times, ("Timeline, UTC", ""))
    console.print()
    if answer.story:
        print_story(answer.story, simulated)


def _heading(run: Row) -> str:
    size = f"{counted(run['gpus'], 'GPU')} on {counted(run['node_count'], 'node')}"
    if run["job_id"] == UNNAMED:
        return f"A job of {size}"
    step = f", step {run['step_id']}" if run["step_id"] else ""
    about = ", ".join(map(one_line, filter(None, (run["name"], run["user"], run["cluster"]))))
    return f"Job {one_line(run['job_id'])}{step}{f' ({about})' if about else ''}: {size}"


def _facts(answer: Answer) -> Iterator[tuple[str, str]]:
    for link in answer.suspects[:_MOST_SUSPECTS]:
        head = f"{link['link_id']}, {wording.percent(link['probability'])} likely"
        yield "Suspect", "\n".join([head, *link["reasons"]])
    if rest := answer.suspects[_MOST_SUSPECTS:]:
        yield "Others", first_few(link["link_id"] for link in rest)
    if answer.verdict.kind in (JobVerdict.LINK, JobVerdict.SEVERAL_LINKS):
        lost = answer.suspects[0]["gpu_hours_lost"] / answer.suspects[0]["probability"]
        yield "Lost", f"about {lost:,.0f} GPU-hours, by the settings under [jobs]"
    for gap in answer.verdict.gaps:
        yield "Note", str(gap)
    nodes = answer.run["nodes"]
    yield "Nodes", nodes[:_NODES_CHARS] + "..." * (len(nodes) > _NODES_CHARS)
