"""Each page in a real browser: it fits, is accessible, and keeps hostile names as text."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from click.testing import CliRunner

import flapcast
from flapcast.cli.main import flapcast as group
from tests.report.conftest import HOSTILE

PAGES = ("report", "story", "punch list", "module", "part")


@pytest.fixture(scope="module")
def pages(troubled_fleet, report_of, tmp_path_factory):
    def written(*arguments):
        folder = tmp_path_factory.mktemp("page")
        CliRunner().invoke(group, [*arguments, "--to", str(folder), "-w", str(troubled_fleet.root)])
        [page] = folder.glob("*.html")
        return page, ""

    modules = flapcast.table(troubled_fleet.root, "module_history").drop_nulls("removed_ts")
    module = modules.filter(vendor=f"Auralux{HOSTILE}").sort("last_episodes").row(-1, named=True)
    return {
        "report": (report_of(troubled_fleet), ""),
        "story": (report_of(troubled_fleet), "#link=link-0017"),
        "punch list": written("accept", "--pod", f"pod1{HOSTILE}"),
        "module": written("rma", module["serial"]),
        "part": written("rma", "--part", module["part_number"]),
    }


def test_the_report_is_of_a_fleet_with_every_trouble(visit, troubled_fleet):
    risk = flapcast.table(troubled_fleet.root, "risk")
    assert set(risk["status"]) == {"down", "at_risk", "watch", "unknown", "ok"}
    assert risk["quarantined"].any()
    alerts = " ".join(visit(troubled_fleet).get_by_role("alert").all_inner_texts())
    assert "Stale data" in alerts
    assert "failed quality check" in alerts


@pytest.mark.parametrize(("width", "scheme"), [(320, "light"), (1440, "light"), (1440, "dark")])
@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_and_is_accessible(visit, pages, name, width, scheme):
    page = visit(*pages[name], viewport={"width": width, "height": 800}, color_scheme=scheme)
    shown = page.wait_for_selector("dialog[open]" if name == "story" else "body")
    page.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    for part in (page.locator("html"), shown):
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")
    assert HOSTILE in shown.inner_text()
    assert page.locator("img").count() == 0
    serious = [
        (each["id"], each["nodes"][0]["html"], each["nodes"][0]["failureSummary"])
        for each in Axe().run(page).response["violations"]
        if each["impact"] in ("serious", "critical")
    ]
    assert serious == []
