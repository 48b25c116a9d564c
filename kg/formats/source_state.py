"""What a source has sent so far about each of its tool's names.

OpenLineage and DataHub describe one thing in many messages. The messages are added up in one JSON
document for each name, its state, and the records are made from that.
"""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy

from kg.findings import Finding, Origin
from kg.formats.openlineage import runs
from kg.model import samples
from kg.model.foreign.names import Identities
from kg.model.records import Reading, Snapshot, SourceState
from kg.model.structure import Document
from kg.model.times import now

PASSED_OVER = "The catalog has no fields for"

_DATAHUB_RUN = "urn:li:dataProcessInstance:"
_PROFILE = "datasetProfile"


class SourceStates:
    """One source's states during one write. For `--sync` they start empty."""

    def __init__(self, identities: Identities, source: str, *, starts_empty: bool) -> None:
        self.source = source
        self.touched: dict[str, Origin] = {}
        """The keys that this write changes, each with the place of its last message."""
        self.other_parts: set[str] = set()
        """Parts of the source that have no state, and that this write replaces too."""
        self.passed_over: Counter[str] = Counter()
        self._identities = identities
        self.starts_empty = starts_empty
        self._stored: dict[str, dict[str, Document]] = {}
        self._own: dict[str, Document] = {}

    def _of_all(self, key: str) -> dict[str, Document]:
        if key not in self._stored:
            self._stored[key] = self._identities.source_states(key)
        return self._stored[key]

    def __getitem__(self, key: str) -> Document:
        """A key's state, which is empty if it has none. To change it, use `open`."""
        if key not in self._own:
            stored = {} if self.starts_empty else self._of_all(key).get(self.source, {})
            self._own[key] = deepcopy(stored)
        return self._own[key]

    def open(self, key: str, origin: Origin) -> Document:
        self.touched[key] = origin
        return self[key]

    def every(self, key: str) -> list[Document]:
        """This source's state for a key, and then those of the other sources."""
        others = (body for source, body in self._of_all(key).items() if source != self.source)
        return [self[key], *others]

    def readings(self, noun: str) -> Iterator[Reading]:
        """The changed states, and the snapshot of their parts. Yield these after the records."""
        for key in self.touched:
            if self.starts_empty or self[key] != self._of_all(key).get(self.source, {}):
                yield _with_ages(self.source, key, self[key])
        if self.passed_over:
            counts = ", ".join(f"{n:,} {name}" for name, n in sorted(self.passed_over.items()))
            yield Finding(f"{PASSED_OVER} these {noun}: {counts}.")
        yield Snapshot(self.source, parts=frozenset({*self.touched, *self.other_parts}))


def _with_ages(source: str, key: str, body: Document | None) -> SourceState:
    """Adds the times that retention goes by. A DataHub run dates from its last message."""
    if not body:
        return SourceState(source, key, None)
    oldest_run = now() if key.startswith(_DATAHUB_RUN) else runs.oldest(body.get("runs", {}))
    has_samples = any(field != samples.profile_counts(field) for field in _field_profiles(body))
    return SourceState(source, key, body, oldest_run, _profiled(body) if has_samples else None)


def without_runs(old: SourceState, before: int) -> SourceState:
    if not old.body or old.key.startswith(_DATAHUB_RUN):
        return SourceState(old.source, old.key, None)
    return _with_ages(
        old.source, old.key, old.body | {"runs": runs.since(old.body["runs"], before)}
    )


def without_samples(old: SourceState) -> SourceState:
    """Changes the body in place."""
    for field in _field_profiles(old.body or {}):
        for name in field.keys() - samples.profile_counts(field).keys():
            del field[name]
    return _with_ages(old.source, old.key, old.body)


def _field_profiles(body: Document) -> list[Document]:
    """The aspect is kept as it came, so it may have any form."""
    fields = body.get("aspects", {}).get(_PROFILE, {}).get("fieldProfiles")
    return [each for each in fields if isinstance(each, dict)] if isinstance(fields, list) else []


def _profiled(body: Document) -> int:
    time = body["aspects"][_PROFILE].get("timestampMillis")
    return time if isinstance(time, int) and 0 <= time < now() else now()
