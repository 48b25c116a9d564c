"""JSON-LD expansion, compiled from a context. It is many times as quick as a general processor."""

from decimal import Decimal
from typing import Any, NamedTuple

from kg.model import terms
from kg.model.structure import Document
from kg.model.terms import Description, Nodes, Term

_ID = "@id"
_NEST = "@nest"
_DECIMAL, _DOUBLE = terms.iri("xsd:decimal"), terms.iri("xsd:double")


class UnsupportedError(Exception):
    """It takes a general JSON-LD processor."""


class _Definition(NamedTuple):
    predicate: Term
    coercion: str | None
    """`@id`, or a datatype."""
    scoped: "CompiledContext | None"


class CompiledContext:
    """Knows terms, prefixes, `@id`, `@type`, `@nest` and scoped contexts, and refuses the rest."""

    def __init__(self, context: Document, outer: "Document | None" = None) -> None:
        self._context = (outer or {}) | context
        self._definitions: dict[str, _Definition] = {}
        for key, given in self._context.items():
            if key != "@version":
                self._definitions[key] = self._definition(key, given)

    def _definition(self, key: str, given: Any) -> _Definition:
        spelt = given if isinstance(given, dict) else {"@id": given}
        name, coercion = spelt.get("@id"), spelt.get("@type")
        if key[0] == "@" or not isinstance(name, str) or spelt.keys() - {_ID, "@type", "@context"}:
            raise UnsupportedError(key)
        if name in (_ID, _NEST):
            return _Definition(name, None, None)
        scoped = None
        if "@context" in spelt:
            if not isinstance(spelt["@context"], dict):
                raise UnsupportedError(key)
            plain = {"@id": name} | ({"@type": coercion} if coercion else {})
            scoped = CompiledContext(spelt["@context"], self._context | {key: plain})
        if coercion not in (None, _ID):
            coercion = self._iri(coercion)
        return _Definition(self._iri(name), coercion, scoped)

    def _iri(self, compact: str) -> Term:
        prefix, colon, local = compact.partition(":")
        if not colon:
            raise UnsupportedError(compact)
        namespace = self._context.get(prefix)
        return f"<{namespace}{local}>" if isinstance(namespace, str) else f"<{compact}>"

    def expand(self, node: Document, into: Nodes) -> Term:
        """Takes a node whose `id` and types are whole IRIs."""
        subject = f"<{node['id']}>"
        self._describe(node, into.setdefault(subject, {}), into)
        return subject

    def _describe(self, node: Document, description: Description, into: Nodes) -> None:
        for key, held in node.items():
            if key == "@type":
                predicate, values = terms.TYPE, [f"<{each}>" for each in held]
            else:
                predicate, coercion, scoped = self._definitions[key]
                if predicate == _ID:
                    continue
                if predicate == _NEST:
                    for group in held:
                        self._describe(group, description, into)
                    continue
                if type(held) is str:
                    values = [f"<{held}>" if coercion == _ID else _literal(held, coercion)]
                else:
                    values = (scoped or self)._values(held, coercion, into)  # noqa: SLF001
            if predicate in description or len(values) > 1:
                values = list(dict.fromkeys([*description.get(predicate, ()), *values]))
            if values:
                description[predicate] = values

    def _values(self, held: Any, coercion: str | None, into: Nodes) -> list[Term]:
        return [
            self.expand(each, into)
            if type(each) is dict
            else f"<{each}>"
            if coercion == _ID
            else _literal(each, coercion)
            for each in (held if type(held) is list else (held,))
        ]


def _literal(value: object, datatype: str | None) -> Term:
    if type(value) is str:
        return f"{terms.text(value)}^^{datatype}" if datatype else terms.text(value)
    if type(value) is int:
        return f'"{value}"^^{datatype or terms.INTEGER}'
    if type(value) is float and datatype in (None, _DOUBLE):
        return f'"{value!r}"^^{_DOUBLE}'
    if type(value) is bool:
        return f'"{str(value).lower()}"^^{datatype or terms.BOOLEAN}'
    if type(value) is float and datatype == _DECIMAL:  # JSON-LD would give it an exponent.
        return f'"{Decimal(repr(value)):f}"^^{datatype}'
    raise UnsupportedError(repr(value))
