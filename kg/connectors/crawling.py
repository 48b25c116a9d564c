"""A crawl: a connector fetches one document, and the catalog ingests it."""

import io
import shlex
from collections.abc import Collection
from functools import partial

import msgspec

from kg.connectors import passwords
from kg.connectors.base import CrawlRequest, CrawlSource, SourceNamer, check_queries, connector_for
from kg.connectors.options import CrawlOptions
from kg.model.foreign.names import CrawledNames
from kg.model.reports import IngestReport
from kg.model.statements import check_source
from kg.operations.base import Runner
from kg.operations.entities import GetCrawled, ListAliases, ListSources
from kg.operations.ingestion import Ingest
from kg.progress import Progress, silent

_TEST_FLAGS = {"minRate": "--min-rate", "maxRate": "--max-rate", "window": "--rate-window"}


def crawl(
    run: Runner, url: str, options: CrawlOptions, progress: Progress = silent
) -> IngestReport:
    connector = connector_for(url)
    connector.check(options)
    check_queries(connector, options)
    find_source = partial(_source, run, connector.locations, service=options.service)
    command = _command(connector.written_url, options)
    request = CrawlRequest(options, find_source(connector.source_name), command, find_source)

    def ingest(document: object) -> IngestReport:
        file = io.BytesIO(msgspec.json.encode(document))
        return run(
            Ingest(file, service=options.service, force=options.force, dry_run=options.dry_run)
        )

    report = ingest(connector.fetch(request))
    if options.queries and (report.stored or options.dry_run):
        # They are traced against the tables just stored, and no crawl's snapshot retires them.
        name = f"queries:{request.source.name.removeprefix('crawl:')}"
        report = report.plus(ingest(connector.fetch_queries(find_source(lambda _: name), progress)))
    return report


def source_name(run: Runner, url: str, service: str | None) -> str:
    """The source that a crawl of this URL would write."""
    connector = connector_for(url)
    return _source(run, connector.locations, connector.source_name, service).name


def _source(
    run: Runner,
    locations: Collection[str],
    named: SourceNamer,
    service: str | None,
) -> CrawlSource:
    """A source keeps the name of its first crawl, whether or not a service is given later.

    If two locations are given one service, the first is named after the service, and the second
    after its location.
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
            return CrawlSource(each.name, each.watermark, earlier)
        elsewhere[each.name] = earlier.locations[0]
    if (usual := choices[0]) not in elsewhere:
        return CrawlSource(usual, None, CrawledNames())
    warning = (
        f'the source "{usual}" is {elsewhere[usual]}, so this one is "{own}". Neither retires the '
        "other's assets, and those of one name are taken to be one. If it has only moved, run: "
        f"catagraph sources remove {shlex.quote(usual)}"
    )
    return CrawlSource(own, None, CrawledNames(), (warning,))


def _command(url: str, options: CrawlOptions) -> str:
    """The command that repeats a crawl with `--force`."""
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
    return shlex.join([*words, *["--queries"] * options.queries, "--force"])
