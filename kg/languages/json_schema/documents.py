"""One JSON Schema text: its draft, its validity, and where a `$ref` in it leads."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urljoin

import jsonschema_rs

from kg.languages import json_text
from kg.languages.errors import InvalidSchemaError, excerpt, in_reference

_DRAFTS = {
    4: "http://json-schema.org/draft-04/schema#",
    6: "http://json-schema.org/draft-06/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2019: "https://json-schema.org/draft/2019-09/schema",
    2020: "https://json-schema.org/draft/2020-12/schema",
}
_DECLARED = re.compile(r"json-schema\.org/draft[-/](04|06|07|2019|2020)")
_LATER = re.compile(
    r'"(prefixItems|unevaluated(Items|Properties)|dependent(Required|Schemas)|\$anchor)"\s*:'
)
_DEFS, _TUPLE = re.compile(r'"\$defs"\s*:'), re.compile(r'"items"\s*:\s*\[')
_BY_NAME = {"properties", "patternProperties", "definitions", "$defs"}
_BY_NAME |= {"dependencies", "dependentSchemas"}
_DATA = {"enum", "const", "default", "examples"}


@dataclass(frozen=True)
class Location:
    document: "Document"
    value: Any
    pointer: str
    base: str
    """The URI that a `$ref` here is relative to."""

    @property
    def place(self) -> str:
        return in_reference(self.document.name) + (excerpt(self.pointer, 300) or "whole schema")

    def child(self, *steps: str | int) -> "Location":
        value = self.value
        for step in steps:
            value = value[step]
        base = self.document.bases.get(id(value), self.base)
        return Location(self.document, value, self.pointer + json_text.pointer(steps), base)


class Document:
    def __init__(self, name: str | None, text: str, imports: dict[str, "Document"]) -> None:
        self.name = name
        self.value = json_text.load(text, name)
        self.imports = imports
        declared = self.value.get("$schema") if isinstance(self.value, dict) else None
        if match := _DECLARED.search(declared if isinstance(declared, str) else ""):
            self.draft = int(match[1])
        else:
            is_later = _LATER.search(text) or (_DEFS.search(text) and not _TUPLE.search(text))
            self.draft = 2020 if is_later else 7
        self.bases: dict[int, str] = {}
        self._targets: dict[str, Location] = {}
        self._checked: set[int] = set()
        top = Location(self, self.value, "", (name or "").partition("#")[0])
        self.check(top)
        self._index(top)
        self.root = top.child()
        self._targets.setdefault(self.root.base, self.root)
        for key, imported in imports.items():
            for uri in (_joined(self.root.base, key.partition("#")[0]), imported.root.base):
                self._targets.setdefault(uri, imported.root)

    def check(self, location: Location) -> None:
        value = location.value
        if isinstance(value, bool) or id(value) in self._checked:
            return
        if not isinstance(value, dict):
            raise InvalidSchemaError(
                f"{location.place}: {json_text.shown(value)} is not a schema. Give an object."
            )
        try:
            jsonschema_rs.meta.validate(value | {"$schema": _DRAFTS[self.draft]})
        except jsonschema_rs.ValidationError as error:
            raise InvalidSchemaError(
                f"{location.child(*_steps(value, error.instance_path)).place}: "
                f"{json_text.shown(error.instance)} is not allowed here by draft {self.draft} "
                f"({excerpt(error.message, 200)}). Correct it, or name another draft in $schema."
            ) from None
        self._checked.add(id(value))

    def resolve(self, reference: str, base: str) -> Location | None:
        """Looks only in this text and in the references that came with it."""
        uri, _, fragment = reference.partition("#")
        imported = uri and (self.imports.get(reference) or self.imports.get(uri))
        found = imported.root if imported else self._targets.get(_joined(base, uri))
        return found and found.document.find(found, unquote(fragment))

    def find(self, resource: Location, fragment: str) -> Location | None:
        if fragment and not fragment.startswith("/"):
            return self._targets.get(f"{resource.base}#{fragment}")
        try:
            for token in fragment.split("/")[1:]:
                step = token.replace("~1", "/").replace("~0", "~")
                resource = resource.child(int(step) if isinstance(resource.value, list) else step)
        except (LookupError, TypeError, ValueError):
            return None
        return resource

    def _index(self, top: Location) -> None:
        pending = [top]
        while pending:
            here = pending.pop()
            identifier = here.value.get("id" if self.draft == 4 else "$id") if _keyed(here) else 0
            anchors = [here.value.get(k) for k in ("$anchor", "$dynamicAnchor") if _keyed(here)]
            if isinstance(identifier, str):
                uri, _, anchor = identifier.partition("#")
                anchors.append(anchor)
                if uri:
                    self.bases[id(here.value)] = _joined(here.base, uri)
                    here = here.child()
                    self._targets.setdefault(here.base, here)
            for anchor in filter(None, anchors):
                self._targets.setdefault(f"{here.base}#{anchor}", here)
            pending += _below(here)


def _keyed(location: Location) -> bool:
    return isinstance(location.value, dict)


def _below(here: Location) -> Iterator[Location]:
    for key, held in here.value.items() if _keyed(here) else ():
        if key in _DATA:
            continue
        if isinstance(held, list):
            yield from (here.child(key, i) for i, v in enumerate(held) if isinstance(v, dict))
        elif isinstance(held, dict) and key in _BY_NAME:
            yield from (here.child(key, name) for name in held)
        elif isinstance(held, dict):
            yield here.child(key)


def _steps(value: Any, path: list[str | int]) -> Iterator[str | int]:
    """The validator reports a key that looks like a number as an index."""
    for step in path:
        key = str(step) if isinstance(value, dict) else step
        if isinstance(value, dict) and key not in value:
            return
        yield key
        value = value[key]


def _joined(base: str, uri: str) -> str:
    try:
        return urljoin(base, uri) if uri else base
    except ValueError:
        return uri
