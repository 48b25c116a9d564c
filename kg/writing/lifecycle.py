"""Deleting and undeleting."""

from kg.errors import UsageError
from kg.model.entities import ENDS, Entity
from kg.model.statements import DELETION, EDITS, PEOPLE, SYSTEM, Statement
from kg.write.draft import Cause, Draft
from kg.write.revival import EXPIRED, forget_revivals, is_due, reprieve, see_again

_DELETION = (PEOPLE, DELETION)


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
            forget_revivals(draft, each, cause)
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
        see_again(draft, each, cause)
        forget_revivals(draft, each, cause)
