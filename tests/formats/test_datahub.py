import io
import json
import random

import pytest

from kg import Catalog
from kg.formats.datahub import patches
from tests.builders import (
    EVERYTHING,
    SHOP,
    counts,
    exported,
    live,
    load,
    names,
    proposal,
    shared,
    table,
    upstream,
    urn,
)
from tests.formats.test_openlineage import derivations

FILES = [
    "bootstrap_mce.json",
    "pagila_dbt_mcps.json",
    "showcase_ecommerce_data.json",
    "showcase_ecommerce_definitions.json",
]
TAG, FLOW = "urn:li:tag:gold", "urn:li:dataFlow:(airflow,daily,prod)"


def schema(about, *paths, **more):
    fields = [{"fieldPath": path, "nativeDataType": "varchar(9)", **more} for path in paths]
    return proposal(about, "schemaMetadata", {"fields": fields})


def reads(about, *others, kind="TRANSFORMED", **mapped):
    def field(holder, name):
        return f"urn:li:schemaField:({holder},{name})"

    fine = [
        {"upstreams": [field(others[0], read)], "downstreams": [field(about, made)]}
        for made, read in mapped.items()
    ]
    upstreams = [{"dataset": each, "type": kind} for each in others]
    return proposal(about, "upstreamLineage", {"upstreams": upstreams, "fineGrainedLineages": fine})


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_ingests_and_again_changes_nothing(catalog, name):
    assert sorted(each.name for each in shared("datahub").iterdir()) == FILES
    report = load(catalog, shared(f"datahub/{name}"))
    assert any("kept as they came" in each.message for each in report.warnings)
    created, updated, _, deleted = counts(load(catalog, shared(f"datahub/{name}")))
    assert (created, updated, deleted) == (0, 0, 0)


@pytest.mark.parametrize(("name", "size"), [(FILES[0], 1), (FILES[1], 1), (FILES[2], 200)])
def test_a_real_file_in_batches_and_in_any_order_ends_the_same(catalog, name, size):
    load(catalog, path := shared(f"datahub/{name}"))
    items = json.loads(path.read_text())
    random.Random(3).shuffle(items)
    with Catalog.open(None) as other:
        for start in range(0, len(items), size):
            load(other, items[start : start + size])
        for kind in (
            "cg:Asset",
            "om:GlossaryTerm",
            "om:Glossary",
            "om:Domain",
            "om:DataProduct",
            "cg:Service",
        ):
            assert sorted(map(str.lower, live(other, kind))) == sorted(
                map(str.lower, live(catalog, kind))
            )
        assert {(a.lower(), b.lower()) for a, b in derivations(other)} == {
            (a.lower(), b.lower()) for a, b in derivations(catalog)
        }
        assert other.verify().problems == []


def test_a_snapshot_and_proposals_add_up_to_one_table(catalog):
    properties = {
        "com.linkedin.pegasus2avro.dataset.DatasetProperties": {
            "description": "Told.",
            "uri": None,
            "customProperties": {"string": "x"},
        }
    }
    snapshot = {
        "proposedSnapshot": {
            "com.linkedin.pegasus2avro.metadata.snapshot.DatasetSnapshot": {
                "urn": urn("a"),
                "aspects": [properties],
            }
        }
    }
    on_the_wire = proposal(urn("a"), "ownership", None) | {
        "aspect": {"value": '{"owners": [{"owner": "urn:li:corpGroup:core"}]}'}
    }
    edits = {
        "editableSchemaFieldInfo": [
            {
                "fieldPath": "id",
                "description": "The key.",
                "globalTags": {"tags": [{"tag": "urn:li:tag:PII.None"}]},
            }
        ]
    }
    for each in (
        proposal(urn("a"), "editableSchemaMetadata", edits),
        snapshot,
        on_the_wire,
        schema(urn("a"), "id"),
    ):
        load(catalog, each)
    found = catalog.get("postgres.db.public.a")
    assert (found["description"], found["extension"], names(found["owners"])) == (
        "Told.",
        {"string": "x"},
        ["core"],
    )
    [column] = found["columns"]
    assert (column["description"], column["dataLength"], names(column["tags"])) == (
        "The key.",
        9,
        ["PII.None"],
    )


def test_nested_fields_and_unions_of_a_topic(catalog):
    start, topic = "[version=2.0].[type=Order]", urn("shop.orders", "kafka")
    paths = (
        ".[type=Addr].addr",
        ".[type=Addr].addr.[type=string].zip",
        ".[type=union].v",
        ".[type=union].[type=int].v",
    )
    load(
        catalog,
        schema(
            topic, *(start + each for each in paths), "[version=2.0].[key=True].[type=string].id"
        ),
        reads(urn("t"), topic, zip="addr.zip"),
        schema(urn("t"), "zip"),
    )
    assert names(catalog.get('kafka."shop.orders"')["messageSchema"]["schemaFields"]) == [
        "addr",
        "v",
    ]
    assert [n.full_name for n in catalog.lineage(f"urn:li:schemaField:({urn('t')},zip)").nodes] == [
        'kafka."shop.orders".addr.zip'
    ]


@pytest.mark.parametrize(
    "joining",
    [
        proposal(urn("a", "dbt"), "siblings", {"siblings": [urn("a")]}),
        proposal(urn("a"), "siblings", {"siblings": [urn("a", "dbt")]}),
        proposal(
            urn("a", "dbt"),
            "datasetProperties",
            {"customProperties": {"manifest_adapter": "postgres"}},
        ),
        reads(urn("a"), urn("a", "dbt"), kind="COPY"),
        reads(urn("a", "dbt"), urn("a"), kind="COPY"),
    ],
)
def test_dbts_twin_is_the_warehouses_table_however_late_that_is_told(catalog, joining):
    load(
        catalog,
        reads(urn("b"), urn("a", "dbt")),
        proposal(urn("a", "dbt"), "globalTags", {"tags": [{"tag": TAG}]}),
        schema(urn("a"), "id"),
    )
    load(catalog, joining)
    assert live(catalog) == ["postgres.db.public.a", "postgres.db.public.b"]
    assert derivations(catalog) == {tuple(live(catalog))}
    assert names(catalog.get(urn("a", "dbt"))["tags"]) == ["DataHubTags.gold"]
    assert live(catalog, "om:DatabaseService") == ["postgres"]


def test_an_instance_is_a_location(catalog):
    topic = urn("eu.orders", "kafka")
    load(
        catalog,
        schema(urn("one.db.public.a"), "x"),
        schema(urn("two.db.public.a"), "x"),
        schema(topic, "x"),
    )
    instance = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,eu)"
    load(catalog, proposal(topic, "dataPlatformInstance", {"instance": instance}))
    assert live(catalog) == ["postgres.db.public.a", "postgres_two.db.public.a"]
    assert [name.rpartition(".")[2] for name in live(catalog, "om:Topic")] == ["orders"]


def test_a_term_that_was_only_mentioned_takes_its_name_and_keeps_its_assets(catalog):
    term, node = "urn:li:glossaryTerm:7f3a", "urn:li:glossaryNode:91bc"
    load(catalog, proposal(urn("a"), "glossaryTerms", {"terms": [{"urn": term}]}))
    load(
        catalog,
        proposal(
            term,
            "glossaryTermInfo",
            {"name": "Revenue", "definition": "Money in.", "parentNode": node},
        ),
    )
    load(catalog, proposal(node, "glossaryNodeInfo", {"name": "Finance"}))
    assert (
        names(catalog.get("a")["tags"]) == live(catalog, "om:GlossaryTerm") == ["Finance.Revenue"]
    )
    assert live(catalog, "om:Glossary") == ["Finance"]


def test_a_removed_dataset_goes_with_its_edges_and_comes_back_with_them(catalog):
    load(catalog, reads(urn("b"), urn("a")))
    load(catalog, proposal(urn("a"), "status", {"removed": True}))
    assert live(catalog) == ["postgres.db.public.b"]
    load(catalog, schema(urn("b"), "id"))
    assert live(catalog) == ["postgres.db.public.b"]
    load(catalog, proposal(urn("a"), "status", {"removed": False}))
    assert upstream(catalog, "b") == ["a"]
    load(catalog, reads(urn("b"), urn("c")))
    assert upstream(catalog, "b") == ["c"]


def test_jobs_are_tasks_and_charts_feed_dashboards(catalog):
    chart, board = "urn:li:chart:(looker,c)", "urn:li:dashboard:(looker,d)"
    load(
        catalog,
        proposal(
            f"urn:li:dataJob:({FLOW},one)",
            "dataJobInputOutput",
            {"inputDatasets": [urn("a")], "outputDatasetEdges": [{"destinationUrn": urn("b")}]},
        ),
        proposal(
            f"urn:li:dataJob:({FLOW},two)",
            "dataJobInputOutput",
            {"inputDatasets": [urn("x")], "outputDatasets": [urn("y")]},
        ),
        proposal(chart, "chartInfo", {"title": "Sales", "inputs": [{"string": urn("b")}]}),
        proposal(board, "dashboardInfo", {"charts": [chart]}),
    )
    assert [node.full_name for node in catalog.impact("a").nodes] == [
        "airflow.daily",
        "postgres.db.public.b",
        "looker.c",
        "looker.d",
    ]
    assert names(catalog.get(FLOW)["tasks"]) == ["one", "two"]


def add(path, value=None):
    return {"op": "add", "path": path, "value": value}


def remove(path):
    return {"op": "remove", "path": path, "value": {}}


ANN, BOB = ({"owner": name, "type": "DATAOWNER"} for name in ("ann", "bob"))
FINE = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD", "downstreams": ["d"]}


@pytest.mark.parametrize(
    ("name", "before", "patch", "after"),
    [
        (
            "datasetProperties",
            None,
            [add("/customProperties/a~1b", "1"), add("/description", "x")],
            {"customProperties": {"a/b": "1"}, "description": "x"},
        ),
        (
            "datasetProperties",
            {"description": "x"},
            [remove("/description"), remove("/customProperties/a")],
            {},
        ),
        (
            "upstreamLineage",
            {"upstreams": [{"dataset": "a", "type": "VIEW"}]},
            [add("/upstreams/a", {"type": "COPY"}), add("/upstreams/b", {})],
            {"upstreams": [{"dataset": "a", "type": "COPY"}, {"dataset": "b"}]},
        ),
        (
            "upstreamLineage",
            None,
            [add(f"/fineGrainedLineages/NONE/d/NONE/{u}", {"confidenceScore": 1}) for u in "uv"],
            {
                "upstreams": [],
                "fineGrainedLineages": [FINE | {"upstreams": ["u", "v"], "confidenceScore": 1}],
            },
        ),
        (
            "upstreamLineage",
            {"fineGrainedLineages": [FINE | {"upstreams": ["u"]}]},
            [remove("/fineGrainedLineages/NONE/d/NONE/u")],
            {"upstreams": [], "fineGrainedLineages": []},
        ),
        (
            "globalTags",
            {"tags": [{"tag": "t"}]},
            {
                "arrayPrimaryKeys": {"tags": ["attribution␟source", "tag"]},
                "patch": [add("/tags//t", {"tag": "t"}), add("/tags//u", {"tag": "u"})],
            },
            {"tags": [{"tag": "t"}, {"tag": "u"}]},
        ),
        (
            "ownership",
            {"owners": [ANN, BOB, BOB | {"type": "X"}]},
            {
                "arrayPrimaryKeys": {"owners": ["owner", "type", "typeUrn"]},
                "patch": [remove("/owners/bob")],
            },
            {"owners": [ANN]},
        ),
        (
            "editableSchemaMetadata",
            None,
            [add("/editableSchemaFieldInfo/id/globalTags/tags/t", {"tag": "t"})],
            {
                "editableSchemaFieldInfo": [
                    {"fieldPath": "id", "globalTags": {"tags": [{"tag": "t"}]}}
                ]
            },
        ),
    ],
)
def test_a_patch_addresses_items_by_their_keys(name, before, patch, after):
    assert patches.apply(name, before, patch) == after


@pytest.mark.parametrize(
    ("bad", "path"),
    [
        (proposal("urn:li:dataset:(a,b)", "status", {}), "/entityUrn"),
        (proposal(urn("a"), "ownership", {"owners": [{"owner": 7}]}), "/ownership/owners/0/owner"),
        (proposal(urn("a"), "ownership", {"owners": [{"owner": "ann"}]}), ""),
        (proposal(urn("a"), "status", []), "/aspect"),
        (proposal(urn("a"), "status", {}) | {"aspect": {"value": "{"}}, "/aspect/value"),
        (proposal(urn("a"), "globalTags", [add("/tags/x", 7)], "PATCH"), "/aspect/0/path"),
        (
            proposal(
                urn("a"),
                "globalTags",
                {"tags": [{"tag": f"urn:li:tag:Tier.Tier{n}"} for n in (1, 2)]},
            ),
            "/tags",
        ),
    ],
)
def test_a_bad_proposal_is_refused_and_spoils_nothing_later(catalog, bad, path):
    load(catalog, reads(urn("a"), urn("raw")))
    report = catalog.ingest(bad, schema(urn("b"), "id"))
    assert [each.path[: len(path)] for each in report.refused] == [path]
    load(catalog, schema(urn("a"), "id"))
    assert (len(live(catalog)), upstream(catalog, "a")) == (3, ["raw"])


def test_sync_retires_what_a_file_no_longer_has(catalog):
    load(
        catalog,
        schema(urn("a"), "id"),
        schema(urn("b"), "id"),
        reads(urn("b"), urn("a")),
        source="s",
        sync=True,
    )
    load(catalog, schema(urn("b"), "id"), source="s", sync=True)
    load(catalog, proposal(urn("b"), "status", {}), source="s")
    assert live(catalog) == ["postgres.db.public.b"]


@pytest.mark.parametrize("metadata", [SHOP, EVERYTHING], ids=lambda path: path.name)
def test_each_urn_of_an_export_means_its_entity(catalog, metadata):
    load(catalog, metadata)
    stream = io.BytesIO()
    report = catalog.export(stream, format="datahub")
    every = {each["entityUrn"] for each in json.loads(stream.getvalue())}
    assert len(
        {catalog.get(each)["fullyQualifiedName"] + each.split(":")[2] for each in every}
    ) == len(every)
    assert report.left_out["databaseSchema"] > 0
    before = live(catalog, "cg:Asset")
    load(catalog, io.BytesIO(stream.getvalue()))
    assert live(catalog, "cg:Asset") == before


def test_an_export_carries_columns_and_their_lineage_to_another_catalog(shop):
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(shop, "datahub")))
        assert "revenue" in [
            n.full_name.rpartition(".")[2] for n in other.impact("fact_orders.amount").nodes
        ]
        assert other.get("fact_orders")["description"] == shop.get("fact_orders")["description"]


def test_a_job_with_inputs_alone_depends_on_them(catalog):
    job = "urn:li:dataJob:(urn:li:dataFlow:(airflow,dag,prod),export)"
    load(catalog, proposal(job, "dataJobInputOutput", {"inputDatasets": [urn("a")]}))
    assert [node.full_name for node in catalog.impact("a").nodes] == ["airflow.dag"]


def test_edits_of_fields_reach_the_columns_of_another_source(catalog):
    load(catalog, table("postgres.db.public.a", "id", "email"))
    edits = [{"fieldPath": "email", "globalTags": {"tags": [{"tag": "urn:li:tag:pii"}]}}]
    load(catalog, proposal(urn("a"), "editableSchemaMetadata", {"editableSchemaFieldInfo": edits}))
    columns = catalog.get("a")["columns"]
    assert [(each["name"], "tags" in each) for each in columns] == [("id", False), ("email", True)]
