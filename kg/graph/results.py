"""What lineage, impact, health and `verify` return. It is cheap to import."""

from collections import Counter, defaultdict
from contextlib import suppress
from operator import attrgetter
from typing import Literal

from msgspec import ValidationError, convert, field

from kg.model.names import counted
from kg.model.runs import Execution, Outcome
from kg.model.structure import Document
from kg.results import JsonStruct, always
from kg.usage.results import QueryUser

Direction = Literal["up", "down", "both"]
Certainty = Literal["certain", "possible"]
Reason = Literal["read", "rows", "foreignKey"]
REASONS: dict[Reason, str] = {
    "read": "only reads the column",
    "rows": "the column shapes its rows",
    "foreignKey": "refers to it by a foreign key",
}


class Owner(JsonStruct, frozen=True):
    type: str
    name: str
    full_name: str = field(name="fullyQualifiedName")
    email: str | None
    contact: str | None
    inherited_from: str | None
    """The container or domain that names this owner, for an asset that names none."""


class Asset(JsonStruct, frozen=True, gc=False):
    """An asset or a column. A column's id is its asset's, then `#` and its path."""

    id: str
    type: str
    full_name: str = field(name="fullyQualifiedName")


class FailingTest(JsonStruct, frozen=True):
    id: str
    name: str
    full_name: str = field(name="fullyQualifiedName")
    asset: str = field(name="entity")
    """The full name of the table or topic."""
    column: str | None
    status: str = field(name="testCaseStatus")


ProblemKind = Literal[
    "failedRun",
    "skippedRun",
    "unfinishedRun",
    "emptyBuild",
    "lateSource",
    "failedCheck",
    "failingTest",
    "brokenContract",
    "lateData",
]


class Problem(JsonStruct, frozen=True):
    kind: ProblemKind
    asset: Asset
    task: str | None
    message: str
    time: int | None
    error: str | None
    """The tool's own message, which only admins see."""
    owners: list[Owner]
    contract: str | None
    """The full name of the contract that it breaks."""
    caused_by: Asset | None = None
    """If this follows from another problem, the asset that has the first cause."""

    @property
    def sentence(self) -> str:
        is_own = self.caused_by in (None, self.asset)
        cause = f", because of {self.caused_by.full_name}" if self.caused_by and not is_own else ""
        return f"in the task {self.task}, " * bool(self.task) + f"{self.message}{cause}."


class RunStatus(JsonStruct, frozen=True, omit_defaults=True):
    status: Outcome = field(name="executionStatus")
    timestamp: int
    """When it ended, or was last heard of."""
    run_id: str | None = None
    event_type: str | None = None
    """OpenLineage's word for the status."""
    task: str | None = None
    error: str | None = None

    @classmethod
    def of(cls, run: Execution, error: str | None = None) -> "RunStatus":
        return cls(run.status, run.time, run.id or None, run.event or None, run.task or None, error)


class HealthReport(JsonStruct, frozen=True):
    asset: Asset
    status: Literal["healthy", "unhealthy", "unknown"]
    problems: list[Problem]
    """Those of the asset and of all upstream: the causes, the first on top, then consequences."""
    gaps: list[str]
    """What is not known."""
    last_run: RunStatus | None
    last_built: int | None
    last_updated: int | None
    """The time of its newest known data, from a build, an update or a freshness check."""
    runs: list[RunStatus] = field(default_factory=list)
    """Its recent runs, newest first, if they were asked for."""

    @classmethod
    def within(cls, document: Document) -> "HealthReport | None":
        """The health in an answer of `get`. A user's type may have another field of that name."""
        with suppress(ValidationError):
            return convert(document.get("health"), cls)
        return None

    @property
    def summary(self) -> str:
        if self.problems:
            return f"{counted(len(self.problems), 'problem')}, here or upstream."
        return "healthy." if self.status == "healthy" else "not known."


class _NotLookedUp(tuple[Owner, ...]):
    """Empty, but not `()`: the JSON omits this default, and keeps impact's `"owners": []`."""


_NOT_LOOKED_UP = _NotLookedUp()


class Node(Asset, frozen=True, omit_defaults=True):
    depth: int
    """The shortest distance from the root."""
    direction: Direction
    via: Asset = field(name="viaAsset")
    """The neighbour one step nearer to the root."""
    owners: tuple[Owner, ...] = _NOT_LOOKED_UP
    certainty: Certainty | None = None
    """Impact alone has owners and a certainty."""
    failing_tests: tuple[FailingTest, ...] = ()
    reason: Reason | None = None
    """Why impact lists an asset or a column, where that is not a flow of values."""
    last_seen: int | None = None
    """When a query log last showed the edge to `via`, if that is known only from logs."""
    via_name: str = field(default="", name="via")

    def __post_init__(self) -> None:
        self._derive("via_name", self.via.full_name)

    @property
    def why(self) -> str | None:
        if self.reason == "rows" and self.type == "column":
            return "only filtered or joined"
        if self.reason == "read" and self.type in ("pipeline", "storedProcedure"):
            return "reads or writes the column"
        return self.reason and REASONS[self.reason]


class Edge(JsonStruct, frozen=True, omit_defaults=True, gc=False):
    upstream: Asset
    downstream: Asset
    pipelines: tuple[Asset, ...] = field(default=(), name="pipelineAssets")
    last_seen: int | None = None
    """When a query log last showed it, if it is known only from logs."""
    upstream_name: str = field(default="", name="from")
    downstream_name: str = field(default="", name="to")
    pipeline_names: tuple[str, ...] = field(default=(), name="pipelines")

    def __post_init__(self) -> None:
        self._derive("upstream_name", self.upstream.full_name)
        self._derive("downstream_name", self.downstream.full_name)
        if self.pipelines:
            self._derive("pipeline_names", tuple(each.full_name for each in self.pipelines))


class NodeCount(JsonStruct, frozen=True, omit_defaults=True, kw_only=True):
    """How many nodes of an answer are alike."""

    type: str
    certainty: Certainty | None = None
    reason: Reason | None = None
    count: int


class OwnerToTell(JsonStruct, frozen=True):
    type: str
    name: str
    full_name: str = field(name="fullyQualifiedName")
    email: str | None
    contact: str | None
    affected: int
    """How many of the nodes are theirs."""
    inherited_from: list[str]
    """The containers and domains through which they own some of those."""


class LineageSummary(JsonStruct, frozen=True):
    """The counts of a whole answer, and in impact who to tell. The largest counts come first."""

    nodes: int
    edges: int
    counts: list[NodeCount]
    to_tell: list[OwnerToTell]
    unowned: int
    """How many dependants have no owner."""

    @classmethod
    def of(cls, whole: "Lineage") -> "LineageSummary":
        kinds = Counter(map(attrgetter("type", "certainty", "reason"), whole.nodes))
        counts = [
            NodeCount(type=type, certainty=certainty, reason=reason, count=count)
            for (type, certainty, reason), count in kinds.most_common()
        ]
        owned = Counter([node.owners for node in whole.nodes if node.certainty])
        affected: Counter[tuple[str, str, str, str | None, str | None]] = Counter()
        holders = defaultdict(set)
        for owners, count in owned.items():
            for each in owners:
                who = each.type, each.name, each.full_name, each.email, each.contact
                affected[who] += count
                if each.inherited_from:
                    holders[who].add(each.inherited_from)
        to_tell = [OwnerToTell(*who, n, sorted(holders[who])) for who, n in affected.items()]
        to_tell.sort(key=lambda each: (-each.affected, each.type, each.name))
        return cls(len(whole.nodes), len(whole.edges), counts, to_tell, owned[()])


class Lineage(JsonStruct, frozen=True, omit_defaults=True, kw_only=True):
    root: Asset
    summary: LineageSummary | None = None
    """Of the whole answer. A page has it, and so does an answer of more than 100 nodes."""
    offset: int = 0
    """How many nodes the earlier pages hold."""
    next: str | None = None
    """If this is a page and more follow, the cursor to give as `after`."""
    nodes: list[Node]
    """Nearest first, without the root."""
    edges: list[Edge]
    """Empty if edges were not asked for."""
    truncated: bool
    """Whether more lies beyond the depth that was asked for."""
    query: str
    """SPARQL that selects the same nodes."""
    failing_tests: tuple[FailingTest, ...] = always(())
    """The root's failing tests, and then those upstream of it."""
    hidden: int = 0
    """How many more dependants there are, which the filters leave out."""
    warnings: tuple[str, ...] = ()
    """Why an empty answer is no all-clear."""
    queried_by: tuple[QueryUser, ...] = ()
    """In impact, those who have read the root directly in the last 30 days."""
    health: HealthReport | None = None
    """In lineage, the health of the root's asset, if anything is known of it."""


class Verification(JsonStruct, frozen=True):
    """The result of comparing the projections with the ledger."""

    entities: int
    """Live entities and edges."""
    triples: int
    problems: list[str]
    consistent: bool = True

    def __post_init__(self) -> None:
        self._derive("consistent", not self.problems)
