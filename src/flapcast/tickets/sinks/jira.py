"""Jira Cloud, through version 3 of its REST API."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from flapcast.settings.policy import JiraSettings
from flapcast.tickets.sinks.http import DeliveryError, Http, page_numbers, secret
from flapcast.tickets.sinks.tracker import Remote, Tracker, basic_login
from flapcast.tickets.ticket import Ticket

_ISSUE = "rest/api/3/issue"


class Jira(Tracker):
    lag_s = 1800  # Its search trails its writes by seconds to minutes.

    def __init__(self, settings: JiraSettings, http: Http) -> None:
        self.http = basic_login(http, settings.url, settings.user, secret("FLAPCAST_JIRA_TOKEN"))
        self._settings = settings

    def create(self, ticket: Ticket) -> Remote:
        fields = _fields(ticket) | {
            "project": {"key": self._settings.project},
            "issuetype": {"name": self._settings.issue_type},
            "labels": ["flapcast", ticket.ticket_key],
        }
        issue = self.http.send("POST", _ISSUE, once=True, json={"fields": fields}).json()
        return Remote(issue["id"], issue["key"])

    def find(self, ticket_key: str, since: datetime) -> Iterator[Remote]:
        jql = f'project = "{self._settings.project}" AND labels = "{ticket_key}"'
        query = {"jql": jql, "fields": "labels"}
        for _ in page_numbers():
            page = self.http.send("GET", "rest/api/3/search/jql", params=query).json()
            yield from (Remote(issue["id"], issue["key"]) for issue in page["issues"])
            if not page.get("nextPageToken"):
                return
            query["nextPageToken"] = page["nextPageToken"]

    def is_open(self, remote_id: str) -> bool:
        issue = self.http.send("GET", f"{_ISSUE}/{remote_id}", params={"fields": "status"}).json()
        return _is_open(issue["fields"]["status"])

    def update(self, remote_id: str, ticket: Ticket) -> bool:
        if self.is_open(remote_id) == ticket.is_open:
            self._edit(remote_id, ticket)
            return True
        # Many workflows forbid editing a closed issue, so the words change while it is open.
        if ticket.is_open:
            reopened = self._move(remote_id, to_open=True)
            if reopened:
                self._edit(remote_id, ticket)
            return reopened
        self._edit(remote_id, ticket)
        if not self._move(remote_id, to_open=False):
            raise DeliveryError("its workflow has no transition to a done status; close it by hand")
        return True

    def _edit(self, remote_id: str, ticket: Ticket) -> None:
        self.http.send("PUT", f"{_ISSUE}/{remote_id}", json={"fields": _fields(ticket)})

    def _move(self, remote_id: str, to_open: bool) -> bool:
        """Status names differ from site to site, but each has one of three categories."""
        url = f"{_ISSUE}/{remote_id}/transitions"
        offered = self.http.send("GET", url).json()["transitions"]
        fitting = [each for each in offered if _is_open(each["to"]) == to_open]
        if not fitting:
            return False
        usual = ("to do", "open", "reopened", "done", "resolved")
        best = min(fitting, key=lambda each: each["to"]["name"].casefold() not in usual)
        self.http.send("POST", url, once=True, json={"transition": {"id": best["id"]}})
        return True


def _is_open(status: dict[str, Any]) -> bool:
    return bool(status["statusCategory"]["key"] != "done")


def _fields(ticket: Ticket) -> dict[str, Any]:
    """A text node of the Atlassian Document Format is never markup, and may not be empty."""
    blocks = ticket.body.split("\n\n")
    paragraphs = [{"type": "paragraph", "content": _lines(block)} for block in blocks]
    return {
        "summary": f"[{ticket.work.priority}] {ticket.title}",
        "description": {"type": "doc", "version": 1, "content": paragraphs},
    }


def _lines(block: str) -> list[dict[str, str]]:
    nodes = []
    for line in block.splitlines():
        nodes += [{"type": "hardBreak"}, {"type": "text", "text": line}]
    return nodes[1:]
