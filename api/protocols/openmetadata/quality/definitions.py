"""Test definitions: those that a request makes, and those that the client takes for granted."""

import re
from typing import Any

from api.http.calls import Call
from api.protocols.openmetadata.writing import Writing
from kg.model.model import BUILT_IN
from kg.model.quality import DEFINITION
from kg.model.records import Record
from kg.model.structure import Document

_STANDARD = re.compile(
    r"columnValue(Lengths|Max|Mean|Median|Min|StdDev|sSum|s)ToBeBetween"
    r"|columnValues(MissingCount|ToBe(AtExpectedLocation|InSet|NotInSet|NotNull|Unique))"
    r"|columnValuesTo(Not)?MatchRegex"
    r"|table(ColumnCount|RowCount)To(BeBetween|Equal)|tableRowInsertedCountToBeBetween"
    r"|table(ColumnNameToExist|ColumnToMatchSet|CustomSQLQuery|Diff)"
)


class DefinitionWriting(Writing):
    def _record(self, call: Call, request: Any) -> Record:
        """The client's `entityType` says what is tested."""
        if isinstance(request, dict):
            request = {"appliesTo" if k == "entityType" else k: v for k, v in request.items()}
        return super()._record(call, request)


def standard(name: object) -> tuple[Document, ...]:
    """A stand-in for a test that the client can run, and that OpenMetadata has from the start."""
    if not (isinstance(name, str) and _STANDARD.fullmatch(name)):
        return ()
    data_types = BUILT_IN.schemas["common.json"]["$defs"]["dataType"]["enum"]
    known = {
        "entityType": DEFINITION,
        "fullyQualifiedName": name,
        "appliesTo": "TABLE" if name.startswith("table") else "COLUMN",
        "testPlatforms": ["OpenMetadata"],
        "toolData": {
            "validatorClass": f"{name[0].upper()}{name[1:]}Validator",
            "supportedDataTypes": data_types,
        },
    }
    return (known,)
