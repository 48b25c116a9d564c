"""Descriptions as HTML. Markup in them stays text, and nothing loads from elsewhere."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape

_SAFE_LINK = re.compile(r"https?://|mailto:|#|/(?![/\\])", re.IGNORECASE)
_MENTION = "urn:li:"
"""DataHub writes a mention as a link to its own id. Only the link's text is shown."""
_PLAIN = re.compile(r"[^\W\d_](?:[^\W_]|[ ,.;:'()/%?-]|(?<=[^\W_])_(?=[^\W_]))*")
"""Most descriptions hold no Markdown at all."""
_LONGEST = 100_000
_HEADINGS_ABOVE = 2
"""The levels of heading that the page itself uses."""


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return bool(_SAFE_LINK.match(url)) or url.startswith(_MENTION)


def _image(renderer: Any, tokens: Sequence[Token], index: int, *_: object) -> str:
    address = str(tokens[index].attrs["src"])
    label = escape(tokens[index].content or address)
    if address.startswith(_MENTION):
        return label
    return f'<a href="{escape(address)}" rel="nofollow noreferrer">{label}</a>'


_parser = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_parser.add_render_rule("image", _image)


@lru_cache(4096)
def _rendered(text: str) -> Markup:
    tokens, levels = _parser.parse(text), dict[str, int]()
    for token in tokens:
        token.attrs.pop("style", None)  # A table's alignment, which the pages' policy forbids.
        if token.type.startswith("heading_"):
            level = levels.setdefault(token.tag, _HEADINGS_ABOVE + 1 + len(levels))
            token.tag = f"h{min(level, 6)}"
        is_mention = False
        for each in token.children or ():
            if each.type == "link_open":
                is_mention = str(each.attrs["href"]).startswith(_MENTION)
                each.attrs["rel"] = "nofollow noreferrer"
            each.hidden = is_mention and each.type in ("link_open", "link_close")
    return Markup(_parser.renderer.render(tokens, _parser.options, {}))


def markdown(text: str | None) -> Markup:
    if not text:
        return Markup()
    if len(text) > _LONGEST:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(f"<p>{escape(text)}</p>") if _PLAIN.fullmatch(text) else _rendered(text)


def excerpt(text: str | None, length: int = 180) -> str:
    """The start of a description, without its Markdown."""
    words = markdown((text or "")[: 10 * length]).striptags()
    return words if len(words) <= length else f"{words[:length].rstrip()}…"
