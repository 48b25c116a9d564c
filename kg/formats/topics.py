"""A message schema as the fields of its topic, from a registry's subject or from a file."""

from collections.abc import Iterator, Mapping

from kg.errors import NotFoundError, UsageError
from kg.findings import Finding, Origin
from kg.formats.datasets import columns_of
from kg.formats.text import unreadable
from kg.languages import InvalidSchemaError, Language, Schema, SchemaSource, detect, parse
from kg.model import names
from kg.model.entities import Entity
from kg.model.finder import find_entity
from kg.model.foreign.names import REGISTRY, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Record
from kg.model.references import Directory, Reference, by_name, known_to_tools, locate
from kg.model.statements import Key
from kg.model.structure import Document
from kg.model.times import now

OWN_REGISTRY = Location(REGISTRY, "kafka", REGISTRY)
SCHEMA_TYPES: dict[Language, str] = {"AVRO": "Avro", "JSON": "JSON", "PROTOBUF": "Protobuf"}
_MAY_BE_UNDEFINED = ("UNKNOWN", "ARRAY", "MAP", "UNION")

_SCHEMA_PART = "schema"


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


def schema_in(
    file: str, text: str, imports: Mapping[Language, Mapping[str, SchemaSource]] | None = None
) -> Schema:
    """`imports` gives what it may refer to, for the language that it turns out to be in."""
    language = detect(file.removesuffix(".gz"), text)
    if language is None:
        message = "this is no Avro, Protobuf or JSON Schema. If it is, name it .avsc or .proto."
        raise unreadable(Origin(file), message)
    try:
        return parse(SchemaSource(language, text, (imports or {}).get(language, {})), lenient=True)
    except InvalidSchemaError as error:
        raise unreadable(Origin(file), str(error)) from None


def read_schema(
    file: str, text: str, topic: str, source: str, directory: Directory
) -> Iterator[Reading]:
    schema, origin = schema_in(file, text), Origin(file)
    yield from (Finding(warning).at(origin) for warning in schema.warnings)
    full_name = _full_name(directory, topic)
    service, *_ = names.split(full_name)
    if "." in topic and not by_name(directory, names.quote(service), ["messagingService"]):
        cure = "If that is part of the topic's name, write a service before it."
        yield Finding(f'"{service}" is taken for a new messaging service. {cure}').at(origin)
    yield record(directory, full_name, schema, origin, (source, _SCHEMA_PART))


def _full_name(directory: Directory, ref: str) -> str:
    """The full name of an existing or new topic. A new bare name goes in the only service."""
    try:
        entity = find_entity(directory, ref, ("topic",), deleted=True)
    except NotFoundError:
        pass
    else:
        if entity.type.name != "topic":
            raise UsageError(f"--topic names the {entity}. Name a topic.")
        return entity.full_name
    reference = Reference.of(ref, directory.model)
    is_name = reference.name and ref.isprintable() and not reference.id
    if not is_name or reference.type not in (None, "topic"):
        raise NotFoundError(f"No topic is {ref!r}. For a new one, write service.name.")
    first, *rest = names.split(str(reference.name))
    if rest:
        return names.join([first, ".".join(rest)])
    services = directory.identities.services("messagingService")
    if len(services) > 1:
        example = f"{services[0].full_name}.{names.quote(first)}"
        raise NotFoundError(f'No topic named "{ref}". For a new one, name its service: {example}')
    return f"{services[0].full_name if services else 'kafka'}.{names.quote(first)}"
