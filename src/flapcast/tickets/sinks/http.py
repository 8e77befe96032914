"""Requests to a sink, with timeouts and back-off, and errors that hold no secret."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    wait_exponential,
)

from flapcast.text import for_terminal

_ATTEMPTS = 3
_BACK_OFF = wait_exponential(exp_base=4)  # 1 s, then 4 s.
_LONGEST_WAIT_S = 30
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)


@dataclass(eq=False)
class DeliveryError(Exception):
    message: str
    status: int | None = None
    outcome_unknown: bool = False
    """The request may have been carried out."""
    pause_s: float = 0
    """How long the server wants to be left alone."""

    def __str__(self) -> str:
        return self.message


def secret(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value and value.isascii() and value.isprintable()):
        raise DeliveryError(f"set {variable} to its secret, as one line of ASCII")
    return value


class Http:
    """Redirects are not followed, so a secret goes only where the settings say."""

    def __init__(self, client: httpx.Client, *secrets: str) -> None:
        self.client, self._secrets = client, secrets

    def send(self, method: str, url: str, *, once: bool = False, **options: Any) -> httpx.Response:
        """A request that must happen only `once` is repeated only if it surely had no effect."""

        def worth_repeating(error: BaseException) -> bool:
            if not isinstance(error, DeliveryError) or (once and error.outcome_unknown):
                return False
            temporary = error.status is None or error.status == 429 or error.status >= 500
            return temporary and error.pause_s <= _LONGEST_WAIT_S

        retrying = Retrying(
            retry=retry_if_exception(worth_repeating),
            stop=stop_after_attempt(_ATTEMPTS),
            wait=_wait_s,
            reraise=True,
        )
        return retrying(self._attempt, method, url, options)

    def _attempt(self, method: str, url: str, options: dict[str, Any]) -> httpx.Response:
        try:
            response = self.client.request(method, url, **options)
        except httpx.RequestError as error:
            message = self._safe(f"{type(error).__name__}: {error}")
            raise DeliveryError(message, outcome_unknown=not isinstance(error, _NOT_SENT)) from None
        if response.is_success:
            return response
        raise DeliveryError(
            self._safe(f"HTTP {response.status_code} {response.reason_phrase} {response.text}"),
            status=response.status_code,
            outcome_unknown=response.is_server_error,
            pause_s=_retry_after_s(response.headers.get("Retry-After", "")),
        )

    def _safe(self, text: str) -> str:
        for each in self._secrets:
            text = text.replace(each, "[secret]")
        return for_terminal(" ".join(text.split())[:300])


def _wait_s(state: RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    return max(_BACK_OFF(state), error.pause_s if isinstance(error, DeliveryError) else 0)


def _retry_after_s(header: str) -> float:
    """It is a number of seconds, or a date."""
    with suppress(ValueError):
        return int(header)
    with suppress(ValueError):
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0
