"""Ingestion and export by the command line, beside Oxigraph's bulk loader."""

import shutil
import sys
from pathlib import Path

from benchmarks import catalogs
from benchmarks.processes import CATAGRAPH, mebibytes, run

BULK_LOAD = """import sys, pyoxigraph
pyoxigraph.Store(sys.argv[1]).bulk_load(path=sys.argv[2], format=pyoxigraph.RdfFormat.N_TRIPLES)"""


def measure(folder: Path, tables: int) -> dict[str, float]:
    """Leaves the catalog in `folder/data`. Times run from a process's start to its exit."""
    file = catalogs.write(folder / "catalog.jsonl", catalogs.records(range(tables)))
    data, triples = ("--data", folder / "data"), folder / "catalog.nt"
    ingest, ingest_memory = run(CATAGRAPH, "ingest", file, *data)
    again, _ = run(CATAGRAPH, "ingest", file, *data)
    with file.open("a") as stream:
        stream.write('{"entityType": "team", "name": "newcomers"}\n')
    edited, edited_memory = run(CATAGRAPH, "ingest", file, "--source", "files", "--sync", *data)
    export, export_memory = run(CATAGRAPH, "export", "-o", triples, *data)
    bulk, _ = run(sys.executable, "-c", BULK_LOAD, folder / "bare", triples)
    triples.unlink()
    shutil.rmtree(folder / "bare")
    indexing, indexing_memory = run(CATAGRAPH, "search", "anything", *data)
    seconds = {"ingest": ingest, "again": again, "edited": edited, "bulk": bulk}
    seconds |= {"export": export, "indexing": indexing}
    return {
        **{name: 1000 * each / tables for name, each in seconds.items()},
        "ingest memory": max(ingest_memory, edited_memory, indexing_memory),
        "export memory": export_memory,
        "ledger disk": mebibytes(folder / "data" / "ledger.sqlite"),
        "graph disk": mebibytes(folder / "data" / "graph"),
        "search disk": mebibytes(folder / "data" / "search"),
    }
