"""Refusals, warnings and policy violations as a page words them: each once, and with names."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from kg import CatagraphError, Finding, RefusedError
from kg.model import identity, names
from kg.model.documents import named_parts
from kg.model.entities import Entity

_MOST_NAMED = 10
_OPERATOR = "whoever runs the server can"
_REWORDED = (
    (r"(?m)^ +/\S*: ", "  "),
    (r" (See|See it with|List them with): catagraph .*", ""),
    (r"approve it: catagraph .*", "approve it."),
    (r"Bring it back with: undelete .*", "Restore it, or choose another."),
    # What the admins' pages have a field or a button for.
    (r"Give --owner\.", "Name who approves."),
    (r"Give --name, with", "Use"),
    (r"add the \w+ with: --allow (\S+)", r"enter \1 under Private networks."),
    (r"from: catagraph token create", "from an admin."),
    (r"Make one with: catagraph token create", "An admin makes one under Admin, Tokens."),
    (r"run: catagraph sources remove (.*)", r"remove the source \1 under Admin, Sources."),
    (r"accept it with: catagraph crawl (?!--config).*", "whoever ran it can force it."),
    (r"accept it with: .*", "click Accept beside its crawl under Admin, Sources."),
    (r"If that is right, use --force\.", "If that is right, upload its files with this source."),
    (r"If there are none, use --force\.", "If there are none, remove its source."),
    (r"([Ll]eave it out) with --exclude", r"\1 with a pattern"),
    (r"Run: catagraph impact (\S+)", r"See the impact of \1."),
    (r"Run: catagraph policy report", "See the page Policies."),
    (r"run: history (\S+)", r"see the history of \1."),
    (r"To delete them too, use --recursive.*", "Delete those first."),
    (r"Give --missing, with", "Choose what is missing,"),
    (r", (a \w+) or --reset\.", r" or \1."),
    # The options of an upload.
    (r"^--sync retires .*", "To retire what a source no longer lists, name it under Options."),
    (r"^--topic names the", "That is the"),
    (r"Add --topic REF, or .*", "Name its topic under Options."),
    (r"with: catagraph ingest FILE --topic REF", "by uploading it."),
    (r"Add --dialect with the database's,", "Enter the database's dialect under Options,"),
    (r"Add one, as in --dialect (\w+)", r"Enter one under Options, such as \1"),
    (r"a wrong --dialect", "a wrong dialect"),
    (r"(?:Give|add|use) --(service|source)(?: NAME)?\.", r"enter a \1 under Options."),
    (r"use --source (.*)", r"enter the source \1 under Options."),
    (r"add --moved", "say so under Options"),
    (r"(?<![\w-])--sync\b", "the option to retire"),
    (r"(?<![\w-])--(service|source|dialect|topic)\b", r"the \1"),
    (r"or use crawl --queries", "or have the server crawl the queries"),
    # What only a command does.
    (r"run: catagraph merge .*", f"{_OPERATOR} merge them."),
    (r"(?:run|bind each with): catagraph alias .*", f"{_OPERATOR} bind the location to a service."),
    (r"run: delete --hard (.*)", rf"{_OPERATOR} erase \1."),
    (r"[Rr]un: catagraph (rebuild|verify)", rf"{_OPERATOR} \1 the catalog."),
    (r"Run: pip install 'catagraph\[(\w+)\]'", rf"{_OPERATOR} install the extra \1."),
)
"""The library's messages have JSON Pointers, commands and options, which a page has no use for."""
_ABOUT_AN_ENTITY = re.compile(r"(?m)^\w+ (.+)\n((?: .+\n?)+)")
_SENTENCE_END = re.compile(r"(?<=\.) (?=[A-Z])")
_COMMAND = re.compile(r": catagraph [a-z]|(?<!admin set)(?<!admin check) --[a-z]{2}")
"""A cure that has no wording above. One that is meant for the server's settings stays."""
_LOWER_START = re.compile(
    r"(?:^|(?<=\. ))(?=the service (?:has no|cannot)|whoever runs|enter a )\w"
)


def for_page(message: object) -> str:
    text = str(message)
    for pattern, replacement in _REWORDED:
        text = re.sub(pattern, replacement, text)
    cause, *cures = _SENTENCE_END.split(text)
    kept = ("Ask whoever runs the server." if _COMMAND.search(each) else each for each in cures)
    return _LOWER_START.sub(lambda found: found[0].upper(), " ".join([cause, *kept]))


def cause(error: CatagraphError, *about: str) -> str:
    """Why a form was refused. It names the entities at fault, unless it is `about` them all."""
    if not (isinstance(error, RefusedError) and error.findings):
        return for_page(str(error))
    return _each_once(((each.message, each.entity or "") for each in error.findings), about)


def warning(described: str) -> str:
    """A write's warnings, from the text that lists each entity with its findings indented."""
    found = [
        (re.sub(r"^/\S*: ", "", line.strip()), block[1])
        for block in _ABOUT_AN_ENTITY.finditer(described)
        for line in block[2].splitlines()
    ]
    rest = for_page(_ABOUT_AN_ENTITY.sub("", described).strip())
    return f"{_each_once(found, ())}\n{rest}".strip()


def _each_once(found: Iterable[tuple[str, str]], about: Collection[str]) -> str:
    """Each message, with the entities or columns that it applies to."""
    at_fault: dict[str, dict[str, None]] = defaultdict(dict)
    for message, entity in found:
        if column := re.search(rf" \(({re.escape(entity)}\..+)\)\.$", message):
            at_fault[message[: column.start()] + "."][column[1]] = None
        else:
            at_fault[message][entity] = None
    lines = []
    for message, entities in at_fault.items():
        lines.append(_sentence(message))
        if named := sorted(filter(None, entities)) if entities.keys() - {*about} else []:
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
