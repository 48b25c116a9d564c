"""The figures as Markdown tables, and their ratios against the targets as a plot."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

Figures = dict[int, dict[str, float]]

ROWS = {
    "Milliseconds for a table and its ten edges": {
        "plain": "Plain pipeline",
        "bulk": "Oxigraph's bulk loader, on ready-made triples",
        "ingest": "Ingest",
        "again": "Ingest the same file again",
        "edited": "Ingest it with one record added, as a snapshot",
        "export": "Export as N-Triples",
        "indexing": "Build the search index",
    },
    "Milliseconds over HTTP, p50 / p99": {
        "bare read": "Bare read",
        "get": "Get a table for the first time",
        "get again": "Get it again",
        "search": "Search for one table",
        "broad search": "Search for a word that a fifth of them have",
        "one hop": "Lineage, one hop",
        "lineage": "Lineage, three hops",
        "bare insert": "Bare synced insert",
        "patch": "Patch",
        "upsert": "Upsert",
        "idle get": "Paced get, while idle",
        "busy get": "Paced get, during a bulk ingestion",
        "idle search": "Paced search, while idle",
        "busy search": "Paced search, during a bulk ingestion",
        "idle one hop": "Paced lineage of one hop, while idle",
        "busy one hop": "Paced lineage of one hop, during a bulk ingestion",
    },
    "Milliseconds": {
        "bare impact 100": "Bare queries for an impact of 100 assets",
        "impact 100": "Impact on 100 assets",
        "bare impact 30000": "Bare queries for an impact of 30,000 assets",
        "impact 30000": "Impact on 30,000 assets",
        "impact without edges 30000": "The same without edges, as the tree shows it",
        "path to dependants": "Bare property path to 20,000 dependants",
        "dependants": "Impact on 20,000 dependants, without edges",
        "path of three hops": "Bare property path of three hops",
        "three hops": "Three hops of lineage with their edges, in Python",
        "start-up": "Start the server and answer a search",
    },
    "Milliseconds, without and with the ready-made policies": {
        "patch, none": "Patch of owner and description, without",
        "patch, policies": "Patch of owner and description, with",
        "new table, none": "New table, without",
        "new table, policies": "New table, with",
        "new edge, none": "New edge with a column mapping, without",
        "new edge, policies": "New edge with a column mapping, with",
        "schema owner, none": "Another owner for a schema of 100 tables, without",
        "schema owner, policies": "Another owner for a schema of 100 tables, with",
        "ingest, none": "Ingest, for a table and its edges, without",
        "ingest, policies": "Ingest, for a table and its edges, with",
        "pyshacl report": "pySHACL on the whole graph",
        "report": "The report",
        "report command": "`policy report --json`, from start to exit",
    },
    "MiB": {
        "ingest memory": "Peak memory, ingesting, syncing or indexing",
        "export memory": "Peak memory, exporting",
        "serving memory": "Peak memory, serving, with its workers",
        "report memory": "Peak memory, reporting on the policies",
        "ledger disk": "Ledger on disk",
        "graph disk": "Graph on disk",
        "search disk": "Search index on disk",
    },
}


class Ratio(NamedTuple):
    case: str
    value: float
    target: float
    is_least: bool = False

    @property
    def used(self) -> float:
        """The fraction of the target that is used. Above 1, the target is missed."""
        return self.target / self.value if self.is_least else self.value / self.target


def ratios(figures: Figures) -> list[Ratio]:
    """The ratios at the largest size, and the growth from the previous size to it."""
    sizes = sorted(figures)
    top, smaller = figures[sizes[-1]], figures[sizes[-2:][0]]
    found = [
        Ratio(
            "Ingest, times as fast as the plain pipeline", top["plain"] / top["ingest"], 10, True
        ),
        Ratio("Ingest, times the bulk loader's time", top["ingest"] / top["bulk"], 2.5),
        Ratio("The same file again, times as fast", top["ingest"] / top["again"], 5, True),
        Ratio(
            "That file with one record added, times as fast",
            top["ingest"] / top["edited"],
            10,
            True,
        ),
        Ratio("First get, times the bare read", top["get"] / top["bare read"], 1.5),
        Ratio("Repeated get, times the bare read", top["get again"] / top["bare read"], 1.5),
        Ratio("Patch, times the bare insert", top["patch"] / top["bare insert"], 2),
    ]
    for key, noun in (("get", "Get"), ("search", "Search"), ("one hop", "Lineage")):
        value = top[f"busy {key} p99"] / top[f"idle {key} p99"]
        found.append(Ratio(f"{noun} p99 during an ingestion, times idle", value, 10))
    for size in (size for size in (100, 30_000) if f"impact {size}" in top):
        value = top[f"impact {size}"] / top[f"bare impact {size}"]
        found.append(Ratio(f"Impact on {size:,} assets, times the bare queries", value, 1.5))
    if "dependants" in top:
        value = top["dependants"] / top["path to dependants"]
        found.append(Ratio("Impact on 20,000 without edges, times the bare path", value, 2))
    value = top["three hops"] / top["path of three hops"]
    found.append(Ratio("Three hops with their edges, times the bare path", value, 3))
    for key in ("ingest", "get", "search", "broad search", "lineage", "patch", "start-up"):
        case = f"{key.capitalize()}, times its cost at {sizes[-2:][0]:,} tables"
        found.append(
            Ratio(
                case,
                top[key] / top.get(f"smaller {key}", smaller[key]),
                1.3 if key == "ingest" else 1.5,
            )
        )
    memory = max(value for key, value in top.items() if key.endswith("memory"))
    return [*found, Ratio("Peak memory, GiB", memory / 1024, 2), *_of_policies(figures)]


def _of_policies(figures: Figures) -> Iterator[Ratio]:
    """The ratios of the policies, each at the largest size at which it was measured."""
    for key in ("patch", "new table", "new edge", "schema owner", "ingest"):
        for size in [size for size in sorted(figures) if f"{key}, none" in figures[size]][-1:]:
            value = figures[size][f"{key}, policies"] / figures[size][f"{key}, none"]
            yield Ratio(f"{key.capitalize()} with policies at {size:,}, times with none", value, 3)
    for size in [size for size in sorted(figures) if "report" in figures[size]][-1:]:
        value = figures[size]["pyshacl report"] / figures[size]["report"]
        yield Ratio(f"Policy report at {size:,}, times as fast as pySHACL", value, 10, True)


def _number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 0.01 else 3}f}"


def _cell(figures: dict[str, float], key: str) -> str:
    return " / ".join(_number(figures[each]) for each in (key, f"{key} p99") if each in figures)


def tables(figures: Figures) -> str:
    lines = [f"| At {max(figures):,} tables | Measured | Target | |", "|---|---:|---:|---|"]
    for ratio in ratios(figures):
        target = f"at {'least' if ratio.is_least else 'most'} {ratio.target:g}"
        status = "met" if ratio.used <= 1 else "**missed**"
        lines.append(f"| {ratio.case} | {_number(ratio.value)} | {target} | {status} |")
    for unit, rows in ROWS.items():
        lines += ["", f"| {unit} | {' | '.join(f'{size:,} tables' for size in figures)} |"]
        lines.append("|---|" + "---:|" * len(figures))
        for key, case in rows.items():
            lines.append(
                f"| {case} | {' | '.join(_cell(each, key) for each in figures.values())} |"
            )
    return "\n".join(lines)


def plot(figures: Figures, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    found = ratios(figures)[::-1]
    figure = Figure(figsize=(9, 7.5), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7f62" if each.used <= 1 else "#c0392b" for each in found]
    bars = axes.barh([each.case for each in found], [each.used for each in found], color=colours)
    axes.bar_label(bars, [_number(each.value) for each in found], padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.margins(x=0.1)
    axes.set(title=f"At {max(figures):,} tables", xlabel="Share of the allowance; past 1 is a miss")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "catagraph"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None, "Format": None, "Type": None})
