"""A user's own SPARQL query: read-only, and never sent on to another host."""

import json
import re
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from pyoxigraph import QueryResultsFormat, QueryTriples, RdfFormat, Store, serialize

from kg.errors import UsageError
from kg.model.vocabulary import PREFIXES

MAX_QUERY_CHARACTERS = 100_000

_STACK_BYTES = 1 << 30
"""Oxigraph recurses as deep as a query nests, and takes the process with it if the stack ends.
This much holds the longest query. It is address space: only what is used takes memory."""

_SERVICE = re.compile("s(?=ervice)", re.IGNORECASE)
_KEYWORD = re.compile(r"(?<![?$:a-z])service\s*(silent|[<?$]|\w*:)", re.IGNORECASE)
"""Only chooses the message. A query whose misspelt copy does not parse is never run."""
_UPDATE = re.compile(r"\b(INSERT|DELETE|LOAD|CLEAR|DROP|CREATE|COPY|MOVE|ADD)\s", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class QueryResult:
    results: dict[str, Any] | None
    """For SELECT and ASK: the SPARQL 1.1 JSON results."""
    turtle: str | None
    """For CONSTRUCT and DESCRIBE: the triples."""

    @property
    def rows(self) -> list[dict[str, str]]:
        """A SELECT's solutions, with each value as text."""
        bindings = (self.results or {}).get("results", {}).get("bindings", [])
        return [{name: value["value"] for name, value in row.items()} for row in bindings]


def run(store: Store, text: str) -> QueryResult:
    if len(text) > MAX_QUERY_CHARACTERS:
        raise UsageError(f"The query is longer than {MAX_QUERY_CHARACTERS:,} characters. Split it.")
    outcome: Future[QueryResult] = Future()

    def work() -> None:
        try:
            outcome.set_result(_answer(store, text))
        except BaseException as error:
            outcome.set_exception(error)

    usual = threading.stack_size(_STACK_BYTES)
    try:
        threading.Thread(target=work, daemon=True).start()
    finally:
        threading.stack_size(usual)
    return outcome.result()


def _answer(store: Store, text: str) -> QueryResult:
    try:
        _refuse_service(text)
        answer = store.query(text, prefixes=PREFIXES)
        if isinstance(answer, QueryTriples):
            turtle = serialize(answer, format=RdfFormat.TURTLE, prefixes=PREFIXES)
            return QueryResult(None, (turtle or b"").decode())
        return QueryResult(
            json.loads(answer.serialize(format=QueryResultsFormat.JSON) or b""), None
        )
    except SyntaxError as error:
        if update := _UPDATE.search(text, 0, _offset(error, text) + len("INSERT ")):
            cure = "SPARQL only reads; write with ingest or edit."
            raise UsageError(f"{update[1].upper()} is refused. {cure}") from None
        raise UsageError(f"The query is not valid SPARQL: {str(error)[:300]}") from None
    except (RuntimeError, UnicodeEncodeError) as error:
        raise UsageError(f"The query cannot be run: {error}") from None


def _refuse_service(text: str) -> None:
    """Lets the parser tell the keyword from the word: only the keyword minds being misspelt."""
    if not _SERVICE.search(text):
        return
    try:
        Store().query(_SERVICE.sub("x", text), prefixes=PREFIXES)
    except SyntaxError as error:
        end = _offset(error, text)
        if _KEYWORD.search(text, max(0, end - 40), end + 40):
            message = "SERVICE is refused, because a query may not reach other hosts."
            raise UsageError(message) from None
        raise


def _offset(error: SyntaxError, text: str) -> int:
    """Where in the text the parser gave up."""
    place = re.search(r"at (\d+):(\d+)", str(error))
    line, column = map(int, place.groups()) if place else (1, 1)
    return sum(len(each) + 1 for each in text.split("\n")[: line - 1]) + column - 1
