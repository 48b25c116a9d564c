"""What the commands for models and policies return."""

from collections.abc import Sequence

from msgspec.structs import asdict, astuple

from kg.findings import Finding
from kg.ledger.definitions import Definition
from kg.results import JsonStruct, always


class Score(JsonStruct, frozen=True):
    """The score of a policy, a team or a domain. No name stands for no team or no domain."""

    name: str | None
    checked: int
    """The entities that a policy is about."""
    failing: int
    score: float = 1.0
    """The share that passes, from 0 to 1."""

    def __post_init__(self) -> None:
        self._derive("score", 1 - self.failing / self.checked if self.checked else 1.0)


class PolicyReport(JsonStruct, frozen=True):
    violations: list[Finding]
    warnings: list[Finding]
    omitted: int
    """How many more of either there are, beyond the limit that was asked for."""
    policies: list[Score]
    teams: list[Score]
    domains: list[Score]
    conforms: bool | None = None
    """`None` if there is no policy."""

    def __post_init__(self) -> None:
        is_met = not any(each.failing for each in self.policies)
        self._derive("conforms", is_met if self.policies else None)


class Addition(Definition, frozen=True, omit_defaults=True):
    """A model or a policy as it has been stored. A policy has the fields of its report too."""

    warnings: Sequence[Finding] = always(())
    """The warnings about its own files, and then those of the report."""
    conforms: bool | None = None
    violations: list[Finding] | None = None
    omitted: int | None = None
    policies: list[Score] | None = None
    teams: list[Score] | None = None
    domains: list[Score] | None = None

    @classmethod
    def of(
        cls, definition: Definition, warnings: list[Finding], report: PolicyReport | None = None
    ) -> "Addition":
        fields = asdict(definition) | (asdict(report) if report else {})
        return cls(**fields | {"warnings": warnings + fields.get("warnings", [])})

    @property
    def definition(self) -> Definition:
        return Definition(*astuple(self)[: len(Definition.__struct_fields__)])

    @property
    def report(self) -> PolicyReport | None:
        """What already violates a policy. A model has no report."""
        fields = {name: getattr(self, name) for name in PolicyReport.__struct_fields__}
        return PolicyReport(**fields) if self.kind == "policy" else None
