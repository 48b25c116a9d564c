"""Looks a schema up in a subject, judges it, and registers it."""

from dataclasses import dataclass

from kg.languages import Conflict, Level, judge
from kg.ledger.schemas import Registered, Schemas, SubjectVersion
from kg.model.clock import now
from kg.model.subjects import Content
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
        self._candidate = Candidate.of(schemas, offer.content, normalize=normalize)

    def _alike(self) -> list[Registered]:
        found = self._schemas.alike(self._candidate.digest)
        return [each for each in found if self._offer.id in (None, each.id)]

    def existing(self, shown: Shown = "live") -> SubjectVersion | None:
        """The latest version of the subject that holds this schema."""
        ids = {each.id for each in self._alike()}
        held = (each for each in reversed(among(self._versions, shown)) if each.schema_id in ids)
        return next((each for each in held if self._offer.version in (None, each.version)), None)

    def conflicts(self, against: list[SubjectVersion] | None = None) -> list[Conflict]:
        """With the versions that the level covers, unless others are given."""
        live = among(self._versions, "live") if against is None else against
        if self.level == "NONE":
            return []
        find, group = Subjects(self._schemas).schema, self._config.get("compatibilityGroup")
        own = properties(self._offer.content.metadata).get(group or "")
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
        if version := self.existing():
            return version
        offer = self._offer
        self._settings.require_writable(offer.subject)
        is_import = self._settings.mode(offer.subject) == "IMPORT"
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
            schemas.add(self._candidate.with_id(schema_id))
        version = SubjectVersion(offer.subject, number, schema_id, False, now(), author)
        schemas.add_version(version)
        return version


def _not_permitted(message: str) -> RegistryError:
    return RegistryError(Code.NOT_PERMITTED, message)
