"""The columns that a project's tables really have: by `catalog.json`, or as they were last seen."""

from collections.abc import Iterator
from contextlib import suppress

from kg.formats.dbt import columns, nodes, targets
from kg.formats.dbt.nodes import MALFORMED
from kg.formats.dbt.stored import Observation
from kg.model.structure import Document
from kg.model.times import now

CATALOG_COMMAND = "dbt docs generate (with dbt 2: dbt compile --write-catalog)"


class Warehouse:
    """A table is given by its full name, with the unique ids of its nodes."""

    def __init__(self, catalog: Document | None, adapter: str) -> None:
        self.entries = {**catalog["nodes"], **(catalog.get("sources") or {})} if catalog else {}
        self.generated = _generated(catalog) if catalog else 0
        self.observed: dict[str, Observation] = {}
        self._has_errors = bool(catalog and catalog.get("errors"))
        self._elsewhere: list[str] = []
        self._adapter = adapter

    def forget_if_elsewhere(self, key: str, node: Document) -> None:
        """Passes over the node's entry if that is of another table."""
        with suppress(*MALFORMED):
            if not targets.is_entry_of(self.entries[key], node):
                self._elsewhere.append(key)
                del self.entries[key]

    def is_catalogued(self, table: str, keys: list[str]) -> bool:
        """By this `catalog.json` or an earlier one."""
        seen = self.observed.get(table)
        return bool(self._entry(table, keys) or (seen and seen.catalog_time is not None))

    def columns_of(self, table: str, keys: list[str]) -> list[Document] | None:
        """As whoever looked last saw them."""
        entry, seen = self._entry(table, keys), self.observed.get(table)
        if entry and not (seen and seen.time > self.generated):
            return columns.nest(columns.in_warehouse(entry), self._adapter)
        return seen.columns if seen else None

    def fields(
        self, table: str, keys: list[str], described: set[str], *, has_description: bool
    ) -> Document | None:
        """What `catalog.json` says of a table. The project's descriptions beat its comments.

        `described` has the folded names of the columns that the project describes.
        """
        if not (entry := self._entry(table, keys)):
            return None
        actual = columns.in_warehouse(entry)
        for column in actual:
            if column["name"].casefold() in described:
                del column["description"]
        comment = None if has_description else entry["metadata"].get("comment")
        return {"description": comment, "columns": columns.nest(actual, self._adapter)}

    def warnings(self) -> Iterator[str]:
        if self._elsewhere:
            yield (
                f"catalog.json has another table for {nodes.some(self._elsewhere)}, as after a "
                "move or from another target, so those columns were not read. "
                f"Run {CATALOG_COMMAND}."
            )
        if self._has_errors:
            yield "catalog.json lists errors. The tables that it lacks keep the columns they had."

    def _entry(self, table: str, keys: list[str]) -> Document | None:
        """A `catalog.json` stays in its folder, so it may be older than the one last read."""
        seen = self.observed.get(table)
        if seen and seen.catalog_time and self.generated < seen.catalog_time:
            return None
        entries = (self.entries[key] for key in keys if key in self.entries)
        return next((entry for entry in entries if entry["columns"]), None)


def _generated(catalog: Document) -> int:
    """A time ahead of the clock would beat every crawl until then."""
    try:
        return min(nodes.milliseconds(catalog["metadata"]["generated_at"]), now())
    except MALFORMED:
        return now()
