"""Resolves the values of filters. One that names nothing is an error, not an empty result."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kg.errors import AmbiguousError, UsageError
from kg.model import identity, names
from kg.model.entities import ENDS, Entity, Lookup
from kg.model.finder import Ref, Subject, find, whole
from kg.model.references import Directory

Kind = Literal["tag", "owner", "team", "domain", "service", "schema", "within"]

_TYPES: dict[Kind, Collection[str]] = {
    "tag": ("tag", "glossaryTerm", "classification", "glossary"),
    "owner": ("team", "user"),
    "team": ("team",),
    "domain": ("domain",),
    "schema": ("databaseSchema",),
}


@dataclass(frozen=True, slots=True)
class Selection:
    """Which entities a listing returns."""

    type: str
    within: str | None = None
    """The full name of an entity that contains them."""
    deleted: bool | None = False
    """`None` selects both live and deleted entities."""
    having: str | None = None
    """A field's name or a text value. Entities that have it at no depth are skipped unread."""


@dataclass(frozen=True, slots=True)
class ListScope:
    """Which entities a page's list has before it is filtered. Give one of the fields."""

    under: str = ""
    """The id of the container or the data product that has them directly."""
    outermost: Collection[str] = ()
    """The types whose entities it has, unless they are in a container."""
    project: str = ""
    """The name of the dbt project that defines them."""
    search: str = ""


Sort = Literal["name", "-name", "changed", "-changed"]
"""A list's order. A minus reverses it."""


class Position(NamedTuple):
    """A paging position among the names as they were at `sequence`, when the paging began."""

    sequence: int
    name: str
    id: str


def entity(
    directory: Directory,
    kind: Kind,
    ref: Ref,
    *,
    deleted: bool = False,
    finder: Callable[..., Subject] = find,
) -> Entity:
    """The entity that a filter names. A tag, a domain or `within` includes all that is under it.

    `finder` is `find`, or its counterpart for a past time.
    """
    types = types_of(directory, kind)
    found = whole(finder(directory, ref, types, deleted=deleted))
    if types is None:
        return found
    if found.type.name not in types:  # An id, or `type:name`, can be of any type.
        raise UsageError(f"The {found} is no {kind}. Name a {' or '.join(types)}.")
    if isinstance(ref, str) and ref.casefold() != found.full_name.casefold():
        # `pii` is the short name of `dbtTags.pii`, and may be meant for `PII` just as well.
        others = [e for e in directory.in_any_case(ref) if e.type.name in types and not e.deleted]
        if others:
            raise AmbiguousError(ref, sorted(each.typed_name for each in (found, *others)))
    return found


def types_of(directory: Directory, kind: Kind) -> Collection[str] | None:
    """The types that a filter can name. `None` is any."""
    return directory.model.services if kind == "service" else _TYPES.get(kind)


def containers(inner: Entity | None, lookup: Lookup) -> Iterator[str]:
    """The ids of an entity and of its containers. An edge has those of both its ends."""
    if inner and inner.is_edge:
        for end in ENDS:
            yield from containers(lookup(identity.id_of(inner.document[end])), lookup)
    elif inner:
        yield inner.id
        yield from containers(lookup(inner.parent_id) if inner.parent_id else None, lookup)


def dependant_type(directory: Directory, given: str) -> str:
    """A type that impact can be filtered by: `column`, or a type of asset."""
    return choice("type", given, ("column", *sorted(directory.model.expand_targets(("asset",)))))


def choice(noun: str, given: str, known: Collection[str]) -> str:
    """The word in `known` that equals `given`, ignoring letter case."""
    if found := next((each for each in known if each.casefold() == given.casefold()), None):
        return found
    cure = names.did_you_mean(given, known) or f" Use one of: {', '.join(known)}."
    raise UsageError(f"Unknown {noun} {given!r}.{cure}")
