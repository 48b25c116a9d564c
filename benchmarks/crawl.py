"""A first crawl of PostgreSQL, against OpenMetadata's connector. Each writes to a fresh server."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.processes import CATAGRAPH
from kg import Catalog
from tests.databases import Postgres
from tests.servers import Server, tool

TARGET = 5
SCHEMAS = 10
_QUIET = {"DO_NOT_TRACK": "1", "NO_PROXY": "*", "PYTHONWARNINGS": "ignore"}


def fill(postgres: Postgres, tables: int) -> str:
    """Each table has ten columns, two comments and a primary key, and one in five a foreign key."""
    url = postgres.database("".join(f"CREATE SCHEMA s{n};" for n in range(SCHEMAS)), "shop")
    for start in range(0, tables, 100):
        postgres.execute(url, "".join(map(_table, range(start, min(start + 100, tables)))))
    return url


def _table(number: int) -> str:
    def name(number: int) -> str:
        return f"s{number % SCHEMAS}.table_{number}"

    key = f"REFERENCES {name(number - 1)}" if number % 5 == 4 else ""
    return f"""CREATE TABLE {name(number)} (
            id bigint PRIMARY KEY, parent_id bigint {key}, code varchar(20) NOT NULL, title text,
            amount numeric(12, 2), quantity integer, is_open boolean, day date,
            created_at timestamptz, details jsonb);
        COMMENT ON TABLE {name(number)} IS 'Table {number} of the benchmark.';
        COMMENT ON COLUMN {name(number)}.code IS 'What people call it.';"""


def _ours(server: Server, url: str) -> list:
    return [CATAGRAPH, "crawl", url, "--service", "wh", "--data", server.folder]


def _theirs(server: Server, port: int) -> list:
    connection = {
        "type": "Postgres",
        "username": "postgres",
        "authType": {"password": "unused"},
        "hostPort": f"127.0.0.1:{port}",
        "database": "shop",
    }
    # Their connector skips what our crawl does not read.
    scope = {
        "type": "DatabaseMetadata",
        "includeStoredProcedures": False,
        "includeTags": False,
        "schemaFilterPattern": {"excludes": ["information_schema"]},
    }
    target = {
        "hostPort": f"{server.url}/api",
        "authProvider": "openmetadata",
        "securityConfig": {"jwtToken": "unused"},
    }
    workflow = {
        "source": {
            "type": "postgres",
            "serviceName": "wh",
            "serviceConnection": {"config": connection},
            "sourceConfig": {"config": scope},
        },
        "sink": {"type": "metadata-rest", "config": {}},
        "workflowConfig": {"loggerLevel": "WARN", "openMetadataServerConfig": target},
    }
    file = server.folder.with_name("workflow.json")
    file.write_text(json.dumps(workflow))
    return [tool("openmetadata", "metadata"), "ingest", "-c", file]


def _timed(command: list, server: Server, tables: int) -> float:
    """Seconds from start to exit. A run counts only if every table and column was stored."""
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=server.folder.parent, env=os.environ | _QUIET, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    with Catalog.open(server.folder) as catalog:
        query = "SELECT (count(?c) AS ?n) { ?t a om:Table ; om:hasColumn ?c }"
        columns = int(catalog.sparql(query).rows[0]["n"])
    if done.returncode or columns != tables * 10:
        raise SystemExit(f"{command[0]} stored {columns} columns.\n{done.stdout}{done.stderr}")
    return seconds


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crawl", description=__doc__)
    parser.add_argument("--tables", type=int, default=2000)
    tables = parser.parse_args(arguments).tables
    with Postgres() as postgres, tempfile.TemporaryDirectory() as scratch:
        url = fill(postgres, tables)
        with Server(Path(scratch, "ours")) as server:
            first, again = (_timed(_ours(server, url), server, tables) for _ in range(2))
        with Server(Path(scratch, "theirs")) as server:
            theirs = _timed(_theirs(server, postgres.port), server, tables)
    print(f"| {tables:,} PostgreSQL tables | Seconds |\n|---|---|")
    print(f"| OpenMetadata's connector | {theirs:.1f} |")
    print(f"| `catagraph crawl` | {first:.1f} |")
    print(f"| `catagraph crawl`, with nothing changed | {again:.1f} |")
    print(f"\nThe first crawl is {theirs / first:.1f} times as fast. The target is {TARGET}.")


if __name__ == "__main__":
    main()
