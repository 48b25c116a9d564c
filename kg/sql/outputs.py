"""A SELECT's outputs, and what its later clauses, PIVOT and UNPIVOT do to its rows."""

from dataclasses import replace
from itertools import cycle

from sqlglot import exp

from kg.sql.dialects import returns_rows
from kg.sql.expressions import Expressions
from kg.sql.rows import BEHIND_A_STAR, OutputColumn, Rows, ValueLineage, made_from, merged, spread
from kg.sql.scopes import Scope
from kg.sql.syntax import excerpt

_BEFORE_GROUPING = ("where", "prewhere", "connect", "sample")
_AFTER_GROUPING = ("having", "qualify")
_SORTS = ("order", "sort", "cluster", "distribute")
SORTS_AND_LIMITS = frozenset({*_SORTS, "limit", "offset"})
CLAUSES = SORTS_AND_LIMITS | {*_BEFORE_GROUPING, *_AFTER_GROUPING, "group", "distinct", "windows"}
_OF_GROUPS = frozenset({"expressions", "grouping_sets", "cube", "rollup", "totals", "all"})
_OF_STARS = frozenset({"except_", "replace", "rename"})
_ALL_AS_STORED = exp.Columns(this=exp.Star())
"""How DuckDB shows a view's ORDER BY ALL."""
_KEY_LISTS = (exp.Tuple, exp.Paren, exp.Ordered, exp.Cube, exp.Rollup, exp.GroupingSets)


class Outputs:
    def __init__(self, expressions: Expressions, *, binds_stars: bool) -> None:
        self._expressions, self._binds_stars = expressions, binds_stars

    def select(self, node: exp.Select, scope: Scope) -> Rows:
        """The rows of a SELECT. `scope` has the tables of its FROM clause."""
        state, dialect = scope.state, scope.state.dialect
        windows = node.args.get("windows") or ()
        scope.windows = {window.name.lower(): window for window in windows}
        scope.prefers_aliases = dialect.name == "clickhouse"
        if node.args.get("connect"):
            scope.variables = frozenset({"level"}.difference(scope.rows.by_name))
        made = self._items(node, scope)
        rows = Rows(
            tuple(column for each in made for column in each.columns),
            tuple(unlisted for each in made for unlisted in each.unlisted),
            scope.rows.shaping.union(*(each.shaping for each in made)),
        )
        shaping = [self._expressions.of_all(map(node.args.get, _BEFORE_GROUPING), scope)]
        if dialect.has_late_aliases:
            aliases = {each.alias.lower() for each in node.expressions if each.alias}
            scope.aliases |= {name: found for name in aliases if (found := rows.find(name))}
            scope.prefers_aliases = True
        self._expressions.of_all(windows, scope)  # An unused window still names its columns.
        shaping.append(self._expressions.of_all(map(node.args.get, _AFTER_GROUPING), scope))
        if group := node.args.get("group"):
            state.allow(group, _OF_GROUPS)
            keys = [
                each for item, each in zip(node.expressions, made, strict=True) if _is_key(item)
            ]
            nameable = Rows(tuple(column for each in keys for column in each.columns))
            nameable = nameable.without(scope.rows.by_name)  # A table's column wins.
            shaping += [self._key(each, rows, nameable, scope) for each in group.iter_expressions()]
            if group.args.get("all") and not group.expressions:
                shaping += [state.need(each.whole()) for each in keys]
        if distinct := node.args.get("distinct"):
            on = distinct.args.get("on")
            shaping.append(self._key(on, rows, rows, scope) if on else state.need(rows.whole()))
        return self.sorted(node, rows.shaped_by(merged(shaping)), scope)

    def sorted(self, node: exp.Expr, rows: Rows, scope: Scope) -> Rows:
        """Applies a node's ORDER BY, LIMIT and similar clauses."""
        shaping = []
        for clause in filter(None, map(node.args.get, sorted(SORTS_AND_LIMITS))):
            for part in clause.iter_expressions():
                if part.arg_key == "expressions":
                    shaping.append(self._key(part, rows, rows, scope))
                else:
                    shaping.append(self._expressions.value(part, scope))
        return rows.shaped_by(merged(shaping))

    def _key(self, node: exp.Expr, rows: Rows, nameable: Rows, scope: Scope) -> ValueLineage:
        """A key to group or sort by.

        It may give any output by position, or one of `nameable` by name.
        """
        state = scope.state
        if isinstance(node, _KEY_LISTS):
            return merged(
                self._key(each, rows, nameable, scope) for each in node.iter_expressions()
            )
        if isinstance(node, exp.Literal) and node.is_int:
            if rows.unlisted:
                return state.add_problem(rows.unlisted[0].reason)
            up_to = [state.need(each.value) for each in rows.columns[: int(node.name)]]
            return merged(up_to[-1:])
        if node == _ALL_AS_STORED or (isinstance(node, exp.Var) and node.name.upper() == "ALL"):
            return state.need(rows.whole())
        is_bare = isinstance(node, exp.Column) and not node.table
        if is_bare and (output := nameable.find(state.dialect.meant(node.this))):
            return state.need(output)
        return self._expressions.value(node, scope)

    def _items(self, node: exp.Select, scope: Scope) -> list[Rows]:
        made = []
        if scope.prefers_aliases:  # Then even a later alias wins over a column.
            for each in node.expressions:
                if (name := each.alias) and not _keeps_name(each):
                    scope.aliases[name.lower()] = ValueLineage(
                        problem=f"{name} is used before its alias"
                    )
        for cte in (each for each in node.ctes if each.args.get("scalar")):
            scope.aliases[cte.alias.lower()] = self._expressions.value(cte.this, scope)
        for item in node.expressions:
            if scope.prefers_aliases:
                scope.aliases.pop(item.alias.lower(), None)
            made.append(self._item(item, scope))
            if isinstance(item, exp.Alias) and scope.state.dialect.has_lateral_aliases:
                scope.aliases[item.alias.lower()] = made[-1].whole()
        return made

    def _item(self, item: exp.Expr, scope: Scope) -> Rows:
        if isinstance(item, exp.Star | exp.Column | exp.Dot) and item.is_star:
            return self._star(item, scope)
        inner = item.this if isinstance(item, exp.Alias | exp.Aliases) else item
        value = self._expressions.value(inner, scope)
        if isinstance(item, exp.Aliases):
            rows = Rows(
                tuple(OutputColumn(each.name, value._replace(fields=())) for each in item.aliases)
            )
        elif _is_many(inner, is_named=inner is not item):
            reason = f"the columns of {excerpt(inner, scope.state.dialect)} are not known"
            rows = made_from(value, reason)
        else:
            rows = Rows((OutputColumn(_name(item, scope), value),))
        own = inner.walk(prune=lambda each: isinstance(each, exp.Query | exp.Column | exp.In))
        return rows.shaped_by(value) if any(map(returns_rows, own)) else rows

    def _star(self, item: exp.Expr, scope: Scope) -> Rows:
        star, rows = item, scope.rows
        if isinstance(item, exp.Dot):
            star, rows = item.expression, spread(self._expressions.value(item.this, scope))
        elif isinstance(item, exp.Column):
            star, parts = item.this, item.parts[:-1]
            table = scope.table([part.name for part in parts])
            if table and table.element:
                rows = spread(table.element) if table.element.fields else table.rows
            else:
                rows = table.rows if table else spread(scope.column(parts))
        if self._binds_stars:
            scope.state.need(rows.whole())
        scope.state.allow(star, _OF_STARS)
        if star.args.get("ilike"):
            return Rows(unlisted=made_from(scope.state.add_problem(BEHIND_A_STAR)).unlisted)
        return self._changed(star, rows, scope)

    def _changed(self, star: exp.Expr, rows: Rows, scope: Scope) -> Rows:
        """Applies a star's EXCEPT, REPLACE and RENAME."""
        for each in star.args.get("except_") or ():
            if not isinstance(each, exp.Column):
                scope.state.not_understood(each)
            elif each.table:
                left_out = OutputColumn(each.name.lower(), self._expressions.value(each, scope))
                kept = (c for c in rows.columns if (c.name.lower(), c.value) != left_out)
                rows = replace(rows, columns=tuple(kept))
            else:
                scope.among(rows, each.this)
                rows = rows.without([each.name])
        for each in star.args.get("replace") or ():
            scope.among(rows, each.args["alias"])
            rows = rows.swapped(
                {each.alias: OutputColumn(each.alias, self._expressions.value(each, scope))}
            )
        renamed = {
            each.this.name: OutputColumn(each.alias, scope.among(rows, each.this.this))
            for each in star.args.get("rename") or ()
        }
        return rows.swapped(renamed) if renamed else rows


def _name(item: exp.Expr, scope: Scope) -> str:
    """The name of an output. PostgreSQL names a cast after the column that is cast."""
    through = (
        (exp.Paren, exp.Cast) if scope.state.dialect.name in ("postgres", "redshift") else exp.Paren
    )
    while isinstance(item, through):
        item = item.this
    if isinstance(item, exp.Column | exp.Dot):
        last = item.this if isinstance(item, exp.Column) else item.expression
        return last.name if isinstance(last, exp.Identifier) else ""
    return item.alias


def _keeps_name(item: exp.Expr) -> bool:
    """Whether an alias only repeats its column's name, as in `orders.id AS id`."""
    return isinstance(item.this, exp.Column) and item.this.name == item.alias


def _is_many(item: exp.Expr, *, is_named: bool) -> bool:
    """Whether one item of a SELECT may be several columns."""
    if isinstance(item, exp.Column):
        return False
    own = item.walk(prune=lambda each: isinstance(each, exp.Query))
    if any(isinstance(each, exp.Columns) and not each.args.get("unpack") for each in own):
        return True
    return not is_named and (
        returns_rows(item) or (isinstance(item.this, exp.Star) and not isinstance(item, exp.Count))
    )


def _is_key(item: exp.Expr) -> bool:
    """Whether a query can group by an item: it is not an aggregate, or has columns outside one."""
    if not item.find(exp.AggFunc):
        return True
    outside = item.walk(prune=lambda each: isinstance(each, exp.AggFunc))
    return any(isinstance(each, exp.Column | exp.Star | exp.Query) for each in outside)


_UNDERSTOOD = frozenset(
    {"this", "alias", "with_", "expressions", "fields", "unpivot", "using", "group", "columns"}
    | {"into", "include_nulls", "default_on_null", "identify_pivot_strings"}
    | {"prefixed_pivot_columns", "pivot_column_naming", "value_columns_first"}
)
_FROM_DATA = "a PIVOT takes the names of its columns from the data"


def pivoted(node: exp.Pivot, scope: Scope, expressions: Expressions) -> Rows:
    """The rows of a PIVOT or an UNPIVOT. `scope` has the rows that go in."""
    scope.state.allow(node, _UNDERSTOOD)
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
            tuple(
                OutputColumn(e.output_name, expressions.value(e, scope)) for e in group.expressions
            ),
            shaping=scope.rows.shaping,
        )
    else:
        used = (c.name for each in (*subjects, *aggregates) for c in each.find_all(exp.Column))
        kept = scope.rows.without(used)
    kept = kept.shaped_by(scope.state.need(kept.whole()))
    is_fixed = all(isinstance(key, exp.In) and key.expressions for key in keys) and listed == fixed
    names = _names(node, keys, aggregates) if is_fixed else []
    if not names:
        return kept + made_from(merged(values), _FROM_DATA)
    return kept + Rows(tuple(map(OutputColumn, names, cycle(values))))


def _names(node: exp.Pivot, keys: list[exp.Expr], aggregates: list[exp.Expr]) -> list[str]:
    """The names of a PIVOT's new columns: for each value, one for each aggregate."""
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
        return made_from(scope.state.not_understood(node))
    values = [
        OutputColumn(target.name, expressions.of_all(members, scope))
        for target, *members in zip(targets, *groups, strict=True)
    ]
    is_label_last = scope.state.dialect.name in ("bigquery", "tsql")
    made = (
        (*values, OutputColumn(label, ValueLineage()))
        if is_label_last
        else (OutputColumn(label, ValueLineage()), *values)
    )
    kept = scope.rows.without(c.name for each in given for c in each.find_all(exp.Column))
    rows = kept + Rows(made)
    return rows if node.args.get("include_nulls") else rows.shaped_by(Rows(made).whole())


def _members(node: exp.Expr) -> list[exp.Expr]:
    return list(node.expressions) if isinstance(node, exp.Tuple) else [node.unnest()]
