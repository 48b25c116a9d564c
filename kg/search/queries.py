"""Builds the Tantivy query for a search's text and its chosen filters."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache

from tantivy import Query, Searcher

from kg.errors import NotFoundError, UsageError
from kg.ledger.ledger import Ledger
from kg.model import filters, identity, names
from kg.model.coverage import MEASURES, TIER
from kg.model.entities import Entity
from kg.model.finder import find_entity
from kg.model.model import Model
from kg.model.quality import CASE, DEFINITION
from kg.model.search_syntax import (
    FILTERS,
    TEXT_FIELDS,
    All,
    Either,
    Expression,
    Not,
    SearchTerm,
    parse,
    tokenize,
)
from kg.model.structure import Field
from kg.search.hits import SearchCorrection
from kg.search.index import FACETS, commonest, every_entity, exact_form, fact, joined, stated
from kg.search.matching import (
    EXACT_SCORE,
    WEIGHTS,
    TextMatcher,
    all_of,
    among,
    any_of,
    exactly,
    ids_of,
    with_bonuses,
)

FILTER_KINDS: dict[str, filters.Kind] = {
    "owner": "owner",
    "tag": "tag",
    "domain": "domain",
    "service": "service",
    "schema": "schema",
    "in": "within",
}
_TABLE_KINDS = ("table", "view", "materialized view", "model", "seed", "snapshot", "source")
_YIELDING = frozenset(("kind", "schema", "project"))
"""These filters give way to a property of that name in a user's model."""
_MOST_KNOWN, _MOST_NAMESAKES = 10_000, 10


def _stating(what: Iterable[str]) -> Query:
    return among("fact", [*map(stated, what)])


@cache
def _properties(model: Model) -> dict[str, Field]:
    """The properties of users' models, each of which is a filter."""
    fields = (
        (field for each in model.types.values() for field in each.predicates) if model.added else ()
    )
    return {field.name: field for field in fields if field.is_added}


class QueryBuilder:
    """Builds one search's query.

    Each of the `chosen` filters must match, except that of one facet's values any may.
    """

    def __init__(
        self, searcher: Searcher, ledger: Ledger, text: str, chosen: Sequence[str] = ()
    ) -> None:
        self._text, *self._filters = (t.encode(errors="replace").decode() for t in (text, *chosen))
        self._searcher, self._ledger = searcher, ledger
        self._matcher = TextMatcher(searcher, ledger.entity)
        self._properties = _properties(ledger.model)
        self._taken = _YIELDING & self._properties.keys()
        self.facets = [each for each in FACETS if each not in self._taken]
        self.texts: list[str] = []
        """The texts that are searched for, without filters and negated terms."""
        self.chosen: dict[str, dict[str, str]] = defaultdict(dict)
        """For each facet, its chosen values as they were given, by their terms in the index."""
        self._hints: list[str] = []
        self._hidden_types = {CASE, DEFINITION}
        """Hidden unless asked for by type: tests repeat their tables' names, and crowd them out."""
        self._choices: dict[str, list[Query]] = defaultdict(list)
        # No text, and `*`, find everything. Other punctuation alone finds nothing.
        otherwise = every_entity() if self._text.strip() in ("", "*") else Query.empty_query()
        self._required = [self._query(parse(self._text), is_wanted=True) or otherwise]
        for each in self._filters:
            self._choose(parse(each))

    @property
    def corrections(self) -> list[SearchCorrection]:
        return [*{each.typed: each for each in self._matcher.corrections}.values()]

    @property
    def warnings(self) -> list[str]:
        return [*self._hints, *map(str, self.corrections)]

    def matches(self, without: Collection[str] = ()) -> Query:
        """What the search finds, or would find without the choices in some facets."""
        choices = (any_of(some) for facet, some in self._choices.items() if facet not in without)
        hidden = among("type", [*self._hidden_types])
        return all_of([*self._required, *choices]).and_must_not_match(hidden)

    def build(self) -> Query:
        """The matches, ranked so that an exact name comes first."""
        if not (whole := " ".join(self.texts)):
            return self.matches()
        forms = {"exact": exact_form(whole), "whole_name": joined(whole)}
        bonuses = [among(field, [form], EXACT_SCORE) for field, form in forms.items()]
        if len(self.texts) > 1:
            bonuses.append(exactly(whole, WEIGHTS))
        return with_bonuses(self.matches(), bonuses)

    def _choose(self, node: Expression) -> None:
        match node:
            case All([SearchTerm(value, str(facet))]) if facet in self.facets:
                terms = self._terms(facet, value)
                self.chosen[facet][terms[0]] = value
                self._choices[facet].append(among(facet, terms))
            case _:
                self._required += filter(None, [self._query(node, is_wanted=True)])

    def _query(self, node: Expression, *, is_wanted: bool) -> Query | None:
        """The query for an expression, or `None` if it is only punctuation."""
        match node:
            case SearchTerm(text, str(field)) if field in self._taken:
                return self._fact(self._properties[field], text)
            case SearchTerm(text, "has"):
                return self._having(filters.choice("value of has:", text, (*MEASURES, "domain")))
            case SearchTerm(text, str(field)) if field in FILTERS:
                return among(field, self._terms(field, text))
            case SearchTerm(text) if self._is_property(node):
                name, _, value = text.partition(":")
                return self._fact(self._properties[name], value.strip('"'))
            case SearchTerm():
                return self._words([node], is_wanted=is_wanted)
            case Not(inner):
                unwanted = self._query(inner, is_wanted=not is_wanted)
                return unwanted and every_entity().and_must_not_match(unwanted)
            case Either(parts):
                found = [*filter(None, (self._query(part, is_wanted=is_wanted) for part in parts))]
                return any_of(found) if found else None
            case All(parts):
                return self._all(parts, is_wanted=is_wanted)

    def _all(self, parts: Iterable[Expression], *, is_wanted: bool) -> Query | None:
        """Plain words are matched together, since they may be one name with spaces."""
        plain, found = defaultdict(list), []
        for part in parts:
            if is_wanted and isinstance(part, SearchTerm) and self._is_plain(part):
                plain[part.field].append(part)
            else:
                found.append(self._query(part, is_wanted=is_wanted))
        found += (self._words(terms, is_wanted=True) for terms in plain.values())
        return all_of(filter(None, found)) if any(found) else None

    def _is_plain(self, term: SearchTerm) -> bool:
        return not (term.is_phrase or term.field in FILTERS or self._is_property(term))

    def _is_property(self, term: SearchTerm) -> bool:
        name, colon, _ = term.text.partition(":")
        return bool(colon) and name in self._properties and not (term.field or term.is_phrase)

    def _words(self, terms: list[SearchTerm], *, is_wanted: bool) -> Query | None:
        """Phrases and negated words match exactly, and come one at a time."""
        if not (texts := [each.text for each in terms if tokenize(each.text)]):
            return None
        self.texts += texts * is_wanted
        for field in (text.partition(":")[0] for text in texts if ":" in text):
            if hint := names.did_you_mean(field, [*FILTERS, *TEXT_FIELDS, *self._properties]):
                self._hints.append(f'"{field}:" is no filter, so it was looked for.{hint}')
        if terms[0].is_phrase or not is_wanted:
            return self._matcher.exactly(texts[0], terms[0].field)
        return self._matcher.together(texts, terms[0].field)

    def _terms(self, field: str, value: str) -> list[str]:
        """The term that a filter's value has in the index, and then those of all under it."""
        if field == "type":
            name = filters.choice("type", value, self._ledger.model.types)
            self._hidden_types.discard(name)
            return [name]
        if field in ("kind", "project"):
            return [self._known(field, value)]
        entity = self._entity(FILTER_KINDS[field], value)
        inside = self._ledger.descendant_ids(entity.id) if field in ("tag", "domain") else ()
        return [entity.id, *inside]

    def _entity(self, kind: filters.Kind, value: str) -> Entity:
        """The entity that a filter names. A display name will do, if only one entity has it."""
        try:
            return filters.entity(self._ledger, kind, value)
        except NotFoundError:
            types = filters.types_of(self._ledger, kind) or self._ledger.model.types
            ids = ids_of(self._searcher, among("exact", [exact_form(value)]), [*types])
            match [*filter(None, map(self._ledger.entity, ids[:_MOST_NAMESAKES]))]:
                case []:
                    raise
                case [only]:
                    return only
                case several:
                    choices = ", ".join(sorted(each.typed_name for each in several))
                    raise UsageError(
                        f'Several are called "{value}". Use one of: {choices}.'
                    ) from None

    def _known(self, field: str, value: str) -> str:
        usual = _TABLE_KINDS if field == "kind" else ()
        if value in usual or self._searcher.search(among(field, [value]), 1, count=False).hits:
            return value
        held = commonest(self._searcher, every_entity(), [field], _MOST_KNOWN)[field]
        if not (usual or held):
            raise UsageError(f"Unknown project {value!r}. The catalog has no dbt project.")
        return filters.choice(field, value, dict.fromkeys([*usual, *held]))

    def _having(self, what: str) -> Query:
        """Inheritance is worked out here, so that a container's new owner needs no reindexing."""
        if what == "description":
            return _stating([what])
        if what == "tier":
            return _stating(map(identity.iri, self._ledger.descendant_ids(TIER)))
        if what == "domain":
            return self._with_contents(_stating(["domains"]), self._container_types)
        owned = _stating(["owners"])
        domains = ids_of(self._searcher, self._with_contents(owned, ["domain"]), ["domain"])
        return self._with_contents(any_of([owned, among("domain", domains)]), self._container_types)

    @property
    def _container_types(self) -> list[str]:
        """Any asset may hold test cases, but those matter only if the search names their type."""
        types = self._ledger.model.types
        if CASE.casefold() in " ".join([self._text, *self._filters]).casefold():
            return [*types]
        inner = (each for each in types.values() if not each.is_attached)
        return [c.name for each in inner for c in (*each.containers, each.nesting_type) if c]

    def _with_contents(self, query: Query, types: list[str]) -> Query:
        """Also matches what lies in a match of one of these types."""
        return any_of([query, among("in", ids_of(self._searcher, query, types))])

    def _fact(self, field: Field, value: str) -> Query:
        if field.is_reference:
            wanted = self._ledger.model.expand_targets(field.targets)
            value = find_entity(self._ledger, value, wanted).iri
        return among("fact", [fact(field.name, value)])
