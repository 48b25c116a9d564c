"""Traces SQL files in the order that their tables need."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kg.formats import sql_routines
from kg.formats.sql_migrations import is_numbered, undoes, without_down_sections
from kg.formats.sql_tables import SqlTables
from kg.sql import statements
from kg.sql.definitions import SchemaChange
from kg.sql.scripts import Script, ScriptLineage
from kg.sql.sessions import ConnectionState


def traced(files: Mapping[str, str], tables: SqlTables) -> Iterator[tuple[str, ScriptLineage]]:
    """Traces texts, given by their files' names, each after those that define its tables.

    Tracing them once in the order of their names shows which tables each one needs.
    """
    by_name = sorted((name for name in files if not undoes(name)), key=_natural)
    found = _traced_in_turn(by_name, files, tables)
    if (order := _ordered(found)) != by_name:
        tables.forget_definitions()
        found = _traced_in_turn(order, files, tables)
    return ((name, each.lineage) for name, each in found.items())


class _Traced(NamedTuple):
    lineage: ScriptLineage
    needed: set[str]
    """The tables that the script has looked for."""
    temporary: set[str]
    """Those that it leaves behind for a later script of the same connection."""


def _traced_in_turn(
    order: Sequence[str], files: Mapping[str, str], tables: SqlTables
) -> dict[str, _Traced]:
    found, connection = {}, ConnectionState()
    for name in order:
        tables.asked, script = set(), tables.script()
        script.connection = connection
        lineage = _trace(script, files[name])
        needed, tables.asked = tables.asked, set()
        for change in lineage.changes:
            if _is_cleanup(name, change):
                needed -= {change.table} - lineage.reads.keys()
            elif change.kind in ("drop", "rename"):
                tables.remove(change.table, change.column)
        for key, definition in lineage.defined.items():
            tables.define(key, definition)
        found[name] = _Traced(lineage, needed, script.left_behind())
    return found


def _trace(script: Script, text: str) -> ScriptLineage:
    found = statements.split(without_down_sections(text), script.platform)
    return sql_routines.run_statements(script, statements.with_variables(found, script.platform))


def _is_cleanup(name: str, change: SchemaChange) -> bool:
    """A file that is no migration may run at any time, so a table that it drops may be back."""
    return change.kind == "drop" and not (change.column or is_numbered(name))


def _natural(name: str) -> list[tuple[str, int]]:
    """Sorts V2 before V10, and V1__ before V1.1__."""
    pieces = re.findall(r"(\D*)(\d{0,30})", name.replace("__", "\0"))
    return [(text, int(digits or -1)) for text, digits in pieces]


def _ordered(found: Mapping[str, _Traced]) -> list[str]:
    """Keeps the given order, except that a file comes after those that it depends on."""
    place = {name: n for n, name in enumerate(found)}
    changers: dict[str, list[str]] = defaultdict(list)
    creators: dict[str, str] = {}
    for name, (lineage, _, _) in found.items():
        changed = (each.table for each in lineage.changes if not _is_cleanup(name, each))
        for key in {*lineage.defined, *changed}:
            changers[key].append(name)
        for key in (key for key in lineage.created if key not in creators):
            creators[key] = name
    replaced = {
        change.table
        for name, each in found.items()
        for change in each.lineage.changes
        if change.kind == "replace" and creators.get(change.table) == name
    }
    fillers = {key: name for name in reversed([*found]) for key in found[name].temporary}

    def before(name: str) -> Iterator[str]:
        for key in found[name].needed:
            if key in fillers and key not in creators:
                yield fillers[key]
            is_reader = name not in changers[key]
            for other in changers[key] if name != creators.get(key) else ():
                are_migrations = is_numbered(name) and is_numbered(other)
                is_earlier = place[other] < place[name]
                # A migration that makes a table again comes after those that used the former one.
                is_first = other == creators.get(key) and not (are_migrations and key in replaced)
                if is_earlier or is_first or (is_reader and not are_migrations):
                    yield other

    order, met = [], set()
    waiting = [(name, False) for name in reversed([*found])]
    while waiting:
        name, is_ready = waiting.pop()
        if is_ready:
            order.append(name)
        elif name not in met:  # In a cycle, the file that was met first goes last.
            met.add(name)
            others = sorted(set(before(name)), key=place.__getitem__, reverse=True)
            waiting += [(name, True), *((other, False) for other in others)]
    return order
