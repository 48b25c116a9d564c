"""What a loss would break, less those whose use of it the same change ends."""

from collections import defaultdict

from kg.checking.proposals import Loss, Proposal
from kg.graph import lineage
from kg.graph.answers import Asset, Edge, Node
from kg.graph.whole_query import Filters
from kg.model import identity
from kg.store import Store


class Dependants:
    def __init__(self, store: Store, proposal: Proposal) -> None:
        self._store, self._proposal = store, proposal
        losses = proposal.losses
        self._dropped = {
            (e.subject.entity.id, e.subject.path) for e in losses if e.change == "dropped"
        }

    def of(self, loss: Loss) -> list[Node]:
        """What goes too is not among them. Its own dependants are listed under its own loss."""
        ledger = self._store.ledger
        answer = self._store.walk(
            loss.subject.iri,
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
        while waiting:
            for edge in onward[waiting.pop()]:
                if self._lasts(edge, loss, is_first=edge.upstream.id == answer.root.id):
                    hit |= {each.id for each in (edge.downstream, *edge.pipelines)}
                    if edge.downstream.id not in travelled:
                        travelled.add(edge.downstream.id)
                        waiting.append(edge.downstream.id)
        return [node for node in answer.nodes if node.id in hit and not self._goes(node)]

    def _goes(self, asset: Asset) -> bool:
        holder, path = _place(asset)
        return any((holder, path[:length]) in self._dropped for length in range(len(path) + 1))

    def _lasts(self, edge: Edge, loss: Loss, *, is_first: bool) -> bool:
        (start, path), (end, _) = _place(edge.upstream), _place(edge.downstream)
        if self._goes(edge.downstream):
            return False
        if is_first and loss.change == "renamed" and end in self._proposal.followers:
            return False
        if (edge_id := identity.edge_id(start, end)) not in self._proposal.uses:
            return True
        use = self._proposal.uses[edge_id]
        return use is not None and (not path or use.reads(path))


def _place(asset: Asset) -> tuple[str, tuple[str, ...]]:
    return asset.id.partition("#")[0], tuple(identity.path_of(identity.SCHEME + asset.id))
