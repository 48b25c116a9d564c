"""JSON Patch, applied to what the client was answered."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jsonpatch
import orjson
from jsonpointer import resolve_pointer

from api.http.errors import HttpError
from api.protocols.openmetadata.requests import fields_of
from kg import UsageError
from kg.formats.openmetadata.entities import Collection, Form
from kg.model import limits
from kg.model.structure import Document, Kind

MEDIA_TYPE = "application/json-patch+json"

_MOST_COPIED = limits.MEBIBYTE
"""A few `copy` operations can double a document again and again."""
_FIXED = ("id", "fullyQualifiedName", "deleted", "entityLink", "testCaseStatus")


def applied(form: Form, document: Document, operations: Any) -> Document:
    """A patched copy. A list that is missing counts as empty, as it does for the client."""
    if not isinstance(operations, list) or not all(isinstance(op, dict) for op in operations):
        raise UsageError("A JSON Patch is a list of operations, each of them an object.")
    patched = _with_empties(form, orjson.loads(orjson.dumps(document)))
    copied = 0
    for number, operation in enumerate(operations):
        try:
            if operation["op"] == "copy":
                copied += len(orjson.dumps(resolve_pointer(patched, operation["from"])))
            patched = jsonpatch.apply_patch(patched, [operation], in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise HttpError(409, f"Operation {number}: the test failed. Read it again.") from None
        except Exception:  # jsonpatch lets through whatever a malformed operation raises.
            raise UsageError(
                f"Operation {number} cannot be applied: it is malformed, or its path leads nowhere."
            ) from None
        if copied > _MOST_COPIED:
            raise HttpError(413, "What the patch copies is larger than 1 MiB. Send the values.")
    if operations and limits.is_too_deep(patched):
        raise UsageError(f"The patch leaves it {limits.TOO_DEEP}")
    if not isinstance(patched, dict):
        raise UsageError("The patch has to leave an object.")
    return patched


def _with_empties(form: Form, value: Document) -> Document:
    for key in form.parts.keys() & value:
        for part in form.structure.fields[key].values(value[key]):
            _with_empties(form.parts[key], part)
    for key, empty in _empties(form):
        if key not in value:
            value[key] = empty()
    return value


@lru_cache(1024)
def _empties(form: Form) -> list[tuple[str, Callable[[], object]]]:
    fields = (field for key, field in form.structure.fields.items() if key in form.keys)
    return [(f.name, list if f.many else dict) for f in fields if f.many or f.kind is Kind.JSON]


def revision(
    collection: Collection, answered: Document, operations: Any
) -> tuple[Document, Document, str | None]:
    """The fields that a patch changes, as they were and as they are to be, and any new name."""
    form = collection.form
    before, after = applied(form, answered, []), applied(form, answered, operations)
    changed = {key for key in before | after if before.get(key) != after.get(key)}
    if fixed := changed.intersection([*_FIXED, *collection.type.parent_fields]):
        raise UsageError(f'A patch cannot change "{min(fixed)}".')
    name = after.get("name") if "name" in changed else None
    if "name" in changed and not isinstance(name, str):
        raise UsageError("A name is text.")
    changed.discard("name")
    if "columns" in changed:
        _forget_restated_positions(before.get("columns"), after.get("columns"))
    old, new = (
        fields_of(form, {k: v for k, v in d.items() if k in changed}) for d in (before, after)
    )
    return old, new, name


def _forget_restated_positions(before: Any, after: Any) -> None:
    """With a foreign key, connectors number the columns. Their next run would undo that."""
    if before and isinstance(after, list) and all(isinstance(column, dict) for column in after):
        numbers = [column.get("ordinalPosition") for column in after]
        is_restated = numbers in (list(range(len(after))), list(range(1, len(after) + 1)))
        if is_restated and not any("ordinalPosition" in column for column in before):
            for column in after:
                del column["ordinalPosition"]
