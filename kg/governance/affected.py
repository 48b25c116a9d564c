"""From the triples that a write changes to the focus nodes that have to be judged again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.governance.rules import Rule
from kg.model.entities import Change
from kg.model.expansion import describe
from kg.model.terms import TYPE, Nodes, Term
from kg.shacl.reads import ANY, Reads
from kg.shacl.shapes import Constraint


class Difference(NamedTuple):
    """The triples that one entity gains and loses."""

    id: str
    added: Nodes
    removed: Nodes
    is_whole: bool
    """Whether it enters or leaves the graph."""


def differences(graph: CatalogGraph, changes: Sequence[Change]) -> Iterator[Difference]:
    for change in changes:
        before, after = change.before, graph.entity(change.after.id)
        old = describe(before) if before and not before.deleted else {}
        new = graph.triples(after) if after else {}
        yield Difference(change.after.id, _less(new, old), _less(old, new), not (old and new))


def _less(nodes: Nodes, others: Nodes) -> Nodes:
    if not others:
        return nodes
    found: Nodes = defaultdict(dict)
    for node, about in nodes.items():
        if about != (other := others.get(node, {})):
            for name, values in about.items():
                if values != other.get(name) and (
                    rest := set(values).difference(other.get(name, ()))
                ):
                    found[node][name] = list(rest)
    return found


@dataclass(slots=True)
class Suspect:
    """A node that is to be judged again, if it is a target."""

    causes: dict[str, Difference] = field(default_factory=dict)
    constraints: list[Constraint] | None = field(default_factory=list)
    """`None` if it may just have become a target, so that all count."""


class _Reader(NamedTuple):
    rule: Rule
    constraint: Constraint
    reads: Reads
    state: int
    is_inverse: bool
    minds_additions: bool


Suspects = dict[Rule, dict[Term, Suspect]]


class Lookout:
    """Knows, for each property, which rules read it and which take their targets from it."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._readers: dict[Term, list[_Reader]] = defaultdict(list)
        self._by_class: dict[Term, list[Rule]] = defaultdict(list)
        self._by_node: dict[Term, list[Rule]] = defaultdict(list)
        self._by_subject: dict[Term, list[Rule]] = defaultdict(list)
        self._by_object: dict[Term, list[Rule]] = defaultdict(list)
        for rule in rules:
            for index, targets in (
                (self._by_class, rule.targets.classes),
                (self._by_node, rule.targets.nodes),
                (self._by_subject, rule.targets.subjects_of),
                (self._by_object, rule.targets.objects_of),
            ):
                for target in targets:
                    index[target].append(rule)
            for constraint, reads in rule.parts:
                minds = rule.shape.minds_additions(constraint)
                for state, step in reads.moves:
                    reader = _Reader(rule, constraint, reads, state, step.is_inverse, minds)
                    self._readers[step.predicate].append(reader)
        self._read_backwards = {p for p, r in self._readers.items() if any(e.is_inverse for e in r)}

    def suspects(self, graph: CatalogGraph, changed: Sequence[Difference]) -> Suspects:
        found: Suspects = defaultdict(lambda: defaultdict(Suspect))
        whole = {each.id for each in changed if each.is_whole}
        starts: dict[tuple[int, Term], tuple[_Reader, dict[str, Difference]]] = {}
        for each in changed:
            for rule, focus in self._new_targets(each.added):
                found[rule][focus].causes[each.id] = each
                found[rule][focus].constraints = None
            for reader, node in self._starts(each):
                starts.setdefault((id(reader), node), (reader, {}))[1][each.id] = each
        for (_, node), (reader, causes) in starts.items():
            for focus in reader.reads.foci(
                graph, reader.state, node, lambda n: holder_id(n) in whole
            ):
                suspect = found[reader.rule][focus]
                suspect.causes |= causes
                if suspect.constraints is not None and reader.constraint not in suspect.constraints:
                    suspect.constraints.append(reader.constraint)
        return found

    def _new_targets(self, added: Nodes) -> Iterator[tuple[Rule, Term]]:
        for node, about in added.items():
            rules = [rule for each in about.get(TYPE, ()) for rule in self._by_class.get(each, ())]
            rules += self._by_node.get(node, ())
            for name in about.keys() & self._by_subject.keys():
                rules += self._by_subject[name]
            yield from ((rule, node) for rule in rules)
            for name in about.keys() & self._by_object.keys():
                yield from ((rule, v) for rule in self._by_object[name] for v in about[name])

    def _starts(self, difference: Difference) -> Iterator[tuple[_Reader, Term]]:
        """Each step of a rule that would take a changed triple, with the node that it starts at."""
        for nodes, is_added in ((difference.added, True), (difference.removed, False)):
            for node, about in nodes.items():
                # A node that comes or goes is a new target, or is reached by other changes.
                is_covered = difference.is_whole and holder_id(node) == difference.id
                is_covered = is_covered and node not in self._by_node
                for name in about.keys() & self._read_backwards if is_covered else about:
                    for reader in (*self._readers.get(name, ()), *self._readers.get(ANY, ())):
                        if reader.minds_additions or not is_added:
                            ends = about[name] if reader.is_inverse else [node] * (not is_covered)
                            yield from ((reader, end) for end in ends)
