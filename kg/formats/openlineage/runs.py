"""A job's recent runs, and which of them tell its edges."""

from typing import Any, get_args

from kg.formats.openlineage.events import State
from kg.model.structure import Document

KEPT = 20

_OUTCOMES = {"COMPLETE": "Successful", "FAIL": "Failed", "ABORT": "Failed"}
_EARLIER = "earlier"
"""In place of a run's id, for what the runs that are no longer kept still tell."""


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
    since = runs[last]["state"][0] if last is not None else float("-inf")
    return {
        run_id: run
        for run_id, run in runs.items()
        if run_id == last or (run["time"] > since and run["state"][1] != "COMPLETE")
    }


def pruned(runs: Document) -> Document:
    """The newest, so that a dossier does not grow with the number of runs."""
    last, told = _last_completed(runs), telling(runs)
    newest = sorted(runs.keys() - {_EARLIER}, key=lambda each: (runs[each]["time"], each))[-KEPT:]
    kept = {run_id: run for run_id, run in runs.items() if run_id in newest or run_id == last}
    for run in (told[run_id] for run_id in told.keys() - kept.keys()):
        kept[_EARLIER] = add_up(kept.get(_EARLIER, {}), run | {"state": [0, "OTHER"], "error": ""})
    return kept


def outcome(runs: Document) -> str | None:
    """Of the last that has ended. A job event is no run, and has no id."""
    ended = (run["state"] for each, run in runs.items() if each and run["state"][1] in _OUTCOMES)
    return _OUTCOMES.get(str(max(ended, key=_precedence, default=[0, ""])[1]))


def status(runs: Document) -> Document | None:
    """Of the run whose state changed last."""
    real = [(run["state"][0], each) for each, run in runs.items() if each not in ("", _EARLIER)]
    if not real:
        return None
    run = runs[run_id := max(real)[1]]
    time, state = run["state"]
    found = {"runId": run_id, "eventType": state, "timestamp": time // 1000}
    found["executionStatus"] = _OUTCOMES.get(state, "Pending")
    return found | ({"error": run["error"]} if run["error"] else {})
