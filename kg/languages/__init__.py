"""The schema languages of streams: Avro, JSON Schema and Protobuf."""

from kg.languages.compatibility import LEVELS, Level, conflicts, judge
from kg.languages.errors import InvalidSchemaError, OversizedSchemaError, UndecodableError
from kg.languages.parsing import detect, parse
from kg.languages.schema import Conflict, Schema
from kg.languages.sources import LANGUAGES, Language, Source

__all__ = [
    "LANGUAGES",
    "LEVELS",
    "Conflict",
    "InvalidSchemaError",
    "Language",
    "Level",
    "OversizedSchemaError",
    "Schema",
    "Source",
    "UndecodableError",
    "conflicts",
    "detect",
    "judge",
    "parse",
]
