"""The full names that erased entities have had, for what holds a name and no id."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from kg.ledger.database import Database
from kg.model import names
from kg.model.contracts import CONTRACT
from kg.model.entities import Entity
from kg.model.model import Model
from kg.model.proposals import SUBJECT
from kg.model.subjects import KEY, VALUE
from kg.model.types import LINEAGE

ERASED = "(erased)"


class ErasedNames:
    """Make it before the erasure. A name that an entity had left may since mean another."""

    def __init__(self, database: Database, model: Model, entities: Iterable[Entity]) -> None:
        self._types = model.types
        self._of_assets = {t.root.name for t in model.types.values() if "cg:Asset" in t.classes}
        self._services = {t.name for t in model.types.values() if "cg:Service" in t.classes}
        self._until: dict[tuple[str, str], float] = {}
        """By the type of the outermost container, and the full name."""
        for entity in (each for each in entities if not each.is_edge):
            for name, until in _names_of(database, entity).items():
                keys = [(entity.type.root.name, name)]
                if entity.type.name == "topic":
                    keys += [(SUBJECT, names.split(name)[-1] + suffix) for suffix in (KEY, VALUE)]
                self._until |= {key: max(until, self._until.get(key, 0)) for key in keys}

    def cover(self, kind: str, name: str, time: int) -> bool:
        """Whether it then meant one of them, something inside one, or an edge of such a thing."""
        if kind == SUBJECT:
            return self._held(SUBJECT, name, time)
        if kind == "service":
            return any(self._held(root, name, time) for root in self._services)
        if (found := self._types.get(kind)) is None:
            return False
        roots = self._of_assets if kind == LINEAGE or found.is_attached else [found.root.name]
        ends = name.split(" -> ") if kind == LINEAGE else [name]
        holders = (holder for end in ends for holder in (end, *_before(".", end)))
        return any(self._held(root, holder, time) for holder in holders for root in roots)

    def cover_breach(self, breach: str, time: int) -> bool:
        """Whether this, from an asset's flag, is of one of the contracts."""
        return any(self._held(CONTRACT, name, time) for name in _before(": ", breach))

    def are_in(self, text: str, time: int, *, only_dotted: bool = False) -> bool:
        """Whether a text of that time has one of the full names."""
        held = (name for (_, name), until in self._until.items() if time <= until and name in text)
        return any(re.search(_as_a_word(n), text) for n in held if "." in n or not only_dotted)

    def blanked(self, text: str, time: int) -> str:
        """Without their own names, which are the last parts of the full ones."""
        for (root, name), until in self._until.items():
            if root != SUBJECT and time <= until and (own := names.split(name)[-1]) in text:
                text = re.sub(rf"(?<!\w\.){_as_a_word(own)}", ERASED, text)
        return text

    def _held(self, root: str, name: str, time: int) -> bool:
        return time <= self._until.get((root, name), -1)


def _as_a_word(name: str) -> str:
    return rf"(?<![\w-]){re.escape(name)}(?![\w-])"


def _before(separator: str, text: str) -> Iterator[str]:
    return (text[: found.start()] for found in re.finditer(re.escape(separator), text))


def _names_of(database: Database, entity: Entity) -> dict[str, float]:
    """Each with the time when it was left. Aliases tell of those whose versions have expired."""
    above = names.split(entity.full_name)[:-1]
    sql = "SELECT name FROM aliases WHERE id = ? AND scope = ?"
    aliases = database.rows(sql, entity.id, entity.parent_id or "")
    until = {names.join([*above, name]): math.inf for (name,) in aliases}
    versions = database.rows(
        """SELECT full_name, updated_at, sequence FROM versions WHERE id = ?1 UNION ALL
        SELECT full_name, updated_at, sequence FROM entities WHERE id = ?1 ORDER BY sequence""",
        entity.id,
    )
    until |= {old[0]: new[1] for old, new in pairwise(versions)}
    return until | {entity.full_name: math.inf}
