"""How a query uses each column that it names: it feeds an output, shapes the rows, or is read.

Nothing is guessed. Whatever is not understood, or has an unknown origin, is recorded as a problem,
and the rest is still traced.
"""

from collections.abc import Collection, Sequence

from sqlglot import exp

from kg.cancellation import checkpoint
from kg.sql.expressions import may_read_tables
from kg.sql.queries import Lookup, QueryTracer
from kg.sql.rows import Fields, QueryLineage, Relation, Rows, SourceColumn, is_name
from kg.sql.scopes import RoutineContext, Scope, TraceState
from kg.sql.syntax import SqlStatement, UnparsableSqlError, cte_of, is_named, parse

__all__ = ["Fields", "Lookup", "QueryLineage", "Relation", "SourceColumn", "tables", "trace"]


def trace(
    sql: str,
    platform: str,
    lookup: Lookup,
    columns: Sequence[str] = (),
    functions: Collection[str] | None = None,
    routines: RoutineContext | None = None,
) -> QueryLineage:
    """Traces a query's lineage. For a view, `columns` are the database's names for the outputs.

    `functions` has the bare names of all the database's user functions that may read tables.
    Without it, any function that is not known to be built in is assumed to read tables.
    `routines` follows the calls of those whose bodies are known.
    """
    checkpoint()
    try:
        return _trace(parse(sql, platform), lookup, columns, functions, routines)
    except UnparsableSqlError as error:
        return QueryLineage(problems=[str(error)])
    except RecursionError:
        return QueryLineage(problems=["it is nested too deeply"])
    except Exception as error:  # sqlglot gives trees of any shape for SQL that no database takes.
        return QueryLineage(problems=[f"it cannot be analysed ({str(error)[:100]})"])


def tables(sql: str, platform: str) -> list[list[str]]:
    """The tables that a query reads, named as for a `Lookup`, even if it cannot be traced."""
    try:
        statement = parse(sql, platform)
    except UnparsableSqlError:  # `trace` tells why.
        return []
    return [
        [statement.dialect.meant(part) for part in table.parts]
        for table in statement.query.find_all(exp.Table)
        if is_named(table) and not cte_of(table, statement.dialect)
    ]


def _trace(
    statement: SqlStatement,
    lookup: Lookup,
    columns: Sequence[str],
    functions: Collection[str] | None,
    routines: RoutineContext | None,
) -> QueryLineage:
    state = TraceState(statement.dialect, routines=routines)
    queries = QueryTracer(
        state,
        lookup,
        binds_stars=bool(columns) and statement.dialect.binds_stars,
        knows_functions=functions is not None,
    )
    rows = queries.rows(statement.query, Scope(state))
    whole = state.need(rows.whole())
    for name in statement.calls({each.lower() for each in functions or ()}):
        state.add_problem(may_read_tables(name))
    for name in statement.lost_arguments():
        state.add_problem(f"the argument {name} is not understood")
    outputs = _outputs(rows, _names(statement, rows, columns), state)
    has_all_outputs = len(outputs) == len(rows.columns) and not rows.unlisted
    if not state.problems and columns and len(rows.columns) != len(columns):
        state.add_problem("the outputs are not the columns that the view has")
    if not (state.problems or has_all_outputs):
        state.add_problem("an output has no name")
    indirect = set(rows.shaping | whole.shaping)
    read = state.named.difference(indirect, *filter(None, outputs.values()))
    # A struct that is named only to reach a field does not make its other fields needed.
    read -= {s._replace(path=s.path[:n]) for s in state.named for n in range(len(s.path))}
    problems, relations = list(state.problems), set(queries.relations)
    return QueryLineage(
        outputs, indirect, read, has_all_outputs, problems, relations, state.missing
    )


def _outputs(
    rows: Rows, names: Sequence[str], state: TraceState
) -> dict[str, set[SourceColumn] | None]:
    outputs: dict[str, set[SourceColumn] | None] = {}
    for name, (_, value) in zip(names, rows.columns, strict=True):
        if name in outputs:
            state.add_problem(f"two outputs are named {name}")
            outputs[name] = None
        elif is_name(name):
            outputs[name] = set(value.sources) if value.sources or not value.problem else None
    return outputs


def _names(statement: SqlStatement, rows: Rows, columns: Sequence[str]) -> Sequence[str]:
    """The names of the outputs. Databases differ in the order in which they expand a `*`."""
    own = [each.name for each in rows.columns]
    if not columns:
        return own
    lists_columns = isinstance(statement.root.this, exp.Schema)
    by_name = {} if lists_columns else {name.lower(): name for name in columns}
    is_aligned = len(own) == len(columns) and not rows.unlisted
    if is_aligned and sorted(map(str.lower, own)) != sorted(by_name):
        return columns
    return [by_name.get(name.lower(), "") for name in own]
