"""Kinesis streams as topics, and the schemas of a Glue registry as subjects."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ProfileNotFound

from kg.connectors.options import TopicPatterns
from kg.connectors.streams.endpoints import Endpoint
from kg.errors import UnavailableError, UsageError
from kg.formats.crawl.document import Broker, Gap, Topic, TopicSettings
from kg.formats.subjects import RegisteredSchema, RegisteredSubject
from kg.languages import Level
from kg.model.names import first_few
from kg.model.subjects import topic_named_by

_TRIES = 4

_HOUR = 3_600_000
_LEVELS: dict[str, Level] = {
    "NONE": "NONE",
    "DISABLED": "FULL_TRANSITIVE",
    "BACKWARD": "BACKWARD",
    "BACKWARD_ALL": "BACKWARD_TRANSITIVE",
    "FORWARD": "FORWARD",
    "FORWARD_ALL": "FORWARD_TRANSITIVE",
    "FULL": "FULL",
    "FULL_ALL": "FULL_TRANSITIVE",
}


@contextmanager
def _connect(endpoint: Endpoint) -> Iterator[Any]:
    """A client of the endpoint's service. An error that the caller lets through ends the crawl."""
    config = Config(
        connect_timeout=endpoint.timeout,
        read_timeout=endpoint.timeout,
        retries={"mode": "standard", "total_max_attempts": _TRIES},
    )
    given = endpoint.parameters
    try:
        try:
            session = boto3.Session(profile_name=given.get("profile"), region_name=endpoint.host)
            client = session.client(
                endpoint.scheme, endpoint_url=given.get("endpoint"), config=config
            )
        except (ProfileNotFound, ValueError) as error:
            message = f"The URL of {endpoint.address} is wrong: {endpoint.cause(error)}. Mend it."
            raise UsageError(message) from None
        try:
            yield client
        finally:
            client.close()
    except (BotoCoreError, ClientError) as error:
        raise UnavailableError(
            f"Cannot read {endpoint.address}: {endpoint.cause(error)}. "
            "Check the URL, and your AWS credentials and what they allow."
        ) from None


def _all_pages(client: Any, call: str, key: str, **parameters: object) -> list[Any]:
    """The items of all pages of a listing."""
    pages = client.get_paginator(call).paginate(**parameters)
    return [item for page in pages for item in page.get(key, ())]


def _is_missing(error: ClientError) -> bool:
    code = error.response.get("Error", {}).get("Code")
    return code in ("ResourceNotFoundException", "EntityNotFoundException")


def read_topics(
    endpoint: Endpoint, selection: TopicPatterns, source: str, earlier: Collection[str]
) -> Broker:
    found = Broker(source)
    with _connect(endpoint) as client:
        names = _all_pages(client, "list_streams", "StreamNames")
        found.out_of_sight = [n for n in names if n in earlier and not selection.takes(n)]
        for name in sorted(filter(selection.takes, names)):
            try:
                stream = client.describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]
            except ClientError as error:
                if not _is_missing(error):
                    found.topics.append(Topic(name, error=endpoint.cause(error)))
                continue
            found.account = stream["StreamARN"].split(":")[4]
            _check_account(endpoint, found.account)
            found.topics.append(topic := Topic(name, stream["OpenShardCount"] or None))
            if not endpoint.skips("settings"):
                topic.settings = _settings(stream)
            try:
                if not endpoint.skips("consumers"):
                    topic.consumers = _consumers(client, stream["StreamARN"])
            except ClientError as error:
                found.gaps.append(Gap("consumers", endpoint.cause(error), name))
    return found


def _check_account(endpoint: Endpoint, account: str) -> None:
    """With other credentials, one account's streams would take the place of another's."""
    if endpoint.path not in ("", f"/{account}"):
        raise UsageError(
            f"Your AWS credentials are of the account {account}, and not that of "
            f"{endpoint.address}. Use others, or correct the URL."
        )


def _settings(stream: dict[str, Any]) -> TopicSettings:
    others = {
        "streamMode": stream.get("StreamModeDetails", {}).get("StreamMode"),
        "encryptionType": stream.get("EncryptionType"),
    }
    return TopicSettings(
        retention_time=stream["RetentionPeriodHours"] * _HOUR,
        cleanup_policies=["delete"],
        topic_config={key: value for key, value in others.items() if value},
    )


def _consumers(client: Any, arn: str) -> list[str]:
    registered = _all_pages(client, "list_stream_consumers", "Consumers", StreamARN=arn)
    return sorted({c["ConsumerName"] for c in registered if c["ConsumerStatus"] != "DELETING"})


def read_subjects(
    endpoint: Endpoint, topics: Collection[str], warnings: list[str]
) -> list[RegisteredSubject]:
    """Glue's serializers name a schema as its stream is named."""
    registry, found = endpoint.path[1:], []
    with _connect(endpoint) as client:
        # A registry that is not there would else look like one that has lost its schemas.
        client.get_registry(RegistryId={"RegistryName": registry})
        listed = _all_pages(
            client, "list_schemas", "Schemas", RegistryId={"RegistryName": registry}
        )
        names, unbound = sorted(each["SchemaName"] for each in listed), []
        for name in names:
            topic = name if name in topics else topic_named_by(name)
            if topic not in topics:
                unbound.append(name)
                continue
            try:
                found.append(
                    _subject(client, {"RegistryName": registry, "SchemaName": name}, topic)
                )
            except ClientError as error:
                if not _is_missing(error):
                    message = (
                        f"{endpoint.cause(error)}. The catalog keeps what it had. Allow the call."
                    )
                    found.append(RegisteredSubject(name, "NONE", [], topic, message))
    if unbound:
        warnings.append(
            f"schemas of {endpoint.address} are left out, as no crawled topic has their name: "
            f"{first_few(unbound, 5)}. "
            "Give one to its topic with: catagraph ingest FILE --topic REF"
        )
    return found


def _subject(client: Any, key: dict[str, str], topic: str | None) -> RegisteredSubject:
    schema = client.get_schema(SchemaId=key)
    versions = [*_versions(client, key, schema)]
    mode = schema["Compatibility"]
    subject = RegisteredSubject(key["SchemaName"], _LEVELS[mode], versions, topic)
    subject.checkpoint, subject.is_closed = schema.get("SchemaCheckpoint"), mode == "DISABLED"
    return subject


def _versions(
    client: Any, key: dict[str, str], schema: dict[str, Any]
) -> Iterator[RegisteredSchema]:
    """Skips the versions that were deleted, or that failed Glue's own check."""
    for number in range(1, schema["LatestSchemaVersion"] + 1):
        try:
            version = client.get_schema_version(
                SchemaId=key, SchemaVersionNumber={"VersionNumber": number}
            )
        except ClientError as error:
            if not _is_missing(error):
                raise
        else:
            if version["Status"] == "AVAILABLE":
                yield RegisteredSchema(number, schema["DataFormat"], version["SchemaDefinition"])
