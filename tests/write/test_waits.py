"""Long work that stores little or nothing keeps no edit waiting."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyoxigraph import Literal, NamedNode, Quad

from kg import Catalog
from kg.errors import RefusedError, UnavailableError
from kg.graph import steps
from kg.model.model import EXAMPLES
from kg.operations.administration import MakeBackup, Verify
from kg.operations.base import Session
from kg.operations.ingestion import Ingest, RemoveSource, Validate
from kg.operations.policies import AddModel, AddPolicy
from kg.runtime import copies
from kg.write import migration, pipeline
from tests.builders import edge, table

PREFIXES = """@prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix om: <https://open-metadata.org/ontology/> .
"""
NAMED = f"""{PREFIXES} [] a sh:PropertyShape; sh:targetClass om:Table;
    sh:path om:fullyQualifiedName; sh:minCount 1 ."""
BY_QUERY = f"""{PREFIXES} [] a sh:NodeShape; sh:targetClass om:Table; sh:sparql [
    sh:message "is a secret"; sh:select "SELECT $this {{ $this ?p 'Secret.' }}" ] ."""
MANY = [
    *(table(f"t{n}", "id") for n in range(110)),
    table("old", description="Changed."),
    table("hidden", description="Secret."),
    table("unowned", owners=["nobody"]),
    edge("old", "t1"),
]
DRY_RUNS = {
    "validate": Validate([MANY]),
    "dry run": Ingest([MANY], dry_run=True),
    "dry run of a sync": Ingest([[table("old")]], "nightly", sync=True, force=True, dry_run=True),
    "dry run of a removal": RemoveSource("nightly", dry_run=True),
}


@pytest.fixture
def session(server):
    session = Session(server.state.runtime.store)
    session.run(Ingest([[table("old"), table("gone"), edge("old", "gone")]], "nightly"))
    return session


def writer(session):
    """Gives a function that makes another thread write, and fails if that has to wait."""
    lock, written = session.store.ledger.write_lock, []

    def write():
        record = table("edited", description=f"Edit {len(written)}.")
        written.append(session.run(Ingest([[record]], "edits")))

    def meanwhile():
        assert not lock.is_mine
        with ThreadPoolExecutor(1) as other:
            other.submit(write).result()

    return meanwhile, written


@pytest.mark.parametrize("name", DRY_RUNS)
def test_a_dry_run_lets_others_write_and_reports_what_it_would_under_the_lock(
    session, monkeypatch, name
):
    meanwhile, written = writer(session)
    ledger, admit = session.store.ledger, pipeline.admit
    meanwhile()
    with ledger.write_lock:
        expected = session.run(DRY_RUNS[name])

    def admitting(store, *more):
        admit(store, *more)
        if store is not session.store:
            meanwhile()

    head = ledger.head
    monkeypatch.setattr(pipeline, "admit", admitting)
    assert session.run(DRY_RUNS[name]) == expected
    assert ledger.head - head == len(written) - 1 > 0
    assert not list(session.store.scratch.glob("copy-*"))


def test_a_dry_run_on_a_copy_has_the_models_and_the_policies_that_query(server, session):
    with Catalog.open(server.folder) as catalog:
        catalog.add_model(MODEL)
    session.run(AddPolicy("secrets", BY_QUERY))
    records = [table("hidden", description="Secret."), table("x", extension={"costCentre": "7"})]
    dry_run = Ingest([records], "other", sync=True, dry_run=True)
    report = session.run(dry_run)
    assert sorted(each.policy or each.path for each in report.refused) == [
        "/extension/costCentre",
        "secrets",
    ]
    with session.store.ledger.write_lock:
        assert session.run(dry_run) == report


def test_a_dry_run_needs_no_copy_for_a_small_input_or_on_a_full_disk(session, monkeypatch):
    expected, tried = session.run(DRY_RUNS["dry run"]), []

    def full(store, **_):
        tried.append(store)
        raise UnavailableError("The disk is full.")

    monkeypatch.setattr(copies, "_copy_of", full)
    assert (session.run(Ingest([[table("new")]], dry_run=True)).created, tried) == (1, [])
    assert (session.run(DRY_RUNS["dry run"]), len(tried)) == (expected, 1)


@pytest.mark.parametrize(
    "operation",
    [Verify(), AddPolicy("named", NAMED), MakeBackup(io.BytesIO)],
    ids=["verify", "policy", "backup"],
)
def test_others_write_while_the_whole_ledger_is_read(session, monkeypatch, operation):
    meanwhile, written = writer(session)
    database = session.store.ledger.database
    stream, reader = database.stream, threading.get_ident()

    def streaming(sql, *parameters):
        for row in stream(sql, *parameters):
            if "FROM entities" in sql and len(written) < 2 and threading.get_ident() == reader:
                meanwhile()
            yield row

    session.run(Verify())  # The projections have caught up, so only the operation streams.
    monkeypatch.setattr(database, "stream", streaming)
    assert getattr(session.run(operation), "problems", []) == []
    assert len(written) == 2


def test_verify_finds_damage_without_the_lock(session):
    stray = Quad(NamedNode("urn:stray"), NamedNode("urn:is"), Literal("here"))
    with session.store.graph.reading() as graph:
        graph.add(stray)
        problems = session.run(Verify()).problems
        graph.remove(stray)
    assert problems == ["graph: 1 triples belong to nothing in the ledger"]


MODEL = EXAMPLES / "reporting" / "reporting"
FILES = {each.relative_to(MODEL).as_posix(): each.read_text() for each in MODEL.glob("*/*")}
SHORT = """[] a sh:PropertyShape; sh:targetClass om:Table; sh:message "is too long";
    sh:path <https://shop.example/terms/costCentre>; sh:maxLength 4 ."""
WITH_SHAPE = AddModel("reporting", FILES | {"shapes/short.ttl": PREFIXES + SHORT})


def costed(name, centre):
    return Ingest([[table(name, extension={"costCentre": centre})]], "edits")


def while_the_copy_is_checked(monkeypatch, session, operation):
    """Has another thread run the operation, once the change of the model has copied the ledger."""
    check, done = migration._new_violations, []  # noqa: SLF001

    def checking(store, *more):
        if store is not session.store:
            assert not session.store.ledger.write_lock.is_mine
            with ThreadPoolExecutor(1) as other:
                done.append(other.submit(session.run, operation).result())
        return check(store, *more)

    monkeypatch.setattr(migration, "_new_violations", checking)
    return done


def test_others_write_while_a_model_is_checked(session, monkeypatch):
    session.run(costed("early", "CC-1"))
    done = while_the_copy_is_checked(monkeypatch, session, costed("late", "CC-2"))
    assert session.run(WITH_SHAPE).version == 1
    assert [each.created for each in done] == [1]
    with session.store.graph.reading() as graph:
        centres = graph.query("SELECT ?c { ?t <https://shop.example/terms/costCentre> ?c }")
        assert sorted(row["c"].value for row in centres) == ["CC-1", "CC-2"]


@pytest.mark.parametrize(("early", "late"), [("CC-1000", "CC-2"), ("CC-1", "CC-2000")])
def test_a_model_is_refused_for_what_was_stored_before_or_during_its_check(
    session, monkeypatch, early, late
):
    session.run(costed("early", early))
    done = while_the_copy_is_checked(monkeypatch, session, costed("late", late))
    with pytest.raises(RefusedError) as refusal:
        session.run(WITH_SHAPE)
    [finding] = refusal.value.findings
    assert finding.entity.endswith("early" if len(early) > 4 else "late")
    assert "is too long" in finding.message
    assert (len(done), session.store.model.added) == (1, {})


def test_a_model_is_held_to_a_policy_that_was_added_during_its_check(session, monkeypatch):
    session.run(AddPolicy("named", NAMED))
    session.run(costed("early", "CC-1000"))
    while_the_copy_is_checked(monkeypatch, session, AddPolicy("short", PREFIXES + SHORT))
    with pytest.raises(RefusedError, match="is too long"):
        session.run(AddModel("reporting", FILES))


@pytest.mark.parametrize("is_served", [True, False])
def test_a_change_of_the_model_projects_only_what_it_touches(
    request, tmp_path, monkeypatch, is_served
):
    folder = request.getfixturevalue("server").folder if is_served else tmp_path / "local"
    with Catalog.open(folder) as catalog:
        catalog.ingest([table("plain"), table("costed", extension={"costCentre": "CC-1"})])
        assert len(catalog.search("plain").hits) == 1
    projected, lines = set(), steps.lines
    monkeypatch.setattr(steps, "lines", lambda e: projected.add(e.document["name"]) or lines(e))
    with Catalog.open(folder) as catalog:
        catalog.add_model(MODEL)
        assert len(catalog.search("costCentre:CC-1").hits) == 1
        assert catalog.verify().problems == []
        catalog.remove_model("reporting")
        assert catalog.verify().problems == []
    assert projected == {"costed"}
