"""The parts of an event that are read, and its data quality assertions as test results."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from kg.findings import Finding, Origin
from kg.formats.messages import MalformedError, convert
from kg.model import names
from kg.model.foreign.names import Naming
from kg.model.quality import CASE, DEFINITION, Result
from kg.model.records import Reading, Record
from kg.model.structure import Document

Name = Annotated[str, msgspec.Meta(min_length=1)]
Facets = dict[str, dict[str, Any] | None] | None
State = Literal["OTHER", "START", "RUNNING", "COMPLETE", "ABORT", "FAIL"]

ASSERTIONS = "dataQualityAssertions"


class _EventStruct(msgspec.Struct, rename="camel", omit_defaults=True):
    pass


class QualifiedName(_EventStruct):
    namespace: Name
    name: Name


class JobOrDataset(QualifiedName):
    """A job or a dataset."""

    facets: Facets = None
    input_facets: Facets = None
    output_facets: Facets = None

    @property
    def every_facet(self) -> dict[str, dict[str, Any]]:
        every = (self.facets or {}) | (self.input_facets or {}) | (self.output_facets or {})
        return {name: facet for name, facet in every.items() if facet is not None}


class EventRun(_EventStruct):
    run_id: Name
    facets: Facets = None


class OpenLineageEvent(_EventStruct):
    event_time: str
    event_type: State | None = None
    run: EventRun | None = None
    job: JobOrDataset | None = None
    dataset: JobOrDataset | None = None
    inputs: list[JobOrDataset] | None = None
    outputs: list[JobOrDataset] | None = None

    @property
    def time(self) -> int:
        """Microseconds since 1970."""
        try:
            moment = datetime.fromisoformat(self.event_time)
            return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6)
        except (ValueError, OverflowError):
            raise MalformedError(
                "/eventTime", "write a time such as 2025-01-31T09:00:00Z."
            ) from None


class FacetField(_EventStruct):
    name: str
    type: str | None = None
    description: str | None = None
    fields: "list[FacetField] | None" = None


class SchemaFacet(_EventStruct):
    fields: list[FacetField] | None = None


class Documentation(_EventStruct):
    description: str | None = None


class FacetOwner(_EventStruct):
    name: str


class OwnershipFacet(_EventStruct):
    owners: list[FacetOwner] | None = None


class Symlink(_EventStruct):
    namespace: str
    name: str
    type: str = ""


class Symlinks(_EventStruct):
    identifiers: list[Symlink] | None = None


class Transformation(_EventStruct):
    type: str | None = None
    subtype: str | None = None


class InputField(QualifiedName):
    field: str
    transformations: list[Transformation] | None = None


class OutputField(_EventStruct):
    input_fields: list[InputField] | None = None


class ColumnLineageFacet(_EventStruct):
    fields: dict[str, OutputField] | None = None
    dataset: list[InputField] | None = None


class LineageEnd(_EventStruct):
    """An end of an edge in the facet `lineage`. A job without a name is the event's own."""

    type: Literal["DATASET", "JOB"] = "DATASET"
    namespace: Name | None = None
    name: Name | None = None

    def __post_init__(self) -> None:
        if not (self.namespace and self.name) and (self.namespace or self.name or not self.is_job):
            raise ValueError('it needs both "namespace" and "name"')

    @property
    def is_job(self) -> bool:
        return self.type == "JOB"


class LineageInput(LineageEnd):
    field: str | None = None
    transformations: list[Transformation] | None = None


class FieldSources(_EventStruct):
    inputs: list[LineageInput] | None = None


class DatasetLineage(_EventStruct):
    inputs: list[LineageInput] | None = None
    fields: dict[str, FieldSources] | None = None


class LineageEntry(LineageEnd):
    inputs: list[LineageInput] | None = None
    fields: dict[str, FieldSources] | None = None


class JobLineage(_EventStruct):
    entries: list[LineageEntry]


class LifecycleChange(_EventStruct):
    lifecycle_state_change: str = ""
    previous_identifier: QualifiedName | None = None


class Sql(_EventStruct):
    query: str | None = None


class DbtConfig(_EventStruct):
    materialized: str | None = None


class DbtModel(_EventStruct):
    config: DbtConfig | None = None


class JobType(_EventStruct):
    integration: str | None = None
    job_type: str | None = None


class Parent(_EventStruct):
    job: QualifiedName


class ErrorMessage(_EventStruct):
    message: str | None = None


def parse(data: object) -> OpenLineageEvent:
    event = convert(data, OpenLineageEvent)
    if not (event.job or event.dataset):
        raise MalformedError("/job", 'missing. An event needs a "job" or a "dataset".')
    return event


def lacking(data: Document) -> Iterator[str]:
    """The paths of the fields that the specification requires, and `parse` does not."""
    yield from (f"/{key}" for key in ("producer", "schemaURL") if data.get(key) is None)
    holders = {f"/{key}": data.get(key) for key in ("run", "job", "dataset")}
    for key in ("inputs", "outputs"):
        listed = data[key] if isinstance(data.get(key), list) else []
        holders |= {f"/{key}/{number}": each for number, each in enumerate(listed)}
    for path, holder in holders.items():
        for kind in ("facets", "inputFacets", "outputFacets"):
            facets = holder.get(kind) if isinstance(holder, dict) else None
            for name, facet in facets.items() if isinstance(facets, dict) else ():
                for key in ("_producer", "_schemaURL"):
                    if isinstance(facet, dict) and facet.get(key) is None:
                        yield f"{path}/{kind}/{names.printable(str(name))}/{key}"


class Assertion(msgspec.Struct):
    assertion: Name
    success: bool
    column: str | None = None
    name: str | None = None
    """dbt sends the name that its manifest has, so both mean the same test case."""


class _Assertions(msgspec.Struct):
    assertions: list[Assertion] = []


class AssertionReport(NamedTuple):
    dataset: str
    time: int
    """Milliseconds since 1970."""
    assertion: Assertion


def assertion_reports(
    facets: Document, dataset: str, time: int, path: str
) -> list[AssertionReport]:
    facet = convert(facets.get(ASSERTIONS, {}), _Assertions, f"{path}/facets/{ASSERTIONS}")
    return [AssertionReport(dataset, time, each) for each in facet.assertions]


def assertion_readings(
    told: list[tuple[AssertionReport, Origin]], naming_of: Callable[[str], Naming], source: str
) -> Iterator[Reading]:
    """Assertions of one name and one time are one run, which fails if any of them does."""
    cases: dict[str, tuple[Assertion, Origin]] = {}
    passed: dict[tuple[str, int], bool] = defaultdict(lambda: True)
    for (dataset, time, assertion), origin in told:
        asset = naming_of(dataset)
        if asset.type not in ("table", "topic"):
            message = "its assertions are left out, because only tables and topics have tests."
            yield Finding(message, "", asset.full_name, asset.type).at(origin)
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
