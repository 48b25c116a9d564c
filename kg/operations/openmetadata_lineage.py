"""The writes of OpenMetadata's API to lineage, one edge at a time."""

from typing import Any

from kg.errors import NotFoundError, UsageError
from kg.formats.openmetadata import requests
from kg.formats.openmetadata.entities import OpenMetadataError, details_from, edge_details
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.foreign import platforms
from kg.model.presentation import present, reference
from kg.model.records import Record
from kg.model.references import Directory, Reference, candidates, locate
from kg.model.statements import EDITS, PATCHES, PEOPLE, Key
from kg.model.structure import Document
from kg.model.types import LINEAGE
from kg.operations.base import ReadModifyWrite, Session
from kg.operations.openmetadata import EntityKey, as_stated, statement_of, stored
from kg.operations.records import Put, Unlink, Withdraw
from kg.operations.view import View

_MANUAL = "Manual"
"""The `source` of an edge that no connector found."""
_OF_PEOPLE = (PEOPLE, EDITS)


class PutEdge(ReadModifyWrite[Entity], frozen=True):
    """Adds an edge, or replaces what the actor says about it. An end may be a reference object."""

    start: EntityKey | Document
    end: EntityKey | Document
    details: Any

    def run(self, view: View, session: Session) -> Entity:
        start, end, details = _find(view, self.start), _find(view, self.end), self.details
        if not isinstance(details, dict):
            raise UsageError("An edge's details are an object.")
        # A connector tells how it found an edge, so it is no person even with a person's token.
        if not view.actor.is_bot and details.get("source") in (None, _MANUAL):
            return _put(view, session, start, end, details | {"source": _MANUAL}, _OF_PEOPLE)
        return _put(view, session, start, end, details, (view.actor.name, ""))


class PatchEdge(ReadModifyWrite[Entity], frozen=True):
    """Applies a JSON Patch to an edge's details, and stores the change in the actor's statement."""

    start: EntityKey
    end: EntityKey
    patch: Any

    def run(self, view: View, session: Session) -> Entity:
        start, end = self.start.find(view), self.end.find(view)
        edge = edge_between(view, start.id, end.id)
        current = details_from(present(edge, view.entity))
        before = requests.applied(edge_details(), current, [])
        after = requests.applied(edge_details(), current, self.patch)
        if before == after:
            return edge
        key = _OF_PEOPLE if _patches_as_person(view, edge) else (view.actor.name, "")
        stated = as_stated(view, edge, key)
        # These include what the client is not shown, such as whether the mapping is partial.
        own = {**stated.get("toolData", {}), **stated.get("lineageDetails", {})} if stated else {}
        details = _patched(own, before, after)
        if key != _OF_PEOPLE and not stated:
            if details.get("columnsLineage"):
                details["partial"] = True  # A patch does not tell how the mapping was found.
            if not details.keys() - {"description"}:
                key = (view.actor.name, PATCHES)  # A description does not say that the edge exists.
        return _put(view, session, start, end, details, key)


class DeleteEdge(ReadModifyWrite[None], frozen=True):
    start: EntityKey
    end: EntityKey

    def run(self, view: View, session: Session) -> None:
        edge = edge_between(view, self.start.find(view).id, self.end.find(view).id)
        session.run(Unlink(edge.id))


class WithdrawEdges(ReadModifyWrite[None], frozen=True):
    """Takes back the actor's edges of one `source` that lead to an entity, or that it makes."""

    target: EntityKey
    source: str

    def run(self, view: View, session: Session) -> None:
        entity = self.target.find(view)
        self._withdraw(view, session, entity, None)
        if self.source == _MANUAL and not view.actor.is_bot:
            self._withdraw(view, session, entity, _OF_PEOPLE)

    def _withdraw(self, view: View, session: Session, entity: Entity, key: Key | None) -> None:
        ids = []
        for edge in filter(None, map(view.entity, view.referrers(entity.id))):
            if edge.is_edge and (stated := statement_of(view, edge.id, key)):
                details = stated.get("lineageDetails", {})
                named = (stated["toEntity"], *details.get("pipeline", ()))
                if details.get("source") == self.source and entity.iri in named:
                    ids.append(edge.id)
        session.run(Withdraw(ids, key))


def edge_between(view: View, start_id: str, end_id: str) -> Entity:
    edge = view.entity(identity.edge_id(start_id.lower(), end_id.lower()))
    if edge is None or edge.deleted:
        raise NotFoundError("No edge runs from the one to the other.")
    return edge


def _find(view: View, end: EntityKey | Document) -> Entity:
    if isinstance(end, EntityKey):
        return end.find(view)
    given = Reference.of({k: v for k, v in end.items() if isinstance(v, str)}, view.model)
    if found := candidates(view.directory, given):
        return EntityKey(found[0].type.name, found[0].id).find(view)
    raise NotFoundError(f'No {given.type or "entity"} has the name or id "{given.text}".')


def _put(
    view: View, session: Session, start: Entity, end: Entity, given: Document, key: Key
) -> Entity:
    details = requests.fields_of(edge_details(), given)
    tool_data = details.pop("toolData", {})
    if not all(map(_has_columns, (start, end))) and details.get("columnsLineage"):
        # The client takes a dashboard's charts for its columns.
        tool_data["columnsLineage"] = details.pop("columnsLineage")
    elif details.get("columnsLineage") and _is_partial(view.directory, start, end, details):
        details["partial"] = True
    body = {"entityType": LINEAGE, "fromEntity": reference(start), "toEntity": reference(end)}
    body |= {"lineageDetails": details, "toolData": tool_data}
    return stored(*session.run(Put([Record(body, source=key[0], part=key[1])], None)))


def _has_columns(entity: Entity) -> bool:
    return any(field.inner.is_field for field in entity.type.predicates)


def _patches_as_person(view: View, edge: Entity) -> bool:
    """Connectors patch the edges that they have found, and on an open server have no token."""
    if view.actor.is_bot or statement_of(view, edge.id) is not None:
        return False
    return not view.actor.is_local_admin or statement_of(view, edge.id, _OF_PEOPLE) is not None


def _patched(mine: Document, before: Document, after: Document) -> Document:
    """Applies to the actor's own details what a patch has changed in the merged ones."""
    for key in (key for key in before | after if before.get(key) != after.get(key)):
        old, new = before.get(key), after.get(key)
        if key == "columnsLineage" and isinstance(old, list) and isinstance(new or [], list):
            own, new = mine.get(key, []), new or []
            is_anothers = any(each not in new and each not in own for each in old)
            new = [each for each in new if each in own or each not in old]
        else:
            is_anothers = new is None and key not in mine
        if is_anothers:
            raise OpenMetadataError(409, f'Another source gave this "{key}", so change it there.')
        mine = mine | {key: new}
    return mine


def _is_partial(directory: Directory, start: Entity, end: Entity, details: Document) -> bool:
    """The client's parser maps the outputs that it can, and no column that filters or is read.

    So its mapping is complete only for a view whose SQL is proven to use no other column.
    """
    from kg.formats import sql_edges  # sqlglot is slow to import.
    from kg.sql.lineage import Relation, trace

    source, sql = details.get("source"), details.get("sqlQuery")
    if source == _MANUAL or not (source or sql):
        return False
    if source != "ViewLineage" or not isinstance(sql, str):
        return True
    own = names.split(start.full_name.casefold())

    def lookup(parts: list[str]) -> Relation:
        is_start = own[-len(parts) :] == [*map(str.casefold, parts)]
        return Relation(start.full_name if is_start else names.join(parts))

    service = locate(directory, end.type.root, names.split(end.full_name)[:1])
    lineage = trace(sql, platforms.of_service(service).name if service else "", lookup)
    traced = sql_edges.details(lineage, start.full_name, end.full_name)
    if traced["partial"] or traced["indirectColumns"] or traced["readColumns"]:
        return True
    proven = _pairs(traced["columnsLineage"], f"{start.full_name}.", f"{end.full_name}.")
    return not proven or not proven <= _pairs(details["columnsLineage"])


def _pairs(mappings: object, start: str = "", end: str = "") -> set[tuple[str, str]]:
    """What is malformed is left out, for the write to refuse."""
    return {
        (f"{start}{read}".casefold(), f"{end}{each.get('toColumn')}".casefold())
        for each in (mappings if isinstance(mappings, list) else ())
        if isinstance(each, dict) and isinstance(each.get("fromColumns"), list)
        for read in each["fromColumns"]
    }
