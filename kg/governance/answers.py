"""What the commands for models and policies return."""

from dataclasses import dataclass
from typing import Any

from kg.findings import Finding
from kg.ledger.definitions import Definition


@dataclass(frozen=True, slots=True)
class Score:
    """Of a policy, a team or a domain. With no name, it is of what has no team or no domain."""

    name: str | None
    checked: int
    """The entities that a policy is about."""
    failing: int

    @property
    def score(self) -> float:
        """The share that passes, from 0 to 1."""
        return 1 - self.failing / self.checked if self.checked else 1.0

    def as_json(self) -> dict[str, Any]:
        counts = {"checked": self.checked, "failing": self.failing}
        return {"name": self.name, **counts, "score": self.score}


@dataclass(frozen=True, slots=True)
class PolicyReport:
    violations: list[Finding]
    warnings: list[Finding]
    omitted: int
    """How many more of either there are, beyond the limit that was asked for."""
    policies: list[Score]
    teams: list[Score]
    domains: list[Score]

    @property
    def conforms(self) -> bool | None:
        """`None` if there is no policy."""
        return not any(each.failing for each in self.policies) if self.policies else None

    def as_json(self) -> dict[str, Any]:
        return {
            "conforms": self.conforms,
            "violations": [finding.as_json() for finding in self.violations],
            "warnings": [finding.as_json() for finding in self.warnings],
            "omitted": self.omitted,
            "policies": [each.as_json() for each in self.policies],
            "teams": [each.as_json() for each in self.teams],
            "domains": [each.as_json() for each in self.domains],
        }


@dataclass(frozen=True, slots=True)
class Addition:
    """A model or a policy, as it has been stored."""

    definition: Definition
    warnings: list[Finding]
    """About its own files."""
    report: PolicyReport | None = None
    """For a policy: what already violates it."""

    def as_json(self) -> dict[str, Any]:
        found = self.report.as_json() if self.report else {}
        warnings = [finding.as_json() for finding in self.warnings] + found.get("warnings", [])
        return self.definition.as_json() | found | {"warnings": warnings}
