"""Detects a text's language, and calls that language's parser."""

import re
from pathlib import PurePath

from kg.languages import encoding
from kg.languages.errors import InvalidSchemaError
from kg.languages.schema import Schema, SchemaSource, closure
from kg.model.subjects import LANGUAGES, Language

_SUFFIXES: dict[str, Language] = {".avsc": "AVRO", ".proto": "PROTOBUF"}
_PROTO_STATEMENT = re.compile(
    r"""(?m)(?:^|;|\*/)[ \t]*(?:(?:syntax|edition)\s*=\s*["']|(?:message|enum)\s+\w+\s*\{)"""
)
_AVRO_TYPES = ("record", "error", "enum", "fixed", "map", "int", "long", "float", "double", "bytes")
_JSON_KEYWORDS = {"type", "properties", "$ref", "$defs", "definitions", "allOf", "anyOf", "oneOf"}


def parse(source: SchemaSource, *, lenient: bool = False) -> Schema:
    """Parses a schema, or raises `InvalidSchemaError`.

    `lenient` accepts an incomplete snippet, and lists its assumptions in `warnings`.
    """
    if source.language not in LANGUAGES:
        raise InvalidSchemaError(
            f"schema type: {source.language!a} is unknown. Use one of {', '.join(LANGUAGES)}."
        )
    sources = closure(source)
    # A language's libraries are loaded when it is first used.
    if source.language == "AVRO":
        from kg.languages.avro.schema import AvroSchema

        return AvroSchema(sources, lenient=lenient)
    if source.language == "JSON":
        from kg.languages.json_schema.schema import JsonSchema

        return JsonSchema(sources, lenient=lenient)
    from kg.languages.protobuf.schema import ProtobufSchema

    return ProtobufSchema(sources, lenient=lenient)


def detect(file_name: str, text: str) -> Language | None:
    """The language of a schema file, or None if neither its name nor its text shows it."""
    if language := _SUFFIXES.get(PurePath(file_name).suffix.lower()):
        return language
    try:
        return _spelled_in_json(encoding.load_json(text))
    except InvalidSchemaError:
        if not text.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
            return "PROTOBUF" if _PROTO_STATEMENT.search(text.removeprefix("\ufeff")) else None
    # Broken JSON goes to the likelier parser, which then names the line.
    if re.search(r'"(\$schema|properties)"\s*:', text):
        return "JSON"
    return "AVRO" if re.search(r'"type"\s*:\s*"record"', text) else None


def _spelled_in_json(value: object) -> Language | None:
    if isinstance(value, bool):
        return "JSON"
    if isinstance(value, dict) and "$schema" in value:
        return "JSON"
    if _is_avro(value):
        return "AVRO"
    return "JSON" if isinstance(value, dict) and _JSON_KEYWORDS & value.keys() else None


def _is_avro(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(v, str) or _is_avro(v) for v in value)
    if isinstance(value, dict):
        if value.get("type") == "array":
            return _is_avro(value.get("items"))
        return value.get("type") in _AVRO_TYPES or "logicalType" in value
    return isinstance(value, str)
