"""What a project says of a table or an exposure, as the fields of its record."""

from kg.formats.dbt import columns, nodes
from kg.formats.dbt.governance import Governance
from kg.formats.dbt.queries import Queries
from kg.model import names
from kg.model.structure import Document

_TABLE_TYPES = {"view": "View", "materialized_view": "MaterializedView", "dynamic_table": "Dynamic"}
_EXPOSURE_TYPES = {"ml": "mlmodel", "application": "application"}


def of_table(alike: list[Document], governance: Governance) -> Document:
    """`alike` are the nodes that name it. The earlier one wins."""
    governed = [governance.of_node(node) for node in alike]
    return {
        "description": next(filter(None, (node.get("description") for node in alike)), None),
        "tags": [tag for each in governed for tag in each["tags"]],
        "owners": [owner for each in governed for owner in each["owners"]],
        "extension": {k: v for each in reversed(governed) for k, v in each["extension"].items()},
    }


def of_columns(
    alike: list[Document], governance: Governance, *, typed: bool
) -> dict[str, Document]:
    """The warehouse's types, where it has told them, beat the declared.

    Nodes may spell one column differently. Within a node, two spellings are two columns.
    """
    documented: dict[str, Document] = {}
    for node in alike:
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


def of_definition(key: str, node: Document, project: str, queries: Queries) -> Document:
    if node["resource_type"] == "source":
        return {}  # Another tool builds it, and may know better what it is.
    materialized = nodes.setting(node, "materialized")
    ends = node.get("deprecation_date")
    return {
        "tableType": _TABLE_TYPES.get(str(materialized), "Regular"),
        "deprecated": True if ends else None,
        "deprecationNote": ends and f"dbt gives its deprecation date as {ends}.",
        "dataModel": {
            "modelType": "DBT",
            "resourceType": node["resource_type"],
            "uniqueId": key,
            "dbtSourceProject": project,
            "path": node.get("original_file_path"),
            "checksum": nodes.seed_checksum(node) or queries.checksums.get(key),
            "rawSql": nodes.raw_sql(node),
            "sql": queries.sql.get(key, nodes.compiled_sql(node)),
        },
    }


def of_exposure(node: Document, project: str, governance: Governance) -> Document:
    kind = node.get("type")
    entity_type = _EXPOSURE_TYPES.get(str(kind), "dashboard")
    name = names.join([node["name"]] if kind == "application" else [project, node["name"]])
    body = governance.of_node(node) | {
        "entityType": entity_type,
        "fullyQualifiedName": name,
        "displayName": node.get("label"),
        "description": node.get("description"),
        "sourceUrl": node.get("url"),
    }
    if entity_type == "dashboard":
        body["dashboardType"] = "Dashboard" if kind == "dashboard" else "Report"
    return body
