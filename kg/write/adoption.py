"""A name from someone who knows it replaces one that the catalog or an inexact tool gave."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain

from kg.findings import Finding
from kg.model import names
from kg.model.entities import Entity
from kg.model.foreign import platforms, services
from kg.model.foreign.names import INEXACT_TOOLS
from kg.model.references import locate
from kg.model.statements import SYSTEM
from kg.model.types import EntityType
from kg.write.draft import Draft
from kg.write.renaming import rename_entity
from kg.write.submissions import Submission


def adopt(draft: Draft, submissions: list[Submission]) -> Iterator[Finding]:
    yield from _adopt_services(draft, submissions)
    # Other readers' names have been through the resolver, and a connector's have not.
    seen = [each for each in submissions if each.record.defines and each.record.keeps_curated]
    listed = {each.name for each in seen}
    for each in seen:
        _respell(draft, each.type, names.split(each.name), each.record.source, listed)


def _respell(
    draft: Draft, kind: EntityType, parts: list[str], source: str, listed: set[str]
) -> Entity | None:
    """Gives the connector's spelling to the only entity that differs from it in case alone.

    Another table of the old spelling is then a new entity, and is not taken for this one.
    """
    if (found := locate(draft, kind, parts)) or not (above := kind.parent_of(parts)):
        return found
    if (parent := _respell(draft, *above, source, listed)) is None:
        return None
    full_name = names.join(kind.name_under(names.split(parent.full_name), parts[-1]))
    alike = [e for e in draft.in_any_case(full_name) if (e.type, e.parent_id) == (kind, parent.id)]
    if len(alike) != 1 or alike[0].full_name in listed or not _is_inexact(draft, alike[0], source):
        return None
    rename_entity(draft, alike[0], full_name, source)
    return draft[alike[0].id]


def _is_inexact(draft: Draft, entity: Entity, source: str) -> bool:
    """Whether all that made it, or made what it holds, are tools that change letter case."""
    said = [each for each in draft.statements(entity.id).values() if not each.is_amendment]
    makers = {each.source for each in said if not each.annotates} - {SYSTEM}
    if not makers or any(each.source == source for each in said):
        return False
    for each in chain([entity], draft.descendants(entity)):
        known = draft.identities.names_of(each.id)
        if not all(name.tool in INEXACT_TOOLS for name in known):
            return False
        makers -= {s.source for s in draft.statements(each.id).values() if known and s.names}
        if not makers:
            return True
    return False


def _adopt_services(draft: Draft, submissions: list[Submission]) -> Iterator[Finding]:
    """Only where the platform has one service, and the write adds one."""
    new = defaultdict(list)
    for each in submissions:
        stated = each.record.body.get("serviceType")
        if stated and not locate(draft, each.type, names.split(each.name)):
            new[each.type, platforms.named(stated).name].append(each)
    for (service_type, platform), (submission, *others) in new.items():
        known = services.of_platform(draft, service_type.name, platform)
        bindings = [b for b in draft.identities.bindings() if b.service_type == service_type.name]
        if others or len(known) != 1 or not services.is_unclaimed(former := known.pop(), bindings):
            continue
        service = locate(draft, service_type, names.split(former))
        said = draft.statements(service.id).values() if service else ()
        if (
            service
            and "id" not in submission.record.body
            and all(s.is_stand_in for s in said if s.lists)
        ):
            rename_entity(draft, service, submission.name, submission.record.source)
            yield submission.finding("", services.renaming(former, submission.name, platform))
