"""What a script of DDL and DML defines, drops, reads and writes.

A statement that is not understood is a problem, and leaves partial lineage between its tables.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import NamedTuple, Protocol

from sqlglot import exp
from sqlglot.errors import SqlglotError

from kg.cancellation import checkpoint
from kg.sql import wording
from kg.sql.ddl import DdlInterpreter
from kg.sql.definitions import SchemaChange, TableDefinition
from kg.sql.dialects import dialect_of
from kg.sql.lineage import QueryLineage
from kg.sql.rewrites import (
    CHECKED_TABLE,
    SCHEDULED,
    TIED_TABLE,
    has_no_lineage,
    rewritten,
    simplified,
)
from kg.sql.routines import Routine
from kg.sql.rows import Rows
from kg.sql.scopes import RoutineContext, Scope, TraceState
from kg.sql.sessions import Path, RowFlow, SessionTable, SqlSession, Tables
from kg.sql.syntax import SqlStatement, UnparsableSqlError, parse_any
from kg.sql.words import checked_names, words_of
from kg.sql.writes import WriteTracer

__all__ = ["Path", "Script", "ScriptLineage", "ScriptProblem", "Tables"]

_NAME = r'"[^"]*"|`[^`]*`|\[[^\]]*\]|\'[^\']*\'|[\w$-]+'
_USE = re.compile(r"use\s+(?:(database|catalog|schema)\s+)?(.+)", re.IGNORECASE | re.DOTALL)
_SEARCH_PATH = re.compile(
    r"(?:(?:alter\s+session\s+)?set\s+(?:(?:local|session|current)\s+)?"
    r"(?:search_path|current_schema|schema|@@dataset_id)\b\s*(?:to\b|=)?|database\s)(.+)"
    r"|select\s+(?:pg_catalog\.)?set_config\s*\(\s*'search_path'\s*,\s*('[^']*').*",
    re.IGNORECASE | re.DOTALL,
)
_TABLE_DDL = re.compile(r"(?:create|alter)\s+(?:(?!on\s)\w+\s+){0,5}?(?:table|view)\b", re.I)
_DECLARED = re.compile(r"declare\s+(\w+(?:\s*,\s*\w+)*)", re.IGNORECASE)
_SCHEMA_RENAME = re.compile(r"alter\s+schema\s+(.+\srename\s+to\s.+)", re.IGNORECASE | re.DOTALL)
_DROPS_MORE = re.compile(
    r"drop\s+(?:type|domain|function|extension|aggregate|collation|user)\b.*\bcascade\b"
    r"|create\s+or\s+replace\s+(?:transient\s+)?(?:schema|database)\b"
    r"|alter\s+table\b.*\bset\s+unused\b",
    re.IGNORECASE | re.DOTALL,
)
_USING_DATABASES = ("snowflake", "tsql", "fabric", "redshift", "postgres")
"""In the other dialects, what USE calls a database is the catalog's schema."""


class ScriptProblem(NamedTuple):
    line: int
    reason: str


@dataclass(slots=True)
class ScriptLineage:
    """Tables are given by their keys. Lineage has been followed through temporary tables."""

    writes: dict[str, QueryLineage] = field(default_factory=dict)
    """For each table, all the statements that write it."""
    selects: list[QueryLineage] = field(default_factory=list)
    """The statements that write no table, or only a temporary one that nothing reads."""
    reads: dict[str, set[str]] = field(default_factory=dict)
    """Each table that is read, with the columns that are named."""
    defined: dict[str, TableDefinition] = field(default_factory=dict)
    """The tables that it creates or alters, as they are at its end."""
    created: set[str] = field(default_factory=set)
    """Those of them that it creates."""
    unread: set[str] = field(default_factory=set)
    """Those of them whose CREATE was not understood."""
    files: set[str] = field(default_factory=set)
    """The keys that stand for files, and not for tables."""
    changes: list[SchemaChange] = field(default_factory=list)
    added: dict[str, set[str]] = field(default_factory=dict)
    """The columns that it adds to each table, in lower case, even if it drops them again."""
    cascaded: set[tuple[str, str | None]] = field(default_factory=set)
    """What it drops with CASCADE: a table, with the name of a column or else `None`."""
    kept_filled: set[str] = field(default_factory=set)
    """The tables whose data goes on flowing after the script has ended, as a view's does."""
    routines: list[Routine] = field(default_factory=list)
    """The routines that it creates, renames and drops, in order."""
    row_types: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    """The fields of the composite types that it creates, by schema and name."""
    problems: list[ScriptProblem] = field(default_factory=list)
    unknown: list[ScriptProblem] = field(default_factory=list)
    """The statements that may change tables in ways that `changes` does not show."""


class Procedure(RoutineContext, Protocol):
    """The routine that a script is running. It reports its problems itself."""

    knows_functions: bool

    @property
    def needs_all_outputs(self) -> bool: ...

    def recorded(
        self, flow: RowFlow, written: Sequence[tuple[SessionTable, Rows]]
    ) -> tuple[RowFlow, list[tuple[SessionTable, Rows]]]:
        """Adds to a statement what its variables and the conditions around it stand for."""


class Script(SqlSession):
    """Traces the statements of one session in turn."""

    def __init__(
        self,
        platform: str,
        tables: Tables,
        database: str,
        search_path: Sequence[str],
        variables: Collection[str] = (),
    ) -> None:
        super().__init__(dialect_of(platform), tables, database, search_path)
        self.platform = platform
        self.variables = {each.lower() for each in variables}
        self.procedure: Procedure | None = None
        self._first_path = list(search_path)
        self._selects: list[RowFlow] = []
        self._changes: list[SchemaChange] = []
        self._problems: list[ScriptProblem] = []
        self._unknown: list[ScriptProblem] = []
        self._unread: set[str] = set()

    def run(self, sql: str, line: int = 1) -> None:
        """Traces one statement that holds no others."""
        checkpoint()
        filled, template = wording.without_placeholders(sql, self.dialect.name)
        text = wording.from_first_word(filled, self.dialect.name)
        if declared := _DECLARED.match(text):
            self.variables.update(re.findall(r"\w+", declared[1].lower()))
        if _DROPS_MORE.match(text):
            self._unknown.append(ScriptProblem(line, "it may also drop tables, views or columns"))
        if has_no_lineage(text) and not _SEARCH_PATH.match(text):
            self._mark_checked(text)
            return
        try:
            if text.endswith("\\gexec"):
                raise UnparsableSqlError("it runs dynamic SQL")
            if not self._moves(text):
                for each in filterfalse(has_no_lineage, rewritten(text)):
                    written = self._trace(self._parsed(each, line), line, template)
                    for table in written if SCHEDULED.match(text) else ():
                        table.is_kept_filled = True
        except UnparsableSqlError as error:
            self.not_understood(sql, line, str(error))
        except RecursionError:
            self.not_understood(sql, line, "it is nested too deeply")
        except (SqlglotError, AttributeError, LookupError, TypeError, ValueError):
            # sqlglot gives trees of any shape for SQL that no database takes.
            self.not_understood(sql, line, "it cannot be analysed")
        self._mark_checked(text)

    def _mark_checked(self, text: str) -> None:
        """Notes the columns that a table's own check constraints and row policies use."""
        if (found := CHECKED_TABLE.match(text)) and (parts := self._names(found[1])):
            table, named = self.find(parts), checked_names(words_of(text, self.dialect))
            for column in table.definition.columns:
                if column.name.lower() in named:
                    table.definition.put(column._replace(is_checked=True), column.name)
                    table.is_altered = True

    def not_understood(self, sql: str, line: int, reason: str) -> None:
        """Records a problem, and partial lineage between the tables that the text names."""
        self._problems += [] if self.procedure else [ScriptProblem(line, reason)]
        self._unknown.append(ScriptProblem(line, reason))
        filled, _ = wording.without_placeholders(sql, self.dialect.name)
        text = wording.from_first_word(filled, self.dialect.name)
        read, written = set(), []
        for name, is_written in wording.named_tables(text, self.dialect.name):
            with suppress(SqlglotError, ValueError):
                parts = self.parts(exp.to_table(name, dialect=self.dialect.grammar))
                if parts[-1].lower() not in self.variables | wording.stand_ins(name):
                    table = self.find(parts)
                    written += [table] if is_written else []
                    read |= set() if is_written else {table.id}
        if (tied := TIED_TABLE.match(text)) and (parts := self._names(tied[1])):
            needed = {each.id for each in (self.find(parts), *written)}
            self._record(RowFlow(Rows(), set(), read | needed, [reason]), [])
        if not _TABLE_DDL.match(text):
            if re.search(r"\b(?:update|delete|merge)\b", text, re.IGNORECASE):
                read |= {table.id for table in written[:1]}
        elif written:
            written[0].definition.has_all_columns, written[0].is_altered = False, True
            if written[0].key and text[:6].lower() == "create":
                self._unread.add(written[0].key)
        for table in written:  # The statement may be a rule or a task.
            table.is_kept_filled = True
        filled_tables = (t for t in written if read or t.is_passed_through or self.procedure)
        self._record(RowFlow(Rows(), set(), read, [reason]), [(t, Rows()) for t in filled_tables])

    def _record(self, flow: RowFlow, written: list[tuple[SessionTable, Rows]]) -> None:
        is_query = not written
        if self.procedure:
            flow, written = self.procedure.recorded(flow, written)
        for table, rows in written:
            table.flows.append(flow._replace(rows=rows))
        if flow.relations and is_query:
            self._selects.append(flow)

    def _moves(self, text: str) -> bool:
        """Follows USE and SET search_path. Returns whether the statement is one of them."""
        if found := _SEARCH_PATH.match(text):
            listed = found[1] or found[2]
            is_one_string = found[2] or self.dialect.name in ("duckdb", "snowflake")
            schemas = self._names(listed.replace("'", "") if is_one_string else listed)
            if listed.strip().upper() == "DEFAULT":
                schemas = self._first_path
            self.search_path = [s for s in schemas if not s.lower().startswith(("$", "pg_"))]
            self.search_path = self.search_path or self._first_path
        elif found := _USE.match(text):
            kind, (*above, name) = (found[1] or "").lower(), self._names(found[2])
            is_database = kind != "schema" and self.dialect.name in _USING_DATABASES
            if kind == "catalog" or (is_database and not above):
                self.database, self.search_path = name, [self.dialect.default_schema]
            else:
                self.database, self.search_path = [self.database, *above][-1], [name]
        return bool(found)

    def _names(self, text: str) -> list[str]:
        found = re.findall(_NAME, wording.without_comments(text, self.dialect.name))
        written = (n[1:-1] if n[0] in "\"'`[" else self.dialect.fold(n) for n in found)
        return [wording.as_written(name) for name in written if name]

    def _parsed(self, text: str, line: int) -> SqlStatement:
        """If sqlglot does not know an option of some DDL, it is parsed without its options."""
        if renamed := _SCHEMA_RENAME.fullmatch(text):  # sqlglot parses it only for a table.
            statement = parse_any(f"ALTER TABLE {renamed[1]}", self.platform, line)
            statement.root.set("kind", "SCHEMA")
            return statement
        try:
            statement = parse_any(text, self.platform, line)
            if isinstance(statement.root, exp.Command):
                raise UnparsableSqlError("it is not understood")
        except UnparsableSqlError:
            for shorter in simplified(text, self.dialect.name):
                with suppress(UnparsableSqlError):
                    statement = parse_any(shorter, self.platform, line)
                    if not isinstance(statement.root, exp.Command):
                        return statement
            raise
        return statement

    def _trace(
        self, statement: SqlStatement, line: int, template: str | None
    ) -> list[SessionTable]:
        """Returns the tables that the statement writes."""
        root = statement.root
        state = TraceState(
            self.dialect,
            self.variables | wording.stand_ins(statement.sql),
            guesses=True,
            routines=self.procedure,
        )
        is_view = isinstance(root, exp.Create) and root.kind == "VIEW"
        tracer = WriteTracer(
            state,
            self,
            binds_stars=is_view and self.dialect.binds_stars,
            knows_functions=bool(self.procedure and self.procedure.knows_functions),
        )
        ddl, rows = DdlInterpreter(self, statement, tracer, state, line), Rows()
        if not ddl.run():
            if not tracer.takes(root):
                raise UnparsableSqlError("it is not understood")
            rows = tracer.rows(root, Scope(state))
            if not self.procedure or self.procedure.needs_all_outputs:
                state.need(rows.whole())
        self._changes += ddl.changes
        self._unknown += [ScriptProblem(line, ddl.unknown)] if ddl.unknown else []
        reads = tracer.relations or self.procedure
        if reads and (root.find(exp.Query) or not isinstance(root, exp.DDL | exp.Alter)):
            for name in statement.lost_arguments():
                if not (isinstance(root, exp.Copy) or name.lower() in state.variables):
                    state.add_problem(f"the argument {name} is not understood")
        for table, written in tracer.written:
            names = (each.name for each in written.columns if table.definition.has_all_columns)
            state.missing.update(n.lower() for n in names if n and not table.definition.column(n))
        problems = [wording.as_written(each) for each in (template, *state.problems) if each]
        if problems and (tracer.relations or tracer.written) and not self.procedure:
            self._problems.append(ScriptProblem(line, problems[0]))
        if tracer.loads_file:
            problems.append("the columns of a file are not known")
        flow = RowFlow(rows, state.named, set(tracer.relations), problems, frozenset(state.missing))
        self._record(flow, tracer.written)
        return [table for table, _ in tracer.written]

    def lineage(self) -> ScriptLineage:
        result = ScriptLineage(problems=list(self._problems), unread=set(self._unread))
        result.unknown, result.files = list(self._unknown), set(self.files)
        made = (each for each in self.tables.values() if each.is_new and not each.is_dropped)
        result.created = {each.key for each in made if each.key}
        lasting: dict[str, list[SessionTable]] = defaultdict(list)
        for table in self.tables.values():
            if table.key and not table.is_passed_through:
                lasting[table.key].append(table)
                result.added.setdefault(table.key, set()).update(table.added)
                result.cascaded |= {(table.key, column) for column in table.cascaded}
                result.kept_filled |= {table.key} if table.is_kept_filled else set()
                if (table.is_new or table.is_altered) and not table.is_dropped:
                    result.defined[table.key] = table.definition
        every = list(self._selects)
        for key, tables in lasting.items():
            if flows := [flow for table in tables for flow in table.flows]:
                result.writes[key] = self.combined(flows, tables[-1])
                every += flows
        result.selects = [self.combined([each]) for each in self._selects]
        used = set(map(id, self.behind(every)))
        unused = [f for t in self.tables.values() for f in t.flows if id(f) not in used]
        result.selects += (self.combined([each]) for each in unused if each.relations)
        for lineage in (*result.writes.values(), *result.selects):
            for key in lineage.relations:
                result.reads.setdefault(key, set())
            for source in lineage.sources:
                result.reads.setdefault(source.relation, set()).add(source.column)
        result.changes = self._lasting_changes(result.created)
        return result

    def _lasting_changes(self, made: set[str]) -> list[SchemaChange]:
        """A table whose name is there again at the end is replaced, whatever was done to it."""
        changes, replaced = [], set()
        for change in self._changes:
            if change.table not in made:
                if change.kind == "rename" and change.column is None and change.to not in made:
                    change = change._replace(kind="drop", to=None)
                changes += [change] if change.kind != "replace" else []
            elif change.table not in replaced:
                replaced.add(change.table)
                changes.append(SchemaChange("replace", change.table, None, None, change.line))
        return changes
