"""Whether a dataset exists, by the drops, renames, writes and reads that events have told of.

Its dossier has the latest of those under `lifecycle`, and the time of the latest drop under
`dropped`. `former` has the names that it was renamed from, and `readers` the jobs and datasets
whose edges start at it. A rename drops the old name.
"""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from kg.findings import Origin
from kg.formats.dossiers import Dossiers
from kg.formats.openlineage import runs
from kg.model.structure import Document

KEPT_READERS = 200
SWAP = 3_600_000_000
"""A name that is in use again this many microseconds after its rename was only being refilled."""


class Change(NamedTuple):
    """Of two at one time, the one by which it exists is the later."""

    time: int
    exists: bool = True
    former: str = ""


def note_mention(dossier: Document, is_foretold: bool) -> None:
    """A drop or a rename makes no dataset, and its new name none before its run completes."""
    if is_foretold and not dossier:
        dossier["foretold"] = True
    elif not is_foretold:
        dossier.pop("foretold", None)


def note_reader(dossiers: Dossiers, reader: str, read: Iterable[str]) -> None:
    for dossier in (dossiers[text] for text in read if text not in ("", reader)):
        if reader not in dossier.setdefault("readers", []):
            dossier["readers"] = [*dossier["readers"], reader][-KEPT_READERS:]


def note_run(dossiers: Dossiers, run_id: str, run: Document, origin: Origin) -> None:
    """A read shows that a dataset was there when the run began, and a write when it ended."""
    time, state = run["state"]
    if state not in ("COMPLETE", "RUNNING"):
        return
    read = (text for feed in runs.feeds(run) for text in feed.inputs)
    changes = dict.fromkeys(read, Change(run.get("start", time)))
    changes |= dict.fromkeys(run["outputs"], Change(time))
    for text, told in run.get("changes", {}).items():
        change = Change(*told)
        if change.former or not change.exists:
            changes.pop(change.former, None)
            changes.pop(text, None)
            changes |= {text: change} if state == "COMPLETE" else {}
    for text, change in changes.items():
        # A run's id must not outlast the run, or its job's erasure.
        note_change(dossiers, text, change, origin, sha256(run_id.encode()).hexdigest()[:16])


def note_change(
    dossiers: Dossiers, text: str, change: Change, origin: Origin, run_id: str = ""
) -> None:
    """A run's drop replaces its own read or write, since its events may come in any order."""
    dossier = dossiers[text]
    if "written" not in dossier:
        return  # It is a job, or has been erased.
    was_gone, earlier = is_gone(dossier), dossier.get("lifecycle")
    told = [change.time, change.exists, run_id]
    if earlier is None or told > earlier or (run_id and run_id == earlier[2] and not change.exists):
        dossiers.open(text, origin)["lifecycle"] = told
    if change.exists:
        dossier.pop("foretold", None)
    else:
        dossiers.open(text, origin)["dropped"] = max(change.time, dossier.get("dropped", 0))
    if change.former and dossiers[change.former]:
        former = dossiers.open(text, origin).setdefault("former", {})
        former[change.former] = max(change.time, former.get(change.former, 0))
        dossier["former"] = dict(sorted(former.items(), key=lambda each: each[1])[-runs.KEPT :])
        note_change(dossiers, change.former, Change(change.time, exists=False), origin, run_id)
        note_reader(dossiers, text, [change.former])
    if was_gone and not is_gone(dossier):
        for other in neighbours(dossiers, text):
            dossiers.open(other, origin)


def latest(dossier: Document) -> Change:
    return Change(*dossier.get("lifecycle", (0, True))[:2])


def is_gone(dossier: Document) -> bool:
    return not latest(dossier).exists


def is_ephemeral(dossier: Document) -> bool:
    """Whether it is a dbt model that has no table."""
    return bool(dossier.get("dbt", {}).get("isEphemeral"))


def is_reused(dossier: Document) -> bool:
    """Whether anything has happened under a name since the rename that is noted as `renamed`."""
    (time, _, run_id), (since, exists, by) = dossier["renamed"], dossier["lifecycle"]
    return bool(exists or (since > time and not (run_id and run_id == by)))


def former_names(dossier: Document) -> list[str]:
    """Those since it was last dropped, the latest at the end."""
    since = dossier.get("dropped", 0)
    return [text for text, time in dossier.get("former", {}).items() if time >= since]


def neighbours(dossiers: Dossiers, text: str) -> Iterator[str]:
    """The jobs and the datasets that state edges at a dataset."""
    dossier = dossiers[text]
    others = (*dossier.get("readers", ()), *dossier.get("written", ()))
    return (other for other in others if other and dossiers[other])
