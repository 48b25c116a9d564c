"""`check FILE --subject`, against our registry, a crawled one, and a topic's own schema."""

import io

import pytest

from api.cli.check import markdown
from kg import Catalog, UnreadableError
from tests.builders import entity, load
from tests.check.projects import breaks
from tests.protocols.registry.calls import Registry, optional, record

MONEY = [{"name": "Money", "subject": "money", "version": 1}]
TOPIC = entity("topic", "bus.orders", consumers=["billing"])


def check(catalog, *fields, subject="orders-value", **options):
    return catalog.check(io.BytesIO(record(*fields).encode()), subject=subject, **options)


@pytest.fixture(scope="module")
def registered(shared_server):
    registry = Registry(shared_server.http)
    with Catalog.open(shared_server.folder) as catalog:
        load(catalog, TOPIC)
        registry.register("money", record("cents:long", name="Money"))
        for more in ([], [optional("note")]):
            registry.register("orders-value", record("total:Money", *more), references=MONEY)
        registry("PUT /config/orders-value", {"compatibility": "BACKWARD_TRANSITIVE"})
        yield catalog


@pytest.mark.parametrize("is_crawled", [False, True])
def test_a_file_is_checked_with_its_subjects_level_and_references(
    registered, shared_server, catalog, is_crawled
):
    if is_crawled:
        load(catalog, TOPIC)
        assert catalog.crawl(f"{shared_server.url}/registry").refused == []
    asked = catalog if is_crawled else registered
    added = check(asked, "total:Money", optional("note"), optional("more"), strict=True)
    assert (added.breaking, added.passed) == ([], True)
    required = check(asked, "total:Money", "note:string")
    assert breaks(required) == {"orders-value": ("incompatible", ["billing"])}
    assert "version 1" in required.breaking[0].details[1]
    assert check(asked, "total:Money", "note:string", waive=["orders-value"]).passed
    assert breaks(check(asked, "total:Money")) == {"orders.note": ("dropped", ["billing"])}
    assert check(asked, "total:Money", waive=["orders-value"]).passed


def test_with_no_registry_the_topics_own_schema_is_the_last_version(catalog):
    assert "No registry has the subject" in check(catalog, "id:long").unchecked[0].message
    load(catalog, TOPIC)
    load(catalog, io.BytesIO(record("id:long").encode()), topic="orders")
    assert [check(catalog, field).passed for field in ("id:double", "id:int")] == [True, False]
    with pytest.raises(UnreadableError, match="no Avro, Protobuf or JSON Schema"):
        catalog.check(io.BytesIO(b"Some notes."), subject="orders-value")


def test_a_schema_that_a_registry_refuses_fails_though_nothing_reads_it(catalog):
    load(catalog, io.BytesIO(record("id:long").encode()), topic="bus.orders")
    report = check(catalog, "id:string")
    assert (breaks(report), report.passed) == ({"orders-value": ("incompatible", [])}, False)
    assert "### Failed: 1 schema that a registry refuses." in markdown(report)


def test_an_unknown_subject_fails_unless_it_is_waived(catalog):
    assert not check(catalog, "id:long").passed
    report = check(catalog, "id:long", waive=["orders-value"], strict=True)
    assert markdown(report).startswith("### Passed: 1 thing waived without a check.")
