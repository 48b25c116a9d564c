"""What entity files would change. Each record is held against what its source said before."""

from kg.checking.proposals import ANY, Loss, Proposal, Revision, Terms, columns_in
from kg.gate import schema
from kg.gate.submissions import Submission
from kg.model import expiry, identity, names
from kg.model.contracts import CONTRACT
from kg.model.contracts.layouts import Layout
from kg.model.documents import references
from kg.model.entities import ENDS, Entity
from kg.model.finder import Subject
from kg.model.records import Record, Snapshot
from kg.model.references import Reference, candidates, locate
from kg.model.statements import SYSTEM, Statement
from kg.model.structure import Document


class Records:
    def __init__(self, proposal: Proposal) -> None:
        self._proposal, self._ledger = proposal, proposal.ledger
        self._listed: set[str] = set()
        self.is_whole = True
        """Whether every record could be read."""

    def take(self, record: Record) -> None:
        checked = schema.check(record, self._ledger.model)
        if not isinstance(checked, Submission):
            self._proposal.unchecked += checked
            self.is_whole = False
            return
        faults = checked.unknown_fields
        self._proposal.unchecked += [checked.finding(*each) for each in faults]
        if checked.is_edge:
            self._edge(checked.record)
            return
        entity = locate(self._ledger, checked.type, names.split(checked.name))
        entity = entity if entity and not entity.deleted else None
        if entity:
            self._listed.add(entity.id)
        if checked.type.name == CONTRACT:
            self._contract(checked, entity)
        if entity:
            self._expiry(entity, checked.record.body)
        if record.partial:
            return
        said = self._ledger.statements(entity.id) if entity else []
        own = next((s for s in said if s.key == (record.source, record.part) and s.lists), None)
        if entity and (not faults or columns_in(entity, checked.record.body)):
            self._columns(entity, checked.record.body, own, said)
        if checked.type.makes_edges and not faults:
            self._fields_edges(checked, entity, own, said)

    def _columns(
        self, entity: Entity, body: Document, own: Statement | None, said: list[Statement]
    ) -> None:
        new, old = columns_in(entity, body), columns_in(entity, own.body) if own else {}
        others = (s for s in said if s is not own and s.lists and not s.partial)
        if new or not any(columns_in(entity, each.body) for each in others):
            self._proposal.compare(
                entity, old or (new and columns_in(entity, entity.document)), new
            )
            before = Layout.of(entity, own.body if own and old else entity.document)
            after, cure = Layout.of(entity, body), "Keep its types and constraints in the record."
            if not old:  # What a first record leaves out stays as the others have it.
                after = after.upon(before)
            decides = [*old] != [*new]
            self._proposal.revisions.append(Revision(entity, before, after, cure, decides))

    def _expiry(self, entity: Entity, body: Document) -> None:
        """To set a time, or bring it forward, is to drop the asset then."""
        new, old = expiry.of(body), expiry.of(entity.document)
        if new is not None and (old is None or new < old) and "cg:Asset" in entity.type.classes:
            told = f"It expires at {body[expiry.FIELD]}."
            self._proposal.losses.append(Loss(Subject(entity), "dropped", (told,)))

    def _contract(self, new: Submission, stored: Entity | None) -> None:
        body = new.record.body
        if "entity" in body and (asset := self._find(body["entity"])):
            self._proposal.terms.append(Terms(stored.id if stored else None, new.name, asset, body))

    def _find(self, written: str | Document) -> Entity | None:
        model = self._ledger.model
        found = candidates(
            self._ledger, Reference.of(written, model), model.expand_targets(("asset",))
        )
        return found[0] if len(found) == 1 and not found[0].deleted else None

    def _edge(self, record: Record) -> None:
        start, end = (self._find(record.body[each]) for each in ENDS)
        if start is None:
            return
        name = end.full_name if end else Reference.of(record.body[ENDS[1]], self._ledger.model).text
        use = self._proposal.link(start, end, name, record.body.get("lineageDetails", {}))
        if end:
            self._listed.add(edge_id := identity.edge_id(start.id, end.id))
            is_shared = self._proposal.listers(edge_id) - {record.source}
            self._proposal.decide(start, end, ANY if is_shared else use)

    def _fields_edges(
        self, new: Submission, entity: Entity | None, own: Statement | None, said: list[Statement]
    ) -> None:
        """Such as a topic's `consumers`."""
        structure, kept = new.type.structure, set()
        for field in (each for each in structure.fields.values() if each.edge):
            for written in (
                field.values(new.record.body[field.name]) if field.name in new.record.body else ()
            ):
                other = self._find(written)
                kept.add((field.edge, other.iri if other else ""))
                if field.edge == "in" and other:
                    self._proposal.link(other, entity, new.name, {})
                elif field.edge == "out" and entity:
                    self._proposal.link(
                        entity, other, Reference.of(written, new.type.model).text, {}
                    )
        if entity is None or own is None:
            return
        named = {
            s.key: {
                (f.edge, iri)
                for f, iri in references(structure, s.body)
                if f.edge and f.name in structure.fields
            }
            for s in said
        }
        for way, iri in named.pop(own.key).difference(kept, *named.values()):
            ends = (identity.id_of(iri), entity.id)
            edge_id = identity.edge_id(*(ends if way == "in" else ends[::-1]))
            if self._proposal.listers(edge_id) == {SYSTEM}:
                self._proposal.unstated.add(edge_id)

    def retire(self, snapshot: Snapshot) -> None:
        """What only this source lists, and no longer does. A container stays for its contents."""
        proposal = self._proposal
        for entity in proposal.stated_by(snapshot.source):
            if entity.id in self._listed or proposal.listers(entity.id) != {snapshot.source}:
                continue
            if entity.is_edge:
                proposal.unstated.add(entity.id)
            elif "cg:Asset" in entity.type.classes and not self._ledger.contents(entity.id):
                proposal.losses.append(Loss(Subject(entity), "dropped"))
