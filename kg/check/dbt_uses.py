"""The columns that a model or a data test needs, though column lineage does not show it."""

from kg.check.dbt_columns import incoming
from kg.formats.dbt.manifest import Project
from kg.formats.dbt.nodes import parents, raw_sql, setting, words
from kg.formats.dbt.templates import written_words
from kg.ledger.ledger import Ledger
from kg.model import identity, mappings
from kg.model.entities import Entity
from kg.model.structure import Document
from kg.sql.syntax import filtering_names

_SETTINGS = ("unique_key", "updated_at", "check_cols", "partition_by", "cluster_by", "event_time")
_NO_COLUMNS = ("model", "to", "field", "values")
"""The arguments of generic tests that name no column of the tested table."""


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


def of_test(node: Document, parent: str) -> set[str]:
    """Those of one node that it reads. A `relationships` test reads a `field` of another."""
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


def formerly(ledger: Ledger, entity: Entity) -> set[str]:
    """Those that its stored lineage reads."""
    read = (iri for each in incoming(ledger, entity) for iri in mappings.upstream_columns(each))
    return {identity.path_of(iri)[0].lower() for iri in read}
