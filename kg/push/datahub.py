"""Delivers proposals to DataHub's metadata service, by the routes that its own sink uses."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from kg.model.pushes import Item, Target, digest_of
from kg.model.structure import Document
from kg.push.delivery import Delivery, Outcome, TargetRefusedError, body_of, refusal_of

_MOST_PROPOSALS = 200
_SEARCH_TYPES = {
    "dataFlow": "DATA_FLOW",
    "corpuser": "CORP_USER",
    "corpGroup": "CORP_GROUP",
    "glossaryNode": "GLOSSARY_NODE",
    "glossaryTerm": "GLOSSARY_TERM",
    "dataProduct": "DATA_PRODUCT",
}
_RELATED = "/openapi/relationships/v1/"
_SCROLL = """query urns($types: [EntityType!], $scrollId: String) {
  scrollAcrossEntities(input: {
    query: "*", types: $types, count: 1000, scrollId: $scrollId,
    searchFlags: {skipCache: true, includeSoftDeleted: true}
  }) { nextScrollId searchResults { entity { urn } } }
}"""


class DataHubDelivery(Delivery):
    def __init__(self, target: Target, token: str | None) -> None:
        super().__init__(target, token)
        self._listed: dict[str, dict[str, str]] = {}

    def headers(self) -> dict[str, str]:
        return {"x-restli-protocol-version": "2.0.0"}

    def greet(self) -> None:
        with suppress(TargetRefusedError):
            if isinstance(config := self.call("GET", "/config"), dict) and "noCode" in config:
                return
        raise self.wrong_address("http://datahub-gms:8080, or URL/datahub for a Catagraph")

    def update(self, items: Sequence[Item]) -> Iterator[Outcome]:
        """A request is refused whole, so the items of a refused one are sent again one by one."""
        for batch in _batches(items):
            if refusal := refusal_of(partial(self._propose, *batch)):
                yield from self.each(batch, self._propose) if batch[1:] else [(batch[0], refusal)]
            else:
                yield from ((item, None) for item in batch)

    def remove(self, items: Sequence[Item]) -> Iterator[Outcome]:
        yield from self.update([each for each in items if "proposals" in body_of(each)])
        yield from self.each([each for each in items if "digest" in body_of(each)], self._erase)
        named = [each for each in items if "urn" in body_of(each)]
        yield from self.each(named, lambda item: self._delete(body_of(item)["urn"]))

    def _delete(self, urn: str) -> None:
        self.call("POST", "/entities", {"urn": urn}, action="delete")

    def _propose(self, *items: Item) -> None:
        self._send([each for item in items for each in body_of(item)["proposals"]])

    def _send(self, proposals: list[Document]) -> None:
        wire = [
            each
            | {"changeType": "UPSERT"}
            | {"aspect": {"value": json.dumps(each["aspect"]), "contentType": "application/json"}}
            for each in proposals
        ]
        body = {"proposals": wire, "async": "false"}
        self.call("POST", "/aspects", body, action="ingestProposalBatch")

    def _erase(self, item: Item) -> None:
        """An erased entity's URN is no longer known here, so it is found by its digest."""
        body = body_of(item)
        kind = body["type"]
        if kind not in self._listed:
            self._listed[kind] = {digest_of(each): each for each in self._all(kind)}
        if (own := self._listed[kind].get(body["digest"])) is None:
            return
        jobs = [("dataJob", each) for each in (self._jobs(own) if kind == "dataFlow" else ())]
        for entity_type, urn in (*jobs, (kind, own)):
            if body["hard"]:
                self._delete(urn)
            else:
                about = {"entityType": entity_type, "entityUrn": urn, "aspectName": "status"}
                self._send([about | {"aspect": {"removed": True}}])

    def _jobs(self, flow: str) -> Iterator[str]:
        query: Document = {"urn": flow, "direction": "INCOMING", "relationshipTypes": "IsPartOf"}
        start = 0
        while page := (self.call("GET", _RELATED, start=start, **query) or {}).get("entities"):
            yield from (each["urn"] for each in page if each["urn"].startswith("urn:li:dataJob:"))
            start += len(page)

    def _all(self, kind: str) -> Iterator[str]:
        variables: Document = {"types": [_SEARCH_TYPES.get(kind, kind.upper())]}
        while True:
            answer = self.call("POST", "/api/graphql", {"query": _SCROLL, "variables": variables})
            if not (page := ((answer or {}).get("data") or {}).get("scrollAcrossEntities")):
                raise TargetRefusedError(self.hidden(f"the search for it failed: {answer}"))
            yield from (result["entity"]["urn"] for result in page["searchResults"])
            if not page.get("nextScrollId"):
                return
            variables["scrollId"] = page["nextScrollId"]


def _batches(items: Sequence[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    count = 0
    for item in items:
        if (count := count + len(body_of(item)["proposals"])) > _MOST_PROPOSALS and batch:
            yield batch
            batch, count = [], len(body_of(item)["proposals"])
        batch.append(item)
    if batch:
        yield batch
