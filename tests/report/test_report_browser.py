import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import flapcast

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture
def visit(browser, report_of):
    """Open a workspace's report. Any request, error or dialog then fails the test."""
    faults = []

    def open_report(workspace, **device):
        url = report_of(workspace).as_uri()
        page = browser.new_page(offline=True, **device)
        page.on("request", lambda request: request.url == url or faults.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.goto(url)
        return page

    yield open_report
    for context in browser.contexts:
        context.close()
    assert faults == []


def listed(page):
    return page.locator("#links tbody tr:visible .name")


def test_search_and_status_narrow_the_table(visit, demo_fleet):
    risk = flapcast.table(demo_fleet.root, "risk")
    page = visit(demo_fleet)
    page.get_by_role("searchbox").fill("GPU001:  leaf03:")
    expect(listed(page)).to_have_text(["link-0005"])
    page.get_by_role("searchbox").fill("no such thing")
    expect(page.locator("output")).to_have_text("0 of 24")
    page.locator(".tile[data-status=at_risk]").click()
    expect(listed(page)).to_have_text(risk.filter(status="at_risk")["link_id"].to_list())


def test_columns_sort_both_ways(visit, demo_fleet):
    by_risk = flapcast.table(demo_fleet.root, "risk")["link_id"]
    page = visit(demo_fleet)
    for header, first in (("Link", "link-0001"), ("Link", "link-0024"), ("7-day risk", by_risk[0])):
        page.locator("#links th", has_text=header).click()
        expect(listed(page).first).to_have_text(first)
    page.get_by_role("button", name="Show more").click()
    expect(listed(page)).to_have_count(24)


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_link_opens_to_its_charts_and_fits_the_screen(visit, demo_fleet, width, scheme):
    page = visit(demo_fleet, viewport={"width": width, "height": 800}, color_scheme=scheme)
    name = listed(page).first.inner_text()
    listed(page).first.click()
    story = page.locator(".story:visible")
    expect(story.get_by_role("heading").first).to_contain_text(name)
    expect(story.locator("figure svg")).to_have_count(2)
    for title in ("Pre-FEC BER", "Rx power", "Tx power", "bias rise", "Flaps a day"):
        expect(story.locator("figure text", has_text=title).first).to_be_visible()
    ink = page.evaluate("getComputedStyle(document.body).color")
    expect(story.locator("figure text", has_text="Flaps a day").first).to_have_css("fill", ink)
    for part in (page.locator("html"), story):
        assert part.evaluate("part => part.scrollWidth <= part.clientWidth")
    page.keyboard.press("Escape")
    expect(story).to_have_count(0)


def test_without_scripts_every_row_shows_and_stories_open(visit, demo_fleet):
    page = visit(demo_fleet, java_script_enabled=False)
    expect(listed(page)).to_have_count(24)
    listed(page).first.click()
    expect(page.locator(".story:visible figure")).to_have_count(2)


def test_a_device_named_like_a_script_is_text(visit, logged_fleet):
    page = visit(logged_fleet)
    page.get_by_role("searchbox").fill("<script>alert")
    listed(page).click()
    expect(page.locator(".story:visible")).to_contain_text("<script>alert(1)</script>:Ethernet1/1")
    expect(page.locator("script")).to_have_count(1)
