"""An asset and all that lies upstream of it, with their runs, tests and contracts.

They are read from the ledger, so that `get` needs no graph. Assets go by their ids.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple, TypeVar

from kg.cancellation import checkpoint
from kg.graph.results import Asset
from kg.model import identity
from kg.model.contracts import CONTRACT
from kg.model.entities import Entity, makers_of
from kg.model.quality import CASE, STATUS
from kg.model.runs import Execution, Kind, last_run
from kg.model.types import LINEAGE
from kg.operations.view import View

_SUBJECTS = {LINEAGE: "toEntity", CASE: "entity", CONTRACT: "entity"}
"""The field that has the asset which each of these is about."""

_T = TypeVar("_T")


class UpstreamNode(NamedTuple):
    """An asset, or one task of a pipeline."""

    id: str
    task: str = ""


@dataclass(slots=True)
class Edges:
    """What the edges that end at one asset say."""

    inputs: set[str] = field(default_factory=set)
    makers: dict[UpstreamNode, set[str]] = field(default_factory=dict)
    """The pipelines and tasks that write it, each with the inputs that it reads for that."""

    def add(self, edge: Entity) -> None:
        self.inputs.add(start := identity.id_of(edge.document["fromEntity"]))
        for maker in starmap(UpstreamNode, makers_of(edge.document)):
            self.makers.setdefault(maker, set()).add(start)


class AssetFacts:
    """An asset's own runs, tests and contracts. Nothing here depends on the clock."""

    def __init__(
        self, asset: Asset, runs: list[Execution], cases: list[Entity], contracts: list[Entity]
    ) -> None:
        """`runs` has the latest first."""
        self.asset, self._runs, self.cases, self.contracts = asset, runs, cases, contracts
        self.built = next((r.time for r in self.runs() if r.status == "Successful"), None)
        self.tasks = {each.task for each in runs} - {""}
        statuses = {each.document.get(STATUS) for each in cases}
        own = [each for each in runs if not each.task]
        self.has_good_news = "Success" in statuses or any(
            each.loaded_at is not None or each.status == "Successful" for each in own or runs[:1]
        )
        latest = {(each.task, each.kind): each for each in reversed(runs)}.values()
        self.is_suspect = (
            any(each.status != "Successful" or each.kind == "freshness" for each in latest)
            or bool(statuses - {"Success"})
            or bool(contracts)
        )
        """Whether it can have a problem or a gap, now or as time passes."""

    def runs(self, task: str = "") -> list[Execution]:
        return [each for each in self._runs if each.kind == "run" and each.task == task]

    def latest(self, kind: Kind) -> Execution | None:
        return next((each for each in self._runs if each.kind == kind), None)


@dataclass(frozen=True, slots=True)
class UpstreamFacts:
    """What has been read of one state of the ledger, so that no asset is read twice."""

    edges: dict[str, Edges] = field(default_factory=dict)
    assets: dict[str, AssetFacts] = field(default_factory=dict)

    def read_edges(self, view: View, ids: Iterable[str]) -> None:
        if found := {each: Edges() for each in ids if each not in self.edges}:
            for end, edges in _about(view, found, LINEAGE).items():
                for edge in edges:
                    found[end].add(edge)
            self.edges.update(found)  # Other threads must not see them half made.

    def read_assets(self, view: View, ids: Iterable[str]) -> None:
        if new := [each for each in ids if each not in self.assets]:
            runs = view.present.runs.current(new, view.time)
            cases, contracts = (_about(view, new, kind) for kind in (CASE, CONTRACT))
            for asset in starmap(Asset, view.labels(new)):
                own = (each.get(asset.id, []) for each in (cases, contracts))
                self.assets[asset.id] = AssetFacts(asset, runs.get(asset.id, []), *own)


def _about(view: View, ids: Collection[str], kind: str) -> dict[str, list[Entity]]:
    found = defaultdict(list)
    for each in view.directory.about(ids, kind, _SUBJECTS[kind]):
        found[each.parent_id or identity.id_of(each.document[_SUBJECTS[kind]])].append(each)
    return {key: sorted(some, key=attrgetter("full_name")) for key, some in found.items()}


class UpstreamGraph:
    def __init__(self, view: View, root: Entity, facts: UpstreamFacts) -> None:
        self._root_id = root.id
        self._edges: dict[str, Edges] = {}
        self._read_by_root = {*_read_by(view, root)}
        level = {root.id, *self._read_by_root}
        while level:
            checkpoint()
            facts.read_edges(view, level)
            self._edges |= {each: facts.edges[each] for each in level}
            level = {each for end in level for each in self._edges[end].inputs} - self._edges.keys()
        makers = {maker.id for each in self._edges.values() for maker in each.makers}
        self.only_makers = makers - self._edges.keys()
        """The pipelines that make an edge, and are the end of none."""
        facts.read_assets(view, ids := makers | self._edges.keys())
        self.assets = {each: facts.assets[each] for each in ids if each in facts.assets}

    def inputs(self, asset_id: str) -> set[str]:
        found = self._edges[asset_id].inputs if asset_id in self._edges else set()
        more = self._read_by_root if asset_id == self._root_id else set()
        return {each for each in (*found, *more) if each in self.assets}

    def runs_of(self, node: UpstreamNode) -> list[Execution]:
        """The latest come first."""
        return self.assets[node.id].runs(node.task)

    def last_run(self, asset_id: str) -> Execution | None:
        """Its own, or that of a pipeline which has tried to build it since, or else a task's."""
        nodes = (UpstreamNode(asset_id), *self._makers_since_built(asset_id))
        own = last_run(run for node in nodes for run in self.runs_of(node))
        return own or self.assets[asset_id].latest("run")

    def _makers(self, asset_id: str) -> list[UpstreamNode]:
        found = self._edges[asset_id].makers if asset_id in self._edges else ()
        return [each for each in found if each.id in self.assets]

    def _makers_since_built(self, asset_id: str) -> Iterator[UpstreamNode]:
        """A task, or its whole pipeline, whose last run began since and has not succeeded."""
        nodes = set()
        for maker in self._makers(asset_id):
            nodes |= {maker, UpstreamNode(maker.id)}
            if not (maker.task or self.runs_of(maker)):  # Any of its tasks may be the writer.
                nodes |= {UpstreamNode(maker.id, task) for task in self.assets[maker.id].tasks}
        for node in sorted(nodes):
            runs = self.runs_of(node)
            is_since = runs and runs[0].start > (self.assets[asset_id].built or 0)
            if is_since and runs[0].status != "Successful":
                yield node

    def _troubled_tasks(self, node: UpstreamNode) -> Iterator[UpstreamNode]:
        """The tasks that may explain a skipped task, or a pipeline that has not succeeded."""
        runs = self.runs_of(node)
        status = runs[0].status if runs else None
        if node.task and status != "Skipped":
            return
        if status == "Successful" and node.id != self._root_id:
            return
        for task in self.assets[node.id].tasks - {node.task}:
            last = self.runs_of(UpstreamNode(node.id, task))[0]
            is_recent = not runs or bool(node.task) or last.time >= runs[0].start
            is_wanted = last.status == "Failed" or not (node.task or status == "Successful")
            if is_recent and is_wanted:
                yield UpstreamNode(node.id, task)

    @cached_property
    def _reads(self) -> dict[UpstreamNode, set[str]]:
        """What each pipeline or task reads to write the assets upstream."""
        found: dict[UpstreamNode, set[str]] = defaultdict(set)
        for edges in self._edges.values():
            for maker, starts in edges.makers.items():
                found[maker] |= starts - {maker.id}
        return found

    def _before(self, node: UpstreamNode) -> set[UpstreamNode]:
        found = {*map(UpstreamNode, self._reads.get(node, ())), *self._troubled_tasks(node)}
        if not node.task:
            # A pipeline that only writes starts its own edge. It still counts only as a maker.
            inputs = self.inputs(node.id)
            writers = inputs.intersection(each.id for each in self._makers(node.id))
            found.update(map(UpstreamNode, (inputs - writers).union(*map(self.inputs, writers))))
            found.update(self._makers_since_built(node.id))
        return found - {node}

    def _downstream_of_suspects(self) -> set[str]:
        """The suspects, and the assets and pipelines between them and the root."""
        if not (found := {key for key, each in self.assets.items() if each.is_suspect}):
            return found
        below = defaultdict(list, {each: [self._root_id] for each in self._read_by_root})
        for end, edges in self._edges.items():
            for start in edges.inputs:
                below[start].append(end)
            for maker, starts in edges.makers.items():
                below[maker.id].append(end)
                for start in starts:
                    below[start].append(maker.id)
        level = found
        while level := {each for start in level for each in below[start]} - found:
            found = found | level
        return found & self.assets.keys()

    def affected_in_order(self) -> dict[UpstreamNode, list[UpstreamNode]]:
        """Each node that a problem could reach, after those that it depends on and with them."""
        affected = self._downstream_of_suspects()
        return in_order(
            UpstreamNode(self._root_id),
            lambda node: sorted(n for n in self._before(node) if n.id in affected),
        )


def in_order(root: _T, before: Callable[[_T], list[_T]]) -> dict[_T, list[_T]]:
    """All that `before` leads to, with its answers. Outside a cycle, each follows its answer."""
    found, done = {root: before(root)}, {}
    path = [(root, iter(found[root]))]
    while path:
        node, waiting = path[-1]
        if (above := next((each for each in waiting if each not in found), None)) is None:
            done[node] = found[path.pop()[0]]
        else:
            found[above] = before(above)
            path.append((above, iter(found[above])))
    return done


def _read_by(view: View, root: Entity) -> Iterator[str]:
    """The starts of the edges that the root makes, if it is a pipeline."""
    if root.type.name in ("pipeline", "storedProcedure"):
        for edge in view.directory.referring(root.id, [LINEAGE], fields_only=False):
            start = identity.id_of(edge.document["fromEntity"])
            if start != root.id and root.id in dict(makers_of(edge.document)):
                yield start
