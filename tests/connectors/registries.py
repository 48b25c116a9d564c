"""A fake schema registry on loopback, which can mimic the quirks of other products."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from kg.model.subjects import STATE_PREFIX
from tests.ledgers import ledger_in


def avro(name, *strings, **typed):
    listed = dict.fromkeys(strings, "string") | typed
    members = [{"name": key, "type": value} for key, value in listed.items()]
    return json.dumps({"type": "record", "name": name, "fields": members})


class FakeRegistry(ThreadingHTTPServer):
    """`answers` overrides a path with a status, a body and headers."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.versions, self.deleted, self.levels, self.answers = [], [], {}, {}
        self.asked, self.authorization, self.page = [], None, 1000
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add(self, subject, schema, **more):
        """Adds a schema and returns its id."""
        number = 1 + sum(each["subject"] == subject for each in self.versions)
        entry = {"subject": subject, "version": number, "id": len(self.versions) + 1}
        self.versions.append(entry | {"schema": schema} | more)
        return entry["id"]

    def answer(self, path, query):
        def page(items):
            return items[int(query["offset"]) :][: self.page] if self.page else items

        live = [each for each in self.versions if each not in self.deleted]
        shown = self.versions if query.get("deleted") else live
        match [unquote(part) for part in path.split("/")[1:]]:
            case ["subjects"]:
                return page(sorted({each["subject"] for each in live}))
            case ["schemas"]:
                return page(live)
            case ["schemas", "ids", number]:
                return next((each for each in self.versions if each["id"] == int(number)), None)
            case ["subjects", name, "versions"]:
                return [each["version"] for each in live if each["subject"] == name]
            case ["subjects", name, "versions", number]:
                numbers = [v["version"] for v in shown if v["subject"] == name]
                wanted = (name, max(numbers, default=0) if number == "-1" else int(number))
                return next((v for v in shown if (v["subject"], v["version"]) == wanted), None)
            case ["config", *name] if "".join(name) in self.levels:
                return {"compatibilityLevel": self.levels["".join(name)]}
        return None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, url = self.server, urlsplit(self.path)
        registry.asked.append(url.path)
        if (given := self.headers["authorization"]) != registry.authorization:
            status, body, headers = 401, {"message": f"{given} is not valid"}, {}
        elif registry.answers.get(url.path):
            answer = registry.answers[url.path]
            status, body, headers = answer.pop(0) if isinstance(answer, list) else answer
        else:
            body = registry.answer(url.path, dict(parse_qsl(url.query)))
            status, headers = 404 if body is None else 200, {}
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass


def kept(folder, name):
    """What the catalog keeps of a crawled subject, for `check`."""
    ledger = ledger_in(folder)
    try:
        found = ledger.identities.source_states(STATE_PREFIX + name).values()
        return next((each["subject"] for each in found), None)
    finally:
        ledger.close()
