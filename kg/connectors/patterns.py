"""The `--include` and `--exclude` patterns: of a database's tables, and of a broker's topics."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from kg.errors import UsageError
from kg.model import names

HINT = "A pattern is a glob of a topic's whole name."
INTERNAL = "_"
"""Starts the names of what Kafka and Confluent's tools keep for themselves."""


class Patterns:
    """Globs of `schema` or `schema.table`, in any letter case. Exclusion wins."""

    def __init__(self, include: Sequence[str], exclude: Sequence[str]) -> None:
        self._include = {text: _parts(text) for text in include}
        self._exclude = {text: _parts(text) for text in exclude}
        self._matched: set[str] = set()

    def __str__(self) -> str:
        return ascii((sorted(self._include), sorted(self._exclude)))

    def takes(self, *name: str) -> bool:
        """Whether a table is wanted, or a schema for its own sake."""
        is_included = self._match(self._include, name) or not self._include
        return not self._match(self._exclude, name) and is_included

    def looks_into(self, schema: str) -> bool:
        may_hold = any(fnmatchcase(schema.casefold(), p[0]) for p in self._include.values())
        return self.takes(schema) or (may_hold and not self._match(self._exclude, [schema]))

    def give_up_on(self, schema: str) -> None:
        """A pattern may well match a table of a schema that could not be listed."""
        every = self._include | self._exclude
        self._matched.update(t for t, p in every.items() if fnmatchcase(schema.casefold(), p[0]))

    def check(self) -> list[str]:
        """Once everything has been offered. Returns the warnings."""
        hint = "A pattern is schema or schema.table."
        return check_matched(self._include, self._exclude, self._matched, hint)

    def _match(self, patterns: dict[str, list[str]], name: Sequence[str]) -> bool:
        folded = [part.casefold() for part in name]
        found = [
            text
            for text, parts in patterns.items()
            if len(parts) <= len(name) and all(map(fnmatchcase, folded, parts))
        ]
        self._matched.update(found)
        return bool(found)


def check_matched(
    include: Iterable[str], exclude: Iterable[str], matched: Collection[str], hint: str
) -> list[str]:
    """A pattern that matches nothing is an error if it includes, and else gets a warning."""
    if idle := [f'"{text}"' for text in include if text not in matched]:
        raise UsageError(
            f"Nothing matches the included {' or '.join(idle)}, so nothing was stored. {hint} "
            "Correct it, or leave it out."
        )
    return [f'the pattern "{t}" matches nothing. {hint}' for t in exclude if t not in matched]


def found_nothing(what: str, place: str) -> UsageError:
    return UsageError(
        f"The crawl found no {what} in {place}, so nothing was stored. Check the URL, the patterns "
        "and the user's rights. If there are none, use --force."
    )


def _parts(text: str) -> list[str]:
    parts = names.split(text.casefold())
    if len(parts) > 2 or not all(parts):
        raise UsageError(
            f'The pattern "{text}" is neither schema nor schema.table. Write one such as '
            'sales or *.tmp_*, with "quotes" around a part that holds a dot.'
        )
    return parts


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
