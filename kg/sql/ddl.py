"""What CREATE, SELECT INTO, ALTER, DROP and COMMENT do to the tables of a session."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from kg.sql import definitions
from kg.sql.definitions import (
    ColumnDefinition,
    DefinitionReader,
    SchemaChange,
    TableDefinition,
    properties,
)
from kg.sql.rows import BEHIND_A_STAR, OutputColumn, Rows, is_name, rows_of
from kg.sql.scopes import Scope, TraceState
from kg.sql.sessions import RowFlow, SessionTable, SqlSession
from kg.sql.syntax import SqlStatement, UnparsableSqlError, excerpt, is_named
from kg.sql.wording import as_written, stand_ins
from kg.sql.writes import WriteTracer

NO_TABLES = "no table is known to be in what it drops or renames"
_RENAMING_INTO_THE_SESSION = ("snowflake", "mysql", "clickhouse")
"""In the other dialects, a table that gets a bare new name stays in its schema."""
_HARMLESS_ACTIONS = (
    *(exp.AlterSet, exp.AlterIndex, exp.AlterDistStyle, exp.AlterSortKey, exp.AddPartition),
    *(exp.DropPartition, exp.RenameIndex),
)


class DdlInterpreter:
    """Applies one statement, if it is DDL. What it writes goes to the tracer."""

    def __init__(
        self,
        session: SqlSession,
        statement: SqlStatement,
        tracer: WriteTracer,
        state: TraceState,
        line: int,
    ) -> None:
        self._session, self._statement, self._tracer = session, statement, tracer
        self._state, self._line = state, line
        self._reader = DefinitionReader(statement, self._key_of)
        self._created: list[str] = []
        self.changes: list[SchemaChange] = []
        self.unknown: str | None = None
        """Why it may change tables that are not among the `changes`."""

    def run(self) -> bool:
        """Returns whether the statement is DDL."""
        root = self._statement.root
        handlers: dict[type[exp.Expr], Callable[..., None]] = {
            exp.Create: self._create,
            exp.Alter: self._alter,
            exp.Drop: self._drop,
            exp.Comment: self._comment,
            exp.Declare: self._declare,
            exp.Set: self._read_subqueries,
        }
        if handler := handlers.get(type(root)):
            handler(root)
        elif isinstance(root, exp.Query) and (into := root.find(exp.Into)):
            self._select_into(root, into)
        else:
            return False
        return True

    def _parts(self, node: exp.Expr) -> list[str]:
        table = node.this if isinstance(node, exp.Schema) else node
        is_variable = isinstance(table.this, exp.Parameter)
        is_placeholder = table.name.lower() in stand_ins(table.name)
        if is_placeholder or (
            isinstance(table, exp.Table) and not (is_variable or is_named(table))
        ):
            raise UnparsableSqlError("the name of its table is not known")
        return self._session.parts(table)

    def _find(self, node: exp.Expr) -> SessionTable:
        return self._session.find(self._parts(node))

    def _key_of(self, node: exp.Expr) -> str:
        parts, session = self._parts(node), self._session
        return session.known.relation(session.path(parts, is_new=parts == self._created)).key

    def _note(self, table: SessionTable, change: SchemaChange) -> None:
        table.is_altered = True
        if table.key and not table.is_new:
            self.changes.append(change._replace(table=table.key))

    def _made(
        self, parts: Sequence[str], definition: TableDefinition, is_temporary: bool
    ) -> SessionTable:
        table = self._session.create(parts, definition, is_temporary=is_temporary)
        self._note_replacement(table)
        return table

    def _note_replacement(self, table: SessionTable) -> None:
        if table.key and self._session.known.has(table.path):
            self.changes.append(SchemaChange("replace", table.key, None, None, self._line))

    def _create(self, node: exp.Create) -> None:
        if node.kind not in ("TABLE", "VIEW"):
            raise UnparsableSqlError("it is not understood")
        self._created, given = self._parts(node.this), properties(node)
        definition = TableDefinition(definitions.kind_of(node), has_all_columns=True)
        definition.comment = definitions.comment_in(given)
        definition.sql = as_written(self._statement.sql) if node.kind == "VIEW" else None
        listed = node.this.expressions if isinstance(node.this, exp.Schema) else []
        copied = self._add_items(definition, [*given, node.args.get("clone"), *listed])
        for each in given:  # Hive lists the columns of partitions apart from the others.
            if isinstance(each, exp.PartitionedByProperty) and isinstance(each.this, exp.Schema):
                self._add_items(
                    definition, [c for c in each.this.expressions if isinstance(c, exp.ColumnDef)]
                )
        is_temporary = any(
            isinstance(each, exp.TemporaryProperty | exp.VolatileProperty | exp.StabilityProperty)
            for each in given
        )
        # The rows of a global temporary table go with the session, but the table stays.
        is_global = any(isinstance(each, exp.GlobalProperty) for each in given)
        is_temporary &= not is_global or node.kind == "VIEW"
        rows = self._query(node.expression, definition, is_temporary) if node.expression else copied
        definition.has_all_columns &= bool(definition.columns)
        table = self._kept(definition) if node.args.get("exists") and not is_temporary else None
        table = table or self._made(self._created, definition, is_temporary)
        if rows is not None:
            self._tracer.written.append((table, rows))
        table.is_kept_filled |= definition.kind not in ("Regular", "Transient", "Iceberg")
        self._generated(table, listed)
        for each in given:
            if isinstance(each, exp.ToTableProperty) and rows:  # ClickHouse's view fills a table.
                self._tracer.written.append((filled := self._find(each.this), rows))
                filled.is_kept_filled = True
            elif isinstance(each, exp.LocationProperty) and definition.kind == "External":
                self._tracer.load(table, [], [each.name])
            elif isinstance(each, exp.PartitionedOfProperty | exp.InheritsProperty):
                for parent in each.expressions or [each.this]:
                    self._feed(table, self._find(parent))
                    table.definition.parents += (self._find(parent).key,)
            if isinstance(each, exp.PartitionedOfProperty):
                self._feed(self._find(each.this), table)

    def _kept(self, definition: TableDefinition) -> SessionTable | None:
        """CREATE IF NOT EXISTS leaves a table as it is, and describes the columns that it has."""
        table = self._session.find(self._session.path(self._created, is_new=True))
        own = table.definition
        if not own.has_all_columns:
            return None
        if own.kind is None:
            own.kind, own.comment, own.keys = definition.kind, definition.comment, definition.keys
            own.columns = [definition.column(each.name) or each for each in own.columns]
        table.is_altered = True
        return table

    def _add_items(
        self, definition: TableDefinition, items: Sequence[exp.Expr | None]
    ) -> Rows | None:
        """Adds columns and keys. Returns the rows of the tables that LIKE and CLONE copy."""
        copied = None
        for item in items:
            if isinstance(item, exp.LikeProperty | exp.Clone):
                model = self._find(item.this)
                self._add_columns_of(model, definition)
                copied = (copied or Rows()) + self._tracer.whole(model)
                self._state.need(copied.whole())
            elif isinstance(item, exp.PartitionedOfProperty | exp.InheritsProperty):
                for parent in item.expressions or [item.this]:
                    self._add_columns_of(self._find(parent), definition)
            elif item:
                is_inherited = isinstance(item, exp.ColumnDef) and definition.column(item.name)
                is_same = is_inherited and is_inherited.name == self._reader.name(item)
                self._reader.add(definition, item, item.name if is_same else None)
        return copied

    def _add_columns_of(self, model: SessionTable, definition: TableDefinition) -> None:
        new = [each for each in model.definition.columns if not definition.column(each.name)]
        definition.columns += (each._replace(former_names=()) for each in new)
        definition.has_all_columns &= model.definition.has_all_columns

    def _feed(self, source: SessionTable, target: SessionTable) -> None:
        """An heir's rows are its parent's too. A partition also gets its rows from its parent."""
        rows = rows_of(source.relation)
        shared = tuple(each for each in rows.columns if target.definition.column(each.name))
        is_known = source.definition.has_all_columns and target.definition.has_all_columns
        target.is_kept_filled = True
        target.flows.append(
            RowFlow(Rows(shared), set(), {source.id}, [] if is_known else [BEHIND_A_STAR])
        )

    def _generated(self, table: SessionTable, items: Sequence[exp.Expr]) -> None:
        """A generated column is made from the other columns of its row."""
        for item in (each for each in items if isinstance(each, exp.ColumnDef)):
            rule = item.find(exp.ComputedColumnConstraint, exp.GeneratedAsIdentityColumnConstraint)
            formula = rule and (rule.expression or rule.this)
            if isinstance(formula, exp.Expr) and formula.find(exp.Column):
                scope = Scope(self._state, rows=self._tracer.whole(table))
                value = self._tracer.value(formula, scope)
                self._tracer.written.append((table, Rows((OutputColumn(item.name, value),))))
                table.is_kept_filled = True

    def _query(self, query: exp.Expr, definition: TableDefinition, is_temporary: bool) -> Rows:
        """The rows of a query that fills a new table, whose columns it adds to the definition."""
        rows = self._tracer.rows(query, Scope(self._state))
        listed, needed = [each.name for each in definition.columns], rows.whole()
        # As in a CTE, a `*` needs only the columns that are later taken from a temporary table.
        if listed or needed.problem or not is_temporary or definition.kind != "Regular":
            self._state.need(needed)
        is_by_name = self._state.dialect.name == "mysql" and definition.kind == "Regular"
        if listed and not is_by_name:
            if rows.unlisted:
                return Rows(shaping=rows.shaping)
            renamed = map(OutputColumn, listed, (each.value for each in rows.columns))
            rows = Rows((*renamed, *rows.columns[len(listed) :]), (), rows.shaping)
        identifiers = list(query.find_all(exp.Identifier))
        spelt = {each.name: self._state.dialect.meant(each) for each in identifiers}
        spelt |= {each.name: each.name for each in identifiers if each.quoted}
        casts = {} if listed else definitions.cast_types(query, self._state.dialect)
        for name in (as_written(spelt.get(each.name, each.name)) for each in rows.columns):
            if not is_name(name):
                self._state.add_problem("an output has no name")
                definition.has_all_columns = False
            elif not definition.column(name):
                definition.put(ColumnDefinition(name, casts.get(name.lower())))
        definition.has_all_columns &= not rows.unlisted
        return rows

    def _select_into(self, query: exp.Expr, into: exp.Into) -> None:
        into.pop()
        if into.this is None or into.this.name.lower() in self._state.variables:
            self._state.need(self._tracer.rows(query, Scope(self._state)).whole())
            return
        definition = TableDefinition("Regular", has_all_columns=True)
        parts, is_temporary = self._parts(into.this), bool(into.args.get("temporary"))
        rows = self._query(query, definition, is_temporary or parts[-1].startswith("#"))
        table = self._made(parts, definition, is_temporary)
        self._tracer.written.append((table, rows))

    def _declare(self, node: exp.Declare) -> None:
        for item in node.expressions:
            if isinstance(listed := item.args.get("kind"), exp.Schema):  # T-SQL's table variable.
                definition = TableDefinition("Regular", has_all_columns=True)
                self._add_items(definition, listed.expressions)
                self._made(self._session.parts(item.this[0]), definition, True)
        self._read_subqueries(node)

    def _read_subqueries(self, node: exp.Expr) -> None:
        for each in node.walk(prune=lambda each: isinstance(each, exp.Query)):
            if isinstance(each, exp.Query):
                self._state.need(self._tracer.rows(each, Scope(self._state)).whole())

    def _drop(self, node: exp.Drop) -> None:
        named = node.args.get("tables") or [node.this]
        if node.kind in ("TABLE", "VIEW"):
            tables = [self._find(each) for each in named]
        elif node.kind in ("SCHEMA", "DATABASE"):
            tables = [
                t
                for each in named
                for t in self._session.within(self._session.parts(each), node.kind)
            ]
            self.unknown = None if tables else NO_TABLES
        else:
            return
        for table in tables:
            self._note(table, SchemaChange("drop", "", None, None, self._line))
            table.cascaded |= {None} if node.args.get("cascade") else set()
            self._session.drop(table)

    def _comment(self, node: exp.Comment) -> None:
        text, parts = node.expression.name or None, self._session.parts(node.this)
        is_column = node.text("kind").upper() == "COLUMN"
        table = self._session.find(parts[:-1] if is_column else parts)
        table.is_altered = True
        if is_column:
            column = table.definition.column(parts[-1]) or ColumnDefinition(parts[-1])
            table.definition.put(column._replace(comment=text), column.name)
        else:
            table.definition.comment = text

    def _alter(self, node: exp.Alter) -> None:
        if node.kind == "SCHEMA":
            self._rename_schema(self._parts(node.this), self._parts(node.actions[0].this)[-1])
            return
        if node.kind not in ("TABLE", "VIEW"):
            raise UnparsableSqlError("it is not understood")
        table = self._find(node.this)
        for action in node.actions:
            if isinstance(action, exp.AlterRename):
                parts = self._parts(action.this)
                stays = self._state.dialect.name not in _RENAMING_INTO_THE_SESSION
                if len(parts) == 1 and stays and table.key:
                    parts = [*table.path[:2], *parts]
                self._rename([(table, parts)])
            elif isinstance(action, exp.SwapTable):
                other = self._find(action.this)
                self._rename([(table, other.path), (other, table.path)])
            elif not isinstance(action, _HARMLESS_ACTIONS):
                table.is_altered = True
                self._alter_columns(table, action)

    def _rename_schema(self, old: Sequence[str], new: str) -> None:
        tables = self._session.within(old, "SCHEMA")
        self._rename([(table, (table.path[0], new, table.path[2])) for table in tables])
        self.unknown = None if tables else NO_TABLES

    def _rename(self, moves: Sequence[tuple[SessionTable, Sequence[str]]]) -> None:
        """A table that the script has made only changes its name. Another leaves an edge behind."""
        session = self._session
        for table, parts in moves:
            if table.is_new:
                session.name(table, parts, is_temporary=table.key is None)
                table.is_dropped = False
                self._note_replacement(table)
                continue
            session.drop(table)
            moved = self._made(parts, table.definition.copy(), False)
            self._note(table, SchemaChange("rename", "", None, moved.key, self._line))
            rows = rows_of(table.relation)
            unknown = [each.reason for each in rows.unlisted]
            moved.flows.append(RowFlow(rows, set(), {table.id}, unknown))

    def _alter_columns(self, table: SessionTable, action: exp.Expr) -> None:
        definition, reader = table.definition, self._reader
        if isinstance(action, exp.ColumnDef):
            if not definition.column(action.name):
                reader.add(definition, action)
                table.added.add(action.name.lower())
                self._generated(table, [action])
        elif isinstance(action, exp.AddConstraint | exp.Schema):
            self._add_items(definition, action.expressions)
        elif isinstance(action, exp.Drop):
            self._drop_from(table, action)
        elif isinstance(action, exp.RenameColumn):
            self._rename_column(table, reader.name(action.this), reader.name(action.args["to"]))
        elif isinstance(action, exp.ModifyColumn):
            name = reader.name(action.this)
            self._rename_column(
                table, reader.name(action.args.get("rename_from") or action.this), name
            )
            self._retype(table, name, reader.type_after(action.this.this, action.this.kind))
            reader.add(definition, action.this, name)
        elif isinstance(action, exp.AlterColumn):
            self._alter_column(table, action)
        elif isinstance(action, exp.DropPrimaryKey):
            definition.keys = [key for key in definition.keys if key.kind != "PRIMARY_KEY"]
        else:
            raise UnparsableSqlError(f"{excerpt(action, self._state.dialect)} is not understood")

    def _drop_from(self, table: SessionTable, action: exp.Drop) -> None:
        for node in action.args.get("tables") or [action.this]:
            name, is_field = self._reader.name(node), len([*node.find_all(exp.Identifier)]) > 1
            if is_field or action.kind not in (
                "COLUMN",
                "CONSTRAINT",
                "INDEX",
                "KEY",
                "FOREIGN KEY",
            ):
                raise UnparsableSqlError(
                    f"{excerpt(action, self._state.dialect)} is not understood"
                )
            if action.kind == "COLUMN":
                table.definition.drop(name)
                table.dropped.add(name.lower())
                table.cascaded |= {name} if action.args.get("cascade") else set()
                self._note(table, SchemaChange("drop", "", name, None, self._line))
            else:
                table.definition.drop_constraint(name, table.path[-1])

    def _alter_column(self, table: SessionTable, action: exp.AlterColumn) -> None:
        name = self._reader.name(action.this)
        if new := action.args.get("rename_to"):
            self._rename_column(table, name, name := self._reader.name(new))
        self._retype(
            table, name, self._reader.type_after(new or action.this, action.args.get("dtype"))
        )
        column = table.definition.column(name) or ColumnDefinition(name)
        if (allows_null := action.args.get("allow_null")) is not None:
            column = column._replace(is_required=not allows_null)
        table.definition.put(
            column._replace(comment=action.text("comment") or column.comment), name
        )

    def _retype(self, table: SessionTable, name: str, spelt: str | None) -> None:
        if spelt:
            column = table.definition.column(name) or ColumnDefinition(name)
            table.definition.put(column._replace(type=spelt), name)
            self._note(table, SchemaChange("retype", "", name, spelt, self._line))

    def _rename_column(self, table: SessionTable, old: str, new: str) -> None:
        if old != new:
            column = table.definition.column(old) or ColumnDefinition(old)
            table.definition.put(column._replace(name=new), old)
            earlier = {k: new for k, v in table.renamed.items() if v.lower() == old.lower()}
            table.renamed |= {old.lower(): new} | earlier
            self._note(table, SchemaChange("rename", "", old, new, self._line))
