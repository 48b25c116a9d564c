"""The end of every write: the verdict goes into the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager

from kg.errors import RefusedError
from kg.gate.draft import Draft
from kg.gate.judgement import Verdict, judge
from kg.store import Store


def append(draft: Draft) -> Verdict:
    """Puts a draft into the open transaction, whole or not at all."""
    verdict = judge(draft)
    if verdict.violations:
        raise RefusedError([objection.finding(draft) for objection in verdict.violations])
    draft.ledger.append(verdict.entry)
    return verdict


@contextmanager
def single_write(store: Store, author: str, *, dry_run: bool = False) -> Iterator[Draft]:
    """A draft that is judged and committed when the block ends."""
    with store.writing() as additions:
        draft = Draft(store.ledger, author)
        yield draft
        if not dry_run:
            additions += append(draft).additions
