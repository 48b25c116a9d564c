"""Where personal data is, and where it came from. Only a web page uses it, so it has no route."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from kg.model import filters, identity, names
from kg.model.documents import places
from kg.model.entities import ORIGINS, Entity, Lookup, inherited
from kg.model.filters import Selection
from kg.model.groups import GroupFilter, groups_of
from kg.model.samples import is_about_privacy, is_personal
from kg.operations.base import Read
from kg.operations.view import View

_MOST_ORIGINS = 20
_PERSONAL = re.compile(r"\b(pii|personal (data|info|information)|personally identifiable)\b")
_NEGATION = re.compile(
    r"\b(no|non|not|without) (\w+ )?(pii|personal)|(^|pii )(no|none|false|free)$"
)


@dataclass(frozen=True, slots=True)
class DataLocation:
    """An asset or a column."""

    id: str
    full_name: str
    is_gone: bool


@dataclass(frozen=True, slots=True)
class PersonalData:
    """A column that is tagged as personal, or an asset that is as a whole."""

    location: DataLocation
    type: str
    """That of the asset."""
    tags: list[str]
    owners: list[Entity]
    is_tagged_here: bool
    """Whether a person or a source gave it a tag, rather than lineage."""
    origins: list[DataLocation]
    """The columns from which lineage brought its tags."""
    inputs: list[DataLocation]
    """What it is directly made from."""


@dataclass(frozen=True, slots=True)
class PersonalDataReport:
    total: int
    assets: int
    offset: int
    found: list[PersonalData]
    """One page, from `offset` on."""
    origins: list[tuple[DataLocation, int]]
    """The columns that are copied most, each with the number of its copies."""
    chosen_origin: DataLocation | None
    tags: list[str]
    """The tags and terms in use that mark personal data, whatever the filters."""
    other_tags: list[str]
    """Those of `tags` that are not of PII or PersonalData, and so mask no values."""


@dataclass(frozen=True, slots=True)
class _Tagged:
    asset: Entity
    iri: str
    tags: dict[str, list[str]]
    """For the id of each personal tag, the IRIs of the columns that it was derived from."""

    @property
    def origins(self) -> list[str]:
        return sorted({iri for each in self.tags.values() for iri in each})


class FindPersonalData(Read[PersonalDataReport], frozen=True):
    """The assets and columns with a tag or a term that marks personal data."""

    domain: str | None = None
    team: str | None = None
    service: str | None = None
    tag: str | None = None
    origin: str | None = None
    """Only the copies of the column with this id."""
    offset: int = 0
    limit: int = 100

    def run(self, view: View) -> PersonalDataReport:
        reader = _PersonalDataReader(view)
        wanted = GroupFilter.of(view.ledger, self.domain, self.team, self.service)
        every = found = [*reader.tagged()]
        if wanted.chosen:
            found = [each for each in found if wanted.admits(groups_of(each.asset, reader.lookup))]
        if self.tag:
            tag = filters.entity(view.ledger, "tag", self.tag)
            under = {tag.id, *view.ledger.descendant_ids(tag.id)}
            found = [each for each in found if not under.isdisjoint(each.tags)]
        origin = self.origin and identity.SCHEME + self.origin
        if origin:
            found = [each for each in found if origin in each.origins]
        copies = Counter(iri for each in found for iri in each.origins)
        last_page = max(0, len(found) - 1) // self.limit * self.limit
        offset = min(self.offset, last_page)
        in_use = {tag for each in every for tag in each.tags}
        return PersonalDataReport(
            total=len(found),
            assets=len({each.asset.id for each in found}),
            offset=offset,
            found=[*map(reader.described, found[offset : offset + self.limit])],
            origins=[(reader.location(iri), n) for iri, n in copies.most_common(_MOST_ORIGINS)],
            chosen_origin=reader.location(origin) if origin and found else None,
            tags=reader.names_of(in_use),
            other_tags=reader.names_of({t for t in in_use if not is_personal(t, reader.lookup)}),
        )


def _marks_personal_data(tag_id: str, lookup: Lookup) -> bool:
    """Other catalogs and dbt projects bring tags and terms of their own for this.

    Such a one counts if it, or one above it, has a personal tag or a name like `pii`.
    """
    if is_about_privacy(tag_id, lookup):
        return is_personal(tag_id, lookup)
    upwards = [*filter(None, map(lookup, filters.containers(lookup(tag_id), lookup)))]
    labels = (label for each in upwards for label in each.document.get("tags", ()))
    if any(is_personal(identity.id_of(label["tagFQN"]), lookup) for label in labels):
        return True
    titles = (each.document.get(key, "") for each in upwards for key in ("name", "displayName"))
    said = [re.sub(r"[\W_]+", " ", names.words(each)).lower() for each in titles]
    return any(map(_PERSONAL.search, said)) and not any(map(_NEGATION.search, said))


class _PersonalDataReader:
    def __init__(self, view: View) -> None:
        self._view = view
        self.lookup = cache(view.entity)
        self._is_personal = cache(lambda tag_id: _marks_personal_data(tag_id, self.lookup))
        self._edges = cache(view.edges_of)

    def tagged(self) -> Iterator[_Tagged]:
        """Placeholders are included, since the data is there even if no source lists it."""
        for kind in sorted(self._view.model.expand_targets(("asset",))):
            for asset in self._view.every(Selection(kind, having="tagFQN")):
                for place in places(asset.type.structure, asset.document, asset.iri):
                    field = place.structure.fields.get("tags")  # A user's model may have its own.
                    labels = place.value.get("tags", ()) if field and field.label else ()
                    tags = {identity.id_of(e["tagFQN"]): e.get(ORIGINS, []) for e in labels}
                    if personal := {t: each for t, each in tags.items() if self._is_personal(t)}:
                        yield _Tagged(asset, place.node, personal)

    def described(self, tagged: _Tagged) -> PersonalData:
        return PersonalData(
            self.location(tagged.iri),
            type=tagged.asset.type.name,
            tags=self.names_of({*tagged.tags}),
            owners=[owner for owner, _ in inherited(tagged.asset, "owners", self.lookup)],
            is_tagged_here=not all(tagged.tags.values()),
            origins=self._locations({*tagged.origins}),
            inputs=self._locations({*self._inputs(tagged)}),
        )

    def _inputs(self, tagged: _Tagged) -> Iterator[str]:
        for edge in (each.document for each in self._edges(tagged.asset) if not each.deleted):
            if edge["toEntity"] == tagged.iri:
                yield edge["fromEntity"]
            for mapping in edge.get("lineageDetails", {}).get("columnsLineage", ()):
                if mapping.get("toColumn") == tagged.iri:
                    yield from mapping.get("fromColumns", ())

    def names_of(self, ids: set[str]) -> list[str]:
        return sorted(each.full_name for each in map(self.lookup, ids) if each)

    def _locations(self, iris: set[str]) -> list[DataLocation]:
        return sorted(map(self.location, iris), key=lambda each: each.full_name)

    def location(self, iri: str) -> DataLocation:
        asset, path = self.lookup(identity.id_of(iri)), identity.path_of(iri)
        own_id = iri.removeprefix(identity.SCHEME)
        if asset is None:
            return DataLocation(own_id, "an erased asset", is_gone=True)
        if not path:
            return DataLocation(own_id, asset.full_name, asset.deleted)
        is_gone = asset.deleted or iri not in asset.parts
        return DataLocation(own_id, f"{asset.full_name}.{names.join(path)}", is_gone)
