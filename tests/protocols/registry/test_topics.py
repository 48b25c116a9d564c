"""How subjects give topics their fields, and how a refusal lists dependants."""

import sqlite3
from contextlib import closing

import pytest

from kg import Catalog
from kg.runtime.folder import LEDGER_FILE
from tests.builders import edge, entity, live, load, names, table
from tests.protocols.registry.calls import Registry, optional, record
from tests.servers import InProcessServer


@pytest.fixture
def registry(server):
    return Registry(server.http)


@pytest.fixture
def served(server):
    with Catalog.open(server.folder) as catalog:
        yield catalog


def fields(catalog, topic):
    return catalog.get(topic)["messageSchema"]["schemaFields"]


def test_a_subject_gives_its_topic_fields_and_peoples_tags_outlive_new_versions(registry, served):
    node = {
        "type": "record",
        "name": "Node",
        "fields": [{"name": "next", "type": ["null", "Node"]}],
    }
    nested = {"name": "chain", "type": node, "doc": "Linked."}
    registry.register("shop.orders-value", record("id:int", optional("email"), nested))
    registry.register("shop.orders-key", '"string"')
    assert live(served, "om:Topic") == ['kafka."shop.orders"']
    chain = served.get('"shop.orders".chain')
    assert (chain["description"], names(chain["children"])) == ("Linked.", ["next"])

    served.edit('"shop.orders".email', tags=["PII.Sensitive"])
    registry.register("shop.orders-value", record("id:int"))
    assert names(fields(served, "shop.orders")) == ["id"]
    registry("DELETE /subjects/shop.orders-value/versions/2")
    registry.register("shop.orders-value", record("id:long", optional("email", doc="To write to.")))
    email = served.get('"shop.orders".email')
    assert (names(email["tags"]), email["description"]) == (["PII.Sensitive"], "To write to.")

    registry("DELETE /subjects/shop.orders-value")
    assert live(served, "om:Topic") == []


def test_a_subject_binds_to_the_only_topic_of_its_name_or_else_in_the_configured_service(tmp_path):
    with (
        InProcessServer(tmp_path / "data", registry_service="main") as server,
        Catalog.open(server.folder) as catalog,
    ):
        load(catalog, [entity("topic", name) for name in ("eu.one", "eu.two", "us.two")])
        registry = Registry(server.http)
        for topic in ("one", "two", "three"):
            registry.register(f"{topic}-value", record("id:int"))
        load(catalog, entity("topic", "us.one"))
        catalog.rename("eu.one", "uno")
        registry.register("one-value", record("id:int", optional("more")))
        held = {t: catalog.get(t).get("messageSchema") for t in live(catalog, "om:Topic")}
        assert [topic for topic in held if held[topic]] == ["eu.uno", "main.three", "main.two"]
        assert names(fields(catalog, "registry/one-value")) == ["id", "more"]
        registry("DELETE /subjects/one-value")
        assert "messageSchema" not in catalog.get("eu.uno")


def test_a_refusal_names_each_field_and_who_it_would_hit(registry, served):
    registry.register("orders-value", record("id:int", "total:long"))
    registry.register("orders-key", '"long"')
    load(
        served,
        entity("team", "finance", email="finance@shop.example"),
        entity("application", "billing", owners=["finance"]),
        entity("topic", "kafka.orders", consumers=["billing"]),
        table("sales", "amount"),
        edge("topic:kafka.orders", "sales", {"amount": ["total"]}),
    )
    change = {"schema": record("id:int", "total:int", "new:int")}
    refusal = registry("POST /subjects/orders-value/versions", change, status=409)
    lead, new, total, *hit = refusal["message"].splitlines()
    assert ("BACKWARD" in lead, total.startswith("total: "), new.startswith("new: ")) == (True,) * 3
    assert hit == [
        "It would hit the application billing, owned by finance (finance@shop.example).",
        "It would hit the table wh.db.public.sales, which has no owner.",
        "It would hit the column wh.db.public.sales.amount, which has no owner.",
    ]
    assert [each["path"] for each in refusal["conflicts"]] == [["new"], ["total"]]
    tried = registry("POST /compatibility/subjects/orders-value/versions/latest", change)
    assert (tried["messages"], tried["impacted"]) == ([new, total, *hit], refusal["impacted"])
    assert "application billing" in registry.refuses(409, "orders-key", '"string"')
    assert registry("GET /subjects/orders-value/versions") == [1]


def test_a_policy_that_refuses_the_topic_refuses_the_schema(registry, served):
    served.add_policy("ownership")
    assert "no owner" in registry.refuses(42205, "orders-value", record("id:int"))
    assert (registry("GET /subjects", deleted=True), served.aliases()) == ([], [])
    registry.fails(40403, "GET /schemas/ids/1")
    load(served, entity("team", "core"), entity("topic", "kafka.orders", owners=["core"]))
    assert registry.register("orders-value", record("id:int"))["id"] == 1


def proto(registry, subject, text, code=None):
    whole = f'syntax = "proto3"; {text}'
    if code:
        return registry.refuses(code, subject, whole, schemaType="PROTOBUF")
    return registry.register(subject, whole, schemaType="PROTOBUF")


def test_a_protobuf_topic_keeps_to_its_message_and_fields_keep_their_numbers(registry, served):
    order = "message Part { int32 n = 1; } message Order { string email = 1; string land = 2; Part part = 3; }"
    other = "message Other { int32 x = 1; }"
    for text, more in ((order, []), (f"{other} {order}", ["Other"])):
        proto(registry, "orders-value", text)
        assert names(fields(served, "orders")) == ["email", "land", "part", *more]
    served.edit("orders.Other.x", tags=["PII.Sensitive"])
    proto(registry, "orders-value", other + order.replace("= 3;", "= 3; Other held = 4;"))
    assert names(served.get("orders.held.x")["tags"]) == ["PII.Sensitive"]
    proto(registry, "swaps-value", order)
    swapped = order.replace("email = 1", "email = 2").replace("land = 2", "land = 1")
    assert "\nemail: " in proto(registry, "swaps-value", swapped, 409)


@pytest.mark.sqlite
def test_a_rename_is_followed_in_a_topic_that_was_stored_without_numbers(registry, served, server):
    proto(registry, "orders-value", "message Order { string mail = 1; }")
    served.edit("orders.mail", tags=["PII.Sensitive"])
    with closing(sqlite3.connect(server.folder / LEDGER_FILE)) as database, database:
        database.execute("UPDATE statements SET stable_ids = NULL")
    proto(registry, "orders-value", "message Order { string email = 1; }")
    assert names(served.get("orders.email")["tags"]) == ["PII.Sensitive"]


def test_a_refusal_lists_the_dependants_of_every_topic_that_may_carry_the_schema(registry, served):
    load(served, entity("topic", "prod.pay", consumers=["billing"]), entity("topic", "stage.pay"))
    registry.register("cash", record("cents:long", name="Cash"))
    references = [{"name": "Cash", "subject": "cash", "version": 1}]
    registry.register("pay-value", record("sum:Cash"), references=references)
    registry.register("pay-shop.Order", record("id:long"))
    for subject in ("pay-value", "pay-shop.Order", "cash"):
        assert "application billing" in registry.refuses(409, subject, '"int"')


def test_a_keyword_beside_a_reference_to_defs_counts(registry):
    first = '{"properties": {"a": {"$ref": "#/$defs/x"}}, "$defs": {"x": {"type": "string"}}}'
    registry.register("s", first, schemaType="JSON")
    registry.refuses(409, "s", first.replace('x"}', 'x", "maxLength": 3}'), schemaType="JSON")
