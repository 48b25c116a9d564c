"""What some files would take from the catalog, and which uses of it they would end."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kg.check.answers import Kind
from kg.check.narrowing import is_narrowed, spelt
from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model import identity, mappings, names
from kg.model.contracts.layouts import Layout
from kg.model.contracts.layouts import columns_in as columns_in
from kg.model.entities import ENDS, Entity
from kg.model.finder import Subject
from kg.model.structure import Document

Path = tuple[str, ...]
Columns = dict[Path, Document]

_ANNOTATIONS = ("description", "displayName", "tags", "deprecated", "deprecationNote", "extension")


def folded(path: Collection[str]) -> Path:
    return tuple(part.casefold() for part in path)


def is_whole_list(columns: Columns, stored: Columns) -> bool:
    """Whether a record seems to list all the columns that there are to be.

    A record that annotates says something about each column that it lists. One that defines
    lists some with no annotation, or gives a type for most of those that there are.
    """
    leaves = [each for each in columns.values() if not each.get("children")]
    is_bare = [not any(map(each.get, _ANNOTATIONS)) for each in leaves]
    typed = sum(len(path) == 1 and "dataType" in each for path, each in columns.items())
    return any(is_bare) or 2 * typed > sum(len(path) == 1 for path in stored)


@dataclass(frozen=True, slots=True)
class Loss:
    subject: Subject
    change: Kind
    details: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Revision:
    """An asset as its source told it before the change, and tells it now."""

    entity: Entity
    before: Layout
    after: Layout
    cure: str
    """For what `after` no longer tells."""
    decides: bool = False
    """Whether `after` will say which columns there are, whatever others have added."""


@dataclass(frozen=True, slots=True)
class Terms:
    """A contract with its asset. One that is new has no id."""

    id: str | None
    name: str
    asset: Entity
    document: Document


@dataclass(frozen=True)
class Use:
    """The columns that an edge reads. `None` may be any."""

    paths: frozenset[Path] | None

    @classmethod
    def of(cls, start: Entity, details: Document) -> "Use":
        if not mappings.is_complete(details):
            return cls(None)
        written = [folded(names.split(column)) for column in mappings.upstream_columns(details)]
        # A column may be written with its asset's name before it, and that may be a former one.
        length = len(names.split(start.full_name))
        return cls(frozenset(filter(None, (p for w in written for p in (w, w[length:])))))

    @classmethod
    def stored(cls, edge: Entity) -> "Use":
        details = edge.document.get("lineageDetails", {})
        if not mappings.is_complete(details):
            return cls(None)
        return cls(
            frozenset(folded(identity.path_of(iri)) for iri in mappings.upstream_columns(details))
        )

    def names(self, path: Collection[str]) -> bool:
        """Whether it is known to read a column."""
        return self.paths is not None and self.reads(path)

    def reads(self, path: Collection[str]) -> bool:
        """What reads a struct reads its fields, and the reverse."""
        if self.paths is None:
            return True
        wanted = folded(path)
        return wanted in self._holders or any(wanted[:n] in self.paths for n in range(len(wanted)))

    @cached_property
    def _holders(self) -> set[Path]:
        """The columns that are read, and those that hold one."""
        return {each[:n] for each in self.paths or () for n in range(len(each) + 1)}


ANY = Use(None)


@dataclass(frozen=True, slots=True)
class Reader:
    """An asset that, after the change, reads another. One that is new has no entity."""

    entity: Entity | None
    name: str
    use: Use
    kind: str = "new asset"
    """What the report calls one that has no entity."""


@dataclass(slots=True)
class Proposal:
    ledger: Ledger
    losses: list[Loss] = field(default_factory=list)
    revisions: list[Revision] = field(default_factory=list)
    terms: list[Terms] = field(default_factory=list)
    """The contracts that are among the files."""
    uses: dict[str, Use] = field(default_factory=dict)
    """By the id of each edge that the change states."""
    unstated: set[str] = field(default_factory=set)
    """The ids of the edges that end, unless they are among the `uses`."""
    readers: dict[str, list[Reader]] = field(default_factory=lambda: defaultdict(list))
    """By the id of what they read."""
    refs: set[str] = field(default_factory=set)
    """The ids of the edges that follow a table when it is renamed, as a dbt `ref` does."""
    foreign_keys: dict[str, list[Subject]] = field(default_factory=dict)
    """The columns that a table will refer to, by its id, if the change decides that."""
    possible_losses: list[tuple[Loss, Finding]] = field(default_factory=list)
    """What could not be ruled out. Each is listed as not checked if it has dependants."""
    unchecked: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    """About what the change touches."""
    unrelated_warnings: list[Finding] = field(default_factory=list)

    def compare(
        self, entity: Entity, old: Columns, new: Columns, *why: str, roughly: bool = False
    ) -> None:
        """A name in another letter case is the same column. `why` explains each that is dropped."""
        kept = {folded(path): column for path, column in new.items()}
        existing = {folded(path): path for path in columns_in(entity, entity.document)}
        for path, before in old.items():
            after = new.get(path, kept.get(folded(path)))
            is_first_loss = len(path) == 1 or folded(path[:-1]) in kept
            if folded(path) not in existing or not is_first_loss:
                continue
            subject = Subject(entity, existing[folded(path)])
            if after is None:
                self.losses.append(Loss(subject, "dropped", why))
            elif is_narrowed(before, after, roughly=roughly):
                told = f"Its type goes from {spelt(before)} to {spelt(after)}."
                self.losses.append(Loss(subject, "narrowed", (told,)))

    def link(
        self, start: Entity, end: Entity | None, name: str, details: Document, *, is_changed: bool
    ) -> Use:
        """Warns of a new use of what is deprecated. An `end` that is new has only its `name`."""
        edge = self.ledger.entity(identity.edge_id(start.id, end.id)) if end else None
        earlier = None if edge is None or edge.deleted else Use.stored(edge)
        use = Use.of(start, details)
        if is_changed or use.paths is not None or earlier is None:
            self.readers[start.id].append(Reader(end, name, use))
        for path, part in {(): start.document, **columns_in(start, start.document)}.items():
            if path:
                is_new = use.names(path) and not (earlier and earlier.reads(path))
            else:
                is_new = earlier is None
            if is_new and part.get("deprecated"):
                note = f" {part['deprecationNote']}" if "deprecationNote" in part else ""
                told = f"it would depend on {Subject(start, path).full_name}, which is deprecated."
                self.warnings.append(Finding(told + note, entity=name))
        return use

    def decide(self, start: Entity, end: Entity, use: Use) -> None:
        """Two statements of one edge add up."""
        edge_id = identity.edge_id(start.id, end.id)
        if other := self.uses.get(edge_id):
            both = None if other.paths is None or use.paths is None else other.paths | use.paths
            use = Use(both)
        self.uses[edge_id] = use

    def stated_by(self, source: str) -> Iterator[Entity]:
        """The live entities and edges that a source lists, and does not just name."""
        for entity_id in dict.fromkeys(each for each, _ in self.ledger.stated_by(source)):
            entity = self.ledger.entity(entity_id)
            if entity and not entity.deleted and source in self.listers(entity_id):
                yield entity

    def listers(self, entity_id: str) -> set[str]:
        said = self.ledger.statements(entity_id)
        return {each.source for each in said if each.lists and not each.is_stand_in}


def ends_of(edge: Entity) -> list[str]:
    return [identity.id_of(edge.document[end]) for end in ENDS]
