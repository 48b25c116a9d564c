"""Every error that the library raises on purpose, and its one warning."""

import warnings
from collections.abc import Callable

from kg.findings import Finding, describe


class CatagraphError(Exception):
    """The root of the catalog's errors. The message names the cause and the cure."""


class RefusedError(CatagraphError):
    """A change was not stored, because the metadata is at fault."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(describe(findings))
        self.findings = findings


class UsageError(CatagraphError):
    """The call is wrong."""


class UnreadableError(UsageError):
    """A file is missing, broken or past a limit."""


class NotFoundError(UsageError):
    """A reference names nothing in the catalog."""


class AmbiguousError(UsageError):
    """A reference names more than one thing."""

    def __init__(self, reference: str, candidates: list[str]) -> None:
        listed = "".join(f"\n  {candidate}" for candidate in candidates)
        super().__init__(f'"{reference}" is ambiguous. Use one of:{listed}')
        self.reference = reference
        self.candidates = candidates


class DeniedError(UsageError):
    """The token is missing or not valid, or its role or its limit does not allow the call."""

    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(message)
        self.subject = subject
        """What was to be written, for the audit log."""


class ProposedError(CatagraphError):
    """A change was not stored. It waits for approval as the proposal with this `number`."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


class LimitError(UsageError):
    """A query was stopped at its limit of time, memory or rows."""


class ExpiredError(UsageError):
    """A time, a version or a cursor is older than anything that the catalog still keeps."""


class UnavailableError(CatagraphError):
    """The store cannot be opened or written, or the server cannot be reached."""


class MetadataWarning(UserWarning):
    """A change was stored, though a shape or a policy warns of it."""


Warn = Callable[[str], None]
"""Receives the warnings of a write that returns no report."""


def warn(text: str) -> None:
    warnings.warn(text, MetadataWarning, stacklevel=2)
