"""`check` does work in proportion to the columns that a change drops."""

import cProfile
import io
import pstats

import pytest

from kg import Catalog
from tests.builders import edge, entity, load, table
from tests.check.projects import file, manifest
from tests.formats.contracts import field, odcs
from tests.protocols.registry.calls import record


def mapped(columns):
    return edge("a", "b", {each: [each] for each in columns})


def of_a_table(catalog, columns):
    load(catalog, table("a", "id", *columns), table("b", *columns), mapped(columns))
    return lambda: catalog.check(table("a", "id"))


def with_its_edge(catalog, columns):
    of_a_table(catalog, columns)
    return lambda: catalog.check([table("a", "id"), mapped(columns)])


def under_a_contract(catalog, columns):
    load(catalog, table("a", "id", *columns))
    load(catalog, odcs("a", *map(field, columns)))
    return lambda: catalog.check(table("a", "id"))


def of_a_model(catalog, columns):
    listed = ", ".join(columns)
    models = {"staged": f"select id, {listed} from {{raw}}"}
    models["sales"] = f"select {listed} from {{staged}}"
    load(catalog, file(manifest(models=models)))
    changed = manifest("pr", models | {"staged": "select id from {raw}"})
    return lambda: catalog.check(file(changed))


def of_a_subject(catalog, columns):
    text = record("id:int", *(f"{each}:int" for each in columns))
    fields = [{"name": each} for each in ("id", *columns)]
    schema = {"schemaType": "Avro", "schemaText": text, "schemaFields": fields}
    load(catalog, entity("topic", "bus.a", messageSchema=schema, consumers=["billing"]))
    changed = record("id:int", *(f"new_{each}:int" for each in columns)).encode()
    return lambda: catalog.check(io.BytesIO(changed), subject="a-value")


def calls(change, count):
    with Catalog.open(None) as catalog:
        check = change(catalog, [f"c{count}_{n}" for n in range(count)])  # These are in no cache.
        report = (profile := cProfile.Profile()).runcall(check)
    assert sum(each.fails for each in report.breaking) >= count
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "change", [of_a_table, with_its_edge, under_a_contract, of_a_model, of_a_subject]
)
def test_each_further_dropped_column_costs_the_same(change):
    _, few, more, most = (calls(change, count) for count in (2, 10, 35, 60))
    assert most - more < 1.005 * (more - few)
