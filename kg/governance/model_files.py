"""Whether each file of a user's model is well formed, and fits in beside the others."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import orjson
from pyoxigraph import NamedNode, RdfFormat, parse

from kg.errors import UnreadableError
from kg.findings import Finding
from kg.governance import linting
from kg.model import identity
from kg.model.model import (
    BUILT_IN,
    SUFFIXES,
    TYPES_FILE,
    Files,
    aligned_terms,
    built_in_files,
    declared_prefixes,
)
from kg.model.terms import PREFIXES

_FILE = re.compile(r"(\w+)/[\w-]+(\.\w+)", re.ASCII)
_TAKEN = {"asset", "column", "task", "event", "service", "urn", "http", "https"}
"""Names that no type may have, since they mean something in a reference, filter or route."""
_Name = Annotated[str, msgspec.Meta(pattern=r"\A[a-z][A-Za-z0-9]{0,63}\Z")]
_Some = Annotated[list[str], msgspec.Meta(min_length=1)]


class _TypeRow(msgspec.Struct, forbid_unknown_fields=True):
    name: _Name
    classes: _Some
    model: str = ""
    container: str | None = None
    nests: bool = False


class _ExtensionRow(msgspec.Struct, forbid_unknown_fields=True):
    extends: _Some
    model: str


def require_readable(name: str, given: Files) -> None:
    if not given:
        folders = ", ".join(f"{folder}/" for folder in SUFFIXES)
        raise UnreadableError(f"{name}: no file of a model is here. They go in {folders}.")
    for path, text in given.items():
        match, place = _FILE.fullmatch(path), f"{name}/{path}"
        if not match or SUFFIXES.get(match[1]) != match[2]:
            usual = ", ".join(f"{folder}/*{suffix}" for folder, suffix in SUFFIXES.items())
            raise UnreadableError(f"{place}: a model's files are {usual}, with plain names.")
        try:
            if match[1] == "shapes":
                linting.check(text, place)
            elif match[1] == "ontology":
                declared_prefixes(text)
            else:
                orjson.loads(text)
        except (SyntaxError, orjson.JSONDecodeError) as error:
            raise UnreadableError(f"{place}:{error.lineno}: broken: {error.msg}") from None


def faults(added: Mapping[str, Files]) -> Iterator[Finding]:
    """The faults in the added files. If there are none, a `Model` can be made of them."""
    every = [built_in_files(), *added.values()]
    optional = {row["name"] for row in BUILT_IN.rows if "optional" in row}
    paths = Counter(path for each in added.values() for path in each)
    paths.update(path for path in built_in_files() if Path(path).stem not in optional)
    parsed = {
        p: orjson.loads(t) for each in every for p, t in each.items() if not p.endswith(".ttl")
    }
    taken = {name.casefold() for name in BUILT_IN.types.keys() - optional} | _TAKEN
    subjects = {quad.subject for quad in BUILT_IN.ontology} - {*map(NamedNode, aligned_terms())}
    prefixes = dict(PREFIXES)
    for name, given in added.items():
        for path, text in given.items():
            folder = path.partition("/")[0]
            if path == TYPES_FILE:
                messages = _rows(orjson.loads(text), given, taken)
            elif folder == "ontology":
                own = (subjects, prefixes) if TYPES_FILE in given else None
                messages = _ontology(text, own)
            elif folder == "shapes":
                continue
            elif paths[path] > 1:
                messages = iter(["the catalog has another file of this name. Rename this one."])
            else:
                messages = (_schema if folder == "schemas" else _context)(path, parsed)
            yield from (Finding(message, file=f"{name}/{path}") for message in messages)


def _rows(rows: Any, given: Files, taken: set[str]) -> Iterator[str]:
    if not isinstance(rows, list):
        yield "it has to be a list, with a row for each type and each extension."
        return
    for position, each in enumerate(rows):
        is_extension = isinstance(each, dict) and "extends" in each
        try:
            msgspec.convert(each, _ExtensionRow if is_extension else _TypeRow)
        except msgspec.ValidationError as error:
            yield f"/{position}: {error}."
            continue
        stem = each.get("model", each.get("name"))
        needed = (f"schemas/{stem}.json", f"contexts/{stem}.jsonld")
        yield from (
            f"/{position}: {path} is missing. Add it." for path in needed if path not in given
        )
        if is_extension and needed[0] in given and '"properties"' not in given[needed[0]]:
            yield f'/{position}: {needed[0]} has no "properties". Add them.'
        if not is_extension:
            if each["name"].casefold() in taken:
                yield f'/{position}/name: "{each["name"]}" is taken. Choose another.'
            taken.add(each["name"].casefold())


def _ontology(text: str, taken: tuple[set[Any], dict[str, str]] | None) -> Iterator[str]:
    """`taken` has the subjects and prefixes so far, if the model has types or fields.

    An ontology alone is usually someone else's, and may restate the terms that it builds on.
    """
    quads = list(parse(text, RdfFormat.TURTLE))
    if any(str(node).startswith(("<<", f"<{identity.SCHEME}")) for q in quads for node in q):
        yield "an ontology has no entities and no triple terms. Remove them."
    ours = {q.subject for q in BUILT_IN.ontology if str(q.subject)[1:].startswith(PREFIXES["cg"])}
    subjects, prefixes = taken or (ours, {})
    own = {quad.subject for quad in quads if isinstance(quad.subject, NamedNode)}
    yield from (
        f"{each} is defined already. Remove it here." for each in sorted(map(str, own & subjects))
    )
    subjects |= own
    for prefix, iri in declared_prefixes(text).items():
        if prefixes.setdefault(prefix, iri) != iri:
            yield f'the prefix "{prefix}" stands for {prefixes[prefix]} already. Choose another.'


def _schema(path: str, parsed: Mapping[str, Any]) -> Iterator[str]:
    schema = parsed[path]
    if not isinstance(schema, dict) or "$id" in schema:
        yield 'it has to be an object, with no "$id": schemas name each other by file.'
        return
    yield from _against_the_standard(schema)
    for reference in re.findall(r'"\$ref":"((?:[^"\\]|\\.)*)"', orjson.dumps(schema).decode()):
        file, _, pointer = reference.partition("#")
        target = parsed.get(f"schemas/{file}") if file else schema
        for key in pointer.split("/")[1:]:
            target = target.get(key) if isinstance(target, dict) else None
        if not isinstance(target, dict):
            yield f'no schema is named "{reference}". None is fetched.'


def _against_the_standard(schema: dict[str, Any]) -> Iterator[str]:
    from jsonschema import Draft202012Validator  # It is slow to import.
    from jsonschema.exceptions import best_match

    standard = Draft202012Validator(Draft202012Validator.META_SCHEMA)
    try:
        errors = [best_match([each]) for each in standard.iter_errors(schema)]
    except RecursionError:
        yield "it is nested too deeply. Move its inner parts to $defs."
        return
    # Where no alternative is nearer than the others, the standard's first is the usual one.
    errors = [each.context[0] if each.context else each for each in errors]
    places = (("/".join(map(str, each.absolute_path)), each.message) for each in errors)
    yield from dict.fromkeys(f"/{place}: {message}. Correct it." for place, message in places)


def _context(path: str, parsed: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[str]:
    given = parsed[path].get("@context") if isinstance(parsed[path], dict) else None
    for entry in given if isinstance(given, list) else [given]:
        other = f"contexts/{entry}"
        if isinstance(entry, str) and (other not in parsed or other in (path, *above)):
            yield f'"{entry}" is not another context of the model. None is fetched.'
        elif isinstance(entry, str):
            yield from _context(other, parsed, (path, *above))
        elif not isinstance(entry, dict):
            yield 'it needs a "@context": an object, or a list of objects and file names.'
