"""What a loss would break, less those whose use of it the same change ends."""

from collections import defaultdict
from dataclasses import replace

from kg.check.proposals import ANY, Loss, Proposal, Reader
from kg.graph import lineage
from kg.graph.answers import Asset, Edge, Lineage, Node
from kg.graph.whole_query import Filters
from kg.model import identity
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.runtime.store import Store

_DATASETS = ("table", "topic")
"""Any other reader of an asset that goes, such as a dashboard, is built elsewhere. It goes on
reading the old name, whatever the files now say about it."""


class Dependants:
    def __init__(self, store: Store, proposal: Proposal) -> None:
        self._store, self._proposal = store, proposal
        losses = proposal.losses
        self._dropped = {
            (e.subject.entity.id, e.subject.path) for e in losses if e.change == "dropped"
        }

    def of(self, loss: Loss) -> tuple[list[Node], tuple[str, ...]]:
        """Its dependants, and why there may be some though none is known.

        What goes too is not among them. Its own dependants are listed under its own loss.
        """
        impact = self._impact(loss.subject)
        found = {node.id: node for node in self._reached(impact, loss)}
        holders = {_place(node)[0] for node in found.values()}
        for reader in sorted(self._readers(loss), key=lambda each: each.use.paths is None):
            if reader.entity is None:
                nodes = [Node("", reader.kind, reader.name, 1, "down", impact.root, (), "certain")]
            elif reader.entity.id in holders or (reader.entity.id, ()) in self._dropped:
                continue
            else:
                nodes = self._with_its_own(reader.entity, impact.root)
            if loss.subject.path and reader.use.paths is None:
                nodes = [replace(node, certainty="possible") for node in nodes]
            for node in nodes:
                found.setdefault(node.id or node.full_name, node)
        return [*found.values()], () if found else impact.warnings

    def _readers(self, loss: Loss) -> list[Reader]:
        """Those that the stored lineage may not show."""
        entity, path = loss.subject.entity, loss.subject.path
        if loss.change == "broken":
            return [Reader(entity, entity.full_name, ANY)]
        readers = self._proposal.readers[entity.id] if loss.change == "dropped" else []
        return [each for each in readers if not path or each.use.reads(path)]

    def _with_its_own(self, entity: Entity, root: Asset) -> list[Node]:
        with self._store.graph.reading() as graph:
            owners = lineage.owners_of(graph, self._store.ledger, entity.iri)
        own = Node(
            entity.id, entity.type.name, entity.full_name, 1, "down", root, owners, "certain"
        )
        reached = self._reached(self._impact(Subject(entity)), None)
        return [own, *(replace(node, depth=node.depth + 1) for node in reached)]

    def _impact(self, subject: Subject) -> Lineage:
        ledger = self._store.ledger
        return self._store.walk(
            subject.entity.iri,
            lambda graph, _: lineage.impact(
                graph, ledger, subject, None, Filters(), with_edges=True
            ),
        )

    def _reached(self, impact: Lineage, loss: Loss | None) -> list[Node]:
        """With no loss, the root stays as it is, and only cannot be built."""
        root, change = impact.root.id, loss.change if loss else "broken"
        referrers = {node.id for node in impact.nodes if node.reason == "foreignKey"}
        onward, on_edges = defaultdict(list), set()
        for edge in impact.edges:
            on_edges |= {each.id for each in (edge.downstream, *edge.pipelines)}
            onward[edge.upstream.id].append(edge)
        # What a pipeline writes is reached by no edge of its own.
        hit = {n.id for n in impact.nodes if n.id not in on_edges and not self._goes(n)} - referrers
        waiting, travelled, consumers = [root, *hit], {root, *hit}, set()
        while waiting:
            for edge in onward[waiting.pop()]:
                loses_name = edge.upstream.id == root and "#" not in root and change != "broken"
                if loses_name and edge.downstream.type not in _DATASETS:
                    consumers.add(edge.downstream.id)
                elif not self._lasts(edge, is_renamed=loses_name and change == "renamed"):
                    continue
                hit |= {each.id for each in (edge.downstream, *edge.pipelines)}
                if edge.downstream.id not in travelled:
                    travelled.add(edge.downstream.id)
                    waiting.append(edge.downstream.id)
        if change != "broken":
            hit |= {each for each in referrers if self._goes_on_referring(each, impact.root)}
        return [n for n in impact.nodes if n.id in consumers or (n.id in hit and not self._goes(n))]

    def _goes_on_referring(self, table: str, root: Asset) -> bool:
        holder, path = _place(root)
        referred = self._proposal.foreign_keys.get(table)
        return referred is None or any(
            each.entity.id == holder and each.path[: len(path)] == path for each in referred
        )

    def _goes(self, asset: Asset) -> bool:
        holder, path = _place(asset)
        return any((holder, path[:length]) in self._dropped for length in range(len(path) + 1))

    def _lasts(self, edge: Edge, *, is_renamed: bool) -> bool:
        (start, path), (end, _) = _place(edge.upstream), _place(edge.downstream)
        edge_id = identity.edge_id(start, end)
        if self._goes(edge.downstream) or (is_renamed and edge_id in self._proposal.refs):
            return False
        if use := self._proposal.uses.get(edge_id):
            return not path or use.reads(path)
        return edge_id not in self._proposal.unstated


def _place(asset: Asset) -> tuple[str, tuple[str, ...]]:
    return asset.id.partition("#")[0], tuple(identity.path_of(identity.SCHEME + asset.id))
