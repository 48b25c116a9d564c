"""Reads a broker, a registry or both into one document."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager

from kg.connectors.options import CrawlOptions
from kg.connectors.streams import endpoints, expectations
from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.registry import Registry
from kg.connectors.streams.selection import Selection
from kg.errors import UnavailableError, UsageError
from kg.formats.streams_document import Broker, Schemas, Streams
from kg.model.subjects import KEY, VALUE, topic_named_by


def survey(endpoint: Endpoint, options: CrawlOptions, of_topics: str, of_schemas: str) -> Streams:
    """The last two name the sources. A broker's registry that fails costs only the schemas."""
    beside = endpoints.registry_beside(endpoint, options)
    selection = Selection(options.include, options.exclude)
    found = Streams(endpoint.platform, endpoint.location, endpoint.label)
    with ExitStack() as held:
        registry = None
        if beside and beside.scheme != "glue":
            registry = held.enter_context(closing(Registry(beside)))
        if endpoint.is_broker:
            found.broker = _broker(endpoint, selection, of_topics)
        if beside:
            found.schemas = Schemas(of_schemas)
            topics = {each.name for each in found.broker.topics} if found.broker else None
            try:
                if registry:
                    found.schemas.subjects = registry.subjects(_wanted(selection, topics))
                else:
                    with _extra("aws", "glue"):
                        from kg.connectors.streams import glue
                    found.schemas.subjects = glue.subjects(beside, topics or (), found.warnings)
            except UnavailableError as error:
                if not found.broker:
                    raise
                found.schemas.error = str(error)
        if found.broker and options.samples:
            from kg.connectors.streams import decoding, sampling

            decoder = decoding.Decoder(registry)
            sampling.take(endpoint, found.broker, options.samples, decoder)
            found.warnings += decoder.warnings()
        if found.broker and options.tests:
            from kg.connectors.streams import decoding, topic_tests

            given = (found.schemas, options.tests, decoding.Decoder(registry))
            topic_tests.run(endpoint, found.broker, *given)
    listed = [each.name for each in found.broker.topics] if found.broker else []
    found.warnings += [
        f'the pattern "{text}" matches nothing. A pattern is a glob of a topic\'s whole name.'
        for text in (*selection.idle(), *expectations.idle(listed, options.tests))
    ]
    return found


def _broker(endpoint: Endpoint, selection: Selection, source: str) -> Broker:
    if endpoint.scheme == "kafka":
        with _extra("kafka", "kafka"):
            from kg.connectors.streams import kafka
        return kafka.read(endpoint, selection, source)
    with _extra("aws", "kinesis"):
        from kg.connectors.streams import kinesis
    return kinesis.read(endpoint, selection, source)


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
