"""Latency over HTTP, beside a bare FastAPI route."""

import itertools
import json
import os
import random
import socket
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import psutil

from benchmarks import catalogs
from benchmarks.catalogs import WORDS, name
from benchmarks.processes import CATAGRAPH
from kg import Catalog

ROUNDS = 10
"""The kinds of call alternate, so that a slow spell of the machine affects them equally."""
BULK_TABLES = 3000


class Client:
    """One kept-alive socket. An HTTP library would cost more than the calls, and hide the gap."""

    def __init__(self, port, token=""):
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._file = self._socket.makefile("rb")
        self._headers = f"host: localhost\r\nauthorization: Bearer {token}\r\n"

    def call(self, line, body=b""):
        """Returns the answer and the milliseconds that it took."""
        request = f"{line} HTTP/1.1\r\n{self._headers}content-length: {len(body)}\r\n\r\n".encode()
        start = time.perf_counter()
        self._socket.sendall(request + body)
        head = list(iter(self._file.readline, b"\r\n"))
        size = next(int(each[15:]) for each in head if each.startswith(b"content-length:"))
        answer = self._file.read(size)
        elapsed = time.perf_counter() - start
        assert head[0].split()[1] in (b"200", b"201"), answer
        return answer, elapsed * 1000


@contextmanager
def running(*command, **streams):
    with subprocess.Popen(command, **streams) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def server(folder: Path, token: str, ledger: str | None = None):
    """Yields its process and port, and the milliseconds until it had answered a search."""
    start, address = time.perf_counter(), folder / "data" / "server.json"
    command = (CATAGRAPH, "serve", "--data", folder / "data", "--port", "0")
    env = os.environ | ({"CATAGRAPH_LEDGER": ledger} if ledger else {})
    with (folder / "log").open("wb") as log, running(*command, stderr=log, env=env) as process:
        while not address.exists():
            assert process.poll() is None, (folder / "log").read_text()
            time.sleep(0.005)
        port = int(json.loads(address.read_text())["url"].rpartition(":")[2])
        Client(port, token).call("GET /api/kg/search?q=newcomers")
        yield process, port, 1000 * (time.perf_counter() - start)


@contextmanager
def bare_server(folder: Path, tables: int, document: bytes):
    """The baseline server, with as many documents as the catalog has tables."""
    command = (sys.executable, "-m", "benchmarks.bare_server", folder / "bare.sqlite")
    with running(*command, stdout=subprocess.PIPE) as process:
        port = int(process.stdout.readline())
        with closing(sqlite3.connect(folder / "bare.sqlite")) as database, database:
            rows = ((name(number), document) for number in range(tables))
            database.executemany("INSERT INTO documents VALUES (?, ?)", rows)
        yield Client(port)


@contextmanager
def watching_memory(pid: int):
    """Yields a list of samples: the MiB that a process and its children hold."""
    seen, done, process = [], threading.Event(), psutil.Process(pid)

    def watch():
        while not done.wait(0.5 if seen else 0):
            with suppress(psutil.Error):
                seen.append(
                    sum(p.memory_info().rss for p in (process, *process.children())) / 2**20
                )

    threading.Thread(target=watch).start()
    try:
        yield seen
    finally:
        done.set()


def kinds_of_call(ours: Client, bare: Client, tables: int, document: bytes) -> dict:
    """The kinds of call, each with its share of the calls."""
    choose, serial = random.Random(1).randrange, itertools.count(time.time_ns())
    unread = itertools.cycle(random.Random(2).sample(range(tables), tables))
    path = "/api/v1/tables/name/"

    def patch():
        operation = {"op": "add", "path": "/description", "value": f"Edit {next(serial)}."}
        return ours.call(f"PATCH {path}{name(choose(tables))}", json.dumps([operation]).encode())

    def upsert():
        request = catalogs.table(choose(tables)) | {"schemaDefinition": f"{next(serial)}"}
        return ours.call("PUT /api/v1/tables", json.dumps(request).encode())

    def lineage(depth):
        root = name(tables - 1 - choose(tables // 2))
        return ours.call(f"GET /api/kg/lineage?depth={depth}&ref={root}")

    return {
        "bare read": (1, lambda: bare.call(f"GET /documents/{name(choose(tables))}")),
        "get": (1, lambda: ours.call(f"GET {path}{name(next(unread))}")),
        "get again": (1, lambda: ours.call(f"GET {path}{name(choose(min(tables, 20)))}")),
        "search": (
            0.5,
            lambda: ours.call(f"GET /api/kg/search?q={catalogs.own_name(choose(tables))}"),
        ),
        "broad search": (0.2, lambda: ours.call(f"GET /api/kg/search?q={WORDS[choose(10)]}")),
        "one hop": (0.2, lambda: lineage(1)),
        "lineage": (0.1, lambda: lineage(3)),
        "bare insert": (0.5, lambda: bare.call(f"PUT /documents/{next(serial)}", document)),
        "patch": (0.5, patch),
        "upsert": (0.5, upsert),
    }


def beside_an_ingestion(kinds: dict, other: Client, tables: int) -> dict[str, list[float]]:
    """Times a read every 5 ms, first on an idle server and then during an ingestion."""

    def reads(go_on, state):
        times = {f"{state} {kind}": [] for kind in kinds}
        while go_on(count := len(times[f"{state} get"])) or count < 2:
            for kind in kinds if count % 5 == 0 or count < 2 else ["get"]:
                time.sleep(0.005)
                times[f"{state} {kind}"].append(kinds[kind]()[1])
        return times

    more = catalogs.records(range(tables, tables + min(tables, BULK_TABLES)))
    request = ("POST /api/kg/ingest", "\n".join(map(json.dumps, more)).encode())
    idle = reads(lambda count: count < min(tables, 1000), "idle")
    with ThreadPoolExecutor(1) as thread:
        ingestion = thread.submit(other.call, *request)
        busy = reads(lambda count: not ingestion.done(), "busy")
    assert json.loads(ingestion.result()[0])["refused"] == []
    return idle | busy


def warmed(folder: Path) -> str:
    """Reads the catalog's files into the page cache, as the baseline's are. Returns a token."""
    with Catalog.open(folder / "data") as catalog:
        token = catalog.create_token("benchmark", "editor").token
    for path in filter(Path.is_file, (folder / "data").rglob("*")):
        with path.open("rb") as stream:
            while stream.read(1 << 20):
                pass
    return token


def start_ups(tokens: dict[Path, str], times: int) -> list[float]:
    found = {folder: [] for folder in tokens}
    for folder in [*tokens] * times:
        with server(folder, tokens[folder]) as (_, _, start_up):
            found[folder].append(start_up)
    return [*map(statistics.median, found.values())]


def measure(folder: Path, tables: int, calls: int, smaller: int | None) -> dict[str, float]:
    """Calls alternate with the previous size's catalog, because the machine's speed drifts."""
    sizes = {folder: tables} | ({folder.with_name(str(smaller)): smaller} if smaller else {})
    tokens = {each: warmed(each) for each in sizes}
    starts = start_ups(tokens, 5 if calls >= 1000 else 1)
    with ExitStack() as stack:
        servers = [stack.enter_context(server(*each)) for each in tokens.items()]
        clients = [
            Client(port, t) for (_, port, _), t in zip(servers, tokens.values(), strict=True)
        ]
        (process, port, _), ours = servers[0], clients[0]
        memory = stack.enter_context(watching_memory(process.pid))
        document, _ = ours.call(f"GET /api/v1/tables/name/{name(1)}")
        bare = stack.enter_context(bare_server(folder, tables, document))
        kinds = kinds_of_call(ours, bare, tables, document)
        if smaller:
            others = kinds_of_call(clients[1], bare, smaller, document)
            kinds |= {f"smaller {kind}": others[kind] for kind in others if "bare" not in kind}
        times = {kind: [] for kind in kinds}
        for _ in range(ROUNDS):
            for kind in sorted(kinds, key=lambda kind: kind.removeprefix("smaller ")):
                share, call = kinds[kind]
                times[kind] += [call()[1] for _ in range(max(1, int(share * calls / ROUNDS)))]
                for client in clients if kind.endswith(("patch", "upsert")) else ():
                    catch_up(client)
        ours.call("GET /sparql?query=SELECT(COUNT(*)AS?n){?t+a+om:Table}")
        reads = {kind: kinds[kind][1] for kind in ("get", "search", "one hop")}
        times |= beside_an_ingestion(reads, Client(port, tokens[folder]), tables)
    figures = dict(zip(("start-up", "smaller start-up"), starts, strict=False))
    for kind, each in times.items():
        figures[kind] = statistics.median(each)
        figures[f"{kind} p99"] = statistics.quantiles(each, n=100, method="inclusive")[98]
    return figures | {"serving memory": max(memory)}


def catch_up(client: Client) -> None:
    """Waits for the projections to catch up, so that the next kind of call is not slowed."""
    client.call(f"GET /api/kg/lineage?depth=1&ref={name(0)}")
    client.call("GET /api/kg/search?q=newcomers")
