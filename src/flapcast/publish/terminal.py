"""A link's story on a terminal."""

from collections.abc import Iterator, Sequence
from shlex import join

from rich.console import Console
from rich.table import Table
from rich.text import Text

from flapcast.enums import Status
from flapcast.publish import wording
from flapcast.publish.sparklines import other_sparklines, sparklines
from flapcast.publish.story import Story
from flapcast.queries.results import Row
from flapcast.text import counted, for_terminal

_MOST_EVENTS = 15
_MOST_SIGNALS = 16
_STYLES = {Status.DOWN: "bold red", Status.AT_RISK: "bold red", Status.WATCH: "bold yellow"}


def print_story(story: Story, simulated: bool) -> None:
    console = wide_console()
    status = story.link["status"]
    heading = Text.assemble(
        (for_terminal(story.link["link_id"]), "bold"),
        (f"  {wording.words(status)}", _STYLES.get(status, "bold")),
        ", quarantined" if story.link["quarantined"] else "",
        f"  as of {story.as_of}{', simulated' if simulated else ''}",
    )
    console.print(heading)
    print_grid(console, list(_verdict(story)))
    span = f"{story.since} to {story.until}"
    print_grid(console, list(sparklines(story)), ("Signal", span, "was", "now"))
    if others := list(other_sparklines(story)):
        print_grid(console, others[:_MOST_SIGNALS], ("Other signals", span, "was", "now"))
        if rest := others[_MOST_SIGNALS:]:
            console.print(
                f"{len(rest):,} more moved less; --output json gives all", highlight=False
            )
    if story.history:
        print_grid(console, list(_history(story)), ("History, UTC", ""))
    console.print()


def print_removed_module(places: list[Row], simulated: bool) -> None:
    """`places` are its rows of `module_history`, the last first."""
    console, last = wide_console(), places[0]
    serial = for_terminal(last["serial"])
    console.print(Text.assemble((serial, "bold"), ("  removed", "bold"), ", simulated" * simulated))
    forecasts = {
        "last_bias_rise_pct": "bias had risen {:z.1f}%",
        "last_days_to_eol": "{:,.0f} days to its laser's end of life",
        "last_days_to_limit": "{:,.0f} days to its BER limit",
    }
    facts = {
        "Module": wording.module(last),
        "Removed": last["removed_ts"] and f"{last['removed_ts']:%Y-%m-%d %H:%M} UTC",
        "Reason": wording.words(last["removal_reason"]),
        "Note": last["removal_note"],
        "Cause": wording.cause(last["last_cause"]),
        "Why": last["last_reasons"],
        "Forecast": ", ".join(
            say.format(last[n]) for n, say in forecasts.items() if last[n] is not None
        ),
        "Places": "\n".join(
            f"{each['device']}:{each['port']} ({each['link_id']}), "
            f"{each['first_ts']:%F} to {each['last_ts']:%F}"
            for each in places
        ),
        "Evidence": join(["flapcast", "rma", last["serial"]]),
    }
    print_grid(console, [(label, text) for label, text in facts.items() if text])


def wide_console() -> Console:
    return Console(width=None if Console().is_terminal else 200)


def print_grid(console: Console, rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> None:
    grid = Table.grid(padding=(0, 2))
    for _ in rows[0]:
        grid.add_column(overflow="fold")
    if header:
        grid.add_row(*header, style="bold")
    for row in rows:
        grid.add_row(*(Text(for_terminal(cell)) for cell in row))
    with console.capture() as padded:
        console.print("", grid)
    for line in padded.get().splitlines():
        print(line.rstrip())


def _verdict(story: Story) -> Iterator[tuple[str, str]]:
    link = story.link
    for side in story.sides:
        module = story.module(side)
        yield f"{side.upper()} end", f"{story.end(side)}  {wording.module(module)}"
        if module and module["warning"]:
            yield "Warning", module["warning"]
    risks = (f"{wording.percent(link[f'p_flap_{n}d'])} in {counted(n, 'day')}" for n in (1, 7, 30))
    yield "Risk", f"{', '.join(risks)} (rank {link['rank']:,}, {link['basis']})"
    facts = {
        "Cause": wording.cause(link["cause"]),
        "Suspect": wording.suspect(link),
        "Why": "\n".join(link["evidence"] or ()),
        "Outlook": "\n".join(wording.outlook(story)),
        "Advice": "\n".join(filter(None, _advice(link))),
        "Because": "\n".join(link["advice_findings"] or ()),
        "Jobs": wording.killed_jobs(story),
        "Ticket": link["ticket_key"] or link["no_ticket"],
        "Last seen": link["last_seen_ts"] and f"{link['last_seen_ts']:%Y-%m-%d %H:%M} UTC",
    }
    yield from ((label, text) for label, text in facts.items() if text)


def _advice(link: Row) -> list[str | None]:
    if not link["step"]:  # An earlier release published it, or there is no advice.
        return [link["action"] and link["action"].capitalize()]
    return [
        f"{link['step']}: {link['instruction']}",
        link["move_jobs"] and f"Move jobs first: {link['move_jobs']}",
        link["to_do"] and f"At {wording.work_place(link)}",
        link["due"],
        link["clearance"],
        *(link["hold_notes"] or ()),
    ]


def _history(story: Story) -> Iterator[tuple[str, str]]:
    if (earlier := len(story.history) - _MOST_EVENTS) > 0:
        yield "...", f"{earlier:,} earlier; --output json gives all"
    for event in story.history[-_MOST_EVENTS:]:
        yield f"{event['ts']:%Y-%m-%d %H:%M:%S}", wording.event(event)
