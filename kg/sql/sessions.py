"""The tables that a script has met, what its names mean, and lineage through temporary tables."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from sqlglot import exp

from kg.sql.definitions import ColumnDefinition, TableDefinition
from kg.sql.dialects import Dialect
from kg.sql.lineage import QueryLineage
from kg.sql.rows import Fields, Relation, Rows, SourceColumn, is_name
from kg.sql.wording import as_written

Path = tuple[str, str, str]
"""A database, a schema and a table. A part that neither the SQL nor the session gives is empty."""


class Tables(Protocol):
    """What is known of the tables before a script runs."""

    def relation(self, path: Path) -> Relation: ...
    def has(self, path: Path) -> bool: ...
    def definition(self, key: str) -> TableDefinition | None: ...
    def file(self, address: str) -> Relation: ...
    def within(self, database: str, schema: str | None) -> list[Path]: ...


class RowFlow(NamedTuple):
    """The rows that one statement writes or returns. Relations are `SessionTable.id`s."""

    rows: Rows
    named: set[SourceColumn]
    relations: set[str]
    problems: list[str]
    missing: frozenset[str] = frozenset()


@dataclass(eq=False, slots=True)
class SessionTable:
    """One table, from its creation to its drop. Two of them can have the same name in turn."""

    id: str
    path: Path
    key: str | None
    """`None` for a temporary table."""
    definition: TableDefinition
    fields: Fields | None = None
    is_new: bool = False
    is_altered: bool = False
    is_dropped: bool = False
    flows: list[RowFlow] = field(default_factory=list)
    is_kept_filled: bool = False
    """Whether the script sets up what fills it later: a view, a task, a partition or a formula."""
    cascaded: set[str | None] = field(default_factory=set)
    """The columns that were dropped with CASCADE. `None` stands for the table itself."""
    added: set[str] = field(default_factory=set)
    """The columns that the script has added, in lower case."""
    dropped: set[str] = field(default_factory=set)
    """The columns that the script has dropped, in lower case."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The present names of its columns, by their former names in lower case."""

    @property
    def is_passed_through(self) -> bool:
        return self.key is None or (self.is_new and self.is_dropped)

    @property
    def relation(self) -> Relation:
        names = [each.name for each in self.definition.columns]
        if self.definition.has_all_columns:
            return Relation(self.id, names, self.fields)
        return Relation(self.id, None, self.fields, names)

    def present_name(self, column: str) -> str:
        return self.renamed.get(column.lower(), column)


@dataclass(slots=True)
class ConnectionState:
    """What scripts share that a client may run one after another, in one connection."""

    tables: dict[str, SessionTable] = field(default_factory=dict)
    """Every table that they have met, by its id."""
    temporary: dict[str, SessionTable] = field(default_factory=dict)
    """The latest temporary table of each name."""


class SqlSession:
    def __init__(self, dialect: Dialect, tables: Tables, database: str, schemas: Sequence[str]):
        self.dialect, self.known = dialect, tables
        self.database, self.search_path = database, list(schemas)
        self.tables: dict[str, SessionTable] = {}
        """Every table that has been met, by its id."""
        self.connection = ConnectionState()
        self.files: set[str] = set()
        self._live: dict[str, SessionTable] = {}
        self._temporary: dict[str, SessionTable] = {}
        self._dropped: set[str | None] = set()

    def parts(self, node: exp.Expr) -> list[str]:
        """The parts of a table's name. T-SQL's `#name` and `@name` keep their first character."""
        node = node.this if isinstance(node, exp.Schema) else node
        *above, last = node.parts if isinstance(node, exp.Table | exp.Column) else [node]
        mark = "#" if last.args.get("temporary") or last.args.get("global_") else ""
        mark = "@" if isinstance(last, exp.Parameter) else mark
        if node.args.get("catalog") and not node.args.get("db"):  # As in `shop..orders`.
            return [self.dialect.meant(above[0]), "", mark + self.dialect.meant(last)]
        return [*map(self.dialect.meant, above), mark + self.dialect.meant(last)]

    def path(self, parts: Sequence[str], *, is_new: bool = False) -> Path:
        """A new table goes in the first schema of the search path."""
        *above, name = map(as_written, parts)
        if above:
            database = above[-2] if above[1:] else self.database
            return database, above[-1] or self.dialect.default_schema, name
        choices = [(self.database, schema, name) for schema in self.search_path or [""]]
        if is_new or len(choices) == 1:
            return choices[0]
        return next(filter(self._exists, choices), choices[0])

    def _exists(self, path: Path) -> bool:
        return self.known.has(path) or self.known.relation(path).key in self._live

    def find(self, parts: Sequence[str]) -> SessionTable:
        """The table that a name means now. If the script has not made it, it was there before."""
        name = as_written(parts[-1]).lower()
        may_be_temporary = len(parts) == 1 or self.dialect.name == "snowflake"
        if may_be_temporary or _is_temporary(parts):
            found = self._temporary.get(name)
            if found and (
                len(parts) == 1 or _is_temporary(parts) or found.path == self.path(parts)
            ):
                return found
        path, left = self.path(parts), self.connection.temporary.get(name)
        may_be_left = left and not left.is_dropped and left.id not in self.tables
        if left and may_be_left and (_is_temporary(parts) or not (parts[1:] or self._exists(path))):
            return left
        if _is_temporary(parts):
            return self._of_another_script(parts)
        return self._existing(path, self.known.relation(path))

    def file(self, address: str) -> SessionTable:
        relation = self.known.file(as_written(address))
        self.files.add(relation.key)
        return self._existing(("", "", address), relation)

    def within(self, parts: Sequence[str], kind: str) -> list[SessionTable]:
        """The tables of a schema or a database."""
        if self.dialect.name == "bigquery":  # One pair of quotes may enclose the whole name.
            parts = ".".join(parts).split(".")
        if kind == "DATABASE" and self.dialect.default_schema:
            database, schema = parts[-1], None
        else:
            database, schema, _ = self.path([*parts, ""])
        met = (
            t for t in self._live.values() if t.path[0] == database and schema in (None, t.path[1])
        )
        return list(dict.fromkeys([*met, *map(self.find, self.known.within(database, schema))]))

    def _existing(self, path: Path, relation: Relation) -> SessionTable:
        if relation.key not in self._live:
            is_gone = relation.key in self._dropped
            relation = Relation(relation.key) if is_gone else relation
            earlier = None if is_gone else self.known.definition(relation.key)
            definition = earlier.copy() if earlier else TableDefinition()
            listed = relation.columns or relation.some_columns
            definition.columns = [
                definition.column(name) or ColumnDefinition(name) for name in listed
            ]
            definition.has_all_columns = bool(relation.columns)
            self._live[relation.key] = self._add(path, relation.key, definition)
            self._live[relation.key].fields = relation.fields
        return self._live[relation.key]

    def _of_another_script(self, parts: Sequence[str]) -> SessionTable:
        self.known.has(self.path(parts))  # That script has to be traced first.
        table = self.create(parts, TableDefinition(), is_temporary=True)
        table.is_new = False
        problem = f"it is not known what fills {parts[-1]}"
        table.flows.append(RowFlow(Rows(), set(), set(), [problem]))
        return table

    def _add(self, path: Path, key: str | None, definition: TableDefinition) -> SessionTable:
        table = SessionTable(str(len(self.connection.tables)), path, key, definition)
        self.tables[table.id] = self.connection.tables[table.id] = table
        return table

    def create(
        self, parts: Sequence[str], definition: TableDefinition, *, is_temporary: bool = False
    ) -> SessionTable:
        table = self._add(self.path(parts, is_new=True), None, definition)
        table.is_new = True
        self.name(table, parts, is_temporary=is_temporary)
        return table

    def name(self, table: SessionTable, parts: Sequence[str], *, is_temporary: bool) -> None:
        """Gives a name to a table that the script has made, in the place of any that has it."""
        self._forget(table)
        table.path = self.path(parts, is_new=True)
        if is_temporary or _is_temporary(parts):
            name, table.key = table.path[-1].lower(), None
            self._temporary[name] = self.connection.temporary[name] = table
            return
        table.key = self.known.relation(table.path).key
        if former := self._live.get(table.key):
            former.is_dropped = True
        self._live[table.key] = table

    def drop(self, table: SessionTable) -> None:
        table.is_dropped = True
        self._dropped.add(table.key)
        self._forget(table)

    def _forget(self, table: SessionTable) -> None:
        names, name = (
            (self._live, table.key) if table.key else (self._temporary, table.path[-1].lower())
        )
        if names.get(name) is table:
            del names[name]

    def left_behind(self) -> set[str]:
        """The keys that the names of its remaining temporary tables have in another session."""
        return {
            self.known.relation(each.path).key for each in self._temporary.values() if each.is_new
        }

    def combined(
        self, flows: Sequence[RowFlow], target: SessionTable | None = None
    ) -> QueryLineage:
        """The lineage of some flows together, in terms of the tables that outlast the script."""
        behind = [*self.behind(flows)]
        result = QueryLineage(problems=list(dict.fromkeys(p for f in behind for p in f.problems)))
        result.missing = {name for flow in behind for name in flow.missing}
        spellings: dict[str, str] = {}
        shaping = {source for flow in behind for source in flow.rows.shaping}
        for name, value in (column for flow in flows for column in flow.rows.columns):
            shaping |= value.shaping
            if target and name.lower() in target.dropped and not target.definition.column(name):
                continue
            if is_name(name := as_written(target.present_name(name) if target else name)):
                name = spellings.setdefault(name.lower(), name)
                sources = self._origins(value.sources, shaping)
                result.outputs[name] = sources | (result.outputs.get(name) or set())
        result.has_all_outputs = not any(flow.rows.unlisted for flow in flows)
        while more := self._origins({*shaping}, shaping) - result.indirect:
            result.indirect |= more
        named = self._origins({source for flow in behind for source in flow.named}, set())
        result.read = named.difference(result.indirect, *filter(None, result.outputs.values()))
        # A struct that is named only to reach a field does not make its other fields needed.
        result.read -= {s._replace(path=s.path[:n]) for s in named for n in range(len(s.path))}
        read = (self.connection.tables[each] for flow in behind for each in flow.relations)
        result.relations = {t.key for t in read if t.key and not t.is_passed_through}
        return result

    def behind(self, flows: Sequence[RowFlow]) -> Iterator[RowFlow]:
        """These flows, and those that fill the temporary tables which they read."""
        waiting, seen = list(flows), set[str]()
        for flow in waiting:
            yield flow
            for table in map(self.connection.tables.__getitem__, sorted(flow.relations - seen)):
                seen.add(table.id)
                waiting += table.flows if table.is_passed_through else ()

    def _origins(
        self, sources: Iterable[SourceColumn], shaping: set[SourceColumn]
    ) -> set[SourceColumn]:
        """Follows columns back through temporary tables. Adds to `shaping` what it meets there."""
        found, waiting = set(), list(sources)
        seen = set(waiting)
        for source in waiting:
            table = self.connection.tables[source.relation]
            name = table.present_name(source.column)
            if table.key and not table.is_passed_through:
                found.add(SourceColumn(table.key, as_written(name), source.path))
                continue
            for rows in (flow.rows for flow in table.flows):
                values = [
                    v for n, v in rows.columns if table.present_name(n).lower() == name.lower()
                ]
                for value in values or [each.value_of(name) for each in rows.may_have(name)]:
                    shaping |= value.shaping
                    waiting += value.sources - seen
                    seen |= value.sources
        return found


def _is_temporary(parts: Sequence[str]) -> bool:
    schemas = [each.lower() for each in parts[-2:-1]]
    return parts[-1].startswith(("#", "@")) or schemas in (
        ["pg_temp"],
        ["_session"],
        ["global_temp"],
    )
