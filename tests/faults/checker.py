"""Checks a history. Each property is a function that yields its violations."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from tests.faults.history import Outcome

_WITHOUT_EVENTS = {"schema"}
"""A subject that belongs to no topic changes no entity."""


@dataclass(frozen=True)
class Demands:
    """The least that must happen in a run for its result to mean anything."""

    faults: tuple[str, ...]
    kinds: tuple[str, ...]
    ways: tuple[str, ...]
    nodes: int = 3
    writes: int = 100


def check(history, demands):
    """The breaches of each property that has any."""
    found = {each.__name__: list(each(history)) for each in PROPERTIES}
    found["vacuous"] = list(vacuous(history, demands))
    return {name: breaches for name, breaches in found.items() if breaches}


def lost(history):
    """What was acknowledged, or was ever read, is there at the end."""
    owed = {(read.key, value): "read" for read in history.reads for value in read.values}
    owed |= {(w.key, w.value): "acknowledged" for w in _acknowledged(history)}
    for node, state in history.states.items():
        held = {(key, value) for key, values in state.collections.items() for value in values}
        for key, value in sorted(owed.keys() - held):
            yield f"{value} was {owed[key, value]}, and {key} on {node} lacks it"


def applied_twice(history):
    for place, _, values in _observed_values(history):
        yield from (f"{place} has {value} {n} times" for value, n in _repeated(values))
    for node, state in history.states.items():
        in_events = (value for event in state.events for value in event.values)
        yield from (f"{n} events on {node} add {value}" for value, n in _repeated(in_events))


def applied_though_refused(history):
    """Every value seen comes from a write that was not reported as having stored nothing."""
    outcomes = {(write.key, write.value): write.outcome for write in history.writes}
    for place, key, values in _observed_values(history):
        for value in values:
            if (outcome := outcomes.get((key, value))) is None:
                yield f"{place} has {value}, which no one wrote there"
            elif outcome is Outcome.NOT_STORED:
                yield f"{place} has {value}, of which nothing was to be stored"


def stale(history):
    """A read sees each write that was acknowledged before it began."""
    by_key = defaultdict(list)
    for write in _acknowledged(history):
        by_key[write.key].append(write)
    for read in history.reads:
        seen = set(read.values)
        for write in by_key[read.key]:
            if (
                write.end < read.start
                and write.value not in seen
                and read.only in (None, write.value)
            ):
                yield (
                    f"{read.way} on {read.node} missed {write.value}, which {write.node} had "
                    f"acknowledged {read.start - write.end:.3f} s before"
                )


def events_with_gaps(history):
    """Each feed counts from 1, and each follower reaches the end."""
    end = max((len(state.events) for state in history.states.values()), default=0)
    for name, events in _feeds(history):
        wrong = ((n, e.sequence) for n, e in enumerate(events, 1) if e.sequence != n)
        if first := next(wrong, None):
            yield f"{name} has the event {first[1]} in the place of {first[0]}"
        elif len(events) != end:
            yield f"{name} has {len(events)} events of {end}"


def events_differ(history):
    first = {}
    for name, events in _feeds(history):
        for event in events:
            other, theirs = first.setdefault(event.sequence, (name, event))
            if event != theirs:
                yield f"the event {event.sequence} differs between {other} and {name}"


def events_unlike_writes(history):
    """The events match the stored values exactly."""
    silent = {write.value for write in history.writes if write.kind in _WITHOUT_EVENTS}
    for node, state in history.states.items():
        held = {value for values in state.collections.values() for value in values} - silent
        in_events = {value for event in state.events for value in event.values}
        yield from (f"{node} has {value}, and no event of it" for value in sorted(held - in_events))
        yield from (f"{node} has only an event of {value}" for value in sorted(in_events - held))


def events_out_of_order(history):
    """A write that began after another was acknowledged has the later event."""
    writes = {write.value: write for write in history.writes}
    for node, state in history.states.items():
        latest = None
        for write in (writes[v] for event in state.events for v in event.values if v in writes):
            if latest and write.outcome is Outcome.ACKNOWLEDGED and write.end < latest.start:
                yield f"on {node}, {write.value} comes after {latest.value}, which began later"
            if latest is None or write.start > latest.start:
                latest = write


def graphs_differ(history):
    for node, state in history.states.items():
        yield from (f"verify on {node}: {problem}" for problem in state.problems)
    for (one, ours), (other, theirs) in pairwise(history.states.items()):
        if odd := ours.triples ^ theirs.triples:
            yield f"{one} and {other} differ in {len(odd)} triples, such as {min(odd)}"
        if ours.collections != theirs.collections:
            yield f"{one} and {other} hold different values"


def wrong_answers(history):
    """Every call is valid, so the only failure is a 503 that says when to try again."""
    for each in history.failures:
        if each.status != 503:
            yield f"{each.node} answered {each.call} with {each.status}: {each.message}"
        elif not (each.retry_after or "").isdigit():
            yield f"{each.node} answered {each.call} with no Retry-After: {each.message}"


def troubles(history):
    yield from history.troubles


PROPERTIES = (
    lost,
    applied_twice,
    applied_though_refused,
    stale,
    events_with_gaps,
    events_differ,
    events_unlike_writes,
    events_out_of_order,
    graphs_differ,
    wrong_answers,
    troubles,
)


def vacuous(history, demands):
    acknowledged = _acknowledged(history)
    if len(acknowledged) < demands.writes:
        yield f"only {len(acknowledged)} writes were acknowledged, of {demands.writes}"
    for what, wanted, happened in (
        ("fault", demands.faults, {fault.kind for fault in history.faults}),
        ("acknowledged write", demands.kinds, {write.kind for write in acknowledged}),
        ("read that found anything", demands.ways, {r.way for r in history.reads if r.values}),
    ):
        yield from (f'no {what} was a "{each}"' for each in wanted if each not in happened)
    for what, nodes in (
        ("acknowledged a write", {write.node for write in acknowledged}),
        ("answered a read", {read.node for read in history.reads}),
        ("showed a graph", [node for node, state in history.states.items() if state.triples]),
    ):
        if len(nodes) < demands.nodes:
            yield f"only {len(nodes)} nodes {what}"
    if not history.followed:
        yield "no one followed the events"


def _acknowledged(history):
    return history.writes_that_were(Outcome.ACKNOWLEDGED)


def _observed_values(history):
    for node, state in history.states.items():
        for key, values in state.collections.items():
            yield f"{key} on {node}", key, values
    for read in history.reads:
        yield f"a {read.way} of {read.key} on {read.node}", read.key, read.values


def _feeds(history):
    yield from ((node, state.events) for node, state in history.states.items())
    yield from history.followed.items()


def _repeated(values):
    return [(value, count) for value, count in Counter(values).items() if count > 1]
