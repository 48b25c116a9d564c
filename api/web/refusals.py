"""Refusals, warnings and policy violations as a page words them: each once, and with names."""

import re
from collections import defaultdict
from collections.abc import Iterable

from kg import CatagraphError, Finding, RefusedError
from kg.model import identity, names
from kg.model.documents import named_parts
from kg.model.entities import Entity

_MOST_NAMED = 10
_REWORDED = (
    (r"(?m)^ +/\S*: ", "  "),
    (r" (See|See it with|List them with): catagraph .*", ""),
    (r"approve it: catagraph .*", "approve it."),
    (r"Give --owner\.", "Name who approves."),
    (r"Give --name, with", "Use"),
    (r"add the (?:webhook|channel) with: --allow (\S+)", r"enter \1 under Private networks."),
)
"""The library's messages have JSON Pointers, commands and options, which a page has no use for."""


def for_page(message: str) -> str:
    for pattern, replacement in _REWORDED:
        message = re.sub(pattern, replacement, message)
    return message


def cause(error: CatagraphError, about: str | None = None) -> str:
    """Why a form was refused. It names the entities at fault, unless that is only `about`."""
    if not (isinstance(error, RefusedError) and error.findings):
        return for_page(str(error))
    at_fault: dict[str, dict[str, None]] = defaultdict(dict)
    for each in error.findings:
        at_fault[each.message][each.entity or ""] = None
    lines = []
    for message, entities in at_fault.items():
        lines.append(_sentence(message))
        if named := sorted(filter(None, entities)) if entities.keys() - {about} else []:
            more = f", and {len(named) - _MOST_NAMED:,} more" * (len(named) > _MOST_NAMED)
            lines.append(f"This applies to {', '.join(named[:_MOST_NAMED])}{more}.")
    return "\n".join(lines)


def by_message(findings: Iterable[Finding], entity: Entity) -> dict[str, list[str]]:
    """Each message about an entity, with the names of the columns that it applies to."""
    parts = named_parts(entity.type.structure, entity.document, entity.iri)
    columns = {each.pointer: names.join(identity.path_of(iri)) for iri, each in parts.items()}
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for finding in findings:
        pointer = finding.path
        while pointer and pointer not in columns:
            pointer = pointer.rpartition("/")[0]
        column = columns.get(pointer, "")
        message = finding.message.replace(f" ({entity.full_name}.{column}).", ".")
        found[_sentence(message)][column] = None
    return {message: [*filter(None, named)] for message, named in found.items()}


def _sentence(message: str) -> str:
    return for_page(message[:1].upper() + message[1:])
