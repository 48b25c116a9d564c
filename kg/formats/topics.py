"""The topic that a message schema belongs to, and the record that gives it its fields."""

from kg.languages import Language, Schema
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign.names import REGISTRY, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.references import Directory, known_to_tools, locate
from kg.model.structure import Document

OWN_REGISTRY = Location(REGISTRY, "kafka", REGISTRY)
SCHEMA_TYPES: dict[Language, str] = {"AVRO": "Avro", "JSON": "JSON", "PROTOBUF": "Protobuf"}


def namesakes(directory: Directory, name: str) -> list[Entity]:
    """The live topics of this name, in any service."""
    topic = directory.model.types["topic"]
    services = directory.identities.services(topic.root.name)
    found = (locate(directory, topic, [*names.split(each.full_name), name]) for each in services)
    return [each for each in found if each and not each.deleted]


def reference_to(location: Location, subject: str) -> str:
    return f"{location.text}/{subject}"


def bind(
    resolver: Resolver, location: Location, subject: str, name: str, service: str | None = None
) -> Naming:
    """A subject keeps its topic. A new one takes the only topic of that name, if there is one.

    Otherwise its topic is in `service`, or else in the location's.
    """
    text, name = reference_to(location, subject), names.printable(name)
    if not resolver.is_assigned(location):
        directory = resolver.directory
        found = known_to_tools(directory, text) or namesakes(directory, name)
        if len(found) == 1:
            place = (text, location.tool, location.text, f"topic:{names.quote(name)}")
            return Naming(*place, "topic", found[0].full_name)
    if service:
        resolver.assign(location, service)
    return resolver.resolve(ForeignName(text, location, "topic", (name,)))


def body(full_name: str, schema: Schema) -> Document:
    return {
        "entityType": "topic",
        "fullyQualifiedName": full_name,
        "messageSchema": {
            "schemaType": SCHEMA_TYPES[schema.language],
            "schemaText": schema.text,
            "schemaFields": schema.fields(),
        },
    }
