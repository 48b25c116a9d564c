"""The Python API. Each method is named as its command is, and runs one operation."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from kg.check.report import CheckReport
from kg.errors import UsageError
from kg.formats.export.options import ExportReport, format_for, framing
from kg.formats.file_system import Output, writing_to
from kg.governance.results import Addition, PolicyReport
from kg.graph.results import Direction, HealthReport, Lineage, Verification
from kg.ledger.credentials import Token
from kg.ledger.definitions import Definition, Mode
from kg.ledger.sources import SourceStatus
from kg.ledger.standards import Standard
from kg.ledger.subscribers import Webhook
from kg.model.actors import LOCAL, MCP, Role, local_admin
from kg.model.audit import AuditEntry
from kg.model.coverage import TREND_DAYS, Measure
from kg.model.events import EventPage
from kg.model.finder import Ref
from kg.model.foreign.names import LocationAlias
from kg.model.history import Version
from kg.model.news import Channel, Following, Inbox
from kg.model.proposals import ApprovalRule, Proposal, State, WriteLimit
from kg.model.publishers import PUBLICATIONS
from kg.model.pushes import PushReport, Target
from kg.model.records import Inputs
from kg.model.reports import Backup, IngestReport, ValidationReport
from kg.model.sparql import QueryLimits, QueryResult
from kg.model.structure import Document
from kg.model.times import Moment
from kg.operations.administration import (
    AddWebhook,
    ApplyRetention,
    CreateToken,
    GetRetention,
    ListTokens,
    ListWebhooks,
    MakeBackup,
    Purge,
    Rebuild,
    RemoveWebhook,
    RevokeToken,
    SetRetention,
    Verify,
)
from kg.operations.approvals import (
    DecideProposal,
    GetProposal,
    ListApprovals,
    ListLimits,
    ListProposals,
    ReadAudit,
    RemoveApproval,
    RemoveLimit,
    RequireApproval,
    SetLimit,
)
from kg.operations.base import Operation, Session
from kg.operations.coverage import CoverageReport, GetCoverage
from kg.operations.diff import Diff, GetDiff
from kg.operations.editing import Bind, Delete, Edit, Merge, Rename, Undelete
from kg.operations.entities import Get, GetHistory, ListAliases, ListEvents, ListSources, Search
from kg.operations.files import Check, Export
from kg.operations.health import GetHealth
from kg.operations.inbox import (
    AddChannel,
    Follow,
    GetInbox,
    ListChannels,
    ListFollowing,
    ListPending,
    MarkRead,
    RemoveChannel,
    Unfollow,
)
from kg.operations.ingestion import Ingest, RemoveSource, Validate
from kg.operations.lineage import GetLineage, GetPicture, Impact, Sparql
from kg.operations.policies import (
    AddModel,
    AddPolicy,
    GetPolicyReport,
    ListModels,
    ListPolicies,
    RemoveModel,
    RemovePolicy,
)
from kg.operations.pushes import ForgetPush
from kg.operations.quality import ListTests, QualityReport
from kg.operations.retention import RetentionReport, RetentionStatus
from kg.operations.standards import (
    AddStandard,
    GetContext,
    Hold,
    ListStandards,
    Release,
    RemoveStandard,
)
from kg.operations.usage import GetUsage, ListUnused
from kg.progress import Progress, silent
from kg.runtime.folder import BusyError, ServerAddress, has_catalog, ledger_of, server_of
from kg.runtime.opening import open_store
from kg.search.hits import SearchResult
from kg.usage.results import UnusedReport, Usage

if TYPE_CHECKING:
    from kg.client import Client

_T = TypeVar("_T")


class Catalog:
    """An open catalog. Threads may share one that has a folder or a server. Close it when done."""

    def __init__(self, backend: "Session | Client") -> None:
        self._backend = backend

    def _run(self, operation: Operation[_T]) -> _T:
        """Each call sees what other nodes have written. A server sees to that itself."""
        if isinstance(self._backend, Session):
            self._backend.store.catch_up()
        return self._backend.run(operation)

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
                return cls(Session(store, local_admin(MCP if assistant else LOCAL)))
            except BusyError:
                if folder and (address := server_of(folder)):
                    if ledger:
                        ledger_of(folder, ledger)  # The server may be of another.
                    return cls(_client(address, is_local=True, assistant=assistant))
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.05)

    @classmethod
    def connect(cls, url: str, token: str | None = None, *, assistant: bool = False) -> Self:
        """The catalog behind a server. Files that are ingested or exported are this machine's."""
        return cls(_client(ServerAddress(url, token), is_local=False, assistant=assistant))

    @staticmethod
    def exists(path: str | os.PathLike[str], *, ledger: str | None = None) -> bool:
        """Whether a folder, or the database `ledger`, holds a catalog."""
        return has_catalog(Path(path), ledger)

    def close(self) -> None:
        (self._backend.store if isinstance(self._backend, Session) else self._backend).close()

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
        standard: str | None = None,
        dialect: str | None = None,
        database: str | None = None,
        schema: str | None = None,
    ) -> IngestReport:
        """Stores each valid record, and lists the others. An input may be a record itself.

        With `topic`, the one input is that topic's Avro, Protobuf or JSON Schema. With `moved`, a
        dbt project's tables move to where its manifest builds them. With `standard`, what does
        not conform to it is refused. With `dialect`, SQL files are read, and their tables are in
        `database` and `schema` unless they say otherwise.
        """
        how, sql = (sync, force, atomic, dry_run), (dialect, database, schema)
        return self._run(Ingest(paths, source, service, *how, topic, moved, standard, *sql))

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
        queries: bool = False,
    ) -> IngestReport:
        """Reads a database, a broker or a registry from this machine. Stores what has changed.

        `command` is shown as the way to accept a crawl that is held, in place of the usual one.
        """
        from kg.connectors.crawling import crawl
        from kg.connectors.options import CrawlOptions

        patterns = _many(include), _many(exclude)
        options = CrawlOptions(
            service, *patterns, full, force, dry_run, registry, samples, tests, command, queries
        )
        backend = self._backend
        progress = backend.store.progress if isinstance(backend, Session) else silent
        return crawl(self._run, url, options, progress)

    def validate(
        self, *paths: Inputs, shapes: Inputs = (), standard: str | None = None
    ) -> ValidationReport:
        """Checks as `ingest` would, and against the SHACL in `shapes`. Stores nothing.

        With `standard`, the report is that standard's verdict on the files as they came.
        """
        return self._run(Validate(paths, shapes, standard))

    def check(
        self,
        *paths: Inputs,
        source: str | None = None,
        service: str | None = None,
        sync: bool = False,
        subject: str | None = None,
        waive: Sequence[str] = (),
        strict: bool = False,
        dialect: str | None = None,
        database: str | None = None,
        schema: str | None = None,
    ) -> CheckReport:
        """What these files would break, and whom to tell. Stores nothing.

        With `dialect`, SQL files and migrations are read, as `ingest` reads them.
        """
        how, sql = (sync, subject, _many(waive), strict), (dialect, database, schema)
        return self._run(Check(paths, source, service, *how, *sql))

    def get(
        self, ref: Ref, *, deleted: bool = False, secrets: bool = False, as_of: Moment | None = None
    ) -> Document:
        """An entity or a column. `secrets` adds connection settings and sample data.

        `as_of`, here and below, is a `datetime`, an ISO date or time, or an age such as `7d`.
        """
        return self._run(Get(ref, deleted, secrets, as_of))

    def history(self, ref: Ref) -> list[Version]:
        """An entity's versions, newest first."""
        return self._run(GetHistory(ref))

    def diff(
        self,
        start: Moment,
        end: Moment = "now",
        *,
        types: Sequence[str] = (),
        within: Ref | None = None,
    ) -> Diff:
        """All that was added, removed, renamed and changed between two times."""
        return self._run(GetDiff(start, end, _many(types), within))

    def health(self, ref: Ref, *, runs: int = 0, as_of: Moment | None = None) -> HealthReport:
        """Why an asset is stale or wrong: its problems and those upstream, the causes first."""
        return self._run(GetHealth(ref, runs, as_of))

    def tests(
        self,
        ref: Ref | None = None,
        *,
        failing: bool = False,
        results: int | None = None,
        limit: int = 1000,
    ) -> QualityReport:
        """The test cases of an asset, a container or a suite, each with its latest `results`."""
        return self._run(ListTests(ref, failing, results, limit))

    def coverage(
        self,
        *,
        domain: str | None = None,
        team: str | None = None,
        service: str | None = None,
        type: str | None = None,
        days: int = TREND_DAYS,
        missing: Measure | None = None,
        columns: bool = False,
        limit: int = 1000,
        offset: int = 0,
    ) -> CoverageReport:
        """How much has a description, an owner and a tier. `missing` also lists what lacks one."""
        return self._run(
            GetCoverage(domain, team, service, type, days, missing, columns, limit, offset)
        )

    def usage(self, ref: Ref, *, days: int = 30) -> Usage:
        """How often an asset or a column was read and written in the last days, and by whom."""
        return self._run(GetUsage(ref, days))

    def unused(self, ref: Ref | None = None, *, days: int = 30, limit: int = 1000) -> UnusedReport:
        """What nobody reads and nothing used depends on, and that of which it is not known."""
        return self._run(ListUnused(ref, days, limit))

    def edit(
        self,
        ref: Ref | Sequence[Ref],
        *,
        description: str | None = None,
        tags: Sequence[Ref] = (),
        terms: Sequence[Ref] = (),
        owners: Sequence[Ref] = (),
        domains: Sequence[Ref] = (),
        members: Sequence[Ref] = (),
        remove_tags: Sequence[Ref] = (),
        remove_terms: Sequence[Ref] = (),
        remove_owners: Sequence[Ref] = (),
        remove_domains: Sequence[Ref] = (),
        remove_members: Sequence[Ref] = (),
        replace: bool = False,
        reset: Sequence[str] = (),
    ) -> Document:
        """A person's change to an entity or a column, or to several. Returns the first entity.

        `domains` take the place of those that it has. With `replace`, a tag takes the place of
        those that it excludes. The fields in `reset` are handed back to their sources.
        """
        refs = [ref] if isinstance(ref, str | dict) or not isinstance(ref, Sequence) else ref
        if not refs:
            raise UsageError("Name an entity or a column to edit.")
        edit = Edit(
            refs[0],
            description,
            tags=_many(tags),
            terms=_many(terms),
            owners=_many(owners),
            domains=_many(domains),
            members=_many(members),
            remove_tags=_many(remove_tags),
            remove_terms=_many(remove_terms),
            remove_owners=_many(remove_owners),
            remove_domains=_many(remove_domains),
            remove_members=_many(remove_members),
            replace=replace,
            reset=_many(reset),
            others=tuple(refs[1:]),
        )
        return self._run(edit)

    def rename(self, ref: Ref, name: str) -> Document:
        """Renames an entity or a column, and returns the entity. Sources may keep the old name.

        If `ref` has gone, what people wrote on it moves to the one that has that name.
        """
        return self._run(Rename(ref, name))

    def merge(self, ref: Ref, into: Ref) -> Document:
        """Makes two entities one. The first one's id and names then mean the second."""
        return self._run(Merge(ref, into))

    def alias(self, location: str, service: str) -> int:
        """Binds a tool's location to a service. Returns how many entities that moved."""
        return self._run(Bind(location, service))

    def aliases(self) -> list[LocationAlias]:
        return self._run(ListAliases())

    def delete(self, ref: Ref, *, hard: bool = False, recursive: bool = False) -> int:
        """Returns how many entities were deleted."""
        return self._run(Delete(ref, hard, recursive))

    def purge(self) -> bool:
        """Rids the data folder of erased text now, as closing does. Says whether that is all done.

        It is not done while a server or other nodes still have to purge, which they do unasked.
        """
        return isinstance(self._backend, Session) and self._run(Purge())

    def undelete(self, ref: Ref) -> Document:
        return self._run(Undelete(ref))

    def lineage(
        self,
        ref: Ref,
        *,
        direction: Direction = "up",
        depth: int | None = None,
        edges: bool = True,
        as_of: Moment | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> Lineage:
        """Without `edges` the answer has its nodes alone. With a `limit` it is one page."""
        return self._run(GetLineage(ref, direction, depth, edges, as_of, limit, after))

    def picture(
        self,
        ref: Ref,
        *,
        direction: Direction = "up",
        depth: int | None = None,
        as_of: Moment | None = None,
    ) -> str:
        """Lineage as SVG. It says what it leaves out."""
        return self._run(GetPicture(ref, direction, depth, as_of))

    def impact(
        self,
        ref: Ref,
        *,
        depth: int | None = None,
        type: str | None = None,
        owner: Ref | None = None,
        unowned: bool = False,
        tag: Ref | None = None,
        edges: bool = True,
        as_of: Moment | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> Lineage:
        """All that is downstream, with who to tell. The filters pick from it, and stop no path."""
        return self._run(Impact(ref, depth, type, owner, tag, edges, as_of, unowned, limit, after))

    def sparql(
        self, query: str, *, limits: QueryLimits | None = None, as_of: Moment | None = None
    ) -> QueryResult:
        """A server's own limits can be lowered, and not raised."""
        return self._run(Sparql(query, limits, as_of))

    def search(
        self,
        text: str,
        *,
        limit: int = 20,
        offset: int = 0,
        filters: Sequence[str] = (),
        health: bool = False,
        facets: bool = True,
    ) -> SearchResult:
        """Of the `filters` of one facet, such as `kind:view` and `kind:seed`, any may match."""
        return self._run(Search(text, limit, offset, tuple(filters), health, facets))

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
        return self._run(ListEvents(after, limit, _many(types), _many(kinds), within))

    def export(
        self,
        output: Output,
        *,
        format: str | None = None,
        services: Sequence[Ref] = (),
        domains: Sequence[Ref] = (),
        types: Sequence[str] = (),
        lineage: Ref | None = None,
        base_iri: str | None = None,
        publisher: str | None = None,
        as_of: Moment | None = None,
        frame: str | os.PathLike[str] | Document | None = None,
    ) -> ExportReport:
        """Streams the live catalog, or what passes the filters, and counts what is left out.

        Without a `format`, the file's suffix picks it. With a JSON-LD `frame`, the export is held
        in this process's memory and reshaped.
        """
        format = format_for(output) if format is None else format
        filters = _many(services), _many(domains), _many(types), lineage
        with writing_to(output) as file, framing(frame, format, file, self._context) as stream:
            return self._run(Export(lambda: stream, format, *filters, base_iri, publisher, as_of))

    def push(
        self,
        url: str,
        *,
        to: str,
        token: str | None = None,
        sources: Sequence[str] = (),
        full: bool = False,
    ) -> PushReport:
        """Sends another catalog, from this machine, what has changed since the last push to it.

        `to` is `datahub`, `openmetadata` or `catagraph`. What the `sources` say came from there,
        and is not sent back. The `token` is the other catalog's, and is not stored.
        """
        from kg.push.pushing import push

        return push(self._run, Target.of(url, to), token, _many(sources), full=full)

    def forget_push(self, url: str, *, to: str) -> None:
        """Forgets a target's cursor and what it has been told. The target is left as it is."""
        target = Target.of(url, to)
        self._run(ForgetPush(target.url, target.to))

    def sources(self) -> list[SourceStatus]:
        return self._run(ListSources())

    def remove_source(self, source: str) -> int:
        """Retracts all that a source said. Returns how many entities and edges that deleted."""
        return self.retract(source).deleted

    def retract(self, source: str) -> IngestReport:
        """As `remove_source`, but returns a report that names what was removed."""
        return self._run(RemoveSource(source))

    def add_model(self, folder: str | os.PathLike[str], *, name: str | None = None) -> Addition:
        """Stores a model's folder or an ontology's file, under its name, or its next version."""
        from kg.formats import definitions

        usual, files = definitions.model_in(Path(folder), self._context)
        return self._run(AddModel(name or usual, files))

    def models(self, *, history: bool = False) -> list[Definition]:
        return self._run(ListModels(history))

    def remove_model(self, name: str) -> None:
        self._run(RemoveModel(name))

    def add_standard(
        self,
        name: str,
        *files: str | os.PathLike[str],
        contexts: Mapping[str, str | os.PathLike[str]] | None = None,
    ) -> Standard:
        """Stores files, folders or URLs as a standard. `contexts` gives the file for each URL.

        A known name needs no files. They are downloaded by this process, unless they are stored.
        """
        from kg.standards.collecting import collect

        if not (files or contexts) and (known := PUBLICATIONS.get(name)):
            for stored in self.standards():
                if stored.name == name and {*known.files} <= {f.name for f in stored.files}:
                    return stored
            files, contexts = known.files, known.contexts
        return self._run(AddStandard(name, *collect(files, contexts or {})))

    def standards(self) -> list[Standard]:
        return self._run(ListStandards())

    def _context(self, url: str) -> str | None:
        return None if url.startswith("file:") else self._run(GetContext(url))

    def remove_standard(self, name: str) -> None:
        self._run(RemoveStandard(name))

    def hold_to_standard(
        self, name: str, *, sources: Sequence[str] = (), tokens: Sequence[str] = ()
    ) -> Standard:
        """From now on, what these send by any protocol is refused unless it conforms."""
        return self._run(Hold(name, _many(sources), _many(tokens)))

    def release_from_standard(
        self, *, sources: Sequence[str] = (), tokens: Sequence[str] = ()
    ) -> int:
        return self._run(Release(_many(sources), _many(tokens)))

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

        usual, text = definitions.policy_in(Path(file), self._context)
        return self._run(AddPolicy(name or usual, text, mode, limit))

    def policies(self, *, history: bool = False) -> list[Definition]:
        return self._run(ListPolicies(history))

    def remove_policy(self, name: str) -> None:
        self._run(RemovePolicy(name))

    def policy_report(
        self,
        name: str | None = None,
        *,
        limit: int | None = None,
        domain: str | None = None,
        team: str | None = None,
    ) -> PolicyReport:
        """Scores the catalog by one policy or all. `limit` bounds the results listed of each."""
        return self._run(GetPolicyReport(name, limit, domain, team))

    def create_token(
        self, name: str, role: Role, *, bot: bool = False, expires_in: float | None = None
    ) -> Token:
        """`expires_in` is in seconds. From the first token on, a server asks for one."""
        return self._run(CreateToken(name, role, bot, expires_in))

    def tokens(self) -> list[Token]:
        return self._run(ListTokens())

    def revoke_token(self, name_or_id: str) -> int:
        """Returns how many tokens that revoked."""
        return self._run(RevokeToken(name_or_id))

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
        return self._run(AddWebhook(name, url, _many(types), _many(kinds), within, _many(allow)))

    def webhooks(self) -> list[Webhook]:
        return self._run(ListWebhooks())

    def remove_webhook(self, name: str) -> None:
        self._run(RemoveWebhook(name))

    def inbox(self, *, unread: bool = False, before: int | None = None, limit: int = 50) -> Inbox:
        """Your proposals to decide, your own proposals, and news of what you own or follow."""
        return self._run(GetInbox(unread, before, limit))

    def mark_read(self, through: int | None = None) -> None:
        """Marks your news as read, up to a number or all of it."""
        self._run(MarkRead(through))

    def pending(self, ref: Ref) -> list[Proposal]:
        """The open proposals that would change an entity or its edges."""
        return self._run(ListPending(ref))

    def follow(self, ref: Ref, *, upstream: bool = False, topics: Sequence[str] = ()) -> Following:
        """It replaces an earlier choice, and what you get as an owner of the asset."""
        return self._run(Follow(ref, upstream, _many(topics)))

    def unfollow(self, ref: Ref) -> Following:
        return self._run(Unfollow(ref))

    def following(self) -> list[Following]:
        return self._run(ListFollowing())

    def add_channel(
        self, name: str, recipient: str, url: str, *, allow: Sequence[str] = ()
    ) -> Channel:
        """A server sends the recipient's news from now on to Slack, Teams or email."""
        return self._run(AddChannel(name, recipient, url, _many(allow)))

    def channels(self) -> list[Channel]:
        return self._run(ListChannels())

    def remove_channel(self, name: str) -> None:
        self._run(RemoveChannel(name))

    def require_approval(self, ref: Ref, *, owners: Sequence[Ref] = ()) -> ApprovalRule:
        """`ref` is a domain, a glossary or `subject:NAME`. Only a subject is given `owners`."""
        return self._run(RequireApproval(ref, _many(owners)))

    def approvals(self) -> list[ApprovalRule]:
        """What requires approval, and whose."""
        return self._run(ListApprovals())

    def remove_approval(self, ref: Ref) -> None:
        self._run(RemoveApproval(ref))

    def proposals(self, state: State | None = "open") -> list[Proposal]:
        """The proposals, newest first and without their differences. `None` is any state."""
        return self._run(ListProposals(state or "all"))

    def proposal(self, number: int) -> Proposal:
        """A proposal, with its differences and what depends on it."""
        return self._run(GetProposal(number))

    def approve_proposal(self, number: int, *, comment: str = "") -> Proposal:
        """The last approval that a proposal needs has it validated again and stored."""
        return self._run(DecideProposal(number, "approve", comment))

    def reject_proposal(self, number: int, *, comment: str = "") -> Proposal:
        return self._run(DecideProposal(number, "reject", comment))

    def withdraw_proposal(self, number: int, *, comment: str = "") -> Proposal:
        return self._run(DecideProposal(number, "withdraw", comment))

    def set_limit(
        self,
        holder: str,
        *,
        domains: Sequence[Ref] = (),
        services: Sequence[Ref] = (),
        subjects: Sequence[str] = (),
    ) -> WriteLimit:
        """Lets `team:NAME`, or the tokens of a name, write only there."""
        return self._run(SetLimit(holder, _many(domains), _many(services), _many(subjects)))

    def limits(self) -> list[WriteLimit]:
        return self._run(ListLimits())

    def remove_limit(self, holder: str) -> None:
        self._run(RemoveLimit(holder))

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
        return ReadAudit(since, until, actor, protocol, action, entity).entries(self._run)

    def retention(self) -> RetentionStatus:
        return self._run(GetRetention())

    def set_retention(self, kind: str, limit: str) -> RetentionStatus:
        """Keeps a kind of thing for a time such as `90d`, or `forever`."""
        return self._run(SetRetention(kind, limit))

    def apply_retention(self) -> RetentionReport:
        """Expires all that is due. A server does so by itself."""
        return self._run(ApplyRetention())

    def verify(self) -> Verification:
        return self._run(Verify())

    def rebuild(self) -> Verification:
        """Makes the graph and the search index anew from the ledger, and verifies them."""
        return self._run(Rebuild())

    def backup(self, file: str | os.PathLike[str]) -> Backup:
        """Writes the whole ledger as it is at one moment, secrets too, while writes go on."""
        from kg.runtime.backups import save

        return save(Path(file), lambda output: self._run(MakeBackup(output)))

    @staticmethod
    def restore(
        file: str | os.PathLike[str],
        path: str | os.PathLike[str],
        *,
        ledger: str | None = None,
        progress: Progress = silent,
    ) -> Backup:
        """Makes a catalog of a backup, for `open`. The folder and the database have to be empty."""
        from kg.runtime.backups import restore

        return restore(Path(file), Path(path), ledger, progress)


def _many(given: Sequence[_T]) -> tuple[_T, ...]:
    """One value will do in place of a list."""
    return (given,) if isinstance(given, str | dict) else tuple(given)  # type: ignore[return-value]


def _client(address: ServerAddress, *, is_local: bool, assistant: bool) -> "Client":
    from kg.client import Client  # httpx is slow to import.

    return Client(address, is_local=is_local, via=MCP if assistant else None)
