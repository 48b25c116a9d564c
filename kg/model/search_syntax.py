"""The search syntax, and how text is split into words. Any text is a valid query."""

import re
import unicodedata
from dataclasses import dataclass

from kg.errors import UsageError

TEXT_FIELDS = ("name", "column", "description")
FILTERS = ("type", "service", "owner", "tag", "domain", "in", "has", "kind", "schema", "project")
MOST_HITS = 1000
LONGEST_WORD = 200

UNSPACED = "\u0e00-\u0e7f\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
"""Scripts that put no spaces between words. Each character counts as a word."""
_WORD = re.compile(f"[{UNSPACED}]|[^\\W_{UNSPACED}]+")
_CAMEL_CASE_BOUNDARY = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_QUERY = 1000
_DEEPEST = 20
_TOKEN = re.compile(
    rf"""(?P<close>\)) | (?P<minus>-)? (?:(?P<field>{"|".join(TEXT_FIELDS + FILTERS)}):\s*)?
    (?:(?P<open>\() | "(?P<phrase>(?:[^"]|"")*)"(?!\.) | (?P<bare>(?:"[^"]*"|[^\s()])+))""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class SearchTerm:
    text: str
    field: str | None = None
    is_phrase: bool = False


@dataclass(frozen=True, slots=True)
class Not:
    inner: "Expression"


@dataclass(frozen=True, slots=True)
class All:
    parts: tuple["Expression", ...]


@dataclass(frozen=True, slots=True)
class Either:
    parts: tuple["Expression", ...]


Expression = SearchTerm | Not | All | Either


def tokenize(text: str) -> list[str]:
    """`customerIds` and `CUSTOMER_IDS` both give `customer` and `ids`."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))
    return [
        word[:LONGEST_WORD]
        for word in _WORD.findall(_CAMEL_CASE_BOUNDARY.sub(" ", text).casefold())
    ]


def filter_for(field: str, value: str) -> str:
    """A filter such as `owner:ann`, quoted so that `parse` reads any value back."""
    quoted = '"{}"'.format(value.replace('"', '""'))
    return f"{field}:{value if re.fullmatch(r'[A-Za-z0-9_.-]+', value) else quoted}"


def parse(text: str) -> Expression:
    """Parses a query. Adjacent terms must all match, and bind more tightly than OR."""
    if len(text) > _LONGEST_QUERY:
        raise UsageError(f"The search is longer than {_LONGEST_QUERY:,} characters. Shorten it.")
    return _group(list(_TOKEN.finditer(text))[::-1], 0, None)


def _group(tokens: list[re.Match[str]], depth: int, outer_field: str | None) -> Expression:
    if depth > _DEEPEST:
        raise UsageError(f"The search nests more than {_DEEPEST} brackets. Flatten it.")
    choices: list[list[Expression]] = [[]]
    negated = False
    while tokens and not ((token := tokens.pop())["close"] and depth):
        if token[0] == "OR":
            choices.append([])
        elif token[0] == "NOT":
            negated = not negated
        elif token[0] != "AND" and not token["close"]:
            field = token["field"].lower() if token["field"] else outer_field
            node = _group(tokens, depth + 1, field) if token["open"] else _term(token, field)
            choices[-1].append(Not(node) if negated != bool(token["minus"]) else node)
            negated = False
    found = [All(tuple(parts)) for parts in choices if parts]
    return found[0] if len(found) == 1 else Either(tuple(found))


def _term(token: re.Match[str], field: str | None) -> SearchTerm:
    if token["bare"]:
        return SearchTerm(token["bare"], field)
    return SearchTerm(token["phrase"].replace('""', '"'), field, is_phrase=True)
