"""Servers for tests: `InProcessServer` by default, and `Server` for a real `catagraph serve`."""

import asyncio
import json
import logging
import os
import queue
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import pytest
from anyio.from_thread import start_blocking_portal

from api.http.settings import Settings
from api.server import opened
from tests.builders import ROOT, unavailable
from tests.ledgers import environment_of, url_of
from tests.suites import integration_only

CATAGRAPH = Path(sys.executable).with_name("catagraph")

as_process = pytest.mark.usefixtures("server_process")
"""Makes the fixture `server` a real `catagraph serve`."""


def tool(name, program):
    integration_only(program)
    found = ROOT / ".venv" / "tools" / name / "bin" / program
    if not found.exists():
        unavailable(f"{name} is not installed. Run: make tools")
    return found


def eventually(find, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return found


class Client(httpx.Client):
    def ok(self, method, path, body=None, *, status=(200, 201), headers=None, **params):
        response = self.request(method, path, json=body, params=params or None, headers=headers)
        assert response.status_code in (status if isinstance(status, tuple) else (status,)), (
            response.text
        )
        return response.json()

    def fails(self, status, method, path, body=None, **more):
        """Checks that the error has the protocol's form, and returns its message."""
        error = self.ok(method, path, body, status=status, **more)
        assert error["code"] == status
        return error["message"]


class _Served:
    """A server with a `folder`, a `url`, and a client's arguments in `connection`."""

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return Client(headers=headers, **self.connection)

    def owner(self):
        return self.client(json.loads((self.folder / "server.json").read_text())["token"])

    def token(self, name, role, **more):
        made = self.owner().ok("POST", "/api/kg/tokens", {"name": name, "role": role, **more})
        return made["token"]

    def __enter__(self):
        return self


class InProcessServer(_Served):
    """Its clients call the application with no socket. Others reach it by `url` or `folder`."""

    def __init__(self, folder, **settings):
        self.folder, self._errors = folder, LoggedErrors()
        with ExitStack() as stack:
            stack.enter_context(self._errors.collected())
            served = opened(folder, url_of(folder), Settings(port=0, **settings))
            server = stack.enter_context(served)
            portal = stack.enter_context(start_blocking_portal())
            portal.call(_start, server)
            stack.callback(portal.call, _stop, server)
            self.url, self.state = server.url, server.application.state
            transport = _Transport(portal, server)
            self.connection = {"base_url": self.url, "transport": transport, "trust_env": False}
            self.http = self.client()
            self.close = stack.pop_all().close

    def __exit__(self, kind, *_):
        """After a test, the catalog must be consistent, and no error may have been logged."""
        try:
            problems = [] if kind else self.owner().ok("POST", "/api/kg/verify")["problems"]
        finally:
            self.close()
        assert (problems, self._errors.texts) == ([], [])


async def _start(server):
    """`serve` would poll for signals, which makes each stop take a quarter of a second."""
    server.config.load()
    server.lifespan = server.config.lifespan_class(server.config)
    await server.startup([server.listener])


async def _stop(server):
    server.application.state.draining.set()
    for listening in server.servers:
        listening.close()
    for connection in [*server.server_state.connections]:
        connection.transport.abort()
    await asyncio.wait_for(asyncio.gather(*server.server_state.tasks), 60)


class LoggedErrors(logging.Handler):
    """What is logged as an error counts against the server that was started last."""

    _collecting = []  # noqa: RUF012

    def __init__(self):
        super().__init__(logging.ERROR)
        self.texts = []

    def emit(self, record):
        if self._collecting[-1:] == [self]:
            self.texts.append(self.format(record))

    @contextmanager
    def collected(self):
        self._collecting.append(self)
        logging.root.addHandler(self)
        try:
            yield
        finally:
            logging.root.removeHandler(self)
            self._collecting.remove(self)


class _Transport(httpx.BaseTransport):
    """Starlette's test client waits for the whole body, and a stream of events has no end."""

    def __init__(self, portal, server):
        self._portal, self._server = portal, server

    def handle_request(self, request):
        exchange = _Exchange(request)
        self._portal.call(exchange.begin, self._server)
        start = exchange.next_message()
        return httpx.Response(start["status"], headers=start["headers"], stream=exchange)


class _Exchange(httpx.SyncByteStream):
    """One ASGI request, and the body of its response."""

    def __init__(self, request):
        raw_path, _, query = request.url.raw_path.partition(b"?")
        self._scope = {
            "type": "http",
            "http_version": "1.1",
            "method": request.method,
            "scheme": request.url.scheme,
            "path": request.url.path,
            "raw_path": raw_path,
            "query_string": query,
            "headers": [(name.lower(), value) for name, value in request.headers.raw],
            "client": ("127.0.0.1", 0),
        }
        self._unsent = [{"type": "http.request", "body": request.read()}]
        self._sent, self._gone = queue.SimpleQueue(), asyncio.Event()

    async def begin(self, server):
        self._loop, tasks = asyncio.get_running_loop(), server.server_state.tasks
        task = asyncio.create_task(server.application(self._scope, self._receive, self._send))
        tasks.add(task)
        task.add_done_callback(tasks.discard)
        task.add_done_callback(lambda _: self._sent.put(None))

    async def _receive(self):
        if self._unsent:
            return self._unsent.pop()
        await self._gone.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        self._sent.put(message)

    def next_message(self):
        if (message := self._sent.get(timeout=120)) is None:
            raise httpx.RemoteProtocolError("The response was cut short.")
        return message

    def __iter__(self):
        while (message := self.next_message()).get("more_body"):
            yield message["body"]
        yield b"" if self._scope["method"] == "HEAD" else message.get("body", b"")

    def close(self):
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._gone.set)


class Server(_Served):
    """For a test of the process: its signals, its log, its flags, TLS, or several nodes."""

    def __init__(self, folder, *flags, verify=False, program=(CATAGRAPH,), **environment):
        integration_only("a server")
        self.folder = folder
        self._log = folder.with_name(f"{folder.name}.log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*program, "serve", "--data", folder, "--port", "0", *map(str, flags)],
                stderr=log,
                env=os.environ | environment_of(folder) | environment,
            )
        try:
            self.url = eventually(self._announced, 120)
        except BaseException:
            self.process.kill()
            raise
        self.connection = {
            "base_url": self.url,
            "timeout": 120,
            "verify": verify,
            "trust_env": False,
        }
        self.http = self.client()

    def _announced(self):
        assert self.process.poll() is None, self.log_text
        return next((line["url"] for line in self.log if line["message"] == "listening"), None)

    @property
    def log_text(self):
        return self._log.read_text()

    @property
    def log(self):
        return [json.loads(line) for line in self.log_text.split("\n")[:-1]]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __exit__(self, kind, *_):
        """After a test, the server must be consistent and must exit cleanly."""
        if self.process.poll() is not None:
            return
        try:
            problems = [] if kind else self.owner().ok("POST", "/api/kg/verify")["problems"]
        finally:
            status = self.stop()
        faults = [line.get("exception", line) for line in self.log if line["level"] == "error"]
        assert (problems, status, faults) == ([], 0, [])
