"""A signed Standard Webhook, posted on each change of a ticket."""

import binascii
import hmac
import json
import time
from base64 import b64decode, b64encode
from datetime import date

import httpx

from flapcast.settings.policy import WebhookSettings
from flapcast.tickets.sinks.http import LONGEST_PAUSE_S, DeliveryError, Http, secret
from flapcast.tickets.ticket import Ticket

_VARIABLE = "FLAPCAST_WEBHOOK_SECRET"


class Webhook:
    def __init__(self, settings: WebhookSettings, http: Http) -> None:
        encoded = secret(_VARIABLE).removeprefix("whsec_")
        try:
            self._key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        except binascii.Error:
            raise DeliveryError(f"set {_VARIABLE} to whsec_ and then the key in base64") from None
        http.secrets.append(encoded)
        self._http, self._url = http, str(settings.url)

    def post(self, ticket: Ticket) -> None:
        """A repeat has the same `webhook-id`, by which the receiver drops it."""
        message_id, now = f"{ticket.ticket_key}-{ticket.revision}", int(time.time())
        event = {"type": f"ticket.{ticket.state}", "data": ticket.row()}
        body = json.dumps(event, default=date.isoformat)
        digest = hmac.digest(self._key, f"{message_id}.{now}.{body}".encode(), "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1,{b64encode(digest).decode()}",
        }
        try:
            self._http.send("POST", self._url, content=body, headers=headers)
        except DeliveryError as error:
            if error.status == httpx.codes.GONE:
                error.pause_s = LONGEST_PAUSE_S
            raise
