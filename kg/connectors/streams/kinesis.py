"""A region's Kinesis streams, as topics, and their registered consumers."""

from collections.abc import Collection
from typing import Any

from botocore.exceptions import ClientError

from kg.connectors.streams import aws
from kg.connectors.streams.endpoints import Endpoint
from kg.connectors.streams.selection import Selection
from kg.errors import UsageError
from kg.formats.streams_document import Broker, Gap, Settings, Topic

_HOUR = 3_600_000


def read(endpoint: Endpoint, selection: Selection, source: str, earlier: Collection[str]) -> Broker:
    found = Broker(source)
    with aws.connect(endpoint) as client:
        names = aws.listed(client, "list_streams", "StreamNames")
        found.out_of_sight = [n for n in names if n in earlier and not selection.takes(n)]
        for name in sorted(filter(selection.takes, names)):
            try:
                stream = client.describe_stream_summary(StreamName=name)["StreamDescriptionSummary"]
            except ClientError as error:
                if not aws.is_missing(error):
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


def _settings(stream: dict[str, Any]) -> Settings:
    others = {
        "streamMode": stream.get("StreamModeDetails", {}).get("StreamMode"),
        "encryptionType": stream.get("EncryptionType"),
    }
    return Settings(
        retention_time=stream["RetentionPeriodHours"] * _HOUR,
        cleanup_policies=["delete"],
        topic_config={key: value for key, value in others.items() if value},
    )


def _consumers(client: Any, arn: str) -> list[str]:
    registered = aws.listed(client, "list_stream_consumers", "Consumers", StreamARN=arn)
    return sorted({c["ConsumerName"] for c in registered if c["ConsumerStatus"] != "DELETING"})
