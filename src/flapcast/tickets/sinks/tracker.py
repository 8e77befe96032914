"""What the outbox needs of an issue tracker."""

from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

import httpx
from pydantic import HttpUrl

from flapcast.tickets.sinks.http import Http
from flapcast.tickets.ticket import Ticket


class Remote(NamedTuple):
    id: str
    """What the API wants."""
    external_id: str
    """What people quote."""


class Tracker(ABC):
    http: Http
    lag_s = 120
    """How long after a create was sent a search may still miss it."""

    @abstractmethod
    def create(self, ticket: Ticket) -> Remote:
        """File an open issue, and never twice in one call."""

    @abstractmethod
    def find(self, ticket_key: str, since: datetime) -> Iterator[Remote]:
        """The issues with this key. Those from before `since` may be left out."""

    @abstractmethod
    def is_open(self, remote_id: str) -> bool: ...

    @abstractmethod
    def update(self, remote_id: str, ticket: Ticket) -> bool:
        """Make the issue match the ticket. False if the tracker will not reopen it."""


def basic_login(http: Http, url: HttpUrl, user: str, password: str) -> Http:
    credentials = b64encode(f"{user}:{password}".encode()).decode()
    return logged_in(http, url, f"Basic {credentials}", credentials, password)


def logged_in(http: Http, url: HttpUrl, authorization: str, *secrets: str) -> Http:
    http.client.base_url = httpx.URL(str(url))
    http.client.headers.update({"Authorization": authorization, "Accept": "application/json"})
    http.secrets += secrets
    return http
