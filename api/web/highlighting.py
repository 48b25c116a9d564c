"""Source code as HTML, with the classes that code.css colours."""

from functools import cache, lru_cache
from typing import Any

from markupsafe import Markup, escape

_LONGEST = 100_000
"""Longer text is shown without colours, which take about a millisecond for 1,000 characters."""
_LANGUAGES = ("json", "python", "javascript", "java", "scala", "protobuf", "sparql", "yaml")
_CLASSES = {
    "Token.Comment.Preproc": "template",
    "Token.Comment": "comment",
    "Token.Keyword": "keyword",
    "Token.Operator.Word": "keyword",
    "Token.Name.Builtin": "builtin",
    "Token.Name.Function": "builtin",
    "Token.Name.Tag": "builtin",
    "Token.Name.Variable": "template",
    "Token.Literal.String.Symbol": "",  # A quoted name in SQL.
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
}


@cache
def _class_of(token: object) -> str:
    return next((css for start, css in _CLASSES.items() if str(token).startswith(start)), "")


@cache
def _lexer(language: str) -> Any:
    """Pygments is imported here, since it would slow every start."""
    from pygments.lexer import inherit
    from pygments.lexers import get_lexer_by_name
    from pygments.lexers.sql import SqlLexer
    from pygments.token import Comment

    if language != "sql":
        return get_lexer_by_name(language)
    # Pygments' own lexer for Jinja takes quadratic time on tags that are never closed.
    jinja = [
        (r"\{#[\s\S]*?(?:#\}|\Z)", Comment),
        (r"\{\{[\s\S]*?(?:\}\}|\Z)|\{%[\s\S]*?(?:%\}|\Z)", Comment.Preproc),
    ]
    return type(SqlLexer)("SqlWithJinja", (SqlLexer,), {"tokens": {"root": [*jinja, inherit]}})()


@lru_cache(64)
def _coloured(text: str, language: str) -> tuple[Markup, ...]:
    lines: list[list[str]] = [[]]
    for _, token, value in _lexer(language).get_tokens_unprocessed(text):
        css = _class_of(token)
        for number, piece in enumerate(str(escape(value)).split("\n")):
            if number:
                lines.append([])
            lines[-1].append(f'<span class="{css}">{piece}</span>' if css and piece else piece)
    return tuple(Markup("".join(line)) for line in lines)


def highlighted_lines(text: str, language: str = "sql") -> tuple[Markup, ...]:
    """One for each item of `text.split("\\n")`. `sql` includes dbt's Jinja."""
    if len(text) > _LONGEST:
        return tuple(map(escape, text.split("\n")))
    language = language.lower()
    return _coloured(text, language if language in ("sql", *_LANGUAGES) else "text")
