"""The Python API. Each method is named as its command is, and delegates."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from kg.check.answers import CheckOptions, CheckReport
from kg.formats.export.requests import ExportOptions, ExportReport
from kg.formats.output import Output, writing_to
from kg.governance.answers import Addition, PolicyReport
from kg.governance.retention import RetentionReport, RetentionStatus
from kg.graph.answers import Direction, Lineage
from kg.graph.sparql import QueryLimits, QueryResult
from kg.graph.verification import Verification
from kg.ledger.credentials import Role, Token
from kg.ledger.definitions import Definition, Mode
from kg.ledger.sources import SourceStatus
from kg.ledger.subscribers import Webhook
from kg.local import LocalCatalog, open_store
from kg.model.actors import MCP, local_admin
from kg.model.audit import AuditEntry, AuditFilter, paged
from kg.model.events import EventFilter, EventPage
from kg.model.finder import Ref
from kg.model.foreign.names import Binding
from kg.model.history import Version
from kg.model.proposals import ApprovalRule, Proposal, State, WriteLimit
from kg.model.records import Inputs
from kg.model.structure import Document
from kg.model.times import Moment, parse_time
from kg.operations.diff import Diff
from kg.operations.quality import QualityReport
from kg.progress import Progress, silent
from kg.runtime import folder as discovery
from kg.runtime.backup.answers import Backup
from kg.runtime.folder import BusyError, has_catalog, ledger_of
from kg.search.answers import SearchResult
from kg.writing.reports import IngestReport, ValidationReport
from kg.writing.requests import Edit, IngestOptions

if TYPE_CHECKING:
    from kg.remote.catalog import RemoteCatalog

_T = TypeVar("_T")


class Catalog:
    """An open catalog. Threads may share one that has a folder or a server. Close it when done."""

    def __init__(self, backend: "LocalCatalog | RemoteCatalog") -> None:
        self._opened = backend

    @property
    def _backend(self) -> "LocalCatalog | RemoteCatalog":
        """Each call sees what other nodes have written. A server sees to that itself."""
        if isinstance(self._opened, LocalCatalog):
            self._opened.catch_up()
        return self._opened

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str] | None,
        *,
        ledger: str | None = None,
        wait: float = 5,
        progress: Progress = silent,
        assistant: bool = False,
    ) -> Self:
        """Opens or creates the catalog in a folder. With `None` it lives in memory.

        `ledger` is the URL of a PostgreSQL database, which the folder then only follows.
        If a server holds the folder, this uses it. For any other process it waits `wait` seconds.
        With `assistant`, it is opened for one call by MCP: the audit log says so, and others wait.
        """
        folder, deadline = None if path is None else Path(path), time.monotonic() + wait
        while True:
            try:
                store = open_store(folder, progress, url=ledger or None, is_brief=assistant)
                return cls(LocalCatalog(store, local_admin(MCP) if assistant else None))
            except BusyError:
                if folder and (address := discovery.find(folder)):
                    if ledger:
                        ledger_of(folder, ledger)  # The server may be of another.
                    return cls(_remote(address, is_near=True, assistant=assistant))
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.05)

    @classmethod
    def connect(cls, url: str, token: str | None = None, *, assistant: bool = False) -> Self:
        """The catalog behind a server. Files that are ingested or exported are this machine's."""
        return cls(_remote(discovery.Address(url, token), is_near=False, assistant=assistant))

    @staticmethod
    def exists(path: str | os.PathLike[str], *, ledger: str | None = None) -> bool:
        """Whether a folder, or the database `ledger`, holds a catalog."""
        return has_catalog(Path(path), ledger)

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ingest(
        self,
        *paths: Inputs,
        source: str | None = None,
        service: str | None = None,
        sync: bool = False,
        force: bool = False,
        atomic: bool = False,
        dry_run: bool = False,
        topic: str | None = None,
        moved: bool = False,
    ) -> IngestReport:
        """Stores each valid record, and lists the others. An input may be a record itself.

        With `topic`, the one input is that topic's Avro, Protobuf or JSON Schema. With `moved`, a
        dbt project's tables move to where its manifest builds them.
        """
        options = IngestOptions(source, service, sync, force, atomic, dry_run, topic, moved)
        return self._backend.ingest(paths, options)

    def crawl(
        self,
        url: str,
        *,
        service: str | None = None,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        registry: str | None = None,
        samples: int = 0,
        tests: Sequence[Mapping[str, object]] = (),
        full: bool = False,
        force: bool = False,
        dry_run: bool = False,
        command: str | None = None,
    ) -> IngestReport:
        """Reads a database, a broker or a registry from this machine. Stores what has changed.

        `command` is shown as the way to accept a crawl that is held, in place of the usual one.
        """
        from kg.connectors.crawling import crawl
        from kg.connectors.options import CrawlOptions

        patterns = _many(include), _many(exclude)
        options = CrawlOptions(
            service, *patterns, full, force, dry_run, registry, samples, tests, command
        )
        return crawl(self._backend, url, options)

    def validate(self, *paths: Inputs, shapes: Inputs = ()) -> ValidationReport:
        """Checks as `ingest` would, and against the SHACL in `shapes`. Stores nothing."""
        return self._backend.validate(paths, shapes)

    def check(
        self,
        *paths: Inputs,
        source: str | None = None,
        service: str | None = None,
        sync: bool = False,
        subject: str | None = None,
        waive: Sequence[str] = (),
        strict: bool = False,
    ) -> CheckReport:
        """What these files would break, and whom to tell. Stores nothing."""
        options = CheckOptions(source, service, sync, subject, _many(waive), strict)
        return self._backend.check(paths, options)

    def get(
        self, ref: Ref, *, deleted: bool = False, secrets: bool = False, as_of: Moment | None = None
    ) -> Document:
        """An entity or a column. `secrets` adds connection settings and sample data.

        `as_of`, here and below, is a `datetime`, an ISO date or time, or an age such as `7d`.
        """
        return self._backend.get(ref, deleted=deleted, secrets=secrets, as_of=as_of)

    def history(self, ref: Ref) -> list[Version]:
        """Newest first."""
        return self._backend.history(ref)

    def diff(
        self,
        start: Moment,
        end: Moment = "now",
        *,
        types: Sequence[str] = (),
        within: Ref | None = None,
    ) -> Diff:
        """All that was added, removed, renamed and changed between two times."""
        return self._backend.diff(start, end, _many(types), within)

    def tests(
        self,
        ref: Ref | None = None,
        *,
        failing: bool = False,
        results: int | None = None,
        limit: int = 1000,
    ) -> QualityReport:
        """The test cases of an asset, a container or a suite, each with its latest `results`."""
        return self._backend.tests(ref, failing=failing, results=results, limit=limit)

    def edit(
        self,
        ref: Ref,
        *,
        description: str | None = None,
        tags: Sequence[Ref] = (),
        owners: Sequence[Ref] = (),
        remove_tags: Sequence[Ref] = (),
        remove_owners: Sequence[Ref] = (),
        reset: Sequence[str] = (),
    ) -> Document:
        """A person's change to an entity or a column. Returns the entity.

        The fields in `reset` are handed back to their sources.
        """
        added, removed = (_many(tags), _many(owners)), (_many(remove_tags), _many(remove_owners))
        return self._backend.edit(ref, Edit(description, *added, *removed, _many(reset)))

    def rename(self, ref: Ref, name: str) -> Document:
        """Of an entity or a column. Sources may go on using the old name. Returns the entity.

        If `ref` has gone, what people wrote on it moves to the one that has that name.
        """
        return self._backend.rename(ref, name)

    def merge(self, ref: Ref, into: Ref) -> Document:
        """Makes two entities one. The first one's id and names then mean the second."""
        return self._backend.merge(ref, into)

    def alias(self, location: str, service: str) -> int:
        """Binds a tool's location to a service. Returns how many entities that moved."""
        return self._backend.alias(location, service)

    def aliases(self) -> list[Binding]:
        return self._backend.aliases()

    def delete(self, ref: Ref, *, hard: bool = False, recursive: bool = False) -> int:
        """Returns how many entities were deleted."""
        return self._backend.delete(ref, hard=hard, recursive=recursive)

    def purge(self) -> bool:
        """Rids the data folder of erased text now, as closing does. Says whether that is all done.

        It is not while a server or other nodes have to, which they do by themselves.
        """
        return isinstance(backend := self._backend, LocalCatalog) and backend.purge()

    def undelete(self, ref: Ref) -> Document:
        return self._backend.undelete(ref)

    def lineage(
        self,
        ref: Ref,
        *,
        direction: Direction = "up",
        depth: int | None = None,
        edges: bool = True,
        as_of: Moment | None = None,
    ) -> Lineage:
        """Without `edges` the answer has its nodes alone."""
        return self._backend.lineage(ref, direction, depth, edges=edges, as_of=as_of)

    def picture(
        self,
        ref: Ref,
        *,
        direction: Direction = "up",
        depth: int | None = None,
        as_of: Moment | None = None,
    ) -> str:
        """Lineage as SVG. It says what it leaves out."""
        return self._backend.picture(ref, direction, depth, as_of)

    def impact(
        self,
        ref: Ref,
        *,
        depth: int | None = None,
        type: str | None = None,
        owner: Ref | None = None,
        tag: Ref | None = None,
        edges: bool = True,
        as_of: Moment | None = None,
    ) -> Lineage:
        """All that is downstream, with who to tell. The filters pick from it, and stop no path."""
        return self._backend.impact(ref, depth, type, owner, tag, edges=edges, as_of=as_of)

    def sparql(
        self, query: str, *, limits: QueryLimits | None = None, as_of: Moment | None = None
    ) -> QueryResult:
        """A server's own limits can be lowered, and not raised."""
        return self._backend.sparql(query, limits, as_of)

    def search(self, text: str, *, limit: int = 20, offset: int = 0) -> SearchResult:
        return self._backend.search(text, limit, offset)

    def events(
        self,
        after: int = 0,
        *,
        limit: int = 100,
        types: Sequence[str] = (),
        kinds: Sequence[str] = (),
        within: str | None = None,
    ) -> EventPage:
        """The changes after a cursor, oldest first."""
        return self._backend.events(after, limit, EventFilter(_many(types), _many(kinds), within))

    def export(
        self,
        output: Output,
        *,
        format: str = "jsonld",
        services: Sequence[Ref] = (),
        domains: Sequence[Ref] = (),
        types: Sequence[str] = (),
        lineage: Ref | None = None,
        base_iri: str | None = None,
        publisher: str | None = None,
        as_of: Moment | None = None,
    ) -> ExportReport:
        """Streams the live catalog, or what passes the filters, and counts what is left out."""
        filters = _many(services), _many(domains), _many(types), lineage
        options = ExportOptions(format, *filters, base_iri, publisher, as_of)
        with writing_to(output) as stream:
            return self._backend.export(lambda: stream, options)

    def sources(self) -> list[SourceStatus]:
        return self._backend.sources()

    def remove_source(self, source: str) -> int:
        """Retracts all that a source said. Returns how many entities and edges that deleted."""
        return self.retract(source).deleted

    def retract(self, source: str) -> IngestReport:
        """The same, with a report that names what was removed."""
        return self._backend.remove_source(source)

    def add_model(self, folder: str | os.PathLike[str], *, name: str | None = None) -> Addition:
        """Stores a model of your own, or its next version. It is named as its folder is."""
        from kg.formats import definitions

        usual, files = definitions.model_in(Path(folder))
        return self._backend.add_model(name or usual, files)

    def models(self, *, history: bool = False) -> list[Definition]:
        return self._backend.definitions("model", history=history)

    def remove_model(self, name: str) -> None:
        self._backend.remove_model(name)

    def add_policy(
        self,
        file: str | os.PathLike[str],
        *,
        name: str | None = None,
        mode: Mode = "enforce",
        limit: int | None = None,
    ) -> Addition:
        """Stores a SHACL file, or the ready-made policy of that name, and reports on it."""
        from kg.formats import definitions

        usual, text = definitions.policy_in(Path(file))
        return self._backend.add_policy(name or usual, text, mode, limit)

    def policies(self, *, history: bool = False) -> list[Definition]:
        return self._backend.definitions("policy", history=history)

    def remove_policy(self, name: str) -> None:
        self._backend.remove_policy(name)

    def policy_report(self, name: str | None = None, *, limit: int | None = None) -> PolicyReport:
        """Scores the catalog by one policy or all. `limit` bounds the results listed of each."""
        return self._backend.policy_report(name, limit)

    def create_token(
        self, name: str, role: Role, *, bot: bool = False, expires_in: float | None = None
    ) -> Token:
        """`expires_in` is in seconds. From the first token on, a server asks for one."""
        return self._backend.create_token(name, role, bot=bot, expires_in=expires_in)

    def tokens(self) -> list[Token]:
        return self._backend.tokens()

    def revoke_token(self, name_or_id: str) -> int:
        """Returns how many tokens that revoked."""
        return self._backend.revoke_token(name_or_id)

    def add_webhook(
        self,
        name: str,
        url: str,
        *,
        types: Sequence[str] = (),
        kinds: Sequence[str] = (),
        within: str | None = None,
        allow: Sequence[str] = (),
    ) -> Webhook:
        """A server sends it the events from now on. `allow` lists private networks it may be in."""
        wanted = EventFilter(_many(types), _many(kinds), within)
        return self._backend.add_webhook(name, url, wanted, _many(allow))

    def webhooks(self) -> list[Webhook]:
        return self._backend.webhooks()

    def remove_webhook(self, name: str) -> None:
        self._backend.remove_webhook(name)

    def require_approval(self, ref: Ref, *, owners: Sequence[Ref] = ()) -> ApprovalRule:
        """Of a domain, a glossary or `subject:NAME`. Only a subject is given `owners`."""
        return self._backend.steward.require_approval(ref, _many(owners))

    def approvals(self) -> list[ApprovalRule]:
        """What requires approval, and whose."""
        return self._backend.steward.approvals()

    def remove_approval(self, ref: Ref) -> None:
        self._backend.steward.remove_approval(ref)

    def proposals(self, state: State | None = "open") -> list[Proposal]:
        """Newest first, and without their differences. `None` lists those in any state."""
        return self._backend.steward.proposals(state)

    def proposal(self, number: int) -> Proposal:
        """With its differences, and what depends on it."""
        return self._backend.steward.proposal(number)

    def approve_proposal(self, number: int, *, comment: str = "") -> Proposal:
        """With the last approval that it needs, it passes the gate again and is stored."""
        return self._backend.steward.decide(number, "approve", comment)

    def reject_proposal(self, number: int, *, comment: str = "") -> Proposal:
        return self._backend.steward.decide(number, "reject", comment)

    def withdraw_proposal(self, number: int, *, comment: str = "") -> Proposal:
        return self._backend.steward.decide(number, "withdraw", comment)

    def set_limit(
        self,
        holder: str,
        *,
        domains: Sequence[Ref] = (),
        services: Sequence[Ref] = (),
        subjects: Sequence[str] = (),
    ) -> WriteLimit:
        """Lets `team:NAME`, or the tokens of a name, write only there."""
        places = _many(domains), _many(services), _many(subjects)
        return self._backend.steward.set_limit(holder, *places)

    def limits(self) -> list[WriteLimit]:
        return self._backend.steward.limits()

    def remove_limit(self, holder: str) -> None:
        self._backend.steward.remove_limit(holder)

    def audit(
        self,
        *,
        since: Moment | None = None,
        until: Moment | None = None,
        actor: str | None = None,
        protocol: str | None = None,
        action: str | None = None,
        entity: str | None = None,
    ) -> Iterator[AuditEntry]:
        """Who did what, newest first. It reads on as it is iterated, so keep the catalog open."""
        start, end = (None if each is None else parse_time(each) for each in (since, until))
        wanted = AuditFilter(start, end, actor, protocol, action, entity)
        return paged(lambda before: self._backend.steward.audit(wanted, before, 500))

    def retention(self) -> RetentionStatus:
        return self._backend.retention()

    def set_retention(self, kind: str, limit: str) -> RetentionStatus:
        """Keeps a kind of thing for a time such as `90d`, or `forever`."""
        return self._backend.set_retention(kind, limit)

    def apply_retention(self) -> RetentionReport:
        """Expires all that is due. A server does so by itself."""
        return self._backend.apply_retention()

    def verify(self) -> Verification:
        return self._backend.verify()

    def rebuild(self) -> Verification:
        """Makes the graph and the search index anew from the ledger, and verifies them."""
        return self._backend.rebuild()

    def backup(self, file: str | os.PathLike[str]) -> Backup:
        """Writes the whole ledger as it is at one moment, secrets too, while writes go on."""
        from kg.runtime.backup.making import save

        return save(Path(file), self._backend.backup)

    @staticmethod
    def restore(
        file: str | os.PathLike[str],
        path: str | os.PathLike[str],
        *,
        ledger: str | None = None,
        progress: Progress = silent,
    ) -> Backup:
        """Makes a catalog of a backup, for `open`. The folder and the database have to be empty."""
        from kg.runtime.backup.restoring import restore

        return restore(Path(file), Path(path), ledger, progress)


def _many(given: Sequence[_T]) -> tuple[_T, ...]:
    """One value will do in place of a list."""
    return (given,) if isinstance(given, str | dict) else tuple(given)  # type: ignore[return-value]


def _remote(address: discovery.Address, *, is_near: bool, assistant: bool) -> "RemoteCatalog":
    from kg.remote.catalog import RemoteCatalog
    from kg.remote.connection import Connection

    return RemoteCatalog(Connection(address, is_near=is_near), MCP if assistant else None)
