"""The catalog's methods as calls to `/api/kg/`. `Catalog` says what each does."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote

from kg.check.answers import CheckOptions, CheckReport
from kg.errors import UsageError
from kg.findings import reading_order
from kg.formats.export.requests import ExportOptions, ExportReport
from kg.governance.answers import Addition, PolicyReport
from kg.governance.retention import RetentionReport, RetentionStatus
from kg.graph.answers import Direction, Lineage
from kg.graph.sparql import QueryLimits, QueryResult
from kg.graph.verification import Verification
from kg.ledger.credentials import Role, Token
from kg.ledger.definitions import Definition, Kind, Mode
from kg.ledger.sources import SourceStatus
from kg.ledger.subscribers import Webhook
from kg.model.events import EventFilter, EventPage
from kg.model.files import Files
from kg.model.finder import Ref
from kg.model.foreign.names import Binding, Crawled
from kg.model.history import Version
from kg.model.records import Inputs
from kg.model.structure import Document
from kg.model.times import Moment, for_a_server
from kg.operations import wire
from kg.operations.diff import Diff
from kg.operations.quality import QualityReport
from kg.remote.connection import Connection
from kg.remote.references import as_text as _text
from kg.remote.steward import RemoteSteward
from kg.search.answers import SearchResult
from kg.writing.reports import IngestReport, ValidationReport
from kg.writing.requests import Edit, IngestOptions

_T = TypeVar("_T")
_Report = TypeVar("_Report", IngestReport, ValidationReport, CheckReport)


def _segment(name: str) -> str:
    if not name:
        raise UsageError("Give a name.")
    return quote(name, safe="", errors="replace").replace(".", "%2E")


class RemoteCatalog:
    def __init__(self, connection: Connection, via: str | None = None) -> None:
        """`via` is the protocol by which its edits and ingestions have come to this process."""
        self._connection = connection
        self._via = via
        self.steward = RemoteSteward(connection)

    def close(self) -> None:
        self._connection.close()

    def _call(self, result: type[_T], route: str, body: Any = None, **query: Any) -> _T:
        method, path = route.split()
        return self._connection.call(result, method, f"/api/kg/{path}", body, **query)

    def _upload(
        self, result: type[_Report], path: str, given: Inputs, shapes: Inputs, **query: Any
    ) -> _Report:
        from kg.formats import bundles

        with tempfile.TemporaryFile() as archive:
            warnings = bundles.pack(given, shapes, archive)
            archive.seek(0)
            request = ("POST", f"/api/kg/{path}", query, archive, bundles.MEDIA_TYPE)
            with self._connection.exchange(*request) as response:
                report = self._connection.decode(response, result)
        return replace(report, warnings=sorted(warnings + report.warnings, key=reading_order))

    def ingest(self, given: Inputs, options: IngestOptions) -> IngestReport:
        query = asdict(options)
        query["dryRun"] = query.pop("dry_run")
        return self._upload(IngestReport, "ingest", given, (), via=self._via, **query)

    def validate(self, given: Inputs, shapes: Inputs) -> ValidationReport:
        return self._upload(ValidationReport, "validate", given, shapes)

    def check(self, given: Inputs, options: CheckOptions) -> CheckReport:
        return self._upload(CheckReport, "check", given, (), **asdict(options))

    def get(self, ref: Ref, *, deleted: bool, secrets: bool, as_of: Moment | None) -> Document:
        options = {"deleted": deleted, "secrets": secrets, "asOf": for_a_server(as_of)}
        return self._call(dict, "GET entity", ref=_text(ref), **options)

    def history(self, ref: Ref) -> list[Version]:
        return self._call(list[Version], "GET history", ref=_text(ref))

    def diff(self, start: Moment, end: Moment, types: Sequence[str], within: Ref | None) -> Diff:
        times = {"from": for_a_server(start), "to": for_a_server(end)}
        return self._call(Diff, "GET diff", type=types, within=_text(within), **times)

    def tests(
        self, ref: Ref | None, *, failing: bool, results: int | None, limit: int
    ) -> QualityReport:
        asked = {"failing": failing, "results": results, "limit": limit}
        return self._call(QualityReport, "GET tests", ref=_text(ref), **asked)

    def edit(self, ref: Ref, change: Edit) -> Document:
        body = {
            "description": change.description,
            "tags": [*map(_text, change.tags)],
            "owners": [*map(_text, change.owners)],
            "removeTags": [*map(_text, change.remove_tags)],
            "removeOwners": [*map(_text, change.remove_owners)],
            "reset": [*change.reset],
        }
        return self._call(dict, "POST edit", body, ref=_text(ref), via=self._via)

    def rename(self, ref: Ref, name: str) -> Document:
        return self._call(dict, "POST rename", ref=_text(ref), name=name)

    def merge(self, ref: Ref, into: Ref) -> Document:
        return self._call(dict, "POST merge", ref=_text(ref), into=_text(into))

    def alias(self, location: str, service: str) -> int:
        return self._call(dict[str, int], "POST aliases", location=location, service=service)[
            "moved"
        ]

    def aliases(self) -> list[Binding]:
        return self._call(list[Binding], "GET aliases")

    def undelete(self, ref: Ref) -> Document:
        return self._call(dict, "POST undelete", ref=_text(ref))

    def delete(self, ref: Ref, *, hard: bool, recursive: bool) -> int:
        options = {"ref": _text(ref), "hard": hard, "recursive": recursive}
        return self._call(dict[str, int], "DELETE entity", **options)["deleted"]

    def lineage(
        self,
        ref: Ref,
        direction: Direction,
        depth: int | None,
        *,
        edges: bool,
        as_of: Moment | None,
    ) -> Lineage:
        options = {"depth": depth, "edges": edges, "asOf": for_a_server(as_of)}
        return self._call(Lineage, "GET lineage", ref=_text(ref), direction=direction, **options)

    def picture(
        self, ref: Ref, direction: Direction, depth: int | None, as_of: Moment | None
    ) -> str:
        options = {"depth": depth, "asOf": for_a_server(as_of)}
        return self._call(str, "GET picture", ref=_text(ref), direction=direction, **options)

    def impact(
        self,
        ref: Ref,
        depth: int | None,
        type_name: str | None,
        owner: Ref | None,
        tag: Ref | None,
        *,
        edges: bool,
        as_of: Moment | None,
    ) -> Lineage:
        filters = {"type": type_name, "owner": _text(owner), "tag": _text(tag)}
        filters["asOf"] = for_a_server(as_of)
        return self._call(
            Lineage, "GET impact", ref=_text(ref), depth=depth, edges=edges, **filters
        )

    def sparql(self, query: str, limits: QueryLimits | None, as_of: Moment | None) -> QueryResult:
        wanted = (asdict(limits) if limits else {}) | {"asOf": for_a_server(as_of)}
        content = query.encode(errors="surrogatepass")
        request = ("POST", "/sparql", wanted, content, "application/sparql-query")
        with self._connection.exchange(*request) as response:
            return QueryResult.of(response.headers["content-type"], response.read())

    def search(self, text: str, limit: int, offset: int) -> SearchResult:
        return self._call(SearchResult, "GET search", q=text, limit=limit, offset=offset)

    def events(self, after: int, limit: int, wanted: EventFilter) -> EventPage:
        filters = {"type": wanted.types, "kind": wanted.kinds, "within": wanted.within}
        return self._call(EventPage, "GET events", after=after, limit=limit, **filters)

    def export(self, open_output: Callable[[], BinaryIO], options: ExportOptions) -> ExportReport:
        query = {
            "format": options.format,
            "service": [*map(_text, options.services)],
            "domain": [*map(_text, options.domains)],
            "type": options.types,
            "lineage": _text(options.lineage),
            "baseIri": options.base_iri,
            "publisher": options.publisher,
            "asOf": for_a_server(options.as_of),
        }
        with self._connection.exchange("GET", "/api/kg/export", query) as response:
            stream, chunks, start = open_output(), response.iter_bytes(), b""
            for chunk in chunks:
                content, end, start = chunk.partition(wire.END_OF_EXPORT)
                stream.write(content)
                if end:
                    break
            return self._connection.decode(response, ExportReport, start + b"".join(chunks))

    def sources(self) -> list[SourceStatus]:
        return self._call(list[SourceStatus], "GET sources")

    def crawled(self, source: str) -> Crawled:
        return self._call(Crawled, "GET crawled", source=source)

    def remove_source(self, source: str) -> IngestReport:
        return self._call(IngestReport, f"DELETE sources/{_segment(source)}")

    def add_model(self, name: str, given: Files) -> Addition:
        return self._call(Addition, "POST models", {"name": name, "files": given})

    def remove_model(self, name: str) -> None:
        self._call(dict, f"DELETE models/{_segment(name)}")

    def add_policy(self, name: str, text: str, mode: Mode, limit: int | None) -> Addition:
        body = {"name": name, "mode": mode, "shapes": text}
        return self._call(Addition, "POST policies", body, limit=limit)

    def remove_policy(self, name: str) -> None:
        self._call(dict, f"DELETE policies/{_segment(name)}")

    def definitions(self, kind: Kind, *, history: bool) -> list[Definition]:
        route = "GET models" if kind == "model" else "GET policies"
        return self._call(list[Definition], route, history=history)

    def policy_report(self, name: str | None, limit: int | None) -> PolicyReport:
        return self._call(PolicyReport, "GET policies/report", name=name, limit=limit)

    def create_token(self, name: str, role: Role, *, bot: bool, expires_in: float | None) -> Token:
        body = {"name": name, "role": role, "bot": bot, "expiresIn": expires_in}
        return self._call(Token, "POST tokens", body)

    def tokens(self) -> list[Token]:
        return self._call(list[Token], "GET tokens")

    def revoke_token(self, name_or_id: str) -> int:
        return self._call(dict[str, int], f"DELETE tokens/{_segment(name_or_id)}")["revoked"]

    def add_webhook(
        self, name: str, url: str, wanted: EventFilter, allow: Sequence[str]
    ) -> Webhook:
        body = {"name": name, "url": url, "allow": allow, **wanted.as_json()}
        return self._call(Webhook, "POST webhooks", body)

    def webhooks(self) -> list[Webhook]:
        return self._call(list[Webhook], "GET webhooks")

    def remove_webhook(self, name: str) -> None:
        self._call(dict, f"DELETE webhooks/{_segment(name)}")

    def retention(self) -> RetentionStatus:
        return self._call(RetentionStatus, "GET retention")

    def set_retention(self, kind: str, limit: str) -> RetentionStatus:
        return self._call(RetentionStatus, "POST retention", {"kind": kind, "limit": limit})

    def apply_retention(self) -> RetentionReport:
        return self._call(RetentionReport, "POST retention/apply")

    def verify(self) -> Verification:
        return self._call(Verification, "POST verify")

    def rebuild(self) -> Verification:
        return self._call(Verification, "POST rebuild")

    def backup(self, open_output: Callable[[], BinaryIO]) -> None:
        with self._connection.exchange("POST", "/api/kg/backup", {}) as response:
            open_output().writelines(response.iter_bytes())
