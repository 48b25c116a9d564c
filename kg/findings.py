"""Findings: the refusals and warnings about metadata, and where in the input they apply."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from kg.results import JsonStruct, always


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a record was read."""

    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part is not None)


NOWHERE = Origin()
"""The origin of a record that a program passed in."""


class ShaclResult(JsonStruct, frozen=True):
    """A `sh:ValidationResult` as pySHACL wrote it: its node, and its triples as N-Triples."""

    node: str
    triples: str


class Finding(JsonStruct, frozen=True, omit_defaults=True, dict=True):
    """One refusal or warning. `path` is a JSON Pointer into the record."""

    message: str
    path: str = always("")
    entity: str | None = always(None)
    entity_type: str | None = always(None)
    file: str | None = always(None)
    line: int | None = always(None)
    policy: str | None = None

    def at(self, origin: Origin) -> Self:
        return self.replace(file=origin.file, line=origin.line)

    @property
    def origin(self) -> Origin:
        return Origin(self.file, self.line)

    @property
    def shacl(self) -> ShaclResult | None:
        """pySHACL's result. It may quote the record, so it is never compared, stored or printed."""
        return vars(self).get("shacl")

    def replace(self, **changes: Any) -> Self:
        shacl = changes.pop("shacl", self.shacl)
        copy = super().replace(**changes)
        if shacl:
            vars(copy)["shacl"] = shacl
        return copy

    @property
    def heading(self) -> str:
        """The place and the entity, as in `orders.json:14  table shop.db.public.orders`."""
        subject = " ".join(filter(None, (self.entity_type, self.entity)))
        return "  ".join(filter(None, (str(self.origin), subject)))

    @property
    def detail(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message


def reading_order(finding: Finding) -> tuple[str, int, bool, str]:
    origin, is_edge = finding.origin, finding.entity_type == "lineage"
    return origin.file or "", origin.line or 0, is_edge, finding.entity or ""


def in_reading_order(findings: list[Finding]) -> list[Finding]:
    """Sorts findings by file and line, and drops duplicates."""
    return sorted(dict.fromkeys(findings), key=reading_order)


def describe(findings: Iterable[Finding]) -> str:
    """Findings as text, with those of one record under one heading."""
    lines: list[str] = []
    heading = ""
    for finding in findings:
        if finding.heading and finding.heading != heading:
            lines.append(finding.heading)
        heading = finding.heading
        lines.append(f"  {finding.detail}" if heading else finding.detail)
    return "\n".join(lines)
