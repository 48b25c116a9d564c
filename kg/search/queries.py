"""From a parsed search to a Tantivy query, with its ranking."""

from collections.abc import Callable, Iterator
from functools import cache

from tantivy import Occur, Query, Searcher

from kg.ledger.ledger import Ledger
from kg.model import filters, names
from kg.model.entities import Entity
from kg.model.finder import find_entity
from kg.model.model import Model
from kg.model.quality import CASE, DEFINITION
from kg.model.structure import Field
from kg.search.documents import exact_forms, fact, schema
from kg.search.index import every_entity
from kg.search.syntax import FILTERS, TEXT_FIELDS, All, Either, Node, Not, Term, parse
from kg.search.words import is_unspaced, joined, singular, spelt, words

_WEIGHTS = {"name": 8.0, "column": 3.0, "property": 2.0, "path": 1.5, "description": 1.0}
_TAG_SCORE = 4.0
_EXACT_SCORE = 10_000.0
_USUAL_TAGS = 10_000
_FEW_TERMS = 16
_KINDS: dict[str, filters.Kind] = {
    "owner": "owner",
    "tag": "tag",
    "domain": "domain",
    "service": "service",
    "in": "within",
}

_Matching = Callable[[str, dict[str, float]], Query]
"""A way to look for a text in some fields, each with its weight."""


def _any(queries: list[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def _among(field: str, values: list[str], score: float = 0) -> Query:
    """A set of terms takes longer to prepare than a usual search takes to run."""
    if len(values) > _FEW_TERMS:
        return Query.const_score_query(Query.term_set_query(schema(), field, values), score)
    terms = [Query.term_query(schema(), field, value, "basic") for value in values]
    return Query.const_score_query(_any(terms), score)


def _in_order(field: str, sought: list[str]) -> Query:
    if len(sought) == 1:
        return Query.term_query(schema(), field, sought[0])
    return Query.phrase_query(schema(), field, [*sought])


def _near(field: str, word: str, edits: int, score: float) -> Query:
    """With no edits, the word is a prefix."""
    query = Query.fuzzy_term_query(schema(), field, word, edits, prefix=not edits)
    return Query.const_score_query(query, score)


def _exactly(text: str, weights: dict[str, float]) -> Query:
    forms = {tuple(words(text)), (singular(joined(text)),)}
    matches = [
        Query.boost_query(_in_order(field, list(form)), weight)
        for field, weight in weights.items()
        for form in forms
    ]
    return Query.disjunction_max_query(matches, 0.2)


def _as_begun(text: str, weights: dict[str, float]) -> Query:
    start = joined(text)
    begun = [_near(field, start, 0, weight / 4) for field, weight in weights.items()]
    return _any([_exactly(text, weights), *(begun if len(start) > 1 else ())])


def _misspelt(word: str, weights: dict[str, float]) -> Query:
    """One slip in four letters, and two in eight. In prose, a short word is near too many."""
    slips = range(1, min(len(word) // 4, 2) + 1)
    matches = [
        _near(field, form, edits, weight / edits)
        for field, weight in weights.items()
        for form in {word, singular(word)}
        for edits in slips
        if field != "description" or len(word) > 5
    ]
    if "name" in weights:
        matches += [_near("exact", exact_forms(word)[1], n, _EXACT_SCORE / 10) for n in slips]
    return _any(matches)


@cache
def _properties(model: Model) -> dict[str, Field]:
    """Those of the users' models, each of which is a filter."""
    fields = (
        (field for each in model.types.values() for field in each.predicates) if model.added else ()
    )
    return {field.name: field for field in fields if field.is_added}


class QueryBuilder:
    """Builds one search's query."""

    def __init__(self, searcher: Searcher, ledger: Ledger) -> None:
        self._searcher = searcher
        self._ledger = ledger
        self._properties = _properties(ledger.model)
        self.texts: list[str] = []
        """What is looked for, as opposed to filtered by or ruled out."""
        self.warnings: list[str] = []
        self._unasked = {CASE, DEFINITION}
        """Tests repeat the names of their tables, and would crowd those out."""

    def build(self, text: str) -> Query:
        """No text, and `*`, find everything. Other punctuation alone finds nothing."""
        otherwise = every_entity() if text.strip() in ("", "*") else Query.empty_query()
        query = self._query(parse(text), is_wanted=True) or otherwise
        query = query.and_must_not_match(_among("type", [*self._unasked]))
        whole = " ".join(self.texts)
        bonuses = [_among("exact", [form], _EXACT_SCORE) for form in exact_forms(whole)]
        if len(self.texts) > 1:
            bonuses.append(_exactly(whole, _WEIGHTS))
        return Query.boolean_query([(Occur.Must, query), *((Occur.Should, b) for b in bonuses)])

    def _query(self, node: Node, *, is_wanted: bool) -> Query | None:
        """`None` for a part that says nothing, such as punctuation."""
        match node:
            case Term(text, field) if field in FILTERS:
                return self._filter(str(field), text)
            case Term(text, None, False) if (
                text.partition(":")[0] in self._properties and ":" in text
            ):
                name, _, value = text.partition(":")
                return self._fact(self._properties[name], value.strip('"'))
            case Term(text):
                if not spelt(text):
                    return None
                self.texts += [text] * is_wanted
                field, colon, _ = text.partition(":")
                if colon and (
                    hint := names.did_you_mean(field, [*FILTERS, *TEXT_FIELDS, *self._properties])
                ):
                    self.warnings.append(f'"{field}:" is no filter, so it was looked for.{hint}')
                return self._text(node, is_wanted=is_wanted)
            case Not(inner):
                unwanted = self._query(inner, is_wanted=not is_wanted)
                return unwanted and every_entity().and_must_not_match(unwanted)
            case All(parts) | Either(parts):
                found = filter(None, [self._query(part, is_wanted=is_wanted) for part in parts])
                occur = Occur.Must if isinstance(node, All) else Occur.Should
                clauses = [(occur, query) for query in found]
                return Query.boolean_query(clauses) if clauses else None

    def _text(self, term: Term, *, is_wanted: bool) -> Query:
        """A phrase, and what is ruled out, match as written. Other words may be cut or misspelt."""
        if term.is_phrase or not is_wanted:
            return self._anywhere(_exactly, term.text, term.field)
        closely, parts = self._anywhere(_as_begun, term.text, term.field), spelt(term.text)
        if self._finds(closely) or is_unspaced(term.text):
            return closely
        if len(parts) == 1:
            nearly = self._anywhere(_misspelt, parts[0], term.field)
            if self._finds(nearly):
                self.warnings.append(f'Nothing has "{term.text}", so near spellings were taken.')
            return nearly
        apart = [self._text(Term(part, term.field), is_wanted=True) for part in parts]
        return Query.boolean_query([(Occur.Must, query) for query in apart])

    def _finds(self, query: Query) -> bool:
        return bool(self._searcher.search(query, 1, count=False).hits)

    def _anywhere(self, matching: _Matching, text: str, field: str | None) -> Query:
        """In one field; or else in any, or in the name of a tag or term that the entity bears."""
        if field:
            return matching(text, {field: 1})
        labels = _among("type", ["tag", "glossaryTerm"])
        named = labels.and_must_match(matching(text, {"name": 1, "path": 1}))
        found = self._searcher.search(named, _USUAL_TAGS, count=False).hits
        if len(found) == _USUAL_TAGS:
            found = self._searcher.search(named, self._searcher.num_docs, count=False).hits
        ids = [self._searcher.doc(address)["id"][0] for _, address in found]
        return _any([matching(text, _WEIGHTS), _among("tag", ids, _TAG_SCORE)])

    def _filter(self, field: str, value: str) -> Query:
        if field == "type":
            name = filters.choice("type", value, self._ledger.model.types)
            self._unasked.discard(name)
            return _among("type", [name])
        entity = filters.entity(self._ledger, _KINDS[field], value)
        inside = self._descendants(entity) if field in ("tag", "domain") else ()
        return _among(field, [entity.id, *inside])

    def _fact(self, field: Field, value: str) -> Query:
        if field.is_reference:
            wanted = self._ledger.model.expand_targets(field.targets)
            value = find_entity(self._ledger, value, wanted).iri
        return _among("fact", [fact(field.name, value)])

    def _descendants(self, entity: Entity) -> Iterator[str]:
        for child in self._ledger.children(entity.id):
            yield child.id
            yield from self._descendants(child)
