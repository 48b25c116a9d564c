"""What `backup` and `restore` say of a file."""

from kg.results import JsonStruct


class Backup(JsonStruct, frozen=True, omit_defaults=True):
    time: int
    """When it was made, in milliseconds since 1970."""
    sequence: int
    """Of the last change that it has."""
    rows: int
    checksum: str
    """The SHA-256 in its last line."""
    key: str | None = None
    """The id of the key that its secrets are encrypted with, if it has any."""
