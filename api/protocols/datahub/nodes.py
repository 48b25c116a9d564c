"""An entity as GraphQL's types have it. Its aspects are read only if a field asks for one."""

from functools import cached_property
from typing import Any

from kg.formats.datahub import aspects
from kg.formats.datahub.answers import Answers
from kg.model.entities import Entity
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.structure import Document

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


class Node:
    """Its attributes are the schema's fields, in Python's spelling."""

    def __init__(self, answers: Answers, urn: Urn, entity: Entity | None = None) -> None:
        self._answers, self._entity = answers, entity
        self.key, self.urn = urn, urn.text
        self.type, self.type_name = KINDS[urn.type]
        self.name = self.job_id = self.flow_id = self.field_path = urn.parts[:2][-1]
        self.username, self.orchestrator, self.origin = urn.parts[0], urn.platform, urn.parts[-1]

    @cached_property
    def held(self) -> Document:
        return self._answers.aspects(self.key, self._entity)

    def _read(self, name: str) -> Any:
        return aspects.read(name, self.held.get(name))

    def _nodes(self, texts: list[str], *kinds: str) -> list["Node"]:
        return [Node(self._answers, urn) for urn in map(urns.parse, texts) if urn.type in kinds]

    @property
    def exists(self) -> bool:
        return bool(self.held)

    @property
    def platform(self) -> Document:
        key = urns.parse(self.key.parts[0]) if self.key.type == "dataJob" else self.key
        return {"urn": urns.make("dataPlatform", key.platform), "name": key.platform}

    @property
    def data_platform_instance(self) -> Document:
        return {"platform": self.platform}

    def _properties(self, name: str) -> Document | None:
        if name not in self.held:
            return None
        told = self._read(name)
        custom = [{"key": key, "value": value} for key, value in told.custom_properties.items()]
        return {
            "name": told.name or told.title or self.name,
            "displayName": told.display_name or None,
            "qualifiedName": self.held[name].get("qualifiedName"),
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
        return self._read("deprecation") if "deprecation" in self.held else None

    @property
    def ownership(self) -> Document:
        owners = self.held.get("ownership", {}).get("owners") or ()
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
        if "schemaMetadata" not in self.held:
            return None
        schema, given = (
            self._read("schemaMetadata"),
            self.held["schemaMetadata"].get("fields") or (),
        )
        fields = [
            as_sent | self._labels(field.global_tags, field.glossary_terms)
            for field, as_sent in zip(schema.fields, given, strict=True)
        ]
        return {"primaryKeys": schema.primary_keys, "fields": fields}
