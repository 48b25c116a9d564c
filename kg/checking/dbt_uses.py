"""The columns that a model needs, though its column lineage does not show it."""

from kg.checking.dbt_columns import incoming
from kg.formats.dbt.manifest import Project
from kg.formats.dbt.nodes import raw_sql, setting, words
from kg.ledger.ledger import Ledger
from kg.model import identity, mappings
from kg.model.entities import Entity
from kg.model.structure import Document
from kg.sql.syntax import filtering_names

_SETTINGS = ("unique_key", "updated_at", "check_cols", "partition_by", "cluster_by", "event_time")


def of_itself(node: Document) -> set[str]:
    """Its own, which its settings name."""
    config = node.get("config") or {}
    given = (config.get(key) or "" for key in _SETTINGS)
    return words(str([each.get("field") if isinstance(each, dict) else each for each in given]))


def of_parents(ledger: Ledger, project: Project, key: str, entity: Entity | None) -> set[str]:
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


def formerly(ledger: Ledger, entity: Entity) -> set[str]:
    """Those that its stored lineage reads."""
    read = (iri for each in incoming(ledger, entity) for iri in mappings.upstream_columns(each))
    return {identity.path_of(iri)[0].lower() for iri in read}
