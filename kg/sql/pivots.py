"""The rows of PIVOT and UNPIVOT, as clauses and as DuckDB's statements."""

from itertools import cycle

from sqlglot import exp

from kg.sql.expressions import Expressions
from kg.sql.rows import Column, Rows, Value, made_from, merged
from kg.sql.scopes import Scope

_UNDERSTOOD = frozenset(
    {"this", "alias", "with_", "expressions", "fields", "unpivot", "using", "group", "columns"}
    | {"into", "include_nulls", "default_on_null", "identify_pivot_strings"}
    | {"prefixed_pivot_columns", "pivot_column_naming", "value_columns_first"}
)
_FROM_DATA = "a PIVOT takes the names of its columns from the data"


def pivoted(node: exp.Pivot, scope: Scope, expressions: Expressions) -> Rows:
    """The scope has the rows that go in."""
    scope.account.allow(node, _UNDERSTOOD)
    return (_unpivot if node.unpivot else _pivot)(node, scope, expressions)


def _pivot(node: exp.Pivot, scope: Scope, expressions: Expressions) -> Rows:
    keys, aggregates = node.fields, node.expressions
    if node.this:
        keys, aggregates = node.expressions, node.args.get("using") or []
    subjects = [key.this if isinstance(key, exp.In) else key for key in keys]
    listed = [each for key in keys if isinstance(key, exp.In) for each in key.iter_expressions()]
    fixed = [each for each in listed if not isinstance(each, exp.PivotAny)]
    by = expressions.of_all([*subjects, *fixed, node.args.get("default_on_null")], scope)
    values = [merged([expressions.value(each, scope), by]) for each in aggregates] or [by]
    if group := node.args.get("group"):
        kept = Rows(
            tuple(Column(e.output_name, expressions.value(e, scope)) for e in group.expressions),
            shaping=scope.rows.shaping,
        )
    else:
        used = (c.name for each in (*subjects, *aggregates) for c in each.find_all(exp.Column))
        kept = scope.rows.without(used)
    kept = kept.shaped_by(scope.account.need(kept.whole()))
    is_fixed = all(isinstance(key, exp.In) and key.expressions for key in keys) and listed == fixed
    names = _names(node, keys, aggregates) if is_fixed else []
    if not names:
        return kept + made_from(merged(values), _FROM_DATA)
    return kept + Rows(tuple(map(Column, names, cycle(values))))


def _names(node: exp.Pivot, keys: list[exp.Expr], aggregates: list[exp.Expr]) -> list[str]:
    """For each value in turn, one for each aggregate."""
    if not node.this:
        return [each.name for each in node.args.get("columns") or ()]
    suffixes = [f"_{each.alias}" if each.alias else "" for each in aggregates] or [""]
    if len(keys) != 1 or (len(suffixes) > 1 and "" in suffixes):
        return []
    return [each.alias_or_name + suffix for each in keys[0].expressions for suffix in suffixes]


def _unpivot(node: exp.Pivot, scope: Scope, expressions: Expressions) -> Rows:
    if into := node.args.get("into"):
        label, targets, given = into.this.name, into.expressions, node.expressions
    elif node.this:
        label, targets, given = "name", [exp.to_identifier("value")], node.expressions
    else:
        label, given = node.fields[0].this.name, node.fields[0].expressions
        targets = _members(node.expressions[0])
    groups = [_members(each.this if isinstance(each, exp.Alias) else each) for each in given]
    if len(node.fields) > 1 or any(len(group) != len(targets) for group in groups):
        return made_from(scope.account.not_understood(node))
    values = [
        Column(target.name, expressions.of_all(members, scope))
        for target, *members in zip(targets, *groups, strict=True)
    ]
    is_label_last = scope.account.dialect.name in ("bigquery", "tsql")
    made = (*values, Column(label, Value())) if is_label_last else (Column(label, Value()), *values)
    kept = scope.rows.without(c.name for each in given for c in each.find_all(exp.Column))
    rows = kept + Rows(made)
    return rows if node.args.get("include_nulls") else rows.shaped_by(Rows(made).whole())


def _members(node: exp.Expr) -> list[exp.Expr]:
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node.unnest()]
