"""Test suites: the stored ones, and the one that each table and topic has by itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from starlette.responses import Response

from api.http import responses
from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import AsOf, Lane, Routes, convert
from api.protocols.openmetadata import lookup
from api.protocols.openmetadata.lookup import Include
from api.protocols.openmetadata.reading import Reading
from api.protocols.openmetadata.writing import Writing
from kg import NotFoundError, UsageError
from kg.formats.openmetadata import entities
from kg.formats.openmetadata.entities import answer
from kg.model import identity, references
from kg.model.entities import Entity
from kg.model.presentation import reference
from kg.model.quality import CASE, SUITE
from kg.model.records import Record
from kg.model.structure import Document

routes = Routes(
    "/api/v1/dataQuality",
    "OpenMetadata: dataQuality/testSuites",
    protocol="openmetadata",
    is_lenient=True,
)

_ASSET_KEYS = ("basicEntityReference", "executableEntityReference")
_OBJECT, _SUITE = json_of("om.Object"), json_of("om.TestSuite")


class _Additions(msgspec.Struct, rename="camel"):
    test_suite_id: str
    test_case_ids: list[str]


class SuiteReading(Reading):
    def by_id(
        self,
        call: Call,
        id: str,
        fields: str = "",
        include: Include = "non-deleted",
        as_of: AsOf | None = None,
    ) -> Response | Callable[[], Response]:
        """The suite with this id. A table's or a topic's own suite has the id of that asset."""
        if as_of is None and (asset := asset_by_id(call, id)):
            return partial(_respond, call, asset)
        return super().by_id(call, id, fields, include, as_of)

    def by_name(
        self,
        call: Call,
        fqn: str,
        fields: str = "",
        include: Include = "non-deleted",
        as_of: AsOf | None = None,
    ) -> Response | Callable[[], Response]:
        """The suite of this name. An asset's own is named by its full name and `.testSuite`."""
        holder, _, last = fqn.rpartition(".")
        is_own = as_of is None and last.casefold() == SUITE.casefold()
        if is_own and (asset := _asset_named(call, holder)):
            return partial(_respond, call, asset)
        return super().by_name(call, fqn, fields, include, as_of)


class SuiteWriting(Writing):
    def _record(self, call: Call, request: Any) -> Record:
        if isinstance(request, dict) and any(map(request.get, _ASSET_KEYS)):
            raise UsageError("For a table's own suite, send this to testSuites/basic.")
        return super()._record(call, request)


def asset_by_id(call: Call, text: str) -> Entity | None:
    entity_id = identity.parse_id(text)
    found = references.by_id(call.ledger, entity_id) if entity_id else None
    is_tested = found and found.type in call.ledger.model.types[CASE].containers
    return found if found and is_tested and not found.deleted else None


def own_cases(call: Call, asset: Entity) -> list[Entity]:
    cases = (each for each in call.ledger.children(asset.id) if each.type.name == CASE)
    return sorted(cases, key=lambda case: case.full_name)


def _asset_named(call: Call, full_name: str) -> Entity | None:
    kinds = call.ledger.model.types[CASE].containers
    found = (lookup.located(call, kind, full_name) for kind in kinds)
    return next((each for each in found if each and not each.deleted), None)


def _respond(call: Call, asset: Entity) -> Response:
    return responses.json(_own_suite(call, asset))


def _own_suite(call: Call, asset: Entity) -> Document:
    suite = {k: v for k, v in entities.suite_reference(asset).items() if k != "type"}
    return suite | {
        "version": 0.1,
        "basic": True,
        "basicEntityReference": reference(asset),
        "tests": [entities.case_reference(c) for c in own_cases(call, asset) if not c.deleted],
    }


@routes("PUT /testSuites/executable", "editor", Lane.READ, takes=_OBJECT, gives=_SUITE)
@routes("POST /testSuites/executable", "editor", Lane.READ, takes=_OBJECT, gives=_SUITE)
@routes("PUT /testSuites/basic", "editor", Lane.READ, takes=_OBJECT, gives=_SUITE)
@routes("POST /testSuites/basic", "editor", Lane.READ, takes=_OBJECT, gives=_SUITE)
def own_suite(call: Call, body: Body) -> Document:
    """Answers with the suite that an asset has anyway. It keeps no description, owner or tag."""
    request = convert(body.json(), dict[str, Any])
    name = next(filter(None, map(request.get, _ASSET_KEYS)), None)
    if not isinstance(name, str):
        raise UsageError("Add `basicEntityReference`, the full name of a table or a topic.")
    if not (asset := _asset_named(call, name)):
        raise NotFoundError(f'No table or topic is named "{name}".')
    if {key for key, value in request.items() if value} - {"name", *_ASSET_KEYS}:
        call.warnings.append("An asset's own suite keeps nothing but its cases.")
    return _own_suite(call, asset)


@routes("PUT /testCases/logicalTestCases", "editor", Lane.WRITE, takes=_OBJECT, gives=_SUITE)
def add_cases(call: Call, body: Body) -> Document:
    """Adds cases to a suite."""
    asked, types = convert(body.json(), _Additions), call.ledger.model.types
    with call.ledger.write_lock:
        suite = lookup.by_id(call, types[SUITE], asked.test_suite_id)
        had = suite.document.get("tests", [])
        added = [lookup.by_id(call, types[CASE], each).iri for each in asked.test_case_ids]
        return _with_cases(call, suite, [*dict.fromkeys([*had, *added])])


@routes("DELETE /testCases/logicalTestCases/{suite}/{id}", "editor", Lane.WRITE, gives=_SUITE)
def remove_case(call: Call, suite: str, id: str) -> Document:
    """Takes a case out of a suite."""
    types = call.ledger.model.types
    with call.ledger.write_lock:
        found, case = lookup.by_id(call, types[SUITE], suite), lookup.by_id(call, types[CASE], id)
        kept = [iri for iri in found.document.get("tests", ()) if iri != case.iri]
        return _with_cases(call, found, kept)


def _with_cases(call: Call, suite: Entity, iris: list[str]) -> Document:
    before, after = {"tests": suite.document.get("tests", [])}, {"tests": iris}
    return answer(lookup.writer(call).revise(suite, before, after, None), call.ledger.entity)
