"""Looks a schema up in a subject, judges it, and registers it."""

from dataclasses import dataclass

from msgspec.structs import replace

from kg.languages import Conflict, Level, judge
from kg.ledger.schemas import Registered, Schemas, SubjectVersion
from kg.model.clock import now
from kg.model.subjects import LATEST, Content, Reference
from kg.registry import candidates
from kg.registry.candidates import Candidate
from kg.registry.errors import Code, RegistryError
from kg.registry.settings import Settings
from kg.registry.subjects import HIGHEST_NUMBER, Shown, Subjects, among, check_name, properties


@dataclass(frozen=True, slots=True)
class Offer:
    subject: str
    content: Content
    normalize: bool = False
    id: int | None = None
    """Only an import gives it."""
    version: int | None = None
    guid: str | None = None
    """Only an import keeps it."""


@dataclass
class ConflictError(Exception):
    level: Level
    conflicts: list[Conflict]


class Registration:
    """One offer, held against the registry as it is at one moment."""

    def __init__(self, schemas: Schemas, offer: Offer) -> None:
        check_name(offer.subject)
        self._schemas, self._offer = schemas, offer
        self._settings = Settings(schemas)
        self._config = self._settings.effective("config", offer.subject)
        self.level = self._settings.level(offer.subject)
        self._versions = schemas.versions(offer.subject)
        normalize = offer.normalize or self._config.get("normalize", False)
        references = tuple(map(self._pinned, offer.content.references))
        content = replace(offer.content, references=references)
        self._offered = Candidate.of(schemas, content, normalize=normalize)
        self._is_import = self._settings.mode(offer.subject) == "IMPORT"
        live = [] if self._is_import else among(self._versions, "live")
        latest = Subjects(schemas).schema(live[-1].schema_id).content if live else None
        self._candidate = self._offered.after(latest)

    def _pinned(self, reference: Reference) -> Reference:
        """An id never changes its meaning, so "the latest" is stored as today's number."""
        if reference.version != LATEST:
            return reference
        live = among(self._schemas.versions(reference.subject), "live")
        return replace(reference, version=live[-1].version) if live else reference

    def _alike(self) -> list[Registered]:
        found = self._schemas.alike(self._candidate.digest)
        return [each for each in found if self._offer.id in (None, each.id)]

    def existing(self, shown: Shown = "live") -> SubjectVersion | None:
        """The latest version that holds this schema, or else holds it with metadata or rules
        that the offer leaves out."""
        offer, schemas = self._offer, self._schemas
        versions = [
            each
            for each in reversed(among(self._versions, shown))
            if offer.version in (None, each.version) and offer.id in (None, each.schema_id)
        ]
        ids = {each.id for each in schemas.alike(self._offered.after(None).digest)}
        if exact := next((each for each in versions if each.schema_id in ids), None):
            return exact
        for each in () if offer.id else versions:
            held = schemas.remembered(each.schema_id) or Subjects(schemas).schema(each.schema_id)
            if self._offered.after(held.content).digest == held.digest:
                return each
        return None

    def conflicts(self, against: list[SubjectVersion] | None = None) -> list[Conflict]:
        """With the versions that the level covers, unless others are given."""
        live = among(self._versions, "live") if against is None else against
        if self.level == "NONE":
            return []
        find, group = Subjects(self._schemas).schema, self._config.get("compatibilityGroup")
        own = properties(self._candidate.offered.metadata).get(group or "")
        earlier = []
        for version in reversed(live):
            content = find(version.schema_id).content
            if not group or properties(content.metadata).get(group) == own:
                schema = candidates.stored(self._schemas, content)
                earlier.append((f"version {version.version}", schema))
                if not self.level.endswith("TRANSITIVE"):
                    break
        return judge(self.level, self._candidate.schema, earlier[::-1])

    def admit(self) -> SubjectVersion | None:
        """The version that holds it already, if one does. Raises unless it may be stored."""
        offer, is_import = self._offer, self._is_import
        if is_import and offer.guid:
            self._check_guid(offer.guid)
        if version := self.existing():
            return version
        self._settings.require_writable(offer.subject)
        if is_import and offer.id is None:
            raise _not_permitted('In the mode IMPORT a schema needs its "id". Add that.')
        if not is_import and (offer.id or offer.version not in (None, self._next_version)):
            raise _not_permitted(
                'Only an import chooses its "id" or "version". Leave them out, or set the mode '
                "to IMPORT."
            )
        if not is_import and (conflicts := self.conflicts()):
            raise ConflictError(self.level, conflicts)
        return None

    def _check_guid(self, guid: str) -> None:
        holder, schema_id = self._schemas.by_guid(guid), self._offer.id
        if holder and holder.digest != self._candidate.digest:
            raise _not_permitted(f"The guid {guid} is that of the schema {holder.id}. Correct it.")
        if schema_id and (kept := self._schemas.guid_of(schema_id)) not in (None, guid):
            raise _not_permitted(
                f"The id {schema_id} has the guid {kept} already. Import this schema into an "
                "empty registry, or with another id."
            )

    @property
    def _next_version(self) -> int:
        return self._versions[-1].version + 1 if self._versions else 1

    def store(self, author: str) -> SubjectVersion:
        offer, schemas = self._offer, self._schemas
        number = offer.version or self._next_version
        if any(each.version == number for each in self._versions):
            raise _not_permitted(
                f'The subject "{offer.subject}" has a version {number} already. Choose another.'
            )
        alike = self._alike()
        schema_id = alike[0].id if alike else offer.id or schemas.highest_id + 1
        if max(number, schema_id) > HIGHEST_NUMBER:
            raise _not_permitted(f"Ids and versions end at {HIGHEST_NUMBER}. Import a lower one.")
        if not alike:
            if schemas.digest_of(schema_id) not in (None, self._candidate.digest):
                raise _not_permitted(
                    f"The id {schema_id} has been given to another schema. Import this one "
                    "into an empty registry, or with another id."
                )
            schemas.add(self._candidate.with_id(schema_id, offer.guid if self._is_import else None))
        version = SubjectVersion(offer.subject, number, schema_id, False, now(), author)
        schemas.add_version(version)
        return version


def _not_permitted(message: str) -> RegistryError:
    return RegistryError(Code.NOT_PERMITTED, message)
