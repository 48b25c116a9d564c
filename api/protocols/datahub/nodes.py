"""An entity as GraphQL's types have it, and the search filters that test one.

Its aspects are read only if a field or a filter asks for one.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from kg import UsageError
from kg.formats.datahub import aspects
from kg.model.entities import Entity
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.structure import Document
from kg.operations.datahub import AspectReader

_FIELDS: dict[str, Callable[["EntityNode"], Iterable[str]]] = {
    "urn": lambda node: [node.urn],
    "_entityType": lambda node: [node.type, node.key.type],
    "entityType": lambda node: [node.type, node.key.type],
    "platform": lambda node: node.platform.values(),
    "origin": lambda node: [node.origin],
    "env": lambda node: [node.origin.upper()],
    "name": lambda node: [(node.properties or {}).get("name", node.name)],
    "typeNames": lambda node: node.sub_types["typeNames"],
    "owners": lambda node: (each["owner"].urn for each in node.ownership["owners"]),
    "tags": lambda node: (each["tag"].urn for each in node.tags["tags"]),
    "glossaryTerms": lambda node: (each["term"].urn for each in node.glossary_terms["terms"]),
    "domains": lambda node: aspects.read("domains", node.aspects_by_name.get("domains")).domains,
    "platformInstance": lambda node: filter(
        None, [node.aspects_by_name.get("dataPlatformInstance", {}).get("instance")]
    ),
    "customProperties": lambda node: (
        f"{each['key']}={each['value']}"
        for each in (node.properties or {}).get("customProperties", ())
    ),
}
_TESTS: dict[str, Callable[[str, str], bool]] = {
    "EQUAL": str.__eq__,
    "IN": str.__eq__,
    "IEQUAL": lambda held, wanted: held.casefold() == wanted.casefold(),
    "CONTAIN": lambda held, wanted: wanted in held,
    "START_WITH": str.startswith,
    "END_WITH": str.endswith,
}
_MOST_CONDITIONS = 100
KINDS = {
    "dataset": ("DATASET", "Dataset"),
    "dataFlow": ("DATA_FLOW", "DataFlow"),
    "dataJob": ("DATA_JOB", "DataJob"),
    "chart": ("CHART", "Chart"),
    "dashboard": ("DASHBOARD", "Dashboard"),
    "mlModel": ("MLMODEL", "MLModel"),
    "corpuser": ("CORP_USER", "CorpUser"),
    "corpGroup": ("CORP_GROUP", "CorpGroup"),
    "tag": ("TAG", "Tag"),
    "glossaryTerm": ("GLOSSARY_TERM", "GlossaryTerm"),
    "glossaryNode": ("GLOSSARY_NODE", "GlossaryNode"),
    "domain": ("DOMAIN", "Domain"),
    "dataProduct": ("DATA_PRODUCT", "DataProduct"),
    "schemaField": ("SCHEMA_FIELD", "SchemaFieldEntity"),
}
"""For each type of URN, its `EntityType` and its type in the schema."""


class EntityNode:
    """Its attributes are the schema's fields, in Python's spelling."""

    key: Urn
    urn: str
    type: str
    name: str
    origin: str

    def __init__(self, reader: AspectReader, urn: Urn, entity: Entity | None = None) -> None:
        self._reader, self._entity = reader, entity
        self.key, self.urn = urn, urn.text
        self.type, self.type_name = KINDS[urn.type]
        self.name = self.job_id = self.flow_id = self.field_path = urn.parts[:2][-1]
        self.username, self.orchestrator, self.origin = urn.parts[0], urn.platform, urn.parts[-1]

    @cached_property
    def aspects_by_name(self) -> Document:
        return self._reader.aspects(self.key, self._entity)

    def _read(self, name: str) -> Any:
        return aspects.read(name, self.aspects_by_name.get(name))

    def _nodes(self, texts: list[str], *kinds: str) -> list["EntityNode"]:
        return [
            EntityNode(self._reader, urn) for urn in map(urns.parse, texts) if urn.type in kinds
        ]

    @property
    def exists(self) -> bool:
        return bool(self.aspects_by_name)

    @property
    def platform(self) -> Document:
        key = urns.parse(self.key.parts[0]) if self.key.type == "dataJob" else self.key
        return {"urn": urns.make("dataPlatform", key.platform), "name": key.platform}

    @property
    def data_platform_instance(self) -> Document:
        return {"platform": self.platform}

    def _properties(self, name: str) -> Document | None:
        if name not in self.aspects_by_name:
            return None
        told = self._read(name)
        custom = [{"key": key, "value": value} for key, value in told.custom_properties.items()]
        return {
            "name": told.name or told.title or self.name,
            "displayName": told.display_name or None,
            "qualifiedName": self.aspects_by_name[name].get("qualifiedName"),
            "description": told.description or told.definition or None,
            "email": told.email or None,
            "externalUrl": told.external_url or None,
            "customProperties": custom,
        }

    @property
    def properties(self) -> Document | None:
        return self._properties(aspects.PROPERTIES[self.key.type][0])

    @property
    def editable_properties(self) -> Document | None:
        return self._properties(aspects.PROPERTIES[self.key.type][-1])

    @property
    def sub_types(self) -> Document:
        return {"typeNames": self._read("subTypes").type_names}

    @property
    def status(self) -> Any:
        return self._read("status")

    @property
    def deprecation(self) -> Any:
        return self._read("deprecation") if "deprecation" in self.aspects_by_name else None

    @property
    def ownership(self) -> Document:
        owners = self.aspects_by_name.get("ownership", {}).get("owners") or ()
        return {
            "owners": [
                {"owner": node, "type": each.get("type")}
                for each in owners
                for node in self._nodes([each["owner"]], "corpuser", "corpGroup")
            ]
        }

    def _labels(self, tags: aspects.Tags, terms: aspects.Terms) -> Document:
        of_tags = {"tags": [{"tag": n} for n in self._nodes([t.tag for t in tags.tags], "tag")]}
        of_terms = [{"term": n} for n in self._nodes([t.urn for t in terms.terms], "glossaryTerm")]
        return {"tags": of_tags, "globalTags": of_tags, "glossaryTerms": {"terms": of_terms}}

    @property
    def tags(self) -> Any:
        return self._labels(self._read("globalTags"), aspects.Terms())["tags"]

    global_tags = tags

    @property
    def glossary_terms(self) -> Any:
        return self._labels(aspects.Tags(), self._read("glossaryTerms"))["glossaryTerms"]

    @property
    def domain(self) -> Document | None:
        return next(
            ({"domain": n} for n in self._nodes(self._read("domains").domains, "domain")), None
        )

    @property
    def schema_metadata(self) -> Document | None:
        if "schemaMetadata" not in self.aspects_by_name:
            return None
        schema, given = (
            self._read("schemaMetadata"),
            self.aspects_by_name["schemaMetadata"].get("fields") or (),
        )
        fields = [
            as_sent | self._labels(field.global_tags, field.glossary_terms)
            for field, as_sent in zip(schema.fields, given, strict=True)
        ]
        return {"primaryKeys": schema.primary_keys, "fields": fields}


class SearchFilters:
    """Any of several lists, each of whose conditions has to hold."""

    def __init__(self, given: Document) -> None:
        lists = [each.get("and") or [] for each in given.get("orFilters") or ()]
        self._lists: list[list[Document]] = lists or [given.get("filters") or []]
        conditions = [condition for each in self._lists for condition in each]
        if sum(len(each.get("values") or [0]) for each in conditions) > _MOST_CONDITIONS:
            raise UsageError(f"The filters have more than {_MOST_CONDITIONS} values. Split them.")
        known = sorted([*_FIELDS, "removed", "degree"])
        for field in (_field(each) for each in conditions):
            if field not in known:
                raise UsageError(
                    f"There is no filter on {field!r}. Use one of: {', '.join(known)}."
                )
        self.is_empty = all(
            _field(each) == "removed" and each.get("negated") for each in conditions
        )

    def takes(self, node: EntityNode, *, is_removed: bool = False, degree: int = 0) -> bool:
        facts = {
            "removed": [str(is_removed).lower()],
            "degree": [str(degree) if degree < 3 else "3+"],
        }

        def holds(condition: Document) -> bool:
            field, test = _field(condition), condition.get("condition") or "EQUAL"
            held = list(facts[field] if field in facts else _FIELDS[field](node))
            wanted = condition.get("values") or [condition.get("value") or ""]
            is_met = any(test == "EXISTS" or _TESTS[test](h, w) for h in held for w in wanted)
            return is_met != bool(condition.get("negated"))

        return any(all(map(holds, each)) for each in self._lists)


def _field(condition: Document) -> str:
    return str(condition["field"]).removesuffix(".keyword")
