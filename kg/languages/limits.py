"""How large a schema, its fields and the work on them may be."""

from kg.model.limits import MAX_NAME_PARTS, MEBIBYTE

MAX_SCHEMA_BYTES = MEBIBYTE
"""One text."""

MAX_TOTAL_BYTES = 8 * MEBIBYTE
"""A schema with all that it refers to."""

MAX_REFERENCES = 500
"""Distinct schemas that one refers to, directly or not."""

MAX_PATTERNS = 500
"""Distinct regular expressions in a JSON Schema. One can take 20 ms to compile."""

MAX_FIELDS = 10_000
"""Fields that a schema gives to a topic, at all depths."""

MAX_FIELD_DEPTH = MAX_NAME_PARTS // 2
"""Leaves room for the topic around the fields, and for an event around the topic."""

MAX_FIELD_CHARACTERS = 4 * MEBIBYTE
"""Paths, types and docs of all fields. A shared type repeats its docs at each use."""

MAX_NAME_LENGTH = 1024
"""As `name` in schemas/common.json."""

MAX_STEPS = 200_000
"""Work in one comparison of two schemas."""

MAX_VALUE_DEPTH = 100
"""Levels of a decoded message."""

MAX_VALUES = 1_000_000
"""Values in a decoded message. A few bytes of Avro can ask for billions of nulls."""
