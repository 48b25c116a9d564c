"""Stored names and values in the words that a page shows."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache

from markupsafe import Markup, escape

from kg.model import identity
from kg.model.captions import Caption
from kg.model.entities import Entity
from kg.model.names import counted, first_few, join, split, words
from kg.model.proposals import Effect, changed_fields

_JOINT = re.compile(r"(?<=[._])(?=[^._])")
_SHORT = 20
_LABELS = {
    "byteSize": "Size",
    "columnsLineage": "Column lineage",
    "dataTypeDisplay": "Full data type",
    "dbtSourceOf": "Source of the dbt project",
    "dbtSourceProject": "dbt project",
    "entityStatus": "Status",
    "entityType": "Type",
    "extension": "Custom properties",
    "fromEntity": "From",
    "fullyQualifiedName": "Full name",
    "isBot": "Bot",
    "isPartitioned": "Partitioned",
    "jsonSchema": "JSON Schema",
    "minimumInSyncReplicas": "Minimum in-sync replicas",
    "mlFeatures": "Features",
    "mlHyperParameters": "Hyperparameters",
    "mlStore": "Model store",
    "ordinalPosition": "Position",
    "rawSql": "SQL as written",
    "rdfTriples": "Other properties",
    "schemaDefinition": "Definition",
    "schemaFields": "Fields",
    "serviceType": "Platform",
    "sqlQuery": "SQL",
    "tagFQN": "Tag",
    "toEntity": "To",
    "uniqueId": "Unique ID",
}
_TIME_UNITS = (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000), ("second", 1000))
_PERIOD = re.compile(
    r"P((?P<year>\d{1,9})Y)?((?P<month>\d{1,9})M)?((?P<week>\d{1,9})W)?((?P<day>\d{1,9})D)?"
    r"(T((?P<hour>\d{1,9})H)?((?P<minute>\d{1,9})M)?((?P<second>\d{1,9})S)?)?"
)
_DURATIONS = ("retentionTime", "duration")
_SIZES = ("retentionSize", "maximumMessageSize", "byteSize", "size")
_TIMES = ("queryDate", "updatedAt", "timestamp")
_CHOICES = {
    *("chartType", "cleanupPolicies", "constraint", "constraintType", "dashboardType"),
    *("dataModelType", "dataQualityDimension", "developmentStage", "directoryType", "domainType"),
    *("entityStatus", "entityType", "labelType", "metricType", "relationshipType", "tableType"),
    *("storedProcedureType", "teamType", "testCaseStatus", "applicationType", "templateType"),
}
"""Fields whose values come from a fixed list. Data types and file formats are left as written."""
_MEMBERS = {
    "columns": "column",
    "children": "field",
    "fields": "field",
    "schemaFields": "field",
    "tasks": "task",
    "mlFeatures": "feature",
    "extension": "custom property",
}
"""What follows one of these in a field's path is a user's own name."""
_SPELLINGS = {
    "JSON": "JSON",
    "READONLY": "Read-only",
    "READONLY_OVERRIDE": "Read-only, with override",
    "READWRITE": "Read and write",
}
_TOOLS = {"datahub": "DataHub", "openlineage": "OpenLineage", "openmetadata": "OpenMetadata"}
_HARMLESS = ("None", "NonSensitive")


@cache
def heading(name: str) -> str:
    """A field's or a type's name as a label: `retentionTime` is `Retention time`."""
    return _LABELS.get(name) or _capitalised(words(name))


def field_path(path: str) -> str:
    """`columns.email.dataType` is `Column email: data type`."""
    said, parts = [], iter(split(path))
    for part in parts:
        member = next(parts, None) if part in _MEMBERS else None
        label = heading(part)
        uncapitalised = label[0].lower() + label[1:] if label[1:2].islower() else label
        said.append(uncapitalised if member is None else f"{_MEMBERS[part]} {member}")
    return _capitalised(": ".join(said))


def changes(effects: Iterable[Effect]) -> str:
    """The fields that a proposal updates, and what else it does, such as `Deleted`."""
    paths = (path for e in effects for path in e.fields or changed_fields(e) or [e.kind.value])
    return first_few([*map(field_path, dict.fromkeys(paths))], 4)


def column(ref: object) -> str:
    """The name of the column that an id or an IRI means. Empty for any other reference."""
    is_column = isinstance(ref, str) and "#" in ref and identity.parse_id(ref.partition("#")[0])
    return join(identity.path_of(str(ref))) if is_column else ""


def choice(value: str) -> str:
    """`PRIMARY_KEY` is `Primary key`, and `MaterializedView` is `Materialized view`."""
    if value in _SPELLINGS:
        return _SPELLINGS[value]
    is_abbreviation = value.isupper() and len(value) <= 3
    spelt = words(value.replace("_", " ")).replace("power bi", "Power BI ").replace("  ", " ")
    return value if is_abbreviation else _capitalised(spelt.strip())


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(milliseconds: float) -> str:
    """In its two largest units: `7 days`, `1 hour 30 minutes`."""
    rest, parts = round(milliseconds), list[str]()
    for name, length in _TIME_UNITS:
        count, rest = divmod(rest, length)
        if count or parts:
            parts.append(counted(count, name) if count else "")
    return " ".join(parts[:2]).strip() or f"{milliseconds:g} ms"


def size(count: float) -> str:
    """A number of bytes: `1.5 MB`. A kilobyte is 1,024 bytes, as in the systems that report it."""
    for power, unit in reversed([*enumerate(("KB", "MB", "GB", "TB", "PB"), 1)]):
        if count >= 1024**power:
            return f"{count / 1024**power:,.1f}".removesuffix(".0") + f" {unit}"
    return counted(round(count), "byte")


def moment(milliseconds: int) -> Markup:
    """A time in UTC, which base.js then shows in the reader's zone."""
    time = datetime.fromtimestamp(milliseconds // 1000, UTC)
    return Markup(f'<time datetime="{time.isoformat()}">{time:%Y-%m-%d %H:%M} UTC</time>')


def in_words(value: object, field: str = "", type_name: str = "") -> str:
    """A plain value, or a list of them, of a built-in field of an entity of this type."""
    if isinstance(value, list):
        return Markup(", ").join(in_words(each, field, type_name) for each in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return _number(value, field, type_name)
    if field == "retentionPeriod":
        return _period(str(value))
    return choice(str(value)) if field in _CHOICES else str(value)


def _period(text: str) -> str:
    """An ISO 8601 duration: `P1Y6M` is `1 year 6 months`. Other text stays as it is."""
    found = _PERIOD.fullmatch(text)
    amounts = found.groupdict().items() if found else ()
    return " ".join(counted(int(amount), unit) for unit, amount in amounts if amount) or text


def _number(value: float, field: str, type_name: str) -> str:
    if value < 0:
        return {"retentionTime": "for ever", "retentionSize": "no limit"}.get(field, str(value))
    if field in _DURATIONS:
        return duration(value)
    if field in _SIZES:
        is_in_kilobytes = (type_name, field) == ("container", "size")
        return size(value * 1024 if is_in_kilobytes else value)
    if field in _TIMES and value < datetime(9999, 1, 1, tzinfo=UTC).timestamp() * 1000:
        return moment(int(value))
    return f"{value:,}" if field == "numberOfObjects" else str(value)


def source(name: str) -> str:
    """A source as an author: `dbt:shop:postgres` is `dbt (shop)`. Any other name stays as it is."""
    match name.split(":"):
        case ["dbt", project, _, *_]:
            return f"dbt ({project})"
        case ["crawl", _, *_]:
            return f"a crawl of {name.partition(':')[2]}"
        case _:
            return _TOOLS.get(name, name)


def unquoted(full_name: str) -> str:
    """Without the quotes around the parts that have a dot."""
    return ".".join(split(full_name))


def other_name(entity: Entity) -> str:
    """Its own name, where a display name hides it. A GUID tells a reader nothing."""
    name: str = entity.document["name"]
    return "" if name == entity.display_name or identity.parse_id(name) else name


def breakable(name: str) -> Markup:
    """Lets a long name wrap after its dots and underscores."""
    return Markup(_JOINT.sub("<wbr>", str(escape(name)))) if len(name) > _SHORT else escape(name)


def tag_look(tag: Caption) -> tuple[str, str, str]:
    """The CSS class, the icon and the text of a tag or a glossary term."""
    group, text = "".join(tag.path[:1]), ".".join((*tag.path, tag.name))
    if tag.type == "glossaryTerm":
        return "glossary", "term", tag.name
    if group == "Tier":
        return "tier", "tier", re.sub(r"^Tier(?=\d)", "Tier ", tag.name)
    if group in ("PII", "PersonalData"):
        return "" if tag.name in _HARMLESS else "sensitive", "shield", text
    return "", "tag", text
