"""Whether a dataset exists, by the drops, renames, writes and reads that events have told of.

Its state has the latest of those under `lifecycle`, and the time of the latest drop under
`dropped`. `former` has the names that it was renamed from, and `readers` the jobs and datasets
whose edges start at it. A rename drops the old name.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from kg.findings import Origin
from kg.formats.openlineage import runs
from kg.formats.source_state import SourceStates
from kg.model.structure import Document

KEPT_READERS = 200
SWAP = 3_600_000_000
"""A name that is in use again this many microseconds after its rename was only being refilled."""


class Change(NamedTuple):
    """Of two at one time, the one by which it exists is the later."""

    time: int
    exists: bool = True
    former: str = ""


def note_mention(state: Document, is_foretold: bool) -> None:
    """A drop or a rename makes no dataset, and its new name none before its run completes."""
    if is_foretold and not state:
        state["foretold"] = True
    elif not is_foretold:
        state.pop("foretold", None)


def note_reader(states: SourceStates, reader: str, read: Iterable[str]) -> None:
    for state in (states[text] for text in read if text not in ("", reader)):
        if reader not in state.setdefault("readers", []):
            state["readers"] = [*state["readers"], reader][-KEPT_READERS:]


def note_run(states: SourceStates, run_id: str, run: Document, origin: Origin) -> None:
    """A read shows that a dataset was there when the run began, and a write when it ended."""
    time, event_type = run["state"]
    if event_type not in ("COMPLETE", "RUNNING"):
        return
    read = (text for feed in runs.feeds(run) for text in feed.inputs)
    changes = dict.fromkeys(read, Change(run.get("start", time)))
    changes |= dict.fromkeys(run["outputs"], Change(time))
    for text, told in run.get("changes", {}).items():
        change = Change(*told)
        if change.former or not change.exists:
            changes.pop(change.former, None)
            changes.pop(text, None)
            changes |= {text: change} if event_type == "COMPLETE" else {}
    for text, change in changes.items():
        # A run's id must not outlast the run, or its job's erasure.
        note_change(states, text, change, origin, sha256(run_id.encode()).hexdigest()[:16])


def note_change(
    states: SourceStates, text: str, change: Change, origin: Origin, run_id: str = ""
) -> None:
    """A run's drop replaces its own read or write, since its events may come in any order."""
    state = states[text]
    if "written" not in state:
        return  # It is a job, or has been erased.
    was_gone, earlier = is_gone(state), state.get("lifecycle")
    told = [change.time, change.exists, run_id]
    if earlier is None or told > earlier or (run_id and run_id == earlier[2] and not change.exists):
        states.open(text, origin)["lifecycle"] = told
    if change.exists:
        state.pop("foretold", None)
    else:
        states.open(text, origin)["dropped"] = max(change.time, state.get("dropped", 0))
    if change.former and states[change.former]:
        former = states.open(text, origin).setdefault("former", {})
        former[change.former] = max(change.time, former.get(change.former, 0))
        state["former"] = dict(sorted(former.items(), key=lambda each: each[1])[-runs.KEPT :])
        note_change(states, change.former, Change(change.time, exists=False), origin, run_id)
        note_reader(states, text, [change.former])
    if was_gone and not is_gone(state):
        for other in neighbours(states, text):
            states.open(other, origin)


def latest(state: Document) -> Change:
    return Change(*state.get("lifecycle", (0, True))[:2])


def is_gone(state: Document) -> bool:
    return not latest(state).exists


def is_ephemeral(state: Document) -> bool:
    """Whether it is a dbt model that has no table."""
    return bool(state.get("dbt", {}).get("isEphemeral"))


def is_reused(state: Document) -> bool:
    """Whether anything has happened under a name since the rename that is noted as `renamed`."""
    (time, _, run_id), (since, exists, by) = state["renamed"], state["lifecycle"]
    return bool(exists or (since > time and not (run_id and run_id == by)))


def former_names(state: Document) -> list[str]:
    """Those since it was last dropped, the latest at the end."""
    since = state.get("dropped", 0)
    return [text for text, time in state.get("former", {}).items() if time >= since]


def neighbours(states: SourceStates, text: str) -> Iterator[str]:
    """The jobs and the datasets that state edges at a dataset."""
    state = states[text]
    others = (*state.get("readers", ()), *state.get("written", ()))
    return (other for other in others if other and states[other])
