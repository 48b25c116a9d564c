import copy
from pathlib import Path

import pyshacl
import pytest
import rdflib
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from rdflib.namespace import SH

from kg import Catalog, RefusedError
from kg.model.model import BUILT_IN
from kg.write import pipeline, shapes
from tests.builders import EVERYTHING, entity, exported, load, refusals, table

CASES = yaml.safe_load(Path(__file__).with_name("shape_cases.yaml").read_text())
SHAPES = rdflib.Graph().parse(data=BUILT_IN.turtle("shapes"), format="turtle")


@pytest.fixture(scope="module")
def full_catalog():
    with Catalog.open(None) as catalog:
        load(catalog, EVERYTHING)
        yield catalog


def test_every_shape_has_a_case():
    targeted = {*SHAPES.subjects(SH.targetClass), *SHAPES.subjects(SH.targetSubjectsOf)}
    assert {str(shape) for shape in targeted} == {f"urn:catagraph:{name}Shape" for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_each_shape_rejects_some_input(full_catalog, name):
    case = CASES[name]
    report = full_catalog.ingest(case["record"], dry_run=True)
    [finding] = report.warnings if case.get("warns") else report.refused
    assert f"<urn:catagraph:{name}Shape>" in finding.shacl.triples
    assert finding.path == case["path"]
    assert finding.message == case.get("says", finding.message)
    assert report.created + report.updated == case.get("warns", 0)


def test_an_export_conforms_under_plain_pyshacl(full_catalog):
    data = rdflib.Graph().parse(data=exported(full_catalog), format="nt")
    conforms, _, text = pyshacl.validate(data, shacl_graph=copy.deepcopy(SHAPES))
    assert conforms, text


def test_valid_metadata_needs_no_pyshacl(catalog, monkeypatch):
    monkeypatch.setattr(shapes, "ask_pyshacl", None)
    assert load(catalog, EVERYTHING).created > 30


def test_only_the_undecided_record_of_a_batch_goes_to_pyshacl(catalog, monkeypatch):
    asked, ask = [], shapes.ask_pyshacl
    monkeypatch.setattr(shapes, "ask_pyshacl", lambda g, es: asked.extend(es) or ask(g, es))
    report = catalog.ingest([table(f"t{n}", "a") for n in range(50)], table("bad", "a", "a"))
    assert (report.created, [each.full_name for each in asked]) == (50, ["wh.db.public.bad"])


def slots(value):
    for key, held in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(held, dict | list):
            yield from slots(held)


RECORDS = yaml.safe_load(EVERYTHING.read_text())
WORDS = [
    "core",
    "unknown",
    "company",
    "till",
    "Tier.Tier2",
    "PII.None",
    "Words.Sale.Refund",
    "id",
    "none",
    "write",
]
WORDS += [
    "wh.db.public.orders",
    "wh.db.public.orders.id",
    "wh.db.public.customers.region",
    "bi.trend",
    1,
    5,
    False,
]


@settings(max_examples=250)
@given(data=st.data())
def test_the_compiled_check_agrees_with_pyshacl_on_damaged_records(full_catalog, data):
    record = copy.deepcopy(data.draw(st.sampled_from([r for r in RECORDS if len(r) > 3])))
    for _ in range(data.draw(st.integers(1, 2))):
        holder, key = data.draw(st.sampled_from(list(slots(record))[1:]))
        damage = data.draw(st.sampled_from(["replace", "add", "repeat", "drop"]))
        if damage == "drop":
            del holder[key]
        elif isinstance(holder[key], list) and holder[key]:
            extra = holder[key][0] if damage == "repeat" else data.draw(st.sampled_from(WORDS))
            holder[key].append(extra)
        else:
            holder[key] = data.draw(st.sampled_from(WORDS))

    def compare(batch):
        graph, to_check = batch.graph, batch.merger.to_check()
        at_fault = {each.entity.id for each in shapes.ask_pyshacl(graph, to_check)}
        assert {e.id for e in to_check if not shapes.surely_conforms(graph, e)} == at_fault
        shapes.check_shapes(batch)

    with pytest.MonkeyPatch.context() as patch:
        passes = [compare if each is shapes.check_shapes else each for each in pipeline.PASSES]
        patch.setattr(pipeline, "PASSES", passes)
        full_catalog.ingest(record, dry_run=True)


def test_a_cycle_within_one_file_is_refused(catalog):
    teams = [entity("team", a, parents=[b]) for a, b in ("ab", "bc", "ca")]
    report = catalog.ingest(teams, entity("team", "fine"))
    assert [finding.entity for finding in report.refused] == ["a", "b", "c"]
    assert report.created == 1


def test_making_tags_exclusive_is_refused_while_two_of_them_meet(catalog):
    load(
        catalog,
        entity("tag", "Zone.A"),
        entity("tag", "Zone.B"),
        table("t", tags=["Zone.A", "Zone.B"]),
    )
    [message] = refusals(catalog, entity("classification", "Zone", mutuallyExclusive=True))
    assert "the table wh.db.public.t" in message
    assert "Zone.A and Zone.B exclude each other" in message


def test_exclusive_tags_from_two_sources_or_a_person_do_not_meet(catalog):
    load(catalog, table("t", tags=["Tier.Tier1"]))
    assert "exclude each other" in refusals(catalog, table("t", tags=["Tier.Tier2"]), source="b")[0]
    with pytest.raises(RefusedError, match="exclude each other"):
        catalog.edit("t", tags=["Tier.Tier2"])
    changed = catalog.edit("t", tags=["Tier.Tier2"], remove_tags=["Tier.Tier1"])
    assert [tag["tagFQN"] for tag in changed["tags"]] == ["Tier.Tier2"]
