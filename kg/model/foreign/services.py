"""Which service a tool's location belongs to."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace

from kg.errors import UsageError
from kg.findings import Finding
from kg.model import names
from kg.model.foreign import namespaces, platforms, urns
from kg.model.foreign.names import (
    DATAHUB,
    DBT,
    INEXACT_TOOLS,
    OPENLINEAGE,
    PERSON,
    REGISTRY,
    SQL,
    Binding,
    KnownName,
    Location,
)
from kg.model.records import NewBinding
from kg.model.references import Directory, locate
from kg.model.types import EntityType


def of_platform(directory: Directory, service_type: str, platform: str) -> set[str]:
    """The names of a platform's live services, except those that are only for non-production."""
    services = directory.identities.services(service_type)
    bindings = directory.identities.bindings()
    found = {each.full_name for each in services if platforms.of_service(each).name == platform}
    own = [each for each in bindings if each.service_type == service_type]
    non_production = {each.service for each in own if _is_non_production(each.location)}
    production = {each.service for each in own if not _is_non_production(each.location)}
    return found - (non_production - production)


def _is_non_production(location: str) -> bool:
    """Whether a location is in an environment such as DEV, which gets its own service."""
    return location.startswith(f"{DATAHUB}:") and not urns.is_production(location)


def is_unclaimed(service: str, bindings: list[Binding]) -> bool:
    """Whether the catalog made the service up, and no one has named or confirmed it since."""
    own = [each for each in bindings if each.service == service]
    return any(each.made_up == service for each in own) and all(each.provisional for each in own)


def _writer_of(binding: Binding) -> str:
    """The binding's tool. For a person's binding, the tool that writes locations of that form."""
    if binding.tool != PERSON:
        return binding.tool
    prefix = binding.location.partition(":")[0]
    return prefix if prefix in (DATAHUB, DBT, REGISTRY, SQL) else OPENLINEAGE


class Services:
    """Binds the locations of one write to services.

    `of_databases` is the service that the user gave for the one database that OpenLineage events or
    DataHub messages name.
    """

    def __init__(self, directory: Directory, of_databases: str | None) -> None:
        self._directory = directory
        self._bindings = directory.identities.bindings()
        self._stored = len(self._bindings)
        self._assigned: dict[Location, str] = {}
        self._of_databases = of_databases
        self._database: Location | None = None
        self._chosen: dict[tuple[Location, str], str] = {}
        self._vacated: set[str] = set()
        self._new: list[NewBinding] = []
        self._notes: list[Finding] = []
        self._mixed: Binding | None = None

    def assign(self, location: Location, service: str) -> None:
        self._assigned[location] = names.quote(service)

    @property
    def has_used_one(self) -> bool:
        """Whether a service that the user gave has been used."""
        return bool(self._assigned or self._database)

    def is_assigned(self, location: Location) -> bool:
        return location in self._assigned

    def of(self, location: Location, service_type: EntityType) -> str:
        """The service's full name, as the catalog has it before this write."""
        key = (location, service_type.name)
        if key not in self._chosen:
            given = self._assigned.get(location) or self._given_for(location, service_type)
            self._chosen[key] = (
                self._take(location, service_type, given)
                if given
                else self._choose(location, service_type.name)
            )
        return self._chosen[key]

    def _given_for(self, location: Location, service_type: EntityType) -> str | None:
        is_database = service_type.name == "databaseService" and location.platform != DBT
        if not (self._of_databases and is_database and location.tool in INEXACT_TOOLS):
            return None
        other = self._database
        if other and (other.tool == location.tool or other.platform != location.platform):
            raise UsageError(
                f"--service cannot name both {other.text} and {location.text}. "
                "Leave it out, and bind each with: catagraph alias LOCATION SERVICE"
            )
        self._database = location
        return names.quote(self._of_databases)

    def note_move(self, location: Location, earlier: list[KnownName]) -> None:
        """If a location's only asset moves to a new location, the new one may use its service."""
        moved = [known for known in earlier if known.location != location.text]
        is_new = moved and all(each.location != location.text for each in self._bindings)
        if is_new and location.tool in INEXACT_TOOLS:
            names_at = self._directory.identities.names_at
            self._vacated.update(k.location for k in moved if names_at(k.location) == [k])

    def readings(self, source: str) -> Iterator[NewBinding | Finding]:
        """Yields the new bindings and the warnings since the last call."""
        if mixed := self._mixed:
            alias = f"catagraph alias {shlex.quote(mixed.location)}"
            raise UsageError(
                f"The location {mixed.location} is not production, but is provisionally bound to "
                f"production's service {mixed.service}. Nothing was stored. To keep them apart, "
                f"run: {alias} NEW_SERVICE. If they are one, run: {alias} "
                f"{shlex.quote(mixed.service)}"
            )
        yield from (replace(each, source=source) for each in self._new)
        yield from self._notes
        self._new, self._notes = [], []

    def _of_type(self, service_type: str) -> list[Binding]:
        return [each for each in self._bindings if each.service_type == service_type]

    def _bind(self, binding: Binding, former_name: str | None = None) -> None:
        self._new.append(NewBinding(binding, "", former_name))
        self._bindings.append(replace(binding, service=former_name or binding.service))

    def _services(self, location: Location, service_type: str) -> set[str]:
        """The services that a location might join, including those that this write will create."""
        if _is_non_production(location.text):
            return set()
        made = {
            each.service
            for each in self._bindings[self._stored :]
            if (each.service_type, each.platform) == (service_type, location.platform)
            and not _is_non_production(each.location)
        }
        return of_platform(self._directory, service_type, location.platform) | made

    def _is_taken(self, location: Location, service_type: str, service: str) -> bool:
        """Whether the same tool has another location bound to this service."""
        return location.text not in namespaces.ANY_SERVER and any(
            (each.service, _writer_of(each)) == (service, location.tool)
            and each.location not in (location.text, *self._vacated, *namespaces.ANY_SERVER)
            for each in self._of_type(service_type)
        )

    def _has_production(self, service_type: str, service: str) -> bool:
        return any(
            (each.service, _writer_of(each)) == (service, DATAHUB)
            and not _is_non_production(each.location)
            for each in self._of_type(service_type)
        )

    def _choose(self, location: Location, service_type: str) -> str:
        same = [each for each in self._of_type(service_type) if each.location == location.text]
        if own := next((each for each in same if each.tool == location.tool), None):
            if _is_non_production(location.text) and all(each.provisional for each in same):
                self._note_mixing(own)
            return own.service
        if same:
            self._bind(replace(same[0], tool=location.tool, platform=location.platform))
            return same[0].service
        services = self._services(location, service_type)
        free = [s for s in services if not self._is_taken(location, service_type, s)]
        if names.quote(location.label) in services:
            service = names.quote(location.label)
        elif len(services) == 1 == len(free):
            service = free[0]
        else:
            service = self._fresh_name(location, service_type, services)
        made_up = "" if service in services else service
        place = (location.text, location.tool, location.platform)
        self._bind(Binding(*place, service_type, service, True, made_up))
        if services or _is_non_production(location.text):
            self._note(location, service, is_joined=service in services)
        return service

    def _note_mixing(self, own: Binding) -> None:
        """Notes a DEV location that shares production's service, as format 1 allowed."""
        there = (b.location for b in self._of_type(own.service_type) if b.service == own.service)
        is_shared = own.service != own.made_up or not all(map(_is_non_production, there))
        if is_shared and own.made_up in ("", own.platform):
            self._mixed = own

    def _note(self, location: Location, service: str, *, is_joined: bool) -> None:
        if is_joined:
            what = f"is provisionally bound to the service {service}"
        elif _is_non_production(location.text):
            what = f"is not production, so it got a service of its own, {service}"
        else:
            what = f"got a service of its own, {service}, beside another of {location.platform}"
        cure = f"To change that, run: catagraph alias {shlex.quote(location.text)} SERVICE"
        self._notes.append(Finding(f"The location {location.text} {what}. {cure}"))

    def _fresh_name(self, location: Location, service_type: str, services: set[str]) -> str:
        taken = services | {each.service for each in self._of_type(service_type)}
        taken |= {each.full_name for each in self._directory.identities.services(service_type)}
        label = re.sub(r"\W+", "_", location.label or location.tool).strip("_")
        longer = f"{location.platform}_{label}"
        choices = (location.platform, longer, *(f"{longer}_{n}" for n in range(2, len(taken) + 3)))
        if _is_non_production(location.text):
            taken.add(names.quote(location.platform))  # That name is left for production.
        return next(name for name in map(names.quote, choices) if name not in taken)

    def _take(self, location: Location, service_type: EntityType, given: str) -> str:
        """Binds the service that the user gave.

        One that the catalog had made up is renamed to it.
        """
        existing = locate(self._directory, service_type, names.split(given))
        service, kind = existing.full_name if existing else given, service_type.name
        same = [each for each in self._of_type(kind) if each.location == location.text]
        candidates = {each.service for each in same} or self._services(location, kind)
        former = next(iter(candidates)) if len(candidates) == 1 and not existing else None
        if former and (
            not is_unclaimed(former, self._of_type(kind)) or self._is_taken(location, kind, former)
        ):
            former = None
        elsewhere = {each.service for each in same} - {service, former}
        if elsewhere and location.tool in INEXACT_TOOLS:
            raise UsageError(
                f"The location {location.text} is bound to the service {min(elsewhere)}. Leave "
                f"--service out, or run: catagraph alias {shlex.join([location.text, service])}"
            )
        if _is_non_production(location.text) and not same and self._has_production(kind, service):
            raise UsageError(
                f"The location {location.text} is not production, and the service {service} has "
                "DataHub's production. Nothing was stored. Leave --service out, or name another. "
                f"If they are one, run: catagraph alias {shlex.join([location.text, service])}"
            )
        binding = Binding(location.text, location.tool, location.platform, kind, service, False)
        if former:
            self._notes.append(Finding(renaming(former, service, location.platform)))
        if former or not existing or not any(each.tool == location.tool for each in same):
            self._bind(binding, former)
        return former or service


def renaming(former: str, service: str, platform: str) -> str:
    return (
        f"The service {former} was the only one of {platform}, and is provisionally taken to be "
        f"{service}. To see or undo its bindings, run: catagraph alias"
    )
