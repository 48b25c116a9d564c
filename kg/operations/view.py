"""The catalog as a read sees it: the present, or the past."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, TypeVar

from kg.errors import NotFoundError, UsageError, Warn
from kg.graph import links
from kg.ledger.ledger import Ledger
from kg.ledger.past import PastLedger
from kg.model import finder
from kg.model.actors import Actor
from kg.model.entities import ENDS, Entity
from kg.model.filters import Position, Selection
from kg.model.finder import Ref, Subject
from kg.model.model import Model
from kg.model.sparql import MAX_QUERY_CHARACTERS, QueryLimits, ResultFile
from kg.model.statements import Statement
from kg.model.times import Moment, iso, parse_time
from kg.model.types import LINEAGE
from kg.runtime.store import Store
from kg.search.hits import SearchResult

if TYPE_CHECKING:
    import pyoxigraph

    from kg.registry.subjects import Subjects

_T = TypeVar("_T")


class View:
    """Reads in a row share one snapshot of the ledger, which the first of them opens.

    A projection cannot be used inside a snapshot, so `walk`, `search` and `sparql` end it.
    """

    def __init__(
        self, store: Store, actor: Actor, warn: Warn, as_of: Moment | None, *, snapshot: bool = True
    ) -> None:
        self.actor = actor
        self.warn = warn
        self.time = None if as_of is None else parse_time(as_of)
        """`None` in the present."""
        self._store = store
        self._takes_snapshot, self._snapshot = snapshot, ExitStack()
        self._directory: Ledger | PastLedger | None = None

    def close(self) -> None:
        self._directory = None
        self._snapshot.close()

    @property
    def directory(self) -> Ledger | PastLedger:
        """The entities of the view's time, for the functions of `kg.model` that look names up."""
        if self._directory is None:
            ledger = self._store.ledger
            if self.time is None:
                if self._takes_snapshot:
                    self._snapshot.enter_context(ledger.snapshot())
                self._directory = ledger
            else:
                self._directory = self._snapshot.enter_context(ledger.as_of(self.time))
        return self._directory

    @property
    def ledger(self) -> Ledger:
        """For operations that read what keeps no history. `api` uses the methods below."""
        if isinstance(directory := self.directory, PastLedger):
            raise UsageError("This cannot be read as of a time. Ask for today's.")
        return directory

    @property
    def present(self) -> Ledger:
        """Today's ledger, for tables that have times of their own, such as those of runs."""
        directory = self.directory
        return directory.present if isinstance(directory, PastLedger) else directory

    @property
    def store(self) -> Store:
        """For operations that take snapshots of their own. Ends the view's snapshot."""
        self.close()
        return self._store

    @property
    def model(self) -> Model:
        return self._store.ledger.model if self.time is None else self.directory.model

    @property
    def sequence(self) -> int:
        """The number of the last change in the log."""
        return self.ledger.head

    def find(
        self, ref: Ref, types: Collection[str] | None = None, *, deleted: bool = False
    ) -> Subject:
        """The one entity or column that a reference means."""
        return find_in(self.directory, ref, types, deleted=deleted)

    def find_entity(
        self, ref: Ref, types: Collection[str] | None = None, *, deleted: bool = False
    ) -> Entity:
        """As `find`, but a reference to a column is an error."""
        return finder.whole(self.find(ref, types, deleted=deleted))

    def entity(self, entity_id: str) -> Entity | None:
        return self.directory.entity(entity_id)

    def named(self, full_name: str) -> list[Entity]:
        return self.ledger.named(full_name)

    def users_at(self, address: str) -> list[Entity]:
        return self.ledger.users_at(address)

    def ending_like(self, name: str) -> list[Entity]:
        return self.ledger.ending_like(name)

    def is_merged(self, entity_id: str) -> bool:
        """Whether the entity has been merged into another."""
        return self.ledger.identities.survivor(entity_id) != entity_id

    def id_at(self, sequence: int) -> str:
        """The id that the ledger had when it made this change."""
        return self.ledger.id_at(sequence)

    def labels(self, ids: Sequence[str]) -> list[tuple[str, str, str]]:
        return self.directory.labels(ids)

    def children(self, parent_id: str) -> list[Entity]:
        return self.ledger.children(parent_id)

    def contents(
        self, parent_id: str, types: Collection[str], offset: int, limit: int
    ) -> tuple[int, list[Entity]]:
        """How many live children of these types there are, and one page of them by name."""
        return self.ledger.listing.inside(parent_id, types, offset, limit)

    def has_subject(self, name: str) -> bool:
        """Whether the registry has a version of this subject, even a deleted one."""
        return bool(self.ledger.schemas.versions(name))

    def referrers(self, target_id: str, *, fields_only: bool = False) -> list[str]:
        return self.ledger.referrers(target_id, fields_only=fields_only)

    def statements(self, entity_id: str) -> list[Statement]:
        return self.ledger.statements(entity_id)

    def versions(self, entity_id: str) -> list[Entity]:
        return self.ledger.versions(entity_id)

    def version(self, entity_id: str, number: int) -> Entity | None:
        """Any version that is kept, whatever the view's time."""
        return self._store.ledger.version(entity_id, number)

    def revealed(self, entity: Entity, *, hides_locked: bool = False) -> Entity:
        """The entity with its secrets decrypted. Show it to admins alone."""
        return self.ledger.encryption.revealed(entity, self.warn, hides_locked=hides_locked)

    def count(self, selection: Selection) -> int:
        return self.ledger.listing.count(selection)

    def every(
        self, selection: Selection, beyond: str | None = None, *, backwards: bool = False
    ) -> Iterator[Entity]:
        """The selected entities by full name. Read them before the view ends."""
        return self.ledger.listing.every(selection, beyond, backwards=backwards)

    def page(
        self, selection: Selection, start: Position | None, limit: int, *, backwards: bool = False
    ) -> list[tuple[Position, Entity]]:
        """The entities next beyond `start`, in an order that writes between pages leave alone."""
        start = start or Position(self.ledger.head, "", "")
        return self.ledger.listing.page(selection, start, limit, backwards=backwards)

    @property
    def high_water_mark(self) -> int:
        """The number of the last acknowledged change. A snapshot may be older."""
        return self._store.ledger.high_water_mark.sequence

    def sequence_before(self, time: int) -> int:
        return min(self.ledger.log.last_before(time), self.high_water_mark)

    def changed_ids(self, after: int, until: int) -> Collection[str]:
        return self.ledger.log.changed_ids(after, until)

    @property
    def subjects(self) -> "Subjects":
        """The schema registry's subjects."""
        from kg.registry.subjects import Subjects

        return Subjects(self.ledger.schemas)

    def walk(
        self, ref: Ref, walk: Callable[["pyoxigraph.Store", Ledger | PastLedger, Subject], _T]
    ) -> _T:
        """Calls `walk` with the graph, the entities, and the subject that `ref` means."""
        self.close()
        if self.time is None:
            return self._store.walk(ref, lambda graph, root: walk(graph, self._store.ledger, root))
        with self._store.past.at(self.time) as (past, graph):
            return walk(graph.store, past, find_in(past, ref))

    def search(
        self,
        text: str,
        limit: int,
        offset: int,
        filters: Sequence[str] = (),
        *,
        facets: bool = False,
    ) -> SearchResult:
        from kg.search.ranking import search

        self.close()
        with self._store.search.reading() as index:
            searcher = index.searcher()
            return search(searcher, self.ledger, text, limit, offset, filters, with_facets=facets)

    def edges_of(self, entity: Entity) -> list[Entity]:
        """The edges that start or end at an entity."""
        found = self.directory.referring(entity.id, [LINEAGE], fields_only=False)
        return [edge for edge in found if entity.iri in map(edge.document.get, ENDS)]

    def sparql(
        self, query: str, limits: QueryLimits, solutions_as: str, graphs_as: str
    ) -> ResultFile:
        """`solutions_as` and `graphs_as` are the media types for a SELECT and a CONSTRUCT."""
        namespace = None
        if len(query) <= MAX_QUERY_CHARACTERS:  # The sandbox refuses a longer one.
            query, namespace = links.resolved(query, self.directory)
        self.close()
        if self.time is None:
            return self._store.sandbox.run(query, limits, solutions_as, graphs_as, namespace)
        with self._store.past.at(self.time) as (past, graph):
            then = (graph, past.model)
            return self._store.sandbox.run(query, limits, solutions_as, graphs_as, namespace, then)


def find_in(
    directory: Ledger | PastLedger,
    ref: Ref,
    types: Collection[str] | None = None,
    *,
    deleted: bool = False,
) -> Subject:
    """In the past, a reference is read by the names of that time, or else by today's."""
    if not isinstance(directory, PastLedger):
        return finder.find(directory, ref, types, deleted=deleted)
    past, when = directory, f"as of {iso(directory.time)}"
    with suppress(NotFoundError):
        return finder.find(past, ref, types, deleted=deleted)
    try:
        found = finder.find(past, ref, types, deleted=True)
    except NotFoundError as error:
        try:
            today = finder.find(past.present, ref, types, deleted=True)
        except NotFoundError:
            raise NotFoundError(f"As of {iso(past.time)}: {error}") from None
        try:
            found = finder.find(past, today.iri, deleted=True)
        except NotFoundError:
            raise _missing(today, f"did not exist {when}") from None
    if found.entity.deleted and not deleted:
        raise _missing(found, f"was deleted {when}")
    return found


def _missing(subject: Subject, cause: str) -> NotFoundError:
    name = subject.full_name if subject.path else f"The {subject.entity}"
    cure = f"For its times, run: history {subject.entity.typed_name}"
    return NotFoundError(f"{name} {cause}. {cure}")
