"""Reports and documents as text for people."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from kg.findings import Finding, describe
from kg.graph.results import Verification
from kg.ledger.sources import SourceStatus
from kg.model.contracts import FLAG
from kg.model.history import Difference, Version
from kg.model.names import counted
from kg.model.presentation import MISSING_EDITS
from kg.model.reports import IngestReport, ValidationReport
from kg.model.sparql import QueryResult
from kg.model.structure import Document

_IN_HEADING = (
    "entityType",
    "name",
    "fullyQualifiedName",
    "version",
    "updatedAt",
    "updatedBy",
    "deleted",
)
_ON_A_COLUMNS_LINE = (
    "name",
    "fullyQualifiedName",
    "dataType",
    "dataTypeDisplay",
    "tags",
    "description",
    "children",
)


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(c) in "WF" for c in text if not c.isascii())


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def moment(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "never"
    return datetime.fromtimestamp(milliseconds / 1000).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def _records(findings: list[Finding]) -> int:
    return len({finding.heading for finding in findings})


def ingestion(report: IngestReport, *, dry_run: bool = False) -> str:
    numbers = {
        "created": report.created,
        "updated": report.updated,
        "unchanged": report.unchanged,
        "deleted": report.deleted,
        "refused": _records(report.refused),
    }
    counts = ", ".join(f"{number:,} {word}" for word, number in numbers.items())
    summary = f"{counts}; {report.implied:,} more implied." if report.implied else f"{counts}."
    if not report.stored:
        summary += " This was a dry run: nothing was stored." if dry_run else " Nothing was stored."
    renamed = (
        [f"Renamed {report.renamed.count:,}: {report.renamed}"] if report.renamed.count else []
    )
    return "\n".join(
        filter(None, (describe(report.refused), summary, *renamed, *report.removed.lines()))
    )


def validation(report: ValidationReport) -> str:
    warnings = counted(len(report.warnings), "warning")
    if report.conforms:
        return f"Conforms, with {warnings}." if report.warnings else "Conforms."
    violations = counted(len(report.violations), "violation")
    return f"{describe(report.violations)}\nDoes not conform: {violations}, {warnings}."


def written(verb: str, entity: Document) -> str:
    name = f"{entity['entityType']} {entity['fullyQualifiedName']}"
    return f"{verb} {name} (version {entity['version']})."


def _brief(value: Any) -> str:
    """A value on one line, with references and tags by their names."""
    if isinstance(value, list):
        return ", ".join(map(_brief, value))
    if isinstance(value, dict) and (name := value.get("tagFQN") or value.get("fullyQualifiedName")):
        return str(name)
    return (
        " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    )


def _is_parts(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(v, dict) and "name" in v and "fullyQualifiedName" in v and "id" not in v
        for v in value
    )


def _part_rows(parts: list[Document], indent: str) -> Iterator[list[str]]:
    for part in parts:
        others = [f"{k}: {_brief(v)}" for k, v in part.items() if k not in _ON_A_COLUMNS_LINE]
        notes = [f"[{_brief(part['tags'])}]"] if "tags" in part else []
        notes += [_brief(part.get("description", "")), f"({'; '.join(others)})" if others else ""]
        kind = part.get("dataTypeDisplay") or part.get("dataType", "")
        yield [indent + part["name"], _brief(kind), " ".join(filter(None, notes))]
        yield from _part_rows(part.get("children", []), indent + "  ")


def _fields(value: Document, indent: str) -> Iterator[str]:
    for key, held in value.items():
        if key == MISSING_EDITS:
            yield f"{indent}{key}:  (move them with: catagraph rename)"
            yield from table(list(_part_rows(held, indent + "  ")))
        elif held and _is_parts(held):
            yield f"{indent}{key}:"
            yield from table(list(_part_rows(held, indent + "  ")))
        elif isinstance(held, dict) and "fullyQualifiedName" not in held:
            yield f"{indent}{key}:"
            yield from _fields(held, indent + "  ")
        elif key == FLAG and isinstance(held, list):
            yield from (f"{indent}{key}:", *(f"{indent}  {_brief(each)}" for each in held))
        elif isinstance(held, str) and "\n" in held.strip():
            yield f"{indent}{key}:"
            yield from (f"{indent}  {line}".rstrip() for line in held.strip().splitlines())
        else:
            yield f"{indent}{key}: {_brief(held)}"


def document(value: Document) -> str:
    heading = f"{value.get('entityType', 'column')} {value['fullyQualifiedName']}"
    if "version" in value:
        heading += (
            f"\n  version {value['version']}, by {value['updatedBy']}, {moment(value['updatedAt'])}"
        )
        heading += ", deleted" if value["deleted"] else ""
    return "\n".join(
        [heading, *_fields({k: v for k, v in value.items() if k not in _IN_HEADING}, "  ")]
    )


def difference(change: Difference) -> str:
    if isinstance(change.old or [], list) and isinstance(change.new or [], list):
        old, new = (dict.fromkeys(map(_brief, side or [])) for side in (change.old, change.new))
        signed = [*(f"+{v}" for v in new if v not in old), *(f"-{v}" for v in old if v not in new)]
        if signed:
            return " ".join(signed)
    return " -> ".join("(none)" if v is None else _brief(v) for v in (change.old, change.new))


def history(versions: list[Version]) -> str:
    lines, is_of_several = [], len({version.document["id"] for version in versions}) > 1
    for version in versions:
        entity = version.document
        when = moment(entity["updatedAt"])
        whose = f", as {entity['fullyQualifiedName']}" if is_of_several else ""
        lines.append(
            f"version {entity['version']}  {when}  {version.kind} by {entity['updatedBy']}{whose}"
        )
        lines += [f"  {c.field}: {difference(c)}" for c in version.changes if c.field != "deleted"]
        lines += ["  The versions before it have expired."] * version.earlier_expired
    return "\n".join(lines)


def query_result(result: QueryResult) -> str:
    if result.results is None:
        return result.turtle or ""
    if "boolean" in result.results:
        return _brief(result.results["boolean"])
    variables = result.results["head"]["vars"]
    rows = [[_brief(row.get(name, "")) for name in variables] for row in result.rows]
    return "\n".join([*table([variables, *rows]), f"({counted(len(rows), 'row')})"])


def sources(found: list[SourceStatus]) -> str:
    if not found:
        return "No source has written anything yet."
    rows = [[s.name, f"{s.entities:,}", moment(s.last_success), f"{s.refused:,}"] for s in found]
    lines = table([["source", "entities and edges", "last success", "errors"], *rows])
    for source in (source for source in found if source.errors):
        lines.append(f"\nThe last run of {source.name}, {moment(source.last_run)}:")
        for error in source.errors:
            place = ":".join(str(error[key]) for key in ("file", "line") if error[key])
            lines.append(
                "  "
                + "  ".join(filter(None, (place, error["entity"], error["path"], error["message"])))
            )
        if more := source.refused - len(source.errors):
            lines.append(f"  and {more:,} more")
        if source.held and not any(source.held in each["message"] for each in source.errors):
            lines.append(f"  It is held. Accept it with: {source.held}")
    return "\n".join(lines)


def verification(result: Verification) -> str:
    if result.consistent:
        return f"Consistent: {result.entities:,} entities and edges, {result.triples:,} triples."
    return "\n".join([*result.problems, "Not consistent. Mend it with: catagraph rebuild"])
