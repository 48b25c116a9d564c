"""Tags that a column has only because of lineage."""

from collections.abc import Iterable
from typing import Any

import orjson

from kg.model.documents import map_references
from kg.model.structure import Document, Field, Structure

ORIGINS = "derivedFrom"
"""In a label: the columns that were given the tag by a source or a person."""
_PROPAGATED = "Propagated"
_REASON = "Derived from "


def derived(tag: str, origins: Iterable[str]) -> Document:
    """As it is stored, with IRIs."""
    return {"tagFQN": tag, "labelType": _PROPAGATED, ORIGINS: sorted(origins)}


def explained(origins: list[str]) -> Document:
    """The rest of such a label as users read it, given the origins' full names."""
    named = ", ".join(sorted(origins)) or "a column that has been erased"
    return {ORIGINS: sorted(origins), "reason": f"{_REASON}{named}."}


def without_derived(structure: Structure, body: Document) -> Document:
    """A record that repeats what the catalog answered does not thereby state a derived tag."""

    def if_stated(field: Field, value: Any, _: str) -> Any:
        is_echo = field.label and value.get("labelType") == _PROPAGATED
        return None if is_echo and value.get("reason", "").startswith(_REASON) else value

    return (
        map_references(structure, body, if_stated)
        if _PROPAGATED.encode() in orjson.dumps(body)
        else body
    )
