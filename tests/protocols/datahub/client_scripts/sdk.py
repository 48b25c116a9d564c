"""DataHub's SDK and graph client. The catalog holds the example shop."""

import datahub.metadata.schema_classes as models
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.ingestion.graph.client import get_default_graph
from datahub.sdk import DataHubClient, Dataset
from datahub.specific.dataset import DatasetPatchBuilder

graph, client = get_default_graph(), DataHubClient.from_env()


def urn(name, platform="postgres"):
    return f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},PROD)"


raw, clean = urn("db.public.raw/a%2Cb é%"), urn("db.public.clean")
for name in ("db.public.raw/a,b é%", "db.public.clean"):
    client.entities.upsert(
        Dataset(platform="postgres", name=name, description="Told.", schema=[("id", "int")])
    )
client.lineage.add_lineage(upstream=raw, downstream=clean, column_lineage={"id": ["id"]})
assert client.entities.get(raw).description == "Told."
assert not graph.exists(urn("db.public.nothing"))

[found] = client.lineage.get_lineage(source_urn=clean, direction="upstream", max_hops=5)
assert (found.urn, found.hops, found.platform) == (raw, 1, "postgres"), found
[found] = client.lineage.get_lineage(source_urn=raw, source_column="id", direction="downstream")
assert [(step.entity_name, step.column_name) for step in found.paths][-1] == (
    "db.public.clean",
    "id",
), found
related = graph.get_related_entities(clean, ["DownstreamOf"], graph.RelationshipDirection.OUTGOING)
assert [each.urn for each in related] == [raw]

patch = (
    DatasetPatchBuilder(clean)
    .add_tag(models.TagAssociationClass("urn:li:tag:gold"))
    .add_tag(models.TagAssociationClass("urn:li:tag:old"))
)
patch.add_owner(models.OwnerClass("urn:li:corpuser:ann", "DATA_STEWARD")).add_custom_property(
    "a/b", "1"
)
for proposal in [*patch.build(), *DatasetPatchBuilder(clean).remove_tag("urn:li:tag:old").build()]:
    graph.emit(proposal)
assert [each.tag for each in graph.get_tags(clean).tags] == ["urn:li:tag:gold"]
assert [(each.owner, each.type) for each in graph.get_ownership(clean).owners] == [
    ("urn:li:corpuser:ann", "DATA_STEWARD")
]
assert graph.get_aspect(clean, models.DatasetPropertiesClass).customProperties == {"a/b": "1"}

embed = models.EmbedClass(renderUrl="https://bi.example/1")
graph.emit(MetadataChangeProposalWrapper(entityUrn=clean, aspect=embed))
assert graph.get_aspect(clean, models.EmbedClass) == embed
assert graph.get_aspect(raw, models.EmbedClass) is None

assert set(
    graph.get_urns_by_filter(
        entity_types=["dataset"], platform="postgres", env="PROD", batch_size=1
    )
) >= {raw, clean}
assert list(graph.get_urns_by_filter(entity_types=["dataset"], query="clean")) == [clean]
every = list(graph.get_urns_by_filter(batch_size=7))
assert len(every) == len(set(every)) > 20
for each in every:
    assert len(graph.get_entity_semityped(each)) > 1, each

answer = graph.execute_graphql(
    '{ search(input: {type: DATASET, query: "orders", start: 0, count: 10}) { searchResults { entity { urn type } } } }'
)
hits = [each["entity"] for each in answer["search"]["searchResults"]]
fact = next(each["urn"] for each in hits if "fact_orders" in each["urn"])
assert {each["type"] for each in hits} == {"DATASET"}
assert "amount" in [each.fieldPath for each in graph.get_schema_metadata(fact).fields]

graph.soft_delete_entity(raw)
assert raw not in graph.get_urns_by_filter(entity_types=["dataset"])
graph.hard_delete_entity(raw)
assert not graph.exists(raw)
