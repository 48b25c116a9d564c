"""When an entity is to be deleted."""

from datetime import datetime

from kg.model.structure import Document

FIELD = "expiresAt"


def of(document: Document) -> int | None:
    """In milliseconds since 1970."""
    text = document.get(FIELD)
    return round(datetime.fromisoformat(text.upper()).timestamp() * 1000) if text else None
