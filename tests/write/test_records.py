import io
import random
import uuid

import pytest
import yaml

from kg import Catalog, UsageError
from kg.write import ingestion
from tests.builders import EVERYTHING, counts, edge, entity, load, names, reached, refusals, table

ID = str(uuid.UUID(int=7))


def nested(depth):
    column = {"name": "leaf"}
    for level in range(depth):
        column = {"name": f"s{level}", "dataType": "STRUCT", "children": [column]}
    return column


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (
            table("t", {"name": "a", "dataTyp": "INT"}),
            '/columns/0/dataTyp: unknown field. Did you mean "dataType"?',
        ),
        (table("t", colour="red"), '/colour: unknown field. Put your own data under "extension".'),
        (
            table("t", {"name": "a", "dataType": "integer"}),
            '/columns/0/dataType: "integer" is not allowed. Did you mean "INT"?',
        ),
        (table("t", {"dataType": "INT"}), "/columns/0/name: missing. Add it."),
        (table("t", {"name": 2024}), "/columns/0/name: must be text, not 2024. Put it in quotes."),
        (table("t", "a\nb"), '/columns/0/name: "a\\nb" holds a control character. Remove it.'),
        (table("t", columns="a"), '/columns: must be a list, not "a".'),
        (table("t", id="7"), '/id: "7" is not a UUID. Leave it out to be given one.'),
        (table("t", name="u"), '/name: "u" is not the last part of fullyQualifiedName. Drop one.'),
        (
            table("t", databaseSchema="wh.db.other"),
            '/databaseSchema: "wh.db.other" does not hold "wh.db.public.t". Drop one.',
        ),
        (
            table("t", owners=[{"type": "team", "name": "paymnts"}]),
            '/owners/0: no team named "paymnts". Did you mean "payments"?',
        ),
        (
            table("t", owners=[{"type": "team"}]),
            '/owners/0: a reference needs a "name" or an "id".',
        ),
        (
            table("t", tags=["pii.sensitive"]),
            '/tags/0: no tag or glossaryTerm named "pii.sensitive". Did you mean "PII.Sensitive"?',
        ),
        (
            table("t", owners=["twin"]),
            '/owners/0: "twin" is ambiguous. Write team:twin or user:twin.',
        ),
        (table("t", nested(70)), "nested more than 128 levels deep. Flatten it."),
        (
            table("t", description="x" * (33 << 20)),
            "one record is larger than 32 MiB. Make it smaller.",
        ),
        (entity("tabel", "a"), '/entityType: unknown type "tabel". Did you mean "table"?'),
        (
            entity("topic", "kafka.a.b"),
            '/fullyQualifiedName: "kafka.a.b" is not of the form <messagingService>.<topic>. Put a part that holds a dot in double quotes.',
        ),
        (
            entity("table", "wh..public.t"),
            "/fullyQualifiedName: a name, and each part of a full name, must not be empty.",
        ),
        (entity("topic", "kafka.a", partitions=0), "/partitions: must be at least 1, not 0."),
        (
            {"entityType": "table", "name": "t"},
            '/databaseSchema: missing. Add it, or give "fullyQualifiedName".',
        ),
        (
            {"entityType": "topic", "name": "t", "service": "team:payments"},
            "/service: must be a messagingService, not a team.",
        ),
        (
            {"entityType": "domain", "name": "a", "parent": "b"},
            '/parent: no domain named "b". Add a record for it, or correct the name.',
        ),
        (
            edge("a", "application:app"),
            '/fromEntity: no asset named "wh.db.public.a". Add a record for it, or correct the name.',
        ),
        (7, "a record must be an object, not 7."),
    ],
    ids=lambda value: value[:50] if isinstance(value, str) else "",
)
def test_a_refusal_names_the_place_the_cause_and_the_fix(catalog, record, expected):
    load(
        catalog,
        [
            entity("team", "payments"),
            entity("team", "twin"),
            entity("user", "twin"),
            entity("application", "app"),
        ],
    )
    assert refusals(catalog, record) == [expected]
    assert catalog.sparql("ASK { ?t a om:DatabaseSchema }").results["boolean"] is False


@pytest.mark.parametrize(
    "value", ["\ud800", 2**64, {1: 2}, object()], ids=["surrogate", "huge", "key", "object"]
)
def test_what_json_cannot_hold_is_refused(catalog, value):
    [message] = refusals(catalog, table("t", extension={"a": value}))
    assert "cannot be stored as JSON" in message


def test_all_of_a_records_faults_are_listed_together(catalog):
    record = table("t", {"name": "a", "dataTyp": "INT"}, owners=["nobody"])
    assert [f.path for f in catalog.ingest(record).refused] == ["/columns/0/dataTyp", "/owners/0"]


def test_valid_records_are_stored_beside_refused_ones(catalog):
    report = catalog.ingest(table("good"), table("bad", "a", "a"), edge("good", "bad"))
    assert counts(report) == (1, 0, 0, 0)
    assert report.refused[1].message.endswith("Its own record was refused; fix that first.")


@pytest.mark.parametrize("options", [{"atomic": True}, {"dry_run": True}])
def test_an_atomic_refusal_and_a_dry_run_store_nothing(catalog, monkeypatch, options):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 2)
    before = catalog.verify()
    report = catalog.ingest([table(f"t{n}") for n in range(5)], edge("t0", "missing"), **options)
    assert (report.stored, len(report.refused)) == (False, 1)
    assert report.created == (5 if "dry_run" in options else 0)
    assert catalog.verify() == before


@pytest.mark.parametrize("seed", range(4))
def test_neither_order_nor_batching_matters(monkeypatch, seed):
    records = yaml.safe_load(EVERYTHING.read_text())
    query = "SELECT ?name ?p (COUNT(*) AS ?n) { ?s om:fullyQualifiedName ?name ; ?p ?o } GROUP BY ?name ?p ORDER BY ?name ?p"
    with Catalog.open(None) as first, Catalog.open(None) as second:
        expected = counts(load(first, records))
        random.Random(seed).shuffle(records)
        monkeypatch.setattr(ingestion, "BATCH_RECORDS", 1 + 3 * seed)
        assert counts(load(second, records)) == expected == (len(records), 0, 0, 0)
        assert second.sparql(query).rows == first.sparql(query).rows


def test_a_chain_of_foreign_keys_to_a_refused_table_takes_few_attempts(catalog, monkeypatch):
    def linked(n):
        key = {
            "constraintType": "FOREIGN_KEY",
            "columns": ["id"],
            "referredColumns": [f"wh.db.public.t{n + 1}.id"],
        }
        return table(f"t{n}", "id", tableConstraints=[key])

    from kg.write.planning import Plan

    attempts, make = [], Plan.make
    monkeypatch.setattr(Plan, "make", lambda plan, batch: attempts.append(1) or make(plan, batch))
    assert len(catalog.ingest([linked(n) for n in range(100)]).refused) == 100
    assert len(attempts) == 2


def test_containers_are_implied_and_can_be_described_later(catalog):
    report = load(catalog, table("t"))
    schema = catalog.get("wh.db.public")
    assert (report.implied, schema["entityType"]) == (3, "databaseSchema")
    load(catalog, entity("databaseSchema", "wh.db.public", description="Ours."))
    assert catalog.get(schema["id"])["description"] == "Ours."


def test_what_get_returns_can_be_ingested_unchanged(catalog):
    load(catalog, EVERYTHING)
    found = catalog.sparql("SELECT ?e { ?e cg:entityType [] }").rows
    documents = [catalog.get(row["e"], secrets=True) for row in found]
    assert counts(load(catalog, documents, source="copy")) == (0, 0, len(documents), 0)


def test_an_import_keeps_its_ids_and_may_refer_by_them(catalog):
    schema = entity("databaseSchema", "wh.db.public", id=ID)
    load(catalog, {"entityType": "table", "name": "t", "databaseSchema": {"id": ID}}, schema)
    assert catalog.get("wh.db.public.t")["databaseSchema"]["id"] == ID
    [message] = refusals(catalog, table("other", id=ID))
    assert message.startswith("/id: this is the id of the databaseSchema wh.db.public.")


def test_an_import_whose_entity_is_known_by_another_id_still_links(catalog):
    load(catalog, entity("team", "core"))
    report = load(
        catalog, entity("team", "core", id=ID), table("t", owners=[{"id": ID}]), source="b"
    )
    assert [warning.path for warning in report.warnings] == ["/id"]
    assert names(catalog.get("t")["owners"]) == ["core"]


def test_two_records_of_one_entity_have_to_agree(catalog):
    assert counts(load(catalog, table("t", "a"), table("t", "a"))) == (1, 0, 0, 0)
    [message] = refusals(catalog, table("t", "a"), table("t", "b"))
    assert "described differently" in message


def test_two_records_of_one_edge_add_up(catalog):
    records = [
        table("a", "x", "y"),
        table("b", "x", "y"),
        edge("a", "b", {"x": ["x"]}),
        edge("a", "b", {"y": ["y"]}),
    ]
    load(catalog, records)
    assert [reached(catalog.lineage(f"b.{c}")) for c in "xy"] == [{"a.x": 1}, {"a.y": 1}]
    assert counts(load(catalog, records)) == (0, 0, 3, 0)


def test_a_table_of_5000_columns_works(catalog):
    columns = [f"c{n}" for n in range(5000)]
    load(
        catalog,
        table("a", *columns),
        table("b", *columns),
        edge("a", "b", {c: [c] for c in columns}),
    )
    catalog.edit("a.c4999", description="The last.")
    assert names(catalog.get("a")["columns"]) == columns
    assert reached(catalog.impact("a.c4999")) == {"b.c4999": 1}


@pytest.mark.parametrize("depth", [30, 62])
def test_a_deeply_nested_struct_works(catalog, depth):
    path = ".".join([*(f"s{level}" for level in reversed(range(depth))), "leaf"])
    load(catalog, table("a", nested(depth)), table("b", "x"), edge("a", "b", {"x": [path]}))
    catalog.edit(f"a.{path}", tags=["PII.Sensitive"])
    assert names(catalog.get(f"a.{path}")["tags"]) == ["PII.Sensitive"]
    assert reached(catalog.lineage("b.x")) == {f"a.{path}": 1}
    assert len(catalog.history("a")[0].changes) == 1


def test_an_edge_to_a_malformed_record_says_what_to_fix(catalog):
    found = refusals(catalog, table("a", description=7), table("b"), edge("a", "b"))
    assert found[-1].endswith("Its own record was refused; fix that first.")


def test_a_wrong_python_argument_is_a_usage_error(catalog):
    with pytest.raises(UsageError, match='Open it with "rb"'):
        catalog.ingest(io.StringIO("{}"))
    with pytest.raises(UsageError, match="not None"):
        catalog.get(None)
