"""One reader does not stall the others. The application runs in this process, with no socket."""

import asyncio
import json
import threading
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import pytest

from api.app import create_app
from api.http import pools, responses
from api.http.access import Authenticator
from api.http.pools import Pool
from api.http.settings import Settings
from kg import Catalog, cancellation
from kg.graph import walk
from kg.ledger import rows
from kg.model.actors import local_admin
from kg.operations.base import Session
from kg.progress import silent
from kg.runtime.opening import open_store
from kg.runtime.server import ServerRuntime
from tests.builders import edge, full, load, policy_file, table

COLUMNS = [f"c{n}" for n in range(20)]
EXPORT = "GET /api/kg/export?format=jsonl"
DESCRIBED = "sh:targetClass om:Table ; sh:property [ sh:path rdfs:label ; sh:minCount 1 ]"


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stalls")
    with closing(open_store(folder / "data", silent)) as store:
        catalog = Catalog(Session(store))
        load(
            catalog,
            [table(f"t{n}", *COLUMNS, description="Long. " * 5000) for n in range(12)],
            [edge(f"t{n}", f"t{n + 1}", {c: [c] for c in COLUMNS}) for n in range(11)],
        )
        catalog.add_policy(policy_file(folder, f":Described a sh:NodeShape ; {DESCRIBED} ."))
        yield store


@pytest.fixture
def request_of(store):
    def token(name):
        return store.tokens.create(local_admin(), name, "admin", bot=False, expires_in=None)

    runtime = ServerRuntime(store)
    authenticator = Authenticator(runtime, on_loopback=True)
    served = create_app(runtime, Settings(mcp_writes=True), authenticator)
    with closing(runtime), closing(served.state):
        yield lambda name, *asked, **more: Request(served, token(name).token, *asked, **more)


class Request:
    """A client that may stop reading or disconnect."""

    def __init__(self, served, token, line, body=None, *, is_paused=False):
        method, _, target = line.partition(" ")
        path, _, query = target.encode().partition(b"?")
        headers = {"host": "localhost", "authorization": f"Bearer {token}"}
        headers |= {"content-type": "application/json", "accept": "application/json, */*"}
        scope = {"type": "http", "method": method, "scheme": "http", "raw_path": path}
        scope |= {"path": path.decode(), "query_string": query}
        scope |= {"headers": [(name.encode(), value.encode()) for name, value in headers.items()]}
        self.status, self.content, self.is_whole = None, b"", False
        self.begun, self.reading, self.gone = asyncio.Event(), asyncio.Event(), asyncio.Event()
        if not is_paused:
            self.reading.set()
        self._unsent = [{"type": "http.request", "body": json.dumps(body).encode()}]
        self.served = asyncio.create_task(served(scope, self._receive, self._send))

    async def _receive(self):
        if self._unsent:
            return self._unsent.pop()
        await self.gone.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        if message["type"] == "http.response.start":
            self.status = message["status"]
            self.begun.set()
        else:
            await self.reading.wait()
            self.content += message.get("body", b"")
            self.is_whole = not message.get("more_body")

    async def answer(self):
        await self.served
        assert (self.status, self.is_whole) == (200, True), self.content
        return self.content


def run(scenario):
    return asyncio.run(asyncio.wait_for(scenario(), 60))


def tool(name, **arguments):
    params = {"name": name, "arguments": arguments}
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}


async def steps_of(start, monkeypatch, *, leaves):
    """Counts a request's reads and queries when its client disconnects at the first."""
    loop, steps = asyncio.get_running_loop(), []

    async def leave():
        request.gone.set()
        await asyncio.sleep(0.01)

    def step():
        if leaves and not steps:
            asyncio.run_coroutine_threadsafe(leave(), loop).result()
        steps.append(None)
        cancellation.checkpoint()

    request = start()
    for module in (rows, walk):
        monkeypatch.setattr(module, "checkpoint", step)
    await (request.served if leaves else request.answer())
    monkeypatch.undo()
    return len(steps)


@pytest.mark.parametrize(
    "asked",
    [
        ("POST /api/kg/check", [table("t0", "c0")]),
        (EXPORT,),
        (f"{EXPORT}&report=true",),
        ("GET /api/kg/policies/report",),
        ("GET /api/kg/impact?ref=t0",),
        ("GET /api/kg/diff?from=2020-01-01",),
        ("GET /api/v1/tables?limit=100",),
        ("POST /mcp", tool("impact", ref="t0")),
        ("GET /policies",),
        (f"GET /entity/{full('t0')}/impact",),
        (f"GET /entity/{full('t0')}/impact.csv",),
    ],
    ids=lambda asked: asked[0],
)
def test_a_read_stops_when_its_client_has_gone(request_of, monkeypatch, caplog, asked):
    async def scenario():
        start = partial(request_of, "ann", *asked)
        return [await steps_of(start, monkeypatch, leaves=each) for each in (True, False)]

    abandoned, whole = run(scenario)
    assert abandoned == 1 and whole > 10
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("POST /api/kg/ingest", [table("t11", displayName="/api/kg/ingest")]),
        ("POST /mcp", tool("ingest", records=[table("t11", displayName="/mcp")])),
    ],
)
def test_a_write_completes_when_its_client_has_gone(store, request_of, monkeypatch, line, body):
    run(partial(steps_of, partial(request_of, "ann", line, body), monkeypatch, leaves=True))
    assert Catalog(Session(store)).get("t11")["displayName"] == line.split()[1]


def test_a_reader_who_has_gone_does_not_interrupt_a_projection(store):
    store.search.discard()
    with cancellation.cancelled_when(lambda: True):
        store.search.follow(store.ledger.head)
    assert store.search.sequence == store.ledger.head


@pytest.mark.parametrize("line", [EXPORT, "POST /api/kg/backup", "GET /api/kg/audit?format=csv"])
def test_paused_downloads_hold_no_thread_and_no_snapshot(store, request_of, monkeypatch, line):
    monkeypatch.setattr(responses, "_IN_MEMORY", 100)

    async def scenario():
        paused = [request_of(f"user{n % 2}", line, is_paused=True) for n in range(8)]
        for each in paused:
            await each.begun.wait()
        await request_of("user0", "POST /api/kg/check", [table("t11", "c0")]).answer()
        while not store.ledger.database.empty_journal():  # A snapshot would prevent that.
            await asyncio.sleep(0.01)
        assert not any(each.served.done() for each in paused)
        for each in paused:
            each.reading.set()
        return [await each.answer() for each in paused], await request_of("ann", line).answer()

    resumed, unpaused = run(scenario)
    assert line != EXPORT or {*resumed} == {unpaused}


def test_a_callers_downloads_on_the_disk_are_limited(monkeypatch, request):
    monkeypatch.setattr(pools, "_DOWNLOADS", 2)
    request_of = request.getfixturevalue("request_of")

    async def scenario():
        first, second, third = (request_of("ann", EXPORT, is_paused=True) for _ in range(3))
        await first.begun.wait()
        await second.begun.wait()
        await request_of("bob", EXPORT).answer()
        assert not third.begun.is_set()
        for each in (first, second, third):
            each.reading.set()
        return {await each.answer() for each in (first, second, third)}

    assert len(run(scenario)) == 1


def test_a_download_that_is_not_read_is_given_up_unfinished(request_of, monkeypatch):
    monkeypatch.setattr(responses, "_SEND_TIMEOUT", 0.01)

    async def scenario():
        await (paused := request_of("ann", EXPORT, is_paused=True)).served
        return paused

    assert not run(scenario).is_whole


def test_a_download_that_the_disk_cannot_hold_does_not_look_whole(request_of, monkeypatch, caplog):
    monkeypatch.setattr(responses, "_IN_MEMORY", 100)
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")

    async def scenario():
        await (failed := request_of("ann", EXPORT)).served
        return failed

    failed = run(scenario)
    assert failed.status == 503 or not failed.is_whole
    assert "Free some space" in caplog.records[0].error


@pytest.mark.parametrize(("size", "share"), [(2, 1), (4, 3), (10, 8)])
def test_no_caller_takes_all_of_a_pool(size, share):
    started, release = [], threading.Event()

    def hog():
        started.append(None)
        release.wait()

    async def scenario():
        with closing(Pool("test", size)) as pool:
            try:
                hogs = asyncio.gather(*(pool.run("ann", hog) for _ in range(20)))
                while len(started) < share:
                    await asyncio.sleep(0.001)
                seen = await pool.run("bob", lambda: len(started))
            finally:
                release.set()
            await hogs
        return seen, len(started)

    assert run(scenario) == (share, 20)


def test_work_that_is_cancelled_while_it_waits_does_not_start():
    with (
        closing(Pool("test", 2)) as pool,
        cancellation.cancelled_when(lambda: True),
        pytest.raises(cancellation.CancelledError),
    ):
        run(lambda: pool.run("ann", pytest.fail))


def test_a_disk_with_no_room_left_is_reported_by_the_probe(request_of, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=4096))

    async def scenario():
        await (probe := request_of("ann", "GET /health/ready")).served
        return probe

    probe = run(scenario)
    assert (probe.status, b"is full: less than 1 MiB" in probe.content) == (503, True)
