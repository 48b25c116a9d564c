"""References in the form that a URL can hold."""

from kg.model.finder import Ref
from kg.model.model import BUILT_IN
from kg.model.references import Reference


def as_text(ref: Ref | None) -> str | None:
    if not isinstance(ref, dict):
        return ref
    known = Reference.of(ref, BUILT_IN)
    return known.id or (f"{known.type}:{known.name}" if known.type else known.text)
