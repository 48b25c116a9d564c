"""Reading ODCS documents, and finding their assets."""

import io
import json

import pytest

from kg import Catalog
from tests.builders import counts, entity, exported, live, load, names, refusals, table, triples
from tests.formats.contracts import PG, broken, field, flags, odcs

KAFKA = {"server": "bus", "type": "kafka", "host": "broker:9092"}


def asset(catalog, ref="deal/orders"):
    return catalog.get(ref)["entity"]["fullyQualifiedName"]


def test_all_of_a_document_is_kept_and_its_asset_gets_no_column(catalog):
    lines = field("lines", logicalType="array", items={"properties": [field("sku", "varchar(8)")]})
    document = odcs(
        "orders",
        field("Order", "bigint", physicalName="id", primaryKey=True, quality=[{"mustBe": 0}]),
        lines,
        servers=[PG],
        domain="Sales",
        price={"priceAmount": 9.95, "priceUnit": None},
        team={"name": "core", "members": [{"username": "a@x.example", "role": "data owner"}, {"username": "bo"}, {"username": "cy", "role": "owner", "dateOut": "2020-01-01"}]},
    )  # fmt: skip
    report = load(catalog, io.BytesIO(json.dumps(document).encode()))
    assert [each.message for each in report.warnings] == [
        "the contract deal/orders is broken: no source has the asset."
    ]
    contract = catalog.get("deal/orders")
    assert contract["odcs"] == document
    assert (names(contract["owners"]), names(contract["domains"])) == (
        ["core", "a@x.example"],
        ["Sales"],
    )
    key, nested = contract["schema"]
    assert (key["name"], key["dataType"], key["constraint"]) == ("id", "BIGINT", "PRIMARY_KEY")
    assert nested["children"][0]["dataLength"] == 8
    made = catalog.get("postgres.db.public.orders")
    assert made["placeholder"] and "columns" not in made
    assert counts(load(catalog, document)) == (0, 0, 1, 0)


@pytest.mark.parametrize(
    ("server", "name", "service", "expected"),
    [
        (PG, "orders", "wh", "wh.db.public.orders"),
        (PG | {"schema": None, "type": "postgresql"}, "orders", None, "postgres.db.public.orders"),
        (PG, "sales.orders", None, "postgres.db.sales.orders"),
        ({"type": "bigquery", "project": "p", "dataset": "d"}, "orders", None, "bigquery.p.d.orders"),
        ({"type": "databricks", "catalog": "c", "schema": "s"}, "orders", None, "databricks.c.s.orders"),
        ({"type": "mysql", "host": "h", "database": "shop"}, "orders", None, "mysql.default.shop.orders"),
        ({"type": "duckdb", "database": "/data/shop.duckdb"}, "orders", None, "duckdb.shop.main.orders"),
        (KAFKA, "orders.v1", "bus", 'bus."orders.v1"'),
        ({"type": "kinesis", "stream": "clicks"}, "orders", None, "kinesis.clicks"),
        ({"type": "s3", "location": "s3://lake/raw/{model}/*.json"}, "orders", None, "s3.lake.raw/orders"),
        ({"type": "azure", "location": "az://me.dfs.core.windows.net/lake/raw/*.csv"}, "orders", None, 'abs.lake.raw'),
        ({"type": "azure", "location": "az://lake"}, "orders", None, "abs.lake"),
        ({"type": "local", "path": "orders.csv"}, "orders", None, "odcs.default.default.orders"),
    ],
)  # fmt: skip
def test_a_server_says_where_the_asset_is(catalog, server, name, service, expected):
    load(catalog, odcs(name, servers=[server]), service=service)
    assert asset(catalog, f"deal/{name}") == expected


def test_an_asset_that_is_there_is_found_in_any_case_and_with_parts_left_out(catalog):
    load(
        catalog, entity("databaseService", "wh", serviceType="Snowflake"), table("wh.DB.RAW.ORDERS")
    )
    for server in ({"database": "db", "schema": "raw"}, {"database": "db"}, {"database": "${DB}"}):
        load(catalog, odcs(servers=[{"type": "snowflake", "account": "acme"} | server]))
        assert live(catalog) == [asset(catalog)] == ["wh.DB.RAW.ORDERS"]


def test_with_no_server_the_name_has_to_be_the_only_one_and_then_stays_bound(catalog):
    load(catalog, table("orders"))
    load(catalog, odcs())
    load(catalog, entity("topic", "bus.orders"))
    assert counts(load(catalog, odcs())) == (0, 0, 1, 0)
    [refusal] = refusals(catalog, odcs(id="other"))
    assert '"orders" may be bus.orders or wh.db.public.orders.' in refusal
    assert load(catalog, odcs(id="other"), service="bus").warnings == []
    assert asset(catalog, "other/orders") == "bus.orders"


def test_each_object_is_bound_on_each_production_server_until_it_is_dropped(catalog):
    servers = [each | {"environment": "prod"} for each in (PG, KAFKA)]
    servers.append(PG | {"host": "dev", "environment": "dev"})
    load(catalog, odcs(id="other", servers=[PG]))
    load(catalog, odcs(servers=servers, schema=[{"name": "orders"}, {"name": "refunds"}]))
    assert asset(catalog, "deal/refunds@bus") == "kafka.refunds"
    assert live(catalog, "om:DatabaseService") == ["postgres"]
    assert load(catalog, odcs(servers=servers)).deleted == 4
    assert live(catalog, "om:DataContract") == [
        "deal/orders@bus",
        "deal/orders@main",
        "other/orders",
    ]
    assert live(catalog, "om:Topic") == ["kafka.orders"]


@pytest.mark.parametrize("servers", [[], [PG]])
def test_the_asset_may_come_in_the_same_write(catalog, servers):
    service = entity("databaseService", "wh", serviceType="Postgres")
    orders = {"entityType": "table", "databaseSchema": "wh.db.public", "name": "orders"}
    contract = odcs("orders", field("total"), servers=servers)
    load(catalog, contract, service, orders | {"columns": [{"name": "id"}]})
    assert live(catalog) == [asset(catalog)] == ["wh.db.public.orders"]
    assert flags(catalog) == ["total is missing."]


def test_a_contract_that_came_too_early_finds_its_asset_when_it_comes_again(catalog):
    assert any("Ingest this again" in each.message for each in load(catalog, odcs()).warnings)
    load(catalog, table("orders"))
    assert load(catalog, odcs()).warnings == []
    assert live(catalog) == [asset(catalog)] == ["wh.db.public.orders"]


def test_a_contract_follows_its_location_to_another_service(catalog):
    load(catalog, odcs("orders", field("id"), field("total"), servers=[PG]))
    load(catalog, table("orders", "id"), source="crawl")
    catalog.alias("postgres://db:5432", "wh")
    assert live(catalog) == [asset(catalog)] == ["wh.db.public.orders"]
    assert flags(catalog) == broken(catalog) == ["total is missing."]


@pytest.mark.parametrize(
    ("document", "says"),
    [
        (odcs(apiVersion="v2.2.2"), "/apiVersion: only ODCS v3 is read, not v2.2.2."),
        ({"kind": "virtualDataset", "dataset": []}, "/apiVersion: missing."),
        ({"dataContractSpecification": "1.1.0"}, "this is the Data Contract Specification"),
        (odcs(id=None), "/id: expected"),
        (odcs(kind="dataContract", version=1.0), "got `float`. Put it in quotes."),
        (odcs("orders", field("id", required="yes")), "/schema/0/properties/0/required: expected"),
        (odcs("orders", {"logicalType": "string"}), "/schema/0/properties/0: object missing required field `name`"),
        (odcs("orders", field("id"), field("id")), "two siblings have this name"),
        (odcs(servers=[{"type": "s3", "location": "lake"}]), "is no location of files"),
    ],
)  # fmt: skip
def test_what_cannot_be_read_is_refused_and_retires_nothing(catalog, document, says):
    load(catalog, table("orders", "id"))
    load(catalog, odcs())
    assert says in refusals(catalog, document)[0]
    assert live(catalog, "om:DataContract") == ["deal/orders"]


@pytest.mark.parametrize(
    "server",
    [
        PG | {"password": "hunter2"},
        PG | {"customProperties": [{"property": "apiKey", "value": "hunter2"}]},
        PG | {"credentials": {"json": "hunter2"}},
        {"type": "sftp", "location": "sftp://ann:hunter2@files/orders"},
        {"type": "azure", "location": "az://lake/orders?sig=hunter2"},
    ],
)
def test_a_servers_credentials_are_not_kept(catalog, server):
    report = load(catalog, odcs(servers=[server]))
    assert "/servers" in [each.path for each in report.warnings]
    assert b"hunter2" not in exported(catalog, "jsonl")


def test_a_contract_that_would_silently_check_nothing_gets_a_warning(catalog):
    load(catalog, table("orders", "id"))
    document = odcs("orders", field("id", requird=True, logicalType="text"), status="live")
    found = {each.path: each.message for each in load(catalog, document).warnings}
    assert found.keys() == {"/status", *(f"/schema/0/properties/0/{k}" for k in ("requird", "logicalType"))}  # fmt: skip
    assert found["/schema/0/properties/0/requird"].endswith('Did you mean "required"?')


@pytest.mark.parametrize("export_format", ["jsonl", "turtle"])
def test_an_export_includes_the_contract_and_its_flag_is_recomputed(catalog, export_format):
    load(catalog, table("orders", "id"))
    load(catalog, odcs("orders", field("id", "int"), field("total"), price={"priceAmount": 1.5}))
    with Catalog.open(None) as copy:
        load(copy, io.BytesIO(exported(catalog, export_format)))
        assert triples(copy) == triples(catalog)
        assert flags(copy) == ["total is missing."]


@pytest.mark.parametrize("comes_first", [False, True])
def test_a_contract_removes_no_column_and_keeps_no_table_alive(catalog, comes_first):
    contract, own = odcs("orders", field("id"), servers=[PG]), "postgres.db.public.orders"
    load(catalog, [contract] * comes_first)
    load(catalog, table(own, "id", "email"), source="team", sync=True)
    load(catalog, contract)
    assert names(catalog.get(own)["columns"]) == ["id", "email"]
    load(catalog, table("postgres.db.public.other"), source="team", sync=True)
    load(catalog, contract | {"version": "2"})
    assert live(catalog) == ["postgres.db.public.other"]
