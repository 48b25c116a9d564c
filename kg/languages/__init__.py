"""The schema languages of streams: Avro, JSON Schema and Protobuf."""

from kg.languages.compatibility import LEVELS, Level, conflicts, conflicts_at_level
from kg.languages.errors import InvalidSchemaError, OversizedSchemaError, UndecodableError
from kg.languages.parsing import detect, parse
from kg.languages.schema import Conflict, Schema, SchemaSource
from kg.model.subjects import LANGUAGES, Language

__all__ = [
    "LANGUAGES",
    "LEVELS",
    "Conflict",
    "InvalidSchemaError",
    "Language",
    "Level",
    "OversizedSchemaError",
    "Schema",
    "SchemaSource",
    "UndecodableError",
    "conflicts",
    "conflicts_at_level",
    "detect",
    "parse",
]
