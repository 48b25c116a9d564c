"""What lineage and impact return."""

from dataclasses import dataclass
from typing import Any, Literal

Direction = Literal["up", "down", "both"]
Certainty = Literal["certain", "possible"]
Reason = Literal["read", "rows", "foreignKey"]
REASONS: dict[Reason, str] = {
    "read": "only reads the column",
    "rows": "the column shapes its rows",
    "foreignKey": "refers to it by a foreign key",
}


@dataclass(frozen=True, slots=True)
class Owner:
    type: str
    name: str
    full_name: str
    email: str | None
    contact: str | None
    inherited_from: str | None
    """The container or domain that names this owner, for an asset that names none."""

    def as_json(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "name": self.name,
            "fullyQualifiedName": self.full_name,
            "email": self.email,
            "contact": self.contact,
            "inheritedFrom": self.inherited_from,
        }


@dataclass(frozen=True, slots=True)
class Asset:
    """An asset or a column. A column's id is its asset's, then `#` and its path."""

    id: str
    type: str
    full_name: str

    def as_json(self) -> dict[str, Any]:
        return {"id": self.id, "type": self.type, "fullyQualifiedName": self.full_name}


@dataclass(frozen=True, slots=True)
class FailingTest:
    id: str
    name: str
    full_name: str
    asset: str
    """The full name of the table or topic."""
    column: str | None
    status: str

    def as_json(self) -> dict[str, Any]:
        named = {"id": self.id, "name": self.name, "fullyQualifiedName": self.full_name}
        return named | {"entity": self.asset, "column": self.column, "testCaseStatus": self.status}


@dataclass(frozen=True, slots=True)
class Node(Asset):
    depth: int
    """The shortest distance from the root."""
    direction: Direction
    via: Asset
    """The neighbour one step nearer to the root."""
    owners: tuple[Owner, ...] = ()
    certainty: Certainty | None = None
    """Impact alone has owners and a certainty."""
    failing_tests: tuple[FailingTest, ...] = ()
    reason: Reason | None = None
    """Why impact lists an asset, where that is not a flow of values."""

    @property
    def why(self) -> str | None:
        return self.reason and REASONS[self.reason]

    def as_json(self) -> dict[str, Any]:
        row = Asset.as_json(self)
        row |= {"depth": self.depth, "direction": self.direction, "via": self.via.full_name}
        if self.certainty:
            row |= {"owners": [o.as_json() for o in self.owners], "certainty": self.certainty}
        if self.reason:
            row["reason"] = self.reason
        if self.failing_tests:
            row["failingTests"] = [test.as_json() for test in self.failing_tests]
        return row


@dataclass(frozen=True, slots=True)
class Edge:
    upstream: Asset
    downstream: Asset
    pipelines: tuple[Asset, ...] = ()

    def as_json(self) -> dict[str, Any]:
        row: dict[str, Any] = {"from": self.upstream.full_name, "to": self.downstream.full_name}
        if self.pipelines:
            row["pipelines"] = [pipeline.full_name for pipeline in self.pipelines]
        return row


@dataclass(frozen=True, slots=True)
class Lineage:
    root: Asset
    nodes: list[Node]
    """Nearest first, without the root."""
    edges: list[Edge]
    """Empty if they were not asked for."""
    truncated: bool
    """Whether more lies beyond the depth that was asked for."""
    query: str
    """SPARQL that selects the same nodes."""
    failing_tests: tuple[FailingTest, ...] = ()
    """Those of the root, and then those upstream of it."""
    hidden: int = 0
    """How many more dependants there are, which the filters leave out."""
    warnings: tuple[str, ...] = ()
    """Why an empty answer is no all-clear."""

    def as_json(self) -> dict[str, Any]:
        doubts = {"hidden": self.hidden, "warnings": [*self.warnings]}
        return {
            "root": self.root.as_json(),
            "nodes": [node.as_json() for node in self.nodes],
            "edges": [edge.as_json() for edge in self.edges],
            "truncated": self.truncated,
            "failingTests": [test.as_json() for test in self.failing_tests],
        } | {key: value for key, value in doubts.items() if value}
