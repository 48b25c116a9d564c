import io
import json
import random

import pytest

from kg import Catalog, UsageError
from kg.formats.datahub import changes
from tests.builders import (
    EVERYTHING,
    SHOP,
    counts,
    described,
    entity,
    exported,
    live,
    load,
    names,
    project,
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
def test_a_real_file_ingests_and_a_repeat_changes_nothing(catalog, name):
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
def test_dbts_sibling_dataset_joins_the_warehouses_table_even_after_both_are_stored(
    catalog, joining
):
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
    assert changes.apply_patch(name, before, patch) == after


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
def test_each_urn_of_an_export_resolves_to_its_entity(catalog, metadata):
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


PRODUCTION = {
    "a file": lambda: table("postgres.db.public.a", description="Real."),
    "DataHub": lambda: described(urn("a"), "Real."),
    "dbt": lambda: project("postgres", "a"),
}


@pytest.mark.parametrize("order", ["after", "before", "together"])
@pytest.mark.parametrize("tool", PRODUCTION)
def test_another_environment_gets_a_service_of_its_own(catalog, tool, order):
    real, other = PRODUCTION[tool](), described(urn("a", environment="DEV"), "Junk.")
    writes = {"after": [[real], [other]], "before": [[other], [real]], "together": [[other, real]]}
    warnings = [each.message for write in writes[order] for each in load(catalog, write).warnings]
    assert live(catalog) == ["postgres.db.public.a", "postgres_DEV.db.public.a"]
    assert catalog.get("postgres.db.public.a").get("description") != "Junk."
    assert any("catagraph alias datahub:postgres:DEV SERVICE" in each for each in warnings)


def test_a_name_for_one_environments_service_does_not_rename_the_others(catalog):
    load(catalog, described(urn("a", environment="QA")))
    load(catalog, entity("databaseService", "wh", serviceType="Postgres"), described(urn("a")))
    load(catalog, described(urn("a", environment="DEV")), service="play")
    assert live(catalog) == [f"{each}.db.public.a" for each in ("play", "postgres_QA", "wh")]


def test_an_alias_loads_another_environment_into_production_on_purpose(catalog):
    load(catalog, table("postgres.db.public.a"), described(urn("a", environment="DEV")))
    catalog.alias("datahub:postgres:DEV", "postgres")
    load(catalog, described(urn("a", environment="DEV"), "Meant."))
    assert (live(catalog), catalog.get("a")["description"]) == (["postgres.db.public.a"], "Meant.")


def test_an_environment_that_format_1_bound_to_production_is_refused(catalog, monkeypatch):
    load(catalog, table("postgres.db.public.a"))
    with monkeypatch.context() as earlier:
        earlier.setattr("kg.model.foreign.urns.NOT_PRODUCTION", frozenset())
        load(catalog, described(urn("a", environment="DEV"), "Junk."))
    with pytest.raises(UsageError, match="catagraph alias datahub:postgres:DEV NEW_SERVICE"):
        catalog.ingest(schema(urn("a", environment="DEV"), "id"))
    catalog.alias("datahub:postgres:DEV", "dev")
    load(catalog, schema(urn("a", environment="DEV"), "id"))
    assert catalog.get("postgres.db.public.a").keys().isdisjoint({"description", "columns"})


def test_a_snapshot_of_another_environment_does_not_retire_production(catalog):
    load(catalog, schema(urn("a"), "id"), source="s", sync=True)
    other = schema(urn("a", environment="DEV"), "id")
    with pytest.raises(UsageError, match=r"use --source s-dev$"):
        catalog.ingest(other, source="s", sync=True, force=True)
    for _ in range(2):
        load(catalog, other, source="s-dev", sync=True)
    assert len(live(catalog)) == 2


def test_dbts_dataset_is_not_joined_with_a_table_in_another_environment(catalog):
    model = urn("a", "dbt", "DEV")
    load(catalog, described(model), proposal(urn("a"), "siblings", {"siblings": [model]}))
    assert "description" not in catalog.get("postgres.db.public.a")


@pytest.mark.parametrize(("time", "left"), [(None, "a"), (1000, "ab"), (10**15, "a")])
def test_the_later_observation_of_a_schema_decides(catalog, time, left):
    load(catalog, schema(urn("t"), "a", "b") | {"systemMetadata": {"lastObserved": 2000}})
    other = schema(urn("t"), "a") | {"systemMetadata": {"lastObserved": time}}
    load(catalog, other, source="other")
    load(catalog, described(urn("t")), schema(urn("t"), "a", "b"))  # A repeat changes nothing.
    assert names(catalog.get("t")["columns"]) == [*left]


def test_dbts_sibling_and_an_empty_schema_remove_no_column(catalog):
    model = urn("t", "dbt")
    load(catalog, schema(urn("t"), "a", "b"), proposal(model, "siblings", {"siblings": [urn("t")]}))
    load(catalog, schema(model, "a", "old", description="Told."), schema(urn("t")))
    assert [(c["name"], c.get("description")) for c in catalog.get("t")["columns"]] == [
        ("a", "Told."),
        ("b", None),
    ]


def test_a_mapping_rules_no_column_out_and_lasts_as_long_as_its_upstream(catalog):
    made = urn("b")
    load(catalog, schema(urn("a"), "x", "y"), schema(made, "x"), reads(made, urn("a"), x="x"))
    assert [node.certainty for node in catalog.impact("a.y").nodes] == ["possible"]
    load(catalog, reads(made, urn("a"), urn("c")))
    assert upstream(catalog, "b.x") == ["x"]
    load(catalog, reads(made, urn("c")))
    assert (upstream(catalog, "b"), "x" in upstream(catalog, "b.x")) == (["c"], False)


def test_a_dashboard_with_its_own_aspect_outlives_the_source_that_made_it(catalog):
    load(catalog, [entity("dashboard", f"looker.{n}") for n in "ab"], source="s", sync=True)
    load(catalog, proposal("urn:li:dashboard:(looker,a)", "dashboardInfo", {"title": "A"}))
    load(catalog, proposal("urn:li:dashboard:(looker,b)", "globalTags", {"tags": [{"tag": TAG}]}))
    load(catalog, entity("dashboard", "looker.c"), source="s", sync=True)
    assert live(catalog, "om:Dashboard") == ["looker.a", "looker.c"]


def test_a_time_series_has_its_latest_value_whichever_source_wrote_last(catalog):
    for source, time in (("new", 2000), ("old", 1000)):
        told = [proposal(urn("t"), "datasetProfile", {"timestampMillis": time})]
        load(catalog, io.BytesIO(json.dumps(told).encode()), source=source)
    [profile] = (
        p for p in json.loads(exported(catalog, "datahub")) if "Profile" in p["aspectName"]
    )
    assert profile["aspect"]["json"] == {"timestampMillis": 2000}


def field_tags(about, path, *tags):
    given = [{"tag": f"urn:li:tag:{each}"} for each in tags]
    return proposal(f"urn:li:schemaField:({about},{path})", "globalTags", {"tags": given})


@pytest.mark.parametrize("platform", ["postgres", "kafka"])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_schema_fields_tags_are_its_columns_until_they_are_taken_back(
    catalog, platform, is_first
):
    about = urn("t", platform)

    def tagged():
        held = catalog.get(about)
        _, home = held.get("columns") or held["messageSchema"]["schemaFields"]
        return {f["name"]: [t["tagFQN"] for t in f.get("tags", ())] for f in home["children"]}

    path = "[version=2.0].[type=struct].home.[type=string].street"
    sent = [schema(about, "id", "home", "home.street", "home.city")]
    sent.insert(0 if is_first else 1, field_tags(about, path, "PII.Sensitive"))
    for each in sent:
        assert load(catalog, each).warnings == []
    assert tagged() == {"street": ["PII.Sensitive"], "city": []}
    load(catalog, field_tags(about, path))
    assert tagged() == {"street": [], "city": []}


def test_a_schema_fields_tags_keep_neither_its_column_nor_its_dataset(catalog):
    about = urn("t")
    load(catalog, schema(about, "id", "email"), field_tags(about, "email", "PII.Sensitive"))
    load(catalog, schema(about, "id"))
    assert [each["name"] for each in catalog.get(about)["columns"]] == ["id"]
    load(catalog, proposal(about, "status", {"removed": True}))
    assert live(catalog) == []


def test_a_tag_that_came_before_its_dataset_does_not_keep_it(catalog):
    about = urn("t")
    load(catalog, field_tags(about, "email", "PII.Sensitive"))
    load(catalog, schema(about, "id", "email"))
    load(catalog, proposal(about, "status", {"removed": True}))
    assert live(catalog) == []


def test_a_schema_field_may_be_tagged_by_a_source_that_says_nothing_else(catalog):
    about = urn("t")
    load(catalog, schema(about, "id", "email"))
    tag = field_tags(about, "email", "PII.Sensitive")
    for sent, count in ((tag, 1), (tag | {"changeType": "DELETE"}, 0), (tag, 1)):
        load(catalog, sent, source="scanner")
        assert [len(each.get("tags", ())) for each in catalog.get(about)["columns"]] == [0, count]
    load(catalog, proposal(about, "status", {"removed": True}))
    assert live(catalog) == []
