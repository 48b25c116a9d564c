"""Create requests for OpenMetadata, with the values that only a patch can change there."""

from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from kg.formats.openmetadata.entities import answer_from, collections, is_known
from kg.formats.openmetadata.export import edge_request
from kg.formats.push.planning import Planner
from kg.model import identity
from kg.model.documents import places, target
from kg.model.entities import Entity
from kg.model.presentation import present
from kg.model.pushes import BARE_ID, REFERENCE, Item, SentState, digest_of
from kg.model.quality import TYPES as TEST_TYPES
from kg.model.structure import Document

_LEFT_OUT = {*TEST_TYPES, "dataContract", "report", "spreadsheet", "worksheet"}
_ONLY_IN_ANSWERS = {"id", "fullyQualifiedName", "version", "updatedAt", "updatedBy", "deleted"}
_NOT_IN_REQUESTS = {"llmModel.modelType", "llmModel.capabilities"}
_NO_STAND_IN = ("modelType", "modelConfigurations")
_BY_NAME = {
    *("domains", "dataProducts", "charts", "dataModels", "dashboards", "dashboard", "experts"),
    *("relatedTerms", "relatedMetrics", "query.users", "primaryModel"),
}
_BY_ID = {"team.parents", "team.users", "user.teams"}
_REQUIRED: dict[str, Document] = {"team": {"teamType": "Group"}, "dataProduct": {"domains": []}}
_TEXTS = ("description", "displayName")
_LISTS = ("tags", "owners", "domains")
_PRIMARY_KEY = "PRIMARY_KEY"
_OF_TYPE: dict[str, Document] = {
    **{name: {"dataLength": 1} for name in ("CHAR", "VARCHAR", "BINARY", "VARBINARY")},
    "ARRAY": {"arrayDataType": "UNKNOWN"},
    "STRUCT": {"children": []},
}
"""Stand-ins for what the server requires of a table's columns of these types."""


class OpenMetadataPlanner(Planner):
    def carries(self, entity: Entity) -> bool:
        if entity.is_edge:
            return all(end and self.carries(end) for end in map(self.lookup, entity.end_ids))
        return is_known(entity.type) and entity.type.name not in _LEFT_OUT

    def updates(self, entities: Sequence[Entity]) -> Iterator[Item]:
        """A PUT replaces the whole entity, so it has what came from the target too."""
        coming: set[str] = set()
        for entity in entities:
            origins, before = self.origins(entity.id), self.current(entity.id)
            was_sent = bool(before and before.digest)
            if self.is_built_in(entity) and not was_sent:
                continue
            if not was_sent and (self.is_theirs(entity) or origins.adds_nothing):
                self.from_target += 1
                continue
            whole, is_incomplete = self.within_reach(origins.entity, coming)
            own = self.within_reach(origins.own_view, coming)[0] if origins.theirs else whole
            coming.add(entity.id)
            said = [each.body for each in origins.ours if each.is_amendment]
            sent = self.placed(entity, [own.document, said]).replace(parts=_curated(own))
            if before and before.digest == sent.digest:
                if is_incomplete or before.is_own != sent.is_own:
                    yield self.item(entity, None, sent, is_incomplete=is_incomplete)
                continue
            body = self._edge(whole) if entity.is_edge else self._entity(whole, sent)
            yield self.item(entity, body, sent, is_incomplete=is_incomplete)

    def _edge(self, edge: Entity) -> Document:
        request = edge_request(_without_tool_data(present(edge, self.lookup)))
        before = self.sent(edge.id)
        return {"request": self._linked(request), "returns": bool(before and before.is_removed)}

    def _entity(self, entity: Entity, sent: SentState) -> Document:
        kind, document = entity.type, _without_tool_data(present(entity, self.lookup))
        form = collections(kind.model)[kind.name].form
        stand_ins = _REQUIRED.get(kind.name, {}) | form.defaults
        if kind.name == "user":  # No two users may have one address.
            stand_ins |= {"email": f"unknown-{entity.id}@example.com"}
        request = {}
        for key, held in answer_from(document, entity, self.lookup).items():
            field = kind.structure.fields.get(key)
            is_stand_in = key in form.defaults and held == form.defaults[key] != document.get(key)
            is_taken = key not in _ONLY_IN_ANSWERS and f"{kind.name}.{key}" not in _NOT_IN_REQUESTS
            if field and is_taken and not is_stand_in:
                request[key] = self._value(entity, key, held)
        if kind.name == "table":
            _fit_table(request)
        needed = {k: held for k, held in stand_ins.items() if k not in (*request, *_NO_STAND_IN)}
        body = {"name": entity.full_name, "request": request, "standIns": needed}
        return self.collection(kind.name) | body | self._patch(entity, sent)

    def _value(self, entity: Entity, key: str, held: Any) -> Any:
        kind = entity.type
        keys = {key, f"{kind.name}.{key}"}
        is_parent = key in kind.parent_fields and f"{kind.name}.{key}" != "container.parent"
        if not (is_parent or keys & _BY_NAME or keys & _BY_ID):
            return self._linked(held)
        listed = [each.get("term", each) for each in (held if isinstance(held, list) else [held])]
        if keys & _BY_ID:
            return [{BARE_ID: self._place(each)} for each in listed]
        found = [each["fullyQualifiedName"] for each in listed]
        return found if isinstance(held, list) else found[0]

    def _linked(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._linked(each) for each in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"id", "type", "name", "fullyQualifiedName"} and self.lookup(
            str(value["id"])
        ):
            return {REFERENCE: self._place(value)}
        return {
            key: self._linked(held)
            for key, held in value.items()
            if key not in (REFERENCE, BARE_ID)  # A user's `extension` may hold any key.
        }

    def _place(self, reference: Document) -> Document:
        return self.collection(reference["type"]) | {"name": reference["fullyQualifiedName"]}

    def _patch(self, entity: Entity, sent: SentState) -> Document:
        """The values that are new and those that have gone, each as a path, a field and a name."""
        last, now = self.sent(entity.id), _curated(entity)
        before, current = last.parts if last else {}, self.current(entity.id)
        told = self.origins(entity.id).their_view
        gone = {*before, *(_curated(told) if told else ())} - now.keys()
        new = [k for k, digest in sent.parts.items() if not current or before.get(k) != digest]
        return {"added": [*self._named(new)], "dropped": [*self._named(sorted(gone))]}

    def _named(self, keys: list[str]) -> Iterator[list[Any]]:
        for path, field, entity_id in map(orjson.loads, keys):
            if not entity_id:
                yield [path, field, None]
            elif other := self.lookup(entity_id):
                yield [path, field, other.full_name]


def _fit_table(request: Document) -> None:
    """Meets the rules of OpenMetadata's server that its client's models do not state."""
    columns, constraints = request.get("columns", []), request.get("tableConstraints", [])
    _fit_columns(columns)
    keys = [each for each in columns if each.get("constraint") == _PRIMARY_KEY]
    has_key = any(each.get("constraintType") == _PRIMARY_KEY for each in constraints)
    if has_key or len(keys) > 1:  # A table has its key on one column, or else as a constraint.
        for column in keys:
            column["constraint"] = "NOT_NULL"
        key = {"constraintType": _PRIMARY_KEY, "columns": [each["name"] for each in keys]}
        request["tableConstraints"] = constraints + [key] * (not has_key)


def _fit_columns(columns: list[Document]) -> None:
    for column in columns:
        for key, stand_in in _OF_TYPE.get(column.get("dataType", ""), {}).items():
            column.setdefault(key, stand_in)
        if column.get("scale", 0) > column.get("precision", -1):
            column.pop("scale", None)
        _fit_columns(column.get("children", []))


def _without_tool_data(document: Document) -> Document:
    """What another OpenMetadata has sent holds that server's ids."""
    return {key: held for key, held in document.items() if key != "toolData"}


def _curated(entity: Entity) -> dict[str, str]:
    """A digest of each value that a PUT cannot take away, by its path, field and any id."""
    found = {}
    for structure, value, node, pointer in places(
        entity.type.structure, entity.document, entity.iri
    ):
        if entity.is_edge or (pointer and not structure.is_named):
            continue
        path = identity.path_of(node)
        for name in (name for name in _TEXTS if name in value):
            found[orjson.dumps([path, name, ""]).decode()] = digest_of(value[name])
        for field in (structure.fields[name] for name in _LISTS if name in value):
            for each in value[field.name]:
                key = [path, field.name, identity.id_of(target(field, each))]
                found[orjson.dumps(key).decode()] = ""
    return found
