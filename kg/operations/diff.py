"""What differs between the catalog of one time and that of a later one."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Annotated, Literal, get_args

from msgspec import field

from kg.errors import NotFoundError, UsageError
from kg.ledger.ledger import Ledger
from kg.ledger.past import PastLedger
from kg.model import filters
from kg.model.entities import Entity, Lookup
from kg.model.history import Difference, differences
from kg.model.presentation import full_names, present
from kg.model.times import Moment, iso, parse_time
from kg.operations.base import Read, operation
from kg.operations.fields import Doc, Ref, Types
from kg.operations.view import View, find_in
from kg.results import JsonStruct

Kind = Literal["added", "removed", "renamed", "changed"]


class DiffEntry(JsonStruct, frozen=True, omit_defaults=True):
    """An entity has a full name, and an edge those of its two ends."""

    kind: Kind
    type: str = field(name="entityType")
    id: str
    changes: list[Difference]
    full_name: str | None = field(default=None, name="fullyQualifiedName")
    upstream: str | None = field(default=None, name="from")
    downstream: str | None = field(default=None, name="to")
    former_name: str | None = None

    @property
    def names(self) -> list[str]:
        return [*filter(None, (self.full_name, self.upstream, self.downstream))]


class Diff(JsonStruct, frozen=True):
    start: int = field(name="from")
    end: int = field(name="to")
    entries: list[DiffEntry]
    """Every difference: entities by type and name, and then edges."""
    erased: int
    """How many entities and edges, in the whole catalog, were hard-deleted since the start."""
    counts: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        found = Counter(entry.kind for entry in self.entries)
        self._derive("counts", {kind: found[kind] for kind in get_args(Kind)})


@operation("diff", http="GET /diff", role="reader", pool="past")
class GetDiff(Read[Diff], frozen=True):
    """All that was added, removed, renamed and changed between two times."""

    start: Annotated[Moment, Doc("The earlier date, time or age.", name="from")]
    end: Annotated[Moment, Doc("The later one.", name="to")] = "now"
    types: Types = ()
    within: Annotated[Ref | None, Doc("Only what is in this service or container.")] = None

    def run(self, view: View) -> Diff:
        return _diff(view.store.ledger, self.start, self.end, self.types, self.within)


def _diff(
    ledger: Ledger, start: Moment, end: Moment, types: Sequence[str], within: Ref | None
) -> Diff:
    first, last = parse_time(start), parse_time(end)
    if first > last:
        raise UsageError(f"{iso(first)} is later than {iso(last)}. Give the earlier time first.")
    with ledger.as_of(first, may_be_empty=True) as old, ledger.as_of(last) as new:
        known = {**new.model.types, **old.model.types, **new.present.model.types}
        wanted = {filters.choice("type", name, known) for name in types}
        holder = None if within is None else _holder(within, old, new)
        before, after = lru_cache(4096)(old.entity), lru_cache(4096)(new.entity)
        found = []
        for entity_id in {row.id for row in ledger.log.rows(old.sequence, new.sequence)}:
            was, now = _live(before(entity_id)), _live(after(entity_id))
            if (entity := now or was) is None or (wanted and entity.type.name not in wanted):
                continue
            places = chain(filters.containers(was, before), filters.containers(now, after))
            if holder and holder not in places:
                continue
            if entry := _entry(was, now, before, after):
                found.append(((entity.is_edge, entity.type.rank, entry.names, entry.kind), entry))
        found.sort(key=lambda each: each[0])
        return Diff(first, last, [entry for _, entry in found], len(old.erased))


def _live(entity: Entity | None) -> Entity | None:
    return None if entity is None or entity.deleted else entity


def _holder(ref: Ref, old: PastLedger, new: PastLedger) -> str:
    try:
        return filters.entity(new, "within", ref, deleted=True, finder=find_in).id
    except NotFoundError as error:
        try:
            return filters.entity(old, "within", ref, deleted=True).id
        except NotFoundError:
            raise error from None


def _entry(
    was: Entity | None, now: Entity | None, before: Lookup, after: Lookup
) -> DiffEntry | None:
    def lookup(entity_id: str) -> Entity | None:
        """Both sides go by the same names, or a rename would change all that refers to it."""
        return _live(after(entity_id)) or before(entity_id) or after(entity_id)

    entity = now or was
    assert entity is not None
    names = full_names(entity, lookup)
    entry = DiffEntry("changed", entity.type.name, entity.id, [], names[0])
    if len(names) > 1:
        entry = entry.replace(full_name=None, upstream=names[0], downstream=names[1])
    if was is None or now is None:
        return entry.replace(kind="added" if now else "removed")
    changes = differences(now.type.structure, present(was, lookup), present(now, lookup))
    if was.full_name != now.full_name:
        return entry.replace(kind="renamed", changes=changes, former_name=was.full_name)
    return entry.replace(changes=changes) if changes else None
