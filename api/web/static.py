"""The pages' styles and scripts. Each URL has its file's hash, so browsers can cache it."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.responses import Response

from kg import NotFoundError

from ..http.routing import Router

router = Router("/static", "Pages", is_lenient=True)

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, tuple[bytes, str]]:
    """Each file's content and hash, by its name."""
    found = {p.name: p.read_bytes() for p in Path(__file__).with_name("static").iterdir()}
    return {name: (held, hashlib.sha256(held).hexdigest()[:12]) for name, held in found.items()}


def address(name: str) -> str:
    return f"/static/{name}?v={_files()[name][1]}"


@router.get("/{name}", role=None, pool="loop")
def file(name: str, v: str = "") -> Response:
    if name not in _files():
        raise NotFoundError("There is no such file.")
    content, version = _files()[name]
    keeping = "public, max-age=31536000, immutable" if v == version else "no-cache"
    return Response(content, 200, {"cache-control": keeping}, _TYPES[Path(name).suffix])
