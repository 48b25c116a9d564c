"""What a manifest's node says of itself: its kind, its table and its code."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from kg.formats.dbt.columns import printable, unquoted
from kg.model.structure import Document

TablePath = tuple[str, ...]
"""A table's database, schema and name."""
TABLE_KINDS = ("model", "snapshot", "seed", "source")
"""Where several nodes are one table, the earlier kind speaks first."""
MALFORMED = (AttributeError, KeyError, TypeError, ValueError, RecursionError)
"""What reading a file that is not as dbt writes it may raise."""


def milliseconds(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def setting(node: Document, key: str) -> Any:
    return (node.get("config") or {}).get(key)


def parents(node: Document) -> list[str]:
    return list((node.get("depends_on") or {}).get("nodes") or ())


def alias(node: Document) -> str:
    return str(node.get("identifier") or node.get("alias") or node["name"])


def path(node: Document) -> TablePath:
    written = (node.get("database") or "default", node.get("schema") or "default", alias(node))
    return tuple(unquoted(str(part)) for part in written)


def folded(parts: Iterable[str]) -> TablePath:
    return tuple(part.casefold() for part in parts)


def is_ephemeral(node: Document) -> bool:
    """The stub of another project's ephemeral model has no file or relation, and is not public."""
    is_bare = node.get("original_file_path") == "" and node.get("relation_name", "") is None
    is_stub_of_one = is_bare and node.get("access") != "public"
    return is_stub_of_one or bool(setting(node, "materialized") == "ephemeral")


def is_table(node: Document) -> bool:
    return node.get("resource_type") in TABLE_KINDS and not is_ephemeral(node)


def is_sql(node: Document) -> bool:
    """Whether a query builds its table."""
    return node["resource_type"] in ("model", "snapshot") and node.get("language", "sql") == "sql"


def is_stub(node: Document, project: str) -> bool:
    """dbt Mesh and dbt-loom list other projects' models, without their code."""
    is_foreign = node.get("package_name") not in (None, project)
    has_code = raw_sql(node) or compiled_sql(node)
    return node["resource_type"] == "model" and is_foreign and not has_code


def raw_sql(node: Document) -> Any:
    return node.get("raw_code") or node.get("raw_sql")


def words(code: str) -> set[str]:
    return set(re.findall(r"\w+", code.lower()))


def compiled_sql(node: Document) -> Any:
    return node.get("compiled_code") or node.get("compiled_sql")


def file_checksum(node: Document) -> str | None:
    """dbt takes none of a large seed's content."""
    given = node.get("checksum") or {}
    return str(given["checksum"]) if given.get("name") == "sha256" and given["checksum"] else None


def seed_checksum(node: Document) -> str | None:
    return file_checksum(node) if node["resource_type"] == "seed" else None


def some(keys: list[str]) -> str:
    """Names the first of these nodes in a message, and counts the rest."""
    first = printable(keys[0]).encode(errors="replace").decode()
    return first if len(keys) == 1 else f"{first} and {len(keys) - 1:,} more"
