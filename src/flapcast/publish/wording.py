"""Codes and figures in the words that the report and the terminal share."""

from operator import itemgetter

from flapcast.enums import Cause
from flapcast.policy.instructions import NOT_KNOWN
from flapcast.publish.story import Story
from flapcast.queries.results import Row
from flapcast.tables.inputs import NO_LIGHT_DBM
from flapcast.text import DURATION_UNITS, counted

_WORDS = {
    "at_risk": "at risk",
    "replace_module": "replace the module",
    "replace_fiber": "replace the fiber",
    "module_removed": "module pulled",
    "admin": "shut by command",
    "module": "the module is at fault",
    "cannot_tell": "cannot tell",
    "not_module": "not the module",
    "no_fault_found": "no fault found",
    "module_fault": "a fault in the module",
    "link_fault": "a fault on its link",
    "no_fault": "no fault showed",
}
_DONE = {
    "clean": "cleaned",
    "reseat": "reseated",
    "replace_module": "module replaced",
    "replace_fiber": "fiber replaced",
    "quarantine": "quarantined",
    "release": "released",
    "snooze": "snoozed",
    "retire": "retired",
    "new_module": "new module seen",
}
_FORMATS = {
    "ber": "{:.1e}",
    "rx_dbm": "{:z.1f} dBm",
    "tx_dbm": "{:z.1f} dBm",
    "bias_ma": "{:.1f} mA",
    "bias_rise_pct": "{:+z.1f}%",
    "temperature_c": "{:z.0f} °C",
}


def words(code: str | None) -> str:
    return _WORDS.get(code, code) if code else ""


def cause(code: str | None) -> str:
    return Cause(code).label if code else ""


def warning(kind: str) -> str:
    return kind.replace("_", " ")


def percent(share: float) -> str:
    """Never rounded to an impossibility or a certainty."""
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.99 < share < 1:
        return ">99%"
    return f"{share:.1%}" if 0 < share < 0.0995 else f"{share:.0%}"


def roughly(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.0f}"


def reading(value: float, signal: str) -> str:
    if signal == "ber" and not value:
        return "no errors"
    if signal.endswith("_dbm") and value <= NO_LIGHT_DBM:
        return "no light"
    return _FORMATS[signal].format(value).replace("e-0", "e-")


def duration(seconds: float) -> str:
    for unit, size_s in DURATION_UNITS:
        if seconds >= 2 * size_s:
            return f"{seconds / size_s:,.0f} {unit}"
    return f"{seconds:.3g} s"


def suspect(link: Row) -> str:
    if not link["suspect_device"]:
        return ""
    port = ":".join(filter(None, (link["suspect_device"], link["suspect_port"])))
    return f"{port} lane {link['suspect_lane']}" if link["suspect_lane"] else port


def module(row: Row | None) -> str:
    """A module, or a cohort of them."""
    if not row:
        return ""
    firmware = row["firmware"] and f"firmware {row['firmware']}"
    lot = row.get("date_code") and f"date code {row['date_code']}"
    parts = row.get("serial"), row["vendor"], row["part_number"], firmware, lot
    return ", ".join(filter(None, parts))


def ticket(item: Row) -> str:
    """A work item's ticket, or why it has none."""
    if not item["ticket_key"]:
        return item["no_ticket"] or ""
    state = f"which is {item['ticket_state']}" * (item["ticket_state"] not in (None, "open"))
    tracker = item["external_id"] and f"{item['external_id']} in the tracker"
    return ", ".join(filter(None, (f"Ticket {item['ticket_key']}", tracker, state)))


def work_place(item: Row) -> str:
    return f"{item['work_device']}:{item['work_port']}, rack {item['work_rack'] or NOT_KNOWN}"


def outlook(story: Story) -> list[str]:
    """The first BER series to reach its limit, and the first laser to wear out, if still ahead."""
    lines = []
    for what, forecasts, column in (
        ("BER reaches its limit", story.ber_forecasts, "days_to_limit"),
        ("the laser reaches end of life", story.laser_forecasts, "days_to_eol"),
    ):
        if crossing := [row for row in forecasts if row[column] is not None]:
            if (first := min(crossing, key=itemgetter(column)))[column] < 1:
                continue
            lane = f" lane {first['lane']}" if first["lane"] else ""
            lines.append(f"{what} {_countdown(first, column)}: {story.end(first['side'])}{lane}")
    return lines


def killed_jobs(story: Story) -> str:
    if not story.killed_jobs:
        return ""
    lost = sum(job["gpu_hours_lost"] for job in story.killed_jobs)
    return f"Probably killed {counted(len(story.killed_jobs), 'job')}: {lost:,.0f} GPU-hours lost"


def event(event: Row) -> str:
    if event["kind"] == "killed_job":
        job = f"job {event['job_id']} on {counted(event['gpus'], 'GPU')}"
        return f"{job} ended, {percent(event['probability'])} likely by this link"
    if event["kind"] in _DONE:
        note = f" ({event['note']})" if event["note"] else ""
        return f"{_DONE[event['kind']]} at {event['device']}:{event['port']}{note}"
    what = f"planned outage ({words(event['note'])})" if event["kind"] == "planned" else "flap"
    if event["note"] == "restart":
        what = "restart of a device"
    if event["open"]:
        return f"{what}, still down"
    if event["duration_s"] is None:
        return f"{what}, {'of unknown length' if event['source'] == 'log' else 'seen by a counter'}"
    return f"{what}, down for {duration(event['duration_s'])}"


def _countdown(forecast: Row, column: str) -> str:
    """A forecast's days to its limit, with the 80% interval."""
    days, low, high = (forecast[column + end] for end in ("", "_low", "_high"))
    span = f"{low or 0:,.0f} " + ("or more" if high is None else f"to {high:,.0f}")
    return f"in {counted(round(days), 'day')} (likely {span})"
