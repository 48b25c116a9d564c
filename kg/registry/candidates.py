"""A schema that a client offers: parsed, and with the digest by which it is known again."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from uuid import UUID

import msgspec
from msgspec.structs import replace

from kg.formats.subjects import Sources
from kg.languages import InvalidSchemaError, OversizedSchemaError, Schema, Source, parse
from kg.ledger.schemas import Registered, Schemas
from kg.model.subjects import Content
from kg.registry.errors import Code, RegistryError


@lru_cache(256)
def parsed(source: Source, *, lenient: bool = False) -> Schema:
    return parse(source, lenient=lenient)


def stored(schemas: Schemas, content: Content) -> Schema:
    """What was valid once stays readable, even if a later parser is stricter."""
    source = Sources(schemas.content, lenient=True).of(content)
    try:
        return parsed(source)
    except InvalidSchemaError:
        return parsed(source, lenient=True)


@dataclass(frozen=True)
class Candidate:
    offered: Content
    schema: Schema

    @classmethod
    def of(cls, schemas: Schemas, offered: Content, *, normalize: bool) -> "Candidate":
        try:
            if len({each.name for each in offered.references}) < len(offered.references):
                raise InvalidSchemaError("references: two have one name. Remove one.")
            source = Sources(schemas.content, lenient=False).of(offered)
            if normalize:
                source = Source(source.language, parsed(source).normalized, source.imports)
            return cls(offered, parsed(source))
        except InvalidSchemaError as error:
            is_large = isinstance(error, OversizedSchemaError)
            code = Code.TOO_LARGE if is_large else Code.INVALID_SCHEMA
            raise RegistryError(code, f"The schema is not valid: {error}") from None

    def after(self, earlier: Content | None) -> "Candidate":
        """With that version's metadata and rules where it gives none. Empty ones clear them."""
        offered, earlier = self.offered, earlier or self.offered
        metadata = earlier.metadata if offered.metadata is None else offered.metadata
        rule_set = earlier.rule_set if offered.rule_set is None else offered.rule_set
        content = replace(offered, metadata=metadata or None, rule_set=rule_set or None)
        return Candidate(content, self.schema)

    @cached_property
    def digest(self) -> str:
        """It is stored, so a change to it needs a migration."""
        offered, schema = self.offered, self.schema
        references = sorted(offered.references, key=lambda each: each.name)
        parts = (schema.language, schema.identity, references, offered.metadata, offered.rule_set)
        return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()

    def with_id(self, schema_id: int, guid: str | None) -> Registered:
        text, serialized = self.schema.text, self.schema.serialized
        content = replace(
            self.offered, text=text, serialized=None if serialized == text else serialized
        )
        return Registered(schema_id, guid or str(UUID(self.digest[:32])), self.digest, content)
