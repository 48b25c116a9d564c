"""Delivers records to another Catagraph, under a source that stands for this catalog."""

import io
from collections.abc import Iterator, Sequence
from functools import partial

import orjson

from kg.client import Client
from kg.errors import (
    DeniedError,
    NotFoundError,
    ProposedError,
    RefusedError,
    UnavailableError,
    UsageError,
)
from kg.findings import Finding
from kg.model import names
from kg.model.pushes import CatalogIdentity, Item, Target
from kg.model.structure import Document
from kg.operations.base import Operation, R
from kg.operations.editing import Delete, Rename
from kg.operations.entities import Get
from kg.operations.ingestion import Ingest
from kg.operations.pushes import GetIdentity, RetireListed
from kg.push.delivery import Outcome, TargetRefusedError, body_of, refusal_of
from kg.push.openmetadata import OpenMetadataDelivery
from kg.runtime.folder import ServerAddress


class CatagraphDelivery(OpenMetadataDelivery):
    """It uses OpenMetadata's routes only to list entities, in search of an erased one."""

    def __init__(self, target: Target, token: str | None, own: CatalogIdentity) -> None:
        super().__init__(target, token)
        self._own = own
        self._client = Client(ServerAddress(target.url, self.token or None), is_local=False)

    def close(self) -> None:
        self._client.close()
        super().close()

    def greet(self) -> None:
        try:
            found = self.call("GET", GetIdentity.spec.path)
            self.peer, self.sources = found["id"], (found["source"],)
        except (TargetRefusedError, TypeError, KeyError):
            raise self.wrong_address("http://catalog:8585, of this release or later") from None
        if self.peer == self._own.id:
            raise UsageError(f"{self.target.url} serves this catalog itself. Give another's URL.")

    def update(self, items: Sequence[Item]) -> Iterator[Outcome]:
        try:
            found = self._ingest(items)
            if taken := [item for item in items if any(f.path == "/id" for f in found[item.id])]:
                for record in (each for item in taken for each in body_of(item)["records"]):
                    record.pop("id", None)  # The target has this id under another name.
                found |= self._ingest(taken)
        except TargetRefusedError as error:
            if len(items) == 1:
                yield items[0], str(error)
                return
            yield from self.update(items[: len(items) // 2])
            yield from self.update(items[len(items) // 2 :])
            return
        for item in items:
            reasons = (f"{f.path}: {f.message}" if f.path else f.message for f in found[item.id])
            yield item, self.hidden(" ".join(reasons)) or None

    def _ingest(self, items: Sequence[Item]) -> dict[str, list[Finding]]:
        """The refusals, by the item's id."""
        lines = [(item.id, each) for item in items for each in body_of(item)["records"]]
        file = io.BytesIO(b"".join(orjson.dumps(record) + b"\n" for _, record in lines))
        report = self._run(Ingest([file], source=self._own.source))
        found: dict[str, list[Finding]] = {item.id: [] for item in items}
        for finding in report.refused if report else ():
            if not finding.line:
                raise TargetRefusedError(self.hidden(finding.message))
            found[lines[finding.line - 1][0]].append(finding)
        return found

    def remove(self, items: Sequence[Item]) -> Iterator[Outcome]:
        named = [each for each in items if "digest" not in body_of(each)]
        yield from self.each([each for each in items if each not in named], self._erase)
        if named and refusal_of(partial(self._retire, *named)):
            yield from self.each(named, self._retire)
        else:
            yield from ((item, None) for item in named)

    def _retire(self, *items: Item) -> None:
        bodies = [*map(body_of, items)]
        refs = tuple(_ref(each, each["name"]) for each in bodies if "name" in each)
        edges = (each["ends"] for each in bodies if "ends" in each)
        ends = tuple(tuple(_ref(end, end["name"]) for end in each) for each in edges)
        self._run(RetireListed(self._own.source, refs, ends))

    def _erase(self, item: Item) -> None:
        body = body_of(item)
        if not (found := self._find(item.id) if body["hard"] else None) and not (
            found := self.erased(body)
        ):
            return
        if not (body["hard"] and body["recursive"]):  # The target may keep a container.
            self._run(RetireListed(self._own.source, (found["id"],)))
        if body["hard"]:
            self._run(Delete(found["id"], hard=True, recursive=body["recursive"]))

    def has(self, place: Document, full_name: str) -> bool:
        found = self._find(_ref(place, full_name))
        return found is not None and found["name"] == names.split(full_name)[-1]

    def rename(self, place: Document, full_name: str, name: str) -> None:
        self._run(Rename(_ref(place, full_name), names.quote(name)))

    def _find(self, ref: str) -> Document | None:
        return self._run(Get(ref, deleted=True))

    def _run(self, operation: Operation[R]) -> R | None:
        """`None` if the entity is not there, or the write waits for approval there."""
        try:
            return self._client.run(operation)
        except NotFoundError:
            return None
        except ProposedError as error:
            self.warnings.append(Finding(self.hidden(str(error))))
            return None
        except DeniedError as error:
            raise self.denied(self.hidden(str(error))) from None
        except (RefusedError, UsageError) as error:
            raise TargetRefusedError(self.hidden(str(error))) from None
        except UnavailableError as error:
            raise self.unavailable(str(error)) from None


def _ref(place: Document, full_name: str) -> str:
    return f"{place['type']}:{full_name}"
