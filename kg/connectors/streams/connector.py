"""The connectors of brokers and schema registries. Each imports its driver only when it reads."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from kg.connectors.base import Connector, CrawlRequest, CrawlSource, connector_for
from kg.connectors.options import (
    TOPIC_HINT,
    CrawlOptions,
    TopicPatterns,
    found_nothing,
    unmatched_patterns,
)
from kg.connectors.streams import endpoints
from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.registry import Registry
from kg.errors import UnavailableError, UsageError
from kg.formats.crawl import STREAMS_KEY
from kg.formats.crawl.document import Broker, Schemas, Streams
from kg.formats.subjects import RegisteredSubject
from kg.model.foreign.names import CrawledNames
from kg.model.subjects import KEY, VALUE, topic_named_by


class _EndpointConnector(Connector):
    takes_patterns = True

    def __init__(self, url: str, folder: Path) -> None:
        self.endpoint = endpoints.parse(url, folder)
        self.written_url, self.url = url, self.endpoint.url
        self.locations = self.endpoint.locations

    def source_name(self, service: str | None) -> str:
        return self.endpoint.source(service)

    def _new_document(self, request: CrawlRequest) -> Streams:
        endpoint = self.endpoint
        return Streams(
            endpoint.platform, endpoint.location, endpoint.label, command=request.command
        )


class _SchemaConnector(_EndpointConnector):
    """A registry. It is crawled by itself, or as the `--registry` of a broker."""

    def client(self) -> AbstractContextManager[Registry | None]:
        """For looking up schemas and subjects one by one, if the registry allows that."""
        return nullcontext()

    @abstractmethod
    def subjects(
        self, client: Registry | None, selection: TopicPatterns, found: Streams
    ) -> list[RegisteredSubject]:
        """The selected subjects, or those of the broker's topics in `found`."""

    def read_schemas(
        self, client: Registry | None, selection: TopicPatterns, found: Streams, source: CrawlSource
    ) -> None:
        found.schemas = schemas = Schemas(source.name)
        schemas.subjects = self.subjects(client, selection, found)
        schemas.out_of_sight = [*_unseen(source.earlier.subjects, schemas, found.broker, client)]

    def fetch(self, request: CrawlRequest) -> object:
        options, found = request.options, self._new_document(request)
        selection = TopicPatterns(options.include, options.exclude)
        with self.client() as client:
            self.read_schemas(client, selection, found, _unless_forced(request.source, options))
        found.warnings += [*selection.check(), *request.source.warnings]
        if not (options.force or (found.schemas and found.schemas.subjects)):
            raise found_nothing("subject", self.endpoint.address)
        return {STREAMS_KEY: found}


class RegistryConnector(_SchemaConnector):
    """A Confluent-compatible registry."""

    def client(self) -> AbstractContextManager[Registry]:
        return closing(Registry(self.endpoint))

    def subjects(
        self, client: Registry | None, selection: TopicPatterns, found: Streams
    ) -> list[RegisteredSubject]:
        assert client is not None
        topics = {each.name for each in found.broker.topics} if found.broker else None
        return client.subjects(_wanted(selection, topics))


class GlueConnector(_SchemaConnector):
    def check(self, options: CrawlOptions) -> None:
        raise UsageError(
            "Glue's schemas are read with their streams. Crawl kinesis:// or kafka://, "
            "and give this URL as its registry."
        )

    def subjects(
        self, client: Registry | None, selection: TopicPatterns, found: Streams
    ) -> list[RegisteredSubject]:
        with _extra("aws", "glue"):
            from kg.connectors.streams import aws
        topics = {each.name for each in found.broker.topics} if found.broker else set()
        return aws.read_subjects(self.endpoint, topics, found.warnings)


class _BrokerConnector(_EndpointConnector):
    @abstractmethod
    def read_topics(
        self, selection: TopicPatterns, source: str, earlier: Collection[str]
    ) -> Broker:
        """`earlier` are the topics of the last crawl."""

    def read_messages(self, found: Streams, options: CrawlOptions, client: Registry | None) -> None:
        """Adds the samples and test results that the options ask for."""

    def check(self, options: CrawlOptions) -> None:
        if options.samples:
            raise UsageError("Samples are taken from Kafka alone. Leave them out.")
        if options.tests:
            raise UsageError("A crawl runs tests on Kafka alone. Leave them out.")
        _registry_of(options)

    def fetch(self, request: CrawlRequest) -> object:
        options, found = request.options, self._new_document(request)
        selection, registry = TopicPatterns(options.include, options.exclude), _registry_of(options)
        source = _unless_forced(request.source, options)
        warnings = [*source.warnings]
        with registry.client() if registry else nullcontext() as client:
            found.broker = self.read_topics(selection, source.name, set(source.earlier.topics))
            _check_same_account(self.endpoint, source.watermark, found.broker.account)
            if registry:
                of_schemas = request.find_source(self.endpoint.source_of_schemas)
                warnings += of_schemas.warnings
                try:
                    registry.read_schemas(
                        client, selection, found, _unless_forced(of_schemas, options)
                    )
                except UnavailableError as error:  # The topics are still stored.
                    found.schemas = Schemas(of_schemas.name, error=str(error))
            if not (found.schemas and found.schemas.error):  # A pattern may be meant for a subject.
                found.warnings += selection.check()
            if not (options.force or found.broker.topics):
                raise found_nothing("topic", self.endpoint.address)
            self.read_messages(found, options, client)
        found.warnings += warnings
        return {STREAMS_KEY: found}


class KafkaConnector(_BrokerConnector):
    def check(self, options: CrawlOptions) -> None:
        registry, tests_schemas = _registry_of(options), any(r.get("schema") for r in options.tests)
        if tests_schemas and not isinstance(registry, RegistryConnector):
            raise UsageError("To test schemas, give a Confluent-compatible registry.")

    def read_topics(
        self, selection: TopicPatterns, source: str, earlier: Collection[str]
    ) -> Broker:
        with _extra("kafka", "kafka"):
            from kg.connectors.streams import kafka
        return kafka.read(self.endpoint, selection, source, earlier)

    def read_messages(self, found: Streams, options: CrawlOptions, client: Registry | None) -> None:
        from kg.connectors.streams import sampling, topic_tests

        assert found.broker is not None
        if options.samples:
            decoder = sampling.Decoder(client)
            sampling.take(self.endpoint, found.broker, options.samples, decoder)
            found.warnings += decoder.warnings()
        if options.tests:
            decoder = sampling.Decoder(client)
            topic_tests.run(self.endpoint, found.broker, found.schemas, options.tests, decoder)
        unmatched = unmatched_patterns([each.name for each in found.broker.topics], options.tests)
        found.warnings += [
            f'the pattern "{text}" matches nothing. {TOPIC_HINT}' for text in unmatched
        ]


class KinesisConnector(_BrokerConnector):
    def read_topics(
        self, selection: TopicPatterns, source: str, earlier: Collection[str]
    ) -> Broker:
        with _extra("aws", "kinesis"):
            from kg.connectors.streams import aws
        return aws.read_topics(self.endpoint, selection, source, earlier)


def _registry_of(options: CrawlOptions) -> _SchemaConnector | None:
    if not options.registry:
        return None
    endpoints.parse(options.registry)  # It words the error for a URL of another kind of system.
    if not isinstance(registry := connector_for(options.registry), _SchemaConnector):
        raise UsageError("A registry's URL starts with http://, https:// or glue://. Correct it.")
    return registry


def _unless_forced(source: CrawlSource, options: CrawlOptions) -> CrawlSource:
    """With `--force`, what earlier crawls found is not spared, so it need not be looked for."""
    return replace(source, earlier=CrawledNames()) if options.force else source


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
            continue  # Its topic has gone, so the subject is retired too.
        elif registry and (not registry.names or registry.may_have(name)):
            yield name  # An empty registry may well be the wrong one.


def _wanted(selection: TopicPatterns, topics: Collection[str] | None) -> Callable[[str], bool]:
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
