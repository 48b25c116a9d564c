"""What changed between two versions of an entity."""

from dataclasses import dataclass
from typing import Any

from kg.model import names
from kg.model.documents import Route, flatten
from kg.model.structure import Document, Structure

_BOOKKEEPING = {"version", "updatedAt", "updatedBy"}


@dataclass(frozen=True, slots=True)
class Difference:
    """One field's change. A side where the field is absent holds `None`."""

    route: Route
    old: Any
    new: Any

    @property
    def field(self) -> str:
        """The field's name, as in `columns.email.tags`."""
        return names.join(self.route)

    def as_json(self) -> Document:
        return {"field": self.field, "old": self.old, "new": self.new}


def differences(structure: Structure, before: Document, after: Document) -> list[Difference]:
    """Compares presented documents. A column that came or went is one change, to its list."""
    old, new = dict(flatten(structure, before)), dict(flatten(structure, after))
    one_sided = {
        route[:-1] for route in old.keys() ^ new.keys() if route[-1] == "fullyQualifiedName"
    }
    return [
        Difference(route, old.get(route), new.get(route))
        for route in old | new
        if old.get(route) != new.get(route)
        and route[0] not in _BOOKKEEPING
        and not (len(route) > 1 and route[-1] == "fullyQualifiedName")
        and not any(route[:length] in one_sided for length in range(2, len(route)))
    ]
