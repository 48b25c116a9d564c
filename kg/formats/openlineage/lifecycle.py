"""Whether a dataset exists, according to the reads, writes, drops and renames in the events.

Events come in any order, so each fact is kept with its time, and the latest wins. A rename counts
as a drop of the old name. These keys of a dataset's state belong to this module:

    lifecycle   the latest read, write or drop, as a `Existence`
    dropped     the time of the latest drop
    former      the keys that it was renamed from, each with the time
    renamed     on a former name: its `lifecycle` when the catalog's entity was renamed
    foretold    set while it is only named in a drop or a rename whose run has not completed
    readers     the keys of the jobs and datasets that state an edge from it

Times are in microseconds since 1970.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from kg.findings import Origin
from kg.formats.openlineage import runs
from kg.formats.source_state import SourceStates
from kg.model.structure import Document

_MOST_READERS = 200
_SWAP_WINDOW = 3_600_000_000
"""One hour."""


class DatasetChange(NamedTuple):
    """What an event says has happened to a dataset. At equal times, existing sorts last."""

    time: int
    exists: bool = True
    former: str = ""
    """For a rename, the key of the old name."""


class Existence(NamedTuple):
    """Whether a dataset existed at a time. It is stored as a list."""

    time: int
    exists: bool
    run: str = ""
    """A hash of the run's id, because the id itself has to go when the run expires or is erased."""


def note_mention(state: Document, is_foretold: bool) -> None:
    """A dataset that is only named in a drop or a rename is not created. Any other mention is."""
    if not is_foretold:
        state.pop("foretold", None)
    elif not state:
        state["foretold"] = True


def note_reader(states: SourceStates, reader: str, inputs: Iterable[str]) -> None:
    for key in inputs:
        if key in ("", reader):
            continue
        readers = states[key].setdefault("readers", [])
        if reader not in readers:
            states[key]["readers"] = [*readers, reader][-_MOST_READERS:]


def note_run(states: SourceStates, run_id: str, run: Document, origin: Origin) -> None:
    run_hash = sha256(run_id.encode()).hexdigest()[:16]
    for key, change in _changes_by(run).items():
        note_change(states, key, change, origin, run_hash)


def _changes_by(run: Document) -> dict[str, DatasetChange]:
    """An input existed when the run began, and an output when it ended.

    A drop or a rename replaces those, and counts only once the run has completed.
    """
    time, event_type = run["state"]
    if event_type not in ("COMPLETE", "RUNNING"):
        return {}
    inputs = (key for feed in runs.feeds(run) for key in feed.inputs)
    changes = dict.fromkeys(inputs, DatasetChange(run.get("start", time)))
    changes |= dict.fromkeys(run["outputs"], DatasetChange(time))
    for key, stored in run.get("changes", {}).items():
        change = DatasetChange(*stored)
        if change.former or not change.exists:
            changes.pop(change.former, None)
            changes.pop(key, None)
            if event_type == "COMPLETE":
                changes[key] = change
    return changes


def note_change(
    states: SourceStates, key: str, change: DatasetChange, origin: Origin, run_hash: str = ""
) -> None:
    state = states[key]
    if "written" not in state:
        return  # It is a job, or has been erased.
    was_gone, existence = is_gone(state), Existence(change.time, change.exists, run_hash)
    if "lifecycle" not in state or _replaces(existence, latest(state)):
        states.open(key, origin)["lifecycle"] = [*existence]
    if change.exists:
        state.pop("foretold", None)
    else:
        states.open(key, origin)["dropped"] = max(change.time, state.get("dropped", 0))
    if change.former and states[change.former]:
        _note_former_name(states.open(key, origin), change)
        note_change(
            states, change.former, DatasetChange(change.time, exists=False), origin, run_hash
        )
        note_reader(states, key, [change.former])
    if was_gone and not is_gone(state):
        for other in neighbours(states, key):  # Their edges led past it, and now end at it again.
            states.open(other, origin)


def _replaces(new: Existence, old: Existence) -> bool:
    """The later wins, except that a run's drop always replaces that run's own read or write."""
    is_same_run = bool(new.run) and new.run == old.run
    return new > old or (is_same_run and not new.exists)


def _note_former_name(state: Document, rename: DatasetChange) -> None:
    times = state.get("former", {})
    times[rename.former] = max(rename.time, times.get(rename.former, 0))
    oldest_first = sorted(times.items(), key=lambda each: each[1])
    state["former"] = dict(oldest_first[-runs.KEPT :])


def note_renamed(state: Document) -> None:
    """Notes on a former name that the catalog's entity has taken the new one."""
    state["renamed"] = state["lifecycle"]


def latest(state: Document) -> Existence:
    """A dataset exists until an event says otherwise."""
    return Existence(*state.get("lifecycle", (0, True)))


def is_gone(state: Document) -> bool:
    return not latest(state).exists


def is_ephemeral(state: Document) -> bool:
    """Whether it is a dbt model that has no table."""
    return bool(state.get("dbt", {}).get("isEphemeral"))


def is_reused(state: Document) -> bool:
    """Whether this is a former name that exists again, or that another run has dropped since."""
    if "renamed" not in state:
        return False
    rename, last = Existence(*state["renamed"]), latest(state)
    is_same_run = bool(rename.run) and rename.run == last.run
    return last.exists or (last.time > rename.time and not is_same_run)


def is_swap(state: Document) -> bool:
    """Whether a former name was reused so soon that its table was only being replaced."""
    return latest(state).time - Existence(*state["renamed"]).time < _SWAP_WINDOW


def former_names(state: Document) -> list[str]:
    """The keys that it was renamed from since its last drop, oldest first."""
    since = state.get("dropped", 0)
    return [key for key, time in state.get("former", {}).items() if time >= since]


def neighbours(states: SourceStates, key: str) -> Iterator[str]:
    """The keys of the jobs and datasets that state an edge from or to this dataset."""
    state = states[key]
    others = (*state.get("readers", ()), *state.get("written", ()))
    return (other for other in others if other and states[other])
