"""A parsed query's dialect and names, and its joins in a form that can be traced."""

from collections.abc import Callable, Iterable

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import NormalizationStrategy

_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "postgresql": "postgres", "glue": "spark"}
_FOLDINGS: dict[NormalizationStrategy, Callable[[str], str]] = {
    NormalizationStrategy.UPPERCASE: str.upper,
    NormalizationStrategy.LOWERCASE: str.lower,
}


class UnresolvedError(Exception):
    """Says why a query, or a part of it, cannot be traced."""

    def __init__(self, message: str, missing: str = "") -> None:
        super().__init__(message)
        self.missing = missing
        """The name of a column that is surely not there."""


def is_cte(table: exp.Table) -> bool:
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


def dialect_of(platform: str) -> str | None:
    name = _DIALECTS.get(platform, platform)
    return name if sqlglot.Dialect.get(name) else None


def query_in(statement: exp.Expr) -> exp.Query:
    query = statement.expression if isinstance(statement, exp.Create) else statement
    if not isinstance(query, exp.Query):
        raise UnresolvedError("it is not a query")
    return query


def as_meant(name: exp.Expr, dialect: str | None) -> str:
    strategy = sqlglot.Dialect.get_or_raise(dialect).normalization_strategy
    is_bare = dialect and not name.args.get("quoted")
    return _FOLDINGS.get(strategy, str)(name.name) if is_bare else name.name


def filtering_names(sql: str, platform: str) -> set[str]:
    """The bare names in a query's filters, in small letters. Each may be a column or an alias."""
    try:
        query = sqlglot.parse_one(sql, dialect=dialect_of(platform))
    except Exception:  # Tracing it tells why.
        return set()
    clauses = query.find_all(exp.Where, exp.Join, exp.Having, exp.Qualify)
    return {c.name.lower() for each in clauses for c in each.find_all(exp.Column) if not c.table}


def flatten_joins(query: exp.Query) -> None:
    """Databases put brackets around joins when they store a view, and scopes do not see into them.

    What is left may give other rows, but it reads the same columns for them.
    """
    for select in list(query.find_all(exp.Select)):
        if start := select.args.get("from_"):
            joins = _unbracket(start) + _flattened(select.args.get("joins") or ())
            select.set("joins", joins or None)
    if any(not isinstance(join.parent, exp.Select) for join in query.find_all(exp.Join)):
        raise UnresolvedError("a join that has a name of its own is not followed")


def _flattened(joins: Iterable[exp.Join]) -> list[exp.Join]:
    found = []
    for join in joins:
        inner = _unbracket(join)
        if inner and any(map(joins_by_name, [join, *inner])):
            raise UnresolvedError("a nested join by column names is not followed")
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


def joins_by_name(join: exp.Join) -> bool:
    return bool(join.args.get("using")) or join.method == "NATURAL"
