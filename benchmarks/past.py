"""Impact as of an earlier time whose graph is not cached, beside a rebuild of the graph."""

import argparse
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from benchmarks import catalogs
from kg import Catalog
from kg.model.times import now
from kg.operations.base import Session
from kg.progress import silent
from kg.runtime.opening import open_store
from kg.runtime.store import Store

TARGET = 0.1
ROUNDS = 3
REACH = 100


def _change(catalog: Catalog, store: Store, tables: int, changes: int) -> None:
    """Mostly new descriptions, with some renames and deletions, from the last table back."""
    end, choose = store.ledger.head + changes, random.Random(1).random
    for number in reversed(range(tables)):
        if store.ledger.head >= end:
            return
        if (lot := choose()) < 0.02:
            catalog.delete(catalogs.name(number))
        elif lot < 0.1:
            catalog.rename(catalogs.name(number), f"renamed_{number}")
        else:
            catalog.edit(catalogs.name(number), description=f"Changed {number}.")
    raise SystemExit(f"{tables:,} tables are too few for {changes:,} changes.")


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(folder: Path, tables: int, changes: int) -> dict[str, float]:
    root = catalogs.name(catalogs.root_that_reaches(REACH, tables) or 0)
    with closing(open_store(folder / "data", silent)) as store:
        catalog = Catalog(Session(store))
        catalog.ingest(catalogs.write(folder / "catalog.jsonl", catalogs.records(range(tables))))
        recorded, moment = catalog.impact(root), str(now())
        time.sleep(0.002)
        _change(catalog, store, tables, changes)

        def ask() -> None:
            assert catalog.impact(root, as_of=moment) == recorded

        cold = []
        for _ in range(ROUNDS):
            store.past.forget()
            cold.append(_seconds(ask))
        return {
            f"Impact on {len(recorded.nodes):,} assets, first call": cold[0],
            "The same with no graph kept, median": statistics.median(cold),
            "The same with its graph kept": _seconds(ask),
            "Rebuild of the graph alone": _seconds(store.graph.rebuild),
        }


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20_000)
    parser.add_argument("--changes", type=int, default=1000)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(Path(folder), options.tables, options.changes)
    print(f"| {options.tables:,} tables, as of {options.changes:,} changes ago | Seconds |")
    print("|---|---:|")
    for case, seconds in figures.items():
        print(f"| {case} | {seconds:.3f} |")
    first, *_, rebuild = figures.values()
    print(f"\nThe first call takes {first / rebuild:.3f} of a rebuild, and the target is {TARGET}.")


if __name__ == "__main__":
    main()
