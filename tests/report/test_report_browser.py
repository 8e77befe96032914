"""Finding and opening links."""

from itertools import groupby
from operator import itemgetter

import pytest
from playwright.sync_api import expect

import flapcast
from flapcast.publish.report import link_data
from flapcast.publish.report import page as report

PHONE = {"viewport": {"width": 320, "height": 640}}


def listed(page):
    return page.locator("#links tbody .name")


def all_listed(page):
    while (more := page.locator("#links .more")).is_visible():
        more.click()
    return listed(page).all_text_contents()


def ids(workspace, where):
    tables = "risk JOIN fleet USING (link_id) LEFT JOIN recommendations USING (link_id)"
    return set(flapcast.query(workspace.root, f"SELECT link_id FROM {tables} WHERE {where}")[:, 0])


@pytest.mark.parametrize(
    ("control", "value", "where"),
    [
        ("Status", "down", "status = 'down'"),
        ("Cause", "fiber", "cause = 'fiber'"),
        ("Advice", "quarantine", "action = 'quarantine'"),
        ("Advice", "held back", "held_by IS NOT NULL"),
        ("Rack", "core01", "'core01' IN (rack, z_rack)"),
    ],
)
def test_a_filter_gives_what_sql_does_and_is_kept_in_the_address(
    visit, troubled_fleet, control, value, where
):
    page = visit(troubled_fleet)
    page.get_by_label(control, exact=True).select_option(label=value)
    page.reload()
    expect(page.get_by_label(control, exact=True).locator("option:checked")).to_have_text(value)
    assert set(all_listed(page)) == ids(troubled_fleet, where) != set()


def test_a_hostile_pod_filters_like_any_other(visit, troubled_fleet):
    page = visit(troubled_fleet)
    page.get_by_label("Pod").select_option(index=1)
    page.reload()
    expect(page.locator("output")).to_have_text("128 of 129 links")


def test_search_finds_a_cause_and_not_a_repair_of_that_name(visit, troubled_fleet):
    assert ids(troubled_fleet, "repair = 'replace_fiber' AND cause != 'fiber'")
    page = visit(troubled_fleet)
    page.get_by_role("searchbox").fill("Fiber")
    assert set(all_listed(page)) == ids(troubled_fleet, "cause = 'fiber'")


def test_search_finds_a_ticket_a_rack_a_serial_and_two_ends(visit, troubled_fleet):
    ticket = flapcast.table(troubled_fleet.root, "tickets").row(0, named=True)
    module = flapcast.table(troubled_fleet.root, "module_history").filter(
        "fitted", vendor="Corvane"
    )
    page = visit(troubled_fleet)
    for typed, found in (
        (ticket["ticket_key"], ticket["link_ids"]),
        ("rack02", ids(troubled_fleet, "rack = 'rack02'")),
        (module["serial"][0], [module["link_id"][0]]),
        ("GPU001:  leaf03:", ["link-0005"]),
    ):
        page.get_by_role("searchbox").fill(typed)
        assert set(all_listed(page)) == set(found)


def test_controls_and_table_agree_after_leaving_and_coming_back(visit, troubled_fleet):
    page = visit(troubled_fleet)
    page.locator(".tile", has_text="at risk").click()
    page.get_by_role("searchbox").fill("gpu")
    before = listed(page).all_text_contents()
    page.goto("about:blank")
    page.go_back()
    expect(listed(page)).to_have_text(before)
    expect(page.get_by_role("searchbox")).to_have_value("gpu")
    expect(page.get_by_label("Status")).to_have_value("at_risk")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("output")).to_have_text("129 of 129 links")


def test_an_address_may_name_a_rack_that_this_night_lacks(visit, troubled_fleet):
    page = visit(troubled_fleet, "#rack=gone&sort=nonsense")
    expect(page.get_by_label("Rack")).to_have_value("gone")
    expect(page.get_by_text("No link matches.")).to_be_visible()


def test_within_a_cause_the_worst_comes_first_whatever_was_sorted_before(visit, troubled_fleet):
    risk = flapcast.table(troubled_fleet.root, "risk").drop_nulls("cause")
    page = visit(troubled_fleet)
    for header, first in (("Link", "link-0001"), ("Link", "mute")):
        page.locator("#links th", has_text=header).click()
        expect(listed(page).first).to_have_text(first)
    page.locator("#links th", has_text="Cause").click()
    facts = {link: (cause, p) for link, cause, p in risk["link_id", "cause", "p_flap_7d"].rows()}
    shown = [facts[link] for link in all_listed(page)[: len(facts)]]
    runs = [[p for _, p in run] for _, run in groupby(shown, itemgetter(0))]
    assert len(runs) == risk["cause"].n_unique()
    assert runs == [sorted(run, reverse=True) for run in runs]


def test_a_story_has_an_address_and_back_closes_it(visit, troubled_fleet):
    page = visit(troubled_fleet, "#status=down")
    name = listed(page).first.inner_text()
    listed(page).first.click()
    expect(page.get_by_role("dialog")).to_contain_text(name)
    pasted = visit(troubled_fleet, "#" + page.url.partition("#")[2])
    page.reload()
    for each in (page, pasted):
        expect(each.get_by_role("dialog").get_by_role("heading").first).to_contain_text(name)
        each.go_back()
        expect(each.get_by_role("dialog")).to_have_count(0)
        assert each.url.endswith("report.html#status=down")
    page.go_forward()
    expect(page.get_by_role("dialog")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page).to_have_url(pasted.url)


def test_an_address_works_on_a_night_when_its_link_is_ok_or_gone(visit, troubled_fleet):
    sound = min(ids(troubled_fleet, "status = 'ok' AND action IS NULL"))
    story = visit(troubled_fleet, f"#link={sound}").get_by_role("dialog")
    expect(story.get_by_role("heading")).to_have_text(f"{sound} ok")
    expect(story).to_contain_text("Risk in 7 days")
    expect(visit(troubled_fleet, "#link=gone").get_by_role("dialog")).to_contain_text(
        "no such link"
    )


def test_every_link_that_is_not_ok_opens_to_its_own_story(
    visit, troubled_fleet, tmp_path, monkeypatch
):
    monkeypatch.setattr(link_data, "_STORIES_A_PACK", 4)
    report.write_report(troubled_fleet, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    for link in flapcast.query(troubled_fleet.root, "FROM risk WHERE status != 'ok'").to_dicts():
        page.evaluate("link => location.hash = new URLSearchParams({link})", link["link_id"])
        expect(page.locator(".story .note").first).to_contain_text(
            f"A {link['a_device']}:{link['a_port']} ·"
        )


def test_beyond_its_bounds_the_page_says_what_it_leaves_out(
    visit, troubled_fleet, tmp_path, monkeypatch
):
    monkeypatch.setattr(report, "LISTED_LINKS", 10)
    monkeypatch.setattr(link_data, "STORY_LINKS", 3)
    report.write_report(troubled_fleet, tmp_path / "report.html")
    page = visit(tmp_path / "report.html")
    expect(page.locator("#links")).to_contain_text("the 10 worst of 129 links")
    items = page.locator("#to-do li").count()
    expect(page.locator("#to-do h2")).to_have_text(f"Do today {items}")
    listed(page).last.click()
    expect(page.get_by_role("dialog")).to_contain_text("flapcast show gives its readings")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_story_draws_both_directions(visit, demo_fleet, scheme):
    page = visit(demo_fleet, color_scheme=scheme)
    listed(page).first.click()
    charts = page.locator(".story figure")
    expect(charts).to_have_count(2)
    ink = page.evaluate("getComputedStyle(document.body).color")
    for title in ("Pre-FEC BER", "Rx power", "Tx power", "bias rise", "Flaps a day"):
        expect(charts.first.locator("text", has_text=title)).to_have_css("fill", ink)
    assert charts.first.locator(".readings").count() >= 13
    assert "NaN" not in charts.first.inner_html() + charts.last.inner_html()


def test_a_reading_is_drawn_at_its_height(visit, night, tmp_path):
    """It falls to the alarm's level, past a day without a reading."""
    levels = {1: 0, 2: 0, 4: -3, 5: -5.9}
    rows = [f"2026-03-0{day},sw,e1,1,{rx}" for day, rx in levels.items()]
    (tmp_path / "o.csv").write_text("\n".join(["ts,device,port,lane,rx_power_dbm", *rows]))
    (tmp_path / "e.csv").write_text("ts,device,port,state\n2026-03-05,sw,e1,down")
    page = visit(night(tmp_path, *tmp_path.glob("*.csv")), "#link=sw:e1")
    before, after = page.locator(".readings").get_attribute("d").split("M")[1:]
    [top], (middle, end) = {p.split(",")[1] for p in before.split("L")}, after.split("L")
    assert page.locator("path.alarm").get_attribute("d").endswith("," + end.split(",")[1])
    heights = float(top), float(middle.split(",")[1]), float(end.split(",")[1])
    assert (heights[1] - heights[0]) / (heights[2] - heights[0]) == pytest.approx(3 / 5.9, abs=0.01)


def test_focus_stays_in_a_story_and_returns_to_its_link(visit, troubled_fleet):
    page = visit(troubled_fleet)
    listed(page).first.click()
    expect(page.get_by_role("dialog")).to_be_visible()
    for key in ["Tab"] * 8 + ["Shift+Tab"] * 8:
        page.keyboard.press(key)
        assert page.evaluate("document.activeElement.closest('dialog') !== null")
    page.get_by_role("button", name="Close").click()
    expect(listed(page).first).to_be_focused()


@pytest.mark.parametrize(
    ("section", "entry", "first"), [("#links", "tbody tr", 15), ("#to-do", "li", 5)]
)
def test_show_more_moves_focus_to_the_first_new_row(visit, troubled_fleet, section, entry, first):
    page = visit(troubled_fleet)
    page.locator(f"{section} .more").press("Enter")
    new = page.locator(f"{section} {entry}").nth(first).locator("a").first
    expect(new).to_be_focused()
    expect(new).to_be_in_viewport()


def test_a_phone_shows_cause_advice_a_count_and_no_match(visit, troubled_fleet):
    page = visit(troubled_fleet, "#cause=fiber", **PHONE)
    cells = page.locator("#links tbody tr").first.locator("td")
    expect(cells.nth(4)).to_contain_text("fiber", use_inner_text=True)
    assert cells.nth(4).is_visible()
    assert cells.nth(5).is_visible()
    page.get_by_role("searchbox").fill("no such thing")
    for words in ("0 of 129 links", "No link matches.", "No work matches."):
        expect(page.get_by_text(words)).to_be_visible()


@pytest.mark.parametrize("address", ["", "#link=link-0017"])
def test_a_phone_has_large_tap_targets(visit, troubled_fleet, address):
    page = visit(troubled_fleet, address, **PHONE)
    page.wait_for_selector("dialog[open]" if address else "#links .name")
    small = page.locator("a, button, select, input, summary").evaluate_all(
        """all => all.filter(each => each.checkVisibility()
            && Math.min(each.offsetWidth, each.offsetHeight) < 44).map(each => each.outerHTML)"""
    )
    assert small == []
