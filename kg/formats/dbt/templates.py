"""The words of the SQL that a model also runs, and that its compiled SQL does not show."""

import re
from collections.abc import Sequence

from kg.formats.dbt.nodes import setting, words
from kg.model.structure import Document

_HOOKS = ("pre-hook", "post-hook", "pre_hook", "post_hook")
_INCREMENTAL = re.compile(r"\bis_incremental\s*\(")
_QUERYING = re.compile(r"\b(?:run_query|statement)\s*\(")
_REFERENCE = re.compile(r"\b(?:ref|source)\s*\([^)]*\)")
_TAG = re.compile(r"(\{#.*?#\}|\{\{\s*config\s*\(.*?\)\s*\}\}|\{\{.*?\}\}|\{%.*?%\})", re.DOTALL)
_SILENT_TAG = re.compile(r"\{#|\{\{\s*config\b")
_STRING = re.compile(r"""'[^']*'|"[^"]*\"""")
_LEFT_OUT = re.compile(r"\b(?:except|exclude)\s*=\s*\[[^\]]*\]")
"""The columns that a macro such as `dbt_utils.star` is to pass over."""
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/", re.DOTALL)


def hidden_words(node: Document, code: Sequence[str], macros: Sequence[str], sql: str) -> set[str]:
    """Those of its hooks, of its other kind of run, and of the queries that build its SQL.

    `code` is its own and that of its ephemeral models, and `macros` is of those that they call.
    """
    found = _of_hooks(node)
    if any(_INCREMENTAL.search(each) or _QUERYING.search(each) for each in (*code, *macros)):
        for template in (*code, *filter(_INCREMENTAL.search, macros)):
            found |= _not_compiled(template, sql)
    return found


def written_words(template: str) -> set[str]:
    """Those of all the SQL that it may give."""
    return _not_compiled(template, "")


def _of_hooks(node: Document) -> set[str]:
    """A hook with no `ref` or `source` is about the model's own table."""
    hooks = (hook for key in _HOOKS for hook in setting(node, key) or ())
    texts = filter(_REFERENCE.search, (h["sql"] if isinstance(h, dict) else h for h in hooks))
    return words(_REFERENCE.sub("", " ".join(texts)))


def _not_compiled(template: str, sql: str) -> set[str]:
    """Those of the text between its tags, and of the strings within them."""
    pieces, compiled = _TAG.split(template), " ".join(sql.split())
    texts = (text for text in pieces[::2] if " ".join(text.split()) not in compiled)
    tags = (_REFERENCE.sub("", tag) for tag in pieces[1::2] if not _SILENT_TAG.match(tag))
    strings = (each for tag in tags for each in _STRING.findall(_LEFT_OUT.sub("", tag)))
    return words(_COMMENT.sub("", "\n".join(texts))) | (words(" ".join(strings)) - words(sql))
