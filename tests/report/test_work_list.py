"""The report as a list to work from."""

import re

import polars as pl
import pytest
from playwright.sync_api import expect

import flapcast


@pytest.fixture(scope="module")
def items(troubled_fleet):
    query = """
        SELECT link_id, work_items.* EXCLUDE (link_id), action, held_by, repair, ticket_key, body,
            a_device, rack, z_rack
        FROM work_items JOIN recommendations USING (link_id) JOIN fleet USING (link_id)
        LEFT JOIN (SELECT ticket_key, body FROM tickets) USING (ticket_key)
    """
    return flapcast.query(troubled_fleet.root, query)


def item_of(page, link_id):
    return page.locator("#to-do li", has=page.get_by_text(link_id, exact=True))


def story_of(visit, workspace, link_id):
    page = visit(workspace)
    page.evaluate("link => location.hash = new URLSearchParams({link})", link_id)
    page.wait_for_selector("dialog[open]")
    return page.get_by_role("dialog")


def test_an_item_says_what_its_ticket_says(items):
    ticketed = items.filter("to_do").drop_nulls("clearance").drop_nulls("body").to_dicts()
    assert {item["clearance"][:2] for item in ticketed} == {"GO", "WA"}
    for item in ticketed:
        assert item["body"].startswith("\n- ".join([item["clearance"], *item["clearance_notes"]]))
        assert item["instruction"].endswith(re.search("What to do\n- (.*)", item["body"])[1])


def test_work_at_the_z_end_names_that_rack_or_none(visit, troubled_fleet, items):
    at_z = items.filter("to_do", pl.col("work_device") != pl.col("a_device"))
    for rows in (at_z.drop_nulls("z_rack"), at_z.filter(pl.col("z_rack").is_null())):
        item = rows.row(0, named=True)
        place = (
            f"at {item['work_device']}:{item['work_port']}, rack {item['z_rack'] or 'not known'}"
        )
        story = story_of(visit, troubled_fleet, item["link_id"])
        expect(story.locator(".advice")).to_contain_text(place)
        expect(story.locator(".advice")).not_to_contain_text(f"rack {item['rack']}")
        expect(item_of(story.page, item["link_id"])).to_contain_text(place)


def test_a_rack_s_list_is_the_work_in_that_rack(visit, troubled_fleet, items):
    page = visit(troubled_fleet, "#rack=net01")
    shown = page.locator("#to-do li:not([hidden]) a").all_text_contents()
    assert set(shown) == set(items.filter("to_do", work_rack="net01")["link_id"])


def test_the_printed_page_has_every_item_with_its_place_and_ticket(visit, troubled_fleet, items):
    page = visit(troubled_fleet)
    page.emulate_media(media="print")
    printed = page.locator("#to-do").inner_text()
    to_do = items.filter("to_do").to_dicts()
    assert len(to_do) > 10
    for item in to_do:
        assert f"{item['link_id']} at {item['work_device']}:{item['work_port']}, rack" in printed
        assert (item["ticket_key"] or item["no_ticket"]) in printed
        assert all(note in printed for note in item["clearance_notes"] or ())
    expect(page.get_by_text("114 more are not printed.")).to_be_visible()


def test_a_printed_story_comes_whole_and_once(visit, troubled_fleet):
    story = story_of(visit, troubled_fleet, "link-0001")
    page = story.page
    page.emulate_media(media="print")
    expect(page.locator("main")).to_be_hidden()
    expect(story.locator(".shortlist li").last).to_be_visible()
    expect(story).to_have_css("position", "absolute")
    assert story.evaluate("story => story.scrollHeight <= story.clientHeight + 1")
    sheets = len(re.findall(rb"/Type /Page\b", page.pdf(height="600px", width="1280px")))
    assert 0 <= sheets - story.bounding_box()["height"] / 600 < 2.5


def test_a_hold_by_the_budget_says_what_uses_it_and_what_to_do(visit, troubled_fleet, items):
    link_id = items.filter(held_by="budget", step="Decide")["link_id"][0]
    story = story_of(visit, troubled_fleet, link_id)
    for part in (story, story.page.locator("#held")):
        expect(part).to_contain_text(re.compile(r"budget is used by gpu00\d \(for link-00"))
        expect(part).to_contain_text("It lifts once enough of these are repaired and released")
        expect(part).to_contain_text("Do not repair it meanwhile")
    expect(item_of(story.page, link_id)).to_contain_text(
        re.compile("Decide.*override the hold.*held by budget.*It lifts", re.DOTALL)
    )


def test_an_item_that_drains_a_host_says_to_move_jobs_first(visit, troubled_fleet, items):
    page = visit(troubled_fleet, "#q=link-0001")
    expect(item_of(page, "link-0001").locator(".first")).to_have_text(
        "Move jobs first: this drains gpu001 (8 GPUs)."
    )
    expect(item_of(page, "link-0001").locator(".first")).to_be_visible()
    assert items.filter(~pl.col("a_device").str.starts_with("gpu"))["move_jobs"].count() == 0


def test_a_watched_link_has_one_instruction_and_a_time(visit, troubled_fleet, items):
    watched = items.filter(step="Watch").drop_nulls("repair").row(0, named=True)
    advice = story_of(visit, troubled_fleet, watched["link_id"]).locator(".advice")
    expect(advice).to_contain_text(re.compile(r"Watch\s+No work is due.\s+A repair falls due"))
    expect(advice).not_to_contain_text(re.compile("Replace|Clean|Reseat"))


def test_an_item_without_a_ticket_says_why(visit, troubled_fleet, items):
    assert items.filter(
        pl.col("ticket_key").is_null() != pl.col("no_ticket").is_not_null()
    ).is_empty()
    waiting = items.filter(pl.col("ticket_key").is_null(), step="Repair")
    story = story_of(visit, troubled_fleet, waiting["link_id"][0])
    expect(story).to_contain_text("max_new_tickets allows 20 a night")


def test_without_scripts_the_whole_list_shows(visit, troubled_fleet, items):
    page = visit(troubled_fleet, java_script_enabled=False)
    expect(page.locator("#to-do a:visible")).to_have_count(items["to_do"].sum())
