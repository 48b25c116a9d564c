"""Tables, exposures and edges from a manifest of any version."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from kg.findings import Finding, Origin
from kg.formats.dbt import columns
from kg.formats.dbt.governance import Governance
from kg.formats.text import unreadable
from kg.model import names
from kg.model.clock import now
from kg.model.foreign import platforms
from kg.model.foreign.names import DBT, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Record, Rejection, Snapshot
from kg.model.structure import Document

if TYPE_CHECKING:
    from kg.formats.dbt.compiled import Compiled
    from kg.sql.lineage import QueryLineage

CATALOG_PART = "catalog"
_TABLE_KINDS = ("model", "snapshot", "seed", "source")
"""Where several nodes are one table, the earlier kind speaks first."""
_SECTIONS = (
    "nodes",
    "sources",
    "exposures",
    "metrics",
    "semantic_models",
    "saved_queries",
    "functions",
)
_TABLE_TYPES = {"view": "View", "materialized_view": "MaterializedView", "dynamic_table": "Dynamic"}
_EXPOSURE_TYPES = {"ml": "mlmodel", "application": "application"}
MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)


def artifact_kind(data: object) -> str | None:
    """`manifest`, `catalog` or another of dbt's files, if this is one."""
    metadata = data.get("metadata") if isinstance(data, dict) else None
    version = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    return [None, *version.split("/")][-2] if isinstance(version, str) else None


def project(
    manifest: Document,
    catalog: Document | None,
    file: str,
    source: str | None,
    service: str | None,
    resolver: Resolver,
) -> "Project":
    try:
        return Project(manifest, catalog, Origin(file), source, service, resolver)
    except MALFORMED as error:
        message = f"this is not a manifest as dbt writes it ({error!r}). Run dbt parse again."
        raise unreadable(Origin(file), message) from error


class Project:
    def __init__(
        self,
        manifest: Document,
        catalog: Document | None,
        origin: Origin,
        source: str | None,
        service: str | None,
        resolver: Resolver,
    ) -> None:
        if "nodes" not in manifest:
            raise unreadable(origin, 'the manifest has no "nodes". Run dbt parse again.')
        self.origin = origin
        self.nodes: dict[str, Document] = {
            key: node
            for section in _SECTIONS
            for key, node in (manifest.get(section) or {}).items()
        }
        self._catalog = {**catalog["nodes"], **(catalog.get("sources") or {})} if catalog else {}
        self._groups = {group["name"]: group for group in (manifest.get("groups") or {}).values()}
        self.adapter = manifest["metadata"].get("adapter_type") or ""
        if not (service or self.adapter):
            raise unreadable(origin, "the manifest names no adapter. Give --service.")
        self.name = self._project_name(manifest["metadata"])
        self.source = source or f"dbt:{self.name}:{service or self.adapter}"
        tables = [key for key, node in self.nodes.items() if _is_table(node)]
        tables.sort(key=lambda key: (_TABLE_KINDS.index(self.nodes[key]["resource_type"]), key))
        self._tables: dict[str, str] = {}
        self._namings: dict[str, list[Naming]] = defaultdict(list)
        self.namings = {each.text: each for each in self._resolve(tables, resolver, service)}
        self._assumed: dict[str, list[str]] = {}
        self._compiled: Compiled | None = None
        for naming in self.namings.values():
            self._tables[naming.text] = naming.full_name
            self._namings[naming.full_name].append(naming)

    def _resolve(self, keys: list[str], resolver: Resolver, service: str | None) -> list[Naming]:
        """dbt knows no server, so all projects of one adapter and `--service` are one location."""
        platform = platforms.named(str(self.adapter or service)).name
        location = Location(DBT, platform, ":".join(filter(None, (DBT, platform, service))))
        if service:
            resolver.assign(location, service)
        given = []
        for key in keys:
            node = self.nodes[key]
            written = [
                node.get("database") or "default",
                node.get("schema") or "default",
                _alias(node),
            ]
            path = tuple(columns.unquoted(str(part)) for part in written)
            given.append(ForeignName(key, location, "table", path))
        exact = {n.text: n for n in given if self._is_exact(_alias(self.nodes[n.text]))}
        resolver.reserve(exact.values())
        taken = {name.path for name in exact.values()}
        for position, name in enumerate(given):
            if name.path in taken and name.text not in exact:
                given[position] = name._replace(path=(*name.path[:2], name.path[2].upper()))
        return [resolver.resolve(name) for name in given]

    def _project_name(self, metadata: Document) -> str:
        """Before v10 the manifest has only the MD5 of the name."""
        if name := metadata.get("project_name"):
            return str(name)
        for package in {str(node.get("package_name")) for node in self.nodes.values()}:
            digest = hashlib.md5(package.encode(errors="replace"), usedforsecurity=False)
            if digest.hexdigest() == metadata.get("project_id"):
                return package
        return str(metadata.get("project_id") or "project")

    def _is_exact(self, part: str) -> bool:
        """Snowflake reads a bare name as upper case, and a quoted one as it stands."""
        is_quoted = columns.unquoted(part) != part and part != part.upper()
        return self.adapter == "snowflake" and is_quoted

    def assume(self, columns_by_key: dict[str, list[str]]) -> None:
        """The columns of nodes that its catalog may lack, for tracing the SQL that reads them."""
        self._assumed = {self._tables[key]: known for key, known in columns_by_key.items()}

    def traced(self, key: str) -> "QueryLineage | None":
        """After `readings`."""
        return self._compiled.traced.get(self._tables[key]) if self._compiled else None

    def unfound(self, key: str) -> set[str]:
        return self._compiled.unfound(self._tables[key]) if self._compiled else set()

    def readings(self) -> Iterator[Reading]:
        by_table = defaultdict(list)
        for key, table in self._tables.items():
            by_table[table].append(key)
        compiled = self._compiled = self._compile(by_table)
        for table, keys in by_table.items():
            for alike in self._by_path(table, keys):
                yield from self.guarded(alike[0], partial(self._table, table, alike, compiled))
        for key, node in self.nodes.items():
            if node.get("resource_type") == "exposure":
                yield from self.guarded(key, partial(self._exposure, key))
        yield Snapshot(self.source, unread_parts=(CATALOG_PART,))

    def _by_path(self, table: str, keys: list[str]) -> list[list[str]]:
        """Tables that a person has merged keep a record each."""
        paths, groups = {n.text: n.path.casefold() for n in self._namings[table]}, defaultdict(list)
        for key in keys:
            groups[paths[key]].append(key)
        return [*groups.values()]

    def _compile(self, by_table: dict[str, list[str]]) -> "Compiled | None":
        sql, parents, in_warehouse = {}, defaultdict(set), dict(self._assumed)
        added = {}
        for table, keys in by_table.items():
            with suppress(*MALFORMED):  # It is reported when its turn comes.
                parents[table] = self._upstream(keys)[0]
                node = self.nodes[keys[0]]
                added[table] = columns.of_snapshot(node)
                if node.get("language", "sql") == "sql" and isinstance(compiled_sql(node), str):
                    sql[table] = compiled_sql(node).encode().decode()
                if entry := self._entry(keys):
                    nested = columns.nest(
                        columns.in_warehouse(entry), always=self.adapter == "bigquery"
                    )
                    in_warehouse[table] = [column["name"] for column in nested]
        if not any(sql.values()):
            return None
        from kg.formats.dbt.compiled import Compiled  # sqlglot is slow to import.

        return Compiled(
            str(self.adapter), {t: s for t, s in sql.items() if s}, parents, in_warehouse, added
        )

    def _entry(self, keys: list[str]) -> Document | None:
        return next((self._catalog[key] for key in keys if key in self._catalog), None)

    def guarded(self, key: str, read_node: Callable[[], Iterator[Reading]]) -> list[Reading]:
        try:
            return list(read_node())
        except MALFORMED as error:
            message = f"this node is not as dbt writes it ({error!r}). Run dbt parse again."
            name = key.encode(errors="replace").decode()
            return [Rejection(Finding(message, entity=name, origin=self.origin), self.source)]

    def _table(self, table: str, keys: list[str], compiled: "Compiled | None") -> Iterator[Reading]:
        nodes = [self.nodes[key] for key in keys]
        entry = self._entry(keys)
        governance = Governance(self._groups)
        documented = self._documented(nodes, governance, typed=entry is None)
        if compiled and entry is None:
            known = {name.casefold() for name in documented}
            shown = (name for key, name in compiled.named[table].items() if key not in known)
            documented |= {name: {"name": name} for name in shown}
        governed = [governance.of_node(node) for node in nodes]
        identity = {"entityType": "table", "fullyQualifiedName": table}
        body = identity | self._definition(keys[0], nodes[0])
        body |= {
            "description": next(filter(None, (node.get("description") for node in nodes)), None),
            "tags": [tag for each in governed for tag in each["tags"]],
            "owners": [owner for each in governed for owner in each["owners"]],
            "extension": {
                k: v for each in reversed(governed) for k, v in each["extension"].items()
            },
            "columns": columns.nest(documented.values(), always=self.adapter == "bigquery"),
        }
        own = tuple(naming for naming in self._namings[table] if naming.text in keys)
        record = Record(body, self.origin, self.source, names=own)
        is_own = nodes[0]["resource_type"] != "source"
        placeholders = tuple(governance.placeholders)
        yield replace(record, partial=True, placeholders=placeholders, defines=is_own)
        if entry:
            actual = columns.in_warehouse(entry)
            described = {c["name"].casefold() for c in documented.values() if c["description"]}
            for column in actual:  # What the project documents beats the warehouse's comment.
                if column["name"].casefold() in described:
                    del column["description"]
            comment = None if body["description"] else entry["metadata"].get("comment")
            nested = columns.nest(actual, always=self.adapter == "bigquery")
            found = identity | {"description": comment, "columns": nested}
            yield replace(record, body=found, part=CATALOG_PART, observed=now())
        if self._namings[table][0] not in own:
            compiled = None  # Only the first one's SQL was read.
        traced = compiled and compiled.traced.get(table)
        if traced and traced.problems:
            cause = f"column lineage is partial, because in its SQL {traced.problems[0]}."
            cure = "" if self._catalog else " dbt's catalog.json may help: run dbt docs generate."
            yield Finding(cause + cure, "", table, "table", self.origin)
        details = (lambda parent: compiled.details(parent, table)) if compiled else None
        yield from self._edges(keys, f"table:{table}", details)

    def _documented(
        self, nodes: list[Document], governance: Governance, *, typed: bool
    ) -> dict[str, Document]:
        """The warehouse's types, where it has told them, beat the declared.

        Nodes may spell one column differently. Within a node, two spellings are two columns.
        """
        documented: dict[str, Document] = {}
        for node in nodes:
            spelt = {name.casefold(): name for name in documented}
            for column in (node.get("columns") or {}).values():
                name = columns.printable(columns.unquoted(str(column["name"])))
                name = name if name in documented else spelt.get(name.casefold(), name)
                declared = columns.declared(column)
                fields = {"name": name, "description": column.get("description")}
                fields |= declared if typed else {"constraint": declared["constraint"]}
                fields |= governance.of_column(column)
                documented[name] = fields | {k: v for k, v in documented.get(name, {}).items() if v}
        return documented

    def _definition(self, key: str, node: Document) -> Document:
        if node["resource_type"] == "source":
            return {}  # Another tool builds it, and may know better what it is.
        materialized = (node.get("config") or {}).get("materialized")
        ends = node.get("deprecation_date")
        return {
            "tableType": _TABLE_TYPES.get(str(materialized), "Regular"),
            "deprecated": True if ends else None,
            "deprecationNote": ends and f"dbt gives its deprecation date as {ends}.",
            "dataModel": {
                "modelType": "DBT",
                "resourceType": node["resource_type"],
                "uniqueId": key,
                "dbtSourceProject": self.name,
                "path": node.get("original_file_path"),
                "checksum": seed_checksum(node),
                "rawSql": node.get("raw_code") or node.get("raw_sql"),
                "sql": compiled_sql(node),
            },
        }

    def _exposure(self, key: str) -> Iterator[Reading]:
        node, governance = self.nodes[key], Governance(self._groups)
        kind = node.get("type")
        entity_type = _EXPOSURE_TYPES.get(str(kind), "dashboard")
        name = names.join([node["name"]] if kind == "application" else [self.name, node["name"]])
        body = governance.of_node(node) | {
            "entityType": entity_type,
            "fullyQualifiedName": name,
            "displayName": node.get("label"),
            "description": node.get("description"),
            "sourceUrl": node.get("url"),
        }
        if entity_type == "dashboard":
            body["dashboardType"] = "Dashboard" if kind == "dashboard" else "Report"
        yield Record(
            body,
            self.origin,
            self.source,
            placeholders=tuple(governance.placeholders),
            defines=True,
        )
        yield from self._edges([key], f"{entity_type}:{name}")

    def _upstream(self, keys: list[str]) -> tuple[set[str], list[str]]:
        """The tables that these nodes read, and the nodes that they name and the manifest lacks.

        Lineage passes through what is not a table, such as ephemeral models and metrics.
        """
        upstream, missing, seen, waiting = set(), [], set(keys), list(keys)
        while waiting:
            depends_on = self.nodes[waiting.pop()].get("depends_on") or {}
            for parent in depends_on.get("nodes") or ():
                if parent in self._tables:
                    upstream.add(self._tables[parent])
                elif parent not in self.nodes:
                    missing.append(parent)
                elif parent not in seen:
                    seen.add(parent)
                    waiting.append(parent)
        return upstream, missing

    def _edges(
        self, keys: list[str], end: str, mapping: Callable[[str], Document] | None = None
    ) -> Iterator[Reading]:
        upstream, missing = self._upstream(keys)
        for parent in missing:
            message = f"it depends on {parent!a}, which the manifest lacks. Run dbt parse."
            yield Finding(
                message, entity=keys[0].encode(errors="replace").decode(), origin=self.origin
            )
        for table in sorted(upstream):
            body = {"entityType": "lineage", "fromEntity": f"table:{table}", "toEntity": end}
            mapped = mapping(table) if mapping else {}
            details = {"lineageDetails": {"source": "DbtLineage"} | mapped}
            # The warehouse may not have a column yet that the SQL has.
            ends = (*self._namings[table][:1], *self._namings[end.removeprefix("table:")][:1])
            yield Record(body | details, self.origin, self.source, "", bool(mapped), names=ends)


def seed_checksum(node: Document) -> str | None:
    """dbt takes none of a large file's content."""
    given = node.get("checksum") or {}
    is_of_content = node["resource_type"] == "seed" and given.get("name") == "sha256"
    return str(given.get("checksum")) if is_of_content else None


def compiled_sql(node: Document) -> Any:
    return node.get("compiled_code") or node.get("compiled_sql")


def _alias(node: Document) -> str:
    return str(node.get("identifier") or node.get("alias") or node["name"])


def _is_table(node: Document) -> bool:
    is_ephemeral = (node.get("config") or {}).get("materialized") == "ephemeral"
    return node.get("resource_type") in _TABLE_KINDS and not is_ephemeral
