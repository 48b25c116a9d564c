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
from sqlglot.dialects.dialect import NormalizationStrategy
from sqlglot.errors import ParseError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import Scope, build_scope, traverse_scope, walk_in_scope

logging.getLogger("sqlglot").disabled = True  # It logs what the result says too.

_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "postgresql": "postgres", "glue": "spark"}
_ROW_CLAUSES = ("where", "prewhere", "group", "having", "qualify", "connect")
_LIMITS = ("limit", "offset")
_FOLDINGS: dict[NormalizationStrategy, Callable[[str], str]] = {
    NormalizationStrategy.UPPERCASE: str.upper,
    NormalizationStrategy.LOWERCASE: str.lower,
}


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
    has_all_outputs: bool = False
    problems: list[str] = field(default_factory=list)
    """With any, this may leave something out."""


class _UnresolvedError(Exception):
    pass


def trace(sql: str, platform: str, lookup: Lookup, columns: Sequence[str] = ()) -> QueryLineage:
    """`columns` are what the database calls the outputs, if the query is a view's."""
    dialect = _dialect(platform)
    try:
        return _Tracer(sqlglot.parse_one(sql, dialect=dialect), dialect, lookup).run(columns)
    except ParseError as error:
        line = f" at line {error.errors[0]['line']}" if error.errors else ""
        return QueryLineage(problems=[f"it cannot be parsed{line}"])
    except _UnresolvedError as error:
        return QueryLineage(problems=[str(error)])
    except Exception as error:  # sqlglot has many ways to fail on SQL that it reads only in part.
        return QueryLineage(problems=[f"it cannot be analysed ({str(error)[:100]})"])


def tables(sql: str, platform: str) -> list[list[str]]:
    """The names that a query reads, as a lookup gets them, even if it cannot be traced."""
    dialect = _dialect(platform)
    try:
        query = _query(sqlglot.parse_one(sql, dialect=dialect))
    except Exception:  # `trace` tells why.
        return []
    return [
        [_meant(part, dialect) for part in table.parts]
        for table in query.find_all(exp.Table)
        if isinstance(table.this, exp.Identifier) and (table.db or not _is_cte(table))
    ]


def _is_cte(table: exp.Table) -> bool:
    """Whether a bare name means a common table expression that is in sight of it."""
    node: exp.Expr = table
    while (above := node.parent) is not None:
        if isinstance(above, exp.With):
            seen = above.expressions[: None if above.args.get("recursive") else node.index]
        else:
            seen = above.ctes if isinstance(above, exp.Query) and node.arg_key != "with_" else []
        if any(each.alias.lower() == table.name.lower() for each in seen):
            return True
        node = above
    return False


def _dialect(platform: str) -> str | None:
    name = _DIALECTS.get(platform, platform)
    return name if sqlglot.Dialect.get(name) else None


def _query(statement: exp.Expr) -> exp.Query:
    query = statement.expression if isinstance(statement, exp.Create) else statement
    if not isinstance(query, exp.Query):
        raise _UnresolvedError("it is not a query")
    return query


def _meant(name: exp.Expr, dialect: str | None) -> str:
    strategy = sqlglot.Dialect.get_or_raise(dialect).normalization_strategy
    is_bare = dialect and not name.args.get("quoted")
    return _FOLDINGS.get(strategy, str)(name.name) if is_bare else name.name


class _Tracer:
    """Names are folded to one case, and each table is given a name of its own, such as `t0`."""

    def __init__(self, statement: exp.Expr, dialect: str | None, lookup: Lookup) -> None:
        query = _query(statement)
        self._lists_columns = isinstance(statement.this, exp.Schema)
        if any(each.args.get("recursive") for each in query.find_all(exp.With)):
            raise _UnresolvedError("a recursive query is not followed")
        self._spellings: dict[str, str] = {}
        self._relations: dict[str, Relation | str] = {}
        """What a table is, or else its name."""
        _flatten_joins(query)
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
                each.meta["meant"] = _meant(each, dialect)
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
                    raise _UnresolvedError(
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
                        raise _UnresolvedError(f"two outputs are named {name}")
                    result.outputs[name] = self._output(self._root, position)
                except _UnresolvedError as error:
                    problems[str(error)] = None
        result.has_all_outputs = len(result.outputs) == len(selects)
        if not problems and columns and len(selects) != len(columns):
            problems["the outputs are not the columns that the view has"] = None
        if not result.has_all_outputs and not problems:
            problems["an output has no name"] = None
        for scope in _used(self._root):
            try:
                result.indirect |= self._choosing_rows(scope)
            except _UnresolvedError as error:
                problems[str(error)] = None
        result.problems = list(problems)
        return result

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
            raise _UnresolvedError("the columns behind a * in a union are not known")
        if scope.expression.args.get("by_name"):
            raise _UnresolvedError("a union by name is not followed")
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
                raise _UnresolvedError("the columns behind a * are not known")
            elif isinstance(node, exp.TableColumn | exp.Columns):
                raise _UnresolvedError("a whole row is read")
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
                raise _UnresolvedError(f"it is not known which table has {self._spelt(name)}")
            return self._inside(candidates[0], name)
        while column.table not in holder.sources and holder.parent:
            holder = holder.parent
        if column.table not in holder.sources:
            raise _UnresolvedError(f"it is not known what {self._spelt(column.table)} is")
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
            raise _UnresolvedError(f"it is not known which table has {self._spelt(name)}")
        return self._inside(candidates[0], name)

    def _in_table(self, table: exp.Table, name: str) -> set[Source]:
        relation = self._relations.get(table.name.lower(), "a function")
        if not isinstance(relation, Relation):
            raise _UnresolvedError(f"it reads {relation}, which is not known")
        if not self._may_have(table, name) or table.alias_column_names:
            raise _UnresolvedError(f"{relation.key} is not known to have {self._spelt(name)}")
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


def _flatten_joins(query: exp.Query) -> None:
    """Databases put brackets around joins when they store a view, and scopes do not see into them.

    What is left may give other rows, but it reads the same columns for them.
    """
    for select in list(query.find_all(exp.Select)):
        if start := select.args.get("from_"):
            joins = _unbracket(start) + _flattened(select.args.get("joins") or ())
            select.set("joins", joins or None)
    if any(not isinstance(join.parent, exp.Select) for join in query.find_all(exp.Join)):
        raise _UnresolvedError("a join that has a name of its own is not followed")


def _flattened(joins: Iterable[exp.Join]) -> list[exp.Join]:
    found = []
    for join in joins:
        inner = _unbracket(join)
        if inner and any(map(_joins_by_name, [join, *inner])):
            raise _UnresolvedError("a nested join by column names is not followed")
        found += [join, *inner]
    return found


def _unbracket(clause: exp.From | exp.Join) -> list[exp.Join]:
    """Leaves a clause with its first source alone, and returns the joins that followed that."""
    source, joins = clause.this, list[exp.Join]()
    while True:
        joins = _flattened(source.args.pop("joins", None) or ()) + joins
        is_bare = isinstance(source, exp.Subquery) and sum(map(bool, source.args.values())) == 1
        if not is_bare or isinstance(source.this, exp.Select | exp.SetOperation):
            clause.set("this", source)
            return joins
        source = source.this


def _joins_by_name(join: exp.Join) -> bool:
    return bool(join.args.get("using")) or join.method == "NATURAL"


def _refuse_what_is_not_followed(scope: Scope) -> None:
    query = scope.expression
    joins = query.args.get("joins") or ()
    for is_there, what in (
        (scope.pivots or query.args.get("match"), "a pivot or a pattern match"),
        (any(map(_joins_by_name, joins)), "a join on unknown columns"),
    ):
        if is_there:
            raise _UnresolvedError(f"{what} is not followed")


def _selects(scope: Scope) -> list[exp.Expr]:
    query = scope.expression
    return list(query.selects) if isinstance(query, exp.Query) else []


def _behind(scope: Scope, star: exp.Expr) -> list[exp.Table | Scope]:
    """The sources whose columns a `*` that could not be spelt out stands for, unchanged."""
    bare = star.this if isinstance(star, exp.Column) else star
    if scope.set_operation_scopes or bare.args.get("replace") or bare.args.get("rename"):
        raise _UnresolvedError("the columns behind a * are not known")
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
