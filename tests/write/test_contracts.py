"""The flag on an asset that breaks its contract."""

import io
import json
import random
from contextlib import suppress

import pytest

from kg import CatagraphError, Catalog
from kg.ledger.ledger import Ledger
from kg.model.data_types import type_fields
from tests.builders import entity, full, load, table
from tests.connectors.crawls import crawled, file_database, head, warnings
from tests.formats.contracts import NULLABLE, PG, broken, field, flags, odcs
from tests.protocols.registry.calls import Registry, record

ORDERS = """CREATE TABLE orders (id bigint PRIMARY KEY, code varchar(8) NOT NULL UNIQUE,
    total numeric(9, 2) NOT NULL, tags text[], placed timestamptz)"""
PROMISED = (
    field("id", "int8", primaryKey=True),
    field("code", "VARCHAR(8)", required=True, unique=True),
    field("total", "decimal(9,2)", required=True),
    field("tags", logicalType="array", items={"logicalType": "string"}),
    field("placed", logicalType="timestamp"),
)
CHANGES = {
    "ALTER TABLE orders DROP total": "total is missing.",
    "ALTER TABLE orders ALTER total DROP NOT NULL": "total may be null.",
    "ALTER TABLE orders ALTER code DROP NOT NULL": "code may be null.",
    "ALTER TABLE orders DROP CONSTRAINT orders_pkey": "id is not a key.",
    "ALTER TABLE orders DROP CONSTRAINT orders_code_key": "code is not a key.",
    "ALTER TABLE orders ALTER id TYPE integer": "id is integer, not int8.",
    "ALTER TABLE orders ALTER code TYPE text": "code is text, not VARCHAR(8).",
    "ALTER TABLE orders ALTER total TYPE numeric(9, 1)": "total is numeric(9,1), not decimal(9,2).",
    "ALTER TABLE orders ALTER tags TYPE int[] USING NULL": "tags is integer[], not array<string>.",
    "ALTER TABLE orders ALTER placed TYPE date": "placed is date, not timestamp.",
    "DROP TABLE orders": "the asset is deleted.",
}


def contract(*schema, name="deal", of="orders", **more):
    return entity("dataContract", name, entity=full(of), schema=[*schema], **more)


def test_a_crawl_flags_each_break_and_clears_it_when_it_is_repaired(catalog, postgres):
    url = postgres.database("CREATE TABLE other (id int)", name="contracted")
    server = PG | {"host": "127.0.0.1", "port": postgres.port, "database": "contracted"}
    load(catalog, odcs("orders", *PROMISED, servers=[server]))
    for sql, breach in CHANGES.items():
        postgres.execute(url, f"DROP TABLE IF EXISTS orders; {ORDERS}")
        assert not any("contract " in each for each in warnings(crawled(catalog, url)))
        assert flags(catalog) == []
        postgres.execute(url, sql)
        told = f"wh.contracted.public.orders: the contract deal/orders is broken: {breach}"
        assert warnings(crawled(catalog, url)) == [told]
        assert flags(catalog) == [breach]


def test_through_a_server_the_flag_is_in_warnings_events_and_the_graph(server, tmp_path):
    path = tmp_path / "shop.db"
    url = file_database("sqlite", path, "CREATE TABLE orders (id integer, total real)")
    other = file_database("sqlite", tmp_path / "other.db", "CREATE TABLE t (id integer)")
    with Catalog.open(server.folder) as catalog:
        crawled(catalog, url)
        load(catalog, odcs("orders", field("id"), field("total")))
        cursor = head(catalog)
        file_database("sqlite", path, "ALTER TABLE orders DROP total")
        for _ in range(2):
            assert warnings(crawled(catalog, url))[0].endswith("is broken: total is missing.")
        assert crawled(catalog, other, service="other").warnings == []
        events = json.dumps(catalog.events(cursor).as_json())
        assert "deal/orders: total is missing." in events
        assert broken(catalog) == ["total is missing."]
        file_database("sqlite", path, "DROP TABLE orders")
        assert warnings(crawled(catalog, url, force=True))[0].endswith("the asset is deleted.")
        assert broken(catalog) == flags(catalog) == ["the asset is deleted."]


def test_a_crawl_is_told_only_of_its_own_database_and_a_contract_only_of_itself(catalog, tmp_path):
    url = file_database("sqlite", tmp_path / "shop.db", "CREATE TABLE t (id integer)")
    load(catalog, odcs(servers=[PG]), service="wh")
    assert crawled(catalog, url).warnings == []
    assert load(catalog, odcs("t", field("id"), id="other")).warnings == []
    assert broken(catalog) == ["no source has the asset."]


def test_a_topic_is_flagged_by_a_new_schema_in_the_registry_and_by_a_crawl_of_it(server, catalog):
    registry, promise = Registry(server.http), field("note", "string", required=True)
    registry.register("orders-value", record("id:long", "note:string"))
    with Catalog.open(server.folder) as served:
        crawled(catalog, f"{server.url}/registry", service="bus")
        for each in (served, catalog):
            assert load(each, odcs("orders", field("id", "bigint"), promise)).warnings == []
        registry.register("orders-value", record("id:long", NULLABLE))
        [warning] = warnings(crawled(catalog, f"{server.url}/registry", service="bus"))
        assert warning == "bus.orders: the contract deal/orders is broken: note may be null."
        assert flags(served) == flags(catalog) == ["note may be null."]


@pytest.mark.parametrize(
    ("promise", "column", "is_broken"),
    [
        (field("c", "varchar(8)"), {"dataType": "VARCHAR", "dataLength": 9}, True),
        (field("c", "varchar(8)"), {"dataType": "VARCHAR"}, False),
        (field("c", "string"), {"dataType": "VARCHAR", "dataLength": 9}, False),
        (field("c", "int"), {"dataType": "NUMBER", "precision": 38, "scale": 0}, False),
        (field("c", "int"), {"dataType": "NUMBER", "precision": 38, "scale": 2}, True),
        (field("c", "double"), {"dataType": "FLOAT", "dataTypeDisplay": "FLOAT"}, False),
        (field("c", "double"), {"dataType": "FLOAT", "dataTypeDisplay": "real"}, True),
        (field("c", "int"), {"dataType": "UNKNOWN", "dataTypeDisplay": "mood"}, True),
        (field("c", "mood"), {"dataType": "UNKNOWN", "dataTypeDisplay": "mood"}, False),
        (field("c", "mood"), {"dataType": "INT", "dataTypeDisplay": "integer"}, True),
        (field("c", "object"), {"dataType": "STRUCT"}, False),
        (field("c", logicalType="integer"), {"dataType": "DOUBLE"}, True),
        (field("c", logicalType="number"), {"dataType": "INT"}, False),
        (field("c", "int", required=True), {}, False),
        (field("c", required=True), {"constraint": "NULL"}, True),
        (field("c", properties=[field("x")]), {"dataType": "STRUCT"}, False),
        (field("c", properties=[field("x")]), {"children": [{"name": "y"}]}, True),
    ],
)
def test_only_what_is_known_to_differ_is_flagged(catalog, promise, column, is_broken):
    load(catalog, table("orders", {"name": "C"} | column))
    load(catalog, odcs("orders", promise))
    assert bool(flags(catalog)) is is_broken


def nested(*items):
    """An ODCS array of arrays. The last of the items is the innermost."""
    return {"logicalType": "array", "items": nested(*items[1:])} if items[1:] else items[0]


INT, NUMBERS = {"physicalType": "int"}, {"logicalType": "number"}
SIZED = {"logicalType": "map", "map": {"key": {"logicalType": "string"}, "value": nested(0, INT)}}


@pytest.mark.parametrize(
    ("promise", "kept", "broken"),
    [
        ("array<int>", ["ARRAY<INTEGER>", "int4[]", "Array(Nullable(Int32))", "ARRAY"], ["array<string>", "int[][]"]),
        ("int[][]", ["array<array<int>>", "INTEGER[3][]"], ["int[]", "array<array<bigint>>"]),
        ("varchar(8)[]", ["character varying(8)[]"], ["varchar(9)[]"]),
        ("map<string,array<int>>", ["MAP(VARCHAR, INTEGER[])"], ["map<int,array<int>>", "map<string,array<date>>"]),
        (
            "struct<a:decimal(9,2),`b, c`:array<struct<d:date>>>",
            ['STRUCT("b, c" STRUCT(d DATE)[], A DECIMAL(9, 2))', "STRUCT<a NUMERIC(9, 2) NOT NULL, `b, c` ARRAY<STRUCT<d DATE>>>"],
            ["struct<a:decimal(9,2)>", "struct<a:decimal(9,1),`b, c`:array<struct<d:date>>>", "struct<a:decimal(9,2),`b, c`:array<struct<d:int>>>"],
        ),
        (nested(0, 0, INT), ["array<array<int>>"], ["array<int>", "array<array<string>>", "int[][][]"]),
        (nested(0, 0, 0, NUMBERS), ["double[][][]", "array<array<array<int>>>"], ["text[][][]"]),
        (SIZED, ["map<string,array<int>>"], ["map<int,array<int>>", "map<string,int>"]),
        ({"properties": [field("a", "int")]}, ["struct<a:int,b:date>", "array<struct<a:int>>"], ["struct<a:date>", "struct<b:int>"]),
        (nested(0, {"properties": [field("a", properties=[field("b", "int")])]}), ["array<struct<a:struct<b:int>>>"], ["array<struct<a:struct<b:date>>>"]),
    ],
)  # fmt: skip
def test_nested_types_are_compared_all_the_way_down(catalog, promise, kept, broken):
    load(catalog, table("orders", "c"))
    load(catalog, odcs("orders", field("c", promise) if isinstance(promise, str) else field("c", **promise)))  # fmt: skip
    for spelling in (*kept, *broken):
        load(catalog, table("orders", {"name": "c"} | type_fields(spelling)))
        assert (spelling, bool(flags(catalog))) == (spelling, spelling in broken)


def arrays(item):
    return {"type": "array", "items": {"type": "array", "items": item}}


@pytest.mark.parametrize(("item", "is_broken"), [(0, False), (1, True)])
@pytest.mark.parametrize(
    "schema",
    [
        lambda n: json.dumps({"type": "record", "name": "R", "fields": [{"name": "c", "type": ["null", arrays(["null", ("int", "string")[n]])]}]}),
        lambda n: json.dumps({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {"c": arrays({"type": ("integer", "string")[n]})}}),
    ],
)  # fmt: skip
def test_a_messages_nested_types_are_compared_too(catalog, schema, item, is_broken):
    load(catalog, entity("topic", "bus.orders"))
    load(catalog, io.BytesIO(schema(item).encode()), topic="orders")
    load(catalog, odcs("orders", field("c", **nested(0, 0, INT))))
    assert [each.rpartition(", not ")[2] for each in flags(catalog)] == ["array<array<int>>."] * is_broken  # fmt: skip


def test_a_source_that_remembers_a_constraint_does_not_hide_its_loss(catalog, tmp_path):
    url = file_database("sqlite", tmp_path / "shop.db", "CREATE TABLE orders (id integer)")
    name = "wh.default.main.orders"
    crawled(catalog, url)
    load(catalog, table(name, {"name": "id", "constraint": "NOT_NULL"}))
    load(catalog, contract({"name": "id", "required": True}, of=name))
    assert flags(catalog) == ["id may be null."]


def test_no_source_can_set_the_flag(catalog):
    load(catalog, table("orders", "id", contractBreaches=["Forged."]))
    assert flags(catalog) == []


@pytest.mark.parametrize("seed", range(4))
def test_after_any_write_the_flags_are_those_of_the_assets_and_contracts_as_they_are(catalog, seed):
    rng = random.Random(seed)

    def some():
        return rng.sample("abc", rng.randint(1, 3))

    def ids(class_name):
        rows = catalog.sparql(f"SELECT ?e {{ ?e a {class_name} }} ORDER BY ?e").rows
        return [str(row["e"]) for row in rows]

    def any_one():
        return rng.choice([*ids("om:Table"), *ids("om:DataContract"), "t0"])

    def promise():
        status = rng.choice(["Approved", "Approved", "Draft"])
        named = {"name": f"c{rng.randrange(3)}", "of": f"t{rng.randrange(3)}"}
        return contract(*({"name": each} for each in some()), entityStatus=status, **named)

    writes = [
        *[lambda: catalog.ingest(table(f"t{rng.randrange(3)}", *some()))] * 3,
        *[lambda: catalog.ingest(promise(), source=rng.choice("xy"))] * 3,
        lambda: catalog.delete(any_one(), hard=rng.random() < 0.5),
        lambda: catalog.undelete(rng.choice(["t0", "t1", "c0", "c1"])),
        lambda: catalog.rename(any_one(), f"n{rng.randrange(1000)}"),
        lambda: catalog.merge(any_one(), any_one()),
        lambda: catalog.remove_source("x"),
    ]
    flagged = 0
    for _ in range(60):
        with suppress(CatagraphError):
            rng.choice(writes)()
        tables = {each["id"]: each for each in map(catalog.get, ids("om:Table"))}
        expected = {each: [] for each in tables}
        for each in sorted(map(catalog.get, ids("om:DataContract")), key=lambda c: c["name"]):
            own = each.get("contractBreaches", [])
            if each["entityStatus"] == "Draft":
                assert own == []
            elif "entity" not in each:
                assert own in (["the asset is deleted."], ["the asset is missing."])
            else:
                had = [column["name"] for column in tables[each["entity"]["id"]]["columns"]]
                assert own == [f"{f['name']} is missing." for f in each["schema"] if f["name"] not in had]  # fmt: skip
                expected[each["entity"]["id"]] += [f"{each['name']}: {told}" for told in own]
        assert {i: each.get("contractBreaches", []) for i, each in tables.items()} == expected
        flagged += any(expected.values())
    assert flagged


def test_with_no_contract_no_asset_is_asked_for_one(catalog, monkeypatch):
    asked, referring = [], Ledger.referring
    monkeypatch.setattr(Ledger, "referring", lambda *a, **k: asked.append(a) or referring(*a, **k))
    load(catalog, [table(f"t{n}", "id") for n in range(20)])
    assert asked == []
    load(catalog, contract({"name": "id"}, of="t0"))
    assert len(asked) == 1


def test_a_contract_goes_through_openmetadatas_routes(server):
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("orders", "id"))
        request = {
            "name": "deal",
            "entity": {"id": catalog.get("orders")["id"], "type": "table"},
            "entityStatus": "Approved",
            "schema": [{"name": "total", "dataType": "INT", "ordinalPosition": 1}],
            "sla": {"availabilityTime": "09:00"},
        }
        answer = server.http.put("/api/v1/dataContracts", json=request).json()
        assert (answer["entity"]["name"], answer["sla"]) == ("orders", request["sla"])
        assert flags(catalog) == ["total is missing."]
