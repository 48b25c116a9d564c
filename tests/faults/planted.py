"""`catagraph` with a fault patched in: python planted.py FAULT serve ..."""

import sys

from api.cli.app import main
from api.http.routing import Route
from kg import UnavailableError
from kg.ledger.postgres.transaction import Transaction
from kg.runtime.freshness import Freshness


def skip_freshness():
    """A node answers from its last known state, without asking the ledger."""

    async def at_once(self):
        pass

    _replace(Freshness, "reached", at_once)


def guess_not_stored():
    """A COMMIT with no answer is taken to have failed."""

    def give_up(self, nonce, cause):
        raise cause

    _replace(Transaction, "_settle", give_up)


def repeat_blindly():
    """A COMMIT with no answer is taken to have failed, and the request is run again."""

    async def answer_again(self, *arguments):
        try:
            return await answer(self, *arguments)
        except UnavailableError:
            return await answer(self, *arguments)

    guess_not_stored()
    answer = _replace(Route, "_answer", answer_again)


def _replace(owner, name, new):
    """Fails if the name is gone, so that nothing is patched in vain."""
    old = getattr(owner, name)
    setattr(owner, name, new)
    return old


if __name__ == "__main__":
    globals()[sys.argv.pop(1)]()
    main()
