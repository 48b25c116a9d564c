"""A column that is only read, wherever impact is shown or lineage is exported."""

import io
import json
import time

import pytest

from kg import Catalog
from kg.model.times import now
from tests.builders import edge, exported, load, reached, table
from tests.servers import InProcessServer

RECORDS = [
    *(table(name, "x", "y", "z") for name in "abc"),
    edge("a", "b", {"x": ["x"]}, readColumns=["y"]),
    edge("b", "c", {"x": ["x"]}),
]


def test_past_lineage_keeps_columns_that_are_only_read(catalog):
    load(catalog, RECORDS)
    before, then = catalog.impact("a.y"), str(now())
    time.sleep(0.002)
    load(catalog, edge("a", "b", {"x": ["x"]}))
    assert reached(before) == {"b": 1, "c": 2}
    assert (catalog.impact("a.y", as_of=then), catalog.impact("a.y").nodes) == (before, [])


@pytest.mark.parametrize("export_format", ["jsonl", "turtle", "jsonld"])
def test_an_export_keeps_a_read_column_and_makes_no_flow_of_it(catalog, export_format):
    load(catalog, RECORDS)
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(catalog, export_format)))
        found = [(n.full_name[-1], n.certainty, n.reason) for n in other.impact("a.y").nodes]
        assert found == [("b", "certain", "read"), ("c", "certain", None)]
        assert other.lineage("a.y", direction="down").nodes == []


def test_datahubs_export_has_a_read_column_with_no_downstream_field(catalog):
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


def test_openmetadatas_export_names_a_read_column_in_the_edges_description(catalog):
    load(catalog, RECORDS)
    edges = [each["edge"] for each in json.loads(exported(catalog, "openmetadata"))["lineage"]]
    [details] = [e["lineageDetails"] for e in edges if e["toEntity"]["name"] == "b"]
    assert details["description"] == "Also needs these columns: wh.db.public.a.y."
    assert [each["fromColumns"] for each in details["columnsLineage"]] == [["wh.db.public.a.x"]]


def test_the_page_its_csv_and_the_api_say_why_and_refuse_a_wrong_filter(tmp_path):
    with Catalog.open(tmp_path / "data") as catalog:
        load(catalog, RECORDS, table("alone"))
        address, alone = (f"/entity/{catalog.get(name)['id']}/impact" for name in ("a", "alone"))
    with InProcessServer(tmp_path / "data") as server:
        get = server.client().get
        for path in (address, f"{address}.csv"):
            assert "only reads the column" in get(f"{path}?column=y&type=Table").text.lower()
            assert get(f"{path}?type=tabel").status_code == 400
            assert get(f"{path}?owner=nobody").status_code == 404
        assert "What is downstream is unknown." in get(alone).text
        assert get("/api/kg/impact?ref=a.y").json()["nodes"][0]["reason"] == "read"
        assert get("/api/kg/events/stream?within=nowhere").status_code == 404
