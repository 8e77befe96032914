"""One suite for every sink."""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from flapcast.settings import Settings
from flapcast.tickets.outbox import deliver, pending
from flapcast.tickets.sinks import http
from flapcast.tickets.ticket_store import TicketStore
from tests.policy.bench import Bench, clos
from tests.tickets import servers

TRACKERS = [servers.Jira, servers.ServiceNow, servers.Gitea]
trackers_only = pytest.mark.parametrize("server", TRACKERS, indirect=True)
L = "leaf0:u0"


@pytest.fixture(params=[*TRACKERS, servers.Receiver])
def server(request, monkeypatch):
    monkeypatch.setenv(request.param.variable, servers.SECRET)
    with request.param() as running:
        yield running
        running.shutdown()


@pytest.fixture
def waits(monkeypatch):
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def bench(server, waits):
    """A night has opened two tickets, and nothing is sent yet."""
    bench = Bench(clos())
    bench.settings = Settings(tickets={server.name: server.settings()})
    bench.flap(L, "leaf1:u1", times=6)
    bench.night()
    return bench


def send(bench, hours_later=0):
    return deliver(bench.db, bench.settings, lambda: time.time() + 3600 * hours_later)


def assert_in_step(bench, server):
    there = sorted((issue.key, issue.open) for issue in server.issues.values())
    assert there == [(each["ticket_key"], each["state"] == "open") for each in bench.tickets()]
    assert pending(bench.db, bench.settings) == []


def test_tickets_are_filed_once_closed_and_reopened(bench, server):
    assert [line.split()[1] for line in pending(bench.db, bench.settings)] == ["create"] * 2
    for _ in range(2):
        bench.night()
        assert (send(bench), server.writes) == ([], 2)
    bench.wait(12).night()
    assert send(bench) == []
    assert all("Resolved on" in issue.body for issue in server.issues.values())
    assert_in_step(bench, server)
    bench.wait().flap(L, times=6)
    bench.night()
    assert send(bench) == []
    assert ["Reopened on" in issue.body for issue in server.issues.values() if issue.open] == [True]
    assert_in_step(bench, server)


def test_a_short_rate_limit_is_waited_out(bench, server, waits):
    server.faults = [(429, {"Retry-After": "7"})]
    assert (send(bench), waits) == ([], [7])
    assert_in_step(bench, server)


def test_a_long_rate_limit_is_respected_by_later_runs(bench, server):
    server.faults = [(429, {"Retry-After": "3600"})]
    assert "keeps 2 tickets" in send(bench)[0]
    assert (len(send(bench)), server.writes) == (1, 0)
    assert send(bench, hours_later=2) == []
    assert_in_step(bench, server)


@pytest.mark.parametrize("server", [servers.Gitea], indirect=True)
@pytest.mark.parametrize("until", ["1800000000", "9" * 400, "Fri, 31 Dec 2399 23:59:59 GMT"])
def test_a_pause_ends_by_the_next_night_and_says_when(bench, server, until):
    server.faults = [(429, {"Retry-After": until})]
    noon = datetime(2025, 3, 1, 12, tzinfo=UTC).timestamp()
    for now in (noon, noon + 3600):
        (failure,) = deliver(bench.db, bench.settings, lambda now=now: now)
        assert failure.endswith("2 tickets for a run after 2025-03-02 11:00 UTC.")
    assert deliver(bench.db, bench.settings, lambda: noon + 86_400) == []
    assert_in_step(bench, server)


@pytest.mark.parametrize("server", [servers.Gitea], indirect=True)
def test_a_stored_pause_of_years_is_void(bench, server):
    server.faults = [(429, {"Retry-After": "3600"})]
    send(bench)
    bench.db.execute("UPDATE sink_pauses SET until = until + 1e9")
    assert send(bench) == []


@pytest.mark.parametrize("server", [servers.Gitea, servers.Receiver], indirect=True)
@pytest.mark.parametrize(
    ("fault", "timeout_s", "words"),
    [("slow headers", 0.2, "0.2 s"), ("slow body", 0.2, "0.2 s"), ("huge body", 20, "20 MB")],
)
def test_a_reply_without_end_is_given_up(bench, server, fault, timeout_s, words):
    server.faults = [fault]
    hasty = Settings(tickets={server.name: server.settings(), "timeout_s": timeout_s})
    assert words in deliver(bench.db, hasty)[0]
    assert send(bench, hours_later=1) == []
    assert_in_step(bench, server)


@pytest.mark.parametrize("server", [servers.Gitea], indirect=True)
def test_a_sink_that_is_out_of_time_is_sent_the_rest_later(bench, server):
    server.faults = ["slow body"]
    limits = {"timeout_s": 0.3, "total_timeout_s": 0.3}
    failures = deliver(bench.db, Settings(tickets={"gitea": server.settings(), **limits}))
    assert "(total_timeout_s). The outbox keeps 2 tickets" in failures[-1]
    assert send(bench, hours_later=1) == []
    assert_in_step(bench, server)


@trackers_only
def test_a_search_without_a_last_page_is_given_up(bench, server, monkeypatch):
    server.faults = ["lose"]
    send(bench)
    page = [] if server.name == "gitea" else {"issues": [], "result": [], "nextPageToken": "more"}
    monkeypatch.setattr(http, "_MAX_PAGES", 5)
    monkeypatch.setattr(server, "answer", lambda _: (200, page, {"Link": '</n>; rel="next"'}))
    assert "over 5 pages" in send(bench)[-1]


@pytest.mark.parametrize("status", [302, 401, 503])
def test_what_fails_now_is_sent_later_and_no_secret_is_shown(bench, server, status, caplog):
    caplog.set_level(logging.DEBUG)
    server.faults = [(status, {"Location": server.url})] * 20
    failures = "\n".join(send(bench))
    assert f"HTTP {status}" in failures
    for secret in (servers.SECRET, (server.authorization or servers.SECRET).split()[-1]):
        assert secret not in failures + caplog.text
    server.faults = []
    assert send(bench, hours_later=1) == []
    assert_in_step(bench, server)


def test_a_lost_reply_doubles_nothing_even_while_search_lags(bench, server):
    server.faults, server.lagging = [None, "lose"], True
    send(bench)
    send(bench)
    server.lagging = False
    assert send(bench) == []
    assert_in_step(bench, server)


def test_a_kill_at_any_save_doubles_and_loses_nothing(bench, server, monkeypatch):
    save = TicketStore.save
    for survived in range(10):
        saves = iter(range(survived))

        def mortal(*args, saves=saves):
            if next(saves, None) is None:
                raise KeyboardInterrupt
            save(*args)

        monkeypatch.setattr(TicketStore, "save", mortal)
        with suppress(KeyboardInterrupt):
            send(bench, hours_later=survived)
    assert_in_step(bench, server)


def test_a_missing_secret_is_named(bench, server, monkeypatch):
    monkeypatch.delenv(server.variable)
    (failure,) = send(bench)
    assert f"set {server.variable}" in failure


def test_a_rerun_withdraws_what_later_data_explains(bench, server):
    send(bench)
    bench.flaps = [flap for flap in bench.flaps if flap["link_id"] == L]
    for _ in range(2):
        assert sorted(ticket["state"] for ticket in bench.night()) == ["closed", "open"]
    assert send(bench) == []
    assert_in_step(bench, server)


@trackers_only
def test_what_a_person_closed_or_deleted_is_not_filed_again(bench, server):
    send(bench)
    server.issues["1"].open, server.issues["2"] = False, None
    for days in (0, 0, 1):
        assert send(bench) == []
        bench.wait(days).flap(L, "leaf1:u1", times=6)
        assert [ticket["state"] for ticket in bench.night()] == ["closed", "closed"]
    assert server.writes == 2


@pytest.mark.parametrize("server", [servers.Jira, servers.ServiceNow], indirect=True)
def test_an_issue_that_cannot_be_reopened_gets_one_successor(bench, server):
    send(bench)
    bench.wait(12).night()
    send(bench)
    for issue in server.issues.values():
        issue.final = True
    bench.wait().flap(L, times=6)
    bench.night()
    assert send(bench) == send(bench) == []
    assert [issue.open for issue in server.issues.values()] == [False, False, True]
    assert [t["external_id"][-1] for t in bench.tickets() if t["state"] == "open"] == ["3"]


@pytest.mark.parametrize("server", [servers.Receiver], indirect=True)
def test_a_webhook_that_is_gone_is_left_alone(bench, server):
    server.faults = [(410, {})]
    assert send(bench)
    assert (len(send(bench, hours_later=24)), server.writes) == (1, 0)
