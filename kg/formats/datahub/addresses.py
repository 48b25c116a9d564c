"""The URN of an entity, whichever source it came from."""

from functools import lru_cache

from kg.ledger.ledger import Ledger
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import lookup, platforms, urns
from kg.model.foreign.names import DATAHUB, DBT
from kg.model.foreign.services import of_platform
from kg.model.foreign.urns import USUAL_ENVIRONMENT, Urn

TYPES = {
    **dict.fromkeys(lookup.DATASETS, "dataset"),
    "pipeline": "dataFlow",
    "chart": "chart",
    "dashboard": "dashboard",
    "mlmodel": "mlModel",
    **{ours: theirs for theirs, ours in lookup.OWN_TYPES.items()},
}
"""DataHub's type for each of ours that it has."""


class Addresses:
    """Use it within one snapshot. `lookup.by_urn` is its reverse."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._place = lru_cache(1024)(self._find_place)
        self.of_id = lru_cache(4096)(self._of_id)

    def _of_id(self, entity_id: str) -> Urn | None:
        entity = self._ledger.entity(entity_id)
        return self.of(entity) if entity else None

    def of(self, entity: Entity) -> Urn | None:
        """The one that DataHub has used, but for dbt's twin, or else one made as it would."""
        kind = TYPES.get(entity.type.name)
        if kind is None:
            return None
        known = (k.text for k in self._ledger.identities.names_of(entity.id) if k.tool == DATAHUB)
        used = (urn for urn in map(urns.parse, sorted(known)) if urn.type == kind)
        own = next((urn for urn in used if (kind, urn.platform) != ("dataset", DBT)), None)
        return own or urns.parse(urns.make(kind, *self._key(entity, kind)))

    def _key(self, entity: Entity, kind: str) -> tuple[str, ...]:
        if kind in lookup.OWN_TYPES:
            return (entity.full_name if entity.type.parent_fields else entity.document["name"],)
        service, *path = names.split(entity.full_name)
        platform, prefix = self._place(entity.type.root.name, names.quote(service))
        name = urns.escaped(prefix + _name(entity.type.name, platform, path))
        if kind in ("chart", "dashboard"):
            return platform.name, name
        if kind == "dataFlow":
            return platform.name, name, USUAL_ENVIRONMENT.lower()
        return urns.make("dataPlatform", platform.name), name, USUAL_ENVIRONMENT

    def _find_place(self, service_type: str, full_name: str) -> tuple[platforms.Platform, str]:
        """The service's name comes first, as an instance's would, if the platform is not enough."""
        [service] = (e for e in self._ledger.named(full_name) if e.type.name == service_type)
        platform = platforms.of_service(service)
        usual = urns.location(platform.name).text
        bound = {
            each.location: each.service
            for each in self._ledger.identities.bindings()
            if (each.service_type, each.platform) == (service_type, platform.name)
            and each.location.startswith(f"{DATAHUB}:")
        }
        is_alone = of_platform(self._ledger, service_type, platform.name) <= {full_name}
        is_plain = bound.get(usual) == full_name or (is_alone and not bound)
        return platform, "" if is_plain else f"{full_name}."


def _name(type_name: str, platform: platforms.Platform, path: list[str]) -> str:
    if type_name != "table":
        return "/".join(path) if type_name == "container" else path[-1]
    name = names.join(path[1:] if platform.levels == 2 and path[0] == "default" else path)
    return name.lower() if platform.name == "snowflake" else name
