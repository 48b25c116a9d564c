"""Opens a store and makes it ready for use, for the Python API and for a server alike."""

from pathlib import Path

from kg.errors import UnavailableError, Warn, warn
from kg.model.actors import local_admin
from kg.model.statements import SYSTEM
from kg.operations.base import Session
from kg.operations.ingestion import AddBuiltInTags
from kg.operations.retention import Retention
from kg.progress import Progress
from kg.runtime.purging import encrypt_stored
from kg.runtime.store import Store


def open_store(
    folder: Path | None,
    progress: Progress,
    warn: Warn = warn,
    *,
    url: str | None = None,
    is_brief: bool = False,
) -> Store:
    """A new store is given the built-in tags. In any other, what has expired is deleted."""
    store = Store(folder, progress, url=url, is_brief=is_brief)
    try:
        try:
            encrypt_stored(store.ledger)
        except UnavailableError as error:  # A full disk should not stop a read.
            warn(f"Secrets may still be stored in plain text. {error}")
        if store.ledger.head == 0:
            Session(store, local_admin(name=SYSTEM), warn).run(AddBuiltInTags())
        try:
            sum(Retention(store, warn).expire_entities())
        except UnavailableError as error:  # A full disk should not stop a read.
            warn(f"Entities that have expired may still show. {error}")
    except BaseException:
        store.close()
        raise
    return store
