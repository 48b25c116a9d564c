"""An asset's page beside its API read, and the pages of a very wide and a very popular table."""

import argparse
import random
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import catalogs, serving
from kg import Catalog

TARGET = 10
WIDE, HUB = "warehouse.shop.large.wide", "warehouse.shop.large.hub"
ROUNDS = 5


def _large(tables: int, columns: int) -> Iterator[dict]:
    """One table with many columns, and one that half of all the others read."""
    listed = [{"name": f"column_{n}", "description": f"Column `{n}`."} for n in range(columns)]
    yield {"entityType": "table", "fullyQualifiedName": WIDE, "columns": listed}
    yield {"entityType": "table", "fullyQualifiedName": HUB}
    for number in range(tables // 2, tables):
        yield {"entityType": "lineage", "fromEntity": HUB, "toEntity": catalogs.name(number)}


def measure(folder: Path, tables: int, columns: int, calls: int) -> dict[str, tuple[float, int]]:
    """The median milliseconds of each kind of call, and the bytes of its last answer."""
    with Catalog.open(folder / "data") as catalog:
        records = [*catalogs.records(range(tables)), *_large(tables, columns)]
        assert not catalog.ingest(catalogs.write(folder / "catalog.jsonl", records)).refused
    token, numbers = serving.warmed(folder), random.Random(1).choices(range(tables), k=calls)
    ordinary = {
        "An ordinary table by `/api/kg/entity`": "/api/kg/entity?ref={}",
        "The same by `/api/v1/tables/name`": "/api/v1/tables/name/{}",
        "Its page": "/entity/{}",
    }
    large = {
        f"The page of a table with {columns:,} columns": f"/entity/{WIDE}",
        f"The page of one with {tables - tables // 2:,} direct dependants": f"/entity/{HUB}",
        "Its lineage picture": f"/entity/{HUB}/lineage",
        "Its impact": f"/entity/{HUB}/impact",
        "The first page": "/",
        "A search's page": "/search?q=order",
    }
    taken: dict[str, list[tuple[bytes, float]]] = {case: [] for case in ordinary | large}
    with serving.server(folder, token) as (_, port, _):
        client = serving.Client(port, token)
        serving.catch_up(client)
        for number in numbers:
            for case, path in ordinary.items():
                taken[case].append(client.call(f"GET {path.format(catalogs.name(number))}"))
        for case, path in large.items():
            taken[case] = [client.call(f"GET {path}") for _ in range(ROUNDS)]
    return {
        case: (statistics.median(time for _, time in each), len(each[-1][0]))
        for case, each in taken.items()
    }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=5000)
    parser.add_argument("--calls", type=int, default=1000)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(folder), options.tables, options.columns, options.calls)
    print(f"| {options.tables:,} tables | Milliseconds | KiB |\n|---|---:|---:|")
    for case, (milliseconds, size) in figures.items():
        print(f"| {case} | {milliseconds:,.2f} | {size / 1024:,.0f} |")
    own, theirs, page, *_ = (milliseconds for milliseconds, _ in figures.values())
    ratio = page / min(own, theirs)
    print(f"\nA page takes {ratio:.1f} times the quicker read, and the target is {TARGET}.")


if __name__ == "__main__":
    main()
