"""Whatever is written, in whatever order, the catalog stays consistent."""

import contextlib
import json
import random

import pyshacl
import pytest
import rdflib

from kg import CatagraphError, Catalog, NotFoundError
from kg.model.model import BUILT_IN
from kg.write import ingestion
from kg.write.batch import Batch
from kg.write.draft import Cause, Draft
from kg.write.expansion import expand_json_ld
from kg.write.pipeline import PASSES
from tests.builders import counts, edge, entity, exported, load, table, triples
from tests.ledgers import ledger_in

TABLES = [f"wh.db.{schema}.{name}" for schema in "pq" for name in "ab"]
TEAMS = ["x", "y"]
TAGS = ["Zone.A", "Zone.B", "Tier.Tier1"]
ANYTHING = [*TABLES, *TEAMS, *TAGS, "Zone", "wh.db.p", "wh.db", "kafka.t", "app"]


def some(rng, choices):
    return rng.sample(choices, rng.choice([0, 0, 1, 2]))


def random_record(rng):
    start, end = rng.choices(TABLES, k=2)
    key = {"constraintType": "FOREIGN_KEY", "columns": ["i"], "referredColumns": [f"{end}.j"]}
    return rng.choice(
        [
            table(start, *rng.sample("ijk", rng.randint(1, 3))),
            table(start, "i", "j", owners=some(rng, TEAMS), tags=some(rng, TAGS)),
            table(start, "i", description=rng.choice("de"), tableConstraints=[key]),
            edge(start, end),
            edge(start, end, {"i": rng.sample("ij", 1)}, indirectColumns=some(rng, ["i", "j"])),
            entity("team", rng.choice(TEAMS), parents=some(rng, TEAMS)),
            entity("tag", rng.choice(TAGS[:2])),
            entity("classification", "Zone", mutuallyExclusive=rng.random() < 0.5),
            entity("topic", "kafka.t", consumers=some(rng, ["app", "job"])),
        ]
    )


def random_step(rng, catalog):
    source, ref = rng.choice(["s", "t"]), rng.choice(ANYTHING)
    records = [random_record(rng) for _ in range(rng.randint(1, 12))]
    steps = [
        lambda: catalog.ingest(records, source=source),
        lambda: catalog.ingest(records, source=source),
        lambda: catalog.ingest(records, source=source, sync=True),
        lambda: catalog.edit(ref, tags=some(rng, TAGS), remove_owners=some(rng, TEAMS)),
        lambda: catalog.rename(ref, rng.choice("abpqz")),
        lambda: catalog.delete(ref, recursive=True, hard=rng.random() < 0.3),
        lambda: catalog.undelete(ref),
        lambda: catalog.remove_source(source),
    ]
    with contextlib.suppress(CatagraphError):
        rng.choices(steps, weights=[3, 3, 2, 2, 1, 2, 2, 0.3])[0]()


@pytest.mark.parametrize(
    "seed", [*range(20), *(pytest.param(n, marks=pytest.mark.full) for n in range(20, 200))]
)
def test_a_random_history_leaves_a_consistent_catalog(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", rng.choice([2, 1000]))
    with Catalog.open(tmp_path) as catalog, Catalog.open(None) as copy:
        for _ in range(30):
            random_step(rng, catalog)
        assert catalog.verify().problems == []
        dangling = 'ASK { ?s ?p ?o FILTER (isIRI(?o) && STRSTARTS(STR(?o), "urn:uuid:")) FILTER NOT EXISTS { ?o a [] } }'
        assert catalog.sparql(dangling).results["boolean"] is False
        data = rdflib.Graph().parse(data=exported(catalog), format="nt")
        shapes = rdflib.Graph().parse(data=BUILT_IN.turtle("shapes"), format="turtle")
        conforms, _, text = pyshacl.validate(data, shacl_graph=shapes)
        assert conforms, text
        (tmp_path / "all.jsonld").write_bytes(exported(catalog, "jsonld"))
        load(copy, tmp_path / "all.jsonld")
        assert triples(copy) == triples(catalog)
        assert counts(load(copy, tmp_path / "all.jsonld"))[:2] == (0, 0)
    with contextlib.closing(ledger_in(tmp_path)) as ledger:
        draft = Draft(ledger)
        for entity_id in ledger.log.changed_ids(0, ledger.head):
            if (stored := ledger.entity(entity_id)) and not stored.deleted:
                draft.touch(entity_id, Cause(entity_id, "test"))
        batch = Batch(draft)
        for each in PASSES[: PASSES.index(expand_json_ld)]:
            each(batch)
        assert batch.merger.changes() == [], "an entity is not what its statements give"


def own_records(rng):
    """Records that refer only to each other, so that none needs another source's."""
    chosen = rng.sample(TABLES, rng.randint(1, 3))
    records = [
        table(name, *rng.sample("ijk", rng.randint(0, 2)), description=rng.choice("de"))
        for name in chosen
    ]
    return [*records, edge(*rng.sample(chosen, 2))] if chosen[1:] else records


def contents(catalog):
    """The records without ids and versions, and with columns in any order."""
    records = map(json.loads, exported(catalog, "jsonl").splitlines())
    return sorted(
        [each[end]["fullyQualifiedName"] for end in ("fromEntity", "toEntity")]
        if "fromEntity" in each
        else [
            each["fullyQualifiedName"],
            each.get("description", ""),
            *sorted(column["name"] for column in each.get("columns", ())),
        ]
        for each in records
    )


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.full) for n in range(10, 150))]
)
def test_removing_a_source_equals_never_ingesting_it(seed):
    rng = random.Random(seed)
    with Catalog.open(None) as spared, Catalog.open(None) as mistaken:
        for step in range(9):
            source = rng.choice(["s", "t", "bad" if step > 3 else "person"])
            records, sync, name = own_records(rng), rng.random() < 0.4, rng.choice(TABLES)
            for catalog in [mistaken] if source == "bad" else [spared, mistaken]:
                if source == "person":
                    with contextlib.suppress(CatagraphError):
                        catalog.delete(name)
                else:
                    load(catalog, records, source=source, sync=sync)
        with contextlib.suppress(NotFoundError):
            mistaken.remove_source("bad")
        assert contents(mistaken) == contents(spared)
