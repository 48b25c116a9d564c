"""The topic that the settings name for change events."""

import os
import re

from api.http.settings import Settings
from kg import UsageError
from kg.connectors import passwords
from kg.connectors.streams import endpoints
from kg.runtime.events.publishing import Topic


def topic_of(settings: Settings) -> Topic:
    """A mistake stops the server at its start. A broker that is away does not."""
    url, name = settings.kafka_url, settings.kafka_topic
    if not passwords.expand(url).lower().startswith("kafka://"):
        raise UsageError("--kafka-url is as kafka://host:9092,other:9092.")
    if passwords.is_written_in(url) and url != os.environ.get("CATAGRAPH_KAFKA_URL"):
        raise UsageError(
            "Others can read a password in --kafka-url. Write ${NAME}, and set that variable."
        )
    if not re.fullmatch(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}", name):
        raise UsageError("--kafka-topic is 1 to 249 letters, digits, dots, _ and -.")
    endpoint = endpoints.parse(url)
    try:
        from kg.connectors.streams.producing import KafkaTopic
    except ImportError:
        raise UsageError(
            "--kafka-url needs a driver. Run: pip install 'catagraph[kafka]'"
        ) from None
    return KafkaTopic(endpoint, name)
