"""An entity as DataHub's aspects."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

import orjson

from kg.formats.datahub import aspects
from kg.formats.datahub.addresses import Addresses
from kg.formats.datasets import columns_of
from kg.ledger.ledger import Ledger
from kg.model import identity
from kg.model.entities import Entity
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.structure import Document
from kg.model.types import LINEAGE

_ACTOR = "urn:li:corpuser:catagraph"
STAMP = {"time": 0, "actor": _ACTOR}
_SUBTYPES = {"topic": "Topic", "searchIndex": "Index", "container": "Folder", "table": "Table"}
_SUBTYPES |= {"View": "View", "SecureView": "View", "MaterializedView": "Materialized View"}
_KINDS = {
    "Number": "BIGINT DECIMAL DOUBLE FLOAT INT LARGEINT LONG NUMBER NUMERIC SMALLINT TINYINT",
    "String": "CHAR CLOB MEDIUMTEXT NTEXT STRING TEXT UUID VARCHAR XML",
    "Boolean": "BOOLEAN",
    "Bytes": "BINARY BLOB BYTEA BYTES VARBINARY",
    "Date": "DATE",
    "Time": "DATETIME TIME TIMESTAMP TIMESTAMPZ",
    "Enum": "ENUM",
    "Array": "ARRAY",
    "Map": "MAP",
    "Record": "JSON RECORD STRUCT VARIANT",
    "Union": "UNION",
}
_KIND_OF = {data_type: kind for kind, listed in _KINDS.items() for data_type in listed.split()}


class Renderer:
    """Use it within one snapshot. With `within`, it refers to the entities with those ids alone."""

    def __init__(self, ledger: Ledger, within: Container[str] | None = None) -> None:
        self.addresses = Addresses(ledger)
        self._ledger = ledger
        self._within = within

    def of(self, entity: Entity, urn: Urn) -> Document:
        """By name. A job's URN gives the aspects of that task of the pipeline."""
        document = entity.document
        if urn.type == "dataJob":
            tasks = (each for each in document.get("tasks", ()) if each["name"] == urn.parts[1])
            if (document := next(tasks, {})) == {}:
                return {}
        found = {"status": {"removed": entity.deleted}, **self._governed(document)}
        found[aspects.PROPERTIES[urn.type][0]] = _properties(document) | self._own(
            entity, urn, document
        )
        if urn.type == "dataset":
            found |= self._dataset(entity, urn)
        elif urn.type == "dataJob":
            found["dataJobInputOutput"] = self._job(entity, urn.parts[1])
        return found

    def _urns(self, iris: Iterable[str], *kinds: str) -> list[str]:
        ids = (
            each
            for each in map(identity.id_of, iris)
            if self._within is None or each in self._within
        )
        found = map(self.addresses.of_id, ids)
        return [urn.text for urn in found if urn and urn.type in kinds]

    def _labels(self, document: Document) -> Document:
        iris = [label["tagFQN"] for label in document.get("tags", ())]
        tags, terms = self._urns(iris, "tag"), self._urns(iris, "glossaryTerm")
        return _present(
            globalTags=tags and {"tags": [{"tag": each} for each in tags]},
            glossaryTerms=terms and {"terms": [{"urn": t} for t in terms], "auditStamp": STAMP},
        )

    def _governed(self, document: Document) -> Document:
        owners = self._urns(document.get("owners", ()), "corpuser", "corpGroup")
        domains = self._urns(document.get("domains", ()), "domain")
        note = {"deprecated": True, "note": document.get("deprecationNote", ""), "actor": _ACTOR}
        return self._labels(document) | _present(
            ownership=owners
            and {"owners": [{"owner": o, "type": "TECHNICAL_OWNER"} for o in owners]},
            domains=domains and {"domains": domains},
            deprecation=document.get("deprecated") and note,
        )

    def _own(self, entity: Entity, urn: Urn, document: Document) -> Document:
        """What a type's own aspect has besides, or has to have."""
        label, text = document.get("displayName", document["name"]), document.get("description", "")
        parents = [document[key] for key in ("parent", "glossary") if key in document]
        match urn.type:
            case "chart" | "dashboard":
                read = [edge.document["fromEntity"] for edge in self._edges_into(entity)]
                changed = {"created": STAMP, "lastModified": STAMP}
                own = {"title": label, "description": text, "lastModified": changed}
                tables = self._urns(read, "dataset")
                if urn.type == "chart":
                    return own | {"inputs": [{"string": each} for each in tables]}
                return own | {"datasets": tables, "charts": self._urns(read, "chart")}
            case "corpuser":
                return {"active": True, "displayName": label} | _present(
                    email=document.get("email")
                )
            case "corpGroup":
                members = self._urns(document.get("users", ()), "corpuser")
                own = {"displayName": label, "admins": [], "members": members, "groups": []}
                return own | _present(email=document.get("email"), slack=document.get("contact"))
            case "glossaryNode":
                return {"name": label, "definition": text}
            case "glossaryTerm":
                node = next(iter(self._urns(parents, "glossaryNode")), None)
                return {
                    "name": label,
                    "definition": text,
                    "termSource": "INTERNAL",
                    "parentNode": node,
                }
            case "domain":
                above = next(iter(self._urns(parents, "domain")), None)
                return {"name": label} | _present(parentDomain=above)
            case "dataJob":
                return {"name": label, "type": {"string": document.get("taskType", "COMMAND")}}
        return {"name": label}

    def _edges_into(self, entity: Entity) -> list[Entity]:
        return [e for e in self._edges(entity) if e.document["toEntity"] == entity.iri]

    def _edges(self, entity: Entity) -> list[Entity]:
        return self._ledger.referring(entity.id, [LINEAGE], fields_only=False)

    def _dataset(self, entity: Entity, urn: Urn) -> Document:
        document, platform = entity.document, urn.parts[0]
        subtype = _SUBTYPES.get(document.get("tableType", "")) or _SUBTYPES.get(entity.type.name)
        fields = list(self._fields(columns_of(document), ""))
        schema = {"schemaName": urn.parts[1], "platform": platform, "version": 0, "hash": ""}
        schema |= {"platformSchema": {f"{aspects.PACKAGE}schema.OtherSchema": {"rawSchema": ""}}}
        edges, logic = self._edges_into(entity), document.get("schemaDefinition")
        upstreams = self._urns((edge.document["fromEntity"] for edge in edges), "dataset")
        lineage = {"upstreams": [{"dataset": each, "type": "TRANSFORMED"} for each in upstreams]}
        view = {"materialized": subtype != "View", "viewLogic": logic, "viewLanguage": "SQL"}
        return _present(
            dataPlatformInstance={"platform": platform},
            subTypes=subtype and {"typeNames": [subtype]},
            schemaMetadata=fields and schema | {"fields": fields},
            viewProperties=logic and "View" in (subtype or "") and view,
            upstreamLineage=upstreams and lineage | self._of_fields(edges),
        )

    def _fields(self, columns: list[Document], above: str) -> Iterator[Document]:
        for column in columns:
            data_type, path = column.get("dataType", ""), above + column["name"]
            kind = f"{aspects.PACKAGE}schema.{_KIND_OF.get(data_type, 'Null')}Type"
            yield {
                "fieldPath": path,
                "nativeDataType": column.get("dataTypeDisplay", data_type),
                "type": {"type": {kind: {}}},
                "nullable": column.get("constraint") not in ("NOT_NULL", "PRIMARY_KEY"),
                "isPartOfKey": column.get("constraint") == "PRIMARY_KEY",
                **_present(description=column.get("description")),
                **self._labels(column),
            }
            yield from self._fields(column.get("children", []), f"{path}.")

    def field(self, iri: str) -> str | None:
        """A column's URN."""
        path = ".".join(identity.path_of(iri))
        return next((urns.make("schemaField", u, path) for u in self._urns([iri], "dataset")), None)

    def _of_fields(self, edges: list[Entity]) -> Document:
        sources: dict[str | None, list[str | None]] = defaultdict(list)
        holders = {}
        for edge in edges:
            for mapping in edge.document.get("lineageDetails", {}).get("columnsLineage", ()):
                holders[self.field(mapping["toColumn"])] = edge.document["toEntity"]
                sources[self.field(mapping["toColumn"])] += map(
                    self.field, mapping.get("fromColumns", ())
                )
        for made, read in sources.items():  # DataHub knows no indirect columns.
            indirect = (
                iri
                for edge in edges
                if edge.document["toEntity"] == holders[made]
                for iri in edge.document.get("lineageDetails", {}).get("indirectColumns", ())
            )
            read += [each for each in map(self.field, indirect) if each not in read]
        kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD"}
        flows = [
            kinds | {"upstreams": [*filter(None, read)], "downstreams": [made]}
            for made, read in sources.items()
            if made and any(read)
        ]
        return _present(fineGrainedLineages=[*flows, *self._only_read(edges)])

    def _only_read(self, edges: list[Entity]) -> Iterator[Document]:
        """With no downstream field, they are on record and are no flow."""
        kinds = {"upstreamType": "FIELD_SET", "downstreamType": "FIELD_SET"}
        for edge in edges:
            columns = edge.document.get("lineageDetails", {}).get("readColumns", ())
            if read := [*filter(None, map(self.field, columns))]:
                yield kinds | {"upstreams": read, "downstreams": [], "transformOperation": "READ"}

    def _job(self, pipeline: Entity, task: str) -> Document:
        iri = identity.iri(pipeline.id, [task])
        own = [
            edge.document
            for edge in self._edges(pipeline)
            if iri in edge.document.get("lineageDetails", {}).get("task", ())
        ]
        return {
            key: sorted(set(self._urns((edge[end] for edge in own), "dataset")))
            for key, end in (("inputDatasets", "fromEntity"), ("outputDatasets", "toEntity"))
        }


def _properties(document: Document) -> Document:
    extension = document.get("extension", {}).items()
    return _present(
        description=document.get("description"),
        externalUrl=document.get("sourceUrl"),
        customProperties={
            k: v if isinstance(v, str) else orjson.dumps(v).decode() for k, v in extension
        },
    )


def _present(**values: object) -> Document:
    return {name: value for name, value in values.items() if value}
