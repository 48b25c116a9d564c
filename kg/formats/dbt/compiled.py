"""Column lineage from the compiled SQL of a project's models."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from graphlib import CycleError, TopologicalSorter

from kg.formats import sql_edges
from kg.formats.dbt import columns
from kg.model import names
from kg.model.structure import Document
from kg.sql import lineage as sql_lineage
from kg.sql.lineage import QueryLineage, Relation


class Compiled:
    """Tables go by their full names. A model's outputs tell later ones what its `*` stands for."""

    def __init__(
        self,
        adapter: str,
        sql: Mapping[str, str],
        parents: Mapping[str, set[str]],
        in_warehouse: Mapping[str, list[str]],
        added: Mapping[str, list[str]],
        nested: Mapping[str, list[Document]],
        table_named: Callable[[str, list[str]], str | None],
    ) -> None:
        """`added` has the columns that dbt gives a table beside those of its SQL.

        `nested` has the warehouse's columns with their children. `table_named` finds a table that
        a model's SQL names without `ref` or `source`.
        """
        self._fields = {table: sql_edges.fields_of(each) for table, each in nested.items()}
        self._adapter, self._sql, self._parents = adapter, sql, parents
        self._complete, self._table_named = dict(in_warehouse), table_named
        self.traced: dict[str, QueryLineage] = {}
        self.named: dict[str, dict[str, str]] = defaultdict(dict)
        """The columns that the SQL shows each table to have, by their folded names."""
        self.undeclared: dict[str, set[str]] = defaultdict(set)
        """The tables that each one's SQL reads without `ref` or `source`."""
        try:
            order = list(TopologicalSorter({t: parents[t] - {t} for t in parents}).static_order())
        except CycleError:
            order = list(parents)
        for table in (each for each in order if each in sql):
            lineage = sql_lineage.trace(sql[table], adapter, partial(self._find, table))
            self.traced[table] = lineage
            lineage.problems += (
                f"it reads {each} without ref or source" for each in sorted(self.undeclared[table])
            )
            seen = {name.casefold(): name for name in in_warehouse.get(table, ())}
            made = {name.casefold(): name for name in (*lineage.outputs, *added.get(table, ()))}
            if lineage.has_all_outputs and made.keys() - seen.keys():
                # The warehouse may have been seen before the model last ran.
                self._complete[table] = [*(made | seen).values()]
            used = lineage.indirect.union(lineage.read, *filter(None, lineage.outputs.values()))
            read = sorted((source.relation, source.column) for source in used)
            for holder, column in [*((table, each) for each in lineage.outputs), *read]:
                self.named[holder].setdefault(column.casefold(), columns.printable(column))

    def _find(self, reader: str, parts: list[str]) -> Relation | None:
        """An incremental model also reads itself."""
        written = names.loosen(names.join(parts))
        known = self._parents[reader] | {reader}
        found = [table for table in known if names.loosen(table).endswith(f".{written}")]
        if not found and (other := self._table_named(reader, parts)):
            found = [other]
            self.undeclared[reader].add(other)
        if len(found) != 1:
            return None
        return Relation(found[0], self._complete.get(found[0]), self._fields.get(found[0]))

    def unfound(self, table: str) -> set[str]:
        sql = self._sql.get(table, "")
        return sql_lineage.unfound(sql, self._adapter, partial(self._find, table))

    def details(self, parent: str, table: str) -> Document:
        """Of the edge between them."""
        lineage = self.traced.get(table)
        return {} if lineage is None else sql_edges.details(lineage, parent, table)
