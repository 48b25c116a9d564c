"""Test cases, which the client places by a link, and lists by their suite or their asset."""

from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from typing import Any

from api.http.calls import Call
from api.http.routing import Whole
from api.protocols.openmetadata import lookup
from api.protocols.openmetadata.lookup import Include
from api.protocols.openmetadata.quality import definitions, suites
from api.protocols.openmetadata.reading import (
    MOST_IN_A_PAGE,
    Reading,
    latest_result,
    to_cursor,
    to_position,
)
from api.protocols.openmetadata.writing import Writing
from kg import RefusedError, UsageError
from kg.findings import Finding
from kg.formats.openmetadata import entities as quality
from kg.formats.openmetadata.entities import answer
from kg.ledger.listing import Position, Selection
from kg.model import names
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.quality import CASE, DEFINITION, STATUS, SUITE, Status, column_path
from kg.model.records import Record
from kg.model.references import locate
from kg.model.structure import Document
from kg.operations.quality import cases_of

_LINK = "write <#E::table::NAME>, <#E::table::NAME::columns::COLUMN> or the same with topic."


class CaseWriting(Writing):
    def _record(self, call: Call, request: Any) -> Record:
        if isinstance(request, dict) and "fullyQualifiedName" not in request:
            request = self._placed(call, dict(request))
        record = super()._record(call, request)
        return replace(record, placeholders=definitions.standard(record.body.get(DEFINITION)))

    def _placed(self, call: Call, request: Document) -> Document:
        link, name = request.pop("entityLink", None), request.get("name")
        if not (isinstance(link, str) and (parsed := quality.parse_link(link))):
            raise RefusedError([Finding(_LINK, "/entityLink", name and str(name), CASE)])
        kind, full_name, column = parsed
        asset = lookup.located(call, call.ledger.model.types[kind], full_name)
        if asset and isinstance(name, str):
            plain = [*names.split(asset.full_name), name]
            if known := quality.case_of(call.ledger, asset, column, name):
                request["name"] = known.document["name"]
            elif locate(call.ledger, self._type, plain):
                request["name"] = quality.qualified(column, name)
        return request | {
            "entity": {"type": kind, "fullyQualifiedName": full_name},
            "column": column,
        }


class CaseReading(Reading):
    def filtered(
        self,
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
            return self.page(call, limit, after, before, fields, include)
        if before:
            raise UsageError("A filtered list of cases is paged with `after` alone.")
        deleted = lookup.deleted_as(include)
        with call.ledger.snapshot():
            scopes = [_in_suite(call, test_suite_id)] if test_suite_id is not None else []
            if entity_link is not None:
                scopes.append(_linked(call, entity_link, with_columns=include_all_tests))
            first, *others = scopes or [call.ledger.listing.every(Selection(CASE, None, deleted))]
            ids = [{case.id for case in scope} for scope in others]
            cases = {
                Position(0, case.full_name, case.id): case
                for case in first
                if all(case.id in each for each in ids)
                and deleted in (None, case.deleted)
                and test_case_status in (None, case.document.get(STATUS))
            }
            start = to_position(after) if after else Position(0, "", "")
            rest = sorted(place for place in cases if place[1:] > start[1:])
            shown, entities = rest[: min(limit, MOST_IN_A_PAGE)], lru_cache(call.ledger.entity)
            data = [answer(cases[p], entities) | latest_result(call, cases[p]) for p in shown]
        onward = {"after": to_cursor(shown[-1])} if 0 < len(shown) < len(rest) else {}
        return {"data": data, "paging": {"total": len(cases)} | onward}


def _in_suite(call: Call, suite_id: str) -> Iterable[Entity]:
    if asset := suites.asset_by_id(call, suite_id):
        return suites.own_cases(call, asset)
    suite = lookup.by_id(call, call.ledger.model.types[SUITE], suite_id)
    return cases_of(call.ledger, Subject(suite))


def _linked(call: Call, link: str, *, with_columns: bool) -> Iterable[Entity]:
    if not (parsed := quality.parse_link(link)):
        raise UsageError(f"entityLink: {_LINK}")
    kind, full_name, column = parsed
    asset = lookup.located(call, call.ledger.model.types[kind], full_name)
    return [
        case
        for case in (suites.own_cases(call, asset) if asset else ())
        if ".".join(column_path(case)) == column or (with_columns and not column)
    ]
