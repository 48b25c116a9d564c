"""A fast test that nodes certainly conform to a set of shapes, so that pySHACL need not run."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache

from pyoxigraph import Quad

from kg.model import terms
from kg.model.terms import TYPE, Description, Nodes, Term
from kg.shacl.graphs import TARGETS, DataGraph, ShapesGraph, UndecidedError
from kg.shacl.reads import Reads
from kg.shacl.shapes import Compiler, Shape

_EXTENSIONS = {terms.iri(name) for name in ("sh:target", "sh:parameter", "rdfs:subClassOf")}
"""Shapes that use any of these can have targets or constraints that the compiler does not see."""


class CompiledShapes:
    def __init__(self, triples: Iterable[Quad]) -> None:
        shapes = ShapesGraph(triples)
        compiler = Compiler(shapes)
        by_kind: dict[str, dict[Term, list[Shape]]] = {kind: defaultdict(list) for kind in TARGETS}
        for node in shapes.targeted():
            for kind, targets in shapes.targets(node).items():
                for target in targets:
                    by_kind[kind][target].append(compiler.shape(node))
        self._by_class, self._by_node, self._by_subject, self._by_object = by_kind.values()
        self._is_plain = not any(about.keys() & _EXTENSIONS for about in shapes.nodes.values())
        self._called_for = lru_cache(4096)(self._select)
        self._reads = cache(lambda node: Reads(shapes, node))

    @property
    def target_nodes(self) -> Iterable[Term]:
        return self._by_node.keys()

    def passes(self, graph: DataGraph, nodes: Mapping[Term, Description]) -> bool:
        """Whether these nodes certainly give no result, not even a warning.

        Each node has to list its superclasses among its types.
        """
        try:
            for shape, node in self._cases(nodes):
                if not shape.holds(graph, node):
                    return False
        except UndecidedError:
            return False
        return self._is_plain

    def context(self, graph: DataGraph, nodes: Mapping[Term, Description]) -> Iterator[Nodes]:
        """The triples that the shapes read when they validate these nodes."""
        return (self._reads(shape.node).triples(graph, node) for shape, node in self._cases(nodes))

    def _cases(self, nodes: Mapping[Term, Description]) -> Iterator[tuple[Shape, Term]]:
        for node, description in nodes.items():
            for shape in self._called_for(*description, None, *description.get(TYPE, ())):
                yield shape, node
            if self._by_node or self._by_object:
                yield from ((shape, node) for shape in self._by_node.get(node, ()))
                for name in description.keys() & self._by_object.keys():
                    yield from ((s, v) for s in self._by_object[name] for v in description[name])

    def _select(self, *key: Term | None) -> list[Shape]:
        """The shapes that apply to a node.

        The key is its properties, `None`, and then its types.
        """
        properties, types = key[: key.index(None)], key[key.index(None) + 1 :]
        shapes = [s for name in properties for s in self._by_subject.get(str(name), ())]
        shapes += [s for kind in types for s in self._by_class.get(str(kind), ())]
        return [shape for shape in shapes if shape.only_with in (None, *properties)]
