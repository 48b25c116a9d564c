"""Matches text: as whole words, as the start of a word, inside a name, or with a slip.

A slip is a dropped, added, changed or swapped letter. The less a text matches as it was typed, the
more is forgiven, so that an ordinary word's hits are not flooded with lookalikes.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from tantivy import FieldType, Occur, Query, Searcher

from kg.model import names
from kg.model.documents import places
from kg.model.entities import Entity, Lookup
from kg.model.search_syntax import tokenize
from kg.search.hits import SearchCorrection
from kg.search.index import is_unspaced, joined, own_names, schema, singular, trigrams, words

WEIGHTS = {"name": 8.0, "column": 3.0, "property": 2.0, "path": 1.5, "description": 1.0}
EXACT_SCORE = 10_000.0
_NEAR_SCORES = {"name": 1000.0, "column": 100.0}
"""For a whole name with a slip."""
_TAKEN_SCORE, _TAG_SCORE, _LAST_SCORE = 500.0, 4.0, 0.001
_USUAL_TAGS = 10_000
"""How many tags, or containers, are asked for at first. Asking for all is slow."""
_FEW_TERMS, _MOST_TAKEN = 16, 5

_Weights = dict[str, float]


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def all_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def with_bonuses(query: Query, bonuses: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query), *((Occur.Should, b) for b in bonuses)])


def among(field: str, values: list[str], score: float = 0) -> Query:
    """Matches any of the values. A term set is slow to prepare, so a few are ORed instead."""
    if len(values) > _FEW_TERMS:
        return Query.const_score_query(Query.term_set_query(schema(), field, values), score)
    terms = [Query.term_query(schema(), field, value, "basic") for value in values]
    return Query.const_score_query(any_of(terms), score)


def ids_of(searcher: Searcher, query: Query, types: list[str]) -> list[str]:
    """The ids of all the matches that have one of these types."""
    query = among("type", types).and_must_match(query)
    found = searcher.search(query, _USUAL_TAGS, count=False).hits
    if len(found) == _USUAL_TAGS:
        found = searcher.search(query, searcher.num_docs, count=False).hits
    return [searcher.doc(address)["id"][0] for _, address in found]


def _in_order(field: str, sought: list[str]) -> Query:
    if len(sought) == 1:
        return Query.term_query(schema(), field, sought[0])
    return Query.phrase_query(schema(), field, [*sought])


def _near(field: str, word: str, slips: int, score: float) -> Query:
    """Matches a word within so many slips. With none, it matches as a prefix."""
    query = Query.fuzzy_term_query(schema(), field, word, slips, prefix=not slips)
    return Query.const_score_query(query, score)


def exactly(text: str, weights: _Weights) -> Query:
    forms = {tuple(words(text)), (singular(joined(text)),)}
    matches = [
        Query.boost_query(_in_order(field, list(form)), weight)
        for field, weight in weights.items()
        for form in forms
    ]
    return Query.disjunction_max_query(matches, 0.2)


def _by_prefix(text: str, weights: _Weights) -> Query:
    start = joined(text)
    begun = [_near(field, start, 0, weight / 4) for field, weight in weights.items()]
    return any_of([exactly(text, weights), *(begun if len(start) > 1 else ())])


def _inside(text: str, fields: Iterable[str]) -> Query:
    """Matches names that have the text anywhere. The shorter the name, the higher the score."""
    if not (sought := trigrams(joined(text))):
        return Query.empty_query()
    return any_of(
        Query.boost_query(_in_order(f"{field}_trigrams", sought), WEIGHTS[field] / 8 / len(sought))
        for field in fields
    )


def _as_half(word: str, fields: Iterable[str]) -> Query:
    """Matches names that run a word together with no more than as much again, as `labevents`."""
    letters, matches = joined(word), []
    if "name" in fields:
        longest = 2 * len(letters) + 1
        is_short = Query.range_query(schema(), "name_length", FieldType.Integer, 0, longest)
        matches.append(all_of([_inside(word, ["name"]), is_short]))
    if "column" in fields and len(letters) > 3 and letters.isascii():
        ending = f"[a-z]{{3,{len(letters) + 1}}}{letters}"
        matches.append(Query.regex_query(schema(), "whole_column", ending))
    return Query.const_score_query(any_of(matches), _LAST_SCORE)


def _near_names(text: str, fields: Iterable[str], slips: int) -> Query:
    return any_of(_near(f"whole_{f}", joined(text), slips, _NEAR_SCORES[f]) for f in fields)


def _near_words(word: str, slips: int, weights: _Weights) -> Query:
    """Descriptions have so many words that only long ones are safe to correct."""
    return any_of(
        _near(field, form, slips, weight)
        for field, weight in weights.items()
        for form in {word, singular(word)}
        if field != "description" or len(word) > 5
    )


def _is_near(one: str, other: str, slips: int) -> bool:
    if one == other or not slips or abs(len(one) - len(other)) > slips:
        return one == other
    same = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), None)
    if same is None:
        return True
    one, other = one[same:], other[same:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] * (one[:2] == other[1::-1])
    return any(_is_near(*rest, slips - 1) for rest in rests)


def _spellings(entity: Entity, field: str | None) -> Iterator[str]:
    """The names that a text may have been meant for, and then the words."""
    parts = [*places(entity.type.structure, entity.document, entity.iri)]
    texts = {
        "name": own_names(entity),
        "column": [each.value["name"] for each in parts if each.structure.is_named],
        "path": names.split(entity.full_name)[:-1],
        "description": [str(each.value.get("description", "")) for each in parts],
    }
    for key, some in texts.items():
        if field in (None, key):
            yield from some * (key != "description")
            yield from tokenize(" ".join(some))


class TextMatcher:
    """Makes the queries for one search's texts. `field` is `name`, say, or `None` for any.

    What is forgiven depends on the whole catalog and not on a search's filters, so that a filter
    only ever narrows the hits.
    """

    def __init__(self, searcher: Searcher, lookup: Lookup) -> None:
        self._searcher, self._lookup = searcher, lookup
        self.corrections: list[SearchCorrection] = []

    def exactly(self, text: str, field: str | None) -> Query:
        return self._anywhere(partial(exactly, text), field)

    def loosely(self, text: str, field: str | None) -> Query:
        """Matches a text without spaces. If nothing is like it, its parts may lie apart."""
        if query := self._as_typed(text, field) or self._corrected(text, field):
            return query
        parts = tokenize(text)
        if len(parts) == 1 or is_unspaced(text):
            return Query.empty_query()
        dotted = [each for each in text.split(".") if tokenize(each)]
        return all_of([self.loosely(part, field) for part in (dotted if dotted[1:] else parts)])

    def together(self, texts: list[str], field: str | None) -> Query:
        """Matches all the texts, or else a name that they spell, in part or with a slip."""
        if len(texts) == 1:
            return self.loosely(texts[0], field)
        whole, fields, noted = " ".join(texts), _name_fields(field), len(self.corrections)
        typed = [self._as_typed(text, field) for text in texts]
        inside, near = _inside(whole, fields), _near_names(whole, fields, 1)
        is_name = self._is_name(whole, fields)
        if not (all(typed) and (is_name or self._finds(all_of(filter(None, typed))))):
            is_part = self._finds(inside)
            if is_part or self._finds(near):
                del self.corrections[noted:]
                return (
                    with_bonuses(inside, [near]) if is_part else self._taking(near, whole, field, 1)
                )
        apart = all_of([q or self.loosely(t, field) for q, t in zip(typed, texts, strict=True)])
        bonuses = () if is_name else self._nearly_whole(whole, fields)
        return with_bonuses(any_of([apart, inside]), bonuses)

    def _as_typed(self, text: str, field: str | None) -> Query | None:
        """Matches whole words, their starts, and the insides of names. `None` if nothing does."""
        begun = self._anywhere(partial(_by_prefix, text), field)
        fields, weights = _name_fields(field), _weights(field)
        is_word = len(tokenize(text)) == 1
        if not is_word and self._is_name(text, fields):
            return begun
        if self._finds(exactly(text, weights)):
            return any_of([begun, _as_half(text, fields) if is_word else _inside(text, fields)])
        inside = _inside(text, fields)
        if self._finds(begun):
            return with_bonuses(any_of([begun, inside]), self._nearly_whole(text, fields))
        if self._finds(inside):
            near = _near_names(text, fields, 1)
            is_slip = self._finds(near.and_must_not_match(inside))
            return any_of([inside, self._taking(near, text, field, 1) if is_slip else near])
        return None

    def _nearly_whole(self, text: str, fields: list[str]) -> list[Query]:
        """Bonuses for the names that lack only their first or last letter."""
        return [all_of([_near_names(text, [f], 1), _inside(text, [f])]) for f in fields]

    def _corrected(self, text: str, field: str | None) -> Query | None:
        """Allows one slip in a name of three letters or a word of four, and two from eight."""
        letters, is_word = joined(text), len(tokenize(text)) == 1
        if len(letters) < 3 or is_unspaced(text):
            return None
        for slips in (1, 2) if is_word and len(letters) >= 8 else (1,):
            near = _near_names(text, _name_fields(field), slips)
            if is_word and len(letters) > 3:
                in_words = self._anywhere(partial(_near_words, letters, slips), field)
                near = any_of([near, in_words])
            if self._finds(near):
                return self._taking(near, text, field, slips)
        return None

    def _taking(self, near: Query, text: str, field: str | None, slips: int) -> Query:
        """Notes which spellings were taken for a text, and also matches wherever they stand.

        Tantivy does not tell which terms were near, so they are read from the best matches.
        """
        letters, taken, rest = joined(text), dict[str, str](), near
        while len(taken) < _MOST_TAKEN and (best := self._searcher.search(rest, 1, False).hits):
            entity, known = self._lookup(self._searcher.doc(best[0][1])["id"][0]), len(taken)
            spelt = {joined(s): s for s in reversed([*_spellings(entity, field)])} if entity else {}
            for stem in (str, singular) if len(letters) > 3 else (str,):
                for form, each in reversed(spelt.items()):
                    if _is_near(stem(letters), stem(form), slips):
                        taken.setdefault(singular(form), each)
            if len(taken) == known:
                break
            rest = near.and_must_not_match(*(self.exactly(each, field) for each in taken.values()))
        spellings = [*taken.values()][:_MOST_TAKEN]
        self.corrections.append(SearchCorrection(text, spellings))
        stems = [*taken] if "name" in _name_fields(field) else []
        named = among(
            "whole_name", [s + end for s in stems for end in ("", "s", "es")], _TAKEN_SCORE
        )
        return any_of([near, named, *(self.exactly(each, field) for each in spellings)])

    def _is_name(self, text: str, fields: list[str]) -> bool:
        return "name" in fields and self._finds(among("whole_name", [joined(text)]))

    def _finds(self, query: Query) -> bool:
        return bool(self._searcher.search(query, 1, count=False).hits)

    def _anywhere(self, matching: Callable[[_Weights], Query], field: str | None) -> Query:
        """Matches in `field`, or else in any field and in the names of the entity's tags."""
        if field:
            return matching(_weights(field))
        ids = ids_of(self._searcher, matching({"name": 1, "path": 1}), ["tag", "glossaryTerm"])
        return any_of([matching(WEIGHTS), among("tag", ids, _TAG_SCORE)])


def _weights(field: str | None) -> _Weights:
    return {field: WEIGHTS[field]} if field else WEIGHTS


def _name_fields(field: str | None) -> list[str]:
    return [each for each in _NEAR_SCORES if field in (None, each)]
