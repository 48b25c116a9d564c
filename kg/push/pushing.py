"""A push: removals, then renames, then all else that has changed since the target's cursor.

What the target takes is noted batch by batch, so a push that fails is resumed and not repeated.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing

from kg.findings import Finding
from kg.model import names
from kg.model.pushes import Item, Items, Note, PushBacklog, PushReport, SentState, Step, Target
from kg.operations.base import Runner
from kg.operations.entities import ListSources
from kg.operations.pushes import GetIdentity, GetPushItems, NotePush, StartPush
from kg.push.catagraph import CatagraphDelivery
from kg.push.datahub import DataHubDelivery
from kg.push.delivery import Delivery, TargetRefusedError, body_of, is_not_empty
from kg.push.openmetadata import OpenMetadataDelivery

BATCH = 200


def push(
    run: Runner, target: Target, token: str | None, sources: Sequence[str], *, full: bool = False
) -> PushReport:
    with closing(_delivery(run, target, token)) as delivery:
        delivery.greet()
        if sources:
            known = [each.name for each in run(ListSources())]
            delivery.warnings += [
                Finding(f'no source is named "{each}" yet.{names.did_you_mean(each, known)}')
                for each in sources
                if each not in known
            ]
            # Another Catagraph always pushes under its own source, whatever else came from it.
            delivery.sources = (*sources, *(delivery.sources if delivery.peer else ()))
        return _Push(run, delivery).run(full=full)


def _delivery(run: Runner, target: Target, token: str | None) -> Delivery:
    if target.to == "catagraph":
        return CatagraphDelivery(target, token, run(GetIdentity()))
    return (DataHubDelivery if target.to == "datahub" else OpenMetadataDelivery)(target, token)


class _Push:
    def __init__(self, run: Runner, delivery: Delivery) -> None:
        self._run, self._delivery = run, delivery
        self._target = delivery.target.url, delivery.target.to
        self._done: dict[Step, set[str]] = {"remove": set(), "rename": set(), "update": set()}
        self._refused: dict[str, Finding] = {}
        self._incomplete: set[str] = set()

    def run(self, *, full: bool) -> PushReport:
        backlog = self._start(full=full)
        self._send("remove", backlog.removed)
        if not self._rename_all([each for each in backlog.renamed if each not in self._refused]):
            backlog = self._start()
            self._send("remove", backlog.removed)
        changed = [each for each in backlog.changed if each not in self._refused]
        from_target, left_out = self._send("update", changed)
        # These may have lacked only something that came after them.
        self._send("update", [e for e in changed if e in self._refused or e in self._incomplete])
        pending = tuple(sorted({*self._refused, *self._incomplete}))
        self._run(NotePush(*self._target, (), backlog.through, pending))
        removed, renamed, updated = self._done.values()
        moved = removed & updated
        return PushReport(
            len(updated - renamed - moved),
            len(renamed | moved),
            len(removed - moved),
            from_target,
            dict(sorted(left_out.items())),
            [*self._refused.values()],
            self._delivery.warnings,
            backlog.through,
        )

    def _start(self, *, full: bool = False) -> PushBacklog:
        delivery = self._delivery
        return self._run(StartPush(*self._target, delivery.sources, delivery.peer, full))

    def _items(self, step: Step, ids: Sequence[str], size: int) -> Iterator[Items]:
        for start in range(0, len(ids), size):
            yield self._run(GetPushItems(*self._target, step, tuple(ids[start : start + size])))

    def _note(self, *notes: Note) -> None:
        if notes:
            self._run(NotePush(*self._target, notes))

    def _send(self, step: Step, ids: Sequence[str]) -> tuple[int, Counter[str]]:
        """Returns how many came from the target, and how many of each type were left out."""
        from_target, left_out = 0, Counter[str]()
        deliver = self._delivery.remove if step == "remove" else self._delivery.update
        for each in ids:
            self._refused.pop(each, None)
            self._incomplete.discard(each)
        for batch in self._items(step, ids, BATCH):
            from_target, left_out = (
                from_target + batch.from_target,
                left_out + Counter(batch.left_out),
            )
            self._incomplete.update(each.id for each in batch.items if each.is_incomplete)
            taken = [each for each in batch.items if each.body is None]
            wanted = [each for each in batch.items if each.body is not None]
            try:
                for item, refusal in deliver(wanted) if wanted else ():
                    if refusal and step == "remove" and is_not_empty(refusal):
                        taken.append(item)
                        stays = "it stays at the target, where it holds more."
                        self._delivery.warnings.append(Finding(stays, "", item.label, item.type))
                    elif refusal:
                        self._refused[item.id] = Finding(f"{refusal}.", "", item.label, item.type)
                    else:
                        taken.append(item)
                        self._done[step].add(item.id)
            finally:
                self._note(*(Note(each.id, each.sent) for each in taken))
        return from_target, left_out

    def _rename_all(self, ids: Sequence[str]) -> bool:
        """Returns `False` if some could not be renamed, and so have to be deleted and made again.

        A name may be taken by an entity whose own rename comes later. If several wait for each
        other, they are first given other names.
        """
        waiting, is_whole = [*ids], True
        for attempt in ("wait", "park", "last"):
            ids, waiting = waiting, []
            for item in (each for batch in self._items("rename", ids, 1) for each in batch.items):
                assert item.sent is not None
                try:
                    if not item.sent.is_own:
                        raise TargetRefusedError("it may be the target's own")
                    if self._rename(item, item.sent):
                        continue
                    if attempt == "last":
                        raise TargetRefusedError("the name is taken")
                    waiting.append(item.id)
                    if attempt == "park" and len(ids) > 1:
                        self._park(item, item.sent)
                except TargetRefusedError:
                    is_whole = False
                    stays = item.sent.replace(name=body_of(item)["part"], must_move=True)
                    self._note(Note(item.id, stays))
        return is_whole

    def _rename(self, item: Item, sent: SentState) -> bool:
        """Returns `False` if the new name is taken. The rename may have been made already."""
        body = body_of(item)
        if self._delivery.has(body, body["name"]):
            if self._delivery.has(body, body["to"]):
                return False
            self._delivery.rename(body, body["name"], names.split(body["to"])[-1])
            self._done["rename"].add(item.id)
        self._note(Note(item.id, sent))
        return True

    def _park(self, item: Item, sent: SentState) -> None:
        body = body_of(item)
        self._delivery.rename(body, body["name"], item.id)
        name = names.join([*names.split(body["part"])[:-1], item.id])
        self._note(Note(item.id, sent.replace(name=name)))
