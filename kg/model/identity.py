"""Ids, the IRIs that entities and their parts get from them, and their links on a server."""

import hashlib
import itertools
import re
import secrets
import time
import uuid
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote, unquote

from kg.errors import UsageError
from kg.model.terms import term

SCHEME = "urn:uuid:"
_UUID = re.compile(r"(?:urn:uuid:)?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_URL, "urn:catagraph:")
_COUNTER = itertools.count()


def new_id() -> str:
    """A version 7 UUID. Ids made together sort together, which keeps the ledger's indexes cheap."""
    start = f"{time.time_ns() // 1_000_000:012x}{next(_COUNTER) % 4096:03x}"
    rest = secrets.token_hex(8)
    return f"{start[:8]}-{start[8:12]}-7{start[12:]}-8{rest[:3]}-{rest[4:]}"


def fixed_id(*key: str) -> str:
    """The id of something that is the same in every catalog."""
    return str(uuid.uuid5(_NAMESPACE, " ".join(key)))


def edge_id(upstream_id: str, downstream_id: str) -> str:
    """A version 8 UUID. It starts like the upstream id, which keeps the ledger's indexes cheap."""
    rest = hashlib.blake2b(f"{upstream_id} {downstream_id}".encode(), digest_size=8).hexdigest()
    return f"{upstream_id[:14]}8{upstream_id[15:19]}8{rest[:3]}-{rest[4:]}"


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


@lru_cache(8192)
def _encoded(name: str) -> str:
    return quote(name, safe="")


def named_part(holder: str, name: str) -> str:
    return f"{holder}{'/' if '#' in holder else '#'}{_encoded(name)}"


def listed_part(holder: str, field: str, position: int) -> str:
    """The IRI of a nested thing that has no name. No encoded name starts with `@`."""
    return f"{holder}{'/' if '#' in holder else '#'}@{field}/{position}"


def id_of(node: str) -> str:
    """The id of the record that an IRI belongs to."""
    return node[len(SCHEME) :].partition("#")[0]


def path_of(node: str) -> list[str]:
    fragment = node.partition("#")[2]
    return [unquote(name) for name in fragment.split("/")] if fragment else []


LINK_PATH = "/api/kg/id/"
ADDRESS_PROPERTIES = frozenset(
    map(term, ("owl:sameAs", "dcat:accessURL", "dcat:downloadURL", "dcat:landingPage"))
)
"""The properties whose values are kept as given, even if they look like links to entities."""

_PLAIN = r"(?:[\w.~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})"
_SERVER = re.compile(rf"https?://(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?(?:/{_PLAIN}+)*")
_ID = "{id}"
_NAMESPACE_IRI = re.compile(rf"(?:{_SERVER.pattern}(?:/?#{_PLAIN}*|/)?|urn:{_PLAIN}+)")
_IN_NAMESPACE = re.compile(
    r"((?:https?|urn):.*?)([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})([#/].+)?"
)
_LINK = re.compile(rf"https?://[^?#]+{LINK_PATH}([0-9a-f-]{{36}})(#.*)?")


def server_address(base_iri: str) -> str:
    """The server's own address, without a slash at its end."""
    address = base_iri.rstrip("/").removesuffix(LINK_PATH.rstrip("/")).removesuffix("/api")
    if not _SERVER.fullmatch(address):
        raise UsageError(
            "--base-iri is the server's address, such as https://catalog.example.com, "
            "with no user, query or fragment."
        )
    return address


def base_of(base_iri: str) -> str:
    """A server's address, or a namespace of the user's own, which then ends in `{id}`."""
    is_server = base_iri.endswith(LINK_PATH)
    if is_server or not base_iri.endswith((_ID, "/id/", "#", ":")):
        return server_address(base_iri)
    if not _NAMESPACE_IRI.fullmatch(namespace := base_iri.removesuffix(_ID)):
        raise UsageError(
            "--base-iri is a namespace such as https://data.example.com/id/, with no user or query."
        )
    return namespace + _ID


def is_namespace(base_iri: str) -> bool:
    return base_iri.endswith(_ID)


def to_link(iri: str, base_iri: str | None) -> str:
    if not (base_iri and iri.startswith(SCHEME)):
        return iri
    rest = iri.removeprefix(SCHEME)
    if not is_namespace(base_iri):
        return f"{base_iri}{LINK_PATH}{rest}"
    # An IRI has only one fragment, so there a column follows a slash.
    return base_iri.removesuffix(_ID) + (rest.replace("#", "/") if "#" in base_iri else rest)


def in_namespace(iri: str) -> tuple[str, str] | None:
    """The namespace of an IRI that ends in an id, and what the IRI would be in the catalog."""
    match = _IN_NAMESPACE.fullmatch(iri)
    if match is None or (match[3] and match[3][0] != ("/" if "#" in match[1] else "#")):
        return None
    return match[1], SCHEME + match[2] + (f"#{match[3][1:]}" if match[3] else "")


def from_link(iri: str) -> str:
    if LINK_PATH in iri and (match := _LINK.fullmatch(iri)) and parse_id(match[1]):
        return f"{SCHEME}{match[1]}{match[2] or ''}"
    return iri
