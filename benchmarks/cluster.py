"""Reads and writes on PostgreSQL, beside bare FastAPI routes on the same database."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from benchmarks import catalogs, serving
from kg import Catalog
from tests.databases import Postgres

_ROWS = {
    "bare read": "Bare route with one query",
    "get": "Get a table for the first time",
    "get again": "Get it again",
    "bare insert": "Bare transaction of one read and one insert",
    "patch": "Patch",
    "upsert": "Upsert",
    "alternating patch": "Patch, on each of two nodes in turn",
    "one hop": "Lineage, one hop",
    "search": "Search for one table",
}
_TARGETS = (
    ("A first get", "get", "bare read", 2),
    ("A repeated get", "get again", "bare read", 2),
    ("A patch", "patch", "bare insert", 3),
    ("An upsert", "upsert", "bare insert", 3),
)


@contextmanager
def _bare_server(url: str, tables: int, document: bytes):
    with psycopg.connect(url) as database:
        database.execute("CREATE TABLE documents (name TEXT PRIMARY KEY, body BYTEA)")
        rows = ((catalogs.name(number), document) for number in range(tables))
        database.cursor().executemany("INSERT INTO documents VALUES (%s, %s)", rows)
    command = (sys.executable, "-m", "benchmarks.bare_postgres", url)
    with serving.running(*command, stdout=subprocess.PIPE) as process:
        yield serving.Client(int(process.stdout.readline()))


def _timed(kinds: dict, clients: list[serving.Client], calls: int) -> dict[str, list[float]]:
    times = {kind: [] for kind in kinds}
    for _ in range(serving.ROUNDS):
        for kind, (share, call) in kinds.items():
            times[kind] += [call()[1] for _ in range(max(2, int(share * calls / serving.ROUNDS)))]
            for client in clients:
                serving.catch_up(client)
    return times


def measure(folder: Path, postgres: Postgres, tables: int, calls: int) -> tuple[dict, dict]:
    """Milliseconds of calls, and seconds of the load and of a new node's start."""
    url = postgres.database()
    (folder / "first").mkdir()
    (folder / "second").mkdir()
    start = time.perf_counter()
    with Catalog.open(folder / "first" / "data", ledger=url) as catalog:
        assert not catalog.ingest(catalogs.records(range(tables))).refused
        seconds = {"The load": time.perf_counter() - start}
        token = catalog.create_token("benchmark", "editor").token
    postgres.execute(url, "VACUUM ANALYZE")
    with ExitStack() as stack:
        ours = serving.Client(
            stack.enter_context(serving.server(folder / "first", token, url))[1], token
        )
        document, _ = ours.call(f"GET /api/v1/tables/name/{catalogs.name(1)}")
        bare = stack.enter_context(_bare_server(postgres.database(), tables, document))
        kinds = serving.kinds_of_call(ours, bare, tables, document)
        times = _timed({kind: kinds[kind] for kind in _ROWS if kind in kinds}, [ours], calls)

        start = time.perf_counter()
        other = serving.Client(
            stack.enter_context(serving.server(folder / "second", token, url))[1], token
        )
        serving.catch_up(other)
        seconds["A new node's start"] = time.perf_counter() - start
        patches = [
            kinds["patch"][1],
            serving.kinds_of_call(other, bare, tables, document)["patch"][1],
        ]
        alternating = {"alternating patch": (0.5, lambda: patches.reverse() or patches[0]())}
        return times | _timed(alternating, [ours, other], calls), seconds


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=5000)
    parser.add_argument("--calls", type=int, default=2000)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        times, seconds = measure(Path(folder), postgres, options.tables, options.calls)
    median = {kind: statistics.median(each) for kind, each in times.items()}
    print(f"| Milliseconds, with {options.tables:,} tables | p50 | p99 |\n|---|---:|---:|")
    for kind, label in _ROWS.items():
        p99 = statistics.quantiles(times[kind], n=100, method="inclusive")[98]
        print(f"| {label} | {median[kind]:.2f} | {p99:.2f} |")
    print()
    for label, kind, bare, target in _TARGETS:
        ratio = median[kind] / median[bare]
        print(f"{label} takes {ratio:.2f} times the bare route, and the target is {target}.")
    for label, each in seconds.items():
        print(f"{label} takes {each:.1f} s.")


if __name__ == "__main__":
    main()
