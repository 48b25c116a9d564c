"""How a process finds the server that holds a data folder."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from kg.runtime.folder import SERVER_FILE


@dataclass(frozen=True, slots=True)
class Address:
    url: str
    token: str | None = None
    certificate: str | None = None
    """The server's own, as PEM. It is then trusted under any name, and no other is."""


def announce(folder: Path, address: Address) -> None:
    """Only the owner can read the file. It appears whole."""
    draft = folder / f"{SERVER_FILE}.partial"
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        json.dump(asdict(address), file)
    draft.replace(folder / SERVER_FILE)


def withdraw(folder: Path) -> None:
    (folder / SERVER_FILE).unlink(missing_ok=True)


def find(folder: Path) -> Address | None:
    try:
        return Address(**json.loads((folder / SERVER_FILE).read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        return None
