"""Which schemas and tables a crawl takes."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from kg.errors import UsageError
from kg.model import names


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

    def idle(self) -> list[str]:
        """Those that have matched nothing so far."""
        return [text for text in self._include | self._exclude if text not in self._matched]

    def _match(self, patterns: dict[str, list[str]], name: Sequence[str]) -> bool:
        folded = [part.casefold() for part in name]
        found = [
            text
            for text, parts in patterns.items()
            if len(parts) <= len(name) and all(map(fnmatchcase, folded, parts))
        ]
        self._matched.update(found)
        return bool(found)


def _parts(text: str) -> list[str]:
    parts = names.split(text.casefold())
    if len(parts) > 2 or not all(parts):
        raise UsageError(
            f'The pattern "{text}" is neither schema nor schema.table. Write one such as '
            'sales or *.tmp_*, with "quotes" around a part that holds a dot.'
        )
    return parts
