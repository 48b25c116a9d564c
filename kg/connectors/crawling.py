"""Reads another system into one document, and has a catalog ingest that."""

import io
from collections.abc import Callable
from typing import BinaryIO, Protocol

import msgspec

from kg.connectors.options import CrawlOptions
from kg.connectors.patterns import Patterns
from kg.connectors.streams import endpoints
from kg.ledger.sources import SourceStatus
from kg.model.foreign.names import Binding
from kg.model.statements import check_source
from kg.writing.reports import IngestReport
from kg.writing.requests import IngestOptions


class Backend(Protocol):
    """A store in this process, or a server."""

    def ingest(self, given: BinaryIO, options: IngestOptions) -> IngestReport: ...
    def aliases(self) -> list[Binding]: ...
    def sources(self) -> list[SourceStatus]: ...


def crawl(backend: Backend, url: str, options: CrawlOptions) -> IngestReport:
    """Each kind of system loads its own libraries, and no other's."""
    document = (_streams if endpoints.is_stream(url) else _database)(backend, url, options)
    settings = IngestOptions(service=options.service, force=options.force, dry_run=options.dry_run)
    return backend.ingest(io.BytesIO(msgspec.json.encode(document)), settings)


def _database(backend: Backend, url: str, options: CrawlOptions) -> object:
    from kg.connectors import addresses
    from kg.connectors.databases.survey import survey
    from kg.formats.crawl_document import KEY

    address, patterns = addresses.parse(url), Patterns(options.include, options.exclude)
    options.refuse_those_of_brokers()
    source, earlier = _source(backend, address.location, address.source, options.service)
    return {KEY: survey(address, patterns, source, None if options.full else earlier)}


def _streams(backend: Backend, url: str, options: CrawlOptions) -> object:
    from kg.connectors.streams.survey import survey
    from kg.formats.streams_document import KEY

    endpoint = endpoints.parse(url)
    of_topics, of_schemas = (
        _source(backend, endpoint.location, named, options.service)[0]
        for named in (endpoint.source, endpoint.source_of_schemas)
    )
    return {KEY: survey(endpoint, options, of_topics, of_schemas)}


def _source(
    backend: Backend, location: str, named: Callable[[str | None], str], service: str | None
) -> tuple[str, str | None]:
    """With its watermark. It keeps the name of its first crawl, with a service or without."""
    bound = (each.service for each in backend.aliases() if each.location == location)
    choices = [named(each) for each in (service, None, *bound)]
    check_source(choices[0])
    known = [each for each in backend.sources() if each.name in choices]
    known.sort(key=lambda each: (each.last_success is None, choices.index(each.name)))
    return (known[0].name, known[0].watermark) if known else (choices[0], None)
