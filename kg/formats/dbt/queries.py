"""Each model's SQL: the compiled query, and the words of its hooks and uncompiled branches."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from kg.formats.dbt import nodes, targets
from kg.formats.dbt.nodes import MALFORMED, TablePath, folded, setting, words
from kg.formats.dbt.stored import StoredNode
from kg.model.structure import Document

_CALL = re.compile(r"""\b(\w++)(?:\s*\(|['"])""")
"""A macro's name, in a call or given to `adapter.dispatch`."""

_HOOKS = ("pre-hook", "post-hook", "pre_hook", "post_hook")
# With `\b` in front of the word, a search would take several times as long.
_INCREMENTAL = re.compile(r"is_incremental(?<!\wis_incremental)\s*\(")
_QUERYING = re.compile(r"(?:run_query(?<!\wrun_query)|statement(?<!\wstatement))\s*\(")
_VARIABLE = re.compile(r"\b(?:env_)?var\s*\(")
_REFERENCE = re.compile(r"\b(?:ref|source)\s*\([^)]*\)")
_TAG = re.compile(r"(\{#.*?#\}|\{\{\s*config\s*\(.*?\)\s*\}\}|\{\{.*?\}\}|\{%.*?%\})", re.DOTALL)
_SILENT_TAG = re.compile(r"\{#|\{\{\s*config\b")
_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_LEFT_OUT = re.compile(r"\b(?:except|exclude)\s*=\s*\[[^\]]*\]")
"""The columns that a macro such as `dbt_utils.star` is to pass over."""
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)


class Queries:
    """Chooses each model's SQL: the manifest's, or else the stored one. Keys are unique ids."""

    def __init__(self, given: Mapping[str, Document], macros: Document, adapter: str) -> None:
        self._nodes = given
        self._macros: dict[str, list[str]] = defaultdict(list)
        for macro in macros.values():
            # An upgrade of dbt changes no model.
            if macro["package_name"] not in ("dbt", f"dbt_{adapter}"):
                self._macros[_dispatched(macro["name"])].append(str(macro["macro_sql"]))
        self._calls = cache(lambda name: self._called(" ".join(self._macros[name])))
        self.earlier: dict[str, StoredNode] = {}
        self.leftovers: Collection[str] = ()
        """The nodes whose SQL in the manifest is from some earlier run."""
        self.failed: Collection[str] = ()
        """The models that could not be built, so that their tables are as they were."""
        self.sql: dict[str, Any] = {}
        self.checksums: dict[str, str | None] = {}
        """The checksum of the code that each model's SQL was compiled from."""
        self.outdated: set[str] = set()
        """The models whose code has changed since, or cannot be shown not to have."""

    def recall(self, stored: Mapping[str, StoredNode]) -> None:
        """A new node with the checksum of one that has gone is that one under a new name."""
        self.earlier = {key: node for key, node in stored.items() if key in self._nodes}
        left = (node for key, node in stored.items() if key not in self._nodes)
        gone = {node.statement.stable_ids.get(""): node for node in left}
        for key in self._nodes.keys() - stored.keys():
            with suppress(*MALFORMED):
                if (checksum := nodes.file_checksum(self._nodes[key])) and checksum in gone:
                    self.earlier[key] = gone[checksum]

    def choose_sql(self, key: str, parents: list[str]) -> Any:
        """Chooses a model's SQL, and returns it. `parents` are the nodes of the tables it reads."""
        sql, checksum = nodes.compiled_sql(self._nodes[key]), self._checksum(key)
        before = self.earlier[key].model if key in self.earlier else {}
        # Without a checksum, the stored code can confirm only a model that uses no other code.
        former = before.get("checksum") or _digest(before.get("rawSql", ""))
        if key in self.leftovers and (
            (former != checksum and sql == before.get("sql"))
            or any(targets.names_elsewhere(sql, self._nodes[each]) for each in parents)
        ):
            sql = None
        if key in self.failed and "sql" in before:
            sql = None
        moves = {
            self.earlier[each].path: self._nodes[each]
            for each in (key, *parents)
            if each in self.earlier
            and folded(self.earlier[each].path) != folded(nodes.path(self._nodes[each]))
        }
        if sql or "sql" not in before:
            self.sql[key], self.checksums[key] = sql, checksum if sql else None
            return _undeferred(sql, moves, [self._nodes[each] for each in (key, *parents)])
        if former != checksum:
            self.outdated.add(key)
        self.checksums[key] = before.get("checksum") if former == checksum else former
        self.sql[key] = _relocated(before["sql"], moves)
        return self.sql[key]

    def hidden_words(self, key: str) -> set[str]:
        """After `choose_sql`: the words of the SQL that a model runs besides its compiled query."""
        code, macros = self._code(key)
        sql = str(self.sql.get(key) or "")
        return hidden_words(self._nodes[key], [*filter(None, code)], macros, sql)

    def is_from_data(self, key: str) -> bool:
        """Whether its template queries the warehouse, so that its SQL depends on the rows there."""
        return self._has_in_code(key, _QUERYING)

    def has_variables(self, key: str) -> bool:
        return self._has_in_code(key, _VARIABLE)

    def has_earlier_code(self, key: str) -> bool:
        """Whether its code, with that of its macros, is what the stored SQL was compiled from."""
        before = self.earlier[key].model if key in self.earlier else {}
        return "sql" in before and before.get("checksum", "") == self._checksum(key)

    def _has_in_code(self, key: str, pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(each) for code in self._code(key) for each in code)

    def _checksum(self, key: str) -> str | None:
        code, macros = self._code(key)
        return _digest(*code, *macros) if all(code) else None

    def _code(self, key: str) -> tuple[list[str], list[str]]:
        """The code of a model and its ephemeral models, and the code of the macros they use.

        Macros are found by name, because dbt lists other ones after a run than after a parse.
        """
        keys = [key]
        for each in keys:
            above = set(nodes.parents(self._nodes[each])) - set(keys)
            keys += sorted(p for p in above if nodes.is_ephemeral(self._nodes.get(p, {})))
        code = [nodes.raw_sql(self._nodes[each]) or "" for each in keys]
        called = [*self._called(" ".join(code))]
        for name in called:
            called += self._calls(name) - set(called)
        return code, sorted(sql for name in called for sql in self._macros[name])

    def _called(self, code: str) -> set[str]:
        return {*map(_dispatched, _CALL.findall(code))} & self._macros.keys()


def _dispatched(macro: str) -> str:
    """A macro's name without its adapter: `snowflake__star` is a form of `star`."""
    return macro.rpartition("__")[2]


def _digest(*texts: str) -> str:
    joined = "\0".join(text.strip() for text in texts)
    return hashlib.sha256(joined.encode(errors="replace")).hexdigest()


def _undeferred(sql: Any, moves: Mapping[TablePath, Document], read: list[Document]) -> Any:
    """With `--defer`, the SQL reads production's table where the manifest has its own target's."""
    if not (moves and isinstance(sql, str)):
        return sql
    current = {folded(nodes.path(node)) for node in read}
    deferred = {
        path: node
        for path, node in moves.items()
        if folded(path) not in current and not re.search(_pattern(nodes.path(node)), sql, re.I)
    }
    return _relocated(sql, deferred)


def _relocated(sql: str, moves: Mapping[TablePath, Document]) -> str:
    """Replaces the former paths of tables with those that their nodes have now."""
    if not moves:
        return sql
    new = [node.get("relation_name") or ".".join(nodes.path(node)) for node in moves.values()]
    pattern = "|".join(f"({_pattern(path)})" for path in moves)
    return re.sub(pattern, lambda found: new[(found.lastindex or 1) - 1], sql, flags=re.I)


def _pattern(path: TablePath) -> str:
    database, schema, name = (rf'["`\[]?{re.escape(part)}["`\]]?' for part in path)
    return rf'(?<![\w."`\[])(?:{database}\.)?{schema}\.{name}(?![\w$"`\]])'


def hidden_words(node: Document, code: Sequence[str], macros: Sequence[str], sql: str) -> set[str]:
    """The words of a model's hooks, uncompiled incremental branches and template queries.

    `code` is its own and that of its ephemeral models, and `macros` is of those that they call.
    """
    found = _of_hooks(node)
    if any(_INCREMENTAL.search(each) or _QUERYING.search(each) for each in (*code, *macros)):
        for template in (*code, *filter(_INCREMENTAL.search, macros)):
            found |= _not_compiled(template, sql)
    return found


def written_words(template: str) -> set[str]:
    """The words of all the SQL that a template may produce."""
    return _not_compiled(template, "")


def _of_hooks(node: Document) -> set[str]:
    """A hook with no `ref` or `source` is about the model's own table."""
    hooks = (hook for key in _HOOKS for hook in setting(node, key) or ())
    texts = filter(_REFERENCE.search, (h["sql"] if isinstance(h, dict) else h for h in hooks))
    return words(_REFERENCE.sub("", " ".join(texts)))


def _not_compiled(template: str, sql: str) -> set[str]:
    """The words that `sql` lacks, of the text between Jinja tags and of the strings in them."""
    pieces, compiled = _TAG.split(template), " ".join(sql.split())
    texts = (text for text in pieces[::2] if " ".join(text.split()) not in compiled)
    tags = (_REFERENCE.sub("", tag) for tag in pieces[1::2] if not _SILENT_TAG.match(tag))
    strings = (each for tag in tags for each in _STRING.findall(_LEFT_OUT.sub("", tag)))
    return words(_COMMENT.sub("", "\n".join(texts))) | (words(" ".join(strings)) - words(sql))
