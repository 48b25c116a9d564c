"""A push's operations. The pushing process delivers, so no operation holds the target's token.

`RetireListed` and `GetIdentity` also run on a target that is a Catagraph.
"""

from contextlib import suppress
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated

from kg.errors import NotFoundError
from kg.ledger.ledger import Ledger
from kg.ledger.pushes import PushState
from kg.model import identity
from kg.model.finder import find_entity
from kg.model.pushes import (
    CatalogIdentity,
    Items,
    Note,
    PushBacklog,
    PushCursor,
    Step,
    Target,
    Tool,
)
from kg.model.statements import check_source
from kg.operations.base import Admin, Read, Session, Write, operation
from kg.operations.fields import Doc
from kg.operations.view import View

if TYPE_CHECKING:
    from kg.formats.push.planning import Planner
    from kg.write.batch import Batches, WriteContext

_Url = Annotated[str, Doc("The target's address.")]
_To = Annotated[Tool, Doc("The target's kind.")]
_PLANNERS = {
    "datahub": "DataHubPlanner",
    "openmetadata": "OpenMetadataPlanner",
    "catagraph": "CatagraphPlanner",
}


def _state(ledger: Ledger, url: str, to: str) -> tuple[PushState, PushCursor]:
    pushed = PushState(ledger.database, Target.of(url, to))
    if (cursor := pushed.cursor()) is None:
        raise NotFoundError(f"Nothing has been pushed to {pushed.target}. Check the URL and --to.")
    return pushed, cursor


def _planner(ledger: Ledger, url: str, to: str) -> "Planner":
    pushed, cursor = _state(ledger, url, to)
    kind: type[Planner] = resolve_name(f"kg.formats.push.{to}:{_PLANNERS[to]}")
    return kind(ledger, pushed, cursor)


@operation("identity", http="GET /identity", role="reader")
class GetIdentity(Read[CatalogIdentity], frozen=True):
    """The catalog's id, and the source under which it pushes to another Catagraph."""

    def run(self, view: View) -> CatalogIdentity:
        return CatalogIdentity(view.ledger.id, f"catagraph:{view.id_at(0)}")


@operation("start_push", http="POST /pushes", role="admin", pool="export")
class StartPush(Admin[PushBacklog], frozen=True):
    """Lists the ids that a push has to look at."""

    url: _Url
    to: _To
    sources: Annotated[tuple[str, ...], Doc("A source that came from it.", name="source")] = ()
    peer: Annotated[str, Doc("The target's id. A new one starts from the beginning.")] = ""
    full: Annotated[bool, Doc("Send everything again.")] = False

    def run(self, session: Session) -> PushBacklog:
        ledger, sources = session.store.ledger, tuple(sorted(set(self.sources)))
        pushed = PushState(ledger.database, Target.of(self.url, self.to))
        known = pushed.cursor()
        if self.full or not known or (known.sources, known.peer) != (sources, self.peer):
            with ledger.transaction():
                is_anew = self.full or not known or known.peer != self.peer
                generation = (known.generation if known else 0) + is_anew
                pushed.set_cursor(PushCursor(sources, self.peer, generation=generation))
                if not known:
                    ledger.audit.note(session.actor, "push.added", None, str(pushed.target))
        with ledger.snapshot():
            return _planner(ledger, self.url, self.to).backlog()


@operation("push_items", http="POST /pushes/items", role="admin", pool="export", body=("ids",))
class GetPushItems(Read[Items], frozen=True):
    """What one step of a push has to send for these ids."""

    url: _Url
    to: _To
    step: Annotated[Step, Doc("The step.")]
    ids: Annotated[tuple[str, ...], Doc("The ids, in the order of the list.")]

    def run(self, view: View) -> Items:
        return _planner(view.ledger, self.url, self.to).items(self.step, self.ids)


@operation(
    "note_push",
    http="PUT /pushes",
    role="admin",
    body=("notes", "through", "pending"),
    result_key="cursor",
)
class NotePush(Admin[int], frozen=True):
    """Remembers what a target has taken, and at the end of a push moves its cursor."""

    url: _Url
    to: _To
    notes: Annotated[tuple[Note, ...], Doc("What it has taken.")] = ()
    through: Annotated[int | None, Doc("The new cursor.")] = None
    pending: Annotated[tuple[str, ...], Doc("With a cursor, the ids to try again.")] = ()

    def run(self, session: Session) -> int:
        ledger = session.store.ledger
        with ledger.transaction():
            pushed, cursor = _state(ledger, self.url, self.to)
            # An entity may have been erased while it was on its way.
            pushed.note(
                [
                    Note(each.id, pushed.without_name(each.sent))
                    if each.sent and not ledger.entity(each.id)
                    else each
                    for each in self.notes
                ]
            )
            if self.through is not None:
                cursor = cursor.replace(sequence=self.through, pending=self.pending)
                pushed.set_cursor(cursor)
        return cursor.sequence


@operation("forget_push", http="DELETE /pushes", role="admin", result_key="cursor")
class ForgetPush(Admin[int], frozen=True):
    """Forgets a target's cursor and what it has been told. The target is left as it is."""

    url: _Url
    to: _To

    def run(self, session: Session) -> int:
        ledger = session.store.ledger
        with ledger.transaction():
            pushed, cursor = _state(ledger, self.url, self.to)
            pushed.forget()
            ledger.audit.note(session.actor, "push.removed", None, str(pushed.target))
        return cursor.sequence


@operation(
    "retire", http="POST /retire", role="editor", body=("refs", "edges"), result_key="retired"
)
class RetireListed(Write[int], frozen=True, tag="RetireListed"):
    """Makes a source stop listing these entities and edges. What does not exist is skipped."""

    source: Annotated[str, Doc("The source.")]
    refs: Annotated[tuple[str, ...], Doc("The entities.")] = ()
    edges: Annotated[tuple[tuple[str, ...], ...], Doc("The edges, each as its two ends.")] = ()

    is_report = True

    def batches(self, context: "WriteContext") -> "Batches[int]":
        from kg.write import retirement
        from kg.write.batch import Batch

        check_source(self.source)
        draft, ids = context.draft(), []
        for refs in (*self.edges, *((each,) for each in self.refs)):
            with suppress(NotFoundError):
                found = [find_entity(draft, each, deleted=True).id for each in refs]
                ids += [identity.edge_id(*found)] if len(found) == 2 else found[:1]
        entities = filter(None, map(draft.entity, dict.fromkeys(ids)))
        listed = [each for each in entities if retirement.lists(draft, self.source, each)]
        retirement.unlist(draft, self.source, listed)
        yield Batch(draft)
        return len(listed)
