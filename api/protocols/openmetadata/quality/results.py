"""The results of a test case."""

from typing import Any

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes, Whole, convert
from api.protocols.openmetadata import lookup
from kg import UsageError
from kg.formats.openmetadata.entities import case_reference
from kg.model import names
from kg.model.entities import Entity
from kg.model.quality import CASE, STATUS, Details, Result, Run, Status
from kg.model.records import Record
from kg.model.statements import PARTIAL
from kg.model.structure import Document
from kg.operations.quality import shown

routes = Routes(
    "/api/v1/dataQuality/testCases/testCaseResults",
    "OpenMetadata: dataQuality/testCases",
    protocol="openmetadata",
    is_lenient=True,
)

_MOST_IN_A_PAGE = 10_000
_OBJECT = json_of("om.Object")
_NOT_KEPT = ("sampleData", "dimensionResults", "incidentId")
"""The first two hold a table's rows."""
_IMPLIED = ("id", "fqn", "testCaseFQN", "testCase", "testDefinition")


class _Run(msgspec.Struct, rename="camel"):
    timestamp: Whole
    test_case_status: Status


@routes("POST /{fqn*}", "editor", Lane.WRITE, takes=json_of("om.TestCaseResult"), gives=_OBJECT)
def add(call: Call, body: Body, fqn: str) -> Document:
    """Adds a result, in place of any of the same time. The latest gives the case its status."""
    request = _without_nulls(convert(body.json(), dict[str, Any]))
    result, writer = _result(request), lookup.writer(call)
    with call.ledger.write_lock:
        case = lookup.by_name(call, call.ledger.model.types[CASE], fqn)
        named = {"entityType": CASE, "fullyQualifiedName": case.full_name}
        part = f"{PARTIAL}results"
        record = Record(named, source=writer.author.name, part=part, partial=True, result=result)
        lookup.stored(*writer.put([record]))
    call.warnings += [f"{key} is not kept." for key in _NOT_KEPT if request.get(key)]
    return _answer(case, result)


@routes("GET /{fqn*}", "reader", Lane.READ, gives=_OBJECT)
def between(call: Call, fqn: str, start_ts: Whole = 0, end_ts: Whole | None = None) -> Document:
    """The results between two times, newest first. More than 10,000 are refused."""
    with call.ledger.snapshot():
        case = lookup.by_name(call, call.ledger.model.types[CASE], fqn)
        found = call.ledger.results.of(case.id, _MOST_IN_A_PAGE + 1, start_ts, end_ts)
        found = shown(call.ledger, case, found, is_admin=call.caller.may("admin"))
    if len(found) > _MOST_IN_A_PAGE:
        raise UsageError(f"There are more than {_MOST_IN_A_PAGE:,}. Narrow startTs and endTs.")
    return {"data": [_answer(case, each) for each in found], "paging": {"total": len(found)}}


def _result(request: Document) -> Result:
    known = ["timestamp", STATUS, *Details.__annotations__, *_NOT_KEPT, *_IMPLIED]
    for key in (key for key in request if key not in known):
        raise UsageError(f'A result has no field "{key}".{names.did_you_mean(key, known)}')
    run = convert(request, _Run)
    if isinstance(values := request.get("testResultValue"), list):
        request = request | {"testResultValue": [*map(_without_nulls, values)]}
    return Result(run.timestamp, run.test_case_status, convert(request, Details))


def _without_nulls(value: Any) -> Any:
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def _answer(case: Entity, result: Result) -> Document:
    return Run.of(result) | {"testCaseFQN": case_reference(case)["fullyQualifiedName"]}
