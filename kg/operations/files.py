"""Reads that take or give files: checking a change, and exporting the catalog."""

import io
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated

import orjson
from msgspec.structs import replace

from kg.check.report import CheckOptions, CheckReport
from kg.formats.export.options import FORMATS, ExportOptions, ExportReport, Job
from kg.model import filters
from kg.model.entities import Entity
from kg.operations.base import Read, Upload, operation
from kg.operations.fields import (
    AsOf,
    Database,
    Dialect,
    Doc,
    Inputs,
    OpenOutput,
    Ref,
    Schema,
    Types,
)
from kg.operations.lineage import GetLineage
from kg.operations.view import View, find_in

EXPORT_MEDIA_TYPES = {name: each.media_type for name, each in FORMATS.items()}
_RDF_FORMATS = {each.media_type: each for each in FORMATS.values() if each.is_graph}
RDF_MEDIA_TYPES = tuple(_RDF_FORMATS)


@operation("check", http="POST /check", role="reader", pool="export")
class Check(Read[CheckReport], frozen=True):
    """What the files would break, and whom to tell. Stores nothing."""

    inputs: Inputs
    source: Annotated[str | None, Doc("Whose entity files these are. By default, files.")] = None
    service: Annotated[str | None, Doc("The service of the dbt project, or of SQL's tables.")] = (
        None
    )
    sync: Annotated[bool, Doc("What the source no longer lists counts as dropped.")] = False
    subject: Annotated[str | None, Doc("The file is a new schema for this subject.")] = None
    waive: Annotated[tuple[str, ...], Doc("An intended break, or a new subject or project.")] = ()
    strict: Annotated[bool, Doc("Fail also on warnings about the change.")] = False
    dialect: Dialect = None
    database: Database = None
    schema: Schema = None

    def upload(self) -> Upload:
        return Upload(self.inputs, reads_sql=bool(self.dialect))

    def run(self, view: View) -> CheckReport:
        from kg.check.breaks import check

        how = self.source, self.service, self.sync, self.subject, self.waive, self.strict
        options = CheckOptions(*how, self.dialect, self.database, self.schema)
        return check(view.store, self.inputs, options)


@operation("export", http="GET /export", role="reader")
class Export(Read[ExportReport], frozen=True):
    """Streams the live catalog, or what passes the filters, as it was at one moment."""

    output: OpenOutput
    format: Annotated[str, Doc("The format to write.")] = "jsonld"
    services: Annotated[tuple[Ref, ...], Doc("Only what is in this service.", name="service")] = ()
    domains: Annotated[tuple[Ref, ...], Doc("Only what is in this domain.", name="domain")] = ()
    types: Types = ()
    lineage: Annotated[Ref | None, Doc("Only this asset and its lineage.")] = None
    base_iri: Annotated[str | None, Doc("The server's URL, or your own namespace for ids.")] = None
    publisher: Annotated[str | None, Doc("Who publishes the catalog, for DCAT.")] = None
    as_of: AsOf = None

    @property
    def options(self) -> ExportOptions:
        """Raises if they do not go together."""
        chosen = self.services, self.domains, self.types, self.lineage
        return ExportOptions(self.format, *chosen, self.base_iri, self.publisher, self.as_of)

    def run(self, view: View) -> ExportReport:
        from kg.formats.export.exporter import export

        options, related, progress = self.options, None, view.store.progress
        if self.lineage is not None:
            found = GetLineage(self.lineage, "both", edges=False).run(view)
            related = {asset.id.partition("#")[0] for asset in (found.root, *found.nodes)}
        if view.time is not None:  # Today's name of a service or a domain will do as well.
            services, domains = (
                _iris(view, "service", self.services),
                _iris(view, "domain", self.domains),
            )
            options = replace(self, services=services, domains=domains).options
        return export(view.directory, options, related, self.output, progress)


def _iris(view: View, kind: filters.Kind, refs: tuple[Ref, ...]) -> tuple[str, ...]:
    return tuple(filters.entity(view.directory, kind, ref, finder=find_in).iri for ref in refs)


class GetTriples(Read[bytes], frozen=True):
    """One entity or edge as RDF, in one of `RDF_MEDIA_TYPES`."""

    entity: Entity
    media_type: str
    base_iri: str | None = None
    with_lineage: bool = False
    """Whether the edges that start or end at the entity come too."""

    def run(self, view: View) -> bytes:
        own = self._written(view)
        edges = view.edges_of(self.entity) if self.with_lineage else []
        if not edges:
            return own
        chosen = _RDF_FORMATS[self.media_type]
        chosen.write(Job(edges, view.directory, output := io.BytesIO(), self.base_iri))
        if chosen is not FORMATS["jsonld"]:
            return own + output.getvalue()
        document, lineage = orjson.loads(own), orjson.loads(output.getvalue())
        prefixes = {key: iri for key, iri in lineage["@context"].items() if key != "@version"}
        if isinstance(context := document["@context"], dict):
            document["@context"] = prefixes | context
        else:
            document["@context"] = [
                prefixes,
                *(context if isinstance(context, list) else [context]),
            ]
        key = "@graph" if "@graph" in document else "@included"
        return orjson.dumps(document | {key: [*document.get(key, ()), *lineage["@graph"]]})

    def _written(self, view: View) -> bytes:
        from kg.formats.export.native import compacted

        chosen, output = _RDF_FORMATS[self.media_type], io.BytesIO()
        job = Job([self.entity], view.directory, output, self.base_iri)
        if chosen is FORMATS["jsonld"]:
            return compacted(self.entity, job)
        chosen.write(job)
        return output.getvalue()


def in_memory(
    contents: Mapping[Path, bytes], meter: Callable[[int], None] | None = None
) -> list[Inputs]:
    """Files for a field `inputs`. They can refer to each other, and to nothing on the disk."""
    from kg.formats import bundles
    from kg.formats.file_system import FileLocation

    openers = {path: partial(io.BytesIO, content) for path, content in contents.items()}
    sent = bundles.sent(openers, meter)
    return [FileLocation(path, sent) for path in contents]
