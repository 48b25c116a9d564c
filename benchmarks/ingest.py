"""Times ingestion beside the plain pipeline, and `catagraph impact` from start to end.

Run it on an idle machine: `python -m benchmarks.ingest`.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import plain_pipeline
from kg import Catalog
from kg.model import files

COLUMNS = 20


def write_tables(path: Path, count: int) -> Path:
    with path.open("w", encoding="utf-8") as stream:
        for number in range(count):
            record = {
                "entityType": "table",
                "fullyQualifiedName": f"warehouse.shop.schema_{number // 100}.table_{number}",
                "description": f"Table {number} of the benchmark.",
                "columns": [
                    {"name": f"column_{n}", "dataType": "VARCHAR", "description": f"Column {n}."}
                    for n in range(COLUMNS)
                ],
            }
            stream.write(json.dumps(record) + "\n")
    return path


def seconds(work, *arguments) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def ingest(path: Path, folder: Path) -> None:
    """From opening the store to closing it, so that the graph is written and flushed."""
    with Catalog.open(folder) as catalog:
        if refused := catalog.ingest(path).refused:
            raise ValueError(refused)


def impact(folder: Path) -> None:
    program = Path(sys.executable).with_name("catagraph")
    command = [program, "impact", "fact_orders.amount", "--data", folder]
    subprocess.run(command, check=True, capture_output=True)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=11, help="of impact; the median counts")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        tables = write_tables(scratch / "tables.jsonl", options.tables)
        plain = seconds(plain_pipeline.ingest, tables, scratch / "plain")
        cases = {
            "Plain pipeline, one table at a time": plain,
            "Catagraph": seconds(ingest, tables, scratch / "store"),
            "Catagraph, the same file again": seconds(ingest, tables, scratch / "store"),
        }
        ingest(files.EXAMPLES / "shop" / "metadata", scratch / "shop")
        start_to_end = [seconds(impact, scratch / "shop") for _ in range(options.runs)]
    print(f"| {options.tables:,} tables of {COLUMNS} columns | ms a table | times as fast |")
    print("|---|---:|---:|")
    for case, took in cases.items():
        print(f"| {case} | {1000 * took / options.tables:.2f} | {plain / took:.1f} |")
    print(f"\n`catagraph impact` on the demo: {statistics.median(start_to_end):.2f} s")


if __name__ == "__main__":
    main()
