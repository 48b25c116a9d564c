"""How a store is doing, for a server's probes and metrics."""

import errno
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from kg.errors import UnavailableError
from kg.ledger.subscribers import Outbox, Outboxes, Webhook, Webhooks
from kg.model.limits import MEBIBYTE
from kg.runtime.folder import LEDGER_FILE
from kg.runtime.store import Store


@dataclass(frozen=True, slots=True)
class Backlog:
    """How far the ledger has come, and each of those that follow it."""

    is_up: bool
    head: int
    projections: dict[str, int]
    webhooks: Sequence[Webhook] = ()
    topics: Sequence[Outbox] = ()


def backlog(store: Store) -> Backlog:
    """While a shared ledger is away, it has only what this node knew last."""
    ledger = store.ledger
    projections = {"graph": store.graph.sequence, "search": store.search.sequence}
    if not store.follower.trouble:
        with suppress(UnavailableError):
            webhooks, topics = Webhooks(ledger).all(), Outboxes(ledger.database).all()
            return Backlog(True, ledger.head, projections, webhooks, topics)
    return Backlog(False, ledger.high_water_mark.sequence, projections)


def key_troubles(store: Store) -> Sequence[str]:
    """What is wrong with the key of the secrets. An outage is for the follower to report."""
    with suppress(UnavailableError):
        return [*store.ledger.encryption.problems()]
    return []


def lack_of_room(folder: Path) -> str | None:
    """Why writes to the folder would fail for want of space, if they would."""
    try:
        if shutil.disk_usage(folder).free < MEBIBYTE:
            return "less than 1 MiB is free"
        with tempfile.TemporaryFile(dir=folder) as probe:  # A quota shows in no other way.
            probe.write(b"\0")
    except OSError as error:
        return error.strerror if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else None
    if sys.platform != "win32":
        import resource

        most = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        for file in folder.glob(f"{LEDGER_FILE}*") if most != resource.RLIM_INFINITY else ():
            with suppress(OSError):
                if file.stat().st_size >= most:
                    return "the ledger has reached the limit on a file's size"
    return None
