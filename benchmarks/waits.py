"""The longest wait of an edit and of a sign-in, during each kind of long work."""

import argparse
import itertools
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

from benchmarks import catalogs, serving
from kg import Catalog
from kg.model.model import EXAMPLES, ready_made_policies
from tests.databases import Postgres

TARGET = 250
"""Milliseconds."""
_PAUSE = 0.02


def long_work(tables: int) -> Iterator[tuple[str, str, bytes]]:
    """The name, path and body of each request."""

    def records(description: str) -> bytes:
        changed = (
            each | {"description": description} if each["entityType"] == "table" else each
            for each in catalogs.records(range(tables))
        )
        return "\n".join(map(json.dumps, changed)).encode()

    yield "Nothing", "", b""
    yield "`validate`", "validate", records("Validated.")
    yield "A dry run", "ingest?source=nightly&sync=true&dryRun=true", records("Tried.")
    yield "A sync", "ingest?source=nightly&sync=true", records("Synced.")
    yield "`verify`", "verify", b""
    yield "A backup", "backup", b""
    for name, path in ready_made_policies().items():
        policy = {"name": name, "shapes": path.read_text()}
        yield f"`policy add {name}`", "policies?limit=0", json.dumps(policy).encode()
    folder = EXAMPLES / "reporting" / "reporting"
    files = {each.relative_to(folder).as_posix(): each.read_text() for each in folder.glob("*/*")}
    yield "`model add`", "models", json.dumps({"name": "reporting", "files": files}).encode()


def _longest(call: Callable[[], float], is_over: Callable[[], bool]) -> float:
    waits = [call()]
    while not is_over():
        time.sleep(_PAUSE)
        waits.append(call())
    return max(waits)


def measure(
    folder: Path, url: str | None, tables: int
) -> Iterator[tuple[str, float, float, float]]:
    """For each kind of work: its seconds, and the longest edit and sign-in in milliseconds."""
    folder.mkdir()
    with Catalog.open(folder / "data", ledger=url) as catalog:
        assert not catalog.ingest(catalogs.records(range(tables)), source="nightly").refused
        admin, editor = (catalog.create_token(role, role).token for role in ("admin", "editor"))
    with (
        serving.server(folder, admin, url) as (_, port, _),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as http,
        httpx.Client(base_url=http.base_url, timeout=None, trust_env=False) as browser,
        ThreadPoolExecutor(3) as threads,
    ):
        serial = itertools.count()
        serving.catch_up(serving.Client(port, editor))

        def edit() -> float:
            patch = [{"op": "add", "path": "/description", "value": f"Edit {next(serial)}."}]
            line = f"PATCH /api/v1/tables/name/{catalogs.name(1)}"
            return serving.Client(port, editor).call(line, json.dumps(patch).encode())[1]

        def sign_in() -> float:
            browser.cookies.clear()
            csrf = re.search(r'name="csrf" value="(\w+)"', browser.get("/sign-in").text)[1]
            answer = browser.post("/sign-in", data={"csrf": csrf, "token": editor})
            assert answer.status_code == 303, answer.text
            return 1000 * answer.elapsed.total_seconds()

        def work(path: str, body: bytes) -> float:
            start = time.perf_counter()
            if path:
                headers = {"authorization": f"Bearer {admin}"}
                http.post(f"/api/kg/{path}", content=body, headers=headers).raise_for_status()
            else:
                time.sleep(20 * _PAUSE)
            return time.perf_counter() - start

        edit(), sign_in()  # The first of each imports its code.
        for name, path, body in long_work(tables):
            working = threads.submit(work, path, body)
            waits = [threads.submit(_longest, call, working.done) for call in (edit, sign_in)]
            yield name, working.result(), *(each.result() for each in waits)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20_000)
    tables = parser.parse_args(arguments).tables
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        for ledger, url in (("SQLite", None), ("PostgreSQL", postgres.database())):
            print(f"| On {ledger} with {tables:,} tables, during | Seconds | ", end="")
            print(f"Longest edit, ms | Longest sign-in, ms | Under {TARGET} ms |")
            print("|---|---:|---:|---:|---|")
            for name, seconds, edit, sign_in in measure(Path(folder, ledger), url, tables):
                verdict = "met" if max(edit, sign_in) < TARGET else "**missed**"
                cells = f"{name} | {seconds:.1f} | {edit:,.0f} | {sign_in:,.0f} | {verdict}"
                print(f"| {cells} |", flush=True)
            print()


if __name__ == "__main__":
    main()
