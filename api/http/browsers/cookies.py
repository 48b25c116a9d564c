"""This server's cookies. No script can read them, and no other site's form sends them."""

import re
from collections.abc import Iterator


class Cookies:
    def __init__(self, header: str, origin: str) -> None:
        """A browser keeps cookies by host alone, so their names have the origin's port."""
        is_secure, port = origin.startswith("https:"), re.search(r":([0-9]{1,5})$", origin)
        self._prefix = f"{'__Host-' * is_secure}catagraph-{f'{port[1]}-' if port else ''}"
        # Strict would lose the session on a link from elsewhere, and on the way from the provider.
        self._attributes = f"Path=/; HttpOnly; SameSite=Lax{'; Secure' * is_secure}"
        self._sent = dict(each.strip().partition("=")[::2] for each in header.split(";"))
        self._changed: dict[str, tuple[str, int | None]] = {}

    def get(self, name: str) -> str:
        """As it will be after this request, or empty."""
        if name in self._changed:
            return self._changed[name][0]
        return self._sent.get(self._prefix + name, "")

    def set(self, name: str, value: str, seconds: int | None = None) -> None:
        """With no `seconds`, it lasts until the browser is closed."""
        self._changed[name] = (value, seconds)

    def drop(self, name: str) -> None:
        self.set(name, "", 0)

    def headers(self) -> Iterator[tuple[bytes, bytes]]:
        for name, (value, seconds) in self._changed.items():
            life = "" if seconds is None else f"; Max-Age={seconds}"
            yield b"set-cookie", f"{self._prefix}{name}={value}; {self._attributes}{life}".encode()
