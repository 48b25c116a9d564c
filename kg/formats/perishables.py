"""The runs and the samples in dossiers: how old they are, and a dossier without them."""

from kg.formats.openlineage import runs
from kg.model import samples
from kg.model.records import SourceState
from kg.model.structure import Document
from kg.model.times import now

_DATAHUB_RUN = "urn:li:dataProcessInstance:"
_PROFILE = "datasetProfile"


def dossier(source: str, key: str, body: Document | None) -> SourceState:
    """With the ages that its expiry goes by. A run of DataHub's is as old as its last word."""
    if not body:
        return SourceState(source, key, None)
    oldest_run = now() if key.startswith(_DATAHUB_RUN) else runs.oldest(body.get("runs", {}))
    has_samples = any(field != samples.profile_counts(field) for field in _field_profiles(body))
    return SourceState(source, key, body, oldest_run, _profiled(body) if has_samples else None)


def without_runs(old: SourceState, before: int) -> SourceState:
    if not old.body or old.key.startswith(_DATAHUB_RUN):
        return SourceState(old.source, old.key, None)
    return dossier(old.source, old.key, old.body | {"runs": runs.since(old.body["runs"], before)})


def without_samples(old: SourceState) -> SourceState:
    """Changes the body in place."""
    for field in _field_profiles(old.body or {}):
        for name in field.keys() - samples.profile_counts(field).keys():
            del field[name]
    return dossier(old.source, old.key, old.body)


def _field_profiles(body: Document) -> list[Document]:
    """The aspect is kept as it came, so it may have any form."""
    fields = body.get("aspects", {}).get(_PROFILE, {}).get("fieldProfiles")
    return [each for each in fields if isinstance(each, dict)] if isinstance(fields, list) else []


def _profiled(body: Document) -> int:
    time = body["aspects"][_PROFILE].get("timestampMillis")
    return time if isinstance(time, int) and 0 <= time < now() else now()
