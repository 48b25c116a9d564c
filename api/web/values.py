"""Stored values as HTML, of whatever field: references become links, and the rest stays text."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import orjson
from markupsafe import Markup, escape

from api.web import links
from api.web.rendering import heading
from kg.model import identity, names
from kg.model.documents import target
from kg.model.presentation import Lookup
from kg.model.structure import Document, Field, Kind, Structure

_WEB_ADDRESS = re.compile(r"https?://\S+")
_LINE = 120
_LINK = Markup('<a class="name among" href="{}">{}</a>')


def is_long(value: object) -> bool:
    return isinstance(value, str) and (len(value) > _LINE or "\n" in value.strip())


def link(iri: str, lookup: Lookup, *, within: str = "") -> Markup:
    """A column of the entity `within` goes by its own name."""
    other, path = lookup(identity.id_of(iri)), identity.path_of(iri)
    if other is None:
        return Markup("(erased)")
    name = ".".join(
        [other.full_name] * (other.id != within or not path) + [*map(names.quote, path)]
    )
    return _LINK.format(links.entity(iri.removeprefix(identity.SCHEME)), name)


def plain(value: Any) -> Markup:
    if isinstance(value, bool):
        return Markup("yes" if value else "no")
    if isinstance(value, list) and not any(isinstance(each, dict | list) for each in value):
        return Markup(", ").join(map(plain, value))
    if isinstance(value, dict | list):
        return Markup("<pre>{}</pre>").format(
            orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
        )
    if _WEB_ADDRESS.fullmatch(text := str(value)):
        return Markup('<a class="name among" href="{0}" rel="nofollow noreferrer">{0}</a>').format(
            text
        )
    return Markup("<pre>{}</pre>").format(text.strip()) if is_long(text) else escape(text)


def shown(field: Field, held: Any, lookup: Lookup, within: str) -> Markup:
    if field.is_reference:
        iris = (target(field, value) for value in field.values(held))
        return Markup(", ").join(link(iri, lookup, within=within) for iri in iris)
    if not field.is_nested:
        return plain(held)
    pair = Markup('<span class="quiet">{}</span> {}')
    return Markup("").join(
        Markup("<div>{}</div>").format(
            Markup(" · ").join(
                pair.format(*each) for each in facts(field.inner, part, lookup, within)
            )
        )
        for part in field.values(held)
    )


def facts(
    structure: Structure, document: Document, lookup: Lookup, within: str, but: Collection[str] = ()
) -> Iterator[tuple[str, Markup]]:
    """Each field's label and value, in the schema's order. Lists of columns have a table."""
    for name, field in structure.fields.items():
        held = document.get(name)
        is_hidden = field.secret or field.kind is Kind.MANAGED or name in ("toolData", *but)
        if held is None or is_hidden or field.is_named_list:
            continue
        if name == "extension":
            yield from facts(field.inner, held, lookup, within)
            yield from ((k, plain(v)) for k, v in held.items() if k not in field.inner.fields)
        elif field.is_nested and not field.many:
            inner = facts(field.inner, held, lookup, within)
            yield from ((f"{heading(name)}: {label.lower()}", value) for label, value in inner)
        else:
            yield heading(name), shown(field, held, lookup, within)
