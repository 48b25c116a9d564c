"""DataHub's view of the catalog: the aspects of a URN, and the deletion of one."""

from functools import partial

from kg.errors import UsageError
from kg.formats.datahub import aspects
from kg.formats.datahub.redaction import ASSERTION_RUN, as_sent, redacted
from kg.formats.datahub.rendering import AspectRenderer
from kg.formats.messages import Message
from kg.model import identity, samples
from kg.model.entities import Entity
from kg.model.foreign import resolver, urns
from kg.model.foreign.names import DATAHUB
from kg.model.foreign.urns import Urn
from kg.model.samples import Hides, hide_all
from kg.model.structure import Document
from kg.model.types import LINEAGE
from kg.operations.base import ReadModifyWrite, Session
from kg.operations.editing import Delete
from kg.operations.ingestion import Ingest, StoreMessages
from kg.operations.view import View

_MEMBERS = {
    "ownership": ("owners", "owner"),
    "globalTags": ("tags", "tag"),
    "glossaryTerms": ("terms", "urn"),
}


def parse_urn(text: str) -> Urn:
    try:
        return urns.parse(text)
    except urns.UrnError as error:
        raise UsageError(f"A URN is wrong: {error}") from None


class AspectReader:
    """The aspects that were sent for a URN, brought up to date with the catalog.

    Values of data and credentials are left out, unless an admin asks `with_values`.
    """

    def __init__(self, view: View, *, with_values: bool = False) -> None:
        self._ledger = view.ledger
        self._with_values = with_values
        self.renderer = AspectRenderer(view.ledger)

    def entity(self, urn: Urn) -> Entity | None:
        try:
            return resolver.by_urn(self._ledger, urn) if urn.type in aspects.PROPERTIES else None
        except urns.UrnError:
            return None

    def aspects(self, urn: Urn, entity: Entity | None = None) -> Document:
        """The aspects by name. A URN that names nothing has none, not even a key."""
        sent, entity = as_sent(self._ledger, urn), entity or self.entity(urn)
        sent = redacted(sent, partial(self._hides, sent, entity) if self._with_values else None)
        found = self.renderer.of(entity, urn) if entity else {}
        if sent.get("status", {}).get("removed") or not found:
            found = sent
        else:
            found = found | sent | self._renewed(urn, sent, found)
        return aspects.key_aspect(urn) | found if found else {}

    def neighbours(self, urn: Urn, *, upstream: bool) -> list[str]:
        """The URNs of the datasets that are one edge away, sorted."""
        if (entity := self.entity(urn)) is None:
            return []
        near, far = ("toEntity", "fromEntity") if upstream else ("fromEntity", "toEntity")
        edges = self._ledger.referring(entity.id, [LINEAGE], fields_only=False)
        ids = (identity.id_of(e.document[far]) for e in edges if e.document[near] == entity.iri)
        found = map(self.renderer.urn_finder.of_id, ids)
        return sorted(each.text for each in found if each and each.type == "dataset")

    def jobs(self, flow: Urn) -> list[str]:
        """The URNs of a flow's jobs, sorted."""
        entity = self.entity(flow) if flow.type == "dataFlow" else None
        tasks = entity.document.get("tasks", ()) if entity else ()
        return sorted(urns.make("dataJob", flow.text, each["name"]) for each in tasks)

    def _hides(self, sent: Document, entity: Entity | None, aspect: str) -> Hides:
        """Everything is hidden for an unknown asset, since its tags are unknown too."""
        ledger = self._ledger
        if aspect == ASSERTION_RUN:
            entity = ledger.entity(self._id(sent[aspect].get("asserteeUrn")) or "")
        if entity is None:
            return hide_all
        return samples.mask_of(entity, ledger.statements(entity.id), ledger.entity).hides

    def _renewed(self, urn: Urn, sent: Document, now: Document) -> Document:
        """The sent aspects that people and other sources have changed since."""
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
        """The present members. Those that were sent keep the form that they came in."""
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


class DeleteUrn(ReadModifyWrite[int], frozen=True):
    """Forgets a URN's aspects, and erases its entity if no other source lists it.

    Returns how many sources had sent aspects for it.
    """

    urn: Urn

    def run(self, view: View, session: Session) -> int:
        deletion = {"entityUrn": self.urn.text, "changeType": "DELETE"}
        sources = len(view.ledger.identities.source_states(self.urn.text))
        if self.urn.type == "dataJob":  # Its edges would outlive the erasure of its pipeline.
            session.run(StoreMessages(DATAHUB, [deletion]))
        # Otherwise an erasure is the only write, so that nothing is stored if it needs approval.
        if sources and (entity := self._left_unlisted(view, session, deletion)):
            session.run(Delete(entity.id, hard=True, recursive=False))
        else:
            session.run(StoreMessages(DATAHUB, [deletion]))
        return sources

    def _left_unlisted(self, view: View, session: Session, deletion: Document) -> Entity | None:
        """The URN's entity, if it holds nothing and no source would list it without the URN."""
        entity = AspectReader(view).entity(self.urn)
        if not entity or view.ledger.contents(entity.id):
            return None
        if entity.deleted:
            return entity
        report = session.run(Ingest([Message(DATAHUB, deletion)], dry_run=True))
        return entity if entity.full_name in report.removed.assets.names else None
