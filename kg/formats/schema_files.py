"""An Avro, Protobuf or JSON Schema file, as people paste it."""

from collections.abc import Iterator, Mapping

from kg.errors import NotFoundError, UsageError
from kg.findings import Finding, Origin
from kg.formats import topics
from kg.formats.text import unreadable
from kg.languages import InvalidSchemaError, Language, Schema, SchemaSource, detect, parse
from kg.model import names
from kg.model.finder import find_entity
from kg.model.records import Reading
from kg.model.references import Directory, Reference, by_name

_PART = "schema"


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


def read(file: str, text: str, topic: str, source: str, directory: Directory) -> Iterator[Reading]:
    schema, origin = schema_in(file, text), Origin(file)
    yield from (Finding(warning, origin=origin) for warning in schema.warnings)
    full_name = _full_name(directory, topic)
    service, *_ = names.split(full_name)
    if "." in topic and not by_name(directory, names.quote(service), ["messagingService"]):
        cure = "If that is part of the topic's name, write a service before it."
        yield Finding(f'"{service}" is taken for a new messaging service. {cure}', origin=origin)
    yield topics.record(directory, full_name, schema, origin, (source, _PART))


def _full_name(directory: Directory, ref: str) -> str:
    """Of a topic that exists, or of a new one. A bare name's is in the only messaging service."""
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
