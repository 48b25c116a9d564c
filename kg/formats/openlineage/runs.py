"""A job's recent runs, and which of them tell its edges."""

from typing import Any, get_args

from kg.formats.openlineage.events import State
from kg.model.structure import Document

KEPT = 20

_OUTCOMES = {"COMPLETE": "Successful", "FAIL": "Failed", "ABORT": "Failed"}
_EARLIER = "earlier"
"""In place of a run's id, for what the runs that are no longer kept still tell."""
_COMPLETED, _ENDED = "expired completion", "expired end"
"""In place of the ids of the last run that completed and the last that ended, once they expire."""
_NO_RUNS = ("", _EARLIER, _COMPLETED, _ENDED)


def _precedence(state: list[Any]) -> tuple[object, ...]:
    """An end beats whatever else comes, however late."""
    time, name = state
    return name in _OUTCOMES, name != "OTHER", time, get_args(State).index(name)


def add_up(run: Document, more: Document) -> Document:
    """Gives the same in any order, and however often one is added."""
    if not run:
        return more
    outputs = dict(run["outputs"])
    for text, columns in more["outputs"].items():
        both = (outputs.get(text, []), columns)
        outputs[text] = sorted(map(list, {tuple(row) for rows in both for row in rows}))
    return {
        "time": max(run["time"], more["time"]),
        "state": max(run["state"], more["state"], key=_precedence),
        "error": max(run["error"], more["error"]),
        "inputs": sorted({*run["inputs"], *more["inputs"]}),
        "outputs": outputs,
    }


def _last_completed(runs: Document) -> str | None:
    """One that names no dataset has told nothing, so it replaces nothing."""
    completed = (
        (run["state"][0], run_id)
        for run_id, run in runs.items()
        if run["state"][1] == "COMPLETE" and (run["inputs"] or run["outputs"])
    )
    return max(completed, default=(0, None))[1]


def telling(runs: Document) -> dict[str, Document]:
    """The last completed run, and those that have been heard of since."""
    last = _last_completed(runs)
    start = runs[last]["state"][0] if last is not None else float("-inf")
    return {
        run_id: run
        for run_id, run in runs.items()
        if run_id == last or (run["time"] > start and run["state"][1] != "COMPLETE")
    }


def pruned(runs: Document) -> Document:
    """The newest, so that a dossier does not grow with the number of runs."""
    last, told = _last_completed(runs), telling(runs)
    newest = sorted(runs.keys() - {_EARLIER}, key=lambda each: (runs[each]["time"], each))[-KEPT:]
    kept = {run_id: run for run_id, run in runs.items() if run_id in newest or run_id == last}
    for run in (told[run_id] for run_id in told.keys() - kept.keys()):
        _fold(kept, run)
    return kept


def _fold(kept: Document, run: Document) -> None:
    kept[_EARLIER] = add_up(kept.get(_EARLIER, {}), run | {"state": [0, "OTHER"], "error": ""})


def oldest(runs: Document) -> int | None:
    """When the run that has been silent for longest was last heard of, in milliseconds."""
    times = (run["time"] // 1000 for each, run in runs.items() if each not in _NO_RUNS)
    return min(times, default=None)


def since(runs: Document, time: int) -> Document:
    """Without those that are older. The job's edges and its outcome stay as they are."""
    last, ended, told = _last_completed(runs), _last_ended(runs), telling(runs)
    kept = {
        each: run
        for each, run in runs.items()
        if not each or (each not in _NO_RUNS and run["time"] // 1000 >= time)
    }
    for run_id in runs.keys() - kept.keys():
        if run_id in (last, ended):
            kept[_COMPLETED if run_id == last else _ENDED] = runs[run_id] | {"error": ""}
        elif run_id in told:
            _fold(kept, runs[run_id])
    return kept


def _last_ended(runs: Document) -> str | None:
    """A job event is no run, and has no id."""
    ended = (each for each, run in runs.items() if each and run["state"][1] in _OUTCOMES)
    return max(ended, key=lambda each: _precedence(runs[each]["state"]), default=None)


def outcome(runs: Document) -> str | None:
    ended = _last_ended(runs)
    return ended and _OUTCOMES[runs[ended]["state"][1]]


def status(runs: Document) -> Document | None:
    """Of the run whose state changed last."""
    real = [(run["state"][0], each) for each, run in runs.items() if each not in _NO_RUNS]
    if not real:
        return None
    run = runs[run_id := max(real)[1]]
    time, state = run["state"]
    found = {"runId": run_id, "eventType": state, "timestamp": time // 1000}
    found["executionStatus"] = _OUTCOMES.get(state, "Pending")
    return found | ({"error": run["error"]} if run["error"] else {})
