import logging
import re
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from flapcast.errors import DamageError, UsageError
from flapcast.http import RequestError
from flapcast.pipeline.failures import reporting_failure
from flapcast.pipeline.request import Request
from flapcast.publish.digest.message import Message, Quoted, Section, payload
from flapcast.publish.digest.webhook import VARIABLE, post
from flapcast.quality.gate import check_quality
from flapcast.settings.file import checked_settings
from flapcast.storage.digest_log import already_sent, record_digest
from tests.publish.chat import TOKEN, Chat, fits_slack
from tests.publish.small_fleet import BROKEN_SINK, configure, deliver, flap, run, samples, value

DIGEST = '[monitoring.digest]\nreport_url = "https://noc.example/{as_of}/?a=1&b=2"\n'
HELLO = Message(("Flapcast",), ("Hello",), [])


@pytest.fixture
def chat(monkeypatch):
    with Chat() as chat:
        monkeypatch.setenv(VARIABLE, chat.url)
        yield chat


@pytest.fixture
def no_metrics(monkeypatch):
    """It saves time in tests that read only the chat."""
    monkeypatch.setattr("flapcast.pipeline.writing._show_records", lambda _: None)


@pytest.mark.usefixtures("no_metrics")
def test_a_night_is_told_once_with_what_changed_and_what_to_do(fleet, chat):
    configure(fleet, DIGEST + 'fleet = "east-1"\n' + BROKEN_SINK)
    flap(fleet, "two", 10)
    run(fleet, 11)
    run(fleet, 11)
    [text] = chat.texts
    head, check, to_do, worse, *_, link = text.split("\n\n")
    assert head == "Flapcast, `east-1`: the night of 2025-03-11\n4 links: 2 at risk, 2 ok."
    assert "Stale data" in check
    assert "FLAPCAST_GITEA_TOKEN" in check
    assert re.search(r"Quarantine `one` \(affects 8 GPUs\): `Reseat at \w+:e\d`", to_do)
    assert worse.startswith("**New or worse since 2025-03-10**\n- `two`: at risk, was ok;")
    assert "`one`" not in worse
    assert link == "<https://noc.example/2025-03-11/?a=1&amp;b=2|Open the report>"


def test_a_digest_that_is_refused_is_a_failed_sink_until_a_rerun_sends_it(cli, fleet, chat):
    configure(fleet, "[monitoring.digest]")
    chat.refusal = 404, f"no_service at {chat.url}"
    outcome = cli("run")
    assert (outcome.code, value(fleet, "last_run_failed")) == (4, 1)
    assert samples(fleet, "sink_failed", "sink") == {"digest": 1, "tickets": 0}
    for said in (outcome.err, cli("status", "-o", "csv").out):
        assert "no_service" in said
        assert TOKEN not in said
    chat.refusal = None
    assert (cli("run").code, value(fleet, "last_run_failed")) == (0, 0)
    [text] = chat.texts
    assert text.endswith("2025-03-10/report.html`")


@pytest.mark.usefixtures("no_metrics")
def test_a_failed_gate_is_told_and_so_is_the_night_that_mends_it(cli, fleet, chat, monkeypatch):
    monkeypatch.setattr("flapcast.pipeline.stages.check_quality", check_quality)
    configure(fleet, DIGEST)
    rows = "".join(f"2025-03-10T06:00:00Z,leaf1,e{n},0.00{n + 1}\n" for n in range(40))
    deliver(fleet, "amperes.csv", "ts,device,port,bias_ma\n" + rows)
    assert (cli("run").code, cli("run", "--accept-quality").code) == (3, 0)
    failed, mended = chat.texts
    assert failed.startswith("Flapcast: the night of 2025-03-11 failed")
    assert "bias_ma" in failed
    assert "Published despite 1 failed quality check" in mended


@pytest.mark.usefixtures("no_metrics")
def test_a_crash_is_told_once_but_not_that_of_a_dry_run(cli, fleet, chat, monkeypatch):
    configure(fleet, DIGEST)
    monkeypatch.setattr("flapcast.links.loading.load_history", lambda *_, **__: 1 / 0)
    assert (cli("run", "--dry-run").code, chat.texts) == (1, [])
    chat.refusal = 403, "action_prohibited"
    outcome = cli("run")
    assert (outcome.code, "The channel was not told" in outcome.err) == (1, True)
    chat.refusal = None
    assert (cli("run").code, cli("run").code) == (1, 1)
    [text] = chat.texts
    assert "`ZeroDivisionError: division by zero`" in text


def test_a_lost_state_is_told_once_though_a_flow_reports_the_failure_too(fleet, chat):
    configure(fleet, DIGEST)
    fleet.state_file.unlink()
    with pytest.raises(DamageError), reporting_failure(fleet, Request()):
        run(fleet, 11)
    [text] = chat.texts
    assert "state.sqlite is missing" in text


def test_settings_that_cannot_be_read_are_told(cli, fleet, chat):
    configure(fleet, DIGEST + "[polcy]")
    assert cli("run").code == 2
    [text] = chat.texts
    assert "polcy is not a setting" in text


def test_the_same_day_is_told_again_on_a_later_night(workspace):
    record_digest(workspace, day := date(2025, 3, 1), failed=False)
    assert already_sent(workspace, day, failed=False)
    with workspace.state() as db, db:
        yesterday = datetime.now(UTC) - timedelta(days=1)
        db.execute("UPDATE digests SET sent_ts = ?", [yesterday.isoformat()])
    assert not already_sent(workspace, day, failed=False)


@pytest.mark.parametrize(
    ("refusal", "why"),
    [
        ((400, f'{{"message": "no hook {TOKEN}"}}'), "no hook"),
        ((504, f"Cannot POST \\/services\\/T01\\/B02\\/{TOKEN}"), "HTTP 504"),
        ((302, "Found"), "HTTP 302"),
        ((200, "\n<html>Sign in</html>"), "a web page"),
    ],
)
def test_a_refusal_is_named_without_the_address_and_not_repeated(chat, caplog, refusal, why):
    chat.refusal = refusal
    with caplog.at_level(logging.DEBUG), pytest.raises(RequestError, match=why) as caught:
        post(HELLO, 60)
    assert TOKEN not in str(caught.value) + caplog.text
    assert chat.requests == 1


@pytest.mark.parametrize("address", ["", TOKEN, f"http://127.0.0.1:99999/{TOKEN}"])
def test_a_wrong_address_is_not_shown(monkeypatch, address):
    monkeypatch.setenv(VARIABLE, address)
    with pytest.raises(RequestError, match=f"set {VARIABLE}") as caught:
        post(HELLO, 60)
    assert TOKEN not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["noc.example", "https://noc.example/{day}", "https://a|b>", f"https://me:{TOKEN}@noc/"]
)
def test_a_report_url_that_makes_no_link_is_refused(url):
    with pytest.raises(UsageError, match="report_url") as caught:
        checked_settings({"monitoring": {"digest": {"report_url": url}}}, "flapcast.toml")
    assert TOKEN not in str(caught.value)


MARKUP = ["<!channel>", "<@U01>", "@here", "<http://x.example|y>", "[y](http://x.example)", "`"]
MARKUP += ["```", "*", "**", "_", "~town", "\n", "\n\n# ", "\\", "&lt;", ":fire:", " ", "\udcff"]
NAMES = st.lists(st.sampled_from(MARKUP) | st.text(max_size=3), max_size=6).map("".join)


@settings(derandomize=True, deadline=None, max_examples=80)
@given(NAMES, NAMES)
@example("", "`")
def test_names_stay_text(one, other):
    line = ("Repair ", Quoted(one), ": ", Quoted(other))
    sent = payload(HELLO._replace(sections=[Section("Do", [line])]))
    inlines = [token for token in MarkdownIt().parse(sent["text"]) if token.type == "inline"]
    assert len(inlines) == 3
    kinds = [child.type for child in inlines[-1].children]
    assert kinds == ["text", "code_inline", "text", "code_inline"]
    texts = [block["text"] for block in sent["blocks"]]
    assert [text["text"] for text in texts if text["type"] != "plain_text"] == ["*Do*"]
    assert not re.search("[<>@\udcff]", sent["text"] + "".join(text["text"] for text in texts))


@pytest.mark.parametrize("name", ["leaf1:e1", "x" * 100, "&" * 9000, "😀" * 9000], ids=len)
def test_any_night_fits_and_says_what_was_cut(name):
    sections = [Section(f"Part {n}", [(Quoted(name), ": ", Quoted(name))] * 2000) for n in range(5)]
    sent = payload(HELLO._replace(sections=sections, report_url="https://noc.example/" + "&" * 280))
    assert fits_slack(sent)
    cut = [int(n.replace(",", "")) for n in re.findall(r"and ([\d,]+) more", sent["text"])]
    assert sum(cut) + sent["text"].count("\n- `") == 10_000
    assert sent["text"].endswith("|Open the report>")
