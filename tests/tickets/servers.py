"""Local HTTP servers that behave as the trackers' documents say, faults included."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread
from urllib.parse import parse_qsl, urlsplit

from standardwebhooks import Webhook

SECRET = "c2VjcmV0LW9mLXRoZS10ZXN0cw=="
_BASIC = "Basic " + b64encode(f"bot:{SECRET}".encode()).decode()
_ENDLESS = {
    "slow headers": (b"HTTP/1.0 200 OK\r\nServer: ", b"x", 0.02),
    "slow body": (b"HTTP/1.0 200 OK\r\n\r\n", b" ", 0.02),
    "huge body": (b"HTTP/1.0 200 OK\r\n\r\n", b" " * 1_000_000, 0),
}


@dataclass
class Issue:
    key: str
    title: str
    body: str
    open: bool = True
    final: bool = False
    """It cannot be reopened."""


class Server(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/"
        self.issues = {}
        self.writes = 0
        self.faults = []
        """What happens to the next requests: a status and headers, or a fault of the reply."""
        self.lagging = False
        Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def add(self, *fields):
        number = str(len(self.issues) + 1)
        self.issues[number] = Issue(*fields)
        return number

    def searchable(self):
        return [] if self.lagging else [(n, issue) for n, issue in self.issues.items() if issue]


class _Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        server, url = self.server, urlsplit(self.path)
        self.raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.body = json.loads(self.raw or "null")
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, tuple):
            status, reply, headers = fault[0], {"echo": dict(self.headers), "key": SECRET}, fault[1]
        elif self.headers.get("Authorization") != server.authorization:
            status, reply, headers = 401, {}, {}
        else:
            server.writes += self.command != "GET"
            status, reply, headers = server.answer(self)
        if isinstance(fault, str) and fault in _ENDLESS:
            self.never_end(*_ENDLESS[fault])
        elif fault != "lose":
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if status == 204 else json.dumps(reply).encode())

    def never_end(self, start, more, every_s):
        with suppress(OSError):
            self.wfile.write(start)
            while not Event().wait(every_s):
                self.wfile.write(more)

    do_GET = do_POST = do_PUT = do_PATCH = handle_any  # noqa: N815

    def log_message(self, *_):
        pass


def _more(is_more):
    return {"Link": '</next>; rel="next"'} if is_more else {}


class Jira(Server):
    name, variable, authorization = "jira", "FLAPCAST_JIRA_TOKEN", _BASIC

    def settings(self):
        return {"url": self.url, "user": "bot", "project": "NET"}

    def answer(self, request):
        if request.route == "/rest/api/3/search/jql":
            return 200, self._search(request.query), {}
        number, moves = re.fullmatch(
            r"/rest/api/3/issue/?(\d*)(/transitions)?", request.route
        ).groups()
        if not number:
            fields = request.body["fields"]
            number = self.add(fields["labels"][1], *self._words(fields))
            return 201, {"id": number, "key": f"NET-{number}"}, {}
        if not (issue := self.issues[number]):
            return 404, {}, {}
        if moves and request.command == "GET":
            offered = [] if issue.final else [{"id": "5", "to": self._status(not issue.open)}]
            return 200, {"transitions": offered}, {}
        if request.command == "GET":
            return 200, {"fields": {"status": self._status(issue.open)}}, {}
        if moves:
            issue.open = not issue.open
        elif issue.open:
            issue.title, issue.body = self._words(request.body["fields"])
        else:
            return 400, {"errorMessages": ["The issue is not editable."]}, {}
        return 204, None, {}

    def _search(self, query):
        """A page may be empty and still not the last."""
        if "nextPageToken" not in query:
            return {"issues": [], "nextPageToken": "more"}
        label = re.fullmatch(r'project = "NET" AND labels = "([\w-]+)"', query["jql"])[1]
        found = [number for number, issue in self.searchable() if issue.key == label]
        return {"issues": [{"id": n, "key": f"NET-{n}"} for n in found], "isLast": True}

    def _status(self, is_open):
        name, category = ("To Do", "new") if is_open else ("Done", "done")
        return {"name": name, "statusCategory": {"key": category}}

    def _words(self, fields):
        nodes = [node for block in fields["description"]["content"] for node in block["content"]]
        lines = [node["text"] for node in nodes if node["type"] == "text"]
        assert all(lines)
        assert len(fields["summary"]) <= 255
        return fields["summary"], "\n".join(lines)


class ServiceNow(Server):
    name, variable, authorization = "servicenow", "FLAPCAST_SERVICENOW_PASSWORD", _BASIC

    def settings(self):
        return {"url": self.url, "user": "bot"}

    def answer(self, request):
        number, sent = (
            re.fullmatch(r"/api/now/table/incident/?(\d*)", request.route)[1],
            request.body,
        )
        if request.command == "POST":
            number = self.add(
                sent["correlation_id"], sent["short_description"], sent["description"]
            )
            return 201, {"result": self._record(number)}, {}
        if not number:
            # As for a field that it does not know: every row matches. And every page is short.
            page, rows = int(request.query["sysparm_offset"]) // 100, self.searchable()
            found = [self._record(number) for number, _ in rows[page : page + 1]]
            return 200, {"result": found}, _more(rows[page + 1 :])
        if not (issue := self.issues[number]):
            return 404, {}, {}
        if request.command == "PATCH":
            resolving = sent.get("state") == "6"
            if issue.final or (resolving and not (sent["close_code"] and sent["close_notes"])):
                return 403, {}, {}
            issue.title, issue.body = sent["short_description"], sent["description"]
            issue.open = not resolving if "state" in sent else issue.open
        return 200, {"result": self._record(number)}, {}

    def _record(self, number):
        issue = self.issues[number]
        state = "7" if issue.final else "1" if issue.open else "6"
        return {
            "sys_id": number,
            "number": f"INC{number}",
            "correlation_id": issue.key,
            "state": state,
        }


class Gitea(Server):
    name, variable, authorization = "gitea", "FLAPCAST_GITEA_TOKEN", f"token {SECRET}"

    def settings(self):
        return {"url": self.url, "repository": "net/repairs"}

    def answer(self, request):
        number = re.fullmatch(r"/api/v1/repos/net/repairs/issues/?(\d*)", request.route)[1]
        sent = request.body
        if request.command == "POST":
            key = re.search(r"Flapcast ticket (\S+)", sent["body"])[1]
            return 201, self._issue(self.add(key, sent["title"], sent["body"])), {}
        if not number:
            page, rows = int(request.query["page"]), self.searchable()
            return 200, [self._issue(n) for n, _ in rows[page - 1 : page]], _more(rows[page:])
        if not (issue := self.issues[number]):
            return 404, {}, {}
        if request.command == "PATCH":
            issue.title, issue.body, issue.open = (
                sent["title"],
                sent["body"],
                sent["state"] == "open",
            )
        return 200, self._issue(number), {}

    def _issue(self, number):
        issue = self.issues[number]
        return {
            "number": int(number),
            "body": issue.body,
            "state": "open" if issue.open else "closed",
        }


class Receiver(Server):
    """A message that is repeated under another webhook-id shows as a second issue."""

    name, variable, authorization = "webhook", "FLAPCAST_WEBHOOK_SECRET", None

    def __init__(self):
        super().__init__()
        self.ids = set()

    def settings(self):
        return {"url": self.url}

    def answer(self, request):
        ticket = Webhook(f"whsec_{SECRET}").verify(request.raw, dict(request.headers))["data"]
        words = ticket["ticket_key"], ticket["title"], ticket["body"], ticket["state"] == "open"
        if request.headers["webhook-id"] not in self.ids:
            self.ids.add(request.headers["webhook-id"])
            same = [n for n, issue in self.issues.items() if issue.key == words[0]]
            if same and self.issues[same[0]] != Issue(*words):
                self.issues[same[0]] = Issue(*words)
            else:
                self.add(*words)
        return 204, None, {}
