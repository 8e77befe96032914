"""Requests to a sink, with timeouts and back-off, and errors that hold no secret."""

import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from flapcast.text import for_terminal

_WAITS_S = (1.0, 4.0)
_LONGEST_WAIT_S = 30
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


class SinkError(Exception):
    def __init__(
        self,
        message: str,
        *,
        status: int | None = None,
        outcome_unknown: bool = False,
        pause_s: float = 0,
    ) -> None:
        super().__init__(message)
        self.status = status
        self.outcome_unknown = outcome_unknown
        """The request may have been carried out."""
        self.pause_s = pause_s
        """How long the server wants to be left alone."""


def secret(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise SinkError(f"set {variable} to its secret, as one line of ASCII")
    return value


class Http:
    """Redirects are not followed, so a secret goes only where the settings say."""

    def __init__(self, client: httpx.Client, *secrets: str) -> None:
        self.client, self._secrets = client, secrets

    def send(self, method: str, url: str, *, once: bool = False, **options: Any) -> httpx.Response:
        """A request that must happen only `once` is repeated only if it surely had no effect."""
        for wait_s in _WAITS_S:
            try:
                return self._attempt(method, url, options)
            except SinkError as error:
                passing = error.status is None or error.status == 429 or error.status >= 500
                if (
                    not passing
                    or (once and error.outcome_unknown)
                    or error.pause_s > _LONGEST_WAIT_S
                ):
                    raise
                time.sleep(max(wait_s, error.pause_s))
        return self._attempt(method, url, options)

    def _attempt(self, method: str, url: str, options: dict[str, Any]) -> httpx.Response:
        try:
            response = self.client.request(method, url, **options)
        except httpx.RequestError as error:
            message = self._safe(f"{type(error).__name__}: {error}")
            raise SinkError(message, outcome_unknown=not isinstance(error, _NOT_SENT)) from None
        if response.is_success:
            return response
        raise SinkError(
            self._safe(f"HTTP {response.status_code} {response.reason_phrase} {response.text}"),
            status=response.status_code,
            outcome_unknown=response.is_server_error,
            pause_s=_retry_after_s(response.headers.get("Retry-After", "")),
        )

    def _safe(self, text: str) -> str:
        for each in self._secrets:
            text = text.replace(each, "[secret]")
        return for_terminal(" ".join(text.split())[:300])


def _retry_after_s(header: str) -> float:
    """It is a number of seconds, or a date."""
    with suppress(ValueError):
        return int(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
