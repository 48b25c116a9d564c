"""The facet `dataQualityAssertions`, as test cases and their results."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from kg.findings import Finding, Origin
from kg.formats.forms import convert
from kg.formats.openlineage.events import Name
from kg.model import names
from kg.model.foreign.names import Naming
from kg.model.quality import CASE, DEFINITION, Result
from kg.model.records import Reading, Record
from kg.model.structure import Document

FACET = "dataQualityAssertions"


class Assertion(msgspec.Struct):
    assertion: Name
    success: bool
    column: str | None = None
    name: str | None = None
    """dbt's is that of its manifest, so both speak of one case."""


class _Facet(msgspec.Struct):
    assertions: list[Assertion] = []


class Report(NamedTuple):
    dataset: str
    time: int
    """Milliseconds since 1970."""
    assertion: Assertion


def reports(facets: Document, dataset: str, time: int, path: str) -> list[Report]:
    facet = convert(facets.get(FACET, {}), _Facet, f"{path}/facets/{FACET}")
    return [Report(dataset, time, each) for each in facet.assertions]


def readings(
    told: list[tuple[Report, Origin]], naming_of: Callable[[str], Naming], source: str
) -> Iterator[Reading]:
    """Assertions of one name and one time are one run, which fails if any of them does."""
    cases: dict[str, tuple[Assertion, Origin]] = {}
    passed: dict[tuple[str, int], bool] = defaultdict(lambda: True)
    for (dataset, time, assertion), origin in told:
        asset = naming_of(dataset)
        if asset.type not in ("table", "topic"):
            message = "its assertions are left out, because only tables and topics have tests."
            yield Finding(message, "", asset.full_name, asset.type, origin)
            continue
        name = assertion.name or "_".join(filter(None, (assertion.assertion, assertion.column)))
        full_name = f"{asset.full_name}.{names.quote(names.printable(name))}"
        cases[full_name] = assertion, origin
        passed[full_name, time] &= assertion.success
    for (full_name, time), has_passed in passed.items():
        assertion, origin = cases[full_name]
        kind = names.quote(names.printable(assertion.assertion))
        body = {"entityType": CASE, "fullyQualifiedName": full_name, DEFINITION: kind}
        body["column"] = names.printable(assertion.column or "")
        definition = {"entityType": DEFINITION, "fullyQualifiedName": kind}
        result = Result(time, "Success" if has_passed else "Failed", {})
        yield Record(body, origin, source, partial=True, placeholders=(definition,), result=result)
