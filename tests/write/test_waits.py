"""Long work that stores little or nothing keeps no edit waiting."""

import io
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from pyoxigraph import Literal, NamedNode, Quad

from kg import Catalog
from kg.errors import RefusedError
from kg.graph import steps
from kg.ledger import dump, model_changes
from kg.ledger.migrations import FORMAT_VERSION
from kg.model.limits import MEBIBYTE
from kg.model.model import EXAMPLES
from kg.model.records import Renaming, Snapshot
from kg.operations.administration import MakeBackup, Purge, Verify
from kg.operations.base import Session
from kg.operations.ingestion import Ingest, RemoveSource, Validate
from kg.operations.policies import AddModel, AddPolicy
from kg.progress import silent
from kg.runtime import copies
from kg.runtime.opening import open_store
from kg.write import migration, pipeline
from kg.write.staging import StagedInput
from tests.builders import edge, table
from tests.servers import eventually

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


@pytest.fixture
def always_copying(monkeypatch):
    monkeypatch.setattr(copies, "is_worth_a_copy", lambda *_: True)


@pytest.fixture
def copied(monkeypatch):
    """The copies that have been made."""
    made, store = [], copies.Store
    monkeypatch.setattr(copies, "Store", lambda *a, **k: made.append(a) or store(*a, **k))
    return made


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


@pytest.mark.usefixtures("always_copying")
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


@pytest.mark.usefixtures("always_copying")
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


def test_the_work_decides_whether_a_dry_run_gets_a_copy(session, copied, monkeypatch, tmp_path):
    def is_copied(operation):
        copied.clear()
        session.run(operation)
        return bool(copied)

    def sync(source):
        return Ingest([[table("old")]], source, sync=True, force=True, dry_run=True)

    (shapes := tmp_path / "shapes.ttl").write_text(NAMED)
    large = [table(f"t{n}") for n in range(210)]
    session.run(Ingest([large], "large"))
    brief = [*DRY_RUNS.values(), sync("nightly"), Validate([[table("old")]], [shapes])]
    assert [each for each in brief if is_copied(each)] == []
    long = [sync("large"), RemoveSource("large", dry_run=True), Validate([large])]
    assert [each for each in [*long, Validate([large[:21]], [shapes])] if not is_copied(each)] == []
    monkeypatch.setattr(session.store.ledger.database, "size", lambda: 1024 * MEBIBYTE)
    assert [each for each in long if is_copied(each)] == []


def test_work_counts_what_a_rename_moves_and_what_a_snapshot_may_retire(session):
    ledger = session.store.ledger
    old = Catalog(session).get("old")
    [schema] = ledger.named(old["fullyQualifiedName"].removesuffix(".old"))

    def work(reading, **options):
        with closing(StagedInput(ledger.model)) as staged:
            staged.take([reading], silent)
            return staged.work(ledger, **options)

    assert work(Renaming(old["id"], "nightly", "new")) == 1
    assert work(Renaming(schema.id, "nightly", "new")) == 3
    assert work(Snapshot("nightly")) >= 3
    assert work(Snapshot("nightly"), retires=False) == work(Snapshot("other")) == 0


@pytest.mark.usefixtures("always_copying")
def test_no_copy_is_begun_that_would_fill_the_disk(session, copied, monkeypatch):
    expected, disk = session.run(DRY_RUNS["dry run"]), SimpleNamespace(free=256 * MEBIBYTE + 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    assert (session.run(DRY_RUNS["dry run"]), len(copied)) == (expected, 1)
    disk.free = MEBIBYTE
    monkeypatch.delattr(type(session.store.graph), "fork")
    assert session.run(Verify()).problems == []


@pytest.mark.usefixtures("always_copying")
def test_free_space_is_measured_while_no_other_copy_is_made(session, monkeypatch):
    usage, held = shutil.disk_usage, set()
    lock = session.store.copying
    monkeypatch.setattr(shutil, "disk_usage", lambda at: held.add(lock.locked()) or usage(at))
    session.run(DRY_RUNS["dry run"])
    assert held == {True}


def test_filling_a_ledger_needs_its_size_only_once(tmp_path):
    [facts] = (each for each in dump.tables(FORMAT_VERSION) if each.name == "facts")
    sizes = []

    def rows():
        yield from ((facts, (str(n), "x" * MEBIBYTE)) for n in range(80))
        sizes.append(sum(each.stat().st_size for each in tmp_path.glob("ledger-*")))

    dump.fill(tmp_path / "ledger", FORMAT_VERSION, rows())
    assert sizes[0] < MEBIBYTE < 80 * MEBIBYTE < (tmp_path / "ledger").stat().st_size


@pytest.mark.usefixtures("always_copying")
@pytest.mark.parametrize(
    ("operation", "module", "step"),
    [(DRY_RUNS["dry run"], pipeline, "admit"), (Verify(), copies, "_require_room")],
    ids=["dry run", "verify"],
)
def test_a_purge_is_not_done_until_an_older_copy_has_gone(
    session, monkeypatch, operation, module, step
):
    purger, original, seen = session.store.purger, getattr(module, step), []

    def erase():
        Catalog(session).delete("gone", hard=True)
        return session.run(Purge()), purger.is_due

    def erasing(*arguments):
        monkeypatch.setattr(module, step, original)
        with ThreadPoolExecutor(1) as other:
            seen.append(other.submit(erase).result())
        return original(*arguments)

    monkeypatch.setattr(module, step, erasing)
    session.run(operation)
    assert seen == [(False, True)]
    eventually(lambda: not purger.is_due)
    assert not list(session.store.scratch.glob("copy-*"))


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


def changed(path, old, new):
    assert old in FILES[path]
    return "reporting", FILES | {path: FILES[path].replace(old, new)}


OF_TOPICS = {
    path.replace("costing", "billing"): text.replace("costing", "billing")
    for path, text in {
        "schemas/types.json": '[{"extends": ["topic"], "model": "costing"}]',
        "schemas/costing.json": '{"properties": {"payer": {"type": "string"}}}',
        "contexts/costing.jsonld": '{"@context": {"payer": "https://bill.example/payer"}}',
        "ontology/costing.ttl": """<https://bill.example/payer>
            a <http://www.w3.org/2002/07/owl#DatatypeProperty> .""",
    }.items()
}


@pytest.mark.parametrize(
    ("change", "types"),
    [
        (("billing", OF_TOPICS), set()),
        (changed("schemas/report.json", '"Yearly"', '"Yearly", "Daily"'), {"report"}),
        (
            changed("schemas/report.json", '"x-edge": "in"', '"x-edge": "in", "maxItems": 9'),
            {"report"},
        ),
        (changed("schemas/costing.json", "[0-9]+", "[0-9]*"), {"table"}),
    ],
    ids=["another model", "a type", "a keyword", "an extension"],
)
def test_a_change_of_the_model_converts_only_the_types_that_it_redefines(
    tmp_path, monkeypatch, change, types
):
    with Catalog.open(tmp_path / "data") as catalog:
        catalog.add_model(MODEL)
        catalog.ingest([{"entityType": "team", "fullyQualifiedName": "finance"}])
        assert not catalog.ingest(MODEL.parent / "metadata.yaml").refused
    restated, restate = set(), migration._restate  # noqa: SLF001
    monkeypatch.setattr(
        migration, "_restate", lambda d, e, old: restated.add(old.name) or restate(d, e, old)
    )
    with closing(open_store(tmp_path / "data", silent)) as store:
        session, ledger, old = Session(store), store.ledger, store.model
        session.run(AddModel(*change))
        assert (restated, session.run(Verify()).problems) == (types, [])

        # Converting every type, as if from the old model, finds nothing left to do.
        monkeypatch.setattr(model_changes, "redefined_types", lambda *_: ["table", "report"])
        with ledger.transaction():
            for batch in migration._migrate(ledger, old, "me"):  # noqa: SLF001
                pipeline.admit(store, batch, pipeline.PASSES)
                assert not (batch.changes or batch.entry.statements)
        assert restated == {"table", "report"}
