"""Gitea's issues."""

import re
from collections.abc import Iterator
from datetime import datetime

from flapcast.settings.policy import GiteaSettings
from flapcast.tickets.sinks.http import Http, page_numbers, secret
from flapcast.tickets.sinks.tracker import Remote, Tracker, logged_in
from flapcast.tickets.ticket import Ticket, signature

_WORD_JOINER = "\u2060"


class Gitea(Tracker):
    def __init__(self, settings: GiteaSettings, http: Http) -> None:
        token = secret("FLAPCAST_GITEA_TOKEN")
        self.http = logged_in(http, settings.url, f"token {token}", token)
        self._issues = f"api/v1/repos/{settings.repository}/issues"

    def create(self, ticket: Ticket) -> Remote:
        issue = self.http.send("POST", self._issues, once=True, json=_fields(ticket)).json()
        return Remote(str(issue["number"]), str(issue["number"]))

    def find(self, ticket_key: str, since: datetime) -> Iterator[Remote]:
        """A listing reads the database, where a search would read an index that lags."""
        query = {"state": "all", "type": "issues", "since": f"{since:%Y-%m-%dT%H:%M:%SZ}"}
        for page in page_numbers():
            response = self.http.send("GET", self._issues, params={**query, "page": page + 1})
            for issue in response.json():
                if signature(ticket_key) in issue["body"].splitlines():
                    yield Remote(str(issue["number"]), str(issue["number"]))
            if "next" not in response.links:
                return

    def is_open(self, remote_id: str) -> bool:
        return bool(self.http.send("GET", f"{self._issues}/{remote_id}").json()["state"] == "open")

    def update(self, remote_id: str, ticket: Ticket) -> bool:
        state = {"state": "open" if ticket.is_open else "closed"}
        self.http.send("PATCH", f"{self._issues}/{remote_id}", json=_fields(ticket) | state)
        return True


def _fields(ticket: Ticket) -> dict[str, str]:
    """In a code block nothing is markup, a mention or a reference. A title has no such block."""
    longest_run = max(map(len, re.findall("`+", ticket.body)), default=0)
    fence = "`" * max(3, longest_run + 1)
    title = re.sub(r"[#!@]|:(?=[\w+-]+:)", rf"\g<0>{_WORD_JOINER}", ticket.title).replace("`", "'")
    return {
        "title": f"[{ticket.work.priority}] {title}",
        "body": f"{fence}text\n{ticket.body}\n{fence}",
    }
