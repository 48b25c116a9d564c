"""The figures of today and of earlier days, from the ledger's history.

A file in the data folder keeps what has been counted, so a report reads only the changes since the
last one. The file holds ids and numbers alone, and can be deleted at any time.
"""

import threading
from contextlib import suppress
from pathlib import Path

import msgspec

from kg.coverage.counting import CoverageCounter, OwnCounts, OwnershipKey, Subtotal
from kg.ledger.ledger import Ledger
from kg.model.usage import DAY

_LAYOUT = 1
"""Raise it when the same catalog would be counted differently."""
_saving = threading.Lock()


class _DayEnd(msgspec.Struct):
    """The figures after the last change of a day."""

    sequence: int
    before: int
    """The sequence of the last change before that day."""
    subtotals: list[Subtotal]


class _Counted(msgspec.Struct):
    made_from: str
    mark: str
    """The place in the log that `counts` are of."""
    counts: list[tuple[OwnershipKey, list[int]]]
    days: dict[int, _DayEnd]


def daily(
    ledger: Ledger, counter: CoverageCounter, file: Path | None, first_day: int
) -> list[tuple[int, list[Subtotal]]]:
    """The days with changes, newest first, each with its figures. Call it within a snapshot.

    They go back to `first_day` or the last one before it, or as far as the history is kept.
    """
    log, head = ledger.log, ledger.head
    # An erasure changes the past too.
    parts = (
        _LAYOUT,
        ledger.id,
        ledger.model.fingerprint,
        ledger.last_erasure,
        *sorted(counter.tiers),
    )
    made_from, floor = " ".join(map(str, parts)), log.floor
    kept = _read(file)
    counted_at = log.sequence_of(kept.mark) if kept and kept.made_from == made_from else None
    counts: OwnCounts
    if kept and counted_at is not None and counted_at >= floor:
        counts, days = dict(kept.counts), kept.days
        counter.move(counts, counted_at, head)
    else:
        counts, days = counter.count(), {}
    latest = [(ownership, [*own]) for ownership, own in counts.items()]

    found: list[tuple[int, list[Subtotal]]] = []
    sequence, counted_at, has_news = head, head, False
    while sequence >= max(floor, 1) and not (found and found[-1][0] <= first_day):
        day = log.rows(sequence - 1, sequence)[0].time // DAY
        if day not in days or days[day].sequence != sequence:
            counter.move(counts, counted_at, sequence)
            subtotals = counter.subtotals(counts, sequence)
            days[day] = _DayEnd(sequence, log.last_before(day * DAY), subtotals)
            counted_at, has_news = sequence, True
        found.append((day, days[day].subtotals))
        sequence = days[day].before
    if file and has_news:
        days = {day: end for day, end in days.items() if end.sequence >= floor}
        _save(file, _Counted(made_from, log.mark(head), latest, days))
    return found


def _read(file: Path | None) -> _Counted | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(file.read_bytes(), type=_Counted) if file else None
    return None


def _save(file: Path, counted: _Counted) -> None:
    """If the disk is full, the next report only takes longer."""
    with _saving, suppress(OSError):
        draft = file.with_suffix(".new")
        draft.write_bytes(msgspec.json.encode(counted))
        draft.replace(file)
