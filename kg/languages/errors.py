"""What can be wrong with a schema, or with a message."""

from kg.errors import UsageError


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
    """As much of a user's text as a message should repeat."""
    return text if len(text) <= length else text[: length - 1] + "…"


def in_reference(name: str | None) -> str:
    """The start of a place, if that is not in the schema's own text."""
    return "" if name is None else f'reference "{excerpt(name)}", '
