"""Validates the whole catalog against policies, some hundred entities at a time."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from kg.errors import LimitError, UsageError
from kg.findings import Finding
from kg.governance.catalog_graph import CatalogGraph, holder_id
from kg.governance.core_constraints import Rule
from kg.governance.policies import Policy, in_force
from kg.governance.results import PolicyReport, Score
from kg.governance.violations import ValidationResult, completed, result_of
from kg.graph.steps import Step
from kg.model.entities import Entity
from kg.model.groups import GroupFilter, GroupKind, Groups, groups_of
from kg.model.terms import Term
from kg.progress import tracked
from kg.runtime.store import Store
from kg.shacl.shapes import ShapeResult

_AT_A_TIME = 500

_Key = tuple[str | None, Groups | None]
"""A policy's name, or `None` for all together. Then the groups, or `None` if there is no entity."""


@dataclass
class PolicyResults:
    """What policies find, by team and domain, so that a filter needs no new validation."""

    policies: list[str]
    limit: int | None
    names: dict[str, str] = field(default_factory=dict)
    """The full names of the teams and domains, by id."""
    checked: Counter[_Key] = field(default_factory=Counter)
    failing: Counter[_Key] = field(default_factory=Counter)
    results: Counter[_Key] = field(default_factory=Counter)
    findings: list[tuple[str, Groups | None, bool, Finding]] = field(default_factory=list)
    """Up to `limit` for each policy and groups, each with whether it is a violation."""

    @property
    def entities(self) -> int:
        return sum(count for (policy, _), count in self.checked.items() if policy is None)

    def count(self, policy: str | None, groups: Groups | None, checked: int, failing: int) -> None:
        self.checked[policy, groups] += checked
        self.failing[policy, groups] += failing

    def report(self, wanted: GroupFilter) -> PolicyReport:
        def admits(groups: Groups | None) -> bool:
            return wanted.admits(groups) if groups else not wanted.chosen

        listed: dict[bool, list[Finding]] = {True: [], False: []}
        seen: Counter[str] = Counter()
        for policy, groups, is_violation, finding in self.findings:
            if admits(groups) and seen[policy] != self.limit:
                seen[policy] += 1
                listed[is_violation].append(finding)
        results = sum(count for (_, groups), count in self.results.items() if admits(groups))
        keys = [key for key in self.checked if admits(key[1])]
        return PolicyReport(
            violations=listed[True],
            warnings=listed[False],
            omitted=results - seen.total(),
            policies=self._scores({p: [k for k in keys if k[0] == p] for p in self.policies}),
            teams=self._by_group("team", keys),
            domains=self._by_group("domain", keys),
        )

    def _by_group(self, kind: GroupKind, keys: list[_Key]) -> list[Score]:
        members: dict[str | None, list[_Key]] = defaultdict(list)
        for policy, groups in keys:
            for group_id in groups.of_kind(kind) if groups and policy is None else ():
                members[group_id and self.names[group_id]].append((policy, groups))
        return self._scores(members)

    def _scores(self, members: dict[str | None, list[_Key]]) -> list[Score]:
        found = [
            Score(name, sum(self.checked[k] for k in keys), sum(self.failing[k] for k in keys))
            for name, keys in members.items()
        ]
        return sorted(found, key=lambda each: (each.name is None, each.name))


def report(store: Store, policies: Sequence[Policy], limit: int | None) -> PolicyReport:
    """Lists at most `limit` results of each policy, and counts them all."""
    return survey(store, policies, limit).report(GroupFilter())


def survey(store: Store, policies: Sequence[Policy], limit: int | None) -> PolicyResults:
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
        return builder.survey.report(GroupFilter())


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
        self._policies = policies
        self._by_queries: dict[tuple[Policy, str | None], list[ShapeResult]] = defaultdict(list)
        for policy, results in by_queries.items():
            for result in dict.fromkeys(results):
                self._by_queries[policy, holder_id(result.breach.focus)].append(result)
        self._seen: set[tuple[Rule, Term]] = set()
        """The focus nodes that belong to no one entity."""
        self._groups: dict[str, Groups] = {}
        self.survey = PolicyResults([each.name for each in policies], limit)

    def take(self, entities: list[Entity]) -> None:
        self._graph.forget()
        self._groups = {each.id: self._groups_of(each) for each in entities}
        fails: dict[str, bool] = {}
        for policy in self._policies:
            checked, failing = self._validate(policy, entities)
            for each in checked:
                self.survey.count(policy.name, self._groups[each], 1, each in failing)
                fails[each] = fails.get(each, False) or each in failing
        for each, has_failed in fails.items():
            self.survey.count(None, self._groups[each], 1, has_failed)

    def _groups_of(self, entity: Entity) -> Groups:
        groups, known = groups_of(entity, self._graph.entity), self.survey.names
        for group_id in (*groups.domain, *groups.team):
            if group_id not in known and (group := self._graph.entity(group_id)):
                known[group_id] = group.full_name
        return groups._replace(service=())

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
        groups, survey = self._groups[entity.id] if entity else None, self.survey
        survey.results[policy.name, groups] += 1
        if survey.limit is None or survey.results[policy.name, groups] <= survey.limit:
            result = completed(result, policy.heading, self._graph)
            entity = self._graph.entity(holder_id(result.breach.focus)) or entity
            finding = Finding(result.message, policy=policy.name)
            if entity:
                finding = ValidationResult(entity, result, policy.name).finding(self._ledger)
            survey.findings.append((policy.name, groups, result.is_violation, finding))

    def finish(self) -> PolicyResults:
        """Adds the results about nodes that are in no live entity."""
        left = [
            (policy, result) for (policy, _), each in self._by_queries.items() for result in each
        ]
        for policy in self._policies:
            named = ((rule, rule.targets.nodes) for rule in policy.rules)
            left += [(policy, r) for rule, nodes in named for _, r in self._broken(rule, nodes)]
            failing = len({r.breach.focus for p, r in left if p is policy and r.is_violation})
            self.survey.count(policy.name, None, failing, failing)
        for policy, result in left:
            self._note(policy, None, result)
        return self.survey
