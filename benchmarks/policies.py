"""Writes with the ready-made policies beside writes with none, and the report beside pySHACL."""

import itertools
import json
import multiprocessing
import random
import shutil
import statistics
import time
from contextlib import ExitStack
from pathlib import Path

import pyshacl
import rdflib
from rdflib import SH

from benchmarks import catalogs
from benchmarks.catalogs import name
from benchmarks.processes import CATAGRAPH, run
from benchmarks.serving import ROUNDS, Client, catch_up, server
from kg import Catalog
from kg.model.model import BUILT_IN, ready_made_policies

MOST_FOR_WRITES = 20_000
MOST_FOR_PYSHACL = 2000


def violating_records(tables: int):
    """Gives the policies something to find: tier-1 tables, and personal data upstream."""
    for number in range(0, tables, 10):
        record = {"entityType": "table", "fullyQualifiedName": name(number)}
        columns = catalogs.table(number)["columns"]
        columns[0]["tags"] = ["PII.Sensitive"]
        yield record | {"columns": columns, "tags": ["Tier.Tier1"] * (number % 50 == 0)}


def writes(client: Client, tables: int) -> dict:
    """The writes to time. Each changes triples that the policies read."""
    choose, serial = random.Random(3).randrange, itertools.count(10**6, 100)

    def patch():
        owners = [{"type": "team", "name": f"team_{choose(19)}"}]
        operations = [{"op": "add", "path": "/owners", "value": owners}]
        operations += [{"op": "add", "path": "/description", "value": f"Edit {next(serial)}."}]
        return f"PATCH /api/v1/tables/name/{name(choose(tables))}", operations

    def new_table():
        request = catalogs.table(next(serial) + 1) | {
            "databaseSchema": catalogs.schema(choose(tables))
        }
        return "PUT /api/v1/tables", request

    def new_edge():
        details = {"columnsLineage": [{"fromColumns": ["column_1"], "toColumn": "column_2"}]}
        ends = "/".join(f"table/name/{name(choose(tables))}" for _ in range(2))
        return f"PUT /api/v1/lineage/{ends}", details

    def schema_owner():
        owners = [{"type": "team", "name": f"team_{choose(catalogs.TEAMS)}"}]
        path = f"/api/v1/databaseSchemas/name/{catalogs.schema(choose(tables))}"
        return f"PATCH {path}", [{"op": "add", "path": "/owners", "value": owners}]

    def timed(request):
        line, body = request()
        return client.call(line, json.dumps(body).encode())[1]

    requests = {"patch": patch, "new table": new_table, "new edge": new_edge}
    requests["schema owner"] = schema_owner
    return {kind: lambda request=request: timed(request) for kind, request in requests.items()}


def beside_no_policies(folders: dict[str, Path], token: str, tables: int, calls: int) -> dict:
    more = catalogs.records(range(2 * tables, 2 * tables + min(tables, 2000)))
    bulk = [each for each in more if each["entityType"] != "lineage" or is_inside(each, tables)]
    times: dict[str, list[float]] = {}
    with ExitStack() as stack:
        clients = {
            k: Client(stack.enter_context(server(f, token))[1], token) for k, f in folders.items()
        }
        kinds = {
            f"{kind}, {k}": call
            for k, c in clients.items()
            for kind, call in writes(c, tables).items()
        }
        for _ in range(ROUNDS):
            for kind, call in kinds.items():
                times.setdefault(kind, []).extend(call() for _ in range(max(1, calls // 30)))
                for client in clients.values():
                    catch_up(client)
        for key, client in clients.items():
            answer, took = client.call(
                "POST /api/kg/ingest", "\n".join(map(json.dumps, bulk)).encode()
            )
            assert json.loads(answer)["refused"] == []
            times[f"ingest, {key}"] = [took / min(tables, 2000)]
    return {kind: statistics.median(each) for kind, each in times.items()}


def is_inside(edge: dict, tables: int) -> bool:
    return int(edge["fromEntity"].rpartition("_")[2]) >= 2 * tables


def beside_pyshacl(folder: Path) -> dict:
    """Neither time includes start-up, and pySHACL's does not include reading the graph."""
    catalog = Catalog.open(folder / "data")
    catalog.export(folder / "whole.nt", format="ntriples")
    data = rdflib.Graph().parse(folder / "whole.nt")
    data.parse(data="".join(f"{quad} .\n" for quad in BUILT_IN.hierarchy), format="nt")
    shapes = rdflib.Graph()
    for path in ready_made_policies().values():
        shapes.parse(path)
    start = time.perf_counter()
    _, theirs, _ = pyshacl.validate(data, shacl_graph=shapes, inplace=True)
    middle = time.perf_counter()
    ours = catalog.policy_report()
    end = time.perf_counter()
    catalog.close()
    full_name = rdflib.URIRef(BUILT_IN.prefixes["om"] + "fullyQualifiedName")
    results = theirs.objects(None, SH.result)
    found = [(theirs.value(r, SH.resultMessage), theirs.value(r, SH.focusNode)) for r in results]
    expected = [f"{message} ({data.value(focus, full_name)})." for message, focus in found]
    assert sorted(expected) == sorted(f.message.partition(": ")[2] for f in ours.violations) != []
    return {"pyshacl report": 1000 * (middle - start), "report": 1000 * (end - middle)}


def measure(folder: Path, tables: int, calls: int) -> dict[str, float]:
    """Works on copies of the catalog, because the next size is measured beside this one."""
    figures, free, ruled = {}, folder / "free", folder / "ruled"
    shutil.copytree(folder / "data", ruled / "data")
    with Catalog.open(ruled / "data") as catalog:
        assert catalog.ingest(violating_records(tables), source="blemishes").refused == []
        token = catalog.create_token("benchmark", "editor").token
    if tables <= MOST_FOR_WRITES:
        shutil.copytree(ruled, free)
    with Catalog.open(ruled / "data") as catalog:
        for policy in ready_made_policies():
            catalog.add_policy(policy, limit=0)
    if tables <= MOST_FOR_PYSHACL:
        # In another process: this one's peak memory would count towards its children's.
        with multiprocessing.get_context("spawn").Pool(1) as apart:
            figures |= apart.apply(beside_pyshacl, [ruled])
    report = (CATAGRAPH, "policy", "report", "--json", "--data", ruled / "data")
    seconds, memory = run(*report, status=1)
    figures |= {"report command": 1000 * seconds, "report memory": memory}
    if tables <= MOST_FOR_WRITES:
        figures |= beside_no_policies({"none": free, "policies": ruled}, token, tables, calls)
    return figures
