"""A user's own SPARQL query: read-only, and never sent on to another host."""

import re
from dataclasses import dataclass
from typing import Any

import orjson
from pyoxigraph import QueryResultsFormat, QueryTriples, RdfFormat, Store, serialize

from kg.errors import UsageError
from kg.model.vocabulary import PREFIXES

MAX_QUERY_NESTING = 2000
"""Oxigraph's parser recurses, and takes the process with it when it runs out of stack."""

_TOKEN = re.compile(
    r"""  '''(?:\\.|[^\\])*?''' | \"\"\"(?:\\.|[^\\])*?\"\"\"
        | '(?:\\.|[^'\\\n])*' | "(?:\\.|[^"\\\n])*"
        | <[^<>"{}|^`\x00-\x20]*> | \#[^\n]* | [?$@]\w+ | [\w-]*:(?:[\w:%-]|\\.|\.(?=\w))*
        | (?P<word>[A-Za-z]+) | (?P<opens>[{(\[]) | (?P<closes>[})\]])""",
    re.VERBOSE | re.DOTALL,
)
_UPDATES = {"INSERT", "DELETE", "LOAD", "CLEAR", "DROP", "CREATE", "COPY", "MOVE", "ADD"}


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
    _screen(text)
    try:
        answer = store.query(text, prefixes=PREFIXES)
        if isinstance(answer, QueryTriples):
            turtle = serialize(answer, format=RdfFormat.TURTLE, prefixes=PREFIXES)
            return QueryResult(None, (turtle or b"").decode())
        return QueryResult(
            orjson.loads(answer.serialize(format=QueryResultsFormat.JSON) or b""), None
        )
    except SyntaxError as error:
        raise UsageError(f"The query is not valid SPARQL: {str(error)[:300]}") from error
    except (RuntimeError, UnicodeEncodeError) as error:
        raise UsageError(f"The query cannot be run: {error}") from error


def _screen(text: str) -> None:
    depth = 0
    for token in _TOKEN.finditer(text):
        word = (token["word"] or "").upper()
        if "SERVICE" in word:
            raise UsageError("SERVICE is refused, because a query may not reach other hosts.")
        if word in _UPDATES:
            raise UsageError(f"{word} is refused. SPARQL only reads; write with ingest or edit.")
        depth += bool(token["opens"]) - bool(token["closes"])
        if depth > MAX_QUERY_NESTING:
            raise UsageError(f"The query is nested more than {MAX_QUERY_NESTING} levels deep.")
