"""A manifest's nodes: which stored table each is, and which columns it uses outside lineage."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

from kg.check.changes import ChangeSet, folded
from kg.check.dbt_columns import incoming
from kg.errors import UsageError
from kg.formats.dbt.manifest import Project
from kg.formats.dbt.nodes import parents, raw_sql, setting, words
from kg.formats.dbt.queries import written_words
from kg.formats.dbt.stored import CATALOG_PART
from kg.ledger.ledger import Ledger
from kg.model import identity, mappings, names
from kg.model.entities import Entity
from kg.model.foreign.names import DBT, KnownName
from kg.model.references import locate
from kg.model.structure import Document
from kg.sql.syntax import filtering_names

BUILT = ("model.", "seed.", "snapshot.")
"""dbt makes these. A source is another tool's table, which no change of the project alters."""
_SETTINGS = ("unique_key", "updated_at", "check_cols", "partition_by", "cluster_by", "event_time")
_NO_COLUMNS = ("model", "to", "field", "values")
"""The arguments of generic tests that name no column of the tested table."""


@dataclass(frozen=True, slots=True)
class Match:
    entity: Entity
    path: tuple[str, ...]
    """Its database, schema and name, as dbt last gave them."""


def path_in(written: str) -> tuple[str, ...]:
    return tuple(names.split(written.partition(":")[2]))


class StoredNodes:
    """A project's nodes as the catalog has them, by their unique ids."""

    def __init__(
        self, changes: ChangeSet, project: str, keys: list[str], service: str | None
    ) -> None:
        self._changes, self._ledger = changes, changes.ledger
        self.sources = self._sources(project, keys, service)
        self.stored = {
            known.text: Match(entity, path_in(known.path))
            for source in self.sources
            for entity in changes.stated_by(source)
            if entity.type.name == "table"
            for known in self._names(entity, source)
        }

    def _names(self, entity: Entity, source: str) -> list[KnownName]:
        said = self._ledger.statements(entity.id)
        current = (s for s in said if s.source == source and not s.part.startswith(CATALOG_PART))
        used = {text for statement in current for text in statement.names}
        known = self._ledger.identities.names_of(entity.id)
        return [each for each in known if each.tool == DBT and each.text in used]

    def _sources(self, project: str, keys: list[str], service: str | None) -> set[str]:
        """The sources that have stated the project's own nodes in the chosen service."""
        ledger = self._ledger
        by_service: dict[str, set[str]] = defaultdict(set)
        own = [key for key in keys if key.split(".")[1:2] == [project]] or keys
        for key in own:
            for known in (each for each in ledger.identities.known(key) if each.tool == DBT):
                entity = ledger.entity(known.id)
                said = ledger.statements(known.id)
                if entity and (sources := {s.source for s in said if s.lists and key in s.names}):
                    by_service[names.split(entity.full_name)[0]] |= sources
        if service:
            found = locate(ledger, ledger.model.types["databaseService"], [service])
            return by_service[names.split(found.full_name)[0]] if found else set()
        if len(by_service) > 1:
            raise UsageError(
                f"The project {project} is in the services {', '.join(sorted(by_service))}. "
                "Choose one with --service."
            )
        usual = (s.name for s in ledger.sources.all() if s.name.startswith(f"{DBT}:{project}:"))
        return next(iter(by_service.values()), set(usual))

    def matches(self, paths: dict[str, tuple[str, ...]]) -> dict[str, Match]:
        """Matches by id. A new id also matches a removed one that built a table of its name."""
        found = {key: self.stored[key] for key in paths if key in self.stored}
        gone = {
            match.path[-1].casefold(): match
            for key, match in self.stored.items()
            if key not in paths and key.startswith(BUILT)
        }
        for key in (each for each in paths if each not in found):
            match = gone.get(paths[key][-1].casefold())
            # A source is in the same place for every target.
            if match and (key.startswith(BUILT) or folded(paths[key]) == folded(match.path)):
                found[key] = match
        return found


def moved(
    matches: dict[str, Match], paths: dict[str, tuple[str, ...]], nodes: dict[str, Document]
) -> set[str]:
    """The built nodes that would be in another schema or database in production.

    A build for a test may put tables anywhere. But a custom schema shows in production's name,
    and the tables of one schema stay together.
    """
    old = {key: folded(match.path[:2]) for key, match in matches.items()}
    new = {key: folded(paths[key][:2]) for key in old}
    custom = {key: str(setting(nodes[key], "schema") or "").casefold() for key in old}
    named = {
        k for k in old if custom[k] and re.search(rf"(^|_){re.escape(custom[k])}($|_)", old[k][1])
    }
    custom_places = {old[key] for key in named}
    plain = {(old[key], new[key]) for key in old if not custom[key]}

    def has_other_custom(key: str) -> bool:
        if custom[key]:
            return key not in named
        # It joins the target's own schema, of which its former one was a custom schema.
        return old[key] in custom_places or any(
            after == new[key] and old[key][1].startswith(f"{before[1]}_") for before, after in plain
        )

    found = {key for key in old if old[key][1] != new[key][1] and has_other_custom(key)}
    places: dict[tuple[str, ...], Counter[tuple[str, ...]]] = defaultdict(Counter)
    for key in old.keys() - found:
        places[old[key]][new[key]] += 1
    for key in old.keys() - found:
        counts = places[old[key]]
        rivals = (n for place, n in counts.items() if place != new[key])
        if old[key] != new[key] and (
            counts[old[key]] or max(rivals, default=0) >= counts[new[key]]
        ):
            found.add(key)
    return found


def used_by_settings(node: Document) -> set[str]:
    """The node's own columns that its settings name, such as `unique_key`."""
    config = node.get("config") or {}
    given = (config.get(key) or "" for key in _SETTINGS)
    return words(str([each.get("field") if isinstance(each, dict) else each for each in given]))


def used_from_parents(
    ledger: Ledger, project: Project, key: str, entity: Entity | None
) -> set[str]:
    """The parents' columns that a model needs, though column lineage does not show it."""
    node, traced = project.nodes[key], project.traced(key)
    raw = str(raw_sql(node) or "")
    found = project.unfound(key) | project.queries.hidden_words(key)
    is_incremental = setting(node, "materialized") == "incremental"
    if entity and is_incremental and raw == entity.document.get("dataModel", {}).get("rawSql"):
        found |= {
            identity.path_of(iri)[0].lower()
            for each in incoming(ledger, entity)
            for iri in (*each.get("indirectColumns", ()), *each.get("readColumns", ()))
        }
    if traced:  # `select 0 as x ... where x > 0` reads an alias only once the column is gone.
        outputs = {name.lower() for name in traced.outputs}
        found |= outputs & filtering_names(project.queries.sql[key], project.adapter)
    return found


def used_by_test(node: Document, parent: str) -> set[str]:
    """The parent's columns that a test reads. `relationships` reads a `field` of its target."""
    if not (generic := node.get("test_metadata")):
        return written_words(str(raw_sql(node) or ""))
    arguments, is_alone = generic.get("kwargs") or {}, len(parents(node)) == 1
    is_tested = parent == node.get("attached_node")
    given = [arguments.get("field")] if is_alone or not is_tested else []
    if is_alone or is_tested:
        given += [
            setting(node, "where"),
            *(v for k, v in arguments.items() if k not in _NO_COLUMNS),
        ]
    return words(" ".join(map(str, filter(None, given))))


def used_before(ledger: Ledger, entity: Entity) -> set[str]:
    """The columns that a model reads according to its stored lineage."""
    read = (iri for each in incoming(ledger, entity) for iri in mappings.upstream_columns(each))
    return {identity.path_of(iri)[0].lower() for iri in read}
