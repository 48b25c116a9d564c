"""Aspects for DataHub. A URN cannot be renamed, so a new name retires the old URN."""

from collections.abc import Callable, Iterator, Sequence

from kg.formats.datahub import aspects
from kg.formats.datahub.export import EDGES
from kg.formats.datahub.rendering import STAMP, AspectRenderer
from kg.formats.push.planning import Planner
from kg.ledger.ledger import Ledger
from kg.ledger.pushes import PushState
from kg.model import identity
from kg.model.entities import Entity
from kg.model.foreign import urns
from kg.model.pushes import Item, PushCursor, SentState, digest_of
from kg.model.structure import Document
from kg.model.types import LINEAGE

_STATUS = "status"
_EMPTY: dict[str, Document] = {
    _STATUS: {"removed": True},
    "globalTags": {"tags": []},
    "glossaryTerms": {"terms": [], "auditStamp": STAMP},
    "ownership": {"owners": []},
    "domains": {"domains": []},
    "deprecation": {"deprecated": False, "note": "", "actor": STAMP["actor"]},
    "upstreamLineage": {"upstreams": []},
    "viewProperties": {"materialized": False, "viewLogic": "", "viewLanguage": "SQL"},
    "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": []},
}
"""What takes the place of an aspect that has gone, since a proposal cannot delete one."""


class _Renderer(AspectRenderer):
    """Renders only the edges that pass a test."""

    def __init__(self, ledger: Ledger, takes: Callable[[Entity], bool]) -> None:
        super().__init__(ledger)
        self._takes = takes

    def edges(self, entity: Entity) -> list[Entity]:
        return sorted(filter(self._takes, super().edges(entity)), key=lambda edge: edge.id)


class DataHubPlanner(Planner):
    def __init__(self, ledger: Ledger, pushed: PushState, cursor: PushCursor) -> None:
        super().__init__(ledger, pushed, cursor)
        self._whole = _Renderer(ledger, lambda edge: True)
        self._ours = _Renderer(ledger, lambda edge: not self.is_theirs(edge))
        self._theirs = _Renderer(
            ledger, lambda edge: self.is_theirs(edge) or self.origins(edge.id).adds_nothing
        )

    def carries(self, entity: Entity) -> bool:
        if not entity.is_edge:
            return entity.type.name in aspects.TYPES
        ends = filter(None, map(self.lookup, entity.end_ids))
        return tuple(aspects.TYPES.get(each.type.name) for each in ends) in EDGES

    def affected(self, ids: set[str]) -> set[str]:
        """A new service can change every URN of its platform, and an edge is in others' aspects."""
        for entity_id in [*ids]:
            entity, sent = self.lookup(entity_id), self.sent(entity_id)
            if entity and "cg:Service" in entity.type.classes:
                return ids.union(self.ledger.log.ids_after(0))
            if entity and sent and self.has_moved(entity):
                ids.update(self.ledger.referrers(entity_id))
        return ids.union(*map(self._holders, ids))

    def _holders(self, edge_id: str) -> set[str]:
        """The ids of the entities whose aspects hold an edge, or have held it."""
        edge, sent = self.lookup(edge_id), self.sent(edge_id)
        found = set(sent.related if sent else ())
        if edge and edge.is_edge:
            pipelines = edge.document.get("lineageDetails", {}).get("pipeline", ())
            found |= {edge.end_ids[1], *map(identity.id_of, pipelines)}
        return found

    def has_moved(self, entity: Entity | None) -> bool:
        if entity is None or entity.is_edge or not (sent := self.sent(entity.id)):
            return False
        urn = self._whole.urn_finder.of(entity)
        return urn is not None and urn.text != sent.name

    def former(self, entity: Entity) -> SentState | None:
        return None

    def deletion(self, sent: SentState, *, is_final: bool) -> Document | None:
        """A URN that is left for good is also emptied, since another entity may get it."""
        if sent.type == LINEAGE or not sent.is_own:
            return None
        if not _has_status(sent):
            return {"urn": sent.name}
        keys = {_key("", _STATUS), *sent.parts}
        wanted = _EMPTY if is_final else (_STATUS,)
        emptied = {key: _EMPTY[_aspect(key)] for key in sorted(keys) if _aspect(key) in wanted}
        return {"proposals": _proposals(sent.name, emptied)}

    def erasure(self, entity_id: str, sent: SentState, *, is_hard: bool) -> Document | None:
        if sent.type == LINEAGE or not sent.is_own:
            return None
        is_hard = is_hard or not _has_status(sent)
        return {"type": aspects.TYPES[sent.type], "digest": sent.erased, "hard": is_hard}

    def updates(self, entities: Sequence[Entity]) -> Iterator[Item]:
        for entity in entities:
            if entity.is_edge:
                self.from_target += self.is_theirs(entity)
                holders = tuple(sorted(self._holders(entity.id)))
                sent = SentState(LINEAGE, self.cursor.generation, related=holders)
                if sent != self.sent(entity.id):
                    yield self.item(entity, None, sent)
            elif item := self._update(entity):
                yield item

    def _update(self, entity: Entity) -> Item | None:
        origins, urn = self.origins(entity.id), self._whole.urn_finder.of(entity)
        last, current = self.sent(entity.id), self.current(entity.id)
        if urn is None or (self.is_built_in(entity) and not last):
            return None
        whole = _aspects(self._whole, origins.entity, urn)
        ours, theirs = whole, {}
        if origins.their_view:
            ours = _aspects(self._ours, origins.own_view, urn)
            theirs = _aspects(self._theirs, origins.their_view, urn)
        before = last.parts if last and last.name == urn.text else {}
        parts, changed = {}, {}
        for key in dict.fromkeys([*whole, *theirs, *before]):
            value = whole.get(key, _EMPTY.get(_aspect(key)))
            is_news = whole.get(key) != theirs.get(key)
            if value is None or not (is_news or key in before):
                continue
            digests = [digest_of(value), digest_of(ours.get(key))]
            parts[key], known = " ".join(digests), before.get(key, " ").split(" ")
            if not current or (digests[0] != known[0] and (is_news or digests[1] != known[1])):
                changed[key] = value
        self.from_target += bool(origins.theirs) and not changed
        generation, is_own = self.cursor.generation, origins.is_defined_here
        sent = SentState(entity.type.name, generation, urn.text, parts=parts, is_own=is_own)
        if sent == last or not (parts or last):
            return None
        body = {"proposals": _proposals(urn.text, changed)} if changed else None
        return self.item(entity, body, sent)


def _has_status(sent: SentState) -> bool:
    return _STATUS not in aspects.LACKS.get(aspects.TYPES[sent.type], ())


def _key(task: str, aspect: str) -> str:
    """Names an aspect of an entity, or of one of its tasks."""
    return f"{aspect}/{task}"


def _aspect(key: str) -> str:
    return key.partition("/")[0]


def _aspects(renderer: AspectRenderer, entity: Entity, urn: urns.Urn) -> dict[str, Document]:
    tasks = [each["name"] for each in entity.document.get("tasks", ())]
    return {
        _key(task, name): value
        for task in ("", *tasks)
        for name, value in renderer.for_datahub(entity, _urn(urn.text, task)).items()
    }


def _urn(own: str, task: str) -> urns.Urn:
    return urns.parse(urns.make("dataJob", own, task) if task else own)


def _proposals(own: str, values: dict[str, Document]) -> list[Document]:
    found = ((_urn(own, key.partition("/")[2]), key, value) for key, value in values.items())
    return [
        {"entityType": urn.type, "entityUrn": urn.text, "aspectName": _aspect(key), "aspect": value}
        for urn, key, value in found
    ]
