"""Renaming, deleting and undeleting."""

from kg.errors import RefusedError, UsageError
from kg.findings import Finding
from kg.gate.draft import Cause, Draft
from kg.gate.naming import check_name
from kg.gate.revival import EXPIRED, is_due, reprieve
from kg.gate.submissions import FaultError
from kg.model import names
from kg.model.entities import ENDS, Entity
from kg.model.references import locate
from kg.model.statements import DELETION, EDITS, PEOPLE, SYSTEM, Statement

_DELETION = (PEOPLE, DELETION)


def rename(draft: Draft, entity: Entity, written: str, author: str) -> None:
    refuse_built_in(draft, entity, "renamed")
    parts = names.split(entity.full_name)
    name = _new_name(draft, entity, written)
    full_name = names.join([*parts[:-1], name])
    if full_name == entity.full_name:
        return
    for other in draft.named(full_name):
        if other.type is entity.type:
            cure = f"Choose another, or run: delete --hard {other.typed_name}"
            raise _refusal(entity, f"the {'deleted ' * other.deleted}{other} has that name. {cure}")
    draft.rename_whole(entity, full_name, Cause(entity.id, author))


def _new_name(draft: Draft, entity: Entity, written: str) -> str:
    """People write the new name alone, dots and all, or the new full name."""
    try:
        written.encode()
        parts = names.split(written)
        name = parts[0] if len(parts) == 1 and names.quote(parts[0]) == written else written
        fitted = entity.type.fit(parts) if entity.parent_id else None
        above = entity.type.parent_of(fitted) if fitted and len(parts) > 1 else None
        if above and (parent := locate(draft, *above)):
            if parent.id != entity.parent_id:
                raise UsageError(f"A rename cannot move the {entity} to the {parent}.")
            name = parts[-1]
        check_name(name, "/name")
    except FaultError as fault:
        raise _refusal(entity, fault.message) from None
    except UnicodeEncodeError:
        raise _refusal(entity, "the new name is not valid Unicode. Use UTF-8.") from None
    return name


def _refusal(entity: Entity, message: str) -> RefusedError:
    return RefusedError([Finding(message, "/name", entity.full_name, entity.type.name)])


def refuse_built_in(draft: Draft, entity: Entity, done: str) -> None:
    if (SYSTEM, "") in draft.statements(entity.id):
        raise UsageError(f"The {entity} is built in, and cannot be {done}.")


def delete(draft: Draft, entity: Entity, author: str, *, hard: bool, recursive: bool) -> int:
    """Returns how many entities go."""
    refuse_built_in(draft, entity, "deleted")
    inside = contents(draft, entity, hard=hard, recursive=recursive)
    cause = Cause(entity.id, author)
    for each in [entity, *inside]:
        if hard:
            for erased in (each.id, *draft.identities.merged_into(each.id)):
                draft.erase(erased, cause)
        else:
            draft.state(each, Statement(*_DELETION, {"with": entity.id}), cause)
    return 1 + len(inside)


def expire(draft: Draft, entity: Entity, author: str) -> None:
    """Deletes it softly, with all that it holds."""
    refuse_built_in(draft, entity, "deleted")
    deletion = Statement(*_DELETION, {"with": entity.id, EXPIRED: True})
    for each in [entity, *contents(draft, entity, hard=False, recursive=True)]:
        draft.state(each, deletion, Cause(entity.id, author))


def contents(draft: Draft, entity: Entity, *, hard: bool, recursive: bool) -> list[Entity]:
    """What has to be deleted with an entity. What is attached follows it, unless it is erased."""
    below = [each for each in draft.descendants(entity) if hard or not each.deleted]
    inside = [each for each in below if not each.type.is_attached]
    if inside and not recursive:
        raise UsageError(
            f"The {entity} holds {len(inside)} more, such as the {inside[-1]}. "
            "To delete them too, use --recursive, or over HTTP recursive=true."
        )
    return below if hard else inside


def delete_edge(draft: Draft, edge: Entity, author: str) -> None:
    """The edge stays away until a person adds it again, whatever its sources say."""
    ends, cause = {end: edge.document[end] for end in ENDS}, Cause(edge.id, author)
    draft.withdraw(edge.id, (PEOPLE, EDITS), cause)
    draft.state(edge, Statement(*_DELETION, ends), cause)


def undelete(draft: Draft, entity: Entity, author: str) -> None:
    """Brings back the entity, its containers, and what was deleted together with it."""
    if not entity.deleted:
        raise UsageError(f"The {entity} is not deleted.")
    cause = Cause(entity.id, author)
    for each in [entity, *draft.ancestors(entity)]:
        reprieve(draft, each, cause)
    together, expired = [], set[str]()
    if deletion := draft.statements(entity.id).get(_DELETION):
        for each in draft.descendants(entity):
            theirs = draft.statements(each.id).get(_DELETION)
            if each.parent_id in expired or is_due(draft, each):
                expired.add(each.id)
            elif theirs and theirs.body == deletion.body:
                together.append(each)
    for each in [entity, *draft.ancestors(entity), *together]:
        draft.withdraw(each.id, _DELETION, cause)
        for statement in draft.statements(each.id).values():
            if statement.retired:
                draft.retire(each.id, statement.key, cause, retired=False)
