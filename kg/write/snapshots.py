"""A large snapshot that is stored in batches, while others write between them."""

import secrets
from collections.abc import Iterable

from kg.errors import UnavailableError
from kg.ledger.ledger import Ledger
from kg.model.records import Snapshot
from kg.write import retirement
from kg.write.staging import StagedInput, StatementKey


class SnapshotRun:
    """Of two runs of one source, the one that starts later wins, and the other stops.

    The ledger holds the number of each source's open run, and each commit checks it. So this
    holds among nodes too, and a run that is killed leaves nothing that another has to wait for.
    """

    def __init__(self, ledger: Ledger, staged: StagedInput) -> None:
        self._ledger, self._input = ledger, staged
        self._number = secrets.randbits(62) + 1
        self._others_before = 0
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
