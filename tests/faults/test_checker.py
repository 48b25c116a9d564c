"""The checker passes a correct history, and names the property that a corrupted one breaks."""

from dataclasses import replace

import pytest

from tests.faults.checker import PROPERTIES, Demands, check
from tests.faults.history import Event, Failure, Fault, History, Outcome, Read, State, Write

DEMANDS = Demands(("kill",), ("append", "schema"), ("get",), nodes=2, writes=3)


def feed(*values):
    return tuple(Event(number, (value,), f"of {value}") for number, value in enumerate(values, 1))


def sound():
    """A correct history. One of its two unanswered writes was stored, after the next write."""
    events = feed("a", "b", "late")
    state = State({"list": ("a", "b", "late"), "subject": ("s",)}, events, frozenset("xy"), ())
    return History(
        writes=[
            Write("one", "append", "list", "a", 1, 2, Outcome.ACKNOWLEDGED),
            Write("one", "append", "list", "late", 2.1, 2.2, Outcome.UNKNOWN),
            Write("two", "append", "list", "b", 3, 5, Outcome.ACKNOWLEDGED),
            Write("one", "append", "list", "gone", 6, 7, Outcome.UNKNOWN),
            Write("one", "append", "list", "refused", 6, 7, Outcome.NOT_STORED),
            Write("one", "schema", "subject", "s", 8, 9, Outcome.ACKNOWLEDGED),
        ],
        reads=[
            Read("two", "get", "list", ("a",), 4),
            Read("one", "get", "list", ("b",), 6, only="b"),
        ],
        failures=[Failure("one", "PATCH /list", 503, "1", "Nothing was stored.")],
        followed={"poller": list(events)},
        faults=[Fault("kill", 5, 7)],
        states={"one": state, "two": state},
    )


def ends_with(*values, in_events=None):
    """Gives every node and follower these final values."""

    def corrupt(history):
        events = feed(*(in_events or values))
        collections = {"list": values, "subject": ("s",)}
        state = replace(history.states["one"], collections=collections, events=events)
        history.states, history.followed = {"one": state, "two": state}, {"poller": list(events)}

    return corrupt


def one_node(**changes):
    return lambda history: history.states.update(two=replace(history.states["two"], **changes))


def read(*values, start=10, only=None):
    return lambda history: history.reads.append(Read("two", "get", "list", values, start, only))


def sent(*numbers):
    return lambda history: history.followed.update(
        stream=[history.followed["poller"][number - 1] for number in numbers]
    )


def answered(status, retry_after):
    return lambda history: history.failures.append(Failure("one", "GET /", status, retry_after, ""))


def having(**fields):
    return lambda history: vars(history).update(fields)


CORRUPTED = [
    ("lost", "b was acknowledged", ends_with("a", "late")),
    ("lost", "gone was read", read("a", "b", "gone")),
    ("applied_twice", "list on one has b 2 times", ends_with("a", "b", "b", in_events=["a", "b"])),
    ("applied_twice", "2 events on one add b", ends_with("a", "b", in_events=["a", "b", "b"])),
    ("applied_twice", "a get of list on two has a 2 times", read("a", "a", "b")),
    ("applied_though_refused", "nothing was to be stored", ends_with("a", "b", "refused")),
    ("applied_though_refused", "no one wrote", ends_with("a", "b", "stray")),
    ("stale", "get on two missed b", read("a", start=5.001)),
    ("stale", "get on two missed a", read(only="a")),
    ("events_with_gaps", "the event 3 in the place of 2", sent(1, 3)),
    ("events_with_gaps", "the event 1 in the place of 2", sent(1, 1, 2, 3)),
    ("events_with_gaps", "the event 3 in the place of 2", sent(1, 3, 2)),
    ("events_with_gaps", "2 events of 3", sent(1, 2)),
    ("events_differ", "the event 2 differs between one and two", one_node(events=feed("a", "late", "b"))),
    ("events_differ", "between one and poller", having(followed={"poller": feed("a", "b", "gone")})),
    ("events_unlike_writes", "b, and no event", ends_with("a", "b", in_events=["a"])),
    ("events_unlike_writes", "only an event of gone", ends_with("a", "b", in_events=["a", "b", "gone"])),
    ("events_out_of_order", "a comes after b", ends_with("b", "a")),
    ("graphs_differ", "2 triples, such as y", one_node(triples=frozenset("xz"))),
    ("graphs_differ", "verify on two: a triple", one_node(problems=("a triple is missing",))),
    ("graphs_differ", "different values", one_node(collections={"list": ("b", "a", "late"), "subject": ("s",)})),
    ("wrong_answers", "with 500", answered(500, "1")),
    ("wrong_answers", "with 409", answered(409, None)),
    ("wrong_answers", "no Retry-After", answered(503, None)),
    ("troubles", "ended by itself", having(troubles=["one ended by itself"])),
    ("vacuous", 'no fault was a "kill"', having(faults=[])),
    ("vacuous", 'no read that found anything was a "get"', having(reads=[])),
    ("vacuous", "no one followed", having(followed={})),
    ("vacuous", "only 1 nodes showed a graph", lambda history: history.states.pop("two")),
]  # fmt: skip


def test_a_correct_history_passes():
    assert check(sound(), DEMANDS) == {}


@pytest.mark.parametrize(("broken", "words", "corrupt"), CORRUPTED)
def test_a_corrupted_history_breaks_only_its_property(broken, words, corrupt):
    corrupt(history := sound())
    breaches = check(history, DEMANDS)
    assert list(breaches) == [broken]
    assert words in breaches[broken][0]


def test_each_property_has_a_corrupted_history():
    assert {row[0] for row in CORRUPTED} == {each.__name__ for each in PROPERTIES} | {"vacuous"}


@pytest.mark.parametrize(
    ("more", "breach"),
    [
        ({"writes": 4}, "only 3 writes were acknowledged, of 4"),
        ({"kinds": ("edge",)}, 'no acknowledged write was a "edge"'),
        ({"nodes": 3}, "only 2 nodes acknowledged a write"),
    ],
)
def test_a_run_that_did_too_little_fails(more, breach):
    assert check(sound(), replace(DEMANDS, **more))["vacuous"][0] == breach
