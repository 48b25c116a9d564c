"""What `backup` and `restore` say of a file."""

from dataclasses import asdict, dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Backup:
    time: int
    """When it was made, in milliseconds since 1970."""
    sequence: int
    """Of the last change that it has."""
    rows: int
    checksum: str
    """The SHA-256 in its last line."""
    key: str | None = None
    """The id of the key that its secrets are encrypted with, if it has any."""

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "key"}
