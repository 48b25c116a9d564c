"""Which topics and subjects a crawl takes."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from kg.connectors.patterns import check_matched
from kg.errors import UsageError

HINT = "A pattern is a glob of a topic's whole name."
INTERNAL = "_"
"""Starts the names of what Kafka and Confluent's tools keep for themselves."""


class Selection:
    """Globs of a whole name, in any letter case. Exclusion wins."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        if not all((*include, *exclude)):
            raise UsageError("A pattern is empty. Write one such as orders.* or *-retry.")
        self._include, self._exclude = include, exclude
        self._matched: set[str] = set()

    def takes(self, *names: str) -> bool:
        """Of one thing, by each name that it goes by."""
        including = self._matching(self._include, names)
        if self._matching(self._exclude, names):
            return False
        if names[0].startswith(INTERNAL):
            return any(pattern.startswith(INTERNAL) for pattern in including)
        return bool(including) or not self._include

    def check(self) -> list[str]:
        """Once everything has been offered. Returns the warnings."""
        return check_matched(self._include, self._exclude, self._matched, HINT)

    def _matching(self, patterns: Sequence[str], names: Sequence[str]) -> list[str]:
        found = [p for p in patterns if any(fnmatchcase(n.casefold(), p.casefold()) for n in names)]
        self._matched.update(found)
        return found
