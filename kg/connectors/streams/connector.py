"""Reads a broker, a registry or both into one document."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

from kg.connectors.options import CrawlOptions, unmatched_patterns
from kg.connectors.patterns import HINT, Selection, found_nothing
from kg.connectors.streams import endpoints
from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.registry import Registry
from kg.errors import UnavailableError, UsageError
from kg.formats.crawl_document import Broker, Schemas, Streams
from kg.model.foreign.names import Crawled
from kg.model.subjects import KEY, VALUE, topic_named_by


def survey(
    endpoint: Endpoint,
    options: CrawlOptions,
    of_topics: str,
    of_schemas: str,
    earlier: Crawled,
    account: str | None,
) -> Streams:
    """`earlier` is what the two sources have, and `account` whose it is.

    A broker's registry that fails costs only the schemas.
    """
    beside = endpoints.registry_beside(endpoint, options)
    selection = Selection(options.include, options.exclude)
    found = Streams(endpoint.platform, endpoint.location, endpoint.label)
    earlier = Crawled() if options.force else earlier
    with ExitStack() as held:
        registry = None
        if beside and beside.scheme != "glue":
            registry = held.enter_context(closing(Registry(beside)))
        if endpoint.is_broker:
            found.broker = _broker(endpoint, selection, of_topics, set(earlier.topics))
            _check_same_account(endpoint, account, found.broker.account)
        if beside:
            found.schemas = schemas = Schemas(of_schemas)
            topics = {each.name for each in found.broker.topics} if found.broker else None
            try:
                if registry:
                    schemas.subjects = registry.subjects(_wanted(selection, topics))
                else:
                    with _extra("aws", "glue"):
                        from kg.connectors.streams import aws
                    schemas.subjects = aws.read_subjects(beside, topics or (), found.warnings)
                schemas.out_of_sight = [*_unseen(earlier.subjects, schemas, found.broker, registry)]
            except UnavailableError as error:
                if not found.broker:
                    raise
                schemas.error = str(error)
        if not (found.schemas and found.schemas.error):  # A pattern may be meant for a subject.
            found.warnings += selection.check()
        if not options.force:
            _check_not_empty(endpoint, found)
        if found.broker and options.samples:
            from kg.connectors.streams import sampling

            decoder = sampling.Decoder(registry)
            sampling.take(endpoint, found.broker, options.samples, decoder)
            found.warnings += decoder.warnings()
        if found.broker and options.tests:
            from kg.connectors.streams import sampling, topic_tests

            given = (found.schemas, options.tests, sampling.Decoder(registry))
            topic_tests.run(endpoint, found.broker, *given)
    listed = [each.name for each in found.broker.topics] if found.broker else []
    idle = unmatched_patterns(listed, options.tests)
    found.warnings += [f'the pattern "{text}" matches nothing. {HINT}' for text in idle]
    return found


def _check_not_empty(endpoint: Endpoint, found: Streams) -> None:
    if found.broker and not found.broker.topics:
        raise found_nothing("topic", endpoint.address)
    if not (found.broker or (found.schemas and found.schemas.subjects)):
        raise found_nothing("subject", endpoint.address)


def _check_same_account(endpoint: Endpoint, earlier: str | None, account: str | None) -> None:
    if earlier and account and earlier != account:
        raise UsageError(
            f"{endpoint.address} was crawled in the account {earlier}, and your AWS credentials "
            f"are of {account}. Use others, or give that account a URL of its own: "
            f"{endpoint.address}/{account}"
        )


def _unseen(
    earlier: Iterable[str], schemas: Schemas, broker: Broker | None, registry: Registry | None
) -> Iterator[str]:
    """The subjects of earlier crawls that were not read, and may still be there."""
    read = {each.name for each in schemas.subjects if each.versions or each.error}
    hidden = set(broker.out_of_sight if broker else ())
    listed = {each.name for each in broker.topics} if broker else set()
    for name in (each for each in earlier if each not in read):
        topic = topic_named_by(name, (VALUE, KEY))
        if name in hidden or topic in hidden:
            yield name
        elif broker and topic and topic not in listed:
            continue  # It goes with its topic.
        elif registry and (not registry.names or registry.may_have(name)):
            yield name  # An empty registry may well be the wrong one.


def _broker(endpoint: Endpoint, selection: Selection, source: str, earlier: set[str]) -> Broker:
    if endpoint.scheme == "kafka":
        with _extra("kafka", "kafka"):
            from kg.connectors.streams import kafka
        return kafka.read(endpoint, selection, source, earlier)
    with _extra("aws", "kinesis"):
        from kg.connectors.streams import aws
    return aws.read_topics(endpoint, selection, source, earlier)


def _wanted(selection: Selection, topics: Collection[str] | None) -> Callable[[str], bool]:
    """A registry may serve several clusters, so a broker takes the subjects of its own topics."""

    def is_wanted(subject: str) -> bool:
        topic = topic_named_by(subject, (VALUE, KEY))
        if topic and topics is not None:
            return topic in topics
        return selection.takes(subject, topic or subject)

    return is_wanted


@contextmanager
def _extra(name: str, scheme: str) -> Iterator[None]:
    try:
        yield
    except ImportError:
        cure = f"Run: pip install 'catagraph[{name}]'"
        raise UsageError(f"There is no driver for {scheme}://. {cure}") from None
