"""Which columns a query's outputs are made from, and which choose its rows.

Nothing is guessed. What could come from more than one place, or from one that is not known, is left
unresolved.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, traverse_scope, walk_in_scope

from kg.sql.syntax import (
    UnresolvedError,
    as_meant,
    dialect_of,
    flatten_joins,
    is_cte,
    joins_by_name,
    query_in,
)

logging.getLogger("sqlglot").disabled = True  # It logs what the result says too.

_ROW_CLAUSES = ("where", "prewhere", "group", "having", "qualify", "connect")
_LIMITS = ("limit", "offset")


class Relation(NamedTuple):
    """A table that a query may read. `columns` is given only if it is known to be complete."""

    key: str
    columns: Sequence[str] | None = None


class Source(NamedTuple):
    relation: str
    column: str


Lookup = Callable[[list[str]], Relation | None]
"""Takes the parts of a name as the query has it, folded as its platform folds a bare one."""


@dataclass(slots=True)
class QueryLineage:
    outputs: dict[str, set[Source] | None] = field(default_factory=dict)
    """In their order. One that is unresolved has `None`, and a constant has no source."""
    indirect: set[Source] = field(default_factory=set)
    """The columns that filter, join, group or limit."""
    read: set[Source] = field(default_factory=set)
    """The other columns that it names. It breaks without them, but takes no value from them."""
    has_all_outputs: bool = False
    problems: list[str] = field(default_factory=list)
    """With any, this may leave something out."""


def trace(sql: str, platform: str, lookup: Lookup, columns: Sequence[str] = ()) -> QueryLineage:
    """`columns` are what the database calls the outputs, if the query is a view's."""
    dialect = dialect_of(platform)
    try:
        return _Tracer(sqlglot.parse_one(sql, dialect=dialect), dialect, lookup).run(columns)
    except ParseError as error:
        line = f" at line {error.errors[0]['line']}" if error.errors else ""
        return QueryLineage(problems=[f"it cannot be parsed{line}"])
    except UnresolvedError as error:
        return QueryLineage(problems=[str(error)])
    except Exception as error:  # sqlglot has many ways to fail on SQL that it reads only in part.
        return QueryLineage(problems=[f"it cannot be analysed ({str(error)[:100]})"])


def unfound(sql: str, platform: str, lookup: Lookup) -> set[str]:
    """The names that a query reads where surely no such column is, in small letters."""
    dialect = dialect_of(platform)
    try:
        return _Tracer(sqlglot.parse_one(sql, dialect=dialect), dialect, lookup).unfound()
    except Exception:  # `trace` tells why.
        return set()


def tables(sql: str, platform: str) -> list[list[str]]:
    """The names that a query reads, as a lookup gets them, even if it cannot be traced."""
    dialect = dialect_of(platform)
    try:
        query = query_in(sqlglot.parse_one(sql, dialect=dialect))
    except Exception:  # `trace` tells why.
        return []
    return [
        [as_meant(part, dialect) for part in table.parts]
        for table in query.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier) and (table.db or not is_cte(table))
    ]


class _Tracer:
    """Names are folded to one case, and each table is given a name of its own, such as `t0`."""

    def __init__(self, statement: exp.Expr, dialect: str | None, lookup: Lookup) -> None:
        query = query_in(statement)
        self._lists_columns = isinstance(statement.this, exp.Schema)
        if any(each.args.get("recursive") for each in query.find_all(exp.With)):
            raise UnresolvedError("a recursive query is not followed")
        self._spellings: dict[str, str] = {}
        self._relations: dict[str, Relation | str] = {}
        """What a table is, or else its name."""
        flatten_joins(query)
        self._fold(query, dialect)
        schema = self._rename_tables(query, lookup)
        root = build_scope(
            qualify(
                query.unnest(),
                dialect=dialect,
                schema=schema,
                allow_partial_qualification=True,
                validate_qualify_columns=False,
                quote_identifiers=False,
            )
        )
        assert root is not None
        self._root = root
        self._output = cache(self._find_output)

    def _fold(self, query: exp.Query, dialect: str | None) -> None:
        for each in query.find_all(exp.Identifier):
            if (
                self._spellings.setdefault(each.name.lower(), each.name) != each.name
                and each.quoted
            ):
                self._spellings[each.name.lower()] = each.name
            if isinstance(each.parent, exp.Table):
                each.meta["meant"] = as_meant(each, dialect)
            each.set("this", each.name.lower())
            each.set("quoted", False)

    def _rename_tables(self, query: exp.Query, lookup: Lookup) -> dict[str, object]:
        schema: dict[str, object] = {}
        scopes = traverse_scope(query)
        for table in [
            s for scope in scopes for s in scope.sources.values() if isinstance(s, exp.Table)
        ]:
            if not isinstance(table.this, exp.Identifier) or table.name in self._relations:
                continue
            parts = [part.meta.get("meant", part.name) for part in table.parts]
            name, relation = f"catagraph_table_{len(self._relations)}", lookup(parts)
            self._relations[name] = relation or ".".join(parts)
            if not table.alias:
                table.set("alias", exp.TableAlias(this=exp.to_identifier(table.name)))
            for key, value in (("this", exp.to_identifier(name)), ("db", None), ("catalog", None)):
                table.set(key, value)
            if relation and relation.columns:
                schema[name] = {column.lower(): "UNKNOWN" for column in relation.columns}
                if len(schema[name]) < len(relation.columns):  # type: ignore[arg-type]
                    raise UnresolvedError(
                        f"{'.'.join(parts)} has columns that differ in case alone"
                    )
        return schema

    def run(self, columns: Sequence[str]) -> QueryLineage:
        result, selects = QueryLineage(), _selects(self._root)
        problems: dict[str, None] = {}
        for position, name in enumerate(self._names(selects, columns)):
            if selects[position].is_star:
                problems["the columns behind a * are not known"] = None
            elif name is not None:
                try:
                    is_twin, result.outputs[name] = name in result.outputs, None
                    if is_twin:
                        raise UnresolvedError(f"two outputs are named {name}")
                    result.outputs[name] = self._output(self._root, position)
                except UnresolvedError as error:
                    problems[str(error)] = None
        result.has_all_outputs = len(result.outputs) == len(selects)
        if not problems and columns and len(selects) != len(columns):
            problems["the outputs are not the columns that the view has"] = None
        if not result.has_all_outputs and not problems:
            problems["an output has no name"] = None
        for scope in _used(self._root):
            try:
                result.indirect |= self._choosing_rows(scope)
            except UnresolvedError as error:
                problems[str(error)] = None
        result.problems = list(problems)
        return result

    def unfound(self) -> set[str]:
        """Also in what reaches no output, for a database looks there too."""
        found = set()
        for scope in _used(self._root):
            for column in scope.columns:
                try:
                    self._column(scope, column)
                except UnresolvedError as error:
                    found.add(error.missing)
        return found - {""}

    def _names(self, selects: list[exp.Expr], columns: Sequence[str]) -> Sequence[str | None]:
        """Of the outputs. Databases differ in the order in which they spell out a `*`."""
        own = [select.alias_or_name.lower() for select in selects]
        if not columns:
            return [None if name.startswith("_col_") else self._spelt(name) for name in own]
        by_name = {} if self._lists_columns else {name.lower(): name for name in columns}
        is_aligned = len(own) == len(columns) and not any(each.is_star for each in selects)
        if is_aligned and sorted(own) != sorted(by_name):
            return columns
        return [by_name.get(name) for name in own]

    def _spelt(self, name: str) -> str:
        known = (
            c for r in self._relations.values() if isinstance(r, Relation) for c in r.columns or ()
        )
        folded = name.lower()
        return self._spellings.get(folded) or next(
            (c for c in known if c.lower() == folded), folded
        )

    def _find_output(self, scope: Scope, position: int) -> set[Source]:
        if not (branches := scope.set_operation_scopes):
            return self._read_by(scope, [_selects(scope)[position]])
        if any(each.is_star for branch in branches for each in _selects(branch)):
            raise UnresolvedError("the columns behind a * in a union are not known")
        if scope.expression.args.get("by_name"):
            raise UnresolvedError("a union by name is not followed")
        kept = branches[:1] if isinstance(scope.expression, exp.Except) else branches
        return _union(self._output(branch, position) for branch in kept)

    def _every_output(self, scope: Scope) -> set[Source]:
        return _union(self._output(scope, position) for position in range(len(_selects(scope))))

    def _read_by(self, scope: Scope, expressions: Iterable[exp.Expr]) -> set[Source]:
        found: set[Source] = set()
        inner = {id(each.expression): each for each in scope.subquery_scopes}
        for node in (node for each in expressions for node in walk_in_scope(each)):
            if isinstance(node, exp.Column) and not node.is_star:
                found |= self._column(scope, node)
            elif id(node) in inner and not isinstance(node.parent, exp.Exists):
                found |= self._every_output(inner[id(node)])
            elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
                raise UnresolvedError("the columns behind a * are not known")
            elif isinstance(node, exp.TableColumn | exp.Columns):
                raise UnresolvedError("a whole row is read")
            elif isinstance(node, exp.Window) and node.alias:
                named = (
                    w for w in scope.expression.args.get("windows") or () if w.name == node.alias
                )
                found |= self._read_by(scope, named)
        return found

    def _column(self, scope: Scope, column: exp.Column) -> set[Source]:
        name, holder = column.name.lower(), scope
        if not column.table:
            aliases = [n for n, each in enumerate(_selects(scope)) if each.alias.lower() == name]
            clause = column.find_ancestor(exp.Order, exp.Distinct, exp.Select)
            if aliases and clause and clause.parent is scope.expression:
                return self._output(scope, aliases[0])
            candidates = [
                source
                for _, source in scope.selected_sources.values()
                if self._may_have(source, name)
            ]
            if len(candidates) != 1 or scope.is_subquery:
                raise self._unplaced(name, is_missing=not (candidates or scope.is_subquery))
            return self._inside(candidates[0], name)
        while column.table not in holder.sources and holder.parent:
            holder = holder.parent
        if column.table not in holder.sources:
            raise UnresolvedError(f"it is not known what {self._spelt(column.table)} is")
        return self._inside(holder.sources[column.table], name)

    def _may_have(self, source: exp.Table | Scope, name: str) -> bool:
        if isinstance(source, Scope):
            selects = _selects(source)
            return not selects or any(e.is_star or e.alias_or_name.lower() == name for e in selects)
        relation = self._relations.get(source.name.lower())
        columns = relation.columns if isinstance(relation, Relation) else None
        return not columns or name in map(str.lower, columns)

    def _inside(self, source: exp.Table | Scope, name: str) -> set[Source]:
        if isinstance(source, exp.Table):
            return self._in_table(source, name)
        if isinstance(source.expression, exp.UDTF):
            return self._read_by(source, source.expression.iter_expressions())
        selects = _selects(source)
        for position, select in enumerate(selects):
            if not select.is_star and select.alias_or_name.lower() == name:
                return self._output(source, position)
        behind = [each for star in selects if star.is_star for each in _behind(source, star)]
        candidates = [each for each in behind if self._may_have(each, name)]
        if len(candidates) != 1:
            raise self._unplaced(name, is_missing=not candidates)
        return self._inside(candidates[0], name)

    def _unplaced(self, name: str, *, is_missing: bool) -> UnresolvedError:
        message = f"it is not known which table has {self._spelt(name)}"
        return UnresolvedError(message, name if is_missing else "")

    def _in_table(self, table: exp.Table, name: str) -> set[Source]:
        relation = self._relations.get(table.name.lower(), "a function")
        if not isinstance(relation, Relation):
            raise UnresolvedError(f"it reads {relation}, which is not known")
        if not self._may_have(table, name) or table.alias_column_names:
            message = f"{relation.key} is not known to have {self._spelt(name)}"
            raise UnresolvedError(message, "" if table.alias_column_names else name)
        spelt = next((c for c in relation.columns or () if c.lower() == name), self._spelt(name))
        return {Source(relation.key, spelt)}

    def _choosing_rows(self, scope: Scope) -> set[Source]:
        query = scope.expression
        if isinstance(query, exp.UDTF):
            return self._read_by(scope, query.iter_expressions())
        _refuse_what_is_not_followed(scope)
        clauses = [query.args.get(name) for name in _ROW_CLAUSES]
        for join in query.args.get("joins") or ():
            clauses += [join.args.get("on"), join.args.get("match_condition")]
        distinct = query.args.get("distinct")
        picks = isinstance(distinct, exp.Distinct) and distinct.args.get("on")
        is_limited = bool(picks) or any(query.args.get(name) for name in _LIMITS)
        if scope.set_operation_scopes:
            is_whole = distinct or is_limited or not isinstance(query, exp.Union)
            return _union(map(self._every_output, scope.set_operation_scopes if is_whole else ()))
        clauses += [picks, query.args.get("order") if is_limited else None]
        group = query.args.get("group")
        is_whole = (distinct and not picks) or (group and group.args.get("all"))
        found = self._read_by(scope, filter(None, clauses))
        return found | self._every_output(scope) if is_whole else found


def _refuse_what_is_not_followed(scope: Scope) -> None:
    query = scope.expression
    joins = query.args.get("joins") or ()
    for is_there, what in (
        (scope.pivots or query.args.get("match"), "a pivot or a pattern match"),
        (any(map(joins_by_name, joins)), "a join on unknown columns"),
    ):
        if is_there:
            raise UnresolvedError(f"{what} is not followed")


def _selects(scope: Scope) -> list[exp.Expr]:
    query = scope.expression
    return list(query.selects) if isinstance(query, exp.Query) else []


def _behind(scope: Scope, star: exp.Expr) -> list[exp.Table | Scope]:
    """The sources whose columns a `*` that could not be spelt out stands for, unchanged."""
    bare = star.this if isinstance(star, exp.Column) else star
    if scope.set_operation_scopes or bare.args.get("replace") or bare.args.get("rename"):
        raise UnresolvedError("the columns behind a * are not known")
    only = star.table if isinstance(star, exp.Column) else ""
    return [source for name, (_, source) in scope.selected_sources.items() if only in ("", name)]


def _used(root: Scope) -> Iterator[Scope]:
    """Without the common table expressions that nothing reads."""
    found = [root]
    for scope in found:
        yield scope
        read = (
            source for _, source in scope.selected_sources.values() if isinstance(source, Scope)
        )
        inner = (*read, *scope.subquery_scopes, *scope.set_operation_scopes, *scope.udtf_scopes)
        found += [each for each in dict.fromkeys(inner) if each not in found]


def _union(sets: Iterable[set[Source]]) -> set[Source]:
    return set[Source]().union(*sets)
