"""When an entity is to be deleted."""

from datetime import datetime

from kg.model.structure import Document

FIELD = "expiresAt"


def of(document: Document) -> int | None:
    """In milliseconds since 1970."""
    text = document.get(FIELD)
    return None if text is None else round(datetime.fromisoformat(text).timestamp() * 1000)
