"""The aspects that a URN has: those that were sent, brought up to date with the catalog."""

from functools import partial

from kg.formats.datahub import aspects
from kg.formats.datahub.redaction import ASSERTION_RUN, as_sent, redacted
from kg.formats.datahub.rendering import AspectRenderer
from kg.ledger.ledger import Ledger
from kg.model import samples
from kg.model.entities import Entity
from kg.model.foreign import resolver, urns
from kg.model.foreign.urns import Urn
from kg.model.samples import Hides, hide_all
from kg.model.structure import Document

_MEMBERS = {
    "ownership": ("owners", "owner"),
    "globalTags": ("tags", "tag"),
    "glossaryTerms": ("terms", "urn"),
}


class Answers:
    """Use it within one snapshot."""

    def __init__(self, ledger: Ledger, *, is_admin: bool = False) -> None:
        self._ledger = ledger
        self._is_admin = is_admin
        self.renderer = AspectRenderer(ledger)

    def entity(self, urn: Urn) -> Entity | None:
        try:
            return resolver.by_urn(self._ledger, urn) if urn.type in aspects.PROPERTIES else None
        except urns.UrnError:
            return None

    def aspects(self, urn: Urn, entity: Entity | None = None) -> Document:
        """By name. There is none, not even a key, for a URN that names nothing."""
        sent, entity = as_sent(self._ledger, urn), entity or self.entity(urn)
        sent = redacted(sent, partial(self._hides, sent, entity) if self._is_admin else None)
        found = self.renderer.of(entity, urn) if entity else {}
        if sent.get("status", {}).get("removed") or not found:
            found = sent
        else:
            found = found | sent | self._renewed(urn, sent, found)
        return aspects.key_aspect(urn) | found if found else {}

    def _hides(self, sent: Document, entity: Entity | None, aspect: str) -> Hides:
        """Where the asset is not known, neither are its tags."""
        ledger = self._ledger
        if aspect == ASSERTION_RUN:
            entity = ledger.entity(self._id(sent[aspect].get("asserteeUrn")) or "")
        if entity is None:
            return hide_all
        return samples.mask_of(entity, ledger.statements(entity.id), ledger.entity).hides

    def _renewed(self, urn: Urn, sent: Document, now: Document) -> Document:
        """What people and other sources have changed since."""
        renewed: Document = {"status": sent.get("status", {}) | now["status"]}
        for name in _MEMBERS.keys() & sent.keys():
            field, key = _MEMBERS[name]
            items = self._members(
                sent[name].get(field) or [], now.get(name, {}).get(field, []), key
            )
            renewed[name] = sent[name] | {field: items}
        own, *edited = aspects.PROPERTIES[urn.type]
        told = [name for name in (*edited, own) if (sent.get(name) or {}).get("description")]
        name, text = next(iter(told), own), now[own].get("description", "")
        if name in sent and text != (sent[name].get("description") or ""):
            renewed[name] = sent[name] | {"description": text}
        if "upstreamLineage" in sent and "upstreamLineage" in now:
            given = sent["upstreamLineage"].get("upstreams") or []
            known = {self._id(each.get("dataset")) for each in given}
            more = [
                u
                for u in now["upstreamLineage"]["upstreams"]
                if self._id(u["dataset"]) not in known
            ]
            renewed["upstreamLineage"] = sent["upstreamLineage"] | {"upstreams": [*given, *more]}
        return renewed

    def _members(self, sent: list[Document], now: list[Document], key: str) -> list[Document]:
        """Those that are still there keep the form that they came in."""
        present = {self._id(each[key]): each for each in now}
        ids = [self._id(each.get(key)) for each in sent]
        kept = [each for each, its in zip(sent, ids, strict=True) if its in present]
        return [*kept, *(each for its, each in present.items() if its not in ids)]

    def _id(self, text: object) -> str | None:
        try:
            entity = self.entity(urns.parse(str(text)))
        except urns.UrnError:
            return None
        return entity.id if entity else None
