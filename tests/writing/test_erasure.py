"""After a hard deletion, the data folder's bytes are searched for the entity's content."""

import json
import random
import shutil

import pytest

from kg import Catalog
from tests.builders import (
    PG,
    dataset,
    described,
    edge,
    entity,
    event,
    full,
    load,
    project,
    proposal,
    table,
    upstream,
    urn,
)
from tests.servers import eventually

MARK = "qzxjvk"
NAME, COLUMN, TEXT = f"{MARK}name", f"{MARK}column", f"{MARK}text"


def holding(folder):
    """The top-level files and folders that have the mark."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).parts[0] for path in files if MARK.encode() in _read(path)}


def _read(path):
    try:
        return path.read_bytes()
    except FileNotFoundError:  # A server has just removed it.
        return b""


def referring(name, **more):
    key = {"constraintType": "FOREIGN_KEY", "columns": ["x"]}
    key["referredColumns"] = [f"{full(NAME)}.{COLUMN}"]
    return table(name, "x", tableConstraints=[key], **more)


def from_files(catalog):
    own = table(NAME, {"name": COLUMN, "tags": ["Secret.Yes"]}, sampleData={"rows": [[TEXT]]})
    load(catalog, entity("classification", "Secret", propagates=True), entity("tag", "Secret.Yes"))
    load(catalog, own, referring("now"), referring("once"), referring("deleted"))
    load(catalog, table("b", "x"), table("c", "x"), table("d", "x"))
    load(catalog, edge(NAME, "b", {"x": [COLUMN]}), *(edge("b", n, {"x": ["x"]}) for n in "cd"))
    load(catalog, table("once", "x"), table(f"{MARK}twin", description=TEXT))
    catalog.delete("deleted")
    catalog.delete("d")
    catalog.merge(f"{MARK}twin", NAME)
    catalog.edit(NAME, description=TEXT)
    assert catalog.ingest(table(NAME, tableType=TEXT), source="broken").refused
    return catalog.rename(NAME, "plain")["id"]


def from_dbt(catalog):
    load(catalog, project("postgres", NAME, "other", describe=True))
    return NAME


def from_openlineage(catalog):
    cited = {"inputFields": [{"namespace": PG, "name": f"db.public.{NAME}", "field": COLUMN}]}
    own = dataset(NAME, COLUMN, documentation={"description": TEXT})
    load(catalog, event("job", [own], [dataset("b", columnLineage={"fields": {"x": cited}})]))
    load(catalog, event("writer", "a", [own]), event("past", [own], "c"))
    load(catalog, event("past", "a", "c", run="2", at=5))
    return NAME


def openlineage_pipeline(catalog):
    load(catalog, event(NAME, "a", "b", documentation={"description": TEXT}))
    load(catalog, event(f"{NAME}.{COLUMN}", "b", "c", parent=NAME, run=TEXT))
    return f"pipeline:{NAME}"


def from_datahub(catalog):
    field = f"urn:li:schemaField:({urn(NAME)},{COLUMN})"
    fine = {"upstreams": [field], "downstreams": [f"urn:li:schemaField:({urn('b')},x)"]}
    lineage = {"upstreams": [{"dataset": urn(NAME)}], "fineGrainedLineages": [fine]}
    load(
        catalog,
        described(urn(NAME), TEXT),
        proposal(urn(NAME), "schemaMetadata", {"fields": [{"fieldPath": COLUMN}]}),
        proposal(urn("b"), "upstreamLineage", lineage),
        proposal(field, "documentation", {"documentations": [{"documentation": TEXT}]}),
        proposal(
            "urn:li:dataProcessInstance:1", "dataProcessInstanceInput", {"inputs": [urn(NAME)]}
        ),
    )
    return NAME


def datahub_pipeline(catalog):
    flow = f"urn:li:dataFlow:(airflow,{NAME},prod)"
    job = f"urn:li:dataJob:({flow},{COLUMN})"
    ends = {"inputDatasets": [urn("a")], "outputDatasets": [urn("b")]}
    load(catalog, proposal(flow, "dataFlowInfo", {"description": TEXT}))
    load(catalog, proposal(job, "dataJobInputOutput", ends))
    return f"pipeline:{NAME}"


def datahub_owner(catalog):
    owners = {"owners": [{"owner": f"urn:li:corpuser:{NAME}"}]}
    load(catalog, proposal(urn("a"), "ownership", owners))
    return f"user:{NAME}"


def container(catalog):
    load(
        catalog, table(f"wh.{NAME}.s.{TEXT}", COLUMN), table("b"), edge(f"wh.{NAME}.s.{TEXT}", "b")
    )
    catalog.rename(TEXT, "plain")
    return f"wh.{NAME}"


@pytest.mark.parametrize(
    "arrive",
    [
        from_files,
        from_dbt,
        from_openlineage,
        openlineage_pipeline,
        from_datahub,
        datahub_pipeline,
        datahub_owner,
        container,
    ],
)
def test_only_the_graphs_files_keep_anything_and_only_until_a_rebuild(tmp_path, arrive):
    with Catalog.open(tmp_path) as catalog:
        ref = arrive(catalog)
        catalog.search(MARK)
        assert "ledger.sqlite-wal" in holding(tmp_path)
        catalog.delete(ref, hard=True, recursive=True)
        assert holding(tmp_path) <= {"graph"}
        assert catalog.search(MARK).total == 0
        assert catalog.verify().problems == []
        catalog.rebuild()
        assert holding(tmp_path) == set()


def test_a_graph_that_is_behind_loses_what_was_redacted(tmp_path):
    folder = tmp_path / "data"
    with Catalog.open(folder) as catalog:
        ref = from_files(catalog)
    shutil.copytree(folder / "graph", tmp_path / "old")
    with Catalog.open(folder) as catalog:
        catalog.delete(ref, hard=True)
    shutil.rmtree(folder / "graph")
    shutil.copytree(tmp_path / "old", folder / "graph")
    with Catalog.open(folder) as catalog:
        assert catalog.verify().problems == []


def test_the_edges_of_an_erased_job_stay_until_it_says_otherwise(catalog):
    load(catalog, event("job", "a", "z"))
    catalog.delete("pipeline:job", hard=True)
    assert upstream(catalog, "z") == ["a"]
    load(catalog, event("job", "b", "z", run="2", at=5))
    assert upstream(catalog, "z") == ["b"]


def test_a_server_purges_its_files_by_itself(server):
    http = server.http
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("other"))
        body = {"name": NAME, "databaseSchema": "wh.db.public", "description": TEXT}
        made = http.ok("PUT", "/api/v1/tables", body | {"columns": [{"name": COLUMN}]})
        http.ok("PUT", f"/api/v1/tables/{made['id']}/sampleData", {"rows": [[TEXT]]})
        schema = {"type": "record", "name": "R", "fields": [{"name": COLUMN, "type": "int"}]}
        subject = f"/registry/subjects/{NAME}-value"
        http.ok("POST", f"{subject}/versions", {"schema": json.dumps(schema)})
        assert catalog.search(NAME).total == 2
        assert catalog.sparql("ASK { ?s ?p ?o }")
        assert holding(server.folder) >= {"search", "scratch", "graph"}
        http.ok("DELETE", subject)
        http.ok("DELETE", subject, permanent="true")
        catalog.delete(f"topic:{NAME}", hard=True)
        http.ok("DELETE", f"/api/v1/tables/{made['id']}", hardDelete="true")
        eventually(lambda: holding(server.folder) <= {"graph"}, 10)
        assert catalog.search("other").total == 1
        catalog.rebuild()
        assert holding(server.folder) == set()


def test_a_rebuild_clears_the_copies_that_sqlite_left_when_it_moved_rows(tmp_path):
    chance = random.Random(0)
    with Catalog.open(tmp_path) as catalog:
        for _ in range(12):
            records = [
                table(f"wh.db.{schema}.{n}{schema}", description=schema * chance.randrange(1, 60))
                for schema, count in ((MARK, 30), ("others", 170))
                for n in chance.sample(range(count * 3), count)
            ]
            load(catalog, records)
        catalog.delete(f"wh.db.{MARK}", hard=True, recursive=True)
        catalog.rebuild()
        assert holding(tmp_path) == set()
