"""Rewrites a query so that it also finds what the ontology entails.

Oxigraph shows no syntax tree. So this reads the tokens, tracks just enough of the grammar to know
where a property stands, and puts the property's path there. Oxigraph judges the syntax afterwards.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from itertools import count, pairwise
from typing import NamedTuple
from urllib.parse import urljoin

from kg.errors import LimitError
from kg.graph.scans import FilteredScan
from kg.graph.variable_properties import BLANK, CLOSING, OPENING, Unions, inferring, is_variable
from kg.model.entailment import Entailment
from kg.model.terms import TYPE, Term

_MOST_CHARACTERS = 10_000_000
_LOCAL = r"(?:[\w:%·-]|\\.)"
_TOKEN = re.compile(
    rf"""(?P<blank>(?:\s|\#[^\n\r]*)+)
    |(?P<name><[^<>"{{}}|^`\s]*+>|(?:\w[\w.·-]{{0,200}}+)?:(?:{_LOCAL}|\.++(?={_LOCAL}))*+)
    |(?P<value>[?$][\w·]+|@[\w-]+|\d+\.\d*[eE][+-]?\d+|\d*\.?\d+(?:[eE][+-]?\d+)?
        |(?P<long>'{{3}}|"{{3}})(?:\\.|.)*?(?:(?P=long)|\Z)
        |(?P<short>['"])(?:\\.|.)*?(?:(?P=short)|\Z)|(?:true|false)\b)
    |(?P<word>\w+)
    |(?P<mark><<|>>|\{{\||\|\}}|.)""",
    re.VERBOSE | re.DOTALL,
)
_OPERATOR = re.compile("(?P<mark><)")
_SUBJECT = re.compile(r"[?$<\[(]|[\w.·-]*:")
_DUMP = re.compile(r"[^{]*+((?<=CONSTRUCT)\{[^{}]*+\}[^{]*+)?\{\?\?\?\.?\}[^{]*")
"""The outline of a query whose whole pattern is `{ ?s ?p ?o }`."""


class RewrittenQuery(NamedTuple):
    text: str
    names: frozenset[Term]
    """The IRIs that the query names."""
    is_open: bool
    """Whether it asks for properties that it does not name."""
    describing: str | None
    """For DESCRIBE: the pattern of what is entailed about `?s`, as `?p` and `?o`."""
    scan: FilteredScan | None
    """Set if its whole pattern is `{ ?s ?p ?o }` with filters."""


class _At(Enum):
    """What the next token is part of."""

    CLAUSES = auto()
    """A query, outside its patterns."""
    SUBJECT = auto()
    VERB = auto()
    NEGATED = auto()
    """A property after `!`, which stands for stored triples."""
    PATH = auto()
    """After a property: either more of the path, or the object."""
    OBJECT = auto()
    CALL = auto()
    """After FILTER or BIND, before its bracket."""
    EXPRESSION = auto()
    VALUES = auto()
    DATA = auto()
    """Holds no pattern: a template, the rows of VALUES, or a quoted triple."""


_IN_TRIPLES = (_At.SUBJECT, _At.VERB, _At.NEGATED, _At.PATH, _At.OBJECT)


@dataclass(slots=True)
class _Group:
    """What stands between two braces."""

    is_in_exists: bool = False
    listed: set[str] = field(default_factory=set)
    """The variables of its own VALUES."""


@dataclass(slots=True)
class _Triples:
    """One subject in a pattern, with its properties and their values."""

    group: _Group
    places: list[int] = field(default_factory=list)
    """Where its tokens are in the output."""
    variables: set[str] = field(default_factory=set)
    """Those that stand for a property."""
    depth: int = 0
    """How many of its brackets are open."""


def rewrite(
    query: str,
    prefixes: Mapping[str, str],
    entailment: Entailment,
    every: Mapping[Term, str] | None = None,
    narrowed: str | None = None,
) -> RewrittenQuery:
    """`every` has the paths for a variable property. By default they are of the named ones.

    `narrowed` is the pattern to put in place of the triple of the query's `scan`.
    """
    rewriter = _Rewriter(query, prefixes, entailment)
    rewriter.read()
    is_dump = _DUMP.fullmatch("".join(rewriter.outline))
    scan = None if is_dump else rewriter.scan()
    try:
        is_open = not is_dump and rewriter.spell_out(every, narrowed)
    except RecursionError:
        raise LimitError("The query is nested too deeply. Flatten it.") from None
    describing = inferring("?s", "?p", "?o", every) if rewriter.describes and every else None
    text, names = "".join(rewriter.output), frozenset(rewriter.names)
    return RewrittenQuery(text, names, is_open or rewriter.describes, describing, scan)


class _Rewriter:
    def __init__(self, query: str, prefixes: Mapping[str, str], entailment: Entailment) -> None:
        self._query, self._prefixes, self._entailment = query, dict(prefixes), entailment
        self._is_inferred = cache(entailment.is_inferred)
        self._base, self._size = "", 0
        self._stack = [_At.CLAUSES]
        self._before = ["", ""]
        """The last two tokens."""
        self._template: tuple[int, int] | None = None
        """In `CONSTRUCT WHERE`: the place of WHERE in the output, and of its brace in the query."""
        self._subjects: list[_Triples] = []
        self._open: _Triples | None = None
        self._groups = [_Group()]
        self.output: list[str] = []
        self.names: set[Term] = set()
        self.outline: list[str] = []
        """The tokens, with `?` for each variable."""
        self.describes = False

    def read(self) -> None:
        output, position, after_operand, where = self.output, 0, False, 0
        while position < len(self._query):
            # In `?a<?b&&?c>1`, what looks like an IRI is two comparisons.
            compares = after_operand and self._stack[-1] is _At.EXPRESSION
            token = compares and _OPERATOR.match(self._query, position)
            token = token or _TOKEN.match(self._query, position)
            assert token
            text, position = token[0], token.end()
            if token.lastgroup != "blank":
                where = len(output) if text.upper() == "WHERE" else where
                if text == "{" and [*map(str.upper, self._before)] == ["CONSTRUCT", "WHERE"]:
                    self._template = (where, token.start())
                self._note(token)
                text = self._take(token) or text
                if self._template and len(self._stack) == 1:
                    # The short form takes no path, so its template is written out.
                    (place, start), self._template = self._template, None
                    output[place] = f"{self._query[start:position]} WHERE"
                self._before = [self._before[1], token[0]]
                after_operand = token.lastgroup in ("name", "value") or token[0] in CLOSING
            output.append(self._counted(text))

    def scan(self) -> FilteredScan | None:
        groups = sum(a != "CONSTRUCT" and b == "{" for a, b in pairwise(self.outline))
        if groups != 1 or len(self._subjects) != 1:
            return None
        return FilteredScan.of(self.output, [self.output[n] for n in self._subjects[0].places])

    def spell_out(self, every: Mapping[Term, str] | None, narrowed: str | None) -> bool:
        """Replaces the triples of each subject that has a variable property.

        Returns whether any of those can stand for a property that the query does not name.
        """
        output, numbers, is_open = self.output, count(), False
        named = {name: path for name, path in self._entailment.paths.items() if name in self.names}
        can_list = "UNDEF" not in self.outline
        chosen = []
        for triples in (each for each in self._subjects if each.variables):
            is_listed = can_list and triples.variables <= triples.group.listed
            is_open |= not is_listed
            if paths := named if every is None or is_listed else every:
                chosen.append((triples, paths))
        for place in (place for each in self._subjects if chosen for place in each.places):
            if output[place].startswith("_:"):
                output[place] = f"{BLANK}x{output[place][2:].encode().hex()}"
        for triples, paths in chosen:
            tokens = [output[place] for place in triples.places]
            # Nothing is entailed of a literal or a quoted triple, and RDF 1.2 stays as it is.
            if _SUBJECT.match(tokens[0]) and {"<<", "{|", "~"}.isdisjoint(tokens):
                for place in triples.places:
                    output[place] = ""
                unions = Unions(paths, triples.group.is_in_exists, numbers, self._counted)
                output[triples.places[0]] = narrowed or unions.of(tokens)
        return is_open

    def _counted(self, text: str) -> str:
        self._size += len(text)
        if self._size > _MOST_CHARACTERS:
            raise LimitError("The query names too many broad properties. Split it.")
        return text

    def _note(self, token: re.Match[str]) -> None:
        """Notes what the token names, and whose triples it is part of."""
        text, at = token[0], self._stack[-1]
        if token.lastgroup == "name":
            self.names.add(self._iri(text))
        is_keyword = token.lastgroup == "word" and text != "a"
        self.describes |= is_keyword and text.upper() == "DESCRIBE"
        self.outline.append("?" if is_variable(text) else text.upper())
        if text == "{":
            is_exists = self._before[1].upper() == "EXISTS"
            self._groups.append(_Group(is_exists or self._groups[-1].is_in_exists))
        elif text == "}":
            del self._groups[max(1, len(self._groups) - 1) :]
        elif is_variable(text) and _At.VALUES in self._stack[-2:]:
            self._groups[-1].listed.add(text[1:])
        in_triples = at in _IN_TRIPLES and not is_keyword and text not in (".", "{", "}")
        if not (in_triples or (self._open and self._open.depth)):
            self._open = None
            return
        if self._open is None:
            self._open = _Triples(self._groups[-1])
            self._subjects.append(self._open)
        self._open.places.append(len(self.output))
        self._open.depth += (text in OPENING) - (text in CLOSING)
        if at is _At.VERB and is_variable(text):
            self._open.variables.add(text[1:])

    def _take(self, token: re.Match[str]) -> str | None:
        """Follows the grammar by one token, and returns what is to replace the token."""
        text, stack = token[0], self._stack
        if text in CLOSING:
            del stack[max(1, len(stack) - 1) :]
        elif stack[-1] is _At.DATA:
            stack += [_At.DATA] * (text in OPENING)
        elif stack[-1] is _At.VALUES:
            stack[-1:] = {"{": [_At.DATA], "(": [_At.VALUES, _At.DATA]}.get(text, [_At.VALUES])
        elif stack[-1] is _At.CALL:
            stack[-1] = {"{": _At.SUBJECT, "(": _At.EXPRESSION}.get(text, _At.CALL)
        elif stack[-1] in (_At.CLAUSES, _At.EXPRESSION):
            self._outside_patterns(text)
        elif token.lastgroup == "word" and text != "a":
            self._keyword(text.upper())
        else:
            return self._in_pattern(token)
        return None

    def _outside_patterns(self, text: str) -> None:
        earlier, last = self._before
        if text == "{":
            self._stack.append(_At.DATA if last.upper() == "CONSTRUCT" else _At.SUBJECT)
        elif text in OPENING:
            self._stack.append(_At.EXPRESSION)
        elif text.upper() == "VALUES":
            self._stack.append(_At.VALUES)
        elif earlier.upper() == "PREFIX":
            self._prefixes[last[:-1]] = self._iri(text)[1:-1]
        elif last.upper() == "BASE":
            self._base = self._iri(text)[1:-1]

    def _keyword(self, word: str) -> None:
        self._stack[-1] = _At.CLAUSES if word.startswith("SELECT") else _At.SUBJECT
        if word.startswith(("FILTER", "BIND")):
            self._stack.append(_At.CALL)
        elif word == "VALUES":
            self._stack.append(_At.VALUES)

    def _in_pattern(self, token: re.Match[str]) -> str | None:
        text, stack, at = token[0], self._stack, self._stack[-1]
        if text in (".", "{"):
            stack[-1:] = [_At.SUBJECT] * (1 + (text == "{"))
        elif text == ";" or (at is _At.PATH and text in ("/", "|")):
            stack[-1] = _At.VERB
        elif at in (_At.VERB, _At.NEGATED):
            return self._verb(token)
        elif not (at is _At.PATH and text in ("*", "+", "?")):
            stack[-1] = _At.VERB if at is _At.SUBJECT else _At.OBJECT
            if text in OPENING:
                stack.append({"[": _At.VERB, "(": _At.OBJECT}.get(text, _At.DATA))
        return None

    def _verb(self, token: re.Match[str]) -> str | None:
        text, is_negated = token[0], self._stack[-1] is _At.NEGATED
        if text == "^":
            return None
        self._stack[-1] = _At.NEGATED if text == "!" else _At.PATH
        if text == "(":
            self._stack.append(_At.DATA if is_negated else _At.VERB)
        if is_negated or token.lastgroup not in ("name", "word"):
            return None
        name = TYPE if text == "a" else self._iri(text)
        if name == TYPE:
            return self._type_path(token)
        return self._entailment.path(name) if self._entailment.is_entailed(name) else None

    def _type_path(self, verb: re.Match[str]) -> str | None:
        """The path for `a`. A class that its nodes are stored with needs none."""
        following = self._tokens_from(verb.end())
        value, after = next(following, None), next(following, None)
        if value and after and after[0] != "," and self._before[1] != "^":
            if value.lastgroup == "name" and not self._is_inferred(self._iri(value[0])):
                return None
            if value.lastgroup == "value":
                return self._entailment.open_type_path
        return self._entailment.path(TYPE)

    def _tokens_from(self, position: int) -> Iterator[re.Match[str]]:
        return (t for t in _TOKEN.finditer(self._query, position) if t.lastgroup != "blank")

    def _iri(self, name: str) -> Term:
        if not name.startswith("<"):
            prefix, _, local = name.replace("\\", "").partition(":")
            return f"<{self._prefixes.get(prefix, '')}{local}>"
        if self._base and ":" not in name:
            with suppress(ValueError):  # `urljoin` drops an empty fragment.
                return f"<{urljoin(self._base, name[1:-1])}{'#' * name.endswith('#>')}>"
        return name
