"""A tool's name for an asset, the location that the asset is in, and that location's service."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from kg.model.entities import Entity
from kg.model.renames import ColumnRename
from kg.model.structure import Document
from kg.results import JsonStruct

CRAWL, DATAHUB, DBT, OPENLINEAGE = "crawl", "datahub", "dbt", "openlineage"
ODCS, REGISTRY, SQL = "odcs", "registry", "sql"
PERSON = ""
"""Takes the place of the tool in a binding that a person set. It applies to every tool."""
INEXACT_TOOLS = (DATAHUB, ODCS, OPENLINEAGE, SQL)
"""These tools may write a name in a different letter case than its platform does."""
_TOOLS_WITH_RELATIVE_NAMES = (DBT,)
"""These tools' names omit the location, so one name can mean an asset in each location."""
TOOL_LOCATION = re.compile(r"(datahub|dbt|jobs|sql):([^:]+)(:.+)?")
"""A location that is no namespace: its kind, a platform and perhaps more, as in `dbt:postgres`."""


class Location(NamedTuple):
    """One server or account, as a tool distinguishes it from others of the same platform."""

    tool: str
    platform: str
    text: str
    """For example, `postgres://db:5432`. The same text from two tools is the same location."""
    label: str = ""
    """A name for the location's service, if it needs one of its own."""


class ForeignName(NamedTuple):
    text: str
    """The name as the tool writes it. Users can give it as a reference."""
    location: Location
    type: str
    path: tuple[str, ...]
    """The parts of the full name that follow the service's."""


class Naming(NamedTuple):
    """A tool's name, and the entity that it was resolved to."""

    text: str
    tool: str
    location: str
    path: str
    """The asset's type and its name under the service, as parsed from the text."""
    type: str
    full_name: str

    @property
    def reference(self) -> str:
        return f"{self.type}:{self.full_name}"


class KnownName(NamedTuple):
    """A tool's name that a stored entity has."""

    text: str
    tool: str
    location: str
    path: str
    id: str

    def replaces(self, earlier: "KnownName") -> bool:
        """Whether this replaces a name with the same text.

        It does, unless the tool's names are relative.
        """
        return earlier.tool == self.tool and self.tool not in _TOOLS_WITH_RELATIVE_NAMES


@dataclass(frozen=True, slots=True)
class Binding:
    """The service that a location's assets belong to."""

    location: str
    tool: str
    platform: str
    service_type: str
    service: str
    provisional: bool
    """Whether the catalog chose the service, because no user had named one."""
    made_up: str = field(default="", compare=False, repr=False)
    """The name that the catalog gave the service, if it made one for this location."""


class LocationAlias(JsonStruct, frozen=True):
    """A binding, as users see it."""

    location: str
    tool: str | None
    """`None` if a person set it, so that it holds for every tool."""
    platform: str | None
    service: str
    provisional: bool

    @classmethod
    def of(cls, binding: Binding) -> "LocationAlias":
        tool, platform = binding.tool or None, binding.platform or None
        return cls(binding.location, tool, platform, binding.service, binding.provisional)


class CrawledNames(JsonStruct, frozen=True):
    """The locations that a source has crawled, and its topics and subjects by their names there."""

    locations: Sequence[str] = ()
    topics: Sequence[str] = ()
    subjects: Sequence[str] = ()


class Identities(Protocol):
    """What the catalog has noted of other tools' names, and of merged entities."""

    def known(self, text: str) -> list[KnownName]: ...
    def names_of(self, entity_id: str) -> list[KnownName]: ...
    def names_at(self, location: str) -> list[KnownName]: ...
    def column_renames(self, entity_id: str) -> list[ColumnRename]: ...
    def sources_of(self, entity_id: str) -> set[str]: ...
    def defining_sources(self, entity_id: str) -> set[str]: ...
    def bindings(self) -> list[Binding]: ...
    def services(self, type_name: str) -> list[Entity]: ...
    def survivor(self, entity_id: str) -> str: ...
    def merged_into(self, entity_id: str) -> list[str]: ...
    def source_states(self, key: str) -> dict[str, Document]: ...
