"""Reads another system into one document, and has a catalog ingest that."""

import io
import shlex
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import msgspec

from kg.connectors import passwords
from kg.connectors.options import CrawlOptions
from kg.connectors.patterns import Patterns
from kg.connectors.streams import endpoints
from kg.model.foreign.names import Crawled
from kg.model.reports import IngestReport
from kg.model.statements import check_source
from kg.operations.base import Run
from kg.operations.entities import GetCrawled, ListAliases, ListSources
from kg.operations.pending import Ingest

_TEST_FLAGS = {"minRate": "--min-rate", "maxRate": "--max-rate", "window": "--rate-window"}


@dataclass(frozen=True, slots=True)
class _Source:
    name: str
    watermark: str | None = None
    earlier: Crawled = field(default_factory=Crawled)
    warnings: tuple[str, ...] = ()


def crawl(run: Run, url: str, options: CrawlOptions) -> IngestReport:
    """Each kind of system loads its own libraries, and no other's."""
    document = (_streams if endpoints.is_stream(url) else _database)(run, url, options)
    file = io.BytesIO(msgspec.json.encode(document))
    return run(Ingest(file, service=options.service, force=options.force, dry_run=options.dry_run))


def source_name(run: Run, url: str, service: str | None) -> str:
    """Of what a crawl would write."""
    if endpoints.is_stream(url):
        endpoint = endpoints.parse(url)
        return _source(run, endpoint.locations, endpoint.source, service).name
    from kg.connectors.databases import addresses

    address = addresses.parse(url)
    return _source(run, [address.location], address.source, service).name


def _database(run: Run, url: str, options: CrawlOptions) -> object:
    from kg.connectors.databases import addresses
    from kg.connectors.databases.connector import survey
    from kg.formats.crawl_document import DATABASE_KEY as KEY

    address, patterns = addresses.parse(url), Patterns(options.include, options.exclude)
    options.refuse_those_of_brokers()
    source = _source(run, [address.location], address.source, options.service)
    earlier = None if options.full else source.watermark
    found = survey(address, patterns, source.name, earlier, force=options.force)
    found.command = _command(address.file_url or url, options)
    found.warnings += source.warnings
    return {KEY: found}


def _streams(run: Run, url: str, options: CrawlOptions) -> object:
    from kg.connectors.streams.connector import survey
    from kg.formats.crawl_document import STREAMS_KEY as KEY

    endpoint = endpoints.parse(url)
    of_topics, of_schemas = (
        _source(run, endpoint.locations, named, options.service)
        for named in (endpoint.source, endpoint.source_of_schemas)
    )
    earlier = Crawled(topics=of_topics.earlier.topics, subjects=of_schemas.earlier.subjects)
    sources = (of_topics.name, of_schemas.name)
    found = survey(endpoint, options, *sources, earlier, of_topics.watermark)
    found.command = _command(url, options)
    found.warnings += of_topics.warnings + (of_schemas.warnings if options.registry else ())
    return {KEY: found}


def _source(
    run: Run,
    locations: Collection[str],
    named: Callable[[str | None], str],
    service: str | None,
) -> _Source:
    """It keeps the name of its first crawl, with a service or without.

    A service's name for a source goes to the first location. Later ones are named as with none.
    """
    bound = (each.service for each in run(ListAliases()) if each.location in locations)
    choices, own = [named(each) for each in (service, None, *bound)], named(None)
    check_source(choices[0])
    known = [each for each in run(ListSources()) if each.name in choices]
    known.sort(key=lambda each: (not each.entities, choices.index(each.name)))
    elsewhere = {}
    for each in known:
        earlier = run(GetCrawled(each.name))
        if each.name == own or not earlier.locations or {*earlier.locations} & {*locations}:
            return _Source(each.name, each.watermark, earlier)
        elsewhere[each.name] = earlier.locations[0]
    if (usual := choices[0]) not in elsewhere:
        return _Source(usual)
    warning = (
        f'the source "{usual}" is {elsewhere[usual]}, so this one is "{own}". Neither retires the '
        "other's assets, and those of one name are taken to be one. If it has only moved, run: "
        f"catagraph sources remove {shlex.quote(usual)}"
    )
    return _Source(own, warnings=(warning,))


def _command(url: str, options: CrawlOptions) -> str:
    """What repeats a crawl with `--force`."""
    if options.command:
        return options.command
    words = ["catagraph", "crawl", passwords.as_variables(url)]
    flags: list[tuple[str, object]] = [
        ("--service", options.service),
        *(("--include", each) for each in options.include),
        *(("--exclude", each) for each in options.exclude),
        ("--registry", options.registry and passwords.as_variables(options.registry)),
        ("--samples", options.samples or None),
    ]
    for rule in options.tests:
        words += ["--test-schema"] * bool(rule.get("schema"))
        flags += [(flag, rule.get(key)) for key, flag in _TEST_FLAGS.items()]
    words += [word for flag, value in flags if value is not None for word in (flag, str(value))]
    return shlex.join([*words, "--force"])
