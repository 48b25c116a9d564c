"""Ids, and the IRIs that entities, edges and nested things get from them."""

import re
import uuid
from collections.abc import Sequence
from urllib.parse import quote, unquote

SCHEME = "urn:uuid:"
_UUID = re.compile(r"(?:urn:uuid:)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "urn:catagraph:")


def new_id() -> str:
    return str(uuid.uuid4())


def fixed_id(*key: str) -> str:
    """The id of something that is the same in every catalog."""
    return str(uuid.uuid5(_NAMESPACE, " ".join(key)))


def edge_id(upstream_id: str, downstream_id: str) -> str:
    return fixed_id(upstream_id, downstream_id)


def parse_id(text: str) -> str | None:
    """The id in a text that is an entity's id or IRI."""
    match = _UUID.fullmatch(text)
    return match[1].lower() if match else None


def iri(entity_id: str, path: Sequence[str] = ()) -> str:
    """The IRI of an entity, or of the thing that these names lead to inside it."""
    result = SCHEME + entity_id
    for name in path:
        result = named_part(result, name)
    return result


def named_part(holder: str, name: str) -> str:
    return f"{holder}{'/' if '#' in holder else '#'}{quote(name, safe='')}"


def listed_part(holder: str, field: str, position: int) -> str:
    """The IRI of a nested thing that has no name. No encoded name starts with `@`."""
    return f"{holder}{'/' if '#' in holder else '#'}@{field}/{position}"


def id_of(node: str) -> str:
    """The id of the record that an IRI belongs to."""
    return node[len(SCHEME) :].partition("#")[0]


def path_of(node: str) -> list[str]:
    fragment = node.partition("#")[2]
    return [unquote(name) for name in fragment.split("/")] if fragment else []
