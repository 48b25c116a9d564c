"""The catalog in this process. `Catalog` says what each method does."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import astuple, replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, BinaryIO

from kg.check.report import CheckOptions, CheckReport
from kg.errors import UnavailableError, Warn, warn
from kg.formats.export.options import ExportOptions, ExportReport
from kg.governance.answers import Addition, PolicyReport
from kg.graph import lineage, verification
from kg.graph.results import Direction, Lineage, Verification
from kg.graph.whole_query import Filters
from kg.ledger.credentials import Token
from kg.ledger.definitions import Definition, Kind, Mode
from kg.ledger.sources import SourceStatus
from kg.ledger.subscribers import Webhook, Webhooks
from kg.model import sparql
from kg.model.actors import Actor, Role, local_admin
from kg.model.events import EventFilter, EventPage
from kg.model.files import Files
from kg.model.finder import Ref, find, find_entity
from kg.model.foreign.names import Crawled, LocationAlias
from kg.model.history import Version, history
from kg.model.presentation import present_missing_edits, present_subject, values_of
from kg.model.reports import IngestReport, ValidationReport
from kg.model.sparql import QueryLimits, QueryResult
from kg.model.structure import Document
from kg.model.times import Moment, iso, parse_time
from kg.operations import editing, ingestion, quality
from kg.operations.base import Session
from kg.operations.diff import Diff, GetDiff
from kg.operations.policies import AddModel, RemoveModel
from kg.operations.quality import QualityReport
from kg.past.reading import Past
from kg.runtime import feed
from kg.runtime.retention import Retention, RetentionReport, RetentionStatus
from kg.runtime.store import Store
from kg.search.hits import SearchResult
from kg.writing.requests import Edit, IngestOptions

if TYPE_CHECKING:
    from kg.formats.inputs import Given
    from kg.model.scenes import PictureOptions, Scene
    from kg.stewardship.steward import Steward


class LocalCatalog:
    """It is cheap to make, and many may share a store. With no actor, the user writes."""

    def __init__(self, store: Store, actor: Actor | None = None, warn: Warn = warn) -> None:
        self._store = store
        self._ledger = store.ledger
        self._actor = actor or local_admin()
        self._warn = warn
        self._run = Session(store, self._actor, warn).run

    @cached_property
    def steward(self) -> "Steward":
        from kg.stewardship.steward import Steward

        return Steward(self._store, self._actor, self._warn)

    def close(self) -> None:
        self._store.close()

    def catch_up(self) -> None:
        self._store.catch_up()

    def ingest(self, given: "Given", options: IngestOptions) -> IngestReport:
        return self._run(ingestion.Ingest(given, *astuple(options)))

    def validate(self, given: "Given", shapes: "Given") -> ValidationReport:
        return self._run(ingestion.Validate(given, shapes))

    def check(self, given: "Given", options: CheckOptions) -> CheckReport:
        from kg.check.breaks import check

        return check(self._store, given, options)

    def get(
        self, ref: Ref, *, deleted: bool = False, secrets: bool = False, as_of: Moment | None = None
    ) -> Document:
        if as_of is not None:
            return Past(self._store, as_of).get(ref, deleted=deleted, secrets=secrets)
        with self._ledger.snapshot():
            subject = find(self._ledger, ref, deleted=deleted)
            if secrets:
                revealed = self._ledger.encryption.revealed(subject.entity, self._warn)
                subject = replace(subject, entity=revealed)
            document = present_subject(subject, self._ledger.entity, secrets=secrets)
            if subject.entity.type.has_named_parts and not subject.path:
                said = {each.key: each for each in self._ledger.statements(subject.entity.id)}
                document |= present_missing_edits(subject.entity, said, self._ledger.entity)
            if secrets and not subject.path:
                statements = self._ledger.statements(subject.entity.id)
                document |= values_of(subject.entity, statements, self._ledger.entity)
            if subject.entity.type.name != "pipeline" or subject.path:
                return document
            from kg.formats.openlineage import status

            is_admin = self._actor.is_admin
            return document | status.of_pipeline(self._ledger, subject.entity, is_admin=is_admin)

    def history(self, ref: Ref, newest: int | None = None) -> list[Version]:
        with self._ledger.snapshot():
            entity = find_entity(self._ledger, ref, deleted=True)
            merged = self._ledger.identities.merged_into(entity.id)
            # One more gives the last its difference, and a merged entity's first is no version.
            end = None if newest is None else newest + 2
            every = [self._ledger.versions(each)[:end] for each in (entity.id, *merged)]
            found = history(every, lru_cache(self._ledger.entity), self._ledger.log.oldest_kind)
        return found[:newest]

    def diff(self, start: Moment, end: Moment, types: Sequence[str], within: Ref | None) -> Diff:
        return self._run(GetDiff(start, end, tuple(types), within))

    def tests(
        self, ref: Ref | None, *, failing: bool, results: int | None, limit: int
    ) -> QualityReport:
        return self._run(quality.ListTests(ref, failing, results, limit))

    def edit(self, ref: Ref, change: Edit) -> Document:
        return self._run(editing.Edit(ref, *astuple(change)))

    def rename(self, ref: Ref, name: str) -> Document:
        return self._run(editing.Rename(ref, name))

    def merge(self, ref: Ref, into: Ref) -> Document:
        return self._run(editing.Merge(ref, into))

    def alias(self, location: str, service: str) -> int:
        return self._run(editing.Bind(location, service))

    def aliases(self) -> list[LocationAlias]:
        return [*map(LocationAlias.of, self._ledger.identities.bindings())]

    def undelete(self, ref: Ref) -> Document:
        return self._run(editing.Undelete(ref))

    def delete(self, ref: Ref, *, hard: bool, recursive: bool) -> int:
        return self._run(editing.Delete(ref, hard, recursive))

    def purge(self) -> bool:
        with suppress(UnavailableError):  # The erasure stands, and the next opening tries again.
            self._store.purger.purge()
        return not (self._ledger.is_shared or self._store.purger.is_due)

    def lineage(
        self,
        ref: Ref,
        direction: Direction,
        depth: int | None,
        *,
        edges: bool = True,
        as_of: Moment | None = None,
    ) -> Lineage:
        if as_of is not None:
            return Past(self._store, as_of).lineage(ref, direction, depth, edges=edges)
        return self._store.walk(
            ref,
            lambda graph, root: lineage.lineage(
                graph, self._ledger, root, direction, depth, with_edges=edges
            ),
        )

    def scene(self, ref: Ref, viewpoint: "PictureOptions", as_of: Moment | None = None) -> "Scene":
        from kg.pictures.composition import compose

        if as_of is not None:
            return Past(self._store, as_of).scene(ref, viewpoint)
        return self._store.walk(
            ref, lambda graph, root: compose(graph, self._ledger, root, viewpoint)
        )

    def picture(
        self, ref: Ref, direction: Direction, depth: int | None, as_of: Moment | None
    ) -> str:
        from kg.model.scenes import PictureOptions
        from kg.pictures import svg

        time = None if as_of is None else iso(parse_time(as_of))
        return svg.as_file(
            self.scene(ref, PictureOptions(direction, depth, is_static=True), time), time
        )

    def impact(
        self,
        ref: Ref,
        depth: int | None,
        type_name: str | None,
        owner: Ref | None,
        tag: Ref | None,
        *,
        edges: bool,
        as_of: Moment | None = None,
    ) -> Lineage:
        if as_of is not None:
            return Past(self._store, as_of).impact(ref, depth, type_name, owner, tag, edges=edges)
        filters = Filters.of(self._ledger, type_name, owner, tag)
        return self._store.walk(
            ref,
            lambda graph, root: lineage.impact(
                graph, self._ledger, root, depth, filters, with_edges=edges, with_warnings=True
            ),
        )

    def sparql(self, query: str, limits: QueryLimits | None, as_of: Moment | None) -> QueryResult:
        formats = (sparql.SOLUTION_FORMATS[0], sparql.GRAPH_FORMATS[0])
        run = self._store.sandbox.run if as_of is None else Past(self._store, as_of).sparql
        answer = run(query, limits or QueryLimits(), *formats)
        with answer.content as content:
            return QueryResult.of(answer.media_type, content.read())

    def search(self, text: str, limit: int, offset: int) -> SearchResult:
        from kg.search.queries import search

        with self._store.search.reading() as index, self._ledger.snapshot():
            return search(index.searcher(), self._ledger, text, limit, offset)

    def events(self, after: int, limit: int, wanted: EventFilter) -> EventPage:
        return feed.read(self._ledger, after, limit, wanted.resolved(self._ledger))

    def export(self, open_output: Callable[[], BinaryIO], options: ExportOptions) -> ExportReport:
        from kg.formats.export.exporter import export

        if options.as_of is not None:
            return Past(self._store, options.as_of).export(open_output, options)
        related = None
        if options.lineage is not None:
            answer = self.lineage(options.lineage, "both", None, edges=False)
            related = {asset.id.partition("#")[0] for asset in (answer.root, *answer.nodes)}
        with self._ledger.snapshot():
            return export(self._ledger, options, related, open_output, self._store.progress)

    def sources(self) -> list[SourceStatus]:
        return self._ledger.sources.all()

    def crawled(self, source: str) -> Crawled:
        return self._ledger.identities.crawled(source)

    def remove_source(self, source: str) -> IngestReport:
        return self._run(ingestion.RemoveSource(source))

    def add_model(self, name: str, given: Files) -> Addition:
        return self._run(AddModel(name, dict(given)))

    def remove_model(self, name: str) -> None:
        self._run(RemoveModel(name))

    def add_policy(self, name: str, text: str, mode: Mode, limit: int | None) -> Addition:
        from kg.governance import administration

        return administration.add_policy(self._store, name, text, mode, limit, self._actor)

    def remove_policy(self, name: str) -> None:
        from kg.governance import administration

        administration.remove_policy(self._store, name, self._actor)

    def definitions(self, kind: Kind, *, history: bool) -> list[Definition]:
        known = self._ledger.definitions
        return known.history(kind) if history else [d for d in known.current if d.kind == kind]

    def policy_report(self, name: str | None, limit: int | None) -> PolicyReport:
        from kg.governance import administration

        return administration.policy_report(self._store, name, limit)

    def create_token(self, name: str, role: Role, *, bot: bool, expires_in: float | None) -> Token:
        return self._store.tokens.create(self._actor, name, role, bot=bot, expires_in=expires_in)

    def tokens(self) -> list[Token]:
        return self._store.tokens.all()

    def revoke_token(self, name_or_id: str) -> int:
        return self._store.tokens.revoke(self._actor, name_or_id)

    def add_webhook(
        self, name: str, url: str, wanted: EventFilter, allow: Sequence[str]
    ) -> Webhook:
        from kg.runtime import webhooks as subscription

        return subscription.add(self._ledger, self._actor, name, url, wanted, allow)

    def webhooks(self) -> list[Webhook]:
        from kg.runtime import webhooks as subscription

        return subscription.listed(self._ledger)

    def remove_webhook(self, name: str) -> None:
        Webhooks(self._ledger).remove(self._actor, name)

    def retention(self) -> RetentionStatus:
        return Retention(self._store, self._warn).status()

    def set_retention(self, kind: str, limit: str) -> RetentionStatus:
        return Retention(self._store, self._warn).set_limit(self._actor, kind, limit)

    def apply_retention(self) -> RetentionReport:
        return Retention(self._store, self._warn).apply()

    def verify(self) -> Verification:
        with self._ledger.write_lock, self._store.graph.still() as graph:
            found = verification.verify(self._ledger, graph, self._store.progress)
            return found.replace(problems=found.problems + self._store.search.problems())

    def rebuild(self) -> Verification:
        self._store.rebuild()
        return self.verify()

    def backup(self, open_output: Callable[[], BinaryIO]) -> None:
        from kg.runtime.backups import send

        send(self._store, self._actor, open_output, self._warn)
