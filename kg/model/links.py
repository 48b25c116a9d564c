"""Identifiers as links to a server, and back."""

import re

from kg.errors import UsageError
from kg.model import identity
from kg.model.vocabulary import term

PATH = "/api/kg/id/"
ADDRESSES = frozenset(
    map(term, ("owl:sameAs", "dcat:accessURL", "dcat:downloadURL", "dcat:landingPage"))
)
"""The properties whose values stay as they were given, whatever they look like."""

_PLAIN = r"(?:[\w.~!$&'()*+,;=:-]|%[0-9A-Fa-f]{2})"
_SERVER = re.compile(rf"https?://(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::[0-9]+)?(?:/{_PLAIN}+)*")
_LINK = re.compile(rf"https?://[^?#]+{PATH}([0-9a-f-]{{36}})(#.*)?")


def server(base_iri: str) -> str:
    """The server's own address, without a slash at its end."""
    address = base_iri.rstrip("/").removesuffix(PATH.rstrip("/")).removesuffix("/api")
    if not _SERVER.fullmatch(address):
        raise UsageError(
            "--base-iri is the server's address, such as https://catalog.example.com, "
            "with no user, query or fragment."
        )
    return address


def to_link(iri: str, base_iri: str | None) -> str:
    if base_iri and iri.startswith(identity.SCHEME):
        return f"{base_iri}{PATH}{iri.removeprefix(identity.SCHEME)}"
    return iri


def from_link(iri: str) -> str:
    if PATH in iri and (match := _LINK.fullmatch(iri)) and identity.parse_id(match[1]):
        return f"{identity.SCHEME}{match[1]}{match[2] or ''}"
    return iri
