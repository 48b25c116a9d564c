"""`check` on changes that break a contract, with nothing downstream."""

import io
import json

import pytest

from tests.builders import entity, load, table
from tests.check.projects import SHOP, breaks, file, manifest
from tests.formats.contracts import NULLABLE, field, odcs
from tests.protocols.registry.calls import optional, record

DEAL = ["deal/orders"]
COLUMNS = {
    "id": {"dataType": "INT", "constraint": "NOT_NULL"},
    "line": {"dataType": "INT", "constraint": "NOT_NULL"},
    "code": {"dataType": "VARCHAR", "dataLength": 8, "constraint": "NOT_NULL"},
    "note": {"dataType": "TEXT"},
}
PROMISED = (
    field("id", "int", primaryKey=True),
    field("line", primaryKey=True),
    field("code", "varchar(8)", required=True),
)


def orders(key=("id", "line"), **changed):
    columns = [{"name": n} | c for n, c in (COLUMNS | changed).items() if c is not None]
    keys = [{"constraintType": "PRIMARY_KEY", "columns": [*key]}] if key else []
    return table("orders", *columns, tableConstraints=keys)


@pytest.fixture
def bound(catalog):
    load(catalog, orders())
    assert load(catalog, odcs("orders", *PROMISED)).warnings == []
    return catalog


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (orders(), {}),
        (orders(more={"dataType": "INT"}, note=None), {"orders.note": ("dropped", [])}),
        (orders(code=None), {"orders.code": ("dropped", DEAL)}),
        (orders(code=COLUMNS["code"] | {"dataLength": 4}), {"orders.code": ("narrowed", DEAL)}),
        (orders(id={"dataType": "BIGINT"}), {"orders.id": ("retyped", DEAL)}),
        (orders(code=COLUMNS["code"] | {"constraint": None}), {"orders.code": ("loosened", DEAL)}),
        (orders(key=None), {"public.orders": ("loosened", DEAL)}),
        (orders(key=("id", "line", "code")), {"public.orders": ("loosened", DEAL)}),
    ],
    ids=range(8),
)
def test_a_record_breaks_a_contract_only_by_changing_what_it_promises(bound, change, expected):
    report = bound.check(change, strict=True)
    assert breaks(report) == expected
    is_harmless = not any(hit for _, hit in expected.values())
    assert report.passed is is_harmless
    assert bound.check(change, waive=["orders"]).passed
    load(bound, change)
    assert ("contractBreaches" not in bound.get("orders")) is is_harmless


def test_removing_an_asset_breaks_its_contract(bound):
    report = bound.check(table("other"), source="files", sync=True)
    assert breaks(report) == {"public.orders": ("dropped", DEAL)}
    assert [owner.name for owner in report.breaking[0].impacted[0].owners] == ["ann"]


def test_removing_the_only_constraint_is_detected(catalog):
    load(catalog, table("orders", {"name": "id", "constraint": "NOT_NULL"}))
    load(catalog, odcs("orders", field("id", required=True)))
    assert breaks(catalog.check(table("orders", "id"))) == {"orders.id": ("loosened", DEAL)}


def test_an_existing_breach_is_not_reported_as_new(bound):
    load(bound, orders(code=None))
    assert bound.check(orders(code=None, more={}), strict=True).passed
    assert breaks(bound.check(orders(code=None, key=None))) == {"public.orders": ("loosened", DEAL)}


def test_another_sources_descriptions_break_nothing(bound):
    described = table("orders", *({"name": each, "description": "Told."} for each in COLUMNS))
    assert bound.check(described, source="docs", strict=True).passed


def test_a_file_takes_away_no_column_that_only_another_source_lists(bound):
    load(bound, orders(code=None), source="old")
    assert bound.check(orders(code=None, extra={}), source="old").passed
    load(bound, orders(code=None, extra={}), source="old")
    assert "contractBreaches" not in bound.get("orders")
    assert breaks(bound.check(orders(code=None), source="new")) == {
        "orders.code": ("dropped", DEAL),
        "orders.extra": ("dropped", []),
    }


def test_a_type_that_is_no_longer_stated_is_not_checked(bound):
    report = bound.check(orders(code={"constraint": "NOT_NULL"}), strict=True)
    assert not report.passed
    assert "keeps the contract deal/orders for code." in report.unchecked[0].message


@pytest.mark.parametrize(
    ("status", "binds"), [("draft", False), ("retired", False), ("deprecated", True)]
)
def test_only_a_contract_in_force_binds(bound, status, binds):
    load(bound, odcs("orders", *PROMISED, status=status))
    assert bound.check(orders(code=None)).passed is not binds


def test_a_contract_in_the_files_must_be_met_and_does_not_relax_the_stored_one(bound):
    assert not bound.check(orders(code=None), odcs("orders", *PROMISED[:2])).passed
    more = odcs("orders", *PROMISED, field("total"))
    assert breaks(bound.check(more)) == {"orders.total": ("unmet", DEAL)}
    assert bound.check(more, orders(total={}), strict=True).passed


def enforced(data_type="text", constraints=("not_null",)):
    email = {"name": "email", "data_type": data_type, "constraints": [{"type": c} for c in constraints]}  # fmt: skip
    columns = {"id": {"name": "id", "data_type": "int"}, "email": email}
    return {"columns": columns, "config": {"contract": {"enforced": True}}}


@pytest.mark.parametrize(
    ("sql", "settings", "expected"),
    [
        (SHOP["contacts"], enforced(), None),
        ("select id from {staged}", enforced(), ("contacts.email", "dropped")),
        (None, {}, ("prod.contacts", "dropped")),
        (SHOP["contacts"], enforced() | {"alias": "people"}, ("prod.contacts", "renamed")),
        (SHOP["contacts"], enforced("int"), ("contacts.email", "narrowed")),
        (SHOP["contacts"], enforced(constraints=()), ("contacts.email", "loosened")),
    ],
)
def test_a_changed_dbt_model_breaks_a_contract(catalog, sql, settings, expected):
    load(catalog, file(manifest(settings={"contacts": enforced()})))
    load(catalog, odcs("contacts", field("email", logicalType="string", required=True)))
    models = {name: text for name, text in (SHOP | {"contacts": sql}).items() if text}
    report = catalog.check(file(manifest("pr_17", models, {"contacts": settings})), strict=True)
    assert breaks(report) == ({expected[0]: (expected[1], ["deal/contacts"])} if expected else {})
    assert report.passed is (expected is None)


def json_schema(*required, note="string"):
    properties = {"id": {"type": "integer"}, "note": {"type": note}}
    return json.dumps({"type": "object", "properties": properties, "required": required})


AVRO = record("id:long", "note:string")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (AVRO, record("id:long", "note:string", optional("more")), None),
        (AVRO, record("id:long"), ("orders.note", "dropped")),
        (AVRO, record("id:double", "note:string"), ("orders.id", "retyped")),
        (AVRO, record("id:long", NULLABLE), ("orders.note", "loosened")),
        (json_schema("note"), json_schema("note"), None),
        (json_schema("note"), json_schema(), ("orders.note", "loosened")),
        (json_schema("note"), json_schema("note", note=["string", "null"]), ("orders.note", "loosened")),
    ],
    ids=range(7),
)  # fmt: skip
def test_a_compatible_schema_can_still_break_a_contract(catalog, before, after, expected):
    load(catalog, entity("topic", "bus.orders"))
    load(catalog, io.BytesIO(before.encode()), topic="orders")
    promised = odcs("orders", field("id", "long"), field("note", "string", required=True))
    assert load(catalog, promised).warnings == []
    report = catalog.check(io.BytesIO(after.encode()), subject="orders-value", strict=True)
    assert breaks(report) == ({expected[0]: (expected[1], DEAL)} if expected else {})
    assert catalog.check(io.BytesIO(after.encode()), subject="orders-value", waive=["orders-value"]).passed  # fmt: skip


def test_each_format_names_the_contract_and_its_owner_through_a_server(cli, server, tmp_path):
    files = {
        "t.json": orders(),
        "deal.json": odcs("orders", *PROMISED),
        "new.json": orders(key=None),
    }
    for name, data in files.items():
        (tmp_path / name).write_text(json.dumps(data))
    for name in ("t.json", "deal.json"):
        cli("ingest", name, "--data", server.folder)
    for report_format in ("text", "markdown", "json"):
        out = cli(
            "check", "new.json", "--format", report_format, "--data", server.folder, code=1
        ).out
        assert "Against the contract deal/orders: (id, line) is not a key." in out
        assert "ann" in out


def test_a_new_or_earlier_expiry_drops_the_asset(bound):
    def expiring(year):
        return orders() | {"expiresAt": f"{year}-01-01T00:00:00Z"}

    assert breaks(bound.check(expiring(2201))) == {"public.orders": ("dropped", DEAL)}
    load(bound, expiring(2201))
    assert [bound.check(expiring(y)).passed for y in (2200, 2201, 2202)] == [False, True, True]
