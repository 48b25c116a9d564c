"""Finds subjects, versions and schemas, or says which of them is missing."""

from collections.abc import Mapping
from itertools import groupby
from typing import Literal

from kg.ledger.schemas import Registered, Schemas, SubjectVersion
from kg.model.structure import Document
from kg.registry.errors import Code, RegistryError

Shown = Literal["live", "deleted", "all"]
"""Which versions count. The deleted are the soft-deleted."""

HIGHEST_NUMBER = 2**31 - 1
_LONGEST_SUBJECT = 1000


def check_name(subject: str) -> None:
    if not (subject.isprintable() and 0 < len(subject) <= _LONGEST_SUBJECT):
        raise RegistryError(
            Code.INVALID_SUBJECT,
            f"A subject's name is 1 to {_LONGEST_SUBJECT:,} printable characters. Choose another.",
        )


def number_in(text: str) -> int | None:
    is_number = text.isascii() and text.isdigit() and len(text) <= len(str(HIGHEST_NUMBER))
    return int(text) if is_number and int(text) <= HIGHEST_NUMBER else None


def version_number(text: str) -> int | None:
    """`None` is the latest."""
    if text in ("latest", "-1"):
        return None
    if number := number_in(text):
        return number
    message = f'{text[:60]!r} is no version. Give a number from 1 to {HIGHEST_NUMBER}, or "latest".'
    raise RegistryError(Code.INVALID_VERSION, message)


def no_schema(what: str) -> RegistryError:
    return RegistryError(Code.NO_SCHEMA, f"No schema has {what}.")


def among(versions: list[SubjectVersion], shown: Shown) -> list[SubjectVersion]:
    return [each for each in versions if shown == "all" or each.deleted == (shown == "deleted")]


def properties(metadata: Document | None) -> Document:
    found = (metadata or {}).get("properties")
    return found if isinstance(found, dict) else {}


class Subjects:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas

    def grouped(self, prefix: str) -> list[list[SubjectVersion]]:
        """The versions of each subject. `:*:` before a prefix means any context."""
        every = self._schemas.versions_under(prefix.removeprefix(":*:"))
        return [list(group) for _, group in groupby(every, lambda each: each.subject)]

    def names(self, prefix: str, shown: Shown) -> list[str]:
        """A subject is deleted when all its versions are."""
        return [
            versions[0].subject
            for versions in self.grouped(prefix)
            if shown == "all" or all(v.deleted for v in versions) == (shown == "deleted")
        ]

    def versions(self, subject: str, shown: Shown) -> list[SubjectVersion]:
        """Oldest first, and never none."""
        if found := among(self._schemas.versions(subject), shown):
            return found
        raise RegistryError(Code.NO_SUBJECT, f'There is no subject "{subject}".')

    def version(self, subject: str, number: int | None, shown: Shown) -> SubjectVersion:
        versions = self.versions(subject, shown)
        if found := [each for each in versions if number in (None, each.version)]:
            return found[-1]
        message = f"has no version {number}. Its latest is {versions[-1].version}."
        raise RegistryError(Code.NO_VERSION, f'The subject "{subject}" {message}')

    def with_metadata(
        self, subject: str, wanted: Mapping[str, str], shown: Shown
    ) -> SubjectVersion:
        """The latest whose metadata has these properties."""
        for version in reversed(self.versions(subject, shown)):
            held = properties(self.schema(version.schema_id).content.metadata)
            if all(held.get(key) == value for key, value in wanted.items()):
                return version
        raise no_schema(f'this metadata in the subject "{subject}"')

    def schema(self, schema_id: int) -> Registered:
        if found := self._schemas.by_id(schema_id):
            return found
        raise no_schema(f"the id {schema_id}")
