"""Runs in the client's environment: creates, patches, lists, links and deletes."""

from metadata.generated.schema.api.data.createDatabase import CreateDatabaseRequest
from metadata.generated.schema.api.data.createDatabaseSchema import CreateDatabaseSchemaRequest
from metadata.generated.schema.api.data.createTable import CreateTableRequest
from metadata.generated.schema.api.lineage.addLineage import AddLineageRequest
from metadata.generated.schema.api.services.createDatabaseService import (
    CreateDatabaseServiceRequest,
)
from metadata.generated.schema.api.teams.createTeam import CreateTeamRequest
from metadata.generated.schema.api.teams.createUser import CreateUserRequest
from metadata.generated.schema.entity.data.table import Table
from metadata.generated.schema.entity.teams.user import User
from metadata.generated.schema.type.entityLineage import EntitiesEdge, EntityLineage
from metadata.generated.schema.type.tagLabel import TagLabel
from metadata.ingestion.models.table_metadata import ColumnTag
from session import connect

client = connect()
put = client.create_or_update
put(CreateDatabaseServiceRequest(name="sdk", serviceType="Postgres"))
put(CreateDatabaseRequest(name="db", service="sdk"))
put(CreateDatabaseSchemaRequest(name="main", database="sdk.db"))
columns = [{"name": "id", "dataType": "INT"}, {"name": "email", "dataType": "TEXT"}]
raw, clean, odd, gone = (
    put(CreateTableRequest(name=name, databaseSchema="sdk.db.main", columns=columns))
    for name in ("raw", "clean", "a/b.c d&e", "gone")
)
assert client.get_by_name(Table, odd.fullyQualifiedName).id == odd.id
assert client.get_by_name(Table, "sdk.db.main.nothing") is None

team = put(CreateTeamRequest(name="stewards", teamType="Group"))
put(CreateUserRequest(name="on.call", email="on.call@shop.example", teams=[team.id]))
assert client.get_reference_by_email("on.call@shop.example").root[0].name == "on.call"
assert client.get_by_name(User, "on.call").teams.root[0].id == team.id

sensitive = TagLabel(
    tagFQN="PII.Sensitive", source="Classification", labelType="Manual", state="Confirmed"
)
client.patch_description(Table, raw, "As it arrives.")
client.patch_owner(Table, raw, client.get_reference_by_name("stewards", is_owner=True))
client.patch_column_tags(raw, [ColumnTag(column_fqn="sdk.db.main.raw.email", tag_label=sensitive)])

listed = client.list_all_entities(Table, limit=2, params={"database": "sdk.db"})
assert [table.name.root for table in listed] == ["a/b.c d&e", "clean", "gone", "raw"]
assert len(client.get_list_entity_versions(raw.id, Table).versions) == 4
assert client.get_entity_version(Table, raw.id, 0.2).description.root == "As it arrives."


def link(start, end, column):
    mapping = {
        "fromColumns": [f"{start.fullyQualifiedName.root}.{column}"],
        "toColumn": f"{end.fullyQualifiedName.root}.{column}",
    }
    edge = EntitiesEdge(
        fromEntity={"id": start.id, "type": "table"},
        toEntity={"id": end.id, "type": "table"},
        lineageDetails={"columnsLineage": [mapping]},
    )
    client.add_lineage(AddLineageRequest(edge=edge), check_patch=True)
    return edge


link(raw, clean, "id")
link(raw, clean, "email")
client.delete_lineage_edge(link(raw, odd, "id"))
graph = EntityLineage(**client.get_lineage_by_name(Table, "sdk.db.main.clean"))
assert len(graph.upstreamEdges[0].lineageDetails.columnsLineage) == 2

client.delete(Table, gone.id)
assert client.get_by_name(Table, "sdk.db.main.gone") is None
assert client.get_by_name(Table, "sdk.db.main.gone", include="all").deleted
assert client.restore(Table, gone.id).deleted is False
client.delete(Table, gone.id, hard_delete=True)
