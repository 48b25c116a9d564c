"""The Tantivy index: what is indexed of an entity.

Other entities are indexed by id, so that renaming a team or a tag needs no reindexing.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path

import tantivy

from kg.model import identity, names
from kg.model.captions import dbt_node, kinds
from kg.model.coverage import is_described
from kg.model.documents import Place, places, references, target
from kg.model.entities import Entity, Lookup, ancestors
from kg.model.search_syntax import LONGEST_WORD, UNSPACED, tokenize
from kg.model.structure import Field, Kind

_ENDING = re.compile(r"(?<=\w\w)(?:(?P<y>ies|ie|y)|(?<=[sxz])es?|(?<=[cs]h)es?)$|(?<=\w[^sui])s$")
LAYOUT = 6
"""The index's version. Raise it when the same entity would be indexed differently."""
FACETS = ("type", "kind", "service", "schema", "project", "owner", "tag", "domain")
NAMED_FACETS = ("type", "kind", "project")
"""The values of these are words. Those of the others are ids."""
_LINKS = {"owners": "owner", "tags": "tag", "domains": "domain"}
TOP = "top"
"""What an entity without a container is listed under."""
_MARK = "mark"
_WRITER_BYTES = 30_000_000
_MOST_BUCKETS = 60_000


@lru_cache(8192)
def singular(word: str) -> str:
    """What an English word shares with its plural: `cache` and `caches` both give `cach`."""
    return _ENDING.sub(lambda ending: "y" if ending["y"] else "", word)


def words(text: str) -> list[str]:
    return [singular(word) for word in tokenize(text)]


def is_unspaced(text: str) -> bool:
    return re.fullmatch(f"[{UNSPACED}]+", joined(text)) is not None


@lru_cache(8192)
def joined(text: str) -> str:
    """A name without case and separators: `order_id` and `OrderId` both give `orderid`."""
    return "".join(tokenize(text))[:LONGEST_WORD]


def trigrams(letters: str) -> list[str]:
    """Each three letters in a row. A name has a text inside it if it has its trigrams in order."""
    return [letters[n : n + 3] for n in range(len(letters) - 2)]


@cache
def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in ("name", "path", "column", "description", "property"):
        builder.add_text_field(field, tokenizer_name="whitespace")
    for field in ("name", "column"):
        builder.add_text_field(f"{field}_trigrams", tokenizer_name="whitespace")
        builder.add_text_field(f"whole_{field}", tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("name_length", fast=True)
    for field in ("id", "stamp", "exact", "fact", "in", "full_name", *FACETS):
        builder.add_text_field(
            field,
            stored=field in ("id", "stamp", "tag"),
            fast=field in ("full_name", *FACETS),
            tokenizer_name="raw",
            index_option="basic",
        )
    builder.add_text_field("under", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("title", fast=True, tokenizer_name="raw", index_option="basic")
    builder.add_integer_field("changed", fast=True)
    return builder.build()


def exact_form(name: str) -> str:
    """A name without letter case. `joined` drops its punctuation too."""
    return names.loosen(name)[-1000:]


def own_names(entity: Entity) -> list[str]:
    body = entity.document
    return [body["name"], *filter(None, [body.get("displayName")]), *body.get("synonyms", ())]


def document(entity: Entity, lookup: Lookup) -> tantivy.Document:
    body, structure = entity.document, entity.type.structure
    own, columns = own_names(entity), list[str]()
    fields: dict[str, list[str]] = defaultdict(list)
    fields["exact"] += map(exact_form, [entity.full_name, *own])
    fields["path"] += _searchable(names.split(entity.full_name)[:-1])
    for place in places(structure, body, entity.iri):
        part = place.value
        if place.structure.is_named:
            columns += filter(None, [part["name"], part.get("displayName")])
        if "description" in part and not place.structure.is_extension:
            fields["description"].append(" ".join(words(part["description"])))
        for added, value in _added_values(place):
            fields["fact"].append(fact(added.name, value))
            if isinstance(value, str) and not added.is_reference:
                fields["property"] += _searchable([value])
    for field, some in (("name", own), ("column", columns)):
        fields[field] += _searchable(some)
        fields[f"whole_{field}"] += (wholes := dict.fromkeys(filter(None, map(joined, some))))
        fields[f"{field}_trigrams"] += map(_spaced_trigrams, wholes)
    for field, iri in dict.fromkeys((f.name, iri) for f, iri in references(structure, body)):
        if field in _LINKS:
            fields[_LINKS[field]].append(identity.id_of(iri))
    fields["fact"] += [stated("description")] * is_described(body)
    fields["fact"] += [stated(name) for name in ("owners", "domains") if body.get(name)]
    if "tags" in body and (tags := structure.fields["tags"]).is_reference:
        fields["fact"] += map(stated, tags.iris(body["tags"]))
    holders = [entity, *ancestors(entity, lookup)]
    fields["in"] += [holder.id for holder in holders[1:]]
    fields["service"] += [each.id for each in holders[-1:] if "cg:Service" in each.type.classes]
    fields["schema"] += [each.id for each in holders[1:] if each.type.name == "databaseSchema"]
    if entity.type.name == "table":
        fields["kind"] += dict.fromkeys(kinds(entity))
        fields["project"] += filter(None, [dbt_node(entity).project])
    identified = {"id": entity.id, "stamp": str(entity.version), "type": entity.type.name}
    return tantivy.Document(
        full_name=entity.full_name[:1000],
        name_length=min(map(len, fields["whole_name"]), default=0),
        **identified,
        **fields,
        **_for_lists(entity),
    )


def _for_lists(entity: Entity) -> dict[str, object]:
    """Where the entity is listed, which is its container and its data products, and sort keys."""
    products = map(identity.id_of, entity.document.get("dataProducts", ()))
    return {
        "under": [] if entity.type.is_attached else [entity.parent_id or TOP, *products],
        "title": f"{entity.display_name.casefold()[:100]}\t{entity.full_name[:100]}",
        "changed": entity.updated_at,
    }


def fact(name: str, value: object) -> str:
    """The term for a value of a property of a user's model. A reference's value is an IRI."""
    return f"{name}={value}".casefold()[:1000]


def stated(what: str) -> str:
    """The term for a field, or the IRI of a tag, that the entity has itself and not in a part."""
    return f"has {what}"


def _added_values(place: Place) -> Iterator[tuple[Field, object]]:
    for name, held in place.value.items():
        field = place.structure.fields.get(name)
        if (
            field
            and field.is_added
            and field.in_graph
            and (field.is_reference or field.kind is Kind.VALUE)
        ):
            yield from ((field, target(field, value)) for value in field.values(held))


def _searchable(texts: list[str]) -> list[str]:
    return [form for text in texts for form in _forms(text)]


@lru_cache(8192)
def _forms(text: str) -> tuple[str, ...]:
    """A text's words, and the same run together. Columns and containers repeat, so it is cached."""
    parts = words(text)
    together = [singular(joined(text))] if len(parts) > 1 and text.isascii() else []
    return (" ".join(parts), *together) if parts else ()


@lru_cache(8192)
def _spaced_trigrams(letters: str) -> str:
    return " ".join(trigrams(letters))


def commonest(
    searcher: tantivy.Searcher, query: tantivy.Query, facets: Sequence[str], most: int
) -> dict[str, dict[str, int]]:
    """The commonest values of facets. Segments report all their values, or counts would be low."""
    sizes = {"size": most, "segment_size": _MOST_BUCKETS}
    counted = searcher.aggregate(query, {f: {"terms": {"field": f, **sizes}} for f in facets})
    return {f: {each["key"]: each["doc_count"] for each in counted[f]["buckets"]} for f in facets}


class Index:
    """The index, with a `mark` of the last change in it. With no path, it is in memory.

    Tantivy raises `ValueError` for every failure.
    """

    def __init__(self, path: Path | None) -> None:
        if path:
            path.mkdir(exist_ok=True)
        self._index = tantivy.Index(schema(), str(path) if path else None)
        self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.wait_merging_threads()

    def searcher(self) -> tantivy.Searcher:
        return self._index.searcher()

    @property
    def mark(self) -> str:
        return next((stamp for _, stamp in self._stamps(_with_id(_MARK))), "")

    def versions(self) -> dict[str, int]:
        return {entity_id: int(stamp) for entity_id, stamp in self._stamps(every_entity())}

    def _stamps(self, query: tantivy.Query) -> Iterator[tuple[str, str]]:
        searcher = self.searcher()
        for _, address in searcher.search(query, max(1, searcher.num_docs)).hits:
            found = searcher.doc(address)
            yield found["id"][0], found["stamp"][0]

    def replace(
        self, gone: Iterable[str], entities: Iterable[Entity], lookup: Lookup, mark: str
    ) -> None:
        """Commits the documents and the mark together, so that the mark is never ahead."""
        if self._writer is None:
            self._writer = self._index.writer(_WRITER_BYTES, num_threads=1)
        try:
            for entity_id in (_MARK, *gone):
                self._writer.delete_documents_by_term("id", entity_id)
            for entity in entities:
                if not (entity.deleted or entity.is_edge):
                    self._writer.add_document(document(entity, lookup))
            self._writer.add_document(tantivy.Document(id=_MARK, stamp=mark))
            self._writer.commit()
        except BaseException:
            self._writer = None  # This discards what was not committed.
            raise
        self._index.reload()


def _with_id(entity_id: str) -> tantivy.Query:
    return tantivy.Query.term_query(schema(), "id", entity_id, "basic")


def every_entity() -> tantivy.Query:
    return tantivy.Query.all_query().and_must_not_match(_with_id(_MARK))
