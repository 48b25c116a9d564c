"""One spelling for each name, where a platform ignores letter case."""

from kg.model import names
from kg.model.references import Directory


class Spellings:
    """The catalog's spelling is kept. Of a name that is new to it, the first one met is."""

    def __init__(self, directory: Directory | None = None) -> None:
        self._directory = directory
        self._chosen: dict[tuple[str, ...], str] = {}
        self._exact: set[tuple[str, ...]] = set()

    def reserve(self, above: list[str], name: str) -> str:
        """Notes a name whose case does count, so that no other is taken for it."""
        self._exact.add((*above, name))
        return name

    def of(self, above: list[str], name: str) -> str:
        key = (*above, name.casefold())
        if key not in self._chosen:
            choices = [*self._stored(above, name), name]
            free = (choice for choice in choices if (*above, choice) not in self._exact)
            self._chosen[key] = next(free, name.upper())
        return self._chosen[key]

    def _stored(self, above: list[str], name: str) -> list[str]:
        """Live entities first, and of those the one that is spelt so."""
        if self._directory is None or not name.isprintable():
            return []
        found = [
            (entity.deleted, parts[-1] != name, parts[-1])
            for entity in self._directory.ending_like(names.quote(name))
            if (parts := names.split(entity.full_name))[:-1] == above
            and parts[-1].casefold() == name.casefold()
        ]
        return [spelling for *_, spelling in sorted(found)]
