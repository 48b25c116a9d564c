"""What a validation finds."""

from dataclasses import dataclass
from typing import NamedTuple

from kg.findings import ShaclResult
from kg.model.terms import Term


class Breach(NamedTuple):
    """What tells one result from another. `component` is named as its parameter is: `minCount`."""

    source: Term
    """The shape, or the SPARQL-based constraint."""
    component: str
    focus: Term
    value: Term | None
    parameter: Term | None = None
    """Which of the component's parameters it is. pySHACL does not say."""


@dataclass(frozen=True, slots=True)
class Result:
    breach: Breach
    path: str | None
    """The property, where the path is a single one."""
    message: str
    is_violation: bool
    rdf: ShaclResult | None = None

    @property
    def focus_node(self) -> str:
        return self.breach.focus.removeprefix("<").removesuffix(">")

    @property
    def value(self) -> str | None:
        """The offending value, where it is an IRI."""
        value = self.breach.value
        return value[1:-1] if value and value[0] == "<" else None
