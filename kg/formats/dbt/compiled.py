"""Column lineage from the compiled SQL of a project's models."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from graphlib import CycleError, TopologicalSorter

from kg.formats import sql_edges
from kg.model import names
from kg.model.structure import Document
from kg.sql.rows import QueryLineage, Relation, SourceColumn
from kg.sql.traces import QueryTraces


@dataclass(slots=True)
class ModelSql:
    """What tracing needs to know of one of the project's tables."""

    parents: set[str] = field(default_factory=set)
    sql: str = ""
    hidden_words: set[str] = field(default_factory=set)
    """The words of the SQL that it runs besides its compiled query."""
    in_warehouse: list[Document] | None = None
    added: list[str] = field(default_factory=list)
    """The columns that dbt gives it beside those of its SQL."""


class ProjectLineage:
    """Traces models in order, so that later ones can expand `*`. Keys are tables' full names."""

    def __init__(
        self,
        traces: QueryTraces,
        tables: Mapping[str, ModelSql],
        table_named: Callable[[str, list[str]], str | None],
    ) -> None:
        """`table_named` finds a table that a model's SQL names without `ref` or `source`."""
        self._traces, self._tables, self._table_named = traces, tables, table_named
        seen = {name: each.in_warehouse for name, each in tables.items() if each.in_warehouse}
        self._fields = {name: sql_edges.fields_of(each) for name, each in seen.items()}
        self._complete = {name: [*each] for name, each in self._fields.items()}
        self.traced: dict[str, QueryLineage] = {}
        self.named: dict[str, dict[str, str]] = defaultdict(dict)
        """The columns that the SQL shows each table to have, by their folded names."""
        self.undeclared: dict[str, set[str]] = defaultdict(set)
        """The tables that each one's SQL reads without `ref` or `source`."""
        parents = {name: each.parents - {name} for name, each in tables.items()}
        try:
            order = list(TopologicalSorter(parents).static_order())
        except CycleError:
            order = list(parents)
        for name in (each for each in order if tables[each].sql):
            self._trace(name, tables[name])

    def _trace(self, name: str, table: ModelSql) -> None:
        lineage = self._traces.trace(name, table.sql, partial(self._find, name))
        self.traced[name] = lineage
        lineage.problems += (
            f"it reads {each} without ref or source" for each in sorted(self.undeclared[name])
        )
        seen = {each.casefold(): each for each in self._complete.get(name, ())}
        made = {each.casefold(): each for each in (*lineage.outputs, *table.added)}
        if lineage.has_all_outputs and made.keys() - seen.keys():
            # The warehouse may have been seen before the model last ran.
            self._complete[name] = [*(made | seen).values()]
        used = lineage.indirect.union(lineage.read, *filter(None, lineage.outputs.values()))
        read = sorted((source.relation, source.column) for source in used)
        for holder, column in [*((name, each) for each in lineage.outputs), *read]:
            self.named[holder].setdefault(column.casefold(), names.printable(column))
        for parent in sorted(table.parents & lineage.relations) if table.hidden_words else ():
            if parent not in self._complete:
                lineage.problems.append(f"a part that was not compiled may read {parent}")
            hidden = (c for c in self._complete.get(parent, ()) if c.lower() in table.hidden_words)
            lineage.read |= {SourceColumn(parent, column) for column in hidden} - used

    def _find(self, reader: str, parts: list[str]) -> Relation | None:
        """The table that a name in `reader`'s SQL means. An incremental model also reads itself."""
        written = names.loosen(names.join(parts))
        known = self._tables[reader].parents | {reader}
        found = [table for table in known if names.loosen(table).endswith(f".{written}")]
        if not found and (other := self._table_named(reader, parts)):
            found = [other]
            self.undeclared[reader].add(other)
        if len(found) != 1:
            return None
        return Relation(found[0], self._complete.get(found[0]), self._fields.get(found[0]))

    def unfound(self, table: str) -> set[str]:
        sql = self._tables[table].sql
        return self._traces.trace(table, sql, partial(self._find, table)).missing

    def details(self, parent: str, table: str) -> Document:
        """The lineage details of the edge from a parent to a table."""
        lineage = self.traced.get(table)
        return {} if lineage is None else sql_edges.details(lineage, parent, table)
