"""The ways in which the registry says no, by Confluent's numbers."""

from enum import IntEnum

from kg.errors import UsageError


class Code(IntEnum):
    """The first three digits are the HTTP status."""

    NO_SUBJECT = 40401
    NO_VERSION = 40402
    NO_SCHEMA = 40403
    SUBJECT_IS_DELETED = 40404
    SUBJECT_IS_LIVE = 40405
    VERSION_IS_DELETED = 40406
    VERSION_IS_LIVE = 40407
    NO_CONFIG = 40408
    NO_MODE = 40409
    INCOMPATIBLE = 409
    INVALID_SCHEMA = 42201
    INVALID_VERSION = 42202
    INVALID_LEVEL = 42203
    INVALID_MODE = 42204
    NOT_PERMITTED = 42205
    REFERENCED = 42206
    INVALID_SUBJECT = 42208
    TOO_LARGE = 42209


class RegistryError(UsageError):
    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code
