"""A SKOS vocabulary as glossaries and their terms, each of which keeps its IRI."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from pyoxigraph import Literal, Quad

from kg.findings import Finding, Origin
from kg.formats.rdf.keeping import TripleCollector, is_plain, left_out
from kg.formats.rdf.parsing import Value, classes_of, index, local_name
from kg.model import identity, kept, names
from kg.model.records import Reading, Record, Rejection
from kg.model.references import Directory, by_name, known_as
from kg.model.structure import Document
from kg.model.terms import PREFIXES, RDF_TYPE, term

_CONCEPT, _SCHEME = term("skos:Concept"), term("skos:ConceptScheme")
_LABELS = (term("skos:prefLabel"), term("dct:title"), term("rdfs:label"))
_DEFINITIONS = (term("skos:definition"), term("dct:description"), term("rdfs:comment"))
_SYNONYMS = (*_LABELS, term("skos:altLabel"), term("skos:hiddenLabel"))
_BROADER, _RELATED, _IN_SCHEME = term("skos:broader"), term("skos:related"), term("skos:inScheme")
_NARROWER = term("skos:narrower")
_REVERSED = {_NARROWER: _BROADER, term("skos:hasTopConcept"): _IN_SCHEME}
_SCHEMES = (_IN_SCHEME, term("skos:topConceptOf"))
_TYPES = ("glossary", "glossaryTerm")
_NOT_PLAIN = (PREFIXES["om"], PREFIXES["cg"])


def subjects(triples: list[Quad]) -> set[str]:
    """The nodes of plain SKOS concepts and schemes. Those with a class of ours are not."""
    typed = [(node, name[1:-1]) for node, name in classes_of(triples)]
    ours = {node for node, name in typed if name.startswith(_NOT_PLAIN)}
    return {node for node, name in typed if name in (_CONCEPT, _SCHEME)} - ours


class Vocabulary:
    """Reads a vocabulary. A concept that the catalog knows by its IRI keeps its name and place."""

    def __init__(
        self,
        triples: list[Quad],
        file: str,
        source: str,
        directory: Directory | None,
        collector: TripleCollector,
    ) -> None:
        self._origin, self._source, self._directory = Origin(file), source, directory
        self._nodes, self._collector = index(triples), collector
        collector.ends.update(self._nodes)
        for node, about in self._nodes.items():
            for forward, backward in _REVERSED.items():
                for other in about.pop(forward, ()):
                    self._nodes.get(str(other), {}).setdefault(backward, []).append(node)
        self._schemes = [n for n, about in self._nodes.items() if _SCHEME in about[RDF_TYPE]]
        self._names: dict[str, list[str] | None] = {}
        self._taken: set[tuple[str, ...]] = set()
        self._skipped: Counter[str] = Counter()
        self._notes: list[str] = []
        for node in sorted(self._nodes, key=lambda node: (self._known(node) is None, node)):
            self._place(node)

    def readings(self) -> Iterator[Reading]:
        for node, parts in self._names.items():
            if parts is None:
                message = "the file has several schemes, and this is in none. Add skos:inScheme."
                yield Rejection(
                    Finding(message, "", node, "glossaryTerm").at(self._origin), self._source
                )
            else:
                yield Record(self._record(node, parts), self._origin, self._source)
        yield from left_out(self._skipped, str(self._origin.file))
        yield from (Finding(note).at(self._origin) for note in self._notes)

    @property
    def placed(self) -> dict[str, tuple[str, str]]:
        """The type and full name of each scheme and concept."""
        return {
            node: ("glossary" if node in self._schemes else "glossaryTerm", names.join(parts))
            for node, parts in self._names.items()
            if parts
        }

    def _texts(self, node: str, predicates: tuple[str, ...]) -> list[str]:
        """A node's texts in the order of the properties, with English and untagged ones first."""

        def rank(value: Literal) -> tuple[bool, str, str]:
            return (value.language or "en")[:2] != "en", value.language or "", value.value

        held = (
            [v for v in self._nodes[node].get(p, ()) if isinstance(v, Literal)] for p in predicates
        )
        texts = (value.value.strip() for values in held for value in sorted(values, key=rank))
        return list(dict.fromkeys(filter(None, texts)))

    def _links(self, node: str, *predicates: str) -> list[str]:
        values = (value for each in predicates for value in self._nodes[node].get(each, ()))
        return sorted({v for v in values if isinstance(v, str) and v in self._nodes and v != node})

    def _known(self, node: str) -> list[str] | None:
        entity = self._directory and known_as(self._directory, node)
        return names.split(entity.full_name) if entity else None

    def _parent(self, node: str) -> str | None:
        broader = (each for each in self._links(node, _BROADER) if each not in self._schemes)
        return None if node in self._schemes else next(broader, None)

    def _place(self, node: str) -> None:
        """Names a node, after its ancestors. A cycle is cut where it closes."""
        line: dict[str, None] = {}
        above: str | None = node
        while above is not None and above not in line and above not in self._names:
            line[above], above = None, self._parent(above)
        for each in reversed(line):
            parent = self._parent(each)
            holder = self._names[parent] if parent in self._names else self._holder(each)
            parts = None if holder is None else [*holder, self._own_name(each, holder)]
            known = self._known(each)
            if known and parts and known[:-1] != parts[:-1]:
                self._notes.append(f"{each} stays at {names.join(known)}, for a term cannot move.")
            self._names[each] = known or parts
            self._taken.add(tuple(self._names[each] or ()))

    def _holder(self, node: str) -> list[str] | None:
        """The name of the glossary or term above a node that has no parent in the file."""
        if node in self._schemes:
            return []
        elsewhere = (str(v) for p in (_BROADER, *_SCHEMES) for v in self._nodes[node].get(p, ()))
        if known := next(
            filter(None, (self._known(e) for e in elsewhere if e not in self._nodes)), None
        ):
            return known
        if not self._schemes:
            return [PurePath(str(self._origin.file)).name.partition(".")[0] or "Vocabulary"]
        stated = [each for each in self._links(node, *_SCHEMES) if each in self._schemes]
        if scheme := next(iter(stated or self._schemes * (len(self._schemes) == 1)), None):
            self._place(scheme)
            return self._names[scheme]
        return None

    def _own_name(self, node: str, holder: list[str]) -> str:
        local = local_name(node)
        label = " ".join(next(iter(self._texts(node, _LABELS)), local).split())
        choices = (label, f"{label} ({local})", f"{label} ({node})")
        return next((name for name in choices if self._is_free([*holder, name], node)), choices[-1])

    def _is_free(self, parts: list[str], node: str) -> bool:
        """A term of the catalog that has no IRI yet is taken to be the same."""
        stored = by_name(self._directory, names.join(parts), _TYPES) if self._directory else ()
        return tuple(parts) not in self._taken and all(
            each.document.get("iri", node) == node for each in stored
        )

    def _record(self, node: str, parts: list[str]) -> Document:
        labels = self._texts(node, _LABELS)
        body: Document = {"entityType": "glossary", "fullyQualifiedName": names.join(parts)}
        body |= {"displayName": next(iter(labels), None), "description": self._description(node)}
        if not node.startswith(("_:", identity.SCHEME)):
            body["iri"] = node
        if node not in self._schemes:
            broader = self._terms(node, _BROADER)
            body |= {
                "entityType": "glossaryTerm",
                "synonyms": self._texts(node, _SYNONYMS)[len(labels[:1]) :],
                "relatedTerms": self._terms(node, _RELATED),
                "broaderTerms": [each for each in broader if each != names.join(parts[:-1])],
            }
        return body | {kept.FIELD: self._kept(node, parts, body)}

    def _description(self, node: str) -> str:
        """The definitions in one language. All of them are kept as triples too."""
        held = [v for p in _DEFINITIONS for v in self._nodes[node].get(p, ())]
        texts = [each for each in held if isinstance(each, Literal) and each.value.strip()]
        best = min(map(_language, texts), default=None)
        chosen = {each.value.strip() for each in texts if _language(each) == best}
        return "\n\n".join(text for text in self._texts(node, _DEFINITIONS) if text in chosen)

    def _name_of(self, value: Value) -> list[str]:
        is_node = isinstance(value, str)
        return (is_node and (self._names.get(str(value)) or self._known(str(value)))) or []

    def _is_term(self, value: Value) -> bool:
        if value in self._names:
            return len(self._name_of(value)) > 1
        is_node = isinstance(value, str)
        entity = known_as(self._directory, str(value)) if is_node and self._directory else None
        return entity is not None and entity.type.name == "glossaryTerm"

    def _terms(self, node: str, predicate: str) -> list[str]:
        others = filter(self._is_term, self._nodes[node].get(predicate, ()))
        return sorted({names.join(self._name_of(each)) for each in others})

    def _kept(self, node: str, parts: list[str], body: Document) -> list[str]:
        texts = {
            _LABELS[0]: [] if node in self._schemes else [body["displayName"]],
            term("dct:description"): [body["description"]],
            term("skos:altLabel"): body.get("synonyms", []),
        }
        is_scheme = node in self._schemes

        def has(predicate: str, value: Value) -> bool:
            if predicate in (_BROADER, _RELATED) and not is_scheme:
                return self._is_term(value)
            if predicate == _NARROWER and not is_scheme:
                return value in self._names
            if predicate == _IN_SCHEME:
                return self._name_of(value) == parts[:1]
            return any(is_plain(value, text) for text in texts.get(predicate, ()))

        lines = self._collector.lines(node, has)
        self._skipped.update(
            predicate
            for predicate, values in self._collector.nodes[node].items()
            for value in values
            if not (has(predicate, value) or self._collector.is_taken(node, predicate, value))
        )
        return lines


def _language(text: Literal) -> tuple[bool, str]:
    """Sorts English first. An untagged text counts as English."""
    language = (text.language or "en").partition("-")[0]
    return language != "en", language
