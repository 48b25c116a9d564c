"""Writing OpenMetadata's entity JSON."""

import io
import json

from kg import Catalog
from tests.builders import EVERYTHING, FIXTURES, SHOP, edge, entity, load, table
from tests.protocols.openmetadata.test_client import SCRIPTS, run


def export(catalog):
    stream = io.BytesIO()
    report = catalog.export(stream, format="openmetadata")
    return json.loads(stream.getvalue()), report


def test_the_real_clients_models_parse_the_export(tmp_path):
    files, counts = [], []
    for number, given in enumerate([EVERYTHING, SHOP, FIXTURES / "dbt", FIXTURES / "dcat"]):
        with Catalog.open(None) as catalog:
            load(catalog, given)
            for base_iri in (None, "https://catalog.example"):
                files.append(tmp_path / f"{number}{bool(base_iri)}.json")
                counts.append(
                    catalog.export(files[-1], format="openmetadata", base_iri=base_iri).count
                )
    assert json.loads(run("python", SCRIPTS / "export.py", *files).stdout) == counts


def test_an_edge_is_exported_as_the_request_that_adds_it(catalog):
    pipelines = [entity("pipeline", f"airflow.{name}") for name in "pq"]
    mapped = edge("a", "b", {"y": ["x"]}, pipeline=["airflow.p", "airflow.q"])
    load(catalog, table("a", "x"), table("b", "y"), pipelines, mapped)
    document, report = export(catalog)
    [request] = document["lineage"]
    assert request["edge"]["fromEntity"]["id"] == document["table"][0]["id"]
    assert request["edge"]["lineageDetails"]["columnsLineage"] == [
        {"fromColumns": ["wh.db.public.a.x"], "toColumn": "wh.db.public.b.y"}
    ]
    assert report.left_out["lineage.pipeline"] == 1


def test_what_openmetadata_lacks_is_counted(catalog):
    load(catalog, EVERYTHING)
    document, report = export(catalog)
    assert "application" not in document and '"application"' not in json.dumps(document)
    expected = {
        "application": 2,
        "lineage": 2,
        "table.columns.masks": 1,
        "metric.unitOfMeasurement": 1,
    }
    assert report.left_out.items() >= expected.items()
    assert document["table"][1]["processedLineage"] and "table.toolData" not in report.left_out
