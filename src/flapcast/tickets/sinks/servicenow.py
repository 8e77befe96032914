"""ServiceNow's incidents, through its Table API."""

from collections.abc import Iterator
from datetime import datetime

from flapcast.enums import Priority
from flapcast.settings.policy import ServiceNowSettings
from flapcast.tickets.sinks.http import Http, page_numbers, secret
from flapcast.tickets.sinks.tracker import Remote, Tracker, basic_login
from flapcast.tickets.ticket import Ticket

_INCIDENTS = "api/now/table/incident"
_PAGE = 100
_IN_PROGRESS, _RESOLVED = "2", "6"
_FINAL = ("7", "8")  # Closed and canceled incidents cannot be changed.
_URGENCY = {Priority.HIGH: "1", Priority.MEDIUM: "2", Priority.LOW: "3"}


class ServiceNow(Tracker):
    def __init__(self, settings: ServiceNowSettings, http: Http) -> None:
        password = secret("FLAPCAST_SERVICENOW_PASSWORD")
        self.http = basic_login(http, settings.url, settings.user, password)
        self._settings = settings

    def create(self, ticket: Ticket) -> Remote:
        record = _fields(ticket) | {"correlation_id": ticket.ticket_key}
        if self._settings.assignment_group:
            record["assignment_group"] = self._settings.assignment_group
        incident = self.http.send("POST", _INCIDENTS, once=True, json=record).json()["result"]
        return Remote(incident["sys_id"], incident["number"])

    def find(self, ticket_key: str, since: datetime) -> Iterator[Remote]:
        """A term that the instance does not know matches every row, so each one is checked."""
        query = {
            "sysparm_query": f"correlation_id={ticket_key}",
            "sysparm_fields": "sys_id,number,correlation_id",
            "sysparm_limit": _PAGE,
        }
        for page in page_numbers():
            offset = page * _PAGE
            response = self.http.send("GET", _INCIDENTS, params={**query, "sysparm_offset": offset})
            for incident in response.json()["result"]:
                if incident["correlation_id"] == ticket_key:
                    yield Remote(incident["sys_id"], incident["number"])
            # Rows that the account may not read are dropped after paging: short is not last.
            if "next" not in response.links:
                return

    def is_open(self, remote_id: str) -> bool:
        return self._state(remote_id) not in (_RESOLVED, *_FINAL)

    def update(self, remote_id: str, ticket: Ticket) -> bool:
        state, record = self._state(remote_id), _fields(ticket)
        if state in _FINAL:
            return not ticket.is_open
        if not ticket.is_open:
            notes = ticket.note or ticket.state
            record.update(state=_RESOLVED, close_code=self._settings.close_code, close_notes=notes)
        elif state == _RESOLVED:
            record["state"] = _IN_PROGRESS
        self.http.send("PATCH", f"{_INCIDENTS}/{remote_id}", json=record)
        return True

    def _state(self, remote_id: str) -> str:
        url, query = f"{_INCIDENTS}/{remote_id}", {"sysparm_fields": "state"}
        return str(self.http.send("GET", url, params=query).json()["result"]["state"])


def _fields(ticket: Ticket) -> dict[str, str]:
    """Only journal fields, such as comments, render [code] tags; these are plain text."""
    return {
        "short_description": ticket.title,
        "description": ticket.body,
        "urgency": _URGENCY[ticket.work.priority],
    }
