"""The domains, teams and service that an entity counts for in reports, and the filter by them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kg.model import filters
from kg.model.entities import Entity, Lookup, ancestors, inherited, referenced
from kg.model.references import Directory

GroupKind = Literal["domain", "team", "service"]
NONE = "none"
"""The value of a filter for what is in no domain, team or service."""


class Groups(NamedTuple):
    """The ids of an entity's groups, by kind."""

    domain: tuple[str, ...]
    team: tuple[str, ...]
    service: tuple[str, ...]

    def of_kind(self, kind: GroupKind) -> tuple[str | None, ...]:
        """`None` stands for the group of those that have none."""
        return getattr(self, kind) or (None,)


def groups_of(entity: Entity, lookup: Lookup) -> Groups:
    """Owners and domains may be inherited.

    A user stands for their teams, and a domain counts for those above it too.
    """
    domains = (
        above
        for domain, _ in inherited(entity, "domains", lookup)
        for above in filters.containers(domain, lookup)
    )
    teams = (
        team.id
        for owner, _ in inherited(entity, "owners", lookup)
        for team in ([owner] if owner.type.name == "team" else referenced(owner, "teams", lookup))
    )
    *_, outermost = entity, *ancestors(entity, lookup)
    service = [outermost.id] if "cg:Service" in outermost.type.classes else []
    return Groups(_distinct(domains), _distinct(teams), _distinct(service))


def _distinct(ids: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(ids)))


def filter_value(full_name: str | None) -> str:
    """What to give a filter to choose this group, even if the group's name is `none`."""
    if full_name is None:
        return NONE
    return f'"{full_name}"' if full_name == NONE else full_name


@dataclass(frozen=True, slots=True)
class GroupFilter:
    """Admits what counts for each of the chosen groups."""

    chosen: tuple[tuple[GroupKind, str | None], ...] = ()

    @classmethod
    def of(
        cls, directory: Directory, domain: str | None, team: str | None, service: str | None = None
    ) -> "GroupFilter":
        given: dict[GroupKind, str | None] = {"domain": domain, "team": team, "service": service}
        return cls(
            tuple(
                (kind, None if ref == NONE else filters.entity(directory, kind, ref).id)
                for kind, ref in given.items()
                if ref
            )
        )

    def admits(self, groups: Groups) -> bool:
        return all(wanted in groups.of_kind(kind) for kind, wanted in self.chosen)
