"""How a JSON-LD context's URL is matched with a stored context, or with the catalog's own."""

import re
from collections.abc import Callable

from kg.model.model import BUILT_IN, Model

Contexts = Callable[[str], str | None]
"""Gives the text of the context at a URL, or `None`. It fetches nothing."""

_OWN = re.compile(r"https?://[^?#]+/api/kg/contexts/([^/?#]+)")


def key_of(url: str) -> str:
    """Publishers write one address with http or https, and with or without a final slash."""
    return re.sub("^https?:", "", url.partition("#")[0]).rstrip("/")


def own_context(url: str, model: Model = BUILT_IN) -> str | None:
    """A context of the model, by the address that it has on any server."""
    found = _OWN.fullmatch(url)
    return model.texts("contexts").get(found[1]) if found else None
