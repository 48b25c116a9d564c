"""The pass `check_policies`: validates just the focus nodes that a batch can affect."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from kg.errors import LimitError
from kg.findings import ShaclResult
from kg.governance import policies, violations
from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.governance.core_constraints import Rule
from kg.governance.policies import Policy
from kg.governance.report import query_results
from kg.governance.violations import ValidationResult
from kg.graph.steps import Step
from kg.model import kept, terms
from kg.model.entailment import Chain, PropertyStep, inverse
from kg.model.entities import Change
from kg.model.labels import labelled
from kg.model.terms import TYPE, Nodes, Term
from kg.runtime.store import Store
from kg.shacl.graphs import SH
from kg.shacl.reads import ANY, Reads
from kg.shacl.shapes import Breach, Constraint, ShapeResult
from kg.write.batch import Batch
from kg.write.draft import Draft
from kg.write.expansion import Neighbourhood


def check_policies(batch: Batch) -> None:
    if batch.checks_policies:
        batch.results += new_results(batch.store, batch.graph, batch.merger.changes())


def new_results(
    store: Store, graph: Neighbourhood, changes: Sequence[Change]
) -> list[ValidationResult]:
    """The violations and warnings that these changes would add. Call it under the write lock."""
    active = _enforced(store)
    return _validate(store, active, graph, changes) if active else []


def new_results_of(
    store: Store, chosen: Sequence[Policy], changes: Sequence[Change]
) -> list[ValidationResult]:
    """As `new_results`, for these policies, and for changes that no draft has made."""
    return _validate(store, tuple(chosen), Neighbourhood(Draft(store.ledger)), changes)


def has_policies(store: Store) -> bool:
    return bool(_enforced(store))


def _enforced(store: Store) -> tuple[Policy, ...]:
    return tuple(each for each in policies.in_force(store.ledger) if each.mode != "audit")


class TripleChange(NamedTuple):
    """The triples that one entity gains and loses."""

    id: str
    added: Nodes
    removed: Nodes
    is_whole: bool
    """Whether it enters or leaves the graph."""


def _triple_changes(
    earlier: CatalogGraph, graph: CatalogGraph, changes: Sequence[Change]
) -> Iterator[TripleChange]:
    for change in changes:
        before, after = change.before, graph.entity(change.after.id)
        old = labelled(before) if before and not before.deleted else {}
        new = graph.triples(after) if after else {}
        added, removed = _without(new, old), _without(old, new)
        if kept.are_in(change.after) or (before and kept.are_in(before)):
            added, removed = _unshared(added, earlier), _unshared(removed, graph)
        yield TripleChange(change.after.id, added, removed, not (old and new))


def _unshared(nodes: Nodes, graph: CatalogGraph) -> Nodes:
    """Leaves out the triples about outside things that another entity keeps in this graph."""
    return _without(nodes, {node: graph.outside(node) for node in filter(kept.is_foreign, nodes)})


def _without(nodes: Nodes, others: Nodes) -> Nodes:
    if not others:
        return nodes
    found: Nodes = defaultdict(dict)
    for node, about in nodes.items():
        if about != (other := others.get(node, {})):
            for name, values in about.items():
                if values == other.get(name):
                    continue
                if rest := set(values).difference(other.get(name, ())):
                    found[node][name] = list(rest)
    return found


@dataclass(slots=True)
class AffectedNode:
    """A node that is to be validated again, if it is a target."""

    causes: dict[str, TripleChange] = field(default_factory=dict)
    constraints: list[Constraint] | None = field(default_factory=list)
    """The constraints to validate. `None` means all, since it may just have become a target."""


class _PathStep(NamedTuple):
    rule: Rule
    constraint: Constraint
    reads: Reads
    state: int
    is_inverse: bool
    can_fail_on_addition: bool


AffectedNodes = dict[Rule, dict[Term, AffectedNode]]


class RuleIndex:
    """Knows, for each property, which rules read it and which take their targets from it."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._steps: dict[Term, list[_PathStep]] = defaultdict(list)
        self._by_class: dict[Term, list[Rule]] = defaultdict(list)
        self._by_node: dict[Term, list[Rule]] = defaultdict(list)
        self._by_subject: dict[Term, list[Rule]] = defaultdict(list)
        self._by_object: dict[Term, list[Rule]] = defaultdict(list)
        self._by_link: dict[Term, list[tuple[Rule, PropertyStep, Chain]]] = defaultdict(list)
        """The later links of the chains that make a target, each with the way back to it."""
        for rule in rules:
            for chain in rule.targets.long_chains:
                for place, link in enumerate(chain[1:], start=1):
                    self._by_link[link.predicate].append((rule, link, inverse(chain[:place])))
            for index, targets in (
                (self._by_class, rule.targets.classes),
                (self._by_node, rule.targets.nodes),
                (self._by_subject, rule.targets.subjects_of),
                (self._by_object, rule.targets.objects_of),
            ):
                for target in targets:
                    index[target].append(rule)
            for constraint, reads in rule.parts:
                minds = rule.shape.can_fail_on_addition(constraint)
                for state, step in reads.moves:
                    reader = _PathStep(rule, constraint, reads, state, step.is_inverse, minds)
                    self._steps[step.predicate].append(reader)
        self._read_backwards = {p for p, r in self._steps.items() if any(e.is_inverse for e in r)}

    def affected(self, graph: CatalogGraph, changed: Sequence[TripleChange]) -> AffectedNodes:
        found: AffectedNodes = defaultdict(lambda: defaultdict(AffectedNode))
        whole = {each.id for each in changed if each.is_whole}
        starts: dict[tuple[int, Term], tuple[_PathStep, dict[str, TripleChange]]] = {}
        for each in changed:
            for rule, focus in self._new_targets(graph, each.added):
                found[rule][focus].causes[each.id] = each
                found[rule][focus].constraints = None
            for reader, node in self._starts(each):
                starts.setdefault((id(reader), node), (reader, {}))[1][each.id] = each
        for (_, node), (reader, causes) in starts.items():
            for focus in reader.reads.foci(
                graph, reader.state, node, lambda n: holder_id(n) in whole
            ):
                entry = found[reader.rule][focus]
                entry.causes |= causes
                if entry.constraints is not None and reader.constraint not in entry.constraints:
                    entry.constraints.append(reader.constraint)
        return found

    def _new_targets(self, graph: CatalogGraph, added: Nodes) -> Iterator[tuple[Rule, Term]]:
        for node, about in added.items():
            rules = [rule for each in about.get(TYPE, ()) for rule in self._by_class.get(each, ())]
            rules += self._by_node.get(node, ())
            for name in about.keys() & self._by_subject.keys():
                rules += self._by_subject[name]
            yield from ((rule, node) for rule in rules)
            for name in about.keys() & self._by_object.keys():
                yield from ((rule, v) for rule in self._by_object[name] for v in about[name])
            for name in about.keys() & self._by_link.keys():
                for rule, link, back in self._by_link[name]:
                    for start in about[name] if link.is_inverse else [node]:
                        yield from ((rule, focus) for focus in graph.follow(start, back))

    def _starts(self, difference: TripleChange) -> Iterator[tuple[_PathStep, Term]]:
        """Each step of a rule that would take a changed triple, with the node that it starts at."""
        for nodes, is_added in ((difference.added, True), (difference.removed, False)):
            for node, about in nodes.items():
                # A node that comes or goes is a new target, or is reached by other changes.
                is_covered = difference.is_whole and holder_id(node) == difference.id
                is_covered = is_covered and node not in self._by_node
                for name in about.keys() & self._read_backwards if is_covered else about:
                    for reader in (*self._steps.get(name, ()), *self._steps.get(ANY, ())):
                        if reader.can_fail_on_addition or not is_added:
                            ends = about[name] if reader.is_inverse else [node] * (not is_covered)
                            yield from ((reader, end) for end in ends)


_Found = Iterator[tuple[ShapeResult, Sequence[TripleChange]]]
"""New results, each with the changes that could have led to it."""


@lru_cache(16)
def _index_of(active: tuple[Policy, ...]) -> RuleIndex:
    return RuleIndex(rule for policy in active for rule in policy.rules)


def _validate(
    store: Store, active: tuple[Policy, ...], drafted: Neighbourhood, changes: Sequence[Change]
) -> list[ValidationResult]:
    after, before = CatalogGraph(store.ledger, changes, drafted.triples), CatalogGraph(store.ledger)
    changed = list(_triple_changes(before, after, changes))
    affected = _index_of(active).affected(after, changed)
    subjects = {change.after.id: change for change in changes}
    results = []
    for policy in active:
        found = [
            each
            for rule in policy.rules
            if rule in affected
            for each in _by_rule(rule, affected[rule], before, after)
        ]
        for result, possible in [*found, *_by_queries(store, policy, changed)]:
            causes = _likeliest(result.breach, possible)
            entity = after.entity(holder_id(result.breach.focus)) or subjects[causes[0]].after
            refuses = result.is_violation and policy.mode == "enforce"
            result = replace(
                violations.completed(result, policy.heading, after), is_violation=refuses
            )
            result = replace(result, rdf=result.rdf or _as_rdf(result))
            results.append(ValidationResult(entity, result, policy.name, tuple(causes)))
    return results


def _by_rule(
    rule: Rule, affected: dict[Term, AffectedNode], before: CatalogGraph, after: CatalogGraph
) -> _Found:
    foci = {
        focus: entry.constraints
        for focus, entry in affected.items()
        if (entry.constraints is None and not rule.targets.long_chains)
        or rule.targets.has(after, focus)
    }
    for focus, breach in rule.new_breaches(before, after, foci):
        yield (
            violations.result_of(breach, rule.shapes, after.model),
            [*affected[focus].causes.values()],
        )


def _by_queries(store: Store, policy: Policy, changed: Sequence[TripleChange]) -> _Found:
    if not policy.queries:
        return
    watched = policy.watched_by_queries()

    def is_watched(change: TripleChange) -> bool:
        nodes = [*change.added.values(), *change.removed.values()]
        return any(watched is None or not watched.isdisjoint(about) for about in nodes)

    relevant = [*filter(is_watched, changed)]
    if not relevant:
        return
    added = "".join(line for each in changed for line in terms.lines(each.added))
    removed = "".join(line for each in changed for line in terms.lines(each.removed))
    try:
        results = query_results(store, policy, [Step(0, added, removed)])
        earlier = query_results(store, policy, []) if results else []
    except LimitError as error:
        if policy.mode == "enforce":
            raise
        breach = Breach("_:limit", "sparql", f"<urn:uuid:{relevant[0].id}>", None)
        yield ShapeResult(breach, None, str(error).partition(": ")[2], False), relevant[:1]
        return
    # Results that name no value differ only in their message, or just in how many there are.
    more = Counter((r.breach, r.path) for r in results) - Counter(
        (r.breach, r.path) for r in earlier
    )
    said = Counter((r.breach, r.path, r.message) for r in earlier)
    for result in results:
        said[key := (result.breach, result.path, result.message)] -= 1
        if said[key] < 0 and key[:2] in more:
            yield result, relevant


def _likeliest(breach: Breach, causes: Sequence[TripleChange]) -> list[str]:
    """Narrows the possible causes of a result to those that mention its value or its focus."""

    def mentions(difference: TripleChange, entity_id: str) -> bool:
        abouts = [*difference.added.values(), *difference.removed.values()]
        values = (value for about in abouts for held in about.values() for value in held)
        return difference.id == entity_id or entity_id in map(holder_id, values)

    for entity_id in filter(None, (holder_id(n) for n in (breach.value, breach.focus) if n)):
        if len(causes) > 1:
            causes = [each for each in causes if mentions(each, entity_id)] or causes
    return [each.id for each in causes]


def _as_rdf(result: ShapeResult) -> ShaclResult:
    breach, node = result.breach, f"_:result{hash((result.breach, result.message)) % 2**64:x}"
    name = (
        "SPARQL"
        if breach.component == "sparql"
        else breach.component[0].upper() + breach.component[1:]
    )
    about = {
        "focusNode": breach.focus,
        "value": breach.value,
        "resultPath": result.path and f"<{result.path}>",
        "resultMessage": terms.text(result.message),
        "resultSeverity": f"{SH}{'Violation' if result.is_violation else 'Warning'}>",
        "sourceShape": breach.source,
        "sourceConstraintComponent": f"{SH}{name}ConstraintComponent>",
    }
    triples = {f"{SH}{key}>": [value] for key, value in about.items() if value}
    typed = triples | {terms.TYPE: [f"{SH}ValidationResult>"]}
    return ShaclResult(node, "".join(terms.lines({node: typed})))
