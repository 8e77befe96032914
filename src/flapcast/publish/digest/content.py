"""What the digest says: the report's first screen, or why there is no report."""

from datetime import date

from flapcast.enums import Action, Status
from flapcast.errors import FlapcastError
from flapcast.publish import wording
from flapcast.publish.database import open_results
from flapcast.publish.digest.message import Line, Message, Quoted, Section
from flapcast.quality.freshness import stale_warnings
from flapcast.queries.briefing import brief
from flapcast.queries.results import Row
from flapcast.settings.monitoring import DigestSettings
from flapcast.storage.workspace import Workspace
from flapcast.text import counted, without_passwords


def night_digest(
    workspace: Workspace, settings: DigestSettings, as_of: date, failures: list[str]
) -> Message:
    """`failures` are those of the night's pulls and sinks."""
    with open_results(workspace) as results:
        briefing = brief(results)
    warnings = _warnings(briefing, stale_warnings(workspace, as_of), failures)
    to_do = list(map(_to_do, briefing["to_do"]))
    since = f" since {briefing['previous_day']}" if briefing["previous_day"] else ""
    sections = [
        Section("Check first", warnings),
        Section("Do today", to_do or [("Nothing to do.",)]),
        Section(f"New or worse{since}", list(map(_change, briefing["worse"])) or [("Nothing.",)]),
        Section("Held back", list(map(_held, briefing["held"]))),
    ]
    url = settings.report_url and settings.report_url.replace("{as_of}", str(as_of))
    if not url:
        sections.append(Section("Report", [(Quoted(f"{workspace.reports(as_of)}/report.html"),)]))
    return Message(_title(settings, f"the night of {as_of}"), _summary(briefing), sections, url)


def failure_digest(settings: DigestSettings, as_of: date, error: BaseException) -> Message:
    why = str(error) if isinstance(error, FlapcastError) else f"{type(error).__name__}: {error}"
    lines: list[Line] = [(Quoted(ln),) for ln in without_passwords(why).splitlines() if ln.strip()]
    advice = "Advice, tickets and the report may be an earlier night's. Mend it, and run it again."
    title = _title(settings, f"the night of {as_of} failed")
    return Message(title, (advice,), [Section("Why", lines)])


def _title(settings: DigestSettings, what: str) -> Line:
    fleet: Line = (", ", Quoted(settings.fleet)) if settings.fleet else ()
    return ("Flapcast", *fleet, f": {what}")


def _summary(briefing: Row) -> Line:
    counts = briefing["counts"]
    total = counted(
        sum(counts.values()), "simulated link" if briefing["run"]["simulated"] else "link"
    )
    statuses = ", ".join(f"{counts[s]:,} {wording.words(s)}" for s in Status if counts[s])
    better = f" {briefing['better']:,} got better." if briefing["better"] else ""
    return (f"{total}: {statuses}.{better}" if statuses else "No links yet.",)


def _warnings(briefing: Row, stale: list[str], failures: list[str]) -> list[Line]:
    lines: list[Line] = [(f"Stale data: {'; '.join(stale)}.",)] if stale else []
    if checks := len(briefing["failed_checks"]):
        lines.append((f"Published despite {counted(checks, 'failed quality check')}.",))
    if refused := briefing["intake"]["refused"]:
        lines.append((f"{counted(refused, 'file')} refused.",))
    if reused := len(briefing["reused"]):
        lines.append(
            (f"A module that was pulled for a fault is in use on {counted(reused, 'port')}.",)
        )
    return lines + [(Quoted(failure),) for failure in failures]


def _to_do(row: Row) -> Line:
    line: Line = (f"{row['step']} ", Quoted(row["link_id"]))
    if row["gpus_affected"] and row["action"] == Action.QUARANTINE:
        line += (f" (affects {counted(row['gpus_affected'], 'GPU')})",)
    if row["repair"] and row["priority"]:
        repair = wording.words(row["repair"]).capitalize()
        line += (": ", Quoted(f"{repair} at {row['work_device']}:{row['work_port']}"))
    return (*line, ". Move jobs first.") if row["move_jobs"] else line


def _change(row: Row) -> Line:
    now = wording.words(row["status"])
    if row["was_status"] not in (None, row["status"]):
        now += f", was {wording.words(row['was_status'])}"
    risk = wording.percent(row["p_flap_7d"])
    if row["was_status"]:
        risk = f"{wording.percent(row['was_p_flap_7d'])} → {risk}"
    facts = filter(None, (now, f"7-day risk {risk}", wording.cause(row["cause"])))
    return (Quoted(row["link_id"]), f": {'; '.join(facts)}")


def _held(row: Row) -> Line:
    return (f"{row['action'].capitalize()} ", Quoted(row["link_id"]), ": ", Quoted(row["hold"]))
