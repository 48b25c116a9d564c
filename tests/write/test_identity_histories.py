"""Whatever tools send and people correct, each name means one entity and no edge is lost."""

import json
import random
from contextlib import suppress

import pytest

from kg import Catalog, UsageError
from tests.builders import dataset, entity, event, load, proposal, shared, urn

HOSTS = ("postgres://one:5432", "postgres://two:5432")
ENVIRONMENTS = {"datahub:postgres": "PROD", "datahub:postgres:DEV": "DEV"}
TABLES = [f"db.{schema}.{name}" for schema in "st" for name in "abc"]


def random_message(chance, number):
    """A message, and the tool's names for the two ends of the edge that it makes."""
    start, end = chance.sample(TABLES, 2)
    if chance.random() < 0.5:
        ends = [dataset(name, "id", namespace=chance.choice(HOSTS)) for name in (start, end)]
        return event(f"job{number}", ends[:1], ends[1:]), [
            f"{e['namespace']}/{e['name']}" for e in ends
        ]
    ends = [urn(name, environment=chance.choice([*ENVIRONMENTS.values()])) for name in (start, end)]
    patch = [{"op": "add", "path": f"/upstreams/{ends[0]}", "value": {}}]
    return proposal(ends[1], "upstreamLineage", patch, "PATCH"), ends


def correct(catalog, chance, known, number):
    first, second = chance.choice(known), chance.choice(known)
    service = catalog.get(first)["fullyQualifiedName"].partition(".")[0]
    with suppress(UsageError):
        match chance.randrange(6):
            case 0 | 1:
                catalog.alias(
                    chance.choice([*HOSTS, *ENVIRONMENTS]), chance.choice(["x", "y", service])
                )
            case 2:
                catalog.merge(first, second)
            case 3:
                catalog.merge(*(catalog.get(each)["databaseSchema"] for each in (first, second)))
            case 4:
                catalog.rename(chance.choice([first, service]), f"renamed{number}")
            case 5:
                load(catalog, entity("databaseService", f"named{number}", serviceType="Postgres"))


@pytest.mark.parametrize(
    "seed", [*range(25), *(pytest.param(n, marks=pytest.mark.full) for n in range(25, 300))]
)
def test_every_edge_joins_the_entities_that_its_names_resolve_to(catalog, seed):
    chance, sent, edges = random.Random(seed), [], []
    for number in range(14):
        if edges and chance.random() < 0.4:
            correct(catalog, chance, [name for ends in edges for name in ends], number)
        else:
            message, ends = random_message(chance, number)
            load(catalog, message)
            sent.append(message)
            edges.append(ends)

    def stored():
        query = "SELECT ?a ?b { ?b a om:Table ; prov:wasDerivedFrom ?a }"
        return {(row["a"][9:], row["b"][9:]) for row in catalog.sparql(query).rows}

    def meant():
        pairs = {tuple(catalog.get(name)["id"] for name in ends) for ends in edges}
        return {pair for pair in pairs if pair[0] != pair[1]}

    # An edge whose ends were merged for a while returns when its tool reports it again.
    before = meant()
    assert stored() <= before
    load(catalog, sent)
    assert stored() == meant() == before


def damaged(value, chance):
    """A copy with one value somewhere inside it replaced or removed."""
    if isinstance(value, dict | list) and value and chance.random() < 0.9:
        copy = value.copy()
        key = chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.05:
            del copy[key]
        else:
            copy[key] = damaged(value[key], chance)
        return copy
    return chance.choice(
        [
            None,
            "",
            7,
            [],
            {},
            [7],
            {"a": 7},
            "a\tb",
            "urn:li:tag:",
            "urn:li:dataset:(,,)",
            "urn:li:chart:(a,b)",
            '".',
            "x" * 2000,
        ]
    )


@pytest.mark.parametrize(
    "name",
    [
        "openlineage/spark_column_lineage.jsonl",
        "openlineage/airflow_bigquery_gcs.jsonl",
        "datahub/bootstrap_mce.json",
        "datahub/pagila_dbt_mcps.json",
    ],
)
@pytest.mark.parametrize("count", [100, pytest.param(1500, marks=pytest.mark.full)])
def test_no_damaged_message_ends_in_a_traceback(name, count):
    text, chance = shared(name).read_text(), random.Random(name)
    messages = json.loads(text) if name.endswith(".json") else [*map(json.loads, text.splitlines())]
    with Catalog.open(None) as catalog:
        every = (damaged(chance.choice(messages), chance) for _ in range(count))
        reports = [catalog.ingest(each) for each in every if isinstance(each, dict)]
        assert 0 < sum(bool(report.refused) for report in reports) < count
        assert catalog.verify().problems == []
