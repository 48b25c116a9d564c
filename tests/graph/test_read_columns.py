"""A column that is only read, wherever impact is shown or lineage is exported."""

import io
import json
import time

import pytest

from kg import Catalog
from kg.model.moments import now
from tests.builders import edge, exported, load, reached, table

RECORDS = [
    *(table(name, "x", "y", "z") for name in "abc"),
    edge("a", "b", {"x": ["x"]}, readColumns=["y"]),
    edge("b", "c", {"x": ["x"]}),
]


def test_the_past_knows_what_was_only_read(catalog):
    load(catalog, RECORDS)
    before, then = catalog.impact("a.y"), str(now())
    time.sleep(0.002)
    load(catalog, edge("a", "b", {"x": ["x"]}))
    assert reached(before) == {"b": 1, "c": 2}
    assert (catalog.impact("a.y", as_of=then), catalog.impact("a.y").nodes) == (before, [])


@pytest.mark.parametrize("export_format", ["jsonl", "turtle", "jsonld"])
def test_an_export_keeps_it_as_read_and_makes_no_flow_of_it(catalog, export_format):
    load(catalog, RECORDS)
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(catalog, export_format)))
        found = [(n.full_name[-1], n.certainty, n.reason) for n in other.impact("a.y").nodes]
        assert found == [("b", "certain", "read"), ("c", "certain", None)]
        assert other.lineage("a.y", direction="down").nodes == []


def test_datahub_gets_it_with_no_downstream_field(catalog):
    load(catalog, table("a", "x", "y"), table("b", "x"), RECORDS[3])
    text = exported(catalog, "datahub")
    [lineage] = [
        p["aspect"]["json"] for p in json.loads(text) if p["aspectName"] == "upstreamLineage"
    ]
    [_, read] = lineage["fineGrainedLineages"]
    assert (read["upstreams"][0][-3:], read["downstreams"]) == (",y)", [])
    with Catalog.open(None) as other:
        load(other, io.BytesIO(text))
        assert [node.full_name[-1] for node in other.impact("a.y").nodes] == ["b"]
        assert other.lineage("a.y", direction="down").nodes == []


def test_openmetadata_is_told_in_the_edges_description(catalog):
    load(catalog, RECORDS)
    edges = [each["edge"] for each in json.loads(exported(catalog, "openmetadata"))["lineage"]]
    [details] = [e["lineageDetails"] for e in edges if e["toEntity"]["name"] == "b"]
    assert details["description"] == "Also needs these columns: wh.db.public.a.y."
    assert [each["fromColumns"] for each in details["columnsLineage"]] == [["wh.db.public.a.x"]]
