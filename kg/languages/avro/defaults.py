"""Whether a default is a value of its Avro type."""

from typing import Any

from kg.languages.avro.types import UNDEFINED, Type

_BITS = {"int": 31, "long": 63}
_PLAIN = {"null": type(None), "boolean": bool, "string": str, "bytes": str, "fixed": str}


class Defaults:
    def __init__(self) -> None:
        # Nested unions of records would try the same value exponentially often.
        self._known: dict[tuple[int, Type], bool] = {}

    def fits(self, value: Any, expected: Type) -> bool:
        for branch in expected.branches:
            key = (id(value), branch)
            if key not in self._known:
                self._known[key] = self._fits_branch(value, branch)
            if self._known[key]:
                return True
        return False

    def _fits_branch(self, value: Any, expected: Type) -> bool:
        kind = expected.kind
        if kind in _PLAIN:
            return isinstance(value, _PLAIN[kind])
        if kind in _BITS:
            return type(value) is int and -(1 << _BITS[kind]) <= value < 1 << _BITS[kind]
        if kind in ("float", "double"):
            return type(value) in (int, float) or value in ("NaN", "Infinity", "-Infinity")
        if kind == "enum":
            return isinstance(value, str) and value in expected.symbols
        if kind == "array":
            return isinstance(value, list) and all(self.fits(v, expected.inner[0]) for v in value)
        if kind == UNDEFINED or not isinstance(value, dict):
            return kind == UNDEFINED
        if kind == "map":
            return all(self.fits(item, expected.inner[0]) for item in value.values())
        return all(
            self.fits(value[f.name], f.type) if f.name in value else "default" in f.attributes
            for f in expected.fields
        )
