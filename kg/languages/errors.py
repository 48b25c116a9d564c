"""What can be wrong with a schema or a message, and the limits on their size."""

from kg.errors import UsageError
from kg.model.limits import MAX_NAME_PARTS, MEBIBYTE


class InvalidSchemaError(UsageError):
    """A text is not a schema of its language. The message names the place, line included."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class OversizedSchemaError(InvalidSchemaError):
    """A schema is too large or too deeply nested."""


class UndecodableError(UsageError):
    """A message does not match its schema."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The message cannot be decoded: {cause}. Check which schema it was written with."
        )


def excerpt(text: str, length: int = 120) -> str:
    """Shortens a user's text for quoting in a message."""
    return text if len(text) <= length else text[: length - 1] + "…"


def in_reference(name: str | None) -> str:
    """The prefix of an error's position, if that is in a reference and not the schema itself."""
    return "" if name is None else f'reference "{excerpt(name)}", '


MAX_SCHEMA_BYTES = MEBIBYTE
"""The size of one schema's text."""

MAX_TOTAL_BYTES = 8 * MEBIBYTE
"""The size of a schema together with all its references."""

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
"""The same as the limit on `name` in schemas/common.json."""

MAX_STEPS = 200_000
"""Work in one comparison of two schemas."""

MAX_VALUE_DEPTH = 100
"""Levels of a decoded message."""

MAX_VALUES = 1_000_000
"""Values in a decoded message. A few bytes of Avro can ask for billions of nulls."""
