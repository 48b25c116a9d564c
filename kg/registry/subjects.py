"""Subjects, their versions and their settings, and the registry's errors by Confluent's codes."""

from collections.abc import Mapping
from enum import IntEnum
from itertools import groupby
from typing import Literal, cast, get_args

from kg.errors import UsageError
from kg.languages import LEVELS, Level
from kg.ledger.schemas import StoredSchemas
from kg.model import names
from kg.model.structure import Document
from kg.model.subjects import Setting, StoredSchema, SubjectVersion

Shown = Literal["live", "deleted", "all"]
"""Which versions count. The deleted are the soft-deleted."""
Mode = Literal["READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"]
EVERY_SUBJECT = ""
HIGHEST_NUMBER = 2**31 - 1
_LONGEST_SUBJECT = 1000
_DEFAULTS: dict[Setting, Document] = {
    "config": {"compatibilityLevel": "BACKWARD"},
    "mode": {"mode": "READWRITE"},
}
_OPTIONS = {"normalize": bool, "compatibilityGroup": str}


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

    @property
    def status(self) -> int:
        return int(str(self.value)[:3])


class RegistryError(UsageError):
    def __init__(self, code: Code, message: str, details: Document | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.details = details or {}
        """More keys for the error's body."""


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
    """Finds subjects, versions and schemas, or says which of them is missing."""

    def __init__(self, schemas: StoredSchemas) -> None:
        self._schemas = schemas

    @property
    def settings(self) -> "SubjectSettings":
        return SubjectSettings(self._schemas)

    @property
    def highest_id(self) -> int:
        return self._schemas.highest_id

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
        """A subject's versions, oldest first. Raises if there are none."""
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
        """The latest version whose metadata has these properties."""
        for version in reversed(self.versions(subject, shown)):
            held = properties(self.schema(version.schema_id).content.metadata)
            if all(held.get(key) == value for key, value in wanted.items()):
                return version
        raise no_schema(f'this metadata in the subject "{subject}"')

    def schema(self, key: int | str) -> StoredSchema:
        """Finds a schema by its id or its guid."""
        schemas = self._schemas
        if found := schemas.by_id(key) if isinstance(key, int) else schemas.by_guid(key):
            return found
        raise no_schema(f"the id {key}" if isinstance(key, int) else f"the guid {key[:60]!r}")

    def uses(self, schema_id: int) -> list[SubjectVersion]:
        """The versions that hold a schema."""
        return self._schemas.uses(self.schema(schema_id).id)

    def referrers(self, subject: str, number: int) -> list[SubjectVersion]:
        return self._schemas.referrers(subject, number)

    def keep_in_memory(self) -> None:
        """From now on, `in_memory` has each schema once it is committed."""
        self._schemas.remember()

    def in_memory(self, key: int | str) -> StoredSchema | None:
        return self._schemas.remembered(key)


class SubjectSettings:
    """Levels of compatibility and modes: a subject's own, or else the whole registry's."""

    def __init__(self, schemas: StoredSchemas) -> None:
        self._schemas = schemas

    def effective(self, kind: Setting, subject: str) -> Document:
        whole = _DEFAULTS[kind] | (self._schemas.setting(kind, EVERY_SUBJECT) or {})
        if whole.get("mode") == "READONLY_OVERRIDE":
            return whole
        return whole | (self._schemas.setting(kind, subject) or {})

    def own(self, kind: Setting, subject: str) -> Document:
        """A subject's own setting, filled in from the registry's, since clients need a level."""
        if subject and self._schemas.setting(kind, subject) is None:
            raise RegistryError(
                Code.NO_CONFIG if kind == "config" else Code.NO_MODE,
                f'The subject "{subject}" has no {kind} of its own. Add ?defaultToGlobal=true.',
            )
        return self.effective(kind, subject)

    def level(self, subject: str) -> Level:
        return cast(Level, self.effective("config", subject)["compatibilityLevel"])

    def mode(self, subject: str) -> Mode:
        return cast(Mode, self.effective("mode", subject)["mode"])

    def require_writable(self, subject: str) -> None:
        if (mode := self.mode(subject)).startswith("READONLY"):
            who = f'The subject "{subject}"' if subject else "The registry"
            raise RegistryError(
                Code.NOT_PERMITTED, f"{who} is in the mode {mode}. Set it to READWRITE first."
            )

    def configure(self, subject: str, given: Document) -> None:
        """Changes a configuration. What is not given stays as it is."""
        self.require_writable(subject)
        changed: Document = {}
        for key, value in ((k, v) for k, v in given.items() if v is not None):
            if key in ("compatibility", "compatibilityLevel"):
                changed["compatibilityLevel"] = _one_of(value, LEVELS, Code.INVALID_LEVEL)
            elif key not in _OPTIONS:
                known = ["compatibility", *_OPTIONS]
                cure = names.did_you_mean(key, known) or f" It has: {', '.join(known)}."
                raise RegistryError(Code.INVALID_LEVEL, f'This registry has no "{key}".{cure}')
            elif not isinstance(value, _OPTIONS[key]):
                kind = "true or false" if _OPTIONS[key] is bool else "text"
                raise RegistryError(Code.INVALID_LEVEL, f'"{key}" has to be {kind}.')
            else:
                changed[key] = value
        if not changed:
            raise RegistryError(Code.INVALID_LEVEL, 'Nothing is set. Send "compatibility".')
        earlier = self._schemas.setting("config", subject) or {}
        self._schemas.set("config", subject, earlier | changed)

    def set_mode(self, subject: str, given: object, *, force: bool) -> None:
        mode = _one_of(given, get_args(Mode), Code.INVALID_MODE)
        if mode == "READONLY_OVERRIDE" and subject:
            message = "READONLY_OVERRIDE is a mode of the whole registry. Use READONLY."
            raise RegistryError(Code.INVALID_MODE, message)
        if mode == "IMPORT" and self.mode(subject) != "IMPORT" and not force:
            held = self._schemas.versions(subject) if subject else self._schemas.versions_under("")
            if any(not each.deleted for each in held):
                message = "There are schemas already. To import beside them, add ?force=true."
                raise RegistryError(Code.NOT_PERMITTED, message)
        self._schemas.set("mode", subject, {"mode": mode})

    def reset(self, kind: Setting, subject: str) -> Document:
        """Removes a setting, and returns what it was."""
        if kind == "config":
            self.require_writable(subject)
        earlier = self.own(kind, subject)
        self._schemas.set(kind, subject, None)
        return earlier


def _one_of(value: object, known: tuple[str, ...], code: Code) -> str:
    if isinstance(value, str) and value.upper() in known:
        return value.upper()
    raise RegistryError(code, f"{str(value)[:60]!r} is not one of: {', '.join(known)}.")
