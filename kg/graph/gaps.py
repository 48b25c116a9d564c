"""Why an empty answer is no all-clear: what the catalog has not been told."""

from collections.abc import Iterator

from pyoxigraph import Store

from kg.graph.answers import Direction
from kg.graph.library import query
from kg.graph.walk import COLUMN_IMPACT, walk
from kg.ledger.view import View
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.words import counted

_MOST_NAMED = 3


def of_impact(store: Store, ledger: View, root: Subject) -> Iterator[str]:
    entity = root.entity
    if not any(_neighbours(store, entity, step) for step in ("upstream", "downstream", "inputs")):
        yield f"No lineage is recorded for the {entity}."
    if views := _neighbours(store, entity, "untraced_views"):
        yield (
            f"What {counted(len(views), 'view')} of its database may read is not recorded: "
            f"{_named(ledger, views)}."
        )
    for other in ledger.ending_like(entity.full_name):
        if _may_stand_for(other, entity) and _neighbours(store, other, "downstream"):
            yield (
                f"The placeholder {other.typed_name} has dependants. If it is this "
                f"{entity.type.name}, run: catagraph merge {other.typed_name} {entity.typed_name}"
            )


def of_lineage(store: Store, ledger: View, column: Subject, direction: Direction) -> Iterator[str]:
    """A column's lineage lists only columns."""
    entity = column.entity
    if direction != "down" and (feeds := _neighbours(store, entity, "unmapped_upstream")):
        yield f"No complete column mapping says what comes from {_named(ledger, feeds)}."
    if direction != "up":
        hops = walk(store, column.iri, COLUMN_IMPACT, 1, with_edges=False).hops
        if users := {far for _, far in hops}:
            yield f"It may be used by {_named(ledger, users)}. Ask for its impact."


def _neighbours(store: Store, entity: Entity, step: str) -> set[str]:
    return {row[1] for row in query(step).run(store, [entity.iri])} - {entity.iri}


def _may_stand_for(other: Entity, entity: Entity) -> bool:
    """A placeholder of the same name, as a tool makes when it calls the service otherwise."""
    own, theirs = (names.split(each.full_name.casefold())[-1] for each in (entity, other))
    is_alike = other.type is entity.type and other.id != entity.id and own == theirs
    return is_alike and not other.deleted and bool(other.document.get("placeholder"))


def _named(ledger: View, iris: set[str]) -> str:
    found = sorted(row[2] for row in ledger.labels([*set(map(identity.id_of, iris))]))
    more = len(found) - _MOST_NAMED
    return ", ".join(found[:_MOST_NAMED]) + (f" and {more:,} more" if more > 0 else "")
