"""Entities as they were last answered, since rendering one costs more than reading it."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from kg.ledger.ledger import Ledger
from kg.model.entities import Entity
from kg.model.limits import MEBIBYTE
from kg.model.presentation import Lookup

_MOST_BYTES = 32 * MEBIBYTE
_MOST_NAMED = 20_000
_MOST_CHANGES = 500
"""Beyond this, forgetting everything is quicker than asking what has changed."""


class Renderings:
    """It is never stale: each use first looks at the horizon.

    A rendering depends on its entity, and on those that it names. These are few and rarely
    change, so when one does, all is forgotten.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._sequence = ledger.high_water_mark.sequence
        self._model = ledger.model
        self._named: dict[str, Entity | None] = {}
        self._rendered: OrderedDict[str, tuple[int, bytes]] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def of(self, entity: Entity, render: Callable[[Entity, Lookup], bytes]) -> bytes:
        with self._lock:
            return self._of(entity, render)

    def _of(self, entity: Entity, render: Callable[[Entity, Lookup], bytes]) -> bytes:
        self._forget_what_changed()
        version, content = self._take(entity.id)
        if version != entity.version:
            content = render(entity, self._lookup)
        self._rendered[entity.id] = (entity.version, content)
        self._size += len(content)
        while self._size > _MOST_BYTES:
            self._take(next(iter(self._rendered)))
        return content

    def _take(self, entity_id: str) -> tuple[int, bytes]:
        version, content = self._rendered.pop(entity_id, (0, b""))
        self._size -= len(content)
        return version, content

    def _lookup(self, entity_id: str) -> Entity | None:
        if entity_id not in self._named:
            self._named[entity_id] = self._ledger.entity(entity_id)
        return self._named[entity_id]

    def _forget_what_changed(self) -> None:
        seen, now = self._sequence, self._ledger.high_water_mark.sequence
        is_far_behind = now - seen > _MOST_CHANGES or self._model is not self._ledger.model
        changed = [] if now == seen or is_far_behind else self._ledger.changed_ids(seen, now)
        for entity_id in changed:
            self._take(entity_id)
        if is_far_behind or len(self._named) > _MOST_NAMED or self._named.keys() & changed:
            self._named.clear()
            self._rendered.clear()
            self._size = 0
        self._sequence, self._model = now, self._ledger.model
