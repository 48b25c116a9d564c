"""What the statements of a log read and write. Each distinct one is parsed once."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from kg.formats.queries.tables import LogTables
from kg.formats.sql_routines import run_statements
from kg.model import names
from kg.sql.rows import BEHIND_A_STAR
from kg.sql.scripts import Script, ScriptLineage
from kg.sql.sessions import SessionTable
from kg.sql.statements import ScriptStatement, split

UNKNOWN_WORD = "'??'"
"""Stands for a quoted word that may have been a string or a column."""

_WORD = re.compile(r'"([^"]+)"|`([^`]+)`|\[([^\]]+)\]|([\w$#]+)')
_BARE = re.compile(rf"""(?<![\w$."`\[])(?:{_WORD.pattern})(?![\w$."`\]])""")
_AROUND_A_QUERY = re.compile(
    r"DECLARE \S+ (?:\w+ ){0,3}?CURSOR (?:\w+ HOLD )?FOR |EXPLAIN (?:ANALYZE |\(ANALYZE[^)]*\) )",
    re.IGNORECASE,
)
_WITHOUT_TABLES = re.compile(
    r"(?:FETCH|MOVE|CLOSE|(?:CREATE|ALTER) (?:OR REPLACE )?(?:ROW ACCESS |MASKING )?POLICY"
    r"|CREATE (?:OR REPLACE )?RULE) ",
    re.IGNORECASE,
)
_RESET = re.compile(r"RESET (?:ALL|search_path)$|DISCARD ALL$|SET search_path \S+ DEFAULT$", re.I)


class SearchPath(NamedTuple):
    """Where a session's unqualified names are looked for."""

    database: str | None
    search_path: tuple[str, ...]
    is_guessed: bool
    """Whether the client may have chosen another search path as it connected."""


class Access(NamedTuple):
    key: str
    kind: Literal["read", "write", "create", "unclear", "columns"]
    columns: frozenset[str] | None


@dataclass(eq=False, slots=True)
class TracedStatement:
    """One statement, traced as if its session had run nothing before. Names are in lower case."""

    statement: ScriptStatement
    place: SearchPath
    lineage: ScriptLineage
    next_place: SearchPath | None = None
    """Where USE or SET leaves the session."""
    resets: bool = False
    renames: bool = False
    accesses: list[Access] = field(default_factory=list)
    named: set[str] = field(default_factory=set)
    """The names of the tables that it expects to be there."""
    made: dict[str, str | None] = field(default_factory=dict)
    """The key of each table that it makes, by name. A temporary table has none."""
    written: set[str] = field(default_factory=set)
    dropped: dict[str, str | None] = field(default_factory=dict)
    unqualified: set[str] = field(default_factory=set)
    is_unparsed: bool = False
    """Whether it may name a table of the catalog, and nothing of its columns was understood."""


class Tracer:
    def __init__(self, tables: LogTables) -> None:
        self._tables = tables
        self.ambiguous: set[str] = set()
        """The keys of names that the catalog lacks, and that may mean several of its tables."""
        self.statements = cache(lambda sql: [*split(sql, tables.platform)])
        self.trace = cache(self._trace)

    def together(self, steps: Sequence[TracedStatement], transient: set[str]) -> ScriptLineage:
        """The lineage of one session's statements. It passes through the `transient` tables."""
        if len(steps) == 1 and transient.isdisjoint(steps[0].lineage.writes):
            return steps[0].lineage
        script = self._tables.script()
        for step in steps:
            start = self._tables.script(*step.place[:2])
            script.database, script.search_path = start.database, start.search_path
            _run(script, step.statement)
        for table in [each for each in script.tables.values() if each.key in transient]:
            script.drop(table)
        return _lineage(script, [step.statement for step in steps])

    def _trace(self, statement: ScriptStatement, place: SearchPath) -> TracedStatement:
        script = self._tables.script(*place[:2])
        start = script.database, [*script.search_path]
        _run(script, statement)
        traced = TracedStatement(statement, place, _lineage(script, [statement]))
        traced.resets = bool(_RESET.match(statement.text))
        if (script.database, script.search_path) != start:
            traced.next_place = SearchPath(script.database, tuple(script.search_path), False)
        traced.unqualified = {"".join(each).casefold() for each in _BARE.findall(statement.text)}
        others = []
        for table in script.tables.values():
            _note(traced, table)
            namesakes = [*self._namesakes(traced, table)]
            if table.key and namesakes and self._tables.entity(table.key) is None:
                schema = names.split(namesakes[0])[2]
                if len(namesakes) == 1 and schema not in start[1]:
                    wider = place._replace(search_path=(*start[1], schema))
                    return self.trace(statement, wider)
                self.ambiguous.add(table.key)
            others += namesakes
        traced.accesses = [*self._accesses(traced, others)]
        traced.unqualified &= traced.named
        return traced

    def _namesakes(self, traced: TracedStatement, table: SessionTable) -> Iterator[str]:
        """The other tables that a name may have meant, as far as the log tells."""
        if table.is_new or not table.key:
            return
        database, schema, name = (each.casefold() for each in table.path)
        is_anywhere = traced.place.is_guessed and name in traced.unqualified
        for entity in self._tables.tables_named(name) if is_anywhere or not database else ():
            _, own_database, own_schema, _ = names.split(entity.full_name.casefold())
            fits = database in ("", own_database) and (is_anywhere or schema == own_schema)
            if fits and entity.full_name != table.key:
                yield entity.full_name

    def _accesses(self, traced: TracedStatement, namesakes: list[str]) -> Iterator[Access]:
        lineage = traced.lineage
        if any(each.kind == "View" for each in lineage.defined.values()):
            return  # To define a view reads no data.
        if any(each.kind == "rename" for each in lineage.changes):
            traced.renames = True
            yield from (Access(key, "write", None) for key in lineage.writes)
            return
        every = (*lineage.writes.values(), *lineage.selects)
        problems = {reason for each in every for reason in each.problems}
        problems |= {each.reason for each in lineage.problems}
        is_partial = bool(problems)
        for key, written in lineage.writes.items():
            yield Access(key, "write", None if is_partial else frozenset(written.outputs))
        for key, columns in lineage.reads.items():
            if key not in lineage.writes:
                yield Access(key, "read", None if is_partial else frozenset(columns))
            elif columns:
                # An UPDATE's filter keeps its columns in use, and is no read of the table.
                yield Access(key, "columns", frozenset(columns))
        unclear = set(namesakes if lineage.reads else ())
        keys = (*lineage.reads, *lineage.writes)
        is_of_system = bool(keys) and all(map(self._tables.is_system, keys))
        if is_partial and not (is_of_system or any(e.outputs or e.sources for e in every)):
            words = {"".join(each) for each in _WORD.findall(traced.statement.text)}
            found = (self._tables.tables_named(word.casefold()) for word in words)
            unclear |= {each.full_name for entities in found for each in entities}
            traced.is_unparsed = bool(unclear or keys) and problems != {BEHIND_A_STAR}
        for key in sorted(unclear.difference(lineage.reads, lineage.writes)):
            yield Access(key, "unclear", None)


def _run(script: Script, statement: ScriptStatement) -> None:
    """The definition of a routine runs nothing."""
    if statement.kind == "plain" and not _WITHOUT_TABLES.match(statement.text):
        around = _AROUND_A_QUERY.match(statement.text)
        script.run(statement.text[around.end() :] if around else statement.text)
    elif statement.kind == "block":
        run_statements(script, [statement])


def _lineage(script: Script, statements: Sequence[ScriptStatement]) -> ScriptLineage:
    lineage = script.lineage()
    if any(UNKNOWN_WORD in each.text for each in statements):
        for each in (*lineage.writes.values(), *lineage.selects):
            each.problems.append("a quoted word is not known")
    return lineage


def _note(traced: TracedStatement, table: SessionTable) -> None:
    name = table.path[-1].casefold()
    # T-SQL's `#name` is new to a script that only uses it.
    is_made = table.is_new and bool(table.key or table.definition.kind)
    if is_made:
        traced.made[name] = table.key
    else:
        traced.named.add(name)
    if table.is_dropped:
        traced.dropped[name] = table.key
    if table.is_altered or len(table.flows) > (table.is_new and not is_made):
        traced.written.add(name)
