"""The end of every write: the verdict goes into the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

from kg.errors import RefusedError, Warn
from kg.findings import Finding, describe
from kg.gate.draft import Draft
from kg.gate.judgement import Verdict, judge
from kg.governance.enforcement import watch
from kg.store import Store


def append(store: Store, draft: Draft) -> tuple[Verdict, list[Finding]]:
    """Puts a draft into the open transaction, whole or not at all. Returns its warnings too."""
    verdict = judge(draft, watch(store))
    if verdict.violations:
        raise RefusedError([objection.finding(draft) for objection in verdict.violations])
    warnings = [objection.finding(draft) for objection in verdict.warnings]
    draft.ledger.append(verdict.entry)
    return verdict, warnings


def tell(warn: Warn, warnings: list[Finding]) -> None:
    if warnings:
        warn(describe(warnings))


@contextmanager
def single_write(
    store: Store, author: str, warn: Warn, *, dry_run: bool = False
) -> Iterator[Draft]:
    """A draft that is judged and committed when the block ends."""
    with store.writing() as additions:
        draft = Draft(store.ledger, author)
        yield draft
        if dry_run:
            return
        verdict, warnings = append(store, draft)
        additions += verdict.additions
    tell(warn, warnings)
