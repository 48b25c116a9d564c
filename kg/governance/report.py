"""Validates the whole catalog against policies, some hundred entities at a time."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from kg.errors import LimitError, UsageError
from kg.findings import Finding
from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.governance.core_constraints import Rule
from kg.governance.policies import Policy, in_force
from kg.governance.results import PolicyReport, Score
from kg.governance.violations import ValidationResult, completed, result_of
from kg.graph.steps import Step
from kg.model.entities import Entity, inherited, referenced
from kg.model.terms import Term
from kg.progress import tracked
from kg.runtime.store import Store
from kg.shacl.shapes import ShapeResult

_AT_A_TIME = 500


def report(store: Store, policies: Sequence[Policy], limit: int | None) -> PolicyReport:
    """Lists at most `limit` results of each policy, and counts them all."""
    ledger = store.ledger
    by_queries = {p: query_results(store, p) for p in policies if p.queries}
    types = {name for p in policies for targets in p.targets.values() for name in targets.types}
    with ledger.snapshot():
        builder = _ReportBuilder(store, policies, by_queries, limit)
        entities = tracked(ledger.live_entities(types), store.progress, "Checking")
        while some := list(itertools.islice(entities, _AT_A_TIME)):
            builder.take(some)
        return builder.finish()


def on_entity(store: Store, entity: Entity, *, with_queries: bool) -> PolicyReport:
    """The results about one entity. Queries read the whole graph, so they can be skipped."""
    ledger = store.ledger
    about = [each for each in in_force(ledger) if each.is_about(entity.type.name)]
    by_queries = {
        each: [
            r
            for r in _results_at(store, each, ledger.high_water_mark.sequence)
            if holder_id(r.breach.focus) == entity.id
        ]
        for each in about
        if with_queries and each.queries
    }
    with ledger.snapshot():
        builder = _ReportBuilder(store, about, by_queries, None)
        builder.take([entity])
        return builder.so_far()


@lru_cache(16)
def _results_at(store: Store, policy: Policy, sequence: int) -> list[ShapeResult]:
    """A policy's query results. `sequence` is only the cache's key."""
    return query_results(store, policy)


def query_results(
    store: Store, policy: Policy, pending: Sequence[Step] | None = None
) -> list[ShapeResult]:
    """Runs a policy's SPARQL constraints. Results about the ontology are left out.

    With `pending`, the graph has this thread's uncommitted changes, and then those steps.
    """
    is_altered = pending is not None or policy.updates
    altered = store.sandbox.checkpoints.altered
    graph = altered(pending or (), policy.updates) if is_altered else store.sandbox.present()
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


class _ReportBuilder:
    def __init__(
        self,
        store: Store,
        policies: Sequence[Policy],
        by_queries: dict[Policy, list[ShapeResult]],
        limit: int | None,
    ) -> None:
        self._ledger, self._graph = store.ledger, CatalogGraph(store.ledger)
        self._policies, self._limit = policies, limit
        self._by_queries: dict[tuple[Policy, str | None], list[ShapeResult]] = defaultdict(list)
        for policy, results in by_queries.items():
            for result in dict.fromkeys(results):
                self._by_queries[policy, holder_id(result.breach.focus)].append(result)
        self._seen: set[tuple[Rule, Term]] = set()
        """The focus nodes that belong to no one entity."""
        self._findings: dict[bool, list[Finding]] = {True: [], False: []}
        self._results: Counter[Policy] = Counter()
        self._checked: Counter[tuple[str, str | None]] = Counter()
        self._failing: Counter[tuple[str, str | None]] = Counter()

    def take(self, entities: list[Entity]) -> None:
        self._graph.forget()
        fails: dict[str, bool] = {}
        for policy in self._policies:
            checked, failing = self._validate(policy, entities)
            self._count("policy", [policy.name], len(checked), len(failing))
            fails |= {i: fails.get(i, False) or i in failing for i in checked}
        for entity in (each for each in entities if each.id in fails):
            owners = self._nearest(entity, "owners")
            self._count("team", self._teams(owners), 1, fails[entity.id])
            domains = [each.full_name for each in self._nearest(entity, "domains")]
            self._count("domain", domains, 1, fails[entity.id])

    def _validate(self, policy: Policy, entities: list[Entity]) -> tuple[set[str], set[str]]:
        foci = {
            shape: {
                focus: entity
                for entity in entities
                if entity.type.name in targets.types
                for focus in targets.within(self._graph, entity)
            }
            for shape, targets in policy.targets.items()
        }
        found = [
            (e, result) for e in entities for result in self._by_queries.pop((policy, e.id), ())
        ]
        for rule in policy.rules:
            holders = foci[rule.shape.node]
            found += [(holders[focus], result) for focus, result in self._broken(rule, holders)]
        for entity, result in found:
            self._note(policy, entity, result)
        failing = {entity.id for entity, result in found if result.is_violation}
        return failing.union(e.id for each in foci.values() for e in each.values()), failing

    def _broken(self, rule: Rule, foci: Iterable[Term]) -> Iterator[tuple[Term, ShapeResult]]:
        fresh = [focus for focus in foci if (rule, focus) not in self._seen]
        self._seen.update((rule, f) for f in fresh if f in rule.targets.nodes or not holder_id(f))
        for focus, breaches in rule.breaches(self._graph, dict.fromkeys(fresh)).items():
            for breach in breaches:
                yield focus, result_of(breach, rule.shapes, self._graph.model)

    def _note(self, policy: Policy, entity: Entity | None, result: ShapeResult) -> None:
        self._results[policy] += 1
        if self._limit is None or self._results[policy] <= self._limit:
            result = completed(result, policy.heading, self._graph)
            entity = self._graph.entity(holder_id(result.breach.focus)) or entity
            finding = Finding(result.message, policy=policy.name)
            if entity:
                finding = ValidationResult(entity, result, policy.name).finding(self._ledger)
            self._findings[result.is_violation].append(finding)

    def _count(self, kind: str, names: Sequence[str], checked: int, failing: int) -> None:
        for name in names or [None]:  # type: ignore[list-item]
            self._checked[kind, name] += checked
            self._failing[kind, name] += failing

    def _nearest(self, entity: Entity, field: str) -> list[Entity]:
        return [found for found, _ in inherited(entity, field, self._graph.entity)]

    def _teams(self, owners: list[Entity]) -> list[str]:
        """A user stands for their teams."""
        teams = (
            [o] if o.type.name == "team" else referenced(o, "teams", self._graph.entity)
            for o in owners
        )
        return sorted({team.full_name for each in teams for team in each})

    def finish(self) -> PolicyReport:
        """Adds the results about nodes that are in no live entity, and returns the report."""
        left = [
            (policy, result) for (policy, _), each in self._by_queries.items() for result in each
        ]
        for policy in self._policies:
            named = ((rule, rule.targets.nodes) for rule in policy.rules)
            left += [(policy, r) for rule, nodes in named for _, r in self._broken(rule, nodes)]
            failing = len({r.breach.focus for p, r in left if p is policy and r.is_violation})
            self._count("policy", [policy.name], failing, failing)
        for policy, result in left:
            self._note(policy, None, result)
        return self.so_far()

    def so_far(self) -> PolicyReport:
        violations, warnings = self._findings[True], self._findings[False]
        omitted = self._results.total() - len(violations) - len(warnings)
        policies, teams, domains = map(self._scores, ("policy", "team", "domain"))
        return PolicyReport(violations, warnings, omitted, policies, teams, domains)

    def _scores(self, wanted: str) -> list[Score]:
        found = [
            Score(name, checked, self._failing[kind, name])
            for (kind, name), checked in self._checked.items()
            if kind == wanted
        ]
        return sorted(found, key=lambda each: (each.name is None, each.name))
