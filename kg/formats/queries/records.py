"""The edges, placeholders and counts that a log's queries give.

An edge has a statement for each distinct column mapping that was seen. When it was last seen is
kept beside it, in a source state, so that seeing it again makes no version.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from hashlib import sha256

import orjson

from kg.findings import Finding, Origin
from kg.formats.base import ReadContext
from kg.formats.queries.log import QueryExecution, QueryShape
from kg.formats.queries.sessions import LoggedSessions
from kg.formats.queries.tables import LogTables
from kg.formats.queries.tracing import Access, SearchPath, TracedStatement, Tracer
from kg.model import names
from kg.model.records import SESSIONS, Reading, Record, SourceState
from kg.model.structure import Document
from kg.model.usage import READ, UNCLEAR, WRITE, Use
from kg.progress import tracked
from kg.sql.fingerprints import is_cut_short
from kg.sql.scripts import ScriptLineage

_PLACEHOLDERS = "queries:tables"
_SHOWN_PLACES = 3
_UNQUOTED_WORD = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|([^\W\d]\w*)""")
_CREATION = re.compile(r"CREATE TABLE (?!IF NOT EXISTS)", re.IGNORECASE)
_PLAIN_INSERT = re.compile(r"INSERT INTO [^(;]+(?:\([^()]*\) ?)?VALUES\b(?!.*\bSELECT\b)", re.I)
_DYNAMIC = re.compile(
    r"\bEXEC(?:UTE)? ?(?:IMMEDIATE\b|[(']|(?:\w+\.)*sp_executesql\b)|^PREPARE \S+ FROM\b"
    r"|\b(?:FROM|JOIN) IDENTIFIER ?\(|\bquery_to_xml|^(?:DO\b[\w ]*|UNLOAD ?\( ?)'",
    re.IGNORECASE,
)
_DYNAMIC_IN_BLOCK = re.compile(r"\bEXECUTE (?!ON\b|FUNCTION\b|PROCEDURE\b|TASK\b)", re.IGNORECASE)


class LogRecords:
    def __init__(
        self, context: ReadContext, tables: LogTables, source: str, crawled: str | None = None
    ) -> None:
        """`crawled` is the full name of the database whose tables have just been listed."""
        self._context, self._tables, self._source, self._crawled = context, tables, source, crawled
        self._states = context.resolver.directory.identities.source_states
        self._tracer = Tracer(tables)
        self._transient: set[str] = set()
        self._dropped: set[str | None] = set()
        self._shown: dict[str, dict[str, None]] = defaultdict(dict)
        """The tables that may need a placeholder, with the columns that the queries show."""
        self._is_kept = cache(self._keeps)
        self.databases: set[str] = set()
        """The full names of the databases in which something was read."""
        self.untraced_views: set[str] = set()
        """The views that were read and that the catalog lacks, if their tables are not known."""
        self.read_times: Sequence[int] = ()
        self.last_hidden = 0
        """When the last query ran that may have read a table which its text does not show."""

    def read(
        self,
        shapes: Sequence[QueryShape],
        executions: Sequence[QueryExecution],
        place_of: Callable[[QueryShape], SearchPath],
        origin_of: Callable[[int], Origin],
    ) -> Iterator[Reading]:
        sessions, key = (
            LoggedSessions(self._tracer, shapes, place_of),
            SESSIONS + self._tables.service,
        )
        earlier = self._states(key).get(self._source, {})
        progress = self._context.progress
        sessions.trace(tracked(executions, progress, "Tracing queries", len(executions)), earlier)
        self._find_transient(sessions)
        sessions.follow(self._transient)
        self.read_times = sessions.read_times
        yield from self._edges(sessions, origin_of)
        yield from self._uses(sessions)
        yield from self._placeholders(origin_of(0))
        yield from _not_understood(sessions, origin_of)
        if hidden := {n for n, each in enumerate(shapes) if self._hides_tables(each.fingerprint)}:
            yield from self._note_hidden([e for e in executions if e.shape in hidden], origin_of)
        if (state := sessions.state(earlier)) or earlier:
            latest = max((rows[-1][0] for rows in state.values()), default=None)
            yield SourceState(self._source, key, state or None, last_seen=latest)

    def _hides_tables(self, sql: str) -> bool:
        if is_cut_short(sql):
            return not _PLAIN_INSERT.match(sql)
        return any(
            _DYNAMIC.search(text) or (kind == "block" and _DYNAMIC_IN_BLOCK.search(text))
            for text, _, kind in self._tracer.statements(sql)
            if kind != "routine"
        )

    def _note_hidden(
        self, executions: list[QueryExecution], origin_of: Callable[[int], Origin]
    ) -> Iterator[Finding]:
        if executions:
            self.last_hidden = max(each.time for each in executions)
            yield Finding(
                "the log cannot show that a table is unused, because it does not tell the tables "
                f"of {names.counted(len({each.shape for each in executions}), 'kind')} of query. "
                "Such a query is dynamic SQL or a job without SQL, or its text is cut short. In a "
                "file, a wrong --dialect also cuts it, at a quote or a comment."
            ).at(origin_of(executions[0].shape))

    def _find_transient(self, sessions: LoggedSessions) -> None:
        """A table that came and went, as in a rebuild by renaming, only passes lineage on."""
        for statement in sessions.shapes:
            self._dropped.update(statement.dropped.values())
            made = (key for key in statement.made.values() if key and self._is_crawled(key))
            for key in filter(None, (*statement.dropped.values(), *made)):
                if not self._tables.stored(key):
                    self._transient.add(key)
        # A table that is dropped and made anew each night is still there.
        self._transient -= {key for key in sessions.lasting() if not self._is_crawled(key)}

    def _is_crawled(self, key: str) -> bool:
        return self._crawled is not None and key.startswith(f"{self._crawled}.")

    def _keeps(self, key: str) -> bool:
        """Whether a table is in the catalog or gets a placeholder. No log brings one back."""
        if entity := self._tables.entity(key):
            return not entity.deleted
        is_unsure = key in self._transient or key in self._tracer.ambiguous
        return not (is_unsure or self._is_crawled(key) or self._tables.is_system(key))

    def _edges(
        self, sessions: LoggedSessions, origin_of: Callable[[int], Origin]
    ) -> Iterator[Reading]:
        edges: dict[str, tuple[int, Record]] = {}
        seen = sessions.last_seen.items()
        for steps, time in tracked(seen, self._context.progress, "Tracing lineage", len(seen)):
            lineage = self._kept(self._tracer.together(steps, self._transient))
            origin = origin_of(sessions.shapes[steps[-1]])
            for edge in self._tables.written_edges(lineage, {}, origin, self._source, ""):
                if not _only_updates_itself(edge.body):
                    text = orjson.dumps(edge.body, option=orjson.OPT_SORT_KEYS)
                    part = f"query:{sha256(text).hexdigest()[:24]}"
                    edges[part] = max(time, edges.get(part, (0,))[0]), edge
        for part, (time, edge) in edges.items():
            yield replace(edge, part=part)
            if time > self._states(part).get(self._source, {}).get("time", 0):
                yield SourceState(self._source, part, {"time": time}, last_seen=time)

    def _kept(self, lineage: ScriptLineage) -> ScriptLineage:
        """The writes between tables that the catalog has, or may have."""
        kept = ScriptLineage()
        for key, written in lineage.writes.items():
            definition, entity = lineage.defined.get(key), self._tables.entity(key)
            is_known = entity is not None and not entity.document.get("placeholder")
            # Whoever lists a view knows its present SQL.
            if not self._is_kept(key) or (is_known and definition and definition.kind == "View"):
                continue
            parents = {*filter(self._is_kept, written.relations)}
            if self._crawled and not self._is_crawled(key):
                parents = {*filter(self._is_crawled, parents)}
            if parents:
                kept.writes[key] = replace(written, relations=parents)
                self._shown[key] |= dict.fromkeys(written.outputs)
            for parent in parents:
                read = (each.column for each in written.sources if each.relation == parent)
                self._shown[parent] |= dict.fromkeys(sorted(read))
        return kept

    def _uses(self, sessions: LoggedSessions) -> Iterator[Use]:
        counted, words = cache(self._counted), cache(_unquoted_words)
        for (statement, temporary, user, calls), times in sessions.times.items():
            for key, kind, columns in counted(statement, temporary):
                text = words(statement)
                yield Use(key, self._source, times, kind, user, columns, calls, query=text)

    def _counted(self, statement: TracedStatement, temporary: frozenset[str]) -> list[Access]:
        found: list[Access] = []
        if statement.renames and not temporary:
            return found  # Only a rebuild, which renames a table that it has just made, is a write.
        for access in self._through_left_out_views(statement.accesses):
            key, parts = access.key, names.split(access.key)
            if access.kind == UNCLEAR:  # Its key is that of a table in the catalog.
                is_counted = parts[-1].casefold() not in temporary
            elif (name := parts[-1].casefold()) in temporary:
                is_counted = name not in statement.unqualified and bool(self._tables.stored(key))
            else:
                is_counted = self._is_kept(key)
            if is_counted and (self._crawled is None or self._is_crawled(key)):
                is_new = access.kind == WRITE and key not in self._dropped
                is_new &= bool(_CREATION.match(statement.statement.text))
                found.append(access._replace(kind="create") if is_new else access)
                if access.kind != UNCLEAR:
                    self._shown[key] |= dict.fromkeys(sorted(access.columns or ()))
                if access.kind == READ:
                    self.databases.add(names.join(parts[:2]))
        return found

    def _through_left_out_views(self, accesses: list[Access]) -> Iterator[Access]:
        for access in accesses:
            if access.kind == READ and self._crawled and not self._is_kept(access.key):
                yield from (Access(key, "read", None) for key in self._behind(access.key))
            else:
                yield access

    def _behind(self, view: str) -> set[str]:
        """What a view reads, through the views that the crawl has left out."""
        found, waiting = {view}, [view]
        while waiting:
            read = self._tables.views.get(key := waiting.pop())
            if read == []:
                self.untraced_views.add(key)
            waiting += (each for each in read or () if not (each in found or self._is_kept(each)))
            found.update(read or ())
        return found

    def _placeholders(self, origin: Origin) -> Iterator[Record]:
        """A placeholder keeps the columns that earlier queries have shown."""
        shown = {}
        for key, columns in self._shown.items():
            entity = self._tables.entity(key)
            stored: Document = entity.document if entity else {"placeholder": True}
            if stored.get("placeholder"):
                shown[key] = [*(each["name"] for each in stored.get("columns", ())), *columns]
        return self._tables.placeholders(shown, origin, self._source, _PLACEHOLDERS)


def _unquoted_words(statement: TracedStatement) -> str:
    """These stay the same if a log is read again in another dialect, or with more tables known."""
    return " ".join(filter(None, _UNQUOTED_WORD.findall(statement.statement.text)))


def _only_updates_itself(edge: Document) -> bool:
    """An UPDATE's filter, or `SET n = n + 1`, moves no data from one column to another."""
    mappings = edge["lineageDetails"]["columnsLineage"]
    is_moving = any(each["fromColumns"] != [each["toColumn"]] for each in mappings)
    return edge["fromEntity"] == edge["toEntity"] and not is_moving


def _not_understood(
    sessions: LoggedSessions, origin_of: Callable[[int], Origin]
) -> Iterator[Finding]:
    """The tracer's reasons may quote the query, so only places are given."""
    shapes = sorted({n for statement, n in sessions.shapes.items() if statement.is_unparsed})
    if shapes:
        places = [str(origin) for origin in map(origin_of, shapes) if origin.line]
        listed = f", as at {', '.join(places[:_SHOWN_PLACES])}" if places else ""
        unparsed = (statement for statement in sessions.shapes if statement.is_unparsed)
        named = sorted({access.key for each in unparsed for access in each.accesses})
        yield Finding(
            f"{names.counted(len(shapes), 'kind')} of query could not be understood{listed}. So "
            f"these may lack lineage, and do not count as unused: {names.first_few(named, 5)}."
        )
