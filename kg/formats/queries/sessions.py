"""Follows each session of a log through its USE statements and its temporary tables."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from hashlib import sha256

from kg.formats.queries.log import QueryExecution, QueryShape
from kg.formats.queries.tracing import SearchPath, TracedStatement, Tracer
from kg.model.structure import Document
from kg.model.usage import DAY

_KEPT_SESSIONS, _KEPT_STATEMENTS = 1000, 100

Steps = tuple[TracedStatement, ...]
_NO_NAMES = frozenset[str]()


class LoggedSessions:
    """Call `trace`, then `follow`, and then read the results.

    Queries without a session are taken to be one session for each user, in which USE does not last.
    """

    def __init__(
        self,
        tracer: Tracer,
        shapes: Sequence[QueryShape],
        place_of: Callable[[QueryShape], SearchPath],
    ) -> None:
        self._tracer, self._shapes, self._place_of = tracer, [*shapes], place_of
        self._executions: list[QueryExecution] = []
        self._statements: list[Steps] = []
        self._changes: dict[str, list[QueryExecution]] = defaultdict(list)
        """By session, the executions that later ones depend on."""
        self.shapes: dict[TracedStatement, int] = {}
        """Every statement, with the first shape that has it."""
        self.times: dict[tuple[TracedStatement, frozenset[str], str, int], array[int]]
        self.times = defaultdict(partial(array, "q"))
        """By a statement, those of its names that were temporary, a user and a number of calls."""
        self.last_seen: dict[Steps, int] = {}
        """Each statement that writes, after those that filled its temporary tables."""
        self.read_times = array("q")
        """Of the queries that only read, and that were not logged for being slow."""

    def trace(self, executions: Iterable[QueryExecution], earlier: Document) -> None:
        """`earlier` is the `state` that earlier pieces of the log have left."""
        traced = cache(self._trace)
        places: dict[str, SearchPath | None] = {}
        for each in self._resumed(executions, earlier) if earlier else executions:
            statements, place = traced(each.shape, before := places.get(each.session))
            if place != before and each.session:
                places[each.session] = place
            self._executions.append(each)
            self._statements.append(statements)

    def _trace(self, number: int, chosen: SearchPath | None) -> tuple[Steps, SearchPath | None]:
        """Also returns the place that the session has chosen afterwards, if any."""
        shape, found = self._shapes[number], []
        start = self._place_of(shape)
        if shape.search_path and not start.is_guessed:  # The log says where each query ran.
            chosen = None
        for statement in self._tracer.statements(shape.fingerprint):
            found.append(traced := self._tracer.trace(statement, chosen or start))
            self.shapes.setdefault(traced, number)
            chosen = None if traced.resets else traced.next_place or chosen
        return tuple(found), chosen

    def lasting(self) -> set[str]:
        """The keys of the tables that the log makes, and that are still there at its end."""
        found: set[str | None] = set()
        for statements in self._statements:
            for each in statements:
                if each.dropped or each.made:
                    found.difference_update(each.dropped.values())
                    found.update(each.made.values())
        return {key for key in found if key}

    def follow(self, transient: set[str]) -> None:
        """Treats the tables with these keys as temporary ones."""
        sessions: dict[str, dict[str, Steps]] = defaultdict(dict)
        made_by = cache(lambda s: {n for n, key in s.made.items() if not key or key in transient})
        for each, statements in zip(self._executions, self._statements, strict=True):
            session, only_reads = _session(each), not each.is_slow
            for statement in statements:
                live, made = sessions.get(session), made_by(statement)
                used = _NO_NAMES
                steps: Steps = (statement,)
                if made or (live and not statement.named.isdisjoint(live)):
                    used = frozenset(statement.named.intersection(live or ()))
                    steps = _advance(sessions[session], statement, used, made)
                is_change = made or statement.next_place or statement.resets
                if is_change or (used and (used & statement.written or statement.dropped)):
                    self._changes[session].append(each)
                if statement.written:
                    only_reads = False
                    if not statement.written <= used | made:
                        self.last_seen[steps] = max(each.time, self.last_seen.get(steps, 0))
                if each.calls and statement.accesses:
                    self.times[statement, used, each.user, each.calls].append(each.time)
            if only_reads and any(statement.accesses for statement in statements):
                self.read_times.append(each.time)

    def _resumed(
        self, executions: Iterable[QueryExecution], earlier: Document
    ) -> Iterator[QueryExecution]:
        """Before a session's first query come those of its earlier ones that it depends on."""
        met = set()
        for each in executions:
            if (session := _session(each)) not in met:
                met.add(session)
                for time, sql, database, path in earlier.get(_digest(session), ()):
                    if time <= each.time:
                        self._shapes.append(QueryShape(sql, database, tuple(path)))
                        yield QueryExecution(
                            time, len(self._shapes) - 1, each.user, each.session, 0
                        )
            yield each

    def state(self, earlier: Document) -> Document:
        """What the next piece of the log needs to know of the last day's sessions."""
        merged = dict(earlier)
        for session, changes in self._changes.items():
            rows = dict.fromkeys((each.time, *self._shapes[each.shape]) for each in changes)
            merged[_digest(session)] = [*rows][-_KEPT_STATEMENTS:]
        latest = sorted(merged.items(), key=lambda each: each[1][-1][0])[-_KEPT_SESSIONS:]
        ends = (*(rows[-1][0] for _, rows in latest[-1:]), *(e.time for e in self._executions[-1:]))
        return {key: rows for key, rows in latest if rows[-1][0] > max(ends) - DAY}


def _advance(
    live: dict[str, Steps], statement: TracedStatement, used: frozenset[str], made: set[str]
) -> Steps:
    """Notes what a statement does to a session's temporary tables. Returns it with its sources."""
    steps = tuple(dict.fromkeys([*(s for name in sorted(used) for s in live[name]), statement]))
    for name in statement.dropped:
        live.pop(name, None)
    live.update(dict.fromkeys(made | (statement.written & live.keys()), steps))
    return steps


def _session(execution: QueryExecution) -> str:
    return execution.session or execution.user


def _digest(session: str) -> str:
    """A session may go by its user's name, which has to be erasable."""
    return sha256(session.encode()).hexdigest()[:16]
