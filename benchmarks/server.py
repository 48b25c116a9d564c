"""Latency over HTTP, beside bare FastAPI: `python -m benchmarks.server [TABLES] [CALLS]`."""

import json
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kg import Catalog

SCHEMA = "warehouse.shop.public"
WORDS = [
    "order",
    "customer",
    "payment",
    "refund",
    "invoice",
    "shipment",
    "product",
    "review",
    "visit",
    "account",
]
ROUNDS = 10
"""The kinds of call take turns, so that a slow spell of the machine falls on all alike."""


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


def name(number):
    return f"{WORDS[number % 10]}_{WORDS[number // 10 % 10]}_{number}"


def request(number, **fields):
    columns = [
        {"name": f"{WORDS[n % 10]}_{n}", "dataType": "VARCHAR", "description": f"Column {n}."}
        for n in range(20)
    ]
    columns[3]["tags"] = [{"tagFQN": "PII.Sensitive"}]
    described = {"description": f"Table {number}.", "owners": [{"type": "team", "name": "core"}]}
    return {"name": name(number), "databaseSchema": SCHEMA, "columns": columns} | described | fields


def records(tables):
    """Each table feeds two others, so three hops down reach fourteen."""
    yield {"entityType": "team", "name": "core"}
    for number in range(tables):
        yield request(number, entityType="table")
        if number:
            ends = (f"{SCHEMA}.{name(n)}" for n in ((number - 1) // 2, number))
            yield {"entityType": "lineage"} | dict(
                zip(("fromEntity", "toEntity"), ends, strict=True)
            )


@contextmanager
def running(*command, **streams):
    process = subprocess.Popen(command, **streams)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


def start(stack, folder, tables):
    """Returns the ports of both servers, and a token."""
    with Catalog.open(folder / "data") as catalog:
        assert not catalog.ingest(records(tables)).refused
        catalog.search("")
        token = catalog.create_token("benchmark", "editor").token
    log = stack.enter_context((folder / "log").open("wb"))
    program = Path(sys.executable).with_name("catagraph")
    stack.enter_context(
        running(program, "serve", "--data", folder / "data", "--port", "0", stderr=log)
    )
    bare = running(
        sys.executable, "-m", "benchmarks.bare_server", folder / "bare", stdout=subprocess.PIPE
    )
    bare_port = int(stack.enter_context(bare).stdout.readline())
    while not (folder / "data" / "server.json").exists():
        time.sleep(0.05)
    url = json.loads((folder / "data" / "server.json").read_text())["url"]
    return int(url.rpartition(":")[2]), bare_port, token


def measure(ours, bare, tables, calls):
    choose, serial = random.Random(1).randrange, iter(range(10**9))
    ours.call("GET /api/kg/search?q=ready")
    first = [ours.call(f"GET /api/v1/tables/name/{SCHEMA}.{name(n)}") for n in range(tables)]
    documents = [document for document, _ in first]
    for number, document in enumerate(documents):
        bare.call(f"PUT /documents/{number}", document)

    def one():
        return f"{SCHEMA}.{name(choose(tables))}"

    def text(value):
        return json.dumps(value).encode()

    kinds = {
        "Bare read": lambda: bare.call(f"GET /documents/{choose(tables)}"),
        "Get": lambda: ours.call(f"GET /api/v1/tables/name/{one()}"),
        "Search": lambda: ours.call(
            f"GET /api/kg/search?q={WORDS[choose(10)]}+{WORDS[choose(10)]}"
        ),
        "Lineage, three hops": lambda: ours.call(
            f"GET /api/kg/lineage?direction=down&depth=3&ref={SCHEMA}.{name(choose(tables // 8))}"
        ),
        "Bare insert": lambda: bare.call(f"PUT /documents/new{next(serial)}", documents[0]),
        "Patch": lambda: ours.call(
            f"PATCH /api/v1/tables/name/{one()}",
            text([{"op": "add", "path": "/description", "value": f"Edit {next(serial)}."}]),
        ),
        "Upsert": lambda: ours.call(
            "PUT /api/v1/tables", text(request(choose(tables), schemaDefinition=f"{next(serial)}"))
        ),
    }
    times = {kind: [] for kind in kinds}
    for _ in range(ROUNDS):
        for kind, call in kinds.items():
            times[kind] += [call()[1] for _ in range(calls // ROUNDS)]
            time.sleep(0.1 * (kind in ("Patch", "Upsert")))
            ours.call("GET /api/kg/impact?depth=1&ref=warehouse.shop.public.order_order_0")
            ours.call("GET /api/kg/search?q=settled")
    return times | {"Get, for the first time": [elapsed for _, elapsed in first]}, kinds["Get"]


def beside_an_ingestion(get, other, tables):
    lines = (json.dumps(request(n, entityType="table")) for n in range(tables, 2 * tables))
    ingestion = threading.Thread(
        target=other.call, args=("POST /api/kg/ingest", "\n".join(lines).encode())
    )
    ingestion.start()
    times = [get()[1], get()[1]]
    while ingestion.is_alive():
        times.append(get()[1])
        time.sleep(0.01)
    return times


def main(tables=2000, calls=1000):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        port, bare_port, token = start(stack, Path(folder), tables)
        times, get = measure(Client(port, token), Client(bare_port), tables, calls)
        times["Get, beside a bulk ingestion"] = beside_an_ingestion(
            get, Client(port, token), tables
        )
    print(f"| {tables:,} tables of 20 columns | p50 ms | p99 ms | p50, times the bare route's |")
    print("|---|---:|---:|---:|")
    for kind, each in times.items():
        bare = times["Bare insert" if kind in ("Bare insert", "Patch", "Upsert") else "Bare read"]
        p50, p99 = (
            statistics.median(each),
            statistics.quantiles(each, n=100, method="inclusive")[98],
        )
        print(f"| {kind} | {p50:.2f} | {p99:.2f} | {p50 / statistics.median(bare):.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
