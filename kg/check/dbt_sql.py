"""Compares a model's SQL with production's, though each was compiled for its own target."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from kg.sql.dialects import dialect_of

_EMPTIED = re.compile(r"\(select \* from (\S+) where false limit 0\)(?: _dbt_limit_subq_\w+)?")
"""How `--empty` writes a `ref`."""
_STAMP = re.compile(r"'(\d{4}-\d\d-\d\d|[0-9a-f]{8}-)[^']*'")
"""The time or the id of a run."""


def with_all_rows(sql: str) -> str:
    """Undoes `--empty`."""
    return _EMPTIED.sub(r"\1", sql)


def is_same(old: str, new: str, places: Iterable[str]) -> bool:
    """Whether they differ only in layout, in `places` (databases and schemas), and by run."""
    ignored = {word for place in places for word in re.findall(r"\w+", place.casefold())}

    def words(sql: str) -> list[str]:
        text = _STAMP.sub("", with_all_rows(sql)).casefold()
        return [word for word in re.findall(r'\w+|[^\s."`-]', text) if word not in ignored]

    return words(old) == words(new)


def redefined(old: str, new: str, adapter: str, columns: Collection[str]) -> set[str]:
    """The columns that another expression computes now, at any step of the query."""
    try:
        before, after = (_expressions(sql, adapter) for sql in (old, new))
    except (SqlglotError, RecursionError):
        return {*columns}
    return {name for name in columns if _steps(before, name) != _steps(after, name)}


def _expressions(sql: str, adapter: str) -> dict[str, list[exp.Expr]]:
    """By name, whatever gives a column of that name its values, in any part of the query."""
    tree = sqlglot.parse_one(_STAMP.sub("''", sql), dialect=dialect_of(adapter).name)
    named = [(each.alias, each.this) for each in tree.find_all(exp.Alias)]
    for union in tree.find_all(exp.SetOperation):
        if not union.args.get("by_name"):
            pairs = zip(union.left.selects, union.right.selects, strict=False)
            named += [(first.alias_or_name, other.unalias()) for first, other in pairs]
    for alias in tree.find_all(exp.TableAlias):
        named += [(column.name, alias.parent) for column in alias.columns]
    for select in tree.find_all(exp.Select):  # `x::int` is still called x.
        named += [(each.output_name, each) for each in select.selects if isinstance(each, exp.Cast)]
    found = defaultdict(list)
    for name, value in named:
        if not (isinstance(value, exp.Column) and value.name.casefold() == name.casefold()):
            found[name.casefold()].append(value)
    return found


def _steps(expressions: Mapping[str, list[exp.Expr]], column: str) -> set[tuple[str, str]]:
    steps, reached = set(), [column]
    for name in reached:
        for value in expressions.get(name, ()):
            steps.add((name, value.transform(_unqualified).sql(comments=False).casefold()))
            reached += {each.name.casefold() for each in value.find_all(exp.Column)} - {*reached}
    return steps


def _unqualified(node: exp.Expr) -> exp.Expr:
    return exp.column(node.name) if isinstance(node, exp.Column | exp.Table) and node.name else node
