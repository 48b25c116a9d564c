"""The nodes of a file in the catalog's vocabulary: their types, parts, containers and names."""

import re
from typing import Any

from pyoxigraph import Literal

from kg.formats.dcat.graph import rank
from kg.formats.rdf.keeping import is_tagged, own_iri
from kg.formats.rdf.parsing import Value
from kg.model import identity, limits, names
from kg.model.model import BUILT_IN
from kg.model.references import Directory, by_name, known_as
from kg.model.structure import Field, Kind, Structure
from kg.model.terms import RDF_TYPE, shorten, term
from kg.model.types import EntityType

NAME, FULL_NAME = term("rdfs:label"), term("om:fullyQualifiedName")
PARENT, POSITION = term("cg:parent"), term("cg:position")
SAME_AS, _BROADER = term("owl:sameAs"), term("skos:broader")
_MAY_LEAD_OUTSIDE = set(map(term, ("skos:broader", "skos:related", "dct:isReplacedBy")))


class MalformedNodeError(Exception):
    """One entity's triples cannot be made into a record."""


class EntityGraph:
    def __init__(
        self, nodes: dict[str, dict[str, list[Value]]], directory: Directory | None, ends: set[str]
    ) -> None:
        """`ends` has the nodes that are entities or their parts, and gains this graph's."""
        self.nodes, self._directory, self._ends = nodes, directory, ends
        self.model = model = directory.model if directory else BUILT_IN
        self.classes = {each.class_iris[0]: each for each in model.types.values()}
        self.types = {
            node: self.classes[str(name)]
            for node in self.nodes
            for name in self.classes  # A user's type, which may be below one of ours, comes later.
            if name in self.nodes[node].get(RDF_TYPE, ())
        }
        self.parts: dict[str, tuple[str, list[str]]] = {}
        """For each nested node, its entity and its path there."""
        self.broken: dict[str, str] = {}
        """Why the parts of an entity could not be found."""
        for node, entity_type in self.types.items():
            try:
                self._find_parts(node, node, entity_type, entity_type.structure, [])
            except MalformedNodeError as error:
                self.broken[node] = str(error)
        ends.update(self.types, self.parts)

    def values(self, node: Value, predicate: str) -> list[Value]:
        return list(self.nodes.get(node, {}).get(predicate, ())) if isinstance(node, str) else []

    def text(self, node: Value, predicate: str) -> str | None:
        texts = [v for v in self.values(node, predicate) if isinstance(v, Literal)]
        return min(texts, key=rank).value if texts else None

    def own_name(self, node: Value) -> str:
        last = names.split(self.text(node, FULL_NAME) or "")[-1]
        is_translated = all(map(is_tagged, self.values(node, NAME)))
        return last if last and is_translated else self.text(node, NAME) or last

    def members(self, node: str, predicate: str) -> list[str]:
        """The nested nodes, by their positions, or else as the file has them."""
        members = self.values(node, predicate)
        if any(isinstance(member, Literal) for member in members):
            raise MalformedNodeError(f"{shorten(predicate)} must point at a node, not at text.")

        def position(member: Value) -> float:
            text = self.text(member, POSITION) or ""
            return int(text) if re.fullmatch("[0-9]{1,9}", text) else float("inf")

        return [str(member) for member in sorted(members, key=position)]

    def _find_parts(
        self, root: str, node: str, entity_type: EntityType, structure: Structure, path: list[str]
    ) -> None:
        if 2 * len(path) > limits.MAX_NESTING:
            raise MalformedNodeError(limits.TOO_DEEP)
        for field in structure.fields.values():
            if field.kind is Kind.GROUP:
                self._find_parts(root, node, entity_type, field.inner, path)
            for part in (
                self.members(node, entity_type.predicates[field]) if field.kind is Kind.PART else ()
            ):
                if part in self.parts or part in self.types:
                    raise MalformedNodeError(
                        f"{part} is part of two things. Give each its own node."
                    )
                here = [*path, self.own_name(part) if field.inner.is_named else field.name]
                self.parts[part] = root, here
                self._find_parts(root, part, entity_type, field.inner, here)

    def parents(self, node: str, entity_type: EntityType) -> dict[str, Value]:
        fields = entity_type.structure.fields
        parents: dict[str, Value] = {}
        for name in entity_type.parent_fields:
            predicate = entity_type.predicates[fields[name]]
            stated = self.of_field(node, entity_type, fields[name]) if predicate != PARENT else []
            if len(stated) > 1:
                raise MalformedNodeError(f"it has more than one {shorten(predicate)}. Keep one.")
            if stated:
                parents[name] = stated[0]
        for value in self.values(node, PARENT) if entity_type.parent_fields else ():
            is_nested = self.types.get(str(value)) is (entity_type.nesting_type or entity_type)
            if is_nested or not parents:
                parents.setdefault(entity_type.parent_fields[0 if is_nested else -1], value)
        return parents

    def of_field(self, node: str, entity_type: EntityType, field: Field) -> list[Value]:
        """The values that a field takes. The other values of its property are kept as triples."""
        predicate = entity_type.predicates[field]
        values = [v for v in self.values(node, predicate) if not self.is_outside(predicate, v)]
        if predicate == NAME and self.text(node, FULL_NAME):
            return [value for value in values if not is_tagged(value)]
        if predicate == SAME_AS and field.name == "iri":
            return self._iri(node, values)
        if predicate == _BROADER and "broaderTerms" in entity_type.structure.fields:
            parent = self._parent_term(node, values)
            return [value for value in values if (value == parent) != field.many]
        if len(values) > 1 and not field.many and any(map(is_tagged, values)):
            untagged = [value for value in values if not is_tagged(value)]
            return untagged or [min(values, key=rank)]
        return values

    def is_outside(self, predicate: str, value: Value) -> bool:
        """Whether a standard property points at what neither the file nor the catalog has."""
        if predicate not in _MAY_LEAD_OUTSIDE or isinstance(value, Literal) or not own_iri(value):
            return False
        is_known = self._directory and known_as(self._directory, value)
        return not (is_known or value in self._ends)

    def _iri(self, node: str, same: list[Value]) -> list[Value]:
        """An IRI that is another entity's already stays with that one."""
        if not own_iri(node):
            return sorted(same, key=str)[:1]
        holder = known_as(self._directory, node) if self._directory else None
        if holder and self._directory:
            named = by_name(self._directory, self._full_name(node) or "", [self.types[node].name])
            return [node] * any(each.id == holder.id for each in named)
        return [node]

    def _parent_term(self, node: str, broader: list[Value]) -> Value | None:
        """Which of the broader terms holds a term. Its full name tells, if `cg:parent` does not."""
        if stated := self.values(node, PARENT):
            return stated[0]
        above = names.join(names.split(self.text(node, FULL_NAME) or "")[:-1])
        holding = (each for each in broader if self.text(each, FULL_NAME) == above)
        return next(holding, min(broader, key=str, default=None))

    def reference(self, value: Value) -> Any:
        if isinstance(value, Literal):
            return value.value
        if value not in self.types or not (full_name := self._full_name(value)):
            return value
        reference = {"type": self.types[value].name, "fullyQualifiedName": full_name}
        return reference | ({"id": identity.id_of(value)} if identity.parse_id(value) else {})

    def _full_name(self, node: Value, depth: int = 0) -> str | None:
        if isinstance(node, Literal):
            return node.value
        if stated := self.text(node, FULL_NAME):
            return stated
        if node not in self.types or not (name := self.text(node, NAME)):
            return None
        if depth > limits.MAX_NAME_PARTS:
            raise MalformedNodeError("its parents make a cycle. Remove one.")
        entity_type = self.types[node]
        parents = self.parents(node, entity_type)
        parent = next((parents[f] for f in entity_type.parent_fields if f in parents), None)
        above = "" if parent is None else self._full_name(parent, depth + 1)
        if above is None:
            return None
        return names.join(entity_type.name_under(names.split(above) if above else [], name))

    def column(self, value: Value) -> str:
        if isinstance(value, Literal):
            return value.value
        if value in self.parts:
            root, path = self.parts[value]
            return f"{self._full_name(root) or root}.{names.join(path)}"
        return self.text(value, FULL_NAME) or value

    def holder(self, node: Value) -> Value:
        if isinstance(node, str) and node.startswith(identity.SCHEME):
            return self.parts[node][0] if node in self.parts else node.partition("#")[0]
        return self.parts[node][0] if isinstance(node, str) and node in self.parts else node
