"""Typed properties under `extension`: how a user's schema and context join the built-in ones."""

from collections.abc import Iterable, Mapping

from kg.model.structure import Document
from kg.model.vocabulary import term

COLUMN = "column"


def context_key(name: str) -> str:
    """Keeps a user's `project` apart from a dashboard's own."""
    return f"extension.{name}"


def prefixes_of(context: Document) -> dict[str, str]:
    return {key: given for key, given in context.items() if isinstance(given, str)}


def context_terms(schema: Document, context: Document) -> Document:
    """The properties' definitions, in whole IRIs, so that no prefix has to come along."""
    terms, prefixes = {}, prefixes_of(context)
    for name in schema["properties"].keys() & context.keys():
        spelt = context[name] if isinstance(context[name], dict) else {"@id": context[name]}
        terms[context_key(name)] = {key: term(given, prefixes) for key, given in spelt.items()}
    return terms


def typed(files: Iterable[str], schemas: Mapping[str, Document]) -> Document:
    """The schema of an `extension` that has the properties of these files."""
    properties: Document = {}
    closed = {}
    for file in files:
        properties |= {n: {"$ref": f"{file}#/properties/{n}"} for n in schemas[file]["properties"]}
        if schemas[file].get("additionalProperties") is False:
            closed = {"additionalProperties": False}
    general = {"$ref": "common.json#/$defs/extension", "x-typed": True}
    return general | {"properties": properties} | closed


def with_columns(fields: Document, extension: Document) -> Document:
    """`fields.json`, with this for each column's `extension`."""
    column = fields["$defs"][COLUMN]
    column = column | {"properties": column["properties"] | {"extension": extension}}
    return fields | {"$defs": fields["$defs"] | {COLUMN: column}}
