"""The owners or domains that an entity has from what it lies in."""

from collections.abc import Callable

from kg.model import identity
from kg.model.entities import Entity

_Lookup = Callable[[str], Entity | None]


def named(entity: Entity, field: str, lookup: _Lookup) -> list[Entity]:
    return [*filter(None, map(lookup, map(identity.id_of, entity.document.get(field, ()))))]


def nearest(entity: Entity, field: str, lookup: _Lookup) -> list[tuple[Entity, Entity]]:
    """What it names itself, or else what its nearest container or domain does. Each with that."""
    level, seen = [entity], {entity.id}
    while level:
        if found := {o.id: (o, each) for each in level for o in named(each, field, lookup)}:
            return list(found.values())
        parents = filter(None, (lookup(each.parent_id) for each in level if each.parent_id))
        above = [*parents, *(d for each in level for d in named(each, "domains", lookup))]
        level = [each for each in above if each.id not in seen]
        seen.update(each.id for each in level)
    return []
