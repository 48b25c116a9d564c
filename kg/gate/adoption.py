"""A service that is given a name takes the place of the one that the catalog had made up."""

from collections import defaultdict
from collections.abc import Iterator

from kg.findings import Finding
from kg.gate.draft import Draft
from kg.gate.renaming import rename_entity
from kg.gate.submissions import Submission
from kg.model import names
from kg.model.foreign import platforms, services
from kg.model.references import locate


def adopt(draft: Draft, submissions: list[Submission]) -> Iterator[Finding]:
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
