"""Calls one service of AWS, with the credentials that its SDK finds."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, ProfileNotFound

from kg.connectors.streams.endpoints import Endpoint
from kg.errors import UnavailableError, UsageError

_TRIES = 4


@contextmanager
def connect(endpoint: Endpoint) -> Iterator[Any]:
    """A failure that the caller does not take for its own ends the crawl."""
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


def listed(client: Any, call: str, key: str, **parameters: object) -> list[Any]:
    """Every page."""
    pages = client.get_paginator(call).paginate(**parameters)
    return [item for page in pages for item in page.get(key, ())]


def is_missing(error: ClientError) -> bool:
    code = error.response.get("Error", {}).get("Code")
    return code in ("ResourceNotFoundException", "EntityNotFoundException")
