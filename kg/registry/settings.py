"""Levels of compatibility and modes: a subject's own, or else the whole registry's."""

from typing import Literal, cast, get_args

from kg.languages import LEVELS, Level
from kg.ledger.schemas import Schemas, Setting
from kg.model import names
from kg.model.structure import Document
from kg.registry.errors import Code, RegistryError

Mode = Literal["READWRITE", "READONLY", "READONLY_OVERRIDE", "IMPORT"]
EVERY_SUBJECT = ""

_USUAL: dict[Setting, Document] = {
    "config": {"compatibilityLevel": "BACKWARD"},
    "mode": {"mode": "READWRITE"},
}
_OPTIONS = {"normalize": bool, "compatibilityGroup": str}


class Settings:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas

    def effective(self, kind: Setting, subject: str) -> Document:
        whole = _USUAL[kind] | (self._schemas.setting(kind, EVERY_SUBJECT) or {})
        if whole.get("mode") == "READONLY_OVERRIDE":
            return whole
        return whole | (self._schemas.setting(kind, subject) or {})

    def own(self, kind: Setting, subject: str) -> Document:
        """Filled in from the registry's, because clients need a level in any configuration."""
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
        """What is not given stays as it is."""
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
        """Returns what it was."""
        if kind == "config":
            self.require_writable(subject)
        earlier = self.own(kind, subject)
        self._schemas.set(kind, subject, None)
        return earlier


def _one_of(value: object, known: tuple[str, ...], code: Code) -> str:
    if isinstance(value, str) and value.upper() in known:
        return value.upper()
    raise RegistryError(code, f"{str(value)[:60]!r} is not one of: {', '.join(known)}.")
