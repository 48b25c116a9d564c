"""Proposals: making one of a held write, showing it to its owners, and their decisions."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from kg.errors import DeniedError, NotFoundError, ProposedError, RefusedError, UsageError
from kg.findings import Finding
from kg.governance.permissions import AccessRules, Permissions, users_named
from kg.graph.owners import owners_of
from kg.graph.results import Node
from kg.ledger.approvals import ProposalEvents, Proposals, StoredProposal
from kg.ledger.credentials import Tokens
from kg.ledger.ledger import Ledger
from kg.model import identity, samples
from kg.model.actors import Actor
from kg.model.contracts import FLAG
from kg.model.entities import Change, ChangeKind, Entity, Lookup
from kg.model.finder import Subject
from kg.model.history import Difference, differences
from kg.model.news import person_key
from kg.model.presentation import full_names, present
from kg.model.proposals import (
    STATES,
    SUBJECT,
    ApprovalRule,
    Decision,
    Dependant,
    Effect,
    Proposal,
    State,
    Verb,
    changed_fields,
    fingerprint,
)
from kg.model.times import now
from kg.model.types import LINEAGE
from kg.registry.dependants import downstream_of_subject
from kg.runtime.store import Store

_IN_ITS_HEADING = {"entityType", "id", "name", "fullyQualifiedName", "deleted"}
_HIDDEN = "(secret)"
_REFERENCE = re.compile(f"{identity.SCHEME}([0-9a-f-]{{36}})")


def effect_of(change: Change, lookup: Lookup) -> Effect:
    before, after = change.before, change.after
    name = " -> ".join(full_names(before or after, lookup))
    if change.kind in (ChangeKind.ERASED, ChangeKind.DELETED):
        return Effect(after.type.name, name, change.kind, [], after.id)
    structure = after.type.structure
    old, new = present(before, lookup) if before else {}, present(after, lookup)
    for secret in (each.name for each in structure.fields.values() if each.secret):
        if (before and before.document.get(secret)) != after.document.get(secret):
            new[secret] = _HIDDEN
    left_out = {"deleted", "name"} if before else _IN_ITS_HEADING
    changes = [each for each in differences(structure, old, new) if each.field not in left_out]
    return Effect(after.type.name, name, change.kind, changes, after.id, _mentions(change))


def _mentions(change: Change) -> tuple[str, ...]:
    """The ids that a change refers to, which its differences do not show.

    Those give a tag or a column by name alone, and a contract's flag describes its asset.
    """
    old, new = change.before.document if change.before else {}, change.after.document
    changed = differences(change.after.type.structure, old, new)
    told = [(each.old, each.new) for each in changed]
    if any(each.field == FLAG for each in changed):
        told.append((old.get("entity"), new.get("entity")))
    return tuple(sorted(set(_REFERENCE.findall(repr(told)))))


def numbered(ledger: Ledger, number: int) -> StoredProposal:
    if not (0 < number < 2**53 and (stored := Proposals(ledger).numbered(number))):
        raise NotFoundError(f"There is no proposal {number}. See: catagraph proposal list")
    return stored


def awaited(stored: StoredProposal) -> list[str]:
    """The keys of the approval rules whose owners have yet to approve."""
    given = {key for decision in stored.decisions for key in decision.guards}
    return [key for key in stored.guards if key not in given]


def listed(ledger: Ledger, state: State | None) -> list[Proposal]:
    """The proposals in a state, without their effects' differences."""
    if state not in (None, *STATES):
        raise UsageError(f"Unknown state {state!r}. Use one of: {', '.join(STATES)}.")
    with ledger.snapshot():
        rules, found = AccessRules(ledger), Proposals(ledger).all(state)
        return [_shown(rules, replace(f, effects=[*map(_brief, f.effects)])) for f in found]


def _brief(effect: Effect) -> Effect:
    return effect.replace(changes=[], fields=changed_fields(effect))


def _shown(rules: AccessRules, stored: StoredProposal) -> Proposal:
    keys = awaited(stored) if stored.state == "open" else []
    awaits, author = [each for each in rules.approval_rules if each.key in keys], stored.actor
    known = (stored.number, stored.state, author.name, author.protocol, stored.time)
    effects = [e.replace(changes=[*map(_masked, e.changes)], mentions=()) for e in stored.effects]
    return Proposal(*known, awaits, effects, [d.replace(guards=()) for d in stored.decisions])


def _masked(change: Difference) -> Difference:
    """A proposal from format 1 holds the values of a profile."""
    if change.route[0] != samples.TOOL_DATA:
        return change
    old, new = (samples.mask_profile(change.route[-1], each) for each in (change.old, change.new))
    return change.replace(old=old, new=new)


def without_impact(ledger: Ledger, number: int) -> Proposal:
    with ledger.snapshot():
        return _shown(AccessRules(ledger), numbered(ledger, number))


def shown(store: Store, number: int) -> Proposal:
    proposal = without_impact(store.ledger, number)
    effects = proposal.effects if proposal.state == "open" else []
    found = (each for effect in effects for each in _dependants(store, effect))
    return proposal.replace(impacted=[*dict.fromkeys(found)])


def _dependants(store: Store, effect: Effect) -> Iterator[Dependant]:
    """What is downstream of an asset, and what refers to any other thing, such as a term."""
    ledger = store.ledger
    if effect.type == SUBJECT:
        yield from map(_dependant, downstream_of_subject(store, effect.name))
        return
    entity = ledger.entity(effect.id or "")
    if entity is None or entity.deleted:
        return
    if entity.is_edge:
        entity = ledger.entity(identity.id_of(entity.document["toEntity"])) or entity
    if {"cg:Asset", "cg:Service"}.intersection(entity.type.classes):
        yield from _downstream(store, entity)
        return
    users = ledger.referring(entity.id, ledger.model.types, fields_only=False)
    with store.graph.reading() as graph:
        for user in (each for each in users if not each.is_edge):
            owners = owners_of(graph, ledger, user.iri)
            yield Dependant(user.type.name, user.full_name, tuple(o.full_name for o in owners))


def _downstream(store: Store, entity: Entity) -> Iterator[Dependant]:
    with suppress(NotFoundError):
        for node in store.dependants(Subject(entity)).nodes:
            yield _dependant(node)


def _dependant(node: Node) -> Dependant:
    return Dependant(node.type, node.full_name, tuple(each.full_name for each in node.owners))


def propose(
    ledger: Ledger, actor: Actor, operation: bytes, rules: list[ApprovalRule], effects: list[Effect]
) -> ProposedError:
    """Stores a write that needs approval. Returns the error that tells its author."""
    stored = StoredProposal(0, "open", now(), actor, [rule.key for rule in rules], [], effects)
    with ledger.transaction():
        stored, is_new = Proposals(ledger).add(stored, operation)
        if is_new:
            ProposalEvents(ledger.database).add(stored.number, "created", "open", actor.name)
            ledger.audit.note(actor, "proposal.made", f"proposal:{stored.number}")
    owners = " and ".join(f"the {rule} ({', '.join(rule.owners) or 'an admin'})" for rule in rules)
    return ProposedError(
        f"Not stored yet: this is now proposal {stored.number}, and needs approval for {owners}. "
        f"See it with: catagraph proposal show {stored.number}",
        stored.number,
    )


class StillOpenError(Exception):
    """Undoes an approved write, because its proposal needs another approval or another look."""


class Approval:
    """One owner's approval. The write is made again, under today's policies and limits."""

    def __init__(self, ledger: Ledger, approver: Actor, number: int, comment: str) -> None:
        """Raises unless the proposal is open and is theirs to approve."""
        stored = _open(ledger, number)
        keys = _approvable(ledger, approver, stored)
        self.number, self.author = number, stored.actor
        self._approver = approver
        self._stored = _decided(stored, approver, "approved", comment, keys)
        self._is_recorded = False

    def confirm(
        self, ledger: Ledger, rules: list[ApprovalRule], effects: list[Effect] | None
    ) -> None:
        """Closes the proposal in the write's transaction, if the owners approved what it does."""
        self._stored = stored = replace(self._stored, guards=[each.key for each in rules])
        effects = stored.effects if effects is None else effects
        if effects and fingerprint(effects) != fingerprint(stored.effects):
            self._stored = replace(stored, effects=effects, decisions=[])
            raise StillOpenError
        if awaited(stored):
            raise StillOpenError
        if any(each.kind is ChangeKind.ERASED and each.id for each in effects):
            effects = []
        _record(ledger, replace(stored, state="approved", effects=effects), self._approver)
        self._is_recorded = True

    def close(self, ledger: Ledger) -> None:
        """Closes the proposal unless `confirm` has, as when there was nothing left to write."""
        if not self._is_recorded:
            with ledger.transaction():
                _record(ledger, replace(self._stored, state="approved"), self._approver)

    def keep_open(self, ledger: Ledger) -> None:
        """Stores the approval. If the write would now do something else, it stores that instead."""
        with ledger.transaction():
            if self._stored.decisions:
                _record(ledger, self._stored, self._approver)
                return
            Proposals(ledger).update(self._stored)
        message = (
            f"The catalog has changed, so proposal {self.number} would now do something else. "
            f"Look at it again, and then approve it: catagraph proposal show {self.number}"
        )
        raise RefusedError([Finding(message)])


def reject(ledger: Ledger, actor: Actor, number: int, comment: str) -> None:
    with ledger.transaction():
        stored = _open(ledger, number)
        _owned(ledger, actor, stored)
        _record(
            ledger, replace(_decided(stored, actor, "rejected", comment), state="rejected"), actor
        )


def withdraw(ledger: Ledger, actor: Actor, number: int, comment: str) -> None:
    with ledger.transaction():
        stored = _open(ledger, number)
        _require_withdrawer(ledger, actor, stored)
        stored = _decided(stored, actor, "withdrawn", comment)
        _record(ledger, replace(stored, state="withdrawn"), actor)


def obstacles(ledger: Ledger, actor: Actor, number: int) -> dict[Verb, str | None]:
    """For each decision, why it is not the actor's to make, or `None` if it is."""
    checks: dict[Verb, Callable[[Ledger, Actor, StoredProposal], object]] = {
        "approve": _approvable,
        "reject": _owned,
        "withdraw": _require_withdrawer,
    }
    found: dict[Verb, str | None] = dict.fromkeys(checks)
    with ledger.snapshot():
        for verb, check in checks.items():
            try:
                check(ledger, actor, _open(ledger, number))
            except UsageError as error:
                found[verb] = str(error)
    return found


def awaiting(ledger: Ledger, actor: Actor) -> list[int]:
    """The numbers of the open proposals that the actor can approve, newest first."""
    numbers, known = [], dict[object, bool]()
    for stored in Proposals(ledger).outlines("open"):
        key = (stored.actor.name, *stored.guards, None, *awaited(stored))
        if key not in known:
            known[key] = False
            with suppress(UsageError):
                _approvable(ledger, actor, stored)
                known[key] = True
        numbers += [stored.number] * known[key]
    return numbers


def made_by(ledger: Ledger, actor: Actor) -> list[int]:
    """The numbers of the actor's own proposals, newest first."""
    every = Proposals(ledger).outlines(None)
    one_each = {each.actor.name: each for each in every}
    own = {name for name, each in one_each.items() if _is_author(ledger, actor, each)}
    return [each.number for each in every if each.actor.name in own]


def deciders(ledger: Ledger, stored: StoredProposal) -> set[str]:
    """The recipients who are asked to decide: the owners, or else the admins' tokens."""
    rules, tokens = AccessRules(ledger), Tokens(ledger.database).all()
    admins = [t.name for t in tokens if (t.role, t.state, t.bot) == ("admin", "valid", False)]
    return {
        recipient
        for shown, rule in rules.approval_rules.items()
        if shown.key in stored.guards
        for recipient in [each.id for each in rules.owners(rule)] or map(person_key, admins)
    }


def brief(ledger: Ledger, numbers: list[int]) -> list[Proposal]:
    """These proposals, as `listed` gives them."""
    rules, found = AccessRules(ledger), (numbered(ledger, each) for each in numbers)
    return [_shown(rules, replace(f, effects=[*map(_brief, f.effects)])) for f in found]


def pending(ledger: Ledger, entity: Entity) -> list[Proposal]:
    """The open proposals that would change an entity or its edges, with only those effects."""

    def is_about(effect: Effect) -> bool:
        is_at_end = entity.id in effect.mentions or entity.full_name in effect.name.split(" -> ")
        return effect.id == entity.id or (effect.type == LINEAGE and is_at_end)

    return [
        _shown(AccessRules(ledger), replace(stored, effects=effects))
        for stored in Proposals(ledger).mentioning(entity.id)
        if (effects := [*filter(is_about, stored.effects)])
    ]


def _open(ledger: Ledger, number: int) -> StoredProposal:
    stored = numbered(ledger, number)
    if stored.state != "open":
        raise UsageError(f"Proposal {number} has been {stored.state}. Make the change anew.")
    return stored


def _is_author(ledger: Ledger, actor: Actor, stored: StoredProposal) -> bool:
    """Whether the actor made the proposal, by a token with their name or by their email."""
    mine, theirs = (
        {user.id for user in users_named(ledger, each.name)} for each in (actor, stored.actor)
    )
    return actor.name.casefold() == stored.actor.name.casefold() or not mine.isdisjoint(theirs)


def _in_force(ledger: Ledger, stored: StoredProposal) -> list[str]:
    return [each.key for each in AccessRules(ledger).approval_rules if each.key in stored.guards]


def _owned(ledger: Ledger, actor: Actor, stored: StoredProposal) -> tuple[str, ...]:
    """The keys of the rules that the actor owns. Raises unless they may decide on it."""
    if actor.is_bot:
        raise _denial(stored, "A person decides on it, and this token is a bot's.")
    if _is_author(ledger, actor, stored):
        raise _denial(stored, "It is your own. Ask an owner, or withdraw it.")
    unowned = Permissions(ledger, actor, AccessRules(ledger)).unowned_rules
    in_force = _in_force(ledger, stored)
    keys = tuple(key for key in in_force if key not in unowned)
    if in_force and not keys:
        owners = dict.fromkeys(owner for key in in_force for owner in unowned[key].owners)
        raise _denial(stored, f"Only an owner decides on it: {', '.join(owners) or 'an admin'}.")
    return keys


def _approvable(ledger: Ledger, actor: Actor, stored: StoredProposal) -> tuple[str, ...]:
    keys = _owned(ledger, actor, stored)
    if awaited(stored) and not set(keys) & set(awaited(stored)) and _in_force(ledger, stored):
        raise UsageError(
            f"Your approval of proposal {stored.number} is in. It awaits other owners."
        )
    return keys


def _require_withdrawer(ledger: Ledger, actor: Actor, stored: StoredProposal) -> None:
    if not (actor.is_admin or _is_author(ledger, actor, stored)):
        raise _denial(stored, f"Only {stored.actor.name} or an admin withdraws it.")


def _denial(stored: StoredProposal, cause: str) -> DeniedError:
    return DeniedError(f"Proposal {stored.number}: {cause}", f"proposal:{stored.number}")


def _decided(
    stored: StoredProposal, actor: Actor, state: State, comment: str, keys: tuple[str, ...] = ()
) -> StoredProposal:
    if comment != comment.encode(errors="replace").decode():
        raise UsageError("The comment is not valid Unicode. Use UTF-8.")
    decision = Decision(actor.name, now(), state, comment, keys)
    return replace(stored, decisions=[*stored.decisions, decision])


def _record(ledger: Ledger, stored: StoredProposal, actor: Actor) -> None:
    Proposals(ledger).update(stored)
    ProposalEvents(ledger.database).add(stored.number, "updated", stored.state, actor.name)
    action = f"proposal.{stored.decisions[-1].state}"
    detail = f"by {stored.actor.name}" + ", and awaits other owners" * (stored.state == "open")
    ledger.audit.note(actor, action, f"proposal:{stored.number}", f"made {detail}")
