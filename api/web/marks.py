"""A hit's texts as HTML, with the words that a search looked for marked."""

import re
from collections.abc import Sequence

from markupsafe import Markup, escape

from kg.model.search_marks import pieces, spans

_LENGTH = 180
"""Of a description's excerpt."""


def marked_name(name: str, words: Sequence[str]) -> Markup:
    """It may wrap after its dots and underscores."""
    html = _html(pieces(name, words)) if words else escape(name)
    return Markup(re.sub(r"(?<=[._])(?=[^._])", "<wbr>", html)) if len(name) > 20 else html


def marked_excerpt(description: str, words: Sequence[str]) -> Markup:
    """The start of a description, or else the part with its first match."""
    from .markdown import excerpt  # Its imports would slow every start.

    text = excerpt(description, len(description))
    first = min((span.stop for span in spans(text, words, is_name=False)), default=0)
    if first > _LENGTH:
        text = "…" + re.sub(r"^\S{0,20} ", "", text[first - _LENGTH // 2 :])
    if len(text) > _LENGTH:
        text = re.sub(r" \S{0,20}$", "", text[:_LENGTH]) + "…"
    return _html(pieces(text, words, is_name=False))


def _html(some: list[tuple[str, bool]]) -> Markup:
    mark = Markup("<mark>{}</mark>")
    return Markup().join(mark.format(text) if is_marked else text for text, is_marked in some)
