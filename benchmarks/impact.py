"""Impact, beside bare Oxigraph queries for the same assets, edges and owners."""

import statistics
import time
from pathlib import Path

import pyoxigraph

from benchmarks import catalogs
from kg import Catalog
from kg.model.terms import PREFIXES

SIZES = (100, 30_000)
REACHED = "SELECT ?asset { ROOT ^prov:wasDerivedFrom+ ?asset }"
ABOUT = {
    "assets": "?asset om:fullyQualifiedName ?name ; cg:entityType ?type",
    "edges": "?next prov:wasDerivedFrom ?asset",
    "owners": """LATERAL {
        { ?asset om:hasOwner ?owner } UNION { ?asset cg:parent/om:hasOwner ?owner } }""",
}


def bare(store: pyoxigraph.Store, root: str) -> dict[str, list]:
    """Finds the assets once, and then asks about them."""
    start = f"<urn:uuid:{root}>"
    found = store.query(REACHED.replace("ROOT", start), prefixes=PREFIXES)
    assets = " ".join([start, *(str(row[0]) for row in found)])
    queries = {
        name: f"SELECT * {{ VALUES ?asset {{ {assets} }} {q} }}" for name, q in ABOUT.items()
    }
    return {
        name: [[each.value for each in row] for row in store.query(text, prefixes=PREFIXES)]
        for name, text in queries.items()
    }


def measure(folder: Path, tables: int) -> dict[str, float]:
    figures = {}
    store = pyoxigraph.Store.read_only(str(folder / "data" / "graph"))
    with Catalog.open(folder / "data") as catalog:
        for size in SIZES:
            if (number := catalogs.root_that_reaches(size, tables)) is None:
                continue
            root = catalog.get(catalogs.name(number))["id"]
            rows, answer = bare(store, root), catalog.impact(root)
            assert len(rows["assets"]) == len(answer.nodes) + 1
            assert len(rows["edges"]) == len(answer.edges)
            del rows, answer
            cases = {
                "bare impact": lambda root=root: bare(store, root),
                "impact": lambda root=root: catalog.impact(root),
                "impact without edges": lambda root=root: catalog.impact(root, edges=False),
            }
            times = {case: [] for case in cases}
            for _ in range(3 if size > 1000 else 51):
                for case, work in cases.items():
                    start = time.perf_counter()
                    work()
                    times[case].append(1000 * (time.perf_counter() - start))
            figures |= {f"{case} {size}": statistics.median(each) for case, each in times.items()}
    return figures
