"""Works out an asset's problems and those of all upstream, and which of them cause the others."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from operator import attrgetter
from typing import NamedTuple

from kg.graph.results import HealthReport, Owner, Problem, ProblemKind, RunStatus
from kg.model import names
from kg.model.captions import caption
from kg.model.contracts import FLAG, binds
from kg.model.entities import Entity, inherited, referenced
from kg.model.names import counted
from kg.model.quality import FAILING, STATUS, column_path
from kg.model.runs import Execution, last_run
from kg.model.service_levels import ServiceLevel, duration, service_levels
from kg.model.times import iso
from kg.operations.runs import error_of
from kg.operations.upstream import UpstreamFacts, UpstreamGraph, UpstreamNode, in_order
from kg.operations.view import View

_HOUR = 3_600_000
_ORDER = attrgetter("order")
_OF_RUNS: dict[str, tuple[ProblemKind, str]] = {
    "Failed": ("failedRun", "its last {} failed"),
    "Skipped": ("skippedRun", "its last {} was skipped"),
    "Empty": ("emptyBuild", "its last {} left out the rows, or took a sample"),
}
_STOPPING: tuple[ProblemKind, ...] = ("failedRun", "unfinishedRun", "skippedRun")
_CAUSES: dict[ProblemKind, tuple[ProblemKind, ...]] = {
    "skippedRun": (*_STOPPING, "failingTest"),
    "lateData": (*_STOPPING, "emptyBuild", "lateSource", "lateData"),
    "lateSource": _STOPPING,
    "emptyBuild": ("emptyBuild",),
}
"""For each kind of problem, the kinds upstream that explain it."""
_HOLDING_NO_DATA = ("dashboard", "chart", "dashboardDataModel", "metric")


class _Age(NamedTuple):
    """When data last came, and until when it is known that no more did."""

    time: int
    known_until: int


class _Found(NamedTuple):
    level: int
    """How many problems lie upstream of it, in the longest row of them."""
    problem: Problem

    @property
    def order(self) -> tuple[bool, int, int, str, str]:
        problem = self.problem
        is_consequence, name = problem.caused_by is not None, problem.asset.full_name
        return is_consequence, self.level, problem.time or 0, name, problem.sentence


class Diagnosis:
    def __init__(
        self, view: View, root: Entity, facts: UpstreamFacts, time: int, *, for_page: bool = False
    ) -> None:
        """With `for_page`, the gaps have display names in place of full names."""
        self._view, self._root, self._time, self._for_page = view, root, time, for_page
        self._upstream = UpstreamGraph(view, root, facts)
        self._assets = self._upstream.assets
        self._lookup = cache(view.entity)
        self._gaps: list[str] = []
        self.valid_until = sys.maxsize
        """The first deadline ahead. Until then, only a write can change the answer."""

    def health(self) -> HealthReport:
        upstream, root = self._upstream, self._assets[self._root.id]
        problems, known, gaps = self._problems(), self._known(), self._gaps
        is_healthy = root.asset.id in known and not gaps
        told = {root.asset.id, *(each.asset.id for each in problems)}
        if silent := self._assets.keys() - known - told - upstream.only_makers:
            ids = sorted(silent, key=lambda each: self._assets[each].asset.full_name)
            listed = names.first_few([*map(self._name, ids[:3]), *ids[3:]], 3)
            gaps.append(f"Nothing is known of {counted(len(silent), 'asset')} upstream: {listed}.")
        last, age = upstream.last_run(root.asset.id), self._own_age(root.asset.id)
        return HealthReport(
            root.asset,
            "unhealthy" if problems else "healthy" if is_healthy else "unknown",
            problems,
            gaps,
            RunStatus.of(last) if last else None,
            root.built,
            age and age.time,
        )

    def _has_passed(self, deadline: int) -> bool:
        """Every comparison with the clock goes through this, so that `valid_until` is right."""
        if self._time <= deadline:
            self.valid_until = min(self.valid_until, deadline)
        return self._time > deadline

    def _problems(self) -> list[Problem]:
        """Each node passes down its depth in problems, and the first problem of each kind."""
        found: list[_Found] = []
        levels: dict[UpstreamNode, int] = {}
        firsts: dict[UpstreamNode, dict[ProblemKind, _Found]] = {}
        for node, inputs in self._upstream.affected_in_order().items():
            level = max((levels.get(each, 0) for each in inputs), default=0)
            above = [first for each in inputs for first in firsts.get(each, {}).values()]
            own = [*self._of_node(node)]
            for problem in own:
                # A failing test may only have warned, so a failed run is the better explanation.
                cause = min(
                    (each for each in above if _explains(each, problem)),
                    key=lambda each: (each.problem.kind == "failingTest", each.order),
                    default=None,
                )
                caused_by = cause and (cause.problem.caused_by or cause.problem.asset)
                above.append(_Found(level, problem.replace(caused_by=caused_by)))
                found.append(above[-1])
            levels[node] = level + bool(own)
            firsts[node] = {f.problem.kind: f for f in sorted(above, key=_ORDER, reverse=True)}
        return [each.problem for each in sorted(found, key=_ORDER)]

    def _of_node(self, node: UpstreamNode) -> Iterator[Problem]:
        if self._assets[node.id].is_suspect:
            yield from self._of_runs(node)
            yield from () if node.task else self._of_asset(node.id)

    def _of_runs(self, node: UpstreamNode) -> Iterator[Problem]:
        runs = self._upstream.runs_of(node)
        noun = "run" if self._assets[node.id].asset.type == "pipeline" else "build"
        ended = last_run(each for each in runs if each.has_ended)
        if ended and ended.status in _OF_RUNS:
            kind, message = _OF_RUNS[ended.status]
            yield self._problem(kind, node, message.format(noun), ended.time, ended)
        if runs and not runs[0].has_ended and self._has_passed(runs[0].time + _patience(runs)):
            message = f"its last {noun} started and never ended"
            yield self._problem("unfinishedRun", node, message, runs[0].start)

    def _of_asset(self, asset_id: str) -> Iterator[Problem]:
        yield from self._of_check(asset_id)
        yield from self._of_tests(asset_id)
        for contract in (c for c in self._assets[asset_id].contracts if binds(c.document)):
            for breach in contract.document.get(FLAG, ()):
                message = f"the contract {contract.full_name} is broken: {breach.rstrip('.')}"
                yield self._problem(
                    "brokenContract", UpstreamNode(asset_id), message, None, contract=contract
                )
            for level in dict.fromkeys(service_levels(contract.document)):
                yield from self._of_promise(asset_id, contract, level)

    def _of_check(self, asset_id: str) -> Iterator[Problem]:
        """A check speaks of its own time. Once its data is past the limit, it proves nothing."""
        facts = self._assets[asset_id]
        check, missed = facts.latest("freshness"), facts.latest("unchecked")
        if missed and (check is None or missed.time > check.time):
            self._gaps.append(
                f"{self._name(asset_id)} has no result in the freshness checks of "
                f"{iso(missed.time)}: its check could not be run, or was not selected."
            )
        if check is None:
            return
        age, limit, node = self._own_age(asset_id), check.allowed_age, UpstreamNode(asset_id)
        if check.loaded_at is None:
            message = "its freshness check could not be run"
            yield self._problem("failedCheck", node, message, check.time, check)
        elif check.status == "Failed" and age and age.time <= check.time:
            old = duration(check.time - check.loaded_at)
            seen = f"its newest data was {old} old" if check.loaded_at else "it had no data"
            bound = f", and the limit is {duration(limit)}" if limit else ""
            message = f"it is stale: at its last freshness check {seen}{bound}"
            yield self._problem("lateSource", node, message, check.time)
        elif age and limit and self._has_passed(age.time + limit):
            self._gaps.append(
                f"{self._name(asset_id)} may be late: its newest known data, of {iso(age.time)}, "
                f"has passed the limit of {duration(limit)} since it was checked."
            )

    def _of_tests(self, asset_id: str) -> Iterator[Problem]:
        cases = self._assets[asset_id].cases
        for case in (each for each in cases if each.document.get(STATUS) in FAILING):
            column = names.join(column_path(case))
            outcome = "fails" if case.document[STATUS] == "Failed" else "could not be run"
            place = f" on the column {column}" if column else ""
            message = f"the test {case.document['name']}{place} {outcome}"
            results = self._view.present.results.of(case.id, 1, end=self._view.time)
            time = results[0].timestamp if results else None
            yield self._problem("failingTest", UpstreamNode(asset_id), message, time)
        if count := sum(each.document.get(STATUS) in (None, "Queued") for each in cases):
            self._gaps.append(
                f"{self._name(asset_id)} has {counted(count, 'test')} that did not run on its "
                "latest build."
            )

    def _of_promise(
        self, asset_id: str, contract: Entity, level: ServiceLevel
    ) -> Iterator[Problem]:
        promise = f"The {level.name} that the contract {contract.full_name} promises"
        age = self._ages[level.name].get(asset_id)
        if level.limit is None:
            self._gaps.append(f"{promise} cannot be read. Give a number and a unit such as h or d.")
        elif age is None:
            self._gaps.append(f"{promise} is not checked, as no update of its asset is known.")
        elif self._has_passed(due := age.time + level.limit) and age.known_until > due:
            what = "newest data is of" if level.name == "latency" else "last update was at"
            message = (
                f"it is late: the contract {contract.full_name} promises a {level.name} of "
                f"{duration(level.limit)}, and its {what} {iso(age.time)}"
            )
            yield self._problem("lateData", UpstreamNode(asset_id), message, due, contract=contract)
        elif self._has_passed(due):
            self._gaps.append(f"{promise} was kept at {iso(age.known_until)}. Check it again.")

    def _own_age(self, asset_id: str) -> _Age | None:
        """Builds and updates are reported as they happen. A check sees only up to its own time."""
        facts = self._assets[asset_id]
        update, check = facts.latest("update"), facts.latest("freshness")
        written = max(facts.built or 0, update.time if update else 0)
        if check and check.loaded_at is not None and check.time >= written:
            return _Age(check.loaded_at, check.time)
        return _Age(written, self._time) if written else None

    @cached_property
    def _inputs_first(self) -> dict[str, list[str]]:
        found = in_order(self._root.id, lambda each: sorted(self._upstream.inputs(each)))
        return {each: [] for each in self._assets.keys() - found.keys()} | found

    @cached_property
    def _ages(self) -> dict[str, dict[str, _Age]]:
        """By service level and asset. Data is no newer than the newest that it is made from."""
        ages: dict[str, dict[str, _Age]] = defaultdict(dict)
        for asset_id, inputs in self._inputs_first.items():
            own = self._own_age(asset_id)
            is_derived = bool(inputs) and self._holds_no_data(asset_id)
            for name in ("latency", "frequency"):
                above = [ages[name][each] for each in inputs if each in ages[name]]
                newest = None
                if above and len(above) == len(inputs):
                    newest = _Age(max(a.time for a in above), min(a.known_until for a in above))
                is_older = name == "latency" and own and newest and newest.time < own.time
                if age := newest if is_derived or is_older else own:
                    ages[name][asset_id] = age
        return ages

    def _holds_no_data(self, asset_id: str) -> bool:
        entity = self._lookup(asset_id)
        is_view = entity is not None and entity.document.get("tableType") in ("View", "SecureView")
        return is_view or self._assets[asset_id].asset.type in _HOLDING_NO_DATA

    def _known(self) -> set[str]:
        """The assets with good news. A view or a dashboard has that of all its inputs."""
        known = {key for key, each in self._assets.items() if each.has_good_news}
        if any(map(self._upstream.inputs, self._assets.keys() - known)):
            for asset_id, inputs in self._inputs_first.items():
                is_fed = asset_id not in known and inputs and known.issuperset(inputs)
                if is_fed and self._holds_no_data(asset_id):
                    known.add(asset_id)
        return known

    def _name(self, asset_id: str) -> str:
        if self._for_page and (entity := self._lookup(asset_id)):
            found = caption(entity, self._lookup)
            return " / ".join((*found.path[-1:], found.name))
        return self._assets[asset_id].asset.full_name

    def _problem(
        self,
        kind: ProblemKind,
        node: UpstreamNode,
        message: str,
        time: int | None,
        run: Execution | None = None,
        contract: Entity | None = None,
    ) -> Problem:
        """The owners of a broken contract are named after those of its asset."""
        asset, entity = self._assets[node.id].asset, self._lookup(node.id)
        assert entity
        listed = inherited(entity, "owners", self._lookup)
        if contract:
            ids = {owner.id for owner, _ in listed}
            promising = referenced(contract, "owners", self._lookup)
            listed += [(owner, contract) for owner in promising if owner.id not in ids]
        owners = [
            Owner(
                owner.type.name,
                owner.document.get("displayName") or owner.document["name"],
                owner.full_name,
                owner.document.get("email"),
                owner.document.get("contact"),
                None if holder.id == entity.id else holder.full_name,
            )
            for owner, holder in listed
        ]
        error = error_of(self._view, entity, run) if run else None
        broken = contract.full_name if contract else None
        return Problem(kind, asset, node.task or None, message, time, error, owners, broken)


def _explains(cause: _Found, problem: Problem) -> bool:
    """A pipeline also fails because one of its own tasks does."""
    first = cause.problem
    is_of_task = first.kind == problem.kind == "failedRun" and first.asset == problem.asset
    return first.kind in _CAUSES.get(problem.kind, ()) or (is_of_task and not problem.task)


def _patience(runs: list[Execution]) -> int:
    """How long a run may be silent: three times the last success's length, or else a day."""
    success = last_run(each for each in runs if each.status == "Successful")
    length = success.time - success.start if success else 0
    return max(3 * length, _HOUR) if length else 24 * _HOUR
