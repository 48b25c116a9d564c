"""The topic that a message schema belongs to, and the record that gives it its fields."""

from kg.findings import Origin
from kg.formats.datasets import columns_of
from kg.languages import Language, Schema
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign.names import REGISTRY, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Record
from kg.model.references import Directory, known_to_tools, locate
from kg.model.statements import Key
from kg.model.structure import Document
from kg.model.times import now

OWN_REGISTRY = Location(REGISTRY, "kafka", REGISTRY)
SCHEMA_TYPES: dict[Language, str] = {"AVRO": "Avro", "JSON": "JSON", "PROTOBUF": "Protobuf"}
_MAY_BE_UNDEFINED = ("UNKNOWN", "ARRAY", "MAP", "UNION")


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


def record(
    directory: Directory, topic: Naming | str, schema: Schema, origin: Origin, key: Key
) -> Record:
    """A schema observes its topic's fields. `topic` is a subject's naming, or a full name."""
    full_name, namings = (topic, ()) if isinstance(topic, str) else (topic.full_name, (topic,))
    outline = schema.outline()
    stored = locate(directory, directory.model.types["topic"], names.split(full_name))
    fields = outline.fields
    if stored and schema.guesses:
        fields = _with_unread(fields, columns_of(stored.document))
    return Record(
        _body(full_name, schema, fields),
        origin,
        *key,
        names=namings,
        observed=now(),
        stable_ids=outline.numbers,
        former_names=outline.aliases,
    )


def _with_unread(fields: list[Document], stored: list[Document]) -> list[Document]:
    """A type whose definition is missing keeps the fields that it had."""
    had = {each["name"]: each.get("children", []) for each in stored}
    for field in fields:
        if "children" in field or field["dataType"] in _MAY_BE_UNDEFINED:
            field["children"] = _with_unread(field.get("children", []), had.get(field["name"], []))
    return fields or [
        {key: each.get(key) for key in ("name", "dataType", "dataTypeDisplay", "description")}
        | {"children": _with_unread([], had[each["name"]])}
        for each in stored
    ]


def body(full_name: str, schema: Schema) -> Document:
    return _body(full_name, schema, schema.fields())


def _body(full_name: str, schema: Schema, fields: list[Document]) -> Document:
    return {
        "entityType": "topic",
        "fullyQualifiedName": full_name,
        "messageSchema": {
            "schemaType": SCHEMA_TYPES[schema.language],
            "schemaText": schema.text,
            "schemaFields": fields,
        },
    }
