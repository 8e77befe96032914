"""The report of a large simulated fleet, in Chromium: `python -m benchmarks.report FOLDER`.

Times in the browser run until the next frame is drawn, and are medians.
"""

import shutil
import time
from collections.abc import Callable, Iterator
from datetime import date
from pathlib import Path
from statistics import median

import click
from playwright.sync_api import Browser, Page, sync_playwright

import flapcast
from benchmarks.inputs import once
from flapcast.cli.output import print_rows
from flapcast.pipeline.writing import ingest_and_log
from flapcast.publish.report.page import write_report
from flapcast.simulate.files import write_parquet
from flapcast.simulate.fleet import Fleet
from flapcast.sources.reader import ReadOptions
from flapcast.storage.workspace import Workspace

_SEED, _DAYS = 1000, 42
_FAULT_SCALE, _SETTINGS = 0.19, "[model]\nwatch_p = 0.14"
"""With these, about one link in twenty is not ok."""
_TIMED = """async ([selector, value]) => {
    const [control, start] = [document.querySelector(selector), performance.now()];
    if (value === null) control.click();
    else Object.assign(control, {value}).dispatchEvent(new Event("input", {bubbles: true}));
    while (control.matches("a") && !document.querySelector("dialog[open]"))
        await new Promise(requestAnimationFrame);
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return performance.now() - start;
}"""
_STEPS = {
    "Filter by status": ("[name=status]", "watch"),
    "Filter by cause": ("[name=cause]", "fiber"),
    "Filter by rack": ("[name=rack]", "net07"),
    "Search for a serial": ("[name=q]", "ax24001"),
    "Sort by cause": ("[data-sort=cause]", None),
    "Sort by link": ("[data-sort=id]", None),
    "Open a story": ("#links .name", None),
}


def scored_fleet(folder: Path, links: int) -> Workspace:
    """Six weeks at one sample a day, whose rollups are as large as hourly ones."""

    def make(into: Path) -> None:
        start, day = date(2025, 4, 20), into / "day"
        fleet = Fleet(_SEED, links, start=start, samples_per_day=1, fault_scale=_FAULT_SCALE)
        day.mkdir()
        write_parquet([fleet.inventory()], day / "links.parquet")
        for _ in range(_DAYS):
            for name, rows in fleet.step().items():
                write_parquet([rows], day / f"{name}.parquet")
            assert not ingest_and_log(Workspace(into), [day], ReadOptions())
            for file in day.iterdir():
                file.unlink()
        (into / "flapcast.toml").write_text(_SETTINGS)
        flapcast.run(into)

    return Workspace(once(folder / f"report-{links}-links", make))


def rows(workspace: Workspace, browser: Browser, repeats: int) -> Iterator[tuple[str, str]]:
    report, start = workspace.root / "report.html", time.perf_counter()
    write_report(workspace, report)
    yield "Written in", f"{time.perf_counter() - start:.1f} s"
    statuses = flapcast.table(workspace.root, "risk")["status"]
    yield "Links not ok", f"{(statuses != 'ok').sum():,} of {len(statuses):,}"
    yield "Size", f"{report.stat().st_size / 1e6:.1f} MB"

    def on_fresh_pages(measure: Callable[[Page], float]) -> str:
        times = []
        for _ in range(repeats):
            with browser.new_context() as context:
                (page := context.new_page()).goto(report.as_uri())
                page.wait_for_selector("#links .name")
                times.append(measure(page))
        return f"{median(times):,.0f} ms"

    yield "Usable after", on_fresh_pages(lambda page: page.evaluate("performance.now()"))
    for name, step in _STEPS.items():
        yield name, on_fresh_pages(lambda page, step=step: page.evaluate(_TIMED, step))


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--links", default=100_000)
@click.option("--repeats", default=5)
def main(folder: Path, links: int, repeats: int) -> None:
    workspace = scored_fleet(folder.resolve(), links)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        print_rows(("measure", "result"), list(rows(workspace, browser, repeats)), "table")


if __name__ == "__main__":
    main()
