"""The aspects as they were sent, and the same without values of data and credentials."""

from collections.abc import Callable
from typing import Any

from kg.formats.datahub import aspects
from kg.ledger.ledger import Ledger
from kg.model import samples
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.samples import MASK, Hides
from kg.model.structure import Document

PROFILE, ASSERTION_RUN = "datasetProfile", "assertionRunEvent"
CREDENTIALS = frozenset(
    {
        *("corpUserCredentials", "dataHubConnectionDetails", "dataHubSecretValue"),
        *("globalSettingsInfo", "icebergWarehouseInfo", "inviteToken"),
    }
)

_OF_A_SERIES = ("timestampMillis", "eventGranularity", "messageId", "partitionSpec")
_OF_A_PROFILE = (*_OF_A_SERIES, "rowCount", "columnCount", "sizeInBytes")
_OF_A_RUN = (*_OF_A_SERIES, "runId", "asserteeUrn", "assertionUrn", "status")
_OF_A_RESULT = ("type", "severity", "rowCount", "missingCount", "unexpectedCount", "externalUrl")
_QUOTING = {
    "datasetUsageStatistics": ("topSqlQueries",),
    "operation": ("queries",),
    "partitionsSummary": ("minPartition", "maxPartition"),
}
_WHOLE_TABLE = ("FULL_TABLE_SNAPSHOT", "SAMPLE")


def as_sent(ledger: Ledger, urn: Urn) -> Document:
    """Each aspect as the last source sent it. For a time series, that is the latest value.

    The result holds data values and credentials, so pass it to `redacted` before showing it.
    """
    sent: Document = {}
    for state in ledger.identities.source_states(urn.text).values():
        for name, held in state.get("aspects", {}).items():
            if not aspects.is_outdated(name, held, sent.get(name, {})):
                sent[name] = held
    return sent


def redacted(sent: Document, hides_in: Callable[[str], Hides] | None = None) -> Document:
    """For an admin, `hides_in` gives the mask of an aspect's dataset. Others get no values."""
    shown = {}
    for name, value in sent.items():
        if name in _QUOTING or name in aspects.TIME_SERIES:
            shown[name] = _aspect(name, value, hides_in(name) if hides_in else samples.hide_all)
        elif hides_in or name not in CREDENTIALS:
            shown[name] = value
    return shown


def _aspect(name: str, value: Document, hides: Hides) -> Document:
    if not hides(()):
        return value
    shown = {key: held for key, held in value.items() if key not in _QUOTING.get(name, ())}
    if name == PROFILE:
        shown, fields = _only(value, _OF_A_PROFILE), aspects.plain(value.get("fieldProfiles"))
        if isinstance(fields, list):
            shown["fieldProfiles"] = [_field(f, hides) for f in fields if isinstance(f, dict)]
    elif name == ASSERTION_RUN:
        shown = _only(value, _OF_A_RUN)
        if isinstance(result := value.get("result"), dict):
            shown["result"] = _only(result, _OF_A_RESULT)
    if spec := shown.get("partitionSpec"):
        shown["partitionSpec"] = _partition(spec)
    return shown


def _field(profile: Document, hides: Hides) -> Document:
    path = urns.field_path(str(profile.get("fieldPath", "")))
    return samples.profile_counts(profile) if hides(path) else profile


def _partition(spec: Any) -> Document:
    """A partition is named by its values."""
    shown = _only(spec, ("type", "timePartition")) if isinstance(spec, dict) else {}
    is_whole = isinstance(spec, dict) and spec.get("partition") in _WHOLE_TABLE
    return shown | {"partition": spec["partition"] if is_whole else MASK}


def _only(value: Document, keys: tuple[str, ...]) -> Document:
    return {key: held for key, held in value.items() if key in keys}
