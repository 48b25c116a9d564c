"""Sees one write through: holds it to its author's limits and to the guards, and audits it."""

from collections.abc import Sequence
from functools import cached_property

from kg.errors import DeniedError, RefusedError, Warn
from kg.findings import Finding
from kg.governance import permissions
from kg.governance.effects import effect_of
from kg.governance.permissions import AccessRules, Permissions, subject_key
from kg.ledger.entries import Entry
from kg.model.actors import Actor
from kg.model.entities import Change, Entity
from kg.model.presentation import full_names
from kg.model.proposals import SUBJECT, ApprovalRule, Effect
from kg.model.statements import PEOPLE, SYSTEM
from kg.runtime.store import Store
from kg.write import scope
from kg.write.draft import Draft
from kg.write.scope import BotReport

MOST_EFFECTS = 2000
"""Of one proposal. No one reviews more."""


class HeldError(DeniedError):
    """Undoes a write that needs approval. Whoever can write it again makes a proposal of it."""

    def __init__(self, guards: list[ApprovalRule], effects: list[Effect]) -> None:
        super().__init__(f"This needs approval for the {guards[0]}. Ask one of its owners.")
        self.guards, self.effects = guards, effects


class WriteContext:
    """Every entry reaches the ledger through `append`, and `conclude` comes before the commit."""

    def __init__(self, store: Store, actor: Actor, warn: Warn) -> None:
        self.store, self.ledger, self.actor, self.warn = store, store.ledger, actor, warn
        self._guards: dict[str, ApprovalRule] = {}
        self._changes: dict[str, Change] = {}
        self._subjects: list[Effect] = []
        self._has_subject = False
        """Whether the write is to a subject that the limit names, which takes its topic along."""
        self._bot: BotReport | None = None
        self._decided: set[str] = set()
        """The ids of the changes that need approval."""
        self._named: list[Entity] = []
        """The placeholders that the write has made beyond its author's limit."""

    def expect_report(self) -> None:
        """The write tells what its author sees. Of a bot's, only some changes need approval."""
        if self.actor.is_bot:
            self._bot = BotReport(self.ledger, self.actor.name)

    @cached_property
    def _mandate(self) -> Permissions | None:
        rules = None if self.actor.is_local_admin else AccessRules(self.ledger)
        return Permissions(self.ledger, self.actor, rules) if rules else None

    @property
    def _may_hold(self) -> bool:
        return bool(self._mandate and self._mandate.foreign)

    @property
    def is_limited(self) -> bool:
        return bool(self._mandate and self._mandate.limits)

    def may_undo(self, types: set[str]) -> bool:
        """Whether a write of these types could be denied or held, and so has to be one commit."""
        regroups = self._mandate and self._mandate.keyholders and types & {"user", "team"}
        return self.is_limited or self._may_hold or bool(regroups)

    @property
    def reviews_new_edges(self) -> bool:
        return self.is_limited or (self._may_hold and not self._bot)

    def append(self, draft: Draft, entry: Entry) -> None:
        if self._mandate and self.may_undo({each.after.type.name for each in entry.changes}):
            self._review(self._mandate, draft, entry)
        start = self.ledger.head
        self.ledger.append(entry)
        end = start + len(entry.changes)
        self.ledger.audit.note_changes(self.actor, start, end, self._detail(entry))

    def _detail(self, entry: Entry) -> str:
        sources = {key[1] for key in entry.statements} - {PEOPLE, SYSTEM, self.actor.name}
        return f"source {sources.pop()}" if len(sources) == 1 else ""

    def _review(self, mandate: Permissions, draft: Draft, entry: Entry) -> None:
        outside, written = [], scope.written(draft, entry)
        if holder := permissions.regrouped(self.ledger, entry, written, mandate.keyholders):
            cause = f"Approvals or write limits depend on the {holder}"
            message = f"{cause}, so only an admin changes its name, its email or its members."
            raise DeniedError(message, holder.typed_name)
        has_users = any(each.after.type.name == "user" for each in entry.changes)
        if mandate.keyholders and has_users and (new := permissions.claimed(draft, self.actor)):
            raise DeniedError(
                f"What {min(new)} owns would be {self.actor.name}'s to approve, so only an admin "
                "gives their user that address.",
                f"user:{self.actor.name}",
            )
        for change in written:
            sides = [*scope.sides(draft, change)]
            is_free = self._has_subject or scope.is_bare_label(draft, change)
            if not (is_free or all(map(mandate.covers, sides + scope.arrival(draft, change)))):
                outside.append(change.before or change.after)
            if self._may_hold:
                keys = scope.own_places(draft, change).union(*sides)
                if self._bot and not keys.isdisjoint(mandate.foreign):
                    keys = self._bot.decides(draft, change)
                elif not (self._bot or (self.actor.is_admin and permissions.is_of_people(change))):
                    keys |= scope.losing(draft, change)
                self._keep(change, self._meet(mandate, keys | mandate.reassigned_by(change)))
        if outside:
            ends = " -> ".join(full_names(outside[0], draft.__getitem__))
            raise self._beyond(mandate, outside[0].type.name, ends, len(outside) - 1)
        if mandate.limits and not self._has_subject:
            made = (each.after for each in entry.changes if not each.before)
            self._named += (
                each
                for each in made
                if each.document.get("placeholder")
                and each.type.root.name in draft.model.services
                and not mandate.covers(scope.places(each, draft.__getitem__))
            )

    def _keep(self, change: Change, needs_approval: bool) -> None:
        """Of a bot's long report, the owners are shown only what needs them."""
        entity_id = change.after.id
        if needs_approval and len(self._decided) <= MOST_EFFECTS:
            self._decided.add(entity_id)
        if len(self._changes) <= MOST_EFFECTS or entity_id in self._decided:
            first = self._changes.get(entity_id, change)
            self._changes[entity_id] = Change(first.before, change.after, change.erased)

    def _meet(self, mandate: Permissions, keys: set[str]) -> bool:
        met = {key: mandate.foreign[key] for key in keys & mandate.foreign.keys()}
        self._guards |= met
        return bool(met)

    def _check_placeholders(self) -> None:
        """Beyond a limit, a placeholder is made only for something that refers to it."""
        ledger = self.ledger
        for each in self._named:
            is_used = ledger.referrers(each.id) or ledger.children(each.id)
            if self._mandate and not is_used and ledger.entity(each.id):
                raise self._beyond(self._mandate, each.type.name, each.full_name)

    def _beyond(self, mandate: Permissions, kind: str, name: str, others: int = 0) -> DeniedError:
        more, within = f" and {others:,} more" * bool(others), "; ".join(map(str, mandate.limits))
        return DeniedError(
            f"{self.actor.name} may not write the {kind} {name}{more}, being limited to: {within}. "
            "Nothing was stored. Leave that out, or ask an admin to widen the limit.",
            f"{kind}:{name}",
        )

    def touch_subject(self, effect: Effect, topic: Entity | None, *, makes_topic: bool) -> None:
        """A subject lies where its topic does. The gate sees to one that is about to be made."""
        if mandate := self._mandate:
            places = scope.places(topic, self.ledger.entity) if topic else set()
            self._has_subject = mandate.covers_subject(effect.name)
            if not (self._has_subject or mandate.covers(places) or (makes_topic and not topic)):
                raise self._beyond(mandate, SUBJECT, effect.name)
            if not self._bot:
                self._meet(mandate, {subject_key(effect.name), *places})
            self._subjects.append(effect)

    def note(self, action: str, subject: str, detail: str = "") -> None:
        self.ledger.audit.note(self.actor, action, subject, detail)

    def note_refusals(self, findings: Sequence[Finding]) -> None:
        """Of those that a policy made, inside a transaction. A malformed record is no attempt."""
        for policy in dict.fromkeys(filter(None, (each.policy for each in findings))):
            first, *others = (each for each in findings if each.policy == policy)
            detail = f"policy {policy}" + f", and {len(others):,} more results" * bool(others)
            self.note("attempt.refused", f"{first.entity_type}:{first.entity}", detail)

    @property
    def guards(self) -> list[ApprovalRule]:
        """Those that the write has met so far, and that are not its author's."""
        return sorted(self._guards.values(), key=str)

    def effects(self) -> list[Effect]:
        changes = [*self._changes.values()]
        if self._bot and len(changes) > MOST_EFFECTS:
            changes = [each for each in changes if each.after.id in self._decided]
        if len(changes) > MOST_EFFECTS:
            raise DeniedError(
                f"This needs approval, and a proposal holds {MOST_EFFECTS:,} changes at most. "
                "Nothing was stored. Split it, or have an owner write it."
            )
        return [*self._subjects, *(effect_of(each, self.ledger.entity) for each in changes)]

    def conclude(self, refused: Sequence[Finding] = ()) -> None:
        """`refused` is what the write has left out. Such a write is not proposed."""
        self._check_placeholders()
        if self._guards and refused:
            message = f"This needs approval for the {self.guards[0]}. Mend it, to propose it."
            raise RefusedError([*refused, Finding(message)])
        if self._guards:
            raise HeldError(self.guards, self.effects())
