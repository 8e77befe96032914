"""A link's story on a terminal."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from rich.console import Console
from rich.table import Table
from rich.text import Text

from flapcast.queries import wording
from flapcast.queries.series import SIGNALS, scaled
from flapcast.queries.story import Story
from flapcast.text import counted, for_terminal

_BLOCKS = "▁▂▃▄▅▆▇█"
_MOST_BLOCKS = 30
_MOST_EVENTS = 15
# The least change that fills a sparkline's height, so that a healthy lane's noise stays flat.
_SPANS = {"ber": 3, "rx_dbm": 3, "tx_dbm": 3, "bias_rise_pct": 10, "temperature_c": 15}
_STYLES = {"down": "bold red", "at_risk": "bold red", "watch": "bold yellow"}


def print_story(story: Story, simulated: bool) -> None:
    console = Console(width=None if Console().is_terminal else 200)
    status = story.link["status"]
    console.print(
        Text.assemble(
            (for_terminal(story.link["link_id"]), "bold"),
            (f"  {wording.words(status)}", _STYLES.get(status, "bold")),
            ", quarantined" if story.link["quarantined"] else "",
            f"  as of {story.as_of}{', simulated' if simulated else ''}",
        )
    )
    _print_grid(console, list(_verdict(story)))
    span = f"{story.since} to {story.until}"
    _print_grid(console, list(_signals(story)), ("Worst lanes", span, "was", "now"))
    if story.happenings:
        _print_grid(console, list(_history(story)), ("History, UTC", ""))
    console.print()


def _print_grid(
    console: Console, rows: Sequence[Sequence[str]], header: Sequence[str] = ()
) -> None:
    grid = Table.grid(padding=(0, 2))
    for _ in rows[0]:
        grid.add_column(overflow="fold")
    if header:
        grid.add_row(*header, style="bold")
    for row in rows:
        grid.add_row(*(Text(for_terminal(cell)) for cell in row))
    console.print("", grid)


def _verdict(story: Story) -> Iterator[tuple[str, str]]:
    link = story.link
    for side in story.sides:
        yield f"{side.upper()} end", f"{story.end(side)}  {wording.module(story.module(side))}"
    risks = (
        f"{wording.percent(link[f'p_flap_{days}d'])} in {counted(days, 'day')}"
        for days in (1, 7, 30)
    )
    yield "Risk", f"{', '.join(risks)} (rank {link['rank']:,}, {link['basis']})"
    facts = {
        "Cause": wording.words(link["cause"]),
        "Why": "\n".join(wording.reasons(link["reasons"])),
        "Outlook": "\n".join(wording.outlook(story)),
        "Advice": "\n".join(wording.advice(link)),
        "Ticket": link["ticket_key"],
        "Last seen": link["last_seen_ts"] and f"{link['last_seen_ts']:%Y-%m-%d %H:%M} UTC",
    }
    yield from ((label, text) for label, text in facts.items() if text)


def _signals(story: Story) -> Iterator[tuple[str, str, str, str]]:
    for signal, name in SIGNALS.items():
        for side in story.sides:
            if not (lanes := story.lanes(signal, side)):
                continue
            worst = max(lanes, key=lambda series: series.worsening)
            values = {day: scaled(signal, value) for day, value in worst.values.items()}
            yield (
                f"{name} {worst.place}",
                _sparkline(story, values, _SPANS[signal]),
                *(wording.reading(value, signal) for value in (worst.before, worst.now)),
            )
    if len(risks := list(story.risks.values())) > 1:
        was, now = wording.percent(risks[0]), wording.percent(risks[-1])
        yield "7-day risk", _sparkline(story, story.risks, 1, floor=0), was, now
    flaps = Counter(row["ts"].date() for row in story.happenings if row["kind"] == "flap")
    yield "Flaps", _sparkline(story, flaps, 1, floor=0), "", f"{flaps.total():,} in all"


def _sparkline(
    story: Story, values: Mapping[date, float], span: float, floor: float | None = None
) -> str:
    """A block for each day, or for the highest of several days; a dot where there is no value."""
    days = (story.until - story.since).days + 1
    step = math.ceil(days / _MOST_BLOCKS)
    low = min(values.values()) if floor is None else floor
    span = max(span, max(values.values(), default=low) - low)
    blocks = ["·"] * math.ceil(days / step)
    for day, value in sorted(values.items(), key=lambda item: item[1]):
        if day >= story.since:
            place = min((day - story.since).days, days - 1) // step
            blocks[place] = _BLOCKS[round((value - low) / span * (len(_BLOCKS) - 1))]
    return "".join(blocks)


def _history(story: Story) -> Iterator[tuple[str, str]]:
    if (earlier := len(story.happenings) - _MOST_EVENTS) > 0:
        yield "...", f"{earlier:,} earlier; --output json gives all"
    for event in story.happenings[-_MOST_EVENTS:]:
        yield f"{event['ts']:%Y-%m-%d %H:%M:%S}", wording.happening(event)
