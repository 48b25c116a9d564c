"""The tables and topics that come in the same write as a contract, and so are not stored yet."""

from collections import defaultdict
from functools import cached_property

from kg.model import names
from kg.model.records import Reading, Record

_HOLDERS = {"table": "databaseSchema", "topic": "service"}


class PendingAssets:
    """Note them all before asking. Only their names are held, for most writes have no contract."""

    def __init__(self) -> None:
        self._written: list[tuple[str, object, object, object]] = []

    def note(self, reading: Reading) -> Reading:
        if isinstance(reading, Record) and isinstance(body := reading.body, dict):
            kind = str(body.get("entityType")).lower()
            if kind in _HOLDERS and not body.get("placeholder"):
                own = (body.get("fullyQualifiedName"), body.get(_HOLDERS[kind]), body.get("name"))
                self._written.append((kind, *own))
        return reading

    def ending_like(self, name: str) -> set[tuple[str, str]]:
        """The type and the full name of each."""
        return self._by_last_word.get(names.last_word(name), set())

    @cached_property
    def _by_last_word(self) -> dict[str, set[tuple[str, str]]]:
        found = defaultdict(set)
        for kind, full_name, holder, name in self._written:
            above = holder.get("fullyQualifiedName") if isinstance(holder, dict) else holder
            is_placed = isinstance(above, str) and isinstance(name, str)
            whole = full_name or (is_placed and f"{above}.{names.quote(str(name))}")
            if isinstance(whole, str):
                found[names.last_word(whole)].add((kind, whole))
        return found
