"""OpenLineage's own Python client, unchanged, against a real server."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as ol
from openlineage.client.facet_v2 import column_lineage_dataset as lineage
from openlineage.client.facet_v2 import documentation_dataset, schema_dataset
from openlineage.client.generated import lifecycle_state_change_dataset as lifecycle
from openlineage.client.generated import lineage as exact
from openlineage.client.naming.dataset import AWSGlue
from openlineage.client.transport.http import HttpConfig, HttpTransport

from kg import Catalog
from tests.builders import PG, event, live, load, table, upstream
from tests.servers import as_process

NOW = "2025-01-31T09:00:00.123456789Z"


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")


def client(server, token, **more):
    settings = {"url": server.url, "auth": {"type": "api_key", "apiKey": token}, **more}
    return OpenLineageClient(transport=HttpTransport(HttpConfig.from_dict(settings)))


@pytest.mark.parametrize("more", [{}, {"compression": "gzip"}])
def test_the_client_sends_run_job_and_dataset_events(server, more):
    sender = client(server, server.token("airflow", "editor", bot=True), **more)
    fields = {"total": lineage.Fields([lineage.InputField(PG, "db.public.a", "amount")])}
    facets = {
        "schema": schema_dataset.SchemaDatasetFacet(
            [schema_dataset.SchemaDatasetFacetFields("total", "int8")]
        ),
        "columnLineage": lineage.ColumnLineageDatasetFacet(fields),
    }
    a, b = ol.InputDataset(PG, "db.public.a"), ol.OutputDataset(PG, "db.public.b", facets)
    run = {"eventTime": NOW, "run": ol.Run(str(uuid.uuid4())), "job": ol.Job("etl", "load")}
    sender.emit(ol.RunEvent(eventType=ol.RunState.START, inputs=[a], **run))
    sender.emit(ol.RunEvent(eventType=ol.RunState.COMPLETE, outputs=[b], **run))
    c = ol.OutputDataset(PG, "db.public.c")
    sender.emit(
        ol.JobEvent(
            eventTime=NOW,
            job=ol.Job("etl", "copy"),
            inputs=[ol.InputDataset(PG, b.name)],
            outputs=[c],
        )
    )
    told = {"documentation": documentation_dataset.DocumentationDatasetFacet("Told.")}
    sender.emit(ol.DatasetEvent(eventTime=NOW, dataset=ol.StaticDataset(PG, c.name, facets=told)))

    with Catalog.open(server.folder) as catalog:
        assert (upstream(catalog, "c", None), upstream(catalog, "b.total")) == (
            ["a", "b"],
            ["amount"],
        )
        assert (catalog.get("c")["description"], catalog.get("c")["updatedBy"]) == (
            "Told.",
            "airflow",
        )
        assert catalog.get("load")["pipelineStatus"]["executionStatus"] == "Successful"
    with pytest.raises(requests.HTTPError, match="403"):
        client(server, server.token("guest", "reader")).emit(
            ol.RunEvent(eventType=ol.RunState.START, **run)
        )


def test_an_event_is_stored_whole_or_not_at_all(server):
    with Catalog.open(server.folder) as catalog:
        for wrong in (table("a"), [], {"eventTime": NOW}):
            assert "OpenLineage event" in server.http.fails(400, "POST", "/api/v1/lineage", wrong)
        server.http.fails(400, "POST", "/api/v1/lineage/batch", [event("job", ["a"], ["b"]), {}])
        catalog.add_policy("ownership")
        assert "owner" in server.http.fails(
            400, "POST", "/api/v1/lineage", event("job", ["a"], ["b"])
        )
        assert (live(catalog, "cg:Asset"), catalog.aliases()) == ([], [])


def test_events_of_one_run_that_race_all_count(server):
    events = [event("job", [f"t{n}"], ["out"], "RUNNING", at=n) for n in range(24)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda each: server.http.ok("POST", "/api/v1/lineage", each), events))
    with Catalog.open(server.folder) as catalog:
        assert len(upstream(catalog, "out")) == 24


@as_process
def test_a_provisional_binding_is_reported_and_logged_and_can_be_changed(server):
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("postgres.db.public.a"))
        [warning] = server.http.ok("POST", "/api/v1/lineage", event("job", ["a"], ["b"]))[
            "warnings"
        ]
        assert warning["message"] in [line["message"] for line in server.log]
        assert catalog.alias(PG, "other") == 2
        assert catalog.merge("other.db.public.a", "postgres.db.public.a")["name"] == "a"
        assert (PG, "other", False) in [
            (b.location, b.service, b.provisional) for b in catalog.aliases()
        ]


def test_the_client_sends_exact_lineage_a_rename_and_a_drop(server):
    sender = client(server, server.token("spark", "editor", bot=True))

    def glue(name):
        naming = AWSGlue("eu-west-1", "123456789012", "sales", name)
        return naming.get_namespace(), naming.get_name()

    def complete(second, job, inputs=(), outputs=()):
        run = {"run": ol.Run(str(uuid.uuid4())), "inputs": [*inputs], "outputs": [*outputs]}
        time = f"2025-01-31T09:00:0{second}Z"
        sender.emit(ol.RunEvent(eventType=ol.RunState.COMPLETE, eventTime=time, job=job, **run))

    def change(second, name, state, **more):
        facet = lifecycle.LifecycleStateChangeDatasetFacet(
            lifecycle.LifecycleStateChange(state), **more
        )
        complete(
            second,
            ol.Job("etl", "ddl"),
            [],
            [ol.OutputDataset(*glue(name), {"lifecycleStateChange": facet})],
        )

    entries = [
        exact.LineageDatasetEntry(*glue(made), inputs=[exact.LineageDatasetInput(*glue(read))])
        for read, made in ("ax", "by")
    ]
    job = ol.Job("etl", "load", {"lineage": exact.LineageJobFacet(entries)})
    complete(
        0,
        job,
        (ol.InputDataset(*glue(n)) for n in "ab"),
        (ol.OutputDataset(*glue(n)) for n in "xy"),
    )
    view = {"lineage": exact.LineageDatasetFacet([exact.LineageDatasetInput(*glue("x"))])}
    sender.emit(ol.DatasetEvent(eventTime=NOW, dataset=ol.StaticDataset(*glue("v"), facets=view)))
    change(1, "z", "RENAME", previousIdentifier=lifecycle.PreviousIdentifier(*glue("x")[::-1]))
    change(2, "y", "DROP")
    with Catalog.open(server.folder) as catalog:
        assert live(catalog) == [f"glue.default.sales.{name}" for name in "abvz"]
        assert upstream(catalog, "v", None) == ["a", "z"]
