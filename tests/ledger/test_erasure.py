"""After a hard deletion, the data folder's bytes are searched for the entity's content."""

import io
import json
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from threading import current_thread

import pytest

from kg import Catalog, DeniedError, ProposedError
from kg.graph.projection import Projection
from kg.ledger.database import Database
from kg.ledger.sqlite import SqliteDatabase
from kg.operations.base import Session
from kg.progress import silent
from kg.runtime.opening import open_store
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
from tests.ledgers import ledger_bytes, url_of
from tests.servers import Server, eventually

MARK = "qzxjvk"
NAME, COLUMN, TEXT = f"{MARK}name", f"{MARK}column", f"{MARK}text"


def holding(folder):
    """The top-level files and folders that have the mark, and `rows` for those of PostgreSQL."""
    files = (Path(place, name) for place, _, names in os.walk(folder) for name in names)
    found = {path.relative_to(folder).parts[0] for path in files if MARK.encode() in _read(path)}
    return found | ({"rows"} if url_of(folder) and MARK.encode() in ledger_bytes(folder) else set())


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


def dcat_contact(catalog):
    """One dataset has the contact, one had it, one is deleted, and one lost it by an edit."""

    def describe(name, contact):
        text = f"""@prefix dcat: <http://www.w3.org/ns/dcat#> .
            @prefix v: <http://www.w3.org/2006/vcard/ns#> .
            <https://ex.example/{name}> a dcat:Dataset ; dcat:contactPoint {contact} ."""
        load(catalog, io.BytesIO(text.encode()))

    contact = f"""[ a v:Individual ; v:fn "{NAME}" ; v:hasEmail <mailto:{MARK}@ex.example> ;
        v:hasTelephone [ v:hasValue <tel:{MARK}> ] ]"""
    for name in "abcd":
        describe(name, f'{contact}, [ v:fn "Desk" ]')
    describe("b", '[ v:fn "Desk" ]')
    catalog.delete("https://ex.example/c")
    catalog.edit("https://ex.example/d", remove_owners=[f"user:{NAME}"])
    return f"user:{NAME}"


def merged_contact(catalog):
    load(catalog, entity("user", "survivor"))
    catalog.merge(dcat_contact(catalog), "user:survivor")
    return "user:survivor"


def container(catalog):
    load(
        catalog, table(f"wh.{NAME}.s.{TEXT}", COLUMN), table("b"), edge(f"wh.{NAME}.s.{TEXT}", "b")
    )
    catalog.rename(TEXT, "plain")
    return f"wh.{NAME}"


def with_tests(catalog):
    case = {"entityType": "testCase", "entity": full(NAME), "name": TEXT, "column": COLUMN}
    load(catalog, table(NAME, COLUMN), case | {"testCaseStatus": "Failed"})
    load(catalog, entity("testSuite", "nightly", tests=[f"{full(NAME)}.{TEXT}"]))
    return f"table:{full(NAME)}"


def contract(name, of, column, **more):
    schema = [{"name": column, "dataType": "INT"}]
    return entity("dataContract", name, entity=full(of), schema=schema, **more)


def table_in_breach(catalog):
    column = {"name": "x", "dataType": "STRUCT", "dataTypeDisplay": f"struct<{COLUMN}:int>"}
    load(catalog, table(NAME, column), table("b", "x"))
    load(catalog, contract("now", NAME, "x"), contract("once", NAME, "x"))
    load(catalog, contract("once", "b", "x"))
    return NAME


def broken_contract(catalog):
    load(catalog, table("a", "x"), table("b", "x"), contract(f"{NAME}: 1", "a", COLUMN))
    load(catalog, contract(f"{NAME}: 1", "b", COLUMN))
    catalog.rename(f"{NAME}: 1", "plain")
    catalog.delete("b")
    return "plain"


def ruled_domain(catalog):
    load(catalog, entity("domain", f"{NAME}, inc"), entity("domain", "other"))
    catalog.require_approval(f"domain:{NAME}, inc")
    catalog.set_limit("bot", domains=["other", f"{NAME}, inc"], subjects=["a*"])
    catalog.rename(f"{NAME}, inc", "plain")
    return "plain"


def approving_team(catalog):
    load(catalog, entity("team", NAME))
    catalog.require_approval("subject:orders", owners=[NAME])
    return NAME


def bound_service(catalog):
    load(catalog, entity("databaseService", NAME))
    catalog.alias(PG, NAME)
    catalog.set_limit("bot", services=[NAME])
    return NAME


def refused_contents(catalog):
    load(catalog, entity("database", f"wh.{NAME}"))
    catalog.add_policy("ownership")
    assert catalog.ingest(table(f"wh.{NAME}.s.never")).refused
    return NAME


@pytest.mark.filterwarnings("ignore::kg.MetadataWarning")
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
        dcat_contact,
        merged_contact,
        container,
        with_tests,
        table_in_breach,
        broken_contract,
        ruled_domain,
        approving_team,
        bound_service,
        refused_contents,
    ],
)
def test_no_file_keeps_an_erased_entitys_content(tmp_path, arrive):
    with Catalog.open(tmp_path) as catalog:
        ref = arrive(catalog)
        catalog.search(MARK)
        assert holding(tmp_path) & {"ledger.sqlite-wal", "rows"}
        catalog.delete(ref, hard=True, recursive=True)
        assert holding(tmp_path) <= {"ledger.sqlite"}
        assert catalog.search(MARK).total == 0
        assert catalog.verify().problems == []
    assert holding(tmp_path) == set()


def test_a_dataset_keeps_its_other_contacts(catalog):
    catalog.delete(dcat_contact(catalog), hard=True)
    lines = "".join(catalog.get("https://ex.example/a")["rdfTriples"])
    assert '"Desk"' in lines
    assert MARK not in lines


def test_the_past_keeps_the_flags_of_other_contracts(catalog):
    load(catalog, table("a", "x"), contract(NAME, "a", COLUMN), contract("other", "a", "y"))
    then = catalog.get("a")["updatedAt"]
    time.sleep(0.002)
    catalog.delete(NAME, hard=True)
    assert catalog.get("a", as_of=then)["contractBreaches"] == ["other: y is missing."]
    found = catalog.sparql("SELECT ?b { [] cg:contractBreach ?b } ORDER BY ?b", as_of=then)
    assert [row["b"] for row in found.rows] == ["other: y is missing.", "y is missing."]


@pytest.mark.filterwarnings("ignore::kg.MetadataWarning")
def test_the_audit_log_keeps_the_names_of_namesakes(catalog):
    load(catalog, entity("domain", "a"), entity("team", "a"))
    catalog.set_limit("early", domains=["a"])
    catalog.require_approval("subject:s", owners=["team:a"])
    catalog.rename("domain:a", "b")
    time.sleep(0.002)
    load(catalog, entity("domain", "a"), entity("domain", "b"))
    catalog.set_limit("late", domains=["a", "b"])
    catalog.delete("domain:b", hard=True)
    assert [each.detail for each in catalog.audit(action="limit")] == [
        "domain a, domain (erased)",
        "domain (erased)",
    ]
    assert [each.detail for each in catalog.audit(action="approval")] == ["team:a"]


def test_proposals_and_denials_lose_the_names_too(server):
    credential = json.loads((server.folder / "server.json").read_text())["token"]
    with Catalog.connect(server.url, credential) as catalog:
        load(catalog, entity("team", "t"), entity("domain", "d", owners=["t"]))
        load(catalog, entity("databaseService", "wh", domains=["d"]), table("a", "x"))
        load(catalog, table(NAME, COLUMN), entity("database", f"wh.{NAME}"))
        load(catalog, entity("tag", f"PII.{NAME}"), contract(TEXT, "a", "x"))
        catalog.require_approval("domain:d")
        eve, bot = (catalog.create_token(name, "editor").token for name in ("eve", "bot"))
        catalog.set_limit("bot", subjects=["none"])
        writes = [
            table("innocent"),
            table(f"{NAME}2"),
            table(f"wh.{NAME}.s.new"),
            table("a", "x", tags=[f"PII.{NAME}"]),
            table("a", "y"),
            referring("new"),
            edge("a", NAME),
            [table("beside"), table(NAME, COLUMN)],
        ]
        for token in (eve, bot):
            with Catalog.connect(server.url, token) as writer:
                for record in writes:
                    with suppress(ProposedError, DeniedError):
                        writer.ingest(record, source="files")
        assert len(catalog.proposals()) == len(writes)
        assert any("->" in each.subject for each in catalog.audit(action="denied"))
        catalog.reject_proposal(2, comment=TEXT)
        load(catalog, table(f"{NAME}2"))
        catalog.rename(f"table:{NAME}", "plain")
        for ref in ("plain", f"{NAME}2", f"wh.{NAME}", f"PII.{NAME}", TEXT):
            catalog.delete(ref, hard=True, recursive=True)
        assert [each.effects[0].name for each in catalog.proposals()] == [full("innocent")]
        assert f"table:{full('innocent')}" in [e.subject for e in catalog.audit(action="denied")]
        eventually(lambda: not catalog.retention().purging, 120)
        assert holding(server.folder) == set()


def test_comments_about_an_erased_entity_go_and_others_stay(server):
    credential = json.loads((server.folder / "server.json").read_text())["token"]
    with Catalog.connect(server.url, credential) as catalog:
        load(catalog, entity("team", "t"), entity("domain", "d", owners=["t"]))
        load(catalog, entity("databaseService", "wh", domains=["d"]), table("a"), table(NAME))
        catalog.require_approval("domain:d")
        comments = [f"{full(NAME)} has {TEXT}.", f"Unlike {NAME}.", "Not a table's name."]
        with Catalog.connect(server.url, catalog.create_token("eve", "editor").token) as eve:
            for number, comment in enumerate(comments, 1):
                with pytest.raises(ProposedError):
                    eve.edit("a", description=str(number))
                catalog.reject_proposal(number, comment=comment)
            with pytest.raises(ProposedError):
                eve.delete(NAME, hard=True)
        catalog.approve_proposal(4, comment=f"Yes, it has {TEXT}.")
        assert [catalog.proposal(n).decisions[0].comment for n in range(1, 5)] == [
            "(erased)",
            "Unlike (erased).",
            "Not a table's name.",
            "(erased)",
        ]


def test_erasures_in_a_row_cost_one_build_and_one_vacuum(tmp_path, monkeypatch):
    with Catalog.open(tmp_path) as catalog:
        load(catalog, table("kept"), [table(f"{NAME}{n}") for n in range(3)])
    work = []

    def counted(kind, name):
        usual = getattr(kind, name)
        monkeypatch.setattr(kind, name, lambda self: (work.append(name), usual(self))[1])

    counted(Projection, "rebuild")
    counted(Database, "vacuum")
    counted(SqliteDatabase, "vacuum")
    with Catalog.open(tmp_path) as catalog:
        for n in range(3):
            catalog.delete(f"{NAME}{n}", hard=True)
            catalog.edit("kept", description=str(n))
        assert catalog.verify().problems == []
    with Catalog.open(tmp_path) as catalog:
        assert catalog.impact("kept").nodes == []
    assert work == ["rebuild", "vacuum"]


def test_a_server_answers_while_it_builds_new_files_once_for_many_erasures(tmp_path):
    builds = []

    def meanwhile(stage, done, total):
        if stage in ("Building the graph", "Indexing") and current_thread() is purging:
            if stage not in builds:
                name = f"during{len(builds)}"
                others.submit(use, name).result(60)
            builds.append(stage)

    def use(name):
        assert store.follower.is_ready
        catalog.ingest([table(name), edge("kept", name)])
        assert name in repr(catalog.lineage("kept", direction="down").nodes)
        assert catalog.search(name).total == 1

    purging = None
    with ThreadPoolExecutor(1) as others, closing(open_store(tmp_path, meanwhile)) as store:
        store.follower.start()
        catalog = Catalog(Session(store))
        catalog.ingest([table("kept"), *(table(f"{NAME}{n}") for n in range(3))])
        eventually(lambda: store.follower.is_ready and "graph" in holding(tmp_path))
        for n in range(3):
            catalog.delete(f"{NAME}{n}", hard=True, recursive=False)
        assert store.purger.is_due and "graph" in holding(tmp_path)
        purging = current_thread()
        store.purger.purge()
        store.purger.purge()
        assert builds.count("Building the graph") == 1
        assert (store.purger.is_due, holding(tmp_path)) == (False, set())
        assert len(catalog.lineage("kept", direction="down").nodes) == 2
        assert catalog.verify().problems == []


def test_a_server_that_stops_before_its_purge_leaves_nothing(tmp_path):
    with closing(open_store(tmp_path, silent)) as store:
        store.follower.start()
        Catalog(Session(store)).ingest([table(NAME)])
        eventually(lambda: "graph" in holding(tmp_path))
        Catalog(Session(store)).delete(NAME, hard=True, recursive=False)
    assert holding(tmp_path) == set()


@pytest.mark.sqlite
def test_the_command_says_that_it_is_done(cli, tmp_path):
    with Catalog.open(tmp_path / ".catagraph") as catalog:
        load(catalog, table(NAME), table("other"))
    assert "The text has left" in cli("delete", "--hard", NAME).out
    assert holding(tmp_path) == set()
    assert cli("delete", "--hard", "other", "--json").json == {"deleted": 1, "purged": True}


@pytest.mark.sqlite
def test_every_node_purges_its_own_files(postgres, tmp_path, cli):
    url = postgres.database()
    with Catalog.open(tmp_path / "away", ledger=url) as away:
        load(away, table(NAME, description=TEXT), table("other"))
    with (
        Server(tmp_path / "one", CATAGRAPH_LEDGER=url) as one,
        Server(tmp_path / "two", CATAGRAPH_LEDGER=url) as two,
        Catalog.open(tmp_path / "embedded", ledger=url) as embedded,
    ):
        embedded.impact(NAME)
        folders = [tmp_path / name for name in ("away", "one", "two", "embedded")]
        eventually(lambda: all("graph" in holding(each) for each in folders), 120)
        assert "under way" in cli("delete", "--hard", NAME, "--data", one.folder).out
        for node in (one, two):
            eventually(lambda node=node: "erased text has left the files" in node.log_text, 120)
        embedded.get("other")
        Catalog.open(tmp_path / "away", ledger=url).close()
        assert [holding(each) for each in folders] == [set()] * 4


def test_a_graph_that_is_behind_loses_what_was_redacted(tmp_path):
    folder = tmp_path / "data"
    with Catalog.open(folder) as catalog:
        ref = from_files(catalog)
    shutil.copytree(folder / "graph", tmp_path / "old")
    with Catalog.open(folder) as catalog:
        catalog.delete(ref, hard=True)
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
        eventually(lambda: not catalog.retention().purging, 120)
        assert catalog.search("other").total == 1
        assert holding(server.folder) == set()


@pytest.mark.sqlite
def test_an_erasure_clears_the_copies_that_sqlite_left_when_it_moved_rows(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        load(catalog, table(NAME))
    # Whether SQLite leaves copies depends on random ids, so plant bytes that no row owns.
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite", isolation_level=None)) as ledger:
        ledger.execute("PRAGMA secure_delete=OFF")
        ledger.execute("CREATE TABLE stray AS SELECT ? AS copy", [TEXT * 50_000])
        ledger.execute("DROP TABLE stray")
    with Catalog.open(tmp_path) as catalog:
        catalog.delete(NAME, hard=True)
        assert "ledger.sqlite" in holding(tmp_path)
        assert catalog.purge()
        assert holding(tmp_path) == set()
