"""Finds the stored entities that a change of the model touches."""

import re

import orjson

from kg.ledger.ledger import Ledger
from kg.model.model import Model
from kg.model.types import EntityType, context_key

_EXTENSION = b'"extension"'
_REFERRED_FILE = re.compile(r'"\$ref":"([^"#]+)')
_OF_TYPE = "type = ? AND full_name IS NOT NULL"


def types_with_added_fields(old: Model, new: Model) -> list[str]:
    """The types of the new model that a user's model defines or extends, or did before."""
    return [
        name
        for name, each in new.types.items()
        if _has_added_fields(each) or (name in old.types and _has_added_fields(old.types[name]))
    ]


def _has_added_fields(entity_type: EntityType) -> bool:
    is_extended = any(field.inner.is_extension for field in entity_type.predicates)
    return is_extended or entity_type.is_added


def redefined_types(old: Model, new: Model) -> list[str]:
    """The types with added fields that both models have, and do not define alike."""
    shared = (name for name in types_with_added_fields(old, new) if name in old.types)
    return [name for name in shared if _definition(old.types[name]) != _definition(new.types[name])]


def _definition(entity_type: EntityType) -> object:
    """All that decides how an entity of the type is checked, stored and expanded."""
    model = entity_type.model
    [row] = (each for each in model.rows if each.get("name") == entity_type.name)
    others = model.extension_terms.keys() - {context_key(f.name) for f in entity_type.predicates}
    context = {key: given for key, given in entity_type.context.items() if key not in others}
    return row, entity_type.classes, context, _schemas_from(model, entity_type.schema_file)


def _schemas_from(model: Model, first: str) -> list[str]:
    """The text of a schema, and of all that it refers to."""
    files, texts = [first], []
    for file in files:
        if file not in model.schemas:  # A file that is named in another way could be any.
            return [orjson.dumps(model.schemas).decode()]
        texts.append(text := orjson.dumps(model.schemas[file]).decode())
        files += [each for each in dict.fromkeys(_REFERRED_FILE.findall(text)) if each not in files]
    return texts


def to_convert(ledger: Ledger, old: EntityType) -> list[str]:
    """The ids of the entities of a type whose statements may have a user's fields, by name."""
    database, sql = ledger.database, f"SELECT id FROM entities WHERE {_OF_TYPE}"
    if old.is_added:
        return database.column(f"{sql} ORDER BY full_name", old.name)
    has = database.dialect.document_has.replace("document", "body")
    stated = f"EXISTS (SELECT 1 FROM statements WHERE statements.id = entities.id AND {has})"
    return database.column(f"{sql} AND {stated} ORDER BY full_name", old.name, _EXTENSION)


def changed_since(ledger: Ledger, sequence: int) -> set[str]:
    """The ids of the entities and edges that have changed, or that an erasure has rewritten."""
    logged = ledger.database.column("SELECT DISTINCT id FROM log WHERE sequence > ?", sequence)
    return {*logged, *ledger.log.redacted_after(sequence)}


def to_project(ledger: Ledger, old: Model, new: Model, reached: int) -> list[str] | None:
    """The ids that a projection, made by `old` up to `reached`, has to read again.

    It is `None` if an entity gets other classes, which may change how its contents are found.
    Call it within a snapshot.
    """
    shared = old.types.keys() & new.types.keys()
    database, ids = ledger.database, changed_since(ledger, reached)
    sql = f"SELECT id FROM entities WHERE {_OF_TYPE} AND NOT deleted"
    reclassed = (name for name in shared if old.types[name].classes != new.types[name].classes)
    if any(database.rows(f"{sql} LIMIT 1", name) for name in reclassed):
        return None
    for name in types_with_added_fields(old, new):
        if name in shared and not (old.types[name].is_added or new.types[name].is_added):
            ids.update(
                database.column(f"{sql} AND {database.dialect.document_has}", name, _EXTENSION)
            )
        else:
            ids.update(database.column(sql, name))
    return sorted(ids)
