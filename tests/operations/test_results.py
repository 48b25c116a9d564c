"""Every type that `Catalog` returns is exported, and reaches a remote client whole."""

import enum
import inspect
from typing import get_args, get_type_hints

import msgspec

import kg
from kg import Catalog, results
from tests.builders import entity


def _reached(annotation, found):
    """The project's classes in an annotation, and those of their fields and properties."""
    for argument in get_args(annotation):
        _reached(argument, found)
    is_ours = inspect.isclass(annotation) and annotation.__module__.startswith("kg.")
    if is_ours and annotation not in found:
        found.add(annotation)
        if not issubclass(annotation, enum.Enum):
            getters = inspect.getmembers(annotation, lambda each: isinstance(each, property))
            for each in (annotation, *(p.fget for name, p in getters if name[0] != "_")):
                for hint in get_type_hints(each).values():
                    _reached(hint, found)


def returned_types():
    found = set()
    for name, method in inspect.getmembers(Catalog, callable):
        if not name.startswith("_"):
            _reached(get_type_hints(method)["return"], found)
    return found


def test_kg_exports_every_type_that_the_catalog_returns():
    found = returned_types()
    assert {kg.Lineage, kg.Node, kg.Owner, kg.Difference} <= found
    missing = [each for each in found if getattr(kg, each.__name__, None) is not each]
    assert missing == []
    assert {each.__name__ for each in found} <= set(kg.__all__)


def test_results_are_decoded_from_their_json_with_all_their_attributes(shop):
    shop.edit("fact_orders.amount", description="Changed.")
    for result, kind in [
        (shop.impact("fact_orders.amount"), kg.Lineage),
        (shop.lineage("fact_orders", direction="both"), kg.Lineage),
        (shop.history("fact_orders"), list[kg.Version]),
        (shop.events(), kg.EventPage),
        (shop.diff("1d"), kg.Diff),
        (shop.add_policy("ownership", mode="warn"), kg.Addition),
        (shop.apply_retention(), kg.RetentionReport),
    ]:
        encoded = msgspec.json.encode(result)
        assert results.decode(encoded, kind) == result
        assert msgspec.json.encode(results.decode(encoded, kind)) == encoded


def test_shacl_results_are_in_no_json_but_reach_a_client(shop, server):
    record = entity("table", "a.b.c.d", tags=["Tier.Tier1", "Tier.Tier2"])
    with Catalog.connect(server.url) as remote:
        for catalog in (shop, remote):
            report = catalog.validate(record)
            assert "sh:sourceShape" in report.as_turtle()
            assert b"shacl" not in msgspec.json.encode([report, catalog.ingest(record)])
    assert "shacl" not in server.http.ok("POST", "/api/kg/validate", [record])
