"""A SKOS vocabulary as glossaries and their terms, each of which keeps its IRI."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePath

from pyoxigraph import Literal, Quad

from kg.findings import Finding, Origin
from kg.formats.rdf.parsing import classes_of, index, local_name
from kg.model import identity, names
from kg.model.records import Reading, Record, Rejection
from kg.model.references import Directory, known_as
from kg.model.structure import Document
from kg.model.terms import PREFIXES, RDF_TYPE, shorten, term

_CONCEPT, _SCHEME = term("skos:Concept"), term("skos:ConceptScheme")
_LABELS = (term("skos:prefLabel"), term("dct:title"), term("rdfs:label"))
_DEFINITIONS = (term("skos:definition"), term("dct:description"), term("rdfs:comment"))
_SYNONYMS = (*_LABELS, term("skos:altLabel"), term("skos:hiddenLabel"))
_BROADER, _RELATED, _IN_SCHEME = term("skos:broader"), term("skos:related"), term("skos:inScheme")
_REVERSED = {term("skos:narrower"): _BROADER, term("skos:hasTopConcept"): _IN_SCHEME}
_SCHEMES = (_IN_SCHEME, term("skos:topConceptOf"))
_NOT_PLAIN = (PREFIXES["om"], PREFIXES["cg"])


def subjects(triples: list[Quad]) -> set[str]:
    """The nodes of plain SKOS concepts and schemes. Those with a class of ours are not."""
    typed = [(node, name[1:-1]) for node, name in classes_of(triples)]
    ours = {node for node, name in typed if name.startswith(_NOT_PLAIN)}
    return {node for node, name in typed if name in (_CONCEPT, _SCHEME)} - ours


class Vocabulary:
    """Reads a vocabulary. A concept that the catalog knows by its IRI keeps its name and place."""

    def __init__(
        self, triples: list[Quad], file: str, source: str, directory: Directory | None
    ) -> None:
        self._origin, self._source, self._directory = Origin(file), source, directory
        self._nodes = index(triples)
        for node, about in self._nodes.items():
            for forward, backward in _REVERSED.items():
                for other in about.pop(forward, ()):
                    self._nodes.get(str(other), {}).setdefault(backward, []).append(node)
        self._schemes = [n for n, about in self._nodes.items() if _SCHEME in about[RDF_TYPE]]
        self._names: dict[str, list[str] | None] = {}
        self._taken: set[tuple[str, ...]] = set()
        self._skipped: Counter[str] = Counter()
        self._notes: list[str] = []

    def readings(self) -> Iterator[Reading]:
        for node in sorted(self._nodes, key=lambda node: (self._known(node) is None, node)):
            self._place(node)
        for node, parts in self._names.items():
            if parts is None:
                message = "the file has several schemes, and this is in none. Add skos:inScheme."
                yield Rejection(
                    Finding(message, "", node, "glossaryTerm").at(self._origin), self._source
                )
            else:
                yield Record(self._record(node, parts), self._origin, self._source)
        self._notes += [
            f"{count} values of {shorten(name)} were not stored: the catalog has no field for them."
            for name, count in sorted(self._skipped.items())
            if count
        ]
        yield from (Finding(note).at(self._origin) for note in self._notes)

    @property
    def placed(self) -> dict[str, tuple[str, str]]:
        """The type and full name of each scheme and concept. Call `readings` first."""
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
        stored = self._directory.named(names.join(parts)) if self._directory else ()
        return tuple(parts) not in self._taken and all(
            each.document.get("iri", node) == node for each in stored
        )

    def _record(self, node: str, parts: list[str]) -> Document:
        labels, definitions = self._texts(node, _LABELS), self._texts(node, _DEFINITIONS)
        body: Document = {"entityType": "glossary", "fullyQualifiedName": names.join(parts)}
        body |= {"displayName": next(iter(labels), None), "description": "\n\n".join(definitions)}
        if not node.startswith(("_:", identity.SCHEME)):
            body["iri"] = node
        read = {RDF_TYPE, *_SCHEMES, *_DEFINITIONS}
        if node in self._schemes:
            self._skipped[_LABELS[0]] += len(labels[1:])
            read.update(_LABELS)
        else:
            body |= {
                "entityType": "glossaryTerm",
                "synonyms": self._texts(node, _SYNONYMS)[len(labels[:1]) :],
            }
            body["relatedTerms"] = self._related(node, parts)
            read.update((*_SYNONYMS, _BROADER, _RELATED))
        self._skipped.update(
            {p: len(held) for p, held in self._nodes[node].items() if p not in read}
        )
        return body

    def _related(self, node: str, parts: list[str]) -> list[str]:
        """A term has one parent, so any other that is broader becomes a related term."""
        related = []
        for predicate in (_RELATED, _BROADER):
            for other in set(map(str, self._nodes[node].get(predicate, ()))):
                theirs = self._names.get(other) or self._known(other)
                if theirs is None or len(theirs) < 2:
                    self._skipped[predicate] += 1
                elif predicate == _RELATED or theirs != parts[:-1]:
                    related.append(names.join(theirs))
                    if predicate == _BROADER:
                        self._notes.append(
                            f"{node} has one parent, so {other} became a related term."
                        )
        return sorted(related)
