"""The asset that an object of a contract is, on one of its servers."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from kg.formats.base import PendingAssets
from kg.formats.odcs.document import Contract, ContractError, Element, Server
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import namespaces, platforms
from kg.model.foreign.names import ODCS, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.references import known_to_tools, locate

_NOWHERE = Location(ODCS, ODCS, ODCS)
_UNPLACED = ("api", "custom", "local", "sftp")
"""The types of server that no other tool has a location for."""
_STORES = ("azure", "gcs", "s3")
_USUAL_SCHEMAS = {"postgres": "public", "redshift": "public", "duckdb": "main", "sqlite": "main"}
_AZURE = re.compile(r"^(?:az|azure|https)://(?:([^/@]+\.core\.windows\.net)/([^/]+))?")
_KINDS = {"topic": "topic", "file": "container"}


def in_production(contract: Contract) -> list[Server]:
    """The production servers. If none is marked as such, all servers."""
    servers = contract.servers or []
    chosen = [s for s in servers if (s.environment or "").lower() in ("prod", "production", "prd")]
    return chosen or servers


class _Found(NamedTuple):
    type: str
    full_name: str


class Assets:
    def __init__(self, resolver: Resolver, pending: PendingAssets, service: str | None) -> None:
        self._resolver, self._pending, self._service = resolver, pending, service
        self._directory = resolver.directory

    def of(self, contract: Contract, element: Element, server: Server | None) -> Naming:
        written, is_alone = element.physical_name or element.name, len(contract.schema or ()) == 1
        kind = _asset_type(server) if server else None
        if server is None or kind is None:
            return self._by_name(
                f"{ODCS}:{contract.id}/{written}", element, _name_parts(server, written)
            )
        if kind == "container":
            name = _files(server, written, is_alone=is_alone)
        elif kind == "table":
            name = _table(server, written)
        else:
            topic, place = (is_alone and server.stream) or written, _location(server)
            name = ForeignName(f"{place.text}/{topic}", place, kind, (topic,))
        if self._service and "table" not in map(_asset_type, in_production(contract)):
            self._resolver.assign(name.location, self._service)  # A database's is assigned anyway.
        naming = self._resolver.resolve(name)
        if kind != "table" or self.has(naming):
            return naming
        told = _name_parts(server, written)
        found = None in told and self._only(told, {kind}, names.split(naming.full_name)[0])
        return naming._replace(full_name=found.full_name) if found else naming

    def has(self, naming: Naming) -> bool:
        """Whether the asset is stored, or comes in this write, and is no placeholder."""
        coming = self._pending.ending_like(naming.full_name)
        return (naming.type, naming.full_name) in coming or _is_real(self._resolver.stored(naming))

    def _by_name(self, text: str, element: Element, told: list[str | None]) -> Naming:
        """Finds an asset by name alone. Once found, it stays, even if another gets that name."""
        written, (service, kind) = element.physical_name or element.name, self._given_service()
        kind = _KINDS.get((element.physical_type or "").lower(), kind)
        earlier = () if service else filter(_is_real, known_to_tools(self._directory, text))
        found = next((_Found(e.type.name, e.full_name) for e in earlier if not e.deleted), None)
        if not (found or any(told[:2])):
            found = self._only([written], {kind} if kind else {"table", "topic"}, service)
        elif not found:  # The dots may be those of a topic's name.
            found = self._only(told, {kind or "table"} & {"table"}, service)
            found = found or self._only([written], {kind or "topic"} - {"table"}, service)
        if not found:
            kind = kind or "table"
            path = [part or "default" for part in told] if kind == "table" else [written]
            found = _Found(kind, names.join([service or ODCS, *map(names.printable, path)]))
        within = names.join(names.split(found.full_name)[1:])
        return Naming(text, ODCS, ODCS, f"{found.type}:{within}", *found)

    def _given_service(self) -> tuple[str | None, str | None]:
        """The name of `--service`, and the type of its assets if the catalog has the service."""
        if not self._service:
            return None, None
        self._resolver.assign(_NOWHERE, self._service)
        for kind in ("table", "topic", "container"):
            root = self._directory.model.types[kind].root
            if found := locate(self._directory, root, [self._service]):
                return found.document["name"], kind
        return self._service, None

    def _only(self, told: list[str | None], kinds: set[str], service: str | None) -> _Found | None:
        """The one asset whose name ends in these parts. `None` matches any part."""

        def is_meant(each: _Found) -> bool:
            own = names.split(each.full_name)
            pairs = zip(told[::-1], own[::-1], strict=False)
            is_alike = all(a is None or a.casefold() == b.casefold() for a, b in pairs)
            return is_alike and each.type in kinds and service in (None, own[0])

        name = names.quote(str(told[-1]))
        stored = filter(_is_real, self._directory.ending_like(name))
        is_live = {_Found(each.type.name, each.full_name): not each.deleted for each in stored}
        is_live |= {_Found(*each): True for each in self._pending.ending_like(name)}
        found = sorted(filter(is_meant, is_live))
        found = [each for each in found if is_live[each]] or found
        found = [each for each in found if each.full_name.endswith(name)] or found
        if len(found) > 1:
            listed = " or ".join(sorted(each.full_name for each in found[:5]))
            cure = "Give it a server with a database and a schema, or use --service."
            raise ContractError("/schema", f'"{told[-1]}" may be {listed}. {cure}')
        return found[0] if found else None


def _is_real(entity: Entity | None) -> bool:
    return entity is not None and not entity.document.get("placeholder")


def _asset_type(server: Server) -> str | None:
    kind = server.type.lower()
    if kind in _STORES:
        return "container" if server.location else None
    return None if kind in _UNPLACED else platforms.named(kind).holds


def _location(server: Server) -> Location:
    """A server's location as a crawl and OpenLineage write it, so that all mean one service."""
    platform = platforms.named(server.type.lower()).name
    if platform in ("duckdb", "sqlite") and server.database:
        label = PurePosixPath(server.database).stem
        return Location(ODCS, platform, f"{platform}://{server.database}", label)
    host = (server.host or "").partition(",")[0].rpartition("://")[2]
    if platform == "snowflake":
        host = str(server.account or host).lower().removesuffix(".snowflakecomputing.com")
    elif platform == "kinesis":
        host = server.region or ""
    elif host and server.port and ":" not in host:
        host = f"{host}:{server.port}"
    return namespaces.location(f"{platform}://{host}")._replace(tool=ODCS)


def _name_parts(server: Server | None, written: str) -> list[str | None]:
    """A table's database, schema and name. What a physical name holds beats the server's."""
    told: list[str | None] = [None, None]
    if server:
        platform = platforms.named(server.type.lower())
        told = [
            server.database or server.catalog or server.project,
            server.schema or server.dataset,
        ]
        if platform.name in ("duckdb", "sqlite"):
            told[0] = PurePosixPath(told[0]).stem if told[0] and platform.levels == 3 else None
        elif platform.levels == 2:
            told = [None, told[1] or told[0]]
    parts = names.split(written)
    if len(parts) > 3 or not all(parts):
        parts = [written]
    return [*told[: 3 - len(parts)], *parts]


def _table(server: Server, written: str) -> ForeignName:
    place, (database, schema, name) = _location(server), _name_parts(server, written)
    schema = schema or _USUAL_SCHEMAS.get(place.platform)
    path = (database or "default", schema or "default", str(name))
    return ForeignName(f"{place.text}/{'.'.join(path)}", place, "table", path)


def _files(server: Server, written: str, *, is_alone: bool) -> ForeignName:
    """The folder above any pattern. Several objects are folders in it, unless it names them."""
    location = namespaces.without_password(str(server.location))
    if server.type.lower() == "azure":  # Other tools put the container before the account.
        location = _AZURE.sub(lambda m: f"abfss://{m[2]}@{m[1]}" if m[1] else "abfss://", location)
    named = location.replace("{model}", written).replace("{object}", written)
    folder = named.partition("*")[0].rpartition("/")[0] if "*" in named else named
    name = namespaces.dataset(folder, "" if is_alone or named != location else written)
    if name.type != "container":
        cure = "Write one such as s3://bucket/folder."
        raise ContractError("/servers", f"{location!r} is no location of files. {cure}")
    return name._replace(location=name.location._replace(tool=ODCS))
