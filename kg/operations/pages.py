"""The operations that only the web pages use. They are not in the table, and have no route."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from kg.errors import NotFoundError, RefusedError, UsageError
from kg.findings import Finding
from kg.governance import policies, report
from kg.graph.results import Node
from kg.ledger.ledger import Ledger
from kg.model import identity, quality
from kg.model.contracts import CONTRACT
from kg.model.entities import Entity
from kg.model.foreign.names import REGISTRY
from kg.model.presentation import reference
from kg.model.records import Record
from kg.model.references import locate
from kg.model.scenes import PageLinks, PictureOptions, Scene
from kg.model.statements import EDITS, PEOPLE, SYSTEM
from kg.model.subjects import KEY, VALUE, Content, SubjectVersion
from kg.model.times import iso
from kg.model.types import LINEAGE, MEMBERSHIPS, USER
from kg.operations.base import Read, ReadModifyWrite, Session
from kg.operations.editing import Edit
from kg.operations.lineage import GetScene
from kg.operations.openmetadata import as_stated
from kg.operations.records import Put, Unlink
from kg.operations.view import View
from kg.pictures import svg
from kg.registry.dependants import downstream_of_subject, topic_of
from kg.registry.subjects import RegistryError, Subjects, SubjectSettings, among


def fingerprint(text: str | None) -> str:
    """Lets a form detect that someone else has changed the description."""
    return hashlib.sha256((text or "").encode()).hexdigest()[:16]


class SetDescription(ReadModifyWrite[None], frozen=True):
    """Changes the description of an entity or a column, unless someone else has meanwhile."""

    ref: str
    text: str
    if_match: str
    """The `fingerprint` of the description that the author started from."""

    def run(self, view: View, session: Session) -> None:
        subject = view.find(self.ref)
        stored = subject.place.value.get("description", "")
        if self.text == stored.strip():
            return
        if fingerprint(stored) != self.if_match:
            raise UsageError(
                f"Someone has changed it meanwhile, to:\n{stored or '(nothing)'}\n"
                "Save again to put yours in its place."
            )
        session.run(Edit(subject.iri, description=self.text))


class EditEdge(ReadModifyWrite[None], frozen=True):
    """Adds or removes the edge between an asset and an `other` on one side of it."""

    ref: str
    side: Literal["upstream", "downstream"]
    other: str
    remove: bool

    def run(self, view: View, session: Session) -> None:
        asset = view.find(self.ref).entity
        other = view.find_entity(self.other, view.model.expand_targets(("asset",)))
        start, end = (other, asset) if self.side == "upstream" else (asset, other)
        edge = view.entity(identity.edge_id(start.id, end.id))
        if self.remove:
            if edge is None or edge.deleted:
                raise NotFoundError(f"The {other.in_words} is not directly {self.side} of this.")
            session.run(Unlink(edge.id))
            return
        _require_apart(view, asset, other, self.side)
        edited = as_stated(view, edge, (PEOPLE, EDITS)) if edge else None
        details = (edited or {}).get("lineageDetails", {}) | {"source": "Manual"}
        ends = {"fromEntity": reference(start), "toEntity": reference(end)}
        body = {"entityType": LINEAGE, **ends, "lineageDetails": details}
        [outcome] = session.run(Put([Record(body, source=PEOPLE, part=EDITS, partial=True)]))
        if outcome.refused:
            raise RefusedError(outcome.refused)


def _require_apart(view: View, asset: Entity, other: Entity, side: str) -> None:
    """Refuses the asset itself, what holds it, and what it holds."""
    if asset.id == other.id:
        raise UsageError(f"An asset cannot be its own {side}. Name another asset.")
    for outer, inner in ((asset, other), (other, asset)):
        above: Entity | None = inner
        while above and above.parent_id:
            if above.parent_id == outer.id:
                raise UsageError(
                    f"The {outer.in_words} holds the {inner.in_words}, "
                    f"so neither is {side} of the other. Name another asset."
                )
            above = view.entity(above.parent_id)


class ListNewcomers(Read[list[str]], frozen=True):
    """The names of those who have signed in, and whom the catalog has no user for yet."""

    def run(self, view: View) -> list[str]:
        users, ledger = view.model.types[USER], view.ledger
        return sorted(n for n in ledger.audit.signed_in() if not locate(ledger, users, [n]))


@dataclass(frozen=True, slots=True)
class RelatedEntities:
    """What the catalog knows about an entity, outside the entity's own document."""

    members: list[Entity]
    """A team's users, or a data product's assets."""
    contracts: list[Entity]
    edges: list[tuple[str, str]]
    """The ids of both ends of each edge that an asset is an end of, or the pipeline of."""
    subjects: dict[str, list[SubjectVersion]]
    """A topic's subjects in the catalog's own registry, newest version first."""
    has_tests: bool


class GetRelated(Read[RelatedEntities], frozen=True):
    entity: Entity
    with_contracts: bool

    def run(self, view: View) -> RelatedEntities:
        entity, ledger, kind = self.entity, view.ledger, self.entity.type.name

        def referring(type_name: str) -> list[Entity]:
            return ledger.referring(entity.id, [type_name], fields_only=False)

        has_contracts = self.with_contracts and ledger.listing.has_any(CONTRACT)
        return RelatedEntities(
            members=_members_of(ledger, entity) if kind in MEMBERSHIPS else [],
            contracts=referring(CONTRACT) if has_contracts else [],
            edges=ledger.edges_at(entity.id) if "cg:Asset" in entity.type.classes else [],
            subjects=_subjects_of(ledger, entity) if kind == "topic" else {},
            has_tests=kind in quality.TYPES or bool(ledger.attached(entity.id)),
        )


def _members_of(ledger: Ledger, group: Entity) -> list[Entity]:
    target, field = MEMBERSHIPS[group.type.name]
    naming = ledger.referring(group.id, ledger.model.expand_targets((target,)), fields_only=False)
    found = {each.id: each for each in naming if group.iri in each.document.get(field, ())}
    listed = (ledger.entity(identity.id_of(iri)) for iri in group.document.get("users", ()))
    found |= {each.id: each for each in listed if each}
    return sorted(found.values(), key=lambda each: each.full_name)


def _subjects_of(ledger: Ledger, topic: Entity) -> dict[str, list[SubjectVersion]]:
    stated = [each.part for each in ledger.statements(topic.id) if each.source == REGISTRY]
    found = {}
    for name in dict.fromkeys([*stated, *(topic.document["name"] + end for end in (VALUE, KEY))]):
        live = among(ledger.schemas.versions(name), "live")
        if live and (own := topic_of(ledger, name)) and own.id == topic.id:
            found[name] = live[::-1]
    return found


class ListRecentChanges(Read[list[Entity]], frozen=True):
    """The entities that changed last, without edges, tests and the catalog's own changes."""

    limit: int

    def run(self, view: View) -> list[Entity]:
        types = view.model.types.keys() - {*quality.TYPES, LINEAGE}
        latest = view.ledger.listing.latest(types, self.limit)
        return [each for each in latest if each.updated_by != SYSTEM]


@dataclass(frozen=True, slots=True)
class PolicyFindings:
    violations: list[Finding]
    warnings: list[Finding]
    has_queries: bool
    """Whether some policy about the entity is a SPARQL query."""


class GetPolicyFindings(Read[PolicyFindings], frozen=True):
    """What the policies find on one entity."""

    entity: Entity
    with_queries: bool = False
    """Whether to run the SPARQL policies too, which read the whole graph."""

    def run(self, view: View) -> PolicyFindings:
        every = () if self.entity.deleted else policies.in_force(view.ledger)
        about = [each for each in every if each.is_about(self.entity.type.name)]
        if not about:
            return PolicyFindings([], [], has_queries=False)
        found = report.on_entity(view.store, self.entity, with_queries=self.with_queries)
        return PolicyFindings(found.violations, found.warnings, any(p.queries for p in about))


@dataclass(frozen=True, slots=True)
class Picture:
    scene: Scene
    svg: str


class DrawLineage(Read[Picture], frozen=True):
    """The lineage picture: for a page with its `links`, or else as a file."""

    ref: str
    options: PictureOptions
    links: PageLinks | None
    as_of: str | None = None

    def run(self, view: View) -> Picture:
        scene = GetScene(self.ref, self.options).run(view)
        if self.links:
            return Picture(scene, svg.in_page(scene, self.links))
        return Picture(scene, svg.as_file(scene, None if view.time is None else iso(view.time)))


class GetLatestVersions(Read[list[SubjectVersion]], frozen=True):
    """Each subject's latest version. That is a deleted one only if all its versions are."""

    def run(self, view: View) -> list[SubjectVersion]:
        return [*map(_latest, Subjects(view.ledger.schemas).grouped(""))]


@dataclass(frozen=True, slots=True)
class SubjectDetails:
    versions: list[SubjectVersion]
    """Oldest first, with the deleted ones."""
    level: str
    mode: str
    topic: Entity | None
    old: SubjectVersion
    new: SubjectVersion
    old_content: Content
    new_content: Content


class GetSubjectDetails(Read[SubjectDetails], frozen=True):
    """A subject with two of its versions: by default, the latest and the one before it."""

    name: str
    old: int | None = None
    new: int | None = None

    def run(self, view: View) -> SubjectDetails:
        name, ledger = self.name, view.ledger
        subjects, settings = Subjects(ledger.schemas), SubjectSettings(ledger.schemas)
        try:
            versions = subjects.versions(name, "all")
            new = _latest(versions) if self.new is None else subjects.version(name, self.new, "all")
            earlier = [each for each in versions if each.version < new.version] or [new]
            old = _latest(earlier) if self.old is None else subjects.version(name, self.old, "all")
        except RegistryError as error:
            raise NotFoundError(str(error)) from None
        before, after = (subjects.schema(each.schema_id).content for each in (old, new))
        level, mode, topic = settings.level(name), settings.mode(name), topic_of(ledger, name)
        return SubjectDetails(versions, level, mode, topic, old, new, before, after)


class GetSubjectImpact(Read[list[Node]], frozen=True):
    """What is downstream of a subject's topic, and of the topics whose schemas refer to it."""

    name: str

    def run(self, view: View) -> list[Node]:
        return sorted(downstream_of_subject(view.store, self.name), key=lambda each: each.depth)


def _latest(versions: list[SubjectVersion]) -> SubjectVersion:
    return (among(versions, "live") or versions)[-1]
