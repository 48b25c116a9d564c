"""Lets others write while a large snapshot is read, and between the batches that store it."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

from kg.errors import UnavailableError
from kg.ledger.ledger import Ledger
from kg.model.records import Reading, ReadsCatalog, Snapshot
from kg.model.statements import PEOPLE, SYSTEM, WEB
from kg.write import retirement
from kg.write.staging import StagedInput, StatementKey

_NO_RUNS = (PEOPLE, SYSTEM, WEB)


class ReadingLock(ExitStack):
    """Takes the write lock for a reader that builds on what the catalog holds."""

    def __init__(self, ledger: Ledger, *, may_read_twice: bool) -> None:
        super().__init__()
        self._ledger, self._may_read_twice = ledger, may_read_twice
        self._before: tuple[int, dict[str, int]] | None = None
        """The head and each source's last run, when a reader began without the lock."""

    def around(self, readings: Iterable[Reading]) -> Iterator[Reading]:
        ledger = self._ledger
        for reading in readings:
            if isinstance(reading, ReadsCatalog):
                if not (reading.is_slow and self._may_read_twice):
                    self.enter_context(ledger.write_lock)
                elif self._before is None:
                    self._before = ledger.head, ledger.sources.last_runs()
            yield reading

    def confirms(self, staged: StagedInput) -> bool:
        """Takes the lock that was put off. Returns whether what was read without it still holds.

        It does not after a rename or an erasure, or after a run of one of its sources. What binds
        or moves names does not after any source's run.
        """
        if self._before is None:
            return True
        ledger, (head, before) = self._ledger, self._before
        self.enter_context(ledger.write_lock)
        after = ledger.sources.last_runs()
        sources = after if staged.bindings or staged.corrections else staged.refused
        have_run = (s for s in sources if after.get(s) != before.get(s) and s not in _NO_RUNS)
        is_running = ledger.head > head and any(map(ledger.sources.open_run, staged.refused))
        has_moves = ledger.log.moved_after(head) or ledger.log.erased_after(head)
        return not (any(have_run) or is_running or has_moves)


class SnapshotRun:
    """Of two runs of one source, the one that starts later wins, and the other stops.

    The ledger holds the number of each source's open run, and each commit checks it. So this
    holds among nodes too, and a run that is killed leaves nothing that another has to wait for.
    """

    def __init__(self, ledger: Ledger, staged: StagedInput) -> None:
        self._ledger, self._input = ledger, staged
        self._number = secrets.randbits(62) + 1
        self._others_before = 0
        self.is_open = True
        self.has_earlier = False
        """Whether its sources have stated anything before."""

    def passes_guards(self) -> bool:
        """Whether the retirement guard is sure to let each source pass. It takes no lock."""
        ledger, records = self._ledger, self._input.buffer
        with ledger.snapshot():
            return all(
                retirement.passes_guard(ledger, s, records) for s in self._input.whole_sources
            )

    def open(self) -> None:
        """Stops any earlier run of its sources, and notes what it may retire."""
        ledger = self._ledger
        with ledger.transaction():
            for source in self._input.whole_sources:
                ledger.sources.note_open_run(source, self._number)
            self._others_before = ledger.inputs.writes_of_others
        with ledger.snapshot():
            for source, snapshot in self._input.snapshots.items():
                stated = ledger.sources.stated_by(source, snapshot.parts)
                keys = ((entity_id, source, part) for entity_id, part in stated)
                self.has_earlier |= self._input.buffer.note_earlier(keys)

    def note_sizes(self, sizes: dict[str, retirement.SourceSize]) -> None:
        """Keeps each source's size for the guard of a later run, in case this does not finish."""
        with self._ledger.transaction():
            self.check()
            for source, size in sizes.items():
                self._ledger.sources.note_size_before_run(source, size.assets, size.edges)

    def check(self) -> None:
        """Raises if a later write has replaced or removed a source. Call it in a transaction."""
        for source in self._input.whole_sources:
            if self._ledger.sources.open_run(source) != self._number:
                raise UnavailableError(
                    f'Another write replaced the source "{source}" while this one was storing it, '
                    "so this one stopped and retired nothing. If it is the newer, run it again."
                )

    def unlisted(self, snapshots: Iterable[Snapshot]) -> list[list[StatementKey]]:
        """What each snapshot omits, except what others have added meanwhile. It takes no lock."""
        ledger, records, whole = self._ledger, self._input.buffer, self._input.snapshots
        with ledger.snapshot():
            found = [retirement.unlisted(ledger, each, records) for each in snapshots]
        if ledger.inputs.writes_of_others == self._others_before:
            return found
        return [[k for k in keys if k[1] not in whole or records.is_earlier(k)] for keys in found]
