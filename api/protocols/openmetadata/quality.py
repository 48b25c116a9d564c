"""The routes under `/api/v1/dataQuality/`, where they differ from those of other types.

Besides the stored suites, each table and topic has a suite of its own, which is only its cases.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

from starlette.responses import Response

from kg import NotFoundError, UsageError
from kg.formats.openmetadata.entities import (
    ASSET_KEYS,
    LINK_HINT,
    case_reference,
    collections,
    located,
    parse_link,
    suite_reference,
)
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.filters import Selection
from kg.model.presentation import reference
from kg.model.quality import CASE, STATUS, SUITE, Details, Result, Run, Status, column_path
from kg.model.structure import Document
from kg.operations.openmetadata import (
    AddTestResult,
    ChangeSuite,
    EntityKey,
    Include,
    child_cases,
    deleted_as,
    tested_asset_by_id,
    tested_asset_named,
)
from kg.operations.quality import results_of
from kg.operations.view import View

from ...http import responses
from ...http.bodies import Body
from ...http.calls import Call
from ...http.openapi import json_of
from ...http.parameters import AsOf, Whole, convert
from ...http.routing import Router
from .. import tool_session
from . import entities
from .bodies import OBJECT, SuiteCases, TestCaseResult, described
from .responses import read_entity, written

_MOST_RESULTS = 10_000
_NOT_KEPT = ("sampleData", "dimensionResults", "incidentId")
"""Fields of a result. The first two hold a table's rows."""
_IMPLIED = ("id", "fqn", "testCaseFQN", "testCase", "testDefinition")

_cases, _suites = ROUTERS = [
    Router(f"/api/v1/{path}", f"OpenMetadata: {path}", role="reader", is_lenient=True, gives=gives)
    for path, gives in (
        ("dataQuality/testCases", OBJECT),
        ("dataQuality/testSuites", json_of("om.TestSuite")),
    )
]
_write = partial(_cases.add, role="editor", pool="write")


@_cases.get("", gives=json_of("om.TestCasePage"), is_lenient=False)
def page_of_cases(
    call: Call,
    limit: Whole = 10,
    after: str = "",
    before: str = "",
    fields: str = "",
    include: Include = "non-deleted",
    test_suite_id: str | None = None,
    entity_link: str | None = None,
    include_all_tests: bool = False,
    test_case_status: Status | None = None,
) -> Document:
    """A page of at most 1,000. With `includeAllTests`, a table's link takes its columns too."""
    if (test_suite_id, entity_link, test_case_status) == (None, None, None):
        collection = collections(call.state.model)[CASE]
        return entities.page(call, collection, limit, after, before, fields, include)
    deleted = deleted_as(include)
    with call.session.view() as view:
        scopes = [_in_suite(view, test_suite_id)] if test_suite_id is not None else []
        if entity_link is not None:
            scopes.append(_linked(view, entity_link, with_columns=include_all_tests))
        first, *others = scopes or [view.every(Selection(CASE, None, deleted))]
        ids = [{case.id for case in scope} for scope in others]
        cases = (
            case
            for case in first
            if all(case.id in each for each in ids)
            and deleted in (None, case.deleted)
            and test_case_status in (None, case.document.get(STATUS))
        )
        return entities.filtered_page(view, cases, limit, after, before)


def _in_suite(view: View, suite_id: str) -> Iterable[Entity]:
    if asset := tested_asset_by_id(view, suite_id):
        return child_cases(view, asset)
    iris = EntityKey(SUITE, suite_id).find(view).document.get("tests", ())
    return filter(None, (view.entity(identity.id_of(iri)) for iri in iris))


def _linked(view: View, link: str, *, with_columns: bool) -> Iterable[Entity]:
    if not (parsed := parse_link(link)):
        raise UsageError(f"entityLink: {LINK_HINT}")
    kind, full_name, column = parsed
    asset = located(view.directory, view.model.types[kind], full_name)
    return [
        case
        for case in (child_cases(view, asset) if asset else ())
        if ".".join(column_path(case)) == column or (with_columns and not column)
    ]


@_write("POST", "/testCaseResults/{fqn:path}", takes=described(TestCaseResult))
def add_result(call: Call, body: Body, fqn: str) -> Document:
    """Adds a result, in place of any of the same time. The latest gives the case its status."""
    request = _without_nulls(convert(body.json(), Document))
    result = _parse_result(request)
    case = tool_session(call).run(AddTestResult(fqn, result))
    call.warnings += [f"{key} is not kept." for key in _NOT_KEPT if request.get(key)]
    return _render_result(case, Run.of(result))


@_cases.get("/testCaseResults/{fqn:path}")
def results(call: Call, fqn: str, start_ts: Whole = 0, end_ts: Whole | None = None) -> Document:
    """The results between two times, newest first. More than 10,000 are refused."""
    with call.session.view() as view:
        case = EntityKey(CASE, fqn, "name").find(view)
        found = results_of(view, case, _MOST_RESULTS + 1, start_ts, end_ts)
    if len(found) > _MOST_RESULTS:
        raise UsageError(f"There are more than {_MOST_RESULTS:,}. Narrow startTs and endTs.")
    return {"data": [_render_result(case, each) for each in found], "paging": {"total": len(found)}}


def _parse_result(request: Document) -> Result:
    known = [*TestCaseResult.__annotations__, *_NOT_KEPT, *_IMPLIED]
    for key in (key for key in request if key not in known):
        raise UsageError(f'A result has no field "{key}".{names.did_you_mean(key, known)}')
    if isinstance(values := request.get("testResultValue"), list):
        request = request | {"testResultValue": [*map(_without_nulls, values)]}
    given = convert(request, TestCaseResult)
    return Result(given["timestamp"], given["testCaseStatus"], convert(request, Details))


def _without_nulls(value: Any) -> Any:
    return {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value


def _render_result(case: Entity, run: Run) -> Document:
    return run | {"testCaseFQN": case_reference(case)["fullyQualifiedName"]}


@_write("PUT", "/logicalTestCases", takes=described(SuiteCases), gives=json_of("om.TestSuite"))
def add_to_suite(call: Call, body: Body) -> Response:
    """Adds cases to a suite."""
    given = convert(body.json(), SuiteCases)
    operation = ChangeSuite(given.test_suite_id, add=given.test_case_ids)
    return written(call, tool_session(call).run(operation))


@_write("DELETE", "/logicalTestCases/{suite}/{id}", gives=json_of("om.TestSuite"))
def remove_from_suite(call: Call, suite: str, id: str) -> Response:
    """Takes a case out of a suite."""
    return written(call, tool_session(call).run(ChangeSuite(suite, remove=(id,))))


@_suites.get("/{id}")
def suite_by_id(
    call: Call,
    id: str,
    fields: str = "",
    include: Include = "non-deleted",
    as_of: AsOf | None = None,
) -> Response | partial[Response]:
    """The suite with this id. A table's or a topic's own suite has the id of that asset."""
    with call.session.view() as view:
        if as_of is None and (asset := tested_asset_by_id(view, id)):
            return responses.json(_own_suite(view, asset))
    return read_entity(call, EntityKey(SUITE, id), fields, include, as_of)


@_suites.get("/name/{fqn:path}")
def suite_by_name(
    call: Call,
    fqn: str,
    fields: str = "",
    include: Include = "non-deleted",
    as_of: AsOf | None = None,
) -> Response | partial[Response]:
    """The suite of this name. An asset's own is named by its full name and `.testSuite`."""
    holder, _, last = fqn.rpartition(".")
    if as_of is None and last.casefold() == SUITE.casefold():
        with call.session.view() as view:
            if asset := tested_asset_named(view, holder):
                return responses.json(_own_suite(view, asset))
    return read_entity(call, EntityKey(SUITE, fqn, "name"), fields, include, as_of)


@_suites.put("/executable", role="editor", takes=OBJECT)
@_suites.post("/executable", role="editor", takes=OBJECT)
@_suites.put("/basic", role="editor", takes=OBJECT)
@_suites.post("/basic", role="editor", takes=OBJECT)
def own_suite(call: Call, body: Body) -> Document:
    """Answers with the suite that an asset has anyway. It keeps no description, owner or tag."""
    request = convert(body.json(), Document)
    name = next(filter(None, map(request.get, ASSET_KEYS)), None)
    if not isinstance(name, str):
        raise UsageError("Add `basicEntityReference`, the full name of a table or a topic.")
    with call.session.view() as view:
        if not (asset := tested_asset_named(view, name)):
            raise NotFoundError(f'No table or topic is named "{name}".')
        if {key for key, value in request.items() if value} - {"name", *ASSET_KEYS}:
            call.warnings.append("An asset's own suite keeps nothing but its cases.")
        return _own_suite(view, asset)


def _own_suite(view: View, asset: Entity) -> Document:
    suite = {k: v for k, v in suite_reference(asset).items() if k != "type"}
    return suite | {
        "version": 0.1,
        "basic": True,
        "basicEntityReference": reference(asset),
        "tests": [case_reference(case) for case in child_cases(view, asset) if not case.deleted],
    }
