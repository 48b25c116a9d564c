"""Parses a schema that a client sends, looks it up in a subject, checks it, and registers it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from uuid import UUID

import msgspec
from msgspec.structs import replace

from kg.formats.subjects import Sources
from kg.languages import (
    Conflict,
    InvalidSchemaError,
    Level,
    OversizedSchemaError,
    Schema,
    SchemaSource,
    conflicts_at_level,
    parse,
)
from kg.ledger.schemas import StoredSchemas
from kg.model.subjects import (
    LATEST,
    Content,
    SchemaRequest,
    StoredSchema,
    SubjectReference,
    SubjectVersion,
)
from kg.model.times import now
from kg.registry.subjects import (
    HIGHEST_NUMBER,
    Code,
    RegistryError,
    Shown,
    Subjects,
    SubjectSettings,
    among,
    check_name,
    properties,
)


@lru_cache(256)
def parsed(source: SchemaSource, *, lenient: bool = False) -> Schema:
    return parse(source, lenient=lenient)


def stored(schemas: StoredSchemas, content: Content) -> Schema:
    """What was valid once stays readable, even if a later parser is stricter."""
    source = Sources(schemas.content, lenient=True).of(content)
    try:
        return parsed(source)
    except InvalidSchemaError:
        return parsed(source, lenient=True)


@dataclass(frozen=True)
class Candidate:
    """A parsed schema, with the digest by which it is known again."""

    content: Content
    schema: Schema

    @classmethod
    def of(cls, schemas: StoredSchemas, content: Content, *, normalize: bool) -> "Candidate":
        try:
            if len({each.name for each in content.references}) < len(content.references):
                raise InvalidSchemaError("references: two have one name. Remove one.")
            source = Sources(schemas.content, lenient=False).of(content)
            if normalize:
                source = SchemaSource(source.language, parsed(source).normalized, source.imports)
            return cls(content, parsed(source))
        except InvalidSchemaError as error:
            is_large = isinstance(error, OversizedSchemaError)
            code = Code.TOO_LARGE if is_large else Code.INVALID_SCHEMA
            raise RegistryError(code, f"The schema is not valid: {error}") from None

    def after(self, earlier: Content | None) -> "Candidate":
        """Inherits the metadata and rules of `earlier` if it gives none. Empty ones clear them."""
        given, earlier = self.content, earlier or self.content
        metadata = earlier.metadata if given.metadata is None else given.metadata
        rule_set = earlier.rule_set if given.rule_set is None else given.rule_set
        content = replace(given, metadata=metadata or None, rule_set=rule_set or None)
        return Candidate(content, self.schema)

    @cached_property
    def digest(self) -> str:
        """The digest is stored, so a change to how it is made needs a migration."""
        content, schema = self.content, self.schema
        references = sorted(content.references, key=lambda each: each.name)
        parts = (schema.language, schema.identity, references, content.metadata, content.rule_set)
        return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()

    def with_id(self, schema_id: int, guid: str | None) -> StoredSchema:
        text, serialized = self.schema.text, self.schema.serialized
        content = replace(
            self.content, text=text, serialized=None if serialized == text else serialized
        )
        return StoredSchema(schema_id, guid or str(UUID(self.digest[:32])), self.digest, content)


@dataclass
class ConflictError(Exception):
    level: Level
    conflicts: list[Conflict]


class Registration:
    """One request, compared with the registry as it is at one moment."""

    def __init__(self, schemas: StoredSchemas, request: SchemaRequest) -> None:
        check_name(request.subject)
        self._schemas, self._request = schemas, request
        self._settings = SubjectSettings(schemas)
        self._config = self._settings.effective("config", request.subject)
        self.level = self._settings.level(request.subject)
        self._versions = schemas.versions(request.subject)
        normalize = request.normalize or self._config.get("normalize", False)
        references = tuple(map(self._pinned, request.content.references))
        content = replace(request.content, references=references)
        self._as_sent = Candidate.of(schemas, content, normalize=normalize)
        self._is_import = self._settings.mode(request.subject) == "IMPORT"
        live = [] if self._is_import else among(self._versions, "live")
        latest = Subjects(schemas).schema(live[-1].schema_id).content if live else None
        self._candidate = self._as_sent.after(latest)

    def _pinned(self, reference: SubjectReference) -> SubjectReference:
        """An id never changes its meaning, so "the latest" is stored as today's number."""
        if reference.version != LATEST:
            return reference
        live = among(self._schemas.versions(reference.subject), "live")
        return replace(reference, version=live[-1].version) if live else reference

    def _alike(self) -> list[StoredSchema]:
        found = self._schemas.alike(self._candidate.digest)
        return [each for each in found if self._request.id in (None, each.id)]

    def existing(self, shown: Shown = "live") -> SubjectVersion | None:
        """The latest version that holds this schema, or else holds it with metadata or rules
        that the request leaves out."""
        request, schemas = self._request, self._schemas
        versions = [
            each
            for each in reversed(among(self._versions, shown))
            if request.version in (None, each.version) and request.id in (None, each.schema_id)
        ]
        ids = {each.id for each in schemas.alike(self._as_sent.after(None).digest)}
        if exact := next((each for each in versions if each.schema_id in ids), None):
            return exact
        for each in () if request.id else versions:
            held = schemas.remembered(each.schema_id) or Subjects(schemas).schema(each.schema_id)
            if self._as_sent.after(held.content).digest == held.digest:
                return each
        return None

    def conflicts(self, against: list[SubjectVersion] | None = None) -> list[Conflict]:
        """The conflicts with the versions that the level covers, or with those given."""
        live = among(self._versions, "live") if against is None else against
        if self.level == "NONE":
            return []
        find, group = Subjects(self._schemas).schema, self._config.get("compatibilityGroup")
        own = properties(self._candidate.content.metadata).get(group or "")
        earlier = []
        for version in reversed(live):
            content = find(version.schema_id).content
            if not group or properties(content.metadata).get(group) == own:
                schema = stored(self._schemas, content)
                earlier.append((f"version {version.version}", schema))
                if not self.level.endswith("TRANSITIVE"):
                    break
        return conflicts_at_level(self.level, self._candidate.schema, earlier[::-1])

    def admit(self) -> SubjectVersion | None:
        """The version that holds it already, if one does. Raises unless it may be stored."""
        request, is_import = self._request, self._is_import
        if is_import and request.guid:
            self._check_guid(request.guid)
        if version := self.existing():
            return version
        self._settings.require_writable(request.subject)
        if is_import and request.id is None:
            raise _not_permitted('In the mode IMPORT a schema needs its "id". Add that.')
        if not is_import and (request.id or request.version not in (None, self._next_version)):
            raise _not_permitted(
                'Only an import chooses its "id" or "version". Leave them out, or set the mode '
                "to IMPORT."
            )
        if not is_import and (conflicts := self.conflicts()):
            raise ConflictError(self.level, conflicts)
        return None

    def _check_guid(self, guid: str) -> None:
        holder, schema_id = self._schemas.by_guid(guid), self._request.id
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
        request, schemas = self._request, self._schemas
        number = request.version or self._next_version
        if any(each.version == number for each in self._versions):
            raise _not_permitted(
                f'The subject "{request.subject}" has a version {number} already. Choose another.'
            )
        alike = self._alike()
        schema_id = alike[0].id if alike else request.id or schemas.highest_id + 1
        if max(number, schema_id) > HIGHEST_NUMBER:
            raise _not_permitted(f"Ids and versions end at {HIGHEST_NUMBER}. Import a lower one.")
        if not alike:
            if schemas.digest_of(schema_id) not in (None, self._candidate.digest):
                raise _not_permitted(
                    f"The id {schema_id} has been given to another schema. Import this one "
                    "into an empty registry, or with another id."
                )
            schemas.add(
                self._candidate.with_id(schema_id, request.guid if self._is_import else None)
            )
        version = SubjectVersion(request.subject, number, schema_id, False, now(), author)
        schemas.add_version(version)
        return version


def _not_permitted(message: str) -> RegistryError:
    return RegistryError(Code.NOT_PERMITTED, message)
