"""Holds a write against the policies, before the ledger takes it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from kg.errors import LimitError, UsageError
from kg.findings import ShaclResult
from kg.governance import policies, violations
from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.governance.policies import Policy
from kg.governance.rules import Rule
from kg.graph.steps import Step
from kg.model import terms
from kg.model.entities import Change
from kg.model.expansion import describe
from kg.model.terms import TYPE, Nodes, Term
from kg.runtime.store import Store
from kg.shacl.graphs import SH
from kg.shacl.reads import ANY, Reads
from kg.shacl.shapes import Breach, Constraint, ShapeResult
from kg.write.expansion import Neighbourhood
from kg.write.shapes import ValidationResult, Watch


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


_Found = Iterator[tuple[ShapeResult, Sequence[Difference]]]
"""New results, each with the changes that could have led to it."""


def watch(store: Store) -> Watch | None:
    """Ask for it while holding the ledger's turn, so that no policy can come in between."""
    active = tuple(each for each in policies.in_force(store.ledger) if each.mode != "audit")
    return partial(_objections, store, active) if active else None


@lru_cache(16)
def _lookout(active: tuple[Policy, ...]) -> Lookout:
    return Lookout(rule for policy in active for rule in policy.rules)


def _objections(
    store: Store, active: tuple[Policy, ...], drafted: Neighbourhood, changes: Sequence[Change]
) -> list[ValidationResult]:
    after, before = CatalogGraph(store.ledger, changes, drafted.triples), CatalogGraph(store.ledger)
    changed = list(differences(after, changes))
    suspects, subjects = _lookout(active).suspects(after, changed), {c.after.id: c for c in changes}
    objections = []
    for policy in active:
        found = [
            each
            for rule in policy.rules
            if rule in suspects
            for each in _by_rule(rule, suspects[rule], before, after)
        ]
        for result, possible in [*found, *_by_queries(store, policy, changed)]:
            causes = _likeliest(result.breach, possible)
            entity = after.entity(holder_id(result.breach.focus)) or subjects[causes[0]].after
            refuses = result.is_violation and policy.mode == "enforce"
            result = replace(
                violations.completed(result, policy.heading, after), is_violation=refuses
            )
            result = replace(result, rdf=result.rdf or _as_rdf(result))
            objections.append(ValidationResult(entity, result, policy.name, tuple(causes)))
    return objections


def _by_rule(
    rule: Rule, suspects: dict[Term, Suspect], before: CatalogGraph, after: CatalogGraph
) -> _Found:
    foci = {
        focus: suspect.constraints
        for focus, suspect in suspects.items()
        if suspect.constraints is None or rule.targets.has(after, focus)
    }
    for focus, breach in rule.new_breaches(before, after, foci):
        yield (
            violations.result_of(breach, rule.shapes, after.model),
            [*suspects[focus].causes.values()],
        )


def _by_queries(store: Store, policy: Policy, changed: Sequence[Difference]) -> _Found:
    if not policy.queries:
        return
    watched = policy.watched_by_queries()
    relevant = [
        each
        for each in changed
        for nodes in [[*each.added.values(), *each.removed.values()]]
        if any(watched is None or not watched.isdisjoint(about) for about in nodes)
    ]
    if not relevant:
        return
    added = "".join(line for each in changed for line in terms.lines(each.added))
    removed = "".join(line for each in changed for line in terms.lines(each.removed))
    checkpoints = store.sandbox.checkpoints
    try:
        results = query_results(store, policy, checkpoints.altered([Step(0, added, removed)]))
        earlier = query_results(store, policy, checkpoints.altered([])) if results else []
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


def _likeliest(breach: Breach, causes: Sequence[Difference]) -> list[str]:
    """Of the changes that could have led to a result, those that mention its value or focus."""

    def mentions(difference: Difference, entity_id: str) -> bool:
        abouts = [*difference.added.values(), *difference.removed.values()]
        values = (value for about in abouts for held in about.values() for value in held)
        return difference.id == entity_id or entity_id in map(holder_id, values)

    for entity_id in filter(None, (holder_id(n) for n in (breach.value, breach.focus) if n)):
        if len(causes) > 1:
            causes = [each for each in causes if mentions(each, entity_id)] or causes
    return [each.id for each in causes]


def query_results(
    store: Store, policy: Policy, graph: AbstractContextManager[Path]
) -> list[ShapeResult]:
    """The ontology is in that graph too, but a policy is not about it."""
    known = {str(quad.subject) for quad in store.ledger.model.ontology}
    try:
        with graph as path:
            worker = lambda job: store.sandbox.work(path, job, store.query_limits).content  # noqa: E731
            found = [result for query in policy.queries for result in query.results(worker)]
    except LimitError as error:
        cause = str(error).partition(" Narrow")[0]
        raise LimitError(
            f"The {policy.heading} could not be checked: {cause} Simplify it."
        ) from None
    except UsageError as error:
        raise UsageError(f"The {policy.heading} cannot be run: {error}") from None
    return sorted((r for r in found if r.breach.focus not in known), key=lambda r: r.message)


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
