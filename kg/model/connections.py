"""Which values in a service's connection settings are secrets.

Connectors call their passwords and keys by many names. So every value is one, except those that are
known to say only where and what a system is.
"""

import re
from collections.abc import Callable
from typing import Any

from kg.model.structure import Document
from kg.model.types import EntityType

FIELD = "connection"

_OPEN_NAMES = re.compile(
    "type|scheme|host|port|hostPort|user|username|account|warehouse|role|catalog|schema|database"
    "|databaseName|databaseSchema|databaseMode|sslMode|awsRegion|region|bootstrapServers"
    "|securityProtocol|saslMechanism|schemaRegistryURL|url|includes|excludes",
    re.IGNORECASE,
)
_MAY_HOLD_MORE = re.compile(r"[@=?;#]|://[^/]*/.")
"""Matches a login, parameters or a URL's path, any of which could hold a secret."""


def has_settings(entity_type: EntityType) -> bool:
    field = entity_type.structure.fields.get(FIELD)
    return field is not None and field.secret and not field.is_added


def converted(value: Any, convert: Callable[[Any], Any], name: str = "") -> Any:
    """A copy of some settings, with each secret converted."""
    if isinstance(value, dict):
        return {key: converted(held, convert, key) for key, held in value.items()}
    if isinstance(value, list | tuple):
        return [converted(each, convert, name) for each in value]
    if value is None or value == "" or isinstance(value, bool):
        return value
    is_open = _OPEN_NAMES.fullmatch(name) and not _MAY_HOLD_MORE.search(str(value))
    return value if is_open and not str(value).startswith("encrypted:") else convert(value)


def in_document(document: Document, convert: Callable[[Any], Any]) -> Document:
    """A copy of an entity's document or a statement's body, with each secret converted."""
    settings = {FIELD: converted(document[FIELD], convert)} if FIELD in document else {}
    return document | settings


def secrets_in(document: Document) -> list[Any]:
    found: list[Any] = []
    in_document(document, found.append)
    return found
