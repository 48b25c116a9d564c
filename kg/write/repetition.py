"""Remembers the hash of a source's files, so that the same files need not be read again."""

import hashlib
from collections.abc import Iterable, Sequence

from kg.formats.file_system import FileLocation
from kg.ledger.ledger import Ledger
from kg.model.limits import MEBIBYTE
from kg.model.reports import IngestReport
from kg.model.times import now

WORTHWHILE_BYTES = MEBIBYTE // 4


def are_files(inputs: Iterable[object]) -> bool:
    """Whether every input is a file that can be read twice."""
    return all(
        isinstance(each, FileLocation) and each.file_system.has(each.path) for each in inputs
    )


class Repetition:
    """Tells when an ingestion repeats an earlier one, so that its files need only be hashed."""

    def __init__(
        self, ledger: Ledger, inputs: Sequence[object], source: str, options: tuple[object, ...]
    ) -> None:
        """`options` are those that change how the inputs are read."""
        self._ledger = ledger
        self._inputs = inputs
        self._source = source
        self._options = options
        self._digest = self._hash()
        self._others_before = self._digest and ledger.inputs.writes_of_others

    def _hash(self) -> bytes | None:
        """`None` unless every input is a file that can be read twice, and they are not small."""
        whole, size = hashlib.sha256(), 0
        for place in self._inputs:
            if not isinstance(place, FileLocation) or not place.file_system.has(place.path):
                return None
            try:
                with place.file_system.open(place.path) as stream:
                    own = hashlib.file_digest(stream, "sha256")  # type: ignore[call-overload]
                    size += stream.tell()
            except OSError:
                return None
            whole.update(own.digest() + ascii(place.path.suffixes).encode())
        if size < WORTHWHILE_BYTES:
            return None
        from importlib.metadata import version

        model = self._ledger.model
        rules = (version("catagraph"), model.fingerprint, model.turtle("shapes"))
        whole.update(ascii((*self._options, *rules)).encode())
        return whole.digest()

    def recall(self, *, dry_run: bool) -> IngestReport | None:
        ledger, is_real = self._ledger, not dry_run
        if self._digest is None:
            return None
        with ledger.transaction():
            if ledger.sources.open_run(self._source):
                return None  # That run may yet retire what these inputs list.
            records = ledger.inputs.records_of(self._source, self._digest)
            if records is not None and is_real:
                ledger.sources.note_run(self._source, now(), [])
        return None if records is None else IngestReport(unchanged=records, stored=is_real)

    def remember(self, report: IngestReport) -> None:
        """Stores the digest. Do not call it for dbt or JSON-LD, which read files beside them."""
        ledger, is_clean = self._ledger, report.stored and not (report.refused or report.warnings)
        if self._digest and is_clean and self._hash() == self._digest:
            with ledger.transaction():
                if ledger.inputs.writes_of_others == self._others_before:
                    records = report.created + report.updated + report.unchanged
                    ledger.inputs.note(self._source, self._digest, ledger.head, records)
