"""Impact, beside bare Oxigraph queries for the same assets, edges and owners.

Impact and lineage also run beside the bare property path, which gives only the assets' IRIs.
"""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import pyoxigraph

from benchmarks import catalogs
from kg import Catalog
from kg.model.terms import PREFIXES

SIZES = (100, 30_000)
REACHED = "SELECT ?asset { ROOT ^prov:wasDerivedFrom+ ?asset }"
DEPENDANTS = 20_000
# With `?` around each level, Oxigraph runs it as one path, which is quicker than as joins.
THREE_HOPS = """SELECT DISTINCT ?asset {
    ROOT ((prov:wasDerivedFrom?/prov:wasDerivedFrom?)?/prov:wasDerivedFrom?)? ?asset }"""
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


def path(store: pyoxigraph.Store, query: str, root: str) -> list[str]:
    found = store.query(query.replace("ROOT", f"<urn:uuid:{root}>"), prefixes=PREFIXES)
    return [row[0].value for row in found]


def in_turn(cases: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each case's median, in milliseconds."""
    times = {case: [] for case in cases}
    for _ in range(rounds):
        for case, work in cases.items():
            start = time.perf_counter()
            work()
            times[case].append(1000 * (time.perf_counter() - start))
    return {case: statistics.median(each) for case, each in times.items()}


def beside_paths(
    store: pyoxigraph.Store, catalog: Catalog, tables: int, dependants: int = DEPENDANTS
) -> dict[str, float]:
    last = catalog.get(catalogs.name(tables - 1))["id"]
    hops = {
        "path of three hops": lambda: path(store, THREE_HOPS, last),
        "three hops": lambda: catalog.lineage(last, depth=3),
    }
    assert len(hops["path of three hops"]()) == len(hops["three hops"]().nodes) + 1
    figures = in_turn(hops, 21)
    if (number := catalogs.root_that_reaches(dependants, tables)) is not None:
        root = catalog.get(catalogs.name(number))["id"]
        reach = {
            "path to dependants": lambda: path(store, REACHED, root),
            "dependants": lambda: catalog.impact(root, edges=False),
        }
        assert len(reach["path to dependants"]()) == len(reach["dependants"]().nodes)
        figures |= in_turn(reach, 5)
    return figures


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
            times = in_turn(cases, 3 if size > 1000 else 51)
            figures |= {f"{case} {size}": each for case, each in times.items()}
        return figures | beside_paths(store, catalog, tables)
