"""The SQL, schema or other code that defines an asset."""

from collections.abc import Iterator
from dataclasses import dataclass

from markupsafe import Markup

from kg.model.entities import Entity

from .diffs import lines_of
from .highlighting import highlighted_lines

_FIELDS = {
    "table": ("dataModel.rawSql", "dataModel.sql", "schemaDefinition"),
    "dashboardDataModel": ("sql",),
    "query": ("query",),
    "storedProcedure": ("storedProcedureCode.code",),
    "metric": ("metricExpression.code",),
    "topic": ("messageSchema.schemaText",),
    "apiEndpoint": ("requestSchema.schemaText", "responseSchema.schemaText"),
}
_SCHEMA_TITLES = {
    "messageSchema": "Messages",
    "requestSchema": "Request",
    "responseSchema": "Response",
}
_DBT_TITLES = {"rawSql": "Source", "sql": "Compiled"}


@dataclass(frozen=True, slots=True)
class CodeListing:
    title: str
    text: str
    language: str = ""
    """As its source names it. Empty means SQL."""
    is_schema: bool = False

    @property
    def is_sql(self) -> bool:
        return not self.is_schema and (not self.language or "sql" in self.language.lower())

    @property
    def lines(self) -> tuple[Markup, ...]:
        """Without the blank lines at its ends, which dbt leaves where its tags were."""
        text = self.text.replace("\r\n", "\n").rstrip()
        start = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
        if self.is_schema and text.lstrip().startswith(("{", "[")):  # Avro is JSON too.
            return highlighted_lines("\n".join(lines_of(text[start:])), "json")
        return highlighted_lines(text[start:], "sql" if self.is_sql else self.language)


def fields_of(entity: Entity) -> tuple[str, ...]:
    """The paths of the fields that hold its code."""
    return _FIELDS.get(entity.type.name, ())


def listings(entity: Entity) -> list[CodeListing]:
    return [each for each in _listings(entity) if each.text.strip()]


def _listings(entity: Entity) -> Iterator[CodeListing]:
    document, seen = entity.document, set()
    for path in fields_of(entity):
        group, _, name = path.rpartition(".")
        holder = document.get(group, {}) if group else document
        text = holder.get(name, "")
        if title := _SCHEMA_TITLES.get(group):
            language = holder.get("schemaType", "")
            language = "" if language in ("Other", "None") else language
            yield CodeListing(title, text, language, is_schema=True)
        if title or text in seen:
            continue
        seen.add(text)
        is_dbt = group == "dataModel" and holder.get("modelType") != "DDL"
        is_python = is_dbt and holder.get("path", "").endswith(".py")
        language = "Python" if is_python else holder.get("language", "")
        other = "In the database" if len(seen - {""}) > 1 else "Definition"
        yield CodeListing(_DBT_TITLES[name] if is_dbt else other, text, language)
    for task in document.get("tasks", ()) if entity.type.name == "pipeline" else ():
        yield CodeListing(task.get("displayName") or task["name"], task.get("taskSQL", ""))


def tab_name(found: list[CodeListing]) -> str:
    if any(each.is_schema for each in found):
        return "Schema"
    return "SQL" if any(each.is_sql for each in found) else "Code"
