"""A schema by its id, beside a bare FastAPI route that gives the same bytes from memory."""

import argparse
import json
import random
import statistics
import tempfile
from pathlib import Path

from benchmarks import serving

TARGET = 1.3


def _request(number: int) -> bytes:
    fields = [{"name": f"f{n}", "type": "string", "doc": f"Field {n}."} for n in range(20)]
    schema = {"type": "record", "name": f"Event{number}", "fields": fields}
    return json.dumps({"schema": json.dumps(schema)}).encode()


def measure(folder: Path, schemas: int, calls: int) -> dict[str, list[float]]:
    token = serving.warmed(folder)
    with serving.server(folder, token) as (_, port, _), serving.bare_server(folder, 0, b"") as bare:
        ours, choose = serving.Client(port, token), random.Random(1).randint
        times = {"Register": [], "Bare route": [], "Schema by id": []}
        for n in range(1, schemas + 1):
            line = f"POST /registry/subjects/t{n}-value/versions"
            times["Register"].append(ours.call(line, _request(n))[1])
            bare.call(f"PUT /memory/{n}", ours.call(f"GET /registry/schemas/ids/{n}")[0])
        ours.call("GET /api/kg/search?q=newcomers")  # The projections have caught up.
        ways = {"Bare route": (bare, "/memory"), "Schema by id": (ours, "/registry/schemas/ids")}
        for _ in range(serving.ROUNDS):
            for kind, (client, path) in ways.items():
                lines = (f"GET {path}/{choose(1, schemas)}" for _ in range(calls // serving.ROUNDS))
                times[kind] += [client.call(line)[1] for line in lines]
    return times


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schemas", type=int, default=1000)
    parser.add_argument("--calls", type=int, default=20_000)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        times = measure(Path(folder), options.schemas, options.calls)
    print(f"| Milliseconds, with {options.schemas:,} schemas | p50 | p99 |\n|---|---:|---:|")
    for kind, each in times.items():
        p99 = statistics.quantiles(each, n=100, method="inclusive")[98]
        print(f"| {kind} | {statistics.median(each):.2f} | {p99:.2f} |")
    ratio = statistics.median(times["Schema by id"]) / statistics.median(times["Bare route"])
    print(f"\nA schema by id takes {ratio:.2f} times the bare route, and the target is {TARGET}.")


if __name__ == "__main__":
    main()
