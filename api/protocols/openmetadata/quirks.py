"""What the client gets wrong in a URL."""


def mended(path: bytes, query: bytes) -> tuple[bytes, bytes]:
    """It can append `&include=all` to a name without a `?`. A name's own `&` comes encoded."""
    if b"&include=" not in path or not path.startswith(b"/api/v1/"):
        return path, query
    path, _, stray = path.partition(b"&")
    return path, b"&".join(filter(None, (stray, query)))
