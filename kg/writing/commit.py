"""The end of every write: the verdict goes into the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

from kg.errors import RefusedError, Warn
from kg.findings import Finding, describe
from kg.write import users
from kg.write.authorizer import WriteContext
from kg.write.draft import Draft
from kg.write.enforcement import watch
from kg.write.shapes import CheckedBatch, judge


def append(oversight: WriteContext, draft: Draft) -> tuple[CheckedBatch, list[Finding]]:
    """Puts a draft into the open transaction, whole or not at all. Returns its warnings too."""
    verdict = _judged(oversight, draft)
    warnings = [objection.finding(draft) for objection in verdict.warnings]
    oversight.append(draft, verdict.entry)
    if new := users.gained(verdict.entry.changes):
        users.refuse(Draft(oversight.ledger), new)
        warnings += join_users(oversight, new)
    oversight.conclude()
    return verdict, warnings


def join_users(oversight: WriteContext, among: set[str]) -> list[Finding]:
    """A further step of the open transaction, for the users who have these addresses."""
    draft = Draft(oversight.ledger, oversight.actor.name)
    warnings = users.join(draft, among, oversight.actor.name)
    if draft.touched:
        oversight.append(draft, _judged(oversight, draft).entry)
    return warnings


def _judged(oversight: WriteContext, draft: Draft) -> CheckedBatch:
    verdict = judge(draft, watch(oversight.store))
    if verdict.violations:
        raise RefusedError([objection.finding(draft) for objection in verdict.violations])
    return verdict


def tell(warn: Warn, warnings: list[Finding]) -> None:
    if warnings:
        warn(describe(warnings))


@contextmanager
def single_write(oversight: WriteContext, *, dry_run: bool = False) -> Iterator[Draft]:
    """A draft that is judged and committed when the block ends."""
    with oversight.store.writing() as additions:
        draft = Draft(oversight.ledger, oversight.actor.name)
        yield draft
        if dry_run:
            return
        verdict, warnings = append(oversight, draft)
        additions += verdict.additions
    tell(oversight.warn, warnings)
