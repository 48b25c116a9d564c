"""What a loss would break, less those whose use of it the same change ends."""

from collections import defaultdict
from dataclasses import replace

from kg.checking.proposals import ANY, Loss, Proposal, Reader
from kg.graph import lineage
from kg.graph.answers import Asset, Certainty, Edge, Node
from kg.graph.whole_query import Filters
from kg.model import identity
from kg.model.entities import Entity
from kg.store import Store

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

    def of(self, loss: Loss) -> list[Node]:
        """What goes too is not among them. Its own dependants are listed under its own loss."""
        found = {node.id: node for node in self._reached(loss.subject.iri, loss)}
        holders = {_place(node)[0] for node in found.values()}
        root = Asset(loss.subject.iri.removeprefix(identity.SCHEME), "", loss.subject.full_name)
        # Those that are certain come first, so that they stay so.
        for reader in sorted(self._readers(loss), key=lambda each: each.use.paths is None):
            is_open = loss.subject.path and reader.use.paths is None
            certainty: Certainty = "possible" if is_open else "certain"
            if reader.entity is None:
                new = Node("", "new asset", reader.name, 1, "down", root, (), certainty)
                found.setdefault(reader.name, new)
            elif reader.entity.id not in holders and (reader.entity.id, ()) not in self._dropped:
                for node in self._with_its_own(reader.entity, root):
                    found.setdefault(node.id, replace(node, certainty=certainty))
        return [*found.values()]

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
        return [own, *(replace(n, depth=n.depth + 1) for n in self._reached(entity.iri))]

    def _reached(self, iri: str, loss: Loss | None = None) -> list[Node]:
        ledger = self._store.ledger
        answer = self._store.walk(
            iri,
            lambda graph, root: lineage.impact(
                graph, ledger, root, None, Filters(), with_edges=True
            ),
        )
        onward, on_edges = defaultdict(list), set()
        for edge in answer.edges:
            onward[edge.upstream.id].append(edge)
            on_edges |= {each.id for each in (edge.downstream, *edge.pipelines)}
        # What a pipeline writes is reached by no edge of its own.
        hit = {n.id for n in answer.nodes if n.id not in on_edges and not self._goes(n)}
        waiting, travelled = [answer.root.id, *hit], {answer.root.id, *hit}
        consumers = set()
        while waiting:
            for edge in onward[waiting.pop()]:
                is_direct = loss and not loss.subject.path and edge.upstream.id == answer.root.id
                is_renamed = bool(is_direct and loss and loss.change == "renamed")
                if is_direct and edge.downstream.type not in _DATASETS:
                    consumers.add(edge.downstream.id)
                elif not self._lasts(edge, is_renamed=is_renamed):
                    continue
                hit |= {each.id for each in (edge.downstream, *edge.pipelines)}
                if edge.downstream.id not in travelled:
                    travelled.add(edge.downstream.id)
                    waiting.append(edge.downstream.id)
        return [n for n in answer.nodes if n.id in consumers or (n.id in hit and not self._goes(n))]

    def _goes(self, asset: Asset) -> bool:
        holder, path = _place(asset)
        return any((holder, path[:length]) in self._dropped for length in range(len(path) + 1))

    def _lasts(self, edge: Edge, *, is_renamed: bool) -> bool:
        (start, path), (end, _) = _place(edge.upstream), _place(edge.downstream)
        if self._goes(edge.downstream):
            return False
        edge_id = identity.edge_id(start, end)
        if is_renamed and edge_id in self._proposal.refs:
            return False
        if use := self._proposal.uses.get(edge_id):
            return not path or use.reads(path)
        return edge_id not in self._proposal.unstated


def _place(asset: Asset) -> tuple[str, tuple[str, ...]]:
    return asset.id.partition("#")[0], tuple(identity.path_of(identity.SCHEME + asset.id))
