"""Sets and removes approval rules and write limits. `permissions.py` applies them."""

from collections.abc import Sequence

from kg.errors import NotFoundError, UsageError, Warn
from kg.governance.permissions import AccessRules, subject_key
from kg.ledger.approvals import Rules, StoredRule
from kg.ledger.credentials import Tokens
from kg.ledger.ledger import Ledger
from kg.model import filters, identity, names
from kg.model.actors import Actor
from kg.model.entities import Entity
from kg.model.finder import Ref, find_entity
from kg.model.proposals import SUBJECT, ApprovalRule, WriteLimit
from kg.model.statements import check_source
from kg.registry.dependants import topic_of
from kg.registry.subjects import check_name

_TEAM = "team:"


def _subject_in(ref: Ref) -> str | None:
    prefix = subject_key("")
    return ref.removeprefix(prefix) if isinstance(ref, str) and ref.startswith(prefix) else None


def _key(ledger: Ledger, ref: Ref, *, deleted: bool) -> str:
    if (subject := _subject_in(ref)) is None:
        return find_entity(ledger, ref, ("domain", "glossary"), deleted=deleted).id
    check_name(subject)
    return subject_key(subject)


def require_approval(
    ledger: Ledger, actor: Actor, ref: Ref, owners: Sequence[Ref], warn: Warn
) -> ApprovalRule:
    with ledger.transaction():
        key, subject = _key(ledger, ref, deleted=False), _subject_in(ref)
        if owners and subject is None:
            raise UsageError("A domain or a glossary has its own owners. Set them with edit.")
        ids = [filters.entity(ledger, "owner", each).id for each in owners]
        if subject is not None and not ids:
            ids = _owners_of_topic(ledger, subject)
        Rules(ledger.database).put(StoredRule("guard", key, tuple(dict.fromkeys(ids))))
        approval = next(each for each in AccessRules(ledger).approval_rules if each.key == key)
        detail = ", ".join(approval.owners) if approval.type == SUBJECT else ""
        ledger.audit.note(actor, "approval.required", f"{approval.type}:{approval.name}", detail)
    if not approval.owners:
        warn(f"The {approval} has no owner, so admins approve until it has one.")
    return approval


def _owners_of_topic(ledger: Ledger, subject: str) -> list[str]:
    """The topic's owners now. They are copied, since any editor could become one later."""
    topic = topic_of(ledger, subject)
    if not (topic and topic.document.get("owners")):
        raise UsageError(f'The subject "{subject}" has no topic that names owners. Give --owner.')
    return [*map(identity.id_of, topic.document["owners"])]


def remove_approval(ledger: Ledger, actor: Actor, ref: Ref) -> None:
    with ledger.transaction():
        key, approvals = _key(ledger, ref, deleted=True), AccessRules(ledger).approval_rules
        approval = next((each for each in approvals if each.key == key), None)
        if approval is None:
            raise NotFoundError("That requires no approval. See: catagraph approval list")
        for rule in Rules(ledger.database).all():
            if rule.kind == "guard" and ledger.identities.survivor(rule.key) == key:
                Rules(ledger.database).remove(rule)
        ledger.audit.note(actor, "approval.removed", f"{approval.type}:{approval.name}")


def set_limit(
    ledger: Ledger,
    actor: Actor,
    holder: str,
    domains: Sequence[Ref],
    services: Sequence[Ref],
    subjects: Sequence[str],
    warn: Warn,
) -> WriteLimit:
    """Replaces the holder's limit."""
    if not (domains or services or subjects):
        raise UsageError("Give a domain, a service or a subject. To stop all writes, use a role.")
    for pattern in subjects:
        check_name(pattern)
    with ledger.transaction():
        places = [filters.entity(ledger, "domain", each) for each in domains]
        places += [filters.entity(ledger, "service", each) for each in services]
        ids = tuple(dict.fromkeys(each.id for each in places))
        team = _team(ledger, holder)
        rule = StoredRule(
            "team" if team else "name", team.id if team else holder, ids, tuple(subjects)
        )
        Rules(ledger.database).put(rule)
        limit = next(each for each, its in AccessRules(ledger).limits.items() if its == rule)
        ledger.audit.note(actor, "limit.set", limit.holder, str(limit))
    tokens = [each.name for each in Tokens(ledger.database).all()]
    if not team and holder not in tokens:
        teams = [each.typed_name for each in ledger.named(holder) if each.type.name == "team"]
        cure = f' Did you mean "{teams[0]}"?' if teams else names.did_you_mean(holder, tokens)
        warn(f'No token is named "{holder}". It holds for whoever comes to have that name.{cure}')
    return limit


def _team(ledger: Ledger, holder: str) -> Entity | None:
    check_source(holder)
    return find_entity(ledger, holder, deleted=True) if holder.startswith(_TEAM) else None


def remove_limit(ledger: Ledger, actor: Actor, holder: str) -> None:
    with ledger.transaction():
        team, limits = _team(ledger, holder), AccessRules(ledger).limits
        name = team.typed_name if team else holder
        meant = [rule for limit, rule in limits.items() if limit.holder == name]
        if not meant:
            cure = names.did_you_mean(name, (each.holder for each in limits))
            raise NotFoundError(f"{name} has no limit.{cure or ' See: catagraph limit list'}")
        for rule in meant:
            Rules(ledger.database).remove(rule)
        ledger.audit.note(actor, "limit.removed", name)
