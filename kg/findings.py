"""What the catalog has to say about a piece of metadata."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a record was read."""

    file: str | None = None
    line: int | None = None

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line) if part is not None)


NOWHERE = Origin()
"""The origin of a record that a program passed in."""


@dataclass(frozen=True, slots=True)
class ShaclResult:
    """A `sh:ValidationResult` as pySHACL wrote it: its node, and its triples as N-Triples."""

    node: str
    triples: str


@dataclass(frozen=True, slots=True)
class Finding:
    """One refusal or warning. `path` is a JSON Pointer into the record."""

    message: str
    path: str = ""
    entity: str | None = None
    entity_type: str | None = None
    origin: Origin = NOWHERE
    shacl: ShaclResult | None = field(default=None, compare=False, repr=False)
    policy: str | None = None

    @property
    def heading(self) -> str:
        """The place and the entity, as in `orders.json:14  table shop.db.public.orders`."""
        subject = " ".join(filter(None, (self.entity_type, self.entity)))
        return "  ".join(filter(None, (str(self.origin), subject)))

    @property
    def detail(self) -> str:
        return f"{self.path}: {self.message}" if self.path else self.message

    def as_json(self) -> dict[str, Any]:
        return {
            "file": self.origin.file,
            "line": self.origin.line,
            "entity": self.entity,
            "entityType": self.entity_type,
            "path": self.path,
            "message": self.message,
            **({"policy": self.policy} if self.policy else {}),
        }


def reading_order(finding: Finding) -> tuple[str, int, bool, str]:
    origin, is_edge = finding.origin, finding.entity_type == "lineage"
    return origin.file or "", origin.line or 0, is_edge, finding.entity or ""


def in_reading_order(findings: list[Finding]) -> list[Finding]:
    """Each finding once, by file and line."""
    return sorted(dict.fromkeys(findings), key=reading_order)


def describe(findings: list[Finding]) -> str:
    """Findings as text, with those of one record under one heading."""
    lines: list[str] = []
    heading = ""
    for finding in findings:
        if finding.heading and finding.heading != heading:
            lines.append(finding.heading)
        heading = finding.heading
        lines.append(f"  {finding.detail}" if heading else finding.detail)
    return "\n".join(lines)
