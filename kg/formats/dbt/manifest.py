"""Tables, metrics, exposures and edges from a manifest of any version."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from kg.errors import UnreadableError
from kg.findings import Finding, Origin
from kg.formats.base import StatementDirectory
from kg.formats.dbt import descriptions, nodes, stored
from kg.formats.dbt.compiled import ModelSql, ProjectLineage
from kg.formats.dbt.descriptions import Governance
from kg.formats.dbt.meta_tags import MetaTags
from kg.formats.dbt.nodes import MALFORMED, folded
from kg.formats.dbt.queries import Queries
from kg.formats.dbt.semantics import SemanticLayer
from kg.formats.dbt.stored import CATALOG_COMMAND, CATALOG_PART, StoredNode, Warehouse
from kg.formats.text import unreadable
from kg.model import names
from kg.model.foreign import platforms
from kg.model.foreign.names import DBT, ForeignName, Location, Naming
from kg.model.foreign.resolver import Resolver
from kg.model.records import Correction, Reading, Record, Rejection, Snapshot
from kg.model.references import by_name, locate
from kg.model.structure import Document
from kg.sql.rows import QueryLineage
from kg.sql.traces import QueryTraces

_SECTIONS = (
    "nodes",
    "sources",
    "exposures",
    "semantic_models",
    "metrics",
    "saved_queries",
    "functions",
)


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
        raise malformed(file, error) from error


def malformed(file: str, error: Exception) -> UnreadableError:
    message = f"this is not a manifest as dbt writes it ({error!r}). Run dbt parse again."
    return unreadable(Origin(file), message)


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
        self._groups = {group["name"]: group for group in (manifest.get("groups") or {}).values()}
        self.adapter = manifest["metadata"].get("adapter_type") or ""
        if not (service or self.adapter):
            raise unreadable(origin, "the manifest names no adapter. Give --service.")
        self.name = nodes.project_name(manifest["metadata"], self.nodes.values())
        self.source = source or f"dbt:{self.name}:{service or self.adapter}"
        tables = [key for key, node in self.nodes.items() if nodes.is_table(node)]
        self._stubs = {key for key in tables if nodes.is_stub(self.nodes[key], self.name)}
        kinds = {key: nodes.TABLE_KINDS.index(self.nodes[key]["resource_type"]) for key in tables}
        tables.sort(key=lambda key: (key in self._stubs, kinds[key], key))
        self.built = {
            key: self.nodes[key]
            for key in tables
            if key not in self._stubs and self.nodes[key]["resource_type"] != "source"
        }
        """The nodes whose tables the project makes."""
        self.queries = Queries(self.nodes, manifest.get("macros") or {}, str(self.adapter))
        self.traces = QueryTraces(str(self.adapter))
        self.layer = SemanticLayer(self.nodes, self.name, str(self.adapter))
        self._read_by_layer = self.layer.columns_read()
        self._meta_tags = MetaTags(self.nodes.values(), resolver.directory, origin)
        self._resolver = resolver
        self._warehouse = Warehouse(catalog, str(self.adapter))
        self._corrections: list[Correction] = []
        self._tables: dict[str, str] = {}
        self._namings: dict[str, list[Naming]] = defaultdict(list)
        self.namings = {each.text: each for each in self._resolve(tables, resolver, service)}
        self._assumed: dict[str, list[str]] = {}
        self._compiled: ProjectLineage | None = None
        for naming in self.namings.values():
            self._tables[naming.text] = naming.full_name
            self._namings[naming.full_name].append(naming)
        self._by_loose_name = {names.loosen(table): table for table in self._namings}

    def _resolve(self, keys: list[str], resolver: Resolver, service: str | None) -> list[Naming]:
        """dbt knows no server, so all projects of one adapter and `--service` are one location."""
        platform = platforms.named(str(self.adapter or service)).name
        location = Location(DBT, platform, ":".join(filter(None, (DBT, platform, service))))
        if service:
            resolver.assign(location, service)
        given = [ForeignName(key, location, "table", nodes.path(self.nodes[key])) for key in keys]
        exact = {n.text: n for n in given if self._is_exact(nodes.alias(self.nodes[n.text]))}
        resolver.reserve(exact.values())
        taken = {name.path for name in exact.values()}
        for position, name in enumerate(given):
            if name.path in taken and name.text not in exact:
                given[position] = name._replace(path=(*name.path[:2], name.path[2].upper()))
        return [resolver.resolve(name) for name in given]

    def _is_exact(self, part: str) -> bool:
        """Snowflake reads a bare name as upper case, and a quoted one as it stands."""
        is_quoted = nodes.unquoted(part) != part and part != part.upper()
        return self.adapter == "snowflake" and is_quoted

    def assume(self, columns_by_key: dict[str, list[str]]) -> None:
        """Sets columns that `catalog.json` may lack, for tracing the SQL that reads them."""
        self._assumed = {self._tables[key]: known for key, known in columns_by_key.items()}

    def recall(self, directory: StatementDirectory, sources: Collection[str]) -> None:
        """Takes the SQL of the models that were not compiled from what these sources stored."""
        self.queries.recall(stored.nodes_of_sources(directory, sources))

    def continue_from(
        self, directory: StatementDirectory, *, has_moved: bool
    ) -> dict[str, StoredNode]:
        """For an ingestion: takes the SQL and the columns that its files lack from the catalog."""
        earlier = stored.nodes_of_project(directory, self.name, self.source, self.namings.values())
        self.queries.recall(earlier)
        for key, naming in self.namings.items():
            self._warehouse.forget_if_elsewhere(key, self.nodes[key])
            table, was = self._resolver.stored(naming), self.queries.earlier.get(key)
            if was and key in self.built and was.table.full_name != naming.full_name:
                if has_moved and was.known and was.known.text == key and was.statement.lists:
                    self._corrections.append(Correction(was.known, naming))
                if table is None and (has_moved or self._is_renamed(key, was)):
                    table = was.table
            if table and (seen := stored.observation(directory, table, self.source)):
                self._warehouse.observed.setdefault(naming.full_name, seen)
        return earlier

    def _is_renamed(self, key: str, was: StoredNode) -> bool:
        node = self.nodes[key]
        is_same_file = was.statement.stable_ids.get("", "") == nodes.file_checksum(node)
        return is_same_file and folded(was.path[:2]) == folded(nodes.path(node)[:2])

    def traced(self, key: str) -> QueryLineage | None:
        """Call it after `readings`. A model that changed since it was compiled has no lineage."""
        if self._compiled is None or key in self.queries.outdated:
            return None
        return self._compiled.traced.get(self._tables[key])

    def declared(self, key: str) -> set[str]:
        """The nodes whose tables it reads by `ref` or `source`."""
        return {each.text for table in self._upstream([key])[0] for each in self._namings[table]}

    def unfound(self, key: str) -> set[str]:
        return self._compiled.unfound(self._tables[key]) if self._compiled else set()

    def readings(self) -> Iterator[Reading]:
        by_table = defaultdict(list)
        for key, table in self._tables.items():
            by_table[table].append(key)
        compiled = self._compiled = self._compile(by_table)
        yield from self._corrections
        for table, keys in by_table.items():
            for alike in self._by_path(table, keys):
                yield from self.read_or_reject(
                    alike[0], partial(self._table, table, alike, compiled)
                )
        for key, node in self.nodes.items():
            if node.get("resource_type") == "exposure":
                yield from self.read_or_reject(key, partial(self._exposure, key))
        for key in sorted(self.layer.keys):
            yield from self.read_or_reject(key, partial(self._semantic, key))
        yield from (Finding(each).at(self.origin) for each in self._gaps(by_table))
        yield Snapshot(self.source, unread_parts=(CATALOG_PART,))

    def _gaps(self, by_table: dict[str, list[str]]) -> Iterator[str]:
        """Warnings about what the files lack. There is one of each kind for the whole project."""
        uncompiled, outdated = [], []
        for key in (keys[0] for keys in by_table.values()):
            with suppress(*MALFORMED):
                node = self.nodes[key]
                if key in self.built and nodes.is_sql(node) and self._upstream([key])[0]:
                    uncompiled += [] if self.queries.sql.get(key) else [key]
                    outdated += [key] if key in self.queries.outdated else []
        cure = "Run dbt build or dbt compile, and ingest again."
        if uncompiled:
            yield (
                f"there is no compiled SQL for {nodes.some(uncompiled)}. Without it, impact lists "
                f"a model as possible for every column of the tables that it reads. {cure}"
            )
        if outdated:
            yield (
                f"the compiled SQL may be out of date for {nodes.some(outdated)}. The earlier "
                f"column lineage is kept, as partial. {cure}"
            )
        yield from self._warehouse.warnings()
        yield from self._meta_tags.warnings()

    def _by_path(self, table: str, keys: list[str]) -> list[list[str]]:
        """Groups a table's nodes by path, so that merged tables keep a record each."""
        paths, groups = {n.text: n.path.casefold() for n in self._namings[table]}, defaultdict(list)
        for key in keys:
            groups[paths[key]].append(key)
        return [*groups.values()]

    def _compile(self, by_table: dict[str, list[str]]) -> ProjectLineage | None:
        sql, parents = {}, defaultdict(set)
        for table, keys in by_table.items():
            with suppress(*MALFORMED):  # `read_or_reject` reports it later.
                parents[table] = self._upstream(keys)[0]
                read = [n.text for each in parents[table] for n in self._namings[each]]
                texts = [self.queries.choose_sql(key, read) for key in keys if key in self.built]
                if nodes.is_sql(self.nodes[keys[0]]) and texts and isinstance(texts[0], str):
                    sql[table] = texts[0].encode().decode()
        if not any(sql.values()):
            return None
        tables = {table: ModelSql(parents[table]) for table in by_table}
        for table, keys in by_table.items():
            with suppress(*MALFORMED):
                assumed = [{"name": name} for name in self._assumed.get(table, ())]
                tables[table] = ModelSql(
                    parents[table],
                    sql.get(table, ""),
                    self.queries.hidden_words(keys[0]) if sql.get(table) else set(),
                    self._warehouse.columns_of(table, keys) or assumed,
                    nodes.of_snapshot(self.nodes[keys[0]]),
                )
        return ProjectLineage(self.traces, tables, self._table_named)

    def _table_named(self, reader: str, parts: list[str]) -> str | None:
        """The table that a name in `reader`'s SQL means: the project's, or else the catalog's."""
        wanted = [*names.split(reader)[: -len(parts)], *map(names.printable, parts)]
        if own := self._by_loose_name.get(names.loosen(names.join(wanted))):
            return own
        directory = self._resolver.directory
        table = locate(directory, directory.model.types["table"], wanted)
        return table.full_name if table and not table.deleted else None

    def read_or_reject(self, key: str, read_node: Callable[[], Iterator[Reading]]) -> list[Reading]:
        try:
            return list(read_node())
        except MALFORMED as error:
            message = f"this node is not as dbt writes it ({error!r}). Run dbt parse again."
            name = key.encode(errors="replace").decode()
            return [Rejection(Finding(message, entity=name).at(self.origin), self.source)]

    def _table(
        self, table: str, keys: list[str], compiled: ProjectLineage | None
    ) -> Iterator[Reading]:
        identity = {"entityType": "table", "fullyQualifiedName": table}
        own = tuple(naming for naming in self._namings[table] if naming.text in keys)
        if keys[0] in self._stubs:
            stub = identity | {"placeholder": True}
            yield Record(stub, self.origin, self.source, partial=True, names=self._unclaimed(own))
            return
        keys = [key for key in keys if key not in self._stubs]
        alike = [self.nodes[key] for key in keys]
        is_catalogued = self._warehouse.is_catalogued(table, keys)
        governance = Governance(self._groups, self._meta_tags)
        documented = descriptions.of_columns(alike, governance, typed=not is_catalogued)
        if not is_catalogued:
            known = {name.casefold() for name in documented}
            named = self._named_by_layer(keys) | (compiled.named[table] if compiled else {})
            shown = (name for key, name in named.items() if key not in known)
            documented |= {name: {"name": name} for name in shown}
        body = identity | descriptions.of_definition(keys[0], alike[0], self.name, self.queries)
        body |= descriptions.of_table(alike, governance)
        body["columns"] = nodes.nest(documented.values(), self.adapter)
        yield from self._meta_tags.give_way(body, self._resolver.stored(own[0]), self.source)
        record = Record(body, self.origin, self.source, names=self._unclaimed(own))
        is_own = keys[0] in self.built
        checksum = nodes.file_checksum(alike[0]) if is_own else None
        yield replace(
            record,
            partial=True,
            placeholders=tuple(governance.placeholders),
            defines=is_own,
            stable_ids={"": checksum} if checksum else {},
        )
        described = {c["name"].casefold() for c in documented.values() if c.get("description")}
        found = self._warehouse.fields(
            table, keys, described, has_description=bool(body["description"])
        )
        if found:
            time = self._warehouse.generated
            yield replace(record, body=identity | found, part=CATALOG_PART, observed=time)
        # Only the SQL of a table's first node was read.
        yield from self._lineage(table, keys, compiled if self._namings[table][0] in own else None)

    def _named_by_layer(self, keys: list[str]) -> dict[str, str]:
        """The columns that the semantic layer reads, unless the SQL or a contract lists all."""
        traced = self.traced(keys[0])
        if (traced and traced.has_all_outputs) or nodes.has_contract(self.nodes[keys[0]]):
            return {}
        read = sorted(name for key in keys for name in self._read_by_layer.get(key, ()))
        return {name.casefold(): names.printable(name) for name in read}

    def _lineage(
        self, table: str, keys: list[str], compiled: ProjectLineage | None
    ) -> Iterator[Reading]:
        traced = compiled and compiled.traced.get(table)
        is_outdated = keys[0] in self.queries.outdated
        if traced and traced.problems and not is_outdated:
            cause = f"column lineage is partial, because in its SQL {traced.problems[0]}."
            if not self._warehouse.entries:
                cause += f" dbt's catalog.json may help. Run {CATALOG_COMMAND}."
            yield Finding(cause, "", table, "table").at(self.origin)
        doubt = {"partial": True} if is_outdated else {}
        details = (lambda parent: compiled.details(parent, table) | doubt) if compiled else None
        undeclared = compiled.undeclared[table] if compiled else set()
        if is_outdated:  # Its earlier SQL may have had a `ref` that has gone since.
            code = nodes.words(str(nodes.raw_sql(self.nodes[keys[0]])))
            undeclared = {each for each in undeclared if nodes.words(names.split(each)[-1]) <= code}
        yield from self._edges(keys, f"table:{table}", details, undeclared)

    def _unclaimed(self, namings: Collection[Naming]) -> tuple[Naming, ...]:
        """Leaves out stubs that would change what a unique id means, as they may be out of date."""
        known = self._resolver.directory.identities.known
        return tuple(
            each
            for each in namings
            if each.text not in self._stubs
            or all(k.path == each.path for k in known(each.text) if k.location == each.location)
        )

    def _exposure(self, key: str) -> Iterator[Reading]:
        governance = Governance(self._groups, self._meta_tags)
        body = descriptions.of_exposure(self.nodes[key], self.name, governance)
        yield from self._definition(body, governance)
        yield from self._edges([key], f"{body['entityType']}:{body['fullyQualifiedName']}")

    def _semantic(self, key: str) -> Iterator[Reading]:
        """A semantic model, a metric or a saved query, with its edges."""
        governance, inputs = Governance(self._groups, self._meta_tags), self.layer.inputs(key)
        yield from self._definition(self.layer.body(key, governance), governance)
        end = self.layer.reference(key)
        mapped = {self._tables[p]: inputs.details(p) for p in inputs.columns if p in self._tables}
        yield from self._edges([key], end, lambda table: mapped.get(table, {}), mapped)
        for parent in sorted((inputs.columns.keys() & self.layer.keys) - {key}):
            yield self._edge(self.layer.reference(parent), end, inputs.details(parent))
        for path in self.layer.exports(key) if self._tables else ():
            if table := self._table_named(next(iter(self._tables.values())), path):
                yield self._edge(end, f"table:{table}", {})
        if inputs.missing:
            message = (
                f"it uses {', '.join(map(ascii, sorted(inputs.missing)))}, which the project does "
                "not define, so its lineage is partial."
            )
            yield Finding(message, entity=end.partition(":")[2]).at(self.origin)

    def _definition(self, body: Document, governance: Governance) -> Iterator[Reading]:
        found = by_name(self._resolver.directory, body["fullyQualifiedName"], [body["entityType"]])
        yield from self._meta_tags.give_way(body, next(iter(found), None), self.source)
        placeholders = tuple(governance.placeholders)
        yield Record(body, self.origin, self.source, placeholders=placeholders, defines=True)

    def _upstream(self, keys: list[str], ends: Collection[str] = ()) -> tuple[set[str], list[str]]:
        """The tables that these nodes read, and the nodes that they name and the manifest lacks.

        Lineage passes through what is not a table, such as an ephemeral model, except for `ends`.
        """
        upstream, missing, seen = set(), [], set(keys)
        waiting = [key for key in keys if key not in self._stubs]
        while waiting:
            for parent in nodes.parents(self.nodes[waiting.pop()]):
                if parent in self._tables:
                    upstream.add(self._tables[parent])
                elif parent not in self.nodes:
                    missing.append(parent)
                elif parent not in seen and parent not in ends:
                    seen.add(parent)
                    waiting.append(parent)
        return upstream, missing

    def _edges(
        self,
        keys: list[str],
        end: str,
        mapping: Callable[[str], Document] | None = None,
        undeclared: Collection[str] = (),
    ) -> Iterator[Reading]:
        # The compiled SQL of a model that uses a metric reads the metric's tables itself.
        ends = () if end.startswith("table:") else self.layer.keys
        upstream, missing = self._upstream(keys, ends)
        for parent in missing:
            message = f"it depends on {parent!a}, which the manifest lacks. Run dbt parse."
            yield Finding(message, entity=keys[0].encode(errors="replace").decode()).at(self.origin)
        for table in sorted(upstream.union(undeclared)):
            yield self._edge(f"table:{table}", end, mapping(table) if mapping else {})
        if keys[0] not in self.layer.keys:
            parents = {parent for key in keys for parent in nodes.parents(self.nodes[key])}
            for parent in sorted(parents & self.layer.keys):
                yield self._edge(self.layer.reference(parent), end, {})

    def _edge(self, start: str, end: str, mapped: Document) -> Record:
        body = {"entityType": "lineage", "fromEntity": start, "toEntity": end}
        details = {"lineageDetails": {"source": "DbtLineage"} | mapped}
        tables = (self._namings.get(each.removeprefix("table:"), []) for each in (start, end))
        ends = self._unclaimed([naming for each in tables for naming in each[:1]])
        # The warehouse may not have a column yet that the SQL has.
        return Record(body | details, self.origin, self.source, partial=bool(mapped), names=ends)
