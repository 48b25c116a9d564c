"""The schemas of an AWS Glue registry, as subjects."""

from collections.abc import Collection, Iterator
from typing import Any

from botocore.exceptions import ClientError

from kg.connectors.streams import aws
from kg.connectors.streams.endpoints import Endpoint
from kg.formats.streams_document import some
from kg.formats.subjects import Subject, Version
from kg.languages import Level
from kg.model.subjects import topic_named_by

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


def subjects(endpoint: Endpoint, topics: Collection[str], warnings: list[str]) -> list[Subject]:
    """Glue's serializers name a schema as its stream is named."""
    registry, found = endpoint.path[1:], []
    with aws.connect(endpoint) as client:
        # A registry that is not there would else look like one that has lost its schemas.
        client.get_registry(RegistryId={"RegistryName": registry})
        listed = aws.listed(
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
                if not aws.is_missing(error):
                    message = (
                        f"{endpoint.cause(error)}. The catalog keeps what it had. Allow the call."
                    )
                    found.append(Subject(name, "NONE", [], topic, message))
    if unbound:
        warnings.append(
            f"schemas of {endpoint.address} are left out, as no crawled topic has their name: "
            f"{some(unbound)}. Give one to its topic with: catagraph ingest FILE --topic REF"
        )
    return found


def _subject(client: Any, key: dict[str, str], topic: str | None) -> Subject:
    schema = client.get_schema(SchemaId=key)
    versions = [*_versions(client, key, schema)]
    mode = schema["Compatibility"]
    subject = Subject(key["SchemaName"], _LEVELS[mode], versions, topic)
    subject.checkpoint, subject.is_closed = schema.get("SchemaCheckpoint"), mode == "DISABLED"
    return subject


def _versions(client: Any, key: dict[str, str], schema: dict[str, Any]) -> Iterator[Version]:
    """A version that was deleted, or that failed Glue's own check, leaves a hole."""
    for number in range(1, schema["LatestSchemaVersion"] + 1):
        try:
            version = client.get_schema_version(
                SchemaId=key, SchemaVersionNumber={"VersionNumber": number}
            )
        except ClientError as error:
            if not aws.is_missing(error):
                raise
        else:
            if version["Status"] == "AVAILABLE":
                yield Version(number, schema["DataFormat"], version["SchemaDefinition"])
