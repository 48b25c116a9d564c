"""Reads of entities: one, its versions, search, change events, and the sources behind them."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated

from msgspec import structs

from kg.errors import DeniedError, UsageError
from kg.ledger.sources import SourceStatus
from kg.model import presentation
from kg.model.events import EventFilter, EventPage
from kg.model.foreign.names import CrawledNames, LocationAlias
from kg.model.history import Version, history
from kg.model.presentation import present_subject, values_of
from kg.model.structure import Document, Kind
from kg.operations.base import Read, operation
from kg.operations.fields import AsOf, Doc, Kinds, Ref, Types, Within
from kg.operations.health import health_of, known_statuses
from kg.operations.runs import pipeline_status
from kg.operations.view import View
from kg.runtime import feed
from kg.search.hits import SearchResult


@operation("get", http="GET /entity", role="reader")
class Get(Read[Document], frozen=True):
    """An entity or a column."""

    ref: Ref
    deleted: Annotated[bool, Doc("Find it even if it is deleted.")] = False
    secrets: Annotated[bool, Doc("Include connection settings and sample data.")] = False
    as_of: AsOf = None

    def run(self, view: View) -> Document:
        if self.secrets and not view.actor.is_admin:
            raise DeniedError("Reading secrets needs the role admin.")
        if self.secrets and view.time is not None:  # An old sample may hold what is masked today.
            raise UsageError("Secrets and samples are not shown as of a time. Ask for today's.")
        subject = view.find(self.ref, deleted=self.deleted)
        if self.secrets:
            revealed = view.ledger.encryption.revealed(subject.entity, view.warn)
            subject = replace(subject, entity=revealed)
        document = present_subject(subject, view.directory.entity, secrets=self.secrets)
        if subject.path or view.time is not None:
            return document
        entity = subject.entity
        if entity.type.has_named_parts:
            statements = {each.key: each for each in view.statements(entity.id)}
            document |= presentation.present_missing_edits(entity, statements, view.entity)
        if self.secrets:
            document |= values_of(entity, view.statements(entity.id), view.entity)
        if entity.type.name == "pipeline":
            document |= pipeline_status(view, entity)
        field = entity.type.structure.fields.get("health")  # A user's type may have its own.
        if field and field.kind is Kind.MANAGED and (health := health_of(view, entity)):
            document["health"] = health.as_json()
        return document


@operation("history", http="GET /history", role="reader")
class GetHistory(Read[list[Version]], frozen=True):
    """An entity's versions, newest first, each with its `changes`."""

    ref: Ref
    newest: int | None = None

    def run(self, view: View) -> list[Version]:
        entity, ledger = view.find_entity(self.ref, deleted=True), view.ledger
        ids = (entity.id, *ledger.identities.merged_into(entity.id))
        # Read two more: one gives the last its changes, and a merged entity's first is no version.
        end = None if self.newest is None else self.newest + 2
        versions = [view.versions(each)[:end] for each in ids]
        return history(versions, lru_cache(view.entity), ledger.log.oldest_kind)[: self.newest]


@operation("search", http="GET /search", role="reader", pool="projected")
class Search(Read[SearchResult], frozen=True):
    """The entities that match, the best first, with facets."""

    text: Annotated[str, Doc("Words, and filters such as type:table.", name="q")] = ""
    limit: Annotated[int, Doc("How many hits to list.")] = 20
    offset: Annotated[int, Doc("How many hits to skip.")] = 0
    filters: Annotated[
        tuple[str, ...],
        Doc("A facet's value, such as kind:view. Of one facet's, any may match.", name="filter"),
    ] = ()
    health: Annotated[bool, Doc("Also say whether each hit is healthy.")] = False
    facets: Annotated[bool, Doc("Count the facets. A search is quicker without.")] = True

    def run(self, view: View) -> SearchResult:
        found = view.search(self.text, self.limit, self.offset, self.filters, facets=self.facets)
        if not self.health:
            return found
        statuses = known_statuses(view, [hit.id for hit in found.hits])
        return found.replace(hits=[hit.replace(health=statuses.get(hit.id)) for hit in found.hits])


@operation("events", http="GET /events", role="reader")
class ListEvents(Read[EventPage], frozen=True):
    """The changes after a cursor, oldest first."""

    after: Annotated[int, Doc("The cursor of the page before.")] = 0
    limit: Annotated[int, Doc("How many events to list.")] = 100
    types: Types = ()
    kinds: Kinds = ()
    within: Within = None
    within_id: str | None = None

    def run(self, view: View) -> EventPage:
        ledger = view.store.ledger
        return feed.read(ledger, self.after, self.limit, self._filter.resolved(ledger))

    def pinned(self, view: View) -> "ListEvents":
        """A copy with `within` resolved, so that a stream goes on if that entity is renamed."""
        found = self._filter.resolved(view.ledger)
        return structs.replace(self, within=found.within, within_id=found.within_id)

    def head(self, view: View) -> tuple[int, bool]:
        """The cursor of a stream that starts now, and whether its events are those of the log."""
        wanted = self._filter.resolved(view.ledger)
        return feed.head(view.ledger, wanted), not wanted.of_proposals

    @property
    def _filter(self) -> EventFilter:
        return EventFilter(self.types, self.kinds, self.within, self.within_id)


@operation("sources", http="GET /sources", role="reader")
class ListSources(Read[list[SourceStatus]], frozen=True):
    """Each source's last success and errors."""

    def run(self, view: View) -> list[SourceStatus]:
        return view.ledger.sources.all()


@operation("crawled", http="GET /crawled", role="reader")
class GetCrawled(Read[CrawledNames], frozen=True):
    """The locations, topics and subjects that a crawl's source has, for its next crawl."""

    source: Annotated[str, Doc("The source's name.")]

    def run(self, view: View) -> CrawledNames:
        return view.ledger.identities.crawled(self.source)


@operation("aliases", http="GET /aliases", role="reader")
class ListAliases(Read[list[LocationAlias]], frozen=True):
    """The service of each tool's location."""

    def run(self, view: View) -> list[LocationAlias]:
        return [*map(LocationAlias.of, view.ledger.identities.bindings())]
