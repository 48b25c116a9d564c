"""An entity's history: its versions, their differences, and which source stated each value."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from kg.model import names, samples
from kg.model.documents import Route, fitting, flatten
from kg.model.entities import Change, ChangeKind, Entity, Lookup
from kg.model.presentation import present
from kg.model.statements import DELETION, MISSING, NOTES, Statement
from kg.model.structure import Document, Kind, Structure
from kg.results import JsonDict, JsonStruct

CHECKSUM = ("dataModel", "checksum")
"""dbt's digest of a model's SQL, which tells a reader nothing."""
_BOOKKEEPING = {"version", "updatedAt", "updatedBy"}


class Difference(JsonStruct, frozen=True):
    """One field's change. A side where the field is absent holds `None`."""

    field: str
    """The field's name, as in `columns.email.tags`."""
    old: Any
    new: Any

    @classmethod
    def of(cls, route: Route, old: Any, new: Any) -> "Difference":
        return cls(names.join(route), old, new)

    @property
    def route(self) -> Route:
        return tuple(names.split(self.field))


def differences(structure: Structure, before: Document, after: Document) -> list[Difference]:
    """The changes between two presented documents.

    A column that was added or removed counts as one change, to the list of columns.
    """
    old, new = dict(flatten(structure, before)), dict(flatten(structure, after))
    one_sided = {
        route[:-1] for route in old.keys() ^ new.keys() if route[-1] == "fullyQualifiedName"
    }
    return [
        Difference.of(route, old.get(route), new.get(route))
        for route in old | new
        if old.get(route) != new.get(route)
        and route[0] not in _BOOKKEEPING
        and not (len(route) > 1 and route[-1] == "fullyQualifiedName")
        and not any(route[:length] in one_sided for length in range(2, len(route)))
    ]


class Version(JsonDict):
    """An entity as one change left it, with the kind of that change and what it changed."""

    @classmethod
    def of(
        cls, document: Document, kind: ChangeKind, changes: list[Difference], earlier_expired: bool
    ) -> "Version":
        own = {"change": kind.value, "changes": [each.as_json() for each in changes]}
        return cls(document | own | ({"earlierExpired": True} if earlier_expired else {}))

    @property
    def document(self) -> Document:
        return {k: v for k, v in self.items() if k not in ("change", "changes", "earlierExpired")}

    @property
    def kind(self) -> ChangeKind:
        return ChangeKind(self["change"])

    @property
    def changes(self) -> list[Difference]:
        return [Difference(**each) for each in self["changes"]]

    @property
    def earlier_expired(self) -> bool:
        """Whether the versions before it have expired, so that its `changes` are not known."""
        return "earlierExpired" in self


def history(
    lines: list[list[Entity]], lookup: Lookup, oldest_kind: Callable[[str], ChangeKind]
) -> list[Version]:
    """The versions of an entity and of those merged into it, newest first.

    `lines` has the entity's own versions, then those of each merged entity, each newest first.
    References show the names that they have today.
    """
    own, *merged = lines
    # The last version of a merged entity only marks its place, unless the others have expired.
    lines = [own, *(each[1:] or each for each in merged)]
    versions = [v for line in lines if line for v in _steps(line, lookup, oldest_kind(line[0].id))]
    return sorted(versions, key=lambda version: -version["updatedAt"])


def _steps(versions: list[Entity], lookup: Lookup, oldest_kind: ChangeKind) -> list[Version]:
    result: list[Version] = []
    before: Entity | None = None
    earlier: Document = {}
    for entity in reversed(versions):
        document = present(entity, lookup)
        changes = differences(entity.type.structure, earlier, document) if before else []
        kind = Change(before, entity).kind if before else oldest_kind
        result.append(Version.of(document, kind, changes, not before and entity.version > 1))
        before, earlier = entity, document
    return result[::-1]


@dataclass(frozen=True, slots=True)
class StatedValue:
    """One source's value for one field."""

    route: Route
    source: str
    value: Any
    is_overruled: bool

    @property
    def is_removal(self) -> bool:
        """Whether it lists the members that the source takes out of a field."""
        return self.route[-1].startswith("-")


class ValueDate(NamedTuple):
    """When a stated value came into force or, if it is overruled, when it went out of force."""

    time: int
    is_exact: bool
    """If not, the value was already in force at that time, in the oldest version looked at."""


def source_roles(statements: Iterable[Statement]) -> dict[str, list[str]]:
    """For each source, what it does to the entity, such as "lists it"."""
    found: dict[str, list[str]] = {}
    for source, role in dict.fromkeys((each.source, _role(each)) for each in statements):
        found.setdefault(source, []).append(role)
    return found


def _role(statement: Statement) -> str:
    if statement.part == MISSING:
        return "no longer sees it"
    if statement.retired:
        return "no longer lists it"
    if statement.part == DELETION:
        return "deleted it"
    if statement.is_amendment or (statement.annotates and not statement.is_stand_in):
        return "adds to it"
    return "only names it" if statement.is_stand_in else "lists it"


def stated_values(entity: Entity, statements: Iterable[Statement]) -> list[StatedValue]:
    """What each source states, by field, with the columns' fields last. Secrets are left out."""
    found = [*_stated_values(entity, statements)]
    known = entity.type.structure.fields
    fields = {name: n for n, name in enumerate(known)}
    open_fields = {name for name, field in known.items() if field.kind is Kind.JSON}
    holders = {route: n for n, route in enumerate(dict.fromkeys(v.route[:-1] for v in found))}

    def place(value: StatedValue) -> tuple[object, ...]:
        route = value.route
        field, name = fields.get(route[0].lstrip("-="), len(fields)), route[-1].lstrip("-=")
        is_own_key = len(route) == 2 and route[0] in open_fields
        return len(route) > 2, is_own_key, field, holders[route[:-1]], name, value.is_overruled

    return sorted(found, key=place)


def _stated_values(entity: Entity, statements: Iterable[Statement]) -> Iterator[StatedValue]:
    structure = entity.type.structure
    secret = (name for name, field in structure.fields.items() if field.secret)
    hidden = {samples.FIELD, samples.TOOL_DATA, "placeholder", *secret}
    in_force = dict(flatten(structure, entity.document))
    lists = {route[:-2] for route in in_force if route[-1] == "name"}
    for statement in (each for each in statements if each.part not in (DELETION, *NOTES)):
        body = {name: held for name, held in statement.body.items() if name not in hidden}
        for route, value in flatten(structure, body):
            # A column's name is already in its route. A list of names counts only if it was
            # observed.
            is_path = route[-1] == "name" or (statement.observed is None and route in lists)
            if not (is_path or route == CHECKSUM):
                is_overruled = _is_overruled(route, value, in_force)
                yield StatedValue(route, statement.source, value, is_overruled)


def value_dates(
    values: Sequence[StatedValue], versions: Sequence[Entity]
) -> list[ValueDate | None]:
    """For each value, its last step into or out of force in these versions, given newest first.

    A removal has none, and nor has a value that was never in force.
    """
    found: list[ValueDate | None] = [None] * len(values)
    open_ = {n: each for n, each in enumerate(values) if not each.is_removal}
    for later, earlier in pairwise(versions):
        held = dict(flatten(earlier.type.structure, _fitted(earlier))) if open_ else {}
        for n, each in [*open_.items()]:
            if _is_overruled(each.route, each.value, held) != each.is_overruled:
                found[n] = ValueDate(later.updated_at, is_exact=True)
                del open_[n]
    oldest = versions[-1]
    for n in (n for n, each in open_.items() if not each.is_overruled):
        found[n] = ValueDate(oldest.updated_at, is_exact=oldest.version == 1)
    return found


def _fitted(version: Entity) -> Document:
    kind = version.type
    return fitting(kind.structure, version.document) if kind.is_added else version.document


def _is_overruled(route: Route, value: Any, in_force: dict[Route, Any]) -> bool:
    """Tags and owners are combined, so a list is overruled only if it has lost a member."""
    held = in_force.get(route)
    if route[-1].startswith("-"):
        return False
    if isinstance(value, list):
        kept = {_key(each) for each in held or ()} if isinstance(held or [], list) else set()
        return not kept.issuperset(map(_key, value))
    return bool(value != held)


def _key(member: Any) -> str:
    return str(member.get("tagFQN", sorted(member.items())) if isinstance(member, dict) else member)
