"""What a project says of a table or an exposure, as the fields of its record."""

from kg.formats.dbt import nodes
from kg.formats.dbt.meta_tags import RULES, MetaTags
from kg.formats.dbt.nodes import configured, meta, tag_names
from kg.formats.dbt.queries import Queries
from kg.model import names
from kg.model.structure import Document

TAG_FAMILY = "dbtTags"

_TABLE_TYPES = {"view": "View", "materialized_view": "MaterializedView", "dynamic_table": "Dynamic"}
_EXPOSURE_TYPES = {"ml": "mlmodel", "application": "application"}


class Governance:
    """Reads the tags, owners and `meta` of one record, and collects their placeholders."""

    def __init__(self, groups: dict[str, Document], meta_tags: MetaTags) -> None:
        self._groups, self._meta_tags = groups, meta_tags
        self.placeholders: list[Document] = []

    def of_column(self, column: Document) -> Document:
        return {"tags": self._tags(column), "extension": meta(column)}

    def of_node(self, node: Document) -> Document:
        extension = meta(node)
        extension.pop(RULES, None)
        stated = extension.pop("owner", None)
        owners = [
            self._owner(owner)
            for owner in [*(stated if isinstance(stated, list) else [stated]), node.get("owner")]
            if owner
        ]
        if None in owners:  # It is not in a form that names anyone, so it stays as it is.
            extension["owner"] = stated
        owners += [self._group(str(name)) for name in configured(node, "group")[-1:]]
        return {
            "tags": self._tags(node),
            "owners": list(filter(None, owners)),
            "extension": extension,
        }

    def _placeholder(self, entity_type: str, parts: list[str], **known: object) -> str:
        full_name = names.join(parts)
        fields = {key: value for key, value in known.items() if value and isinstance(value, str)}
        self.placeholders.append(
            {"entityType": entity_type, "fullyQualifiedName": full_name} | fields
        )
        return full_name

    def _tags(self, node: Document) -> list[str]:
        found = [("tag", [TAG_FAMILY, tag]) for tag in tag_names(node)]
        found += [(kind, names.split(tag)) for kind, tag in self._meta_tags.of(meta(node))]
        return [f"{kind}:{self._placeholder(kind, parts)}" for kind, parts in found]

    def _owner(self, owner: object) -> str | None:
        """A name or an address means the team or user of that name, or else a new user."""
        details = owner if isinstance(owner, dict) else {"name": owner}
        email = _first(details.get("email"))
        name = details.get("name") or email
        if not isinstance(name, str) or not (name := " ".join(name.split()).removeprefix("@")):
            return None
        email = email or (name if "@" in name else None)
        return self._placeholder("user", [name], email=email, contact=details.get("slack"))

    def _group(self, name: str) -> str:
        owner = self._groups.get(name, {}).get("owner") or {}
        email, contact = _first(owner.get("email")), owner.get("slack") or owner.get("name")
        return f"team:{self._placeholder('team', [name], email=email, contact=contact)}"


def _first(value: object) -> object:
    return next(iter(value), None) if isinstance(value, list) else value


def of_table(alike: list[Document], governance: Governance) -> Document:
    """A table's fields, from the nodes that name it. The earlier node wins."""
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
    """The documented columns by name. Without `typed`, their declared types are left out.

    Nodes may spell one column differently. Within a node, two spellings are two columns.
    """
    documented: dict[str, Document] = {}
    for node in alike:
        spelt = {name.casefold(): name for name in documented}
        for column in (node.get("columns") or {}).values():
            name = names.printable(nodes.unquoted(str(column["name"])))
            name = name if name in documented else spelt.get(name.casefold(), name)
            declared = nodes.declared(column)
            fields = {"name": name, "description": column.get("description")}
            fields |= declared if typed else {"constraint": declared["constraint"]}
            fields |= governance.of_column(column)
            earlier = {k: v for k, v in documented.get(name, {}).items() if v}
            tags = [*dict.fromkeys([*earlier.get("tags", ()), *fields["tags"]])]
            documented[name] = fields | earlier | {"tags": tags}
    return documented


def of_definition(key: str, node: Document, project: str, queries: Queries) -> Document:
    if node["resource_type"] == "source":
        return {"dbtSourceOf": project}  # Another tool builds it, and knows better what it is.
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
