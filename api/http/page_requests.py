"""A request as a browser makes it: its cookies, its origin, and whether our own page sent it."""

import hmac
import re
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote, urlencode

from kg import DeniedError

from .bodies import Body
from .parameters import parse_query

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"
SESSION, _FORMS = "session", "forms"
"""The names of the cookies. The second protects the forms of those who have no session."""
FIELD = "csrf"
SAFE_METHODS = ("GET", "HEAD")

_LOCAL = re.compile(rf"(?!{SIGN_IN}|{SIGN_OUT})/(?![/\\])[!-~]*")
"""A browser takes `/\\` for `//`, and skips tabs and line ends."""


class Cookies:
    """This server's cookies. No script can read them, and no other site's form sends them."""

    def __init__(self, header: str, origin: str) -> None:
        """A browser keeps cookies by host alone, so their names have the origin's port."""
        is_secure, port = origin.startswith("https:"), re.search(r":([0-9]{1,5})$", origin)
        self._prefix = f"{'__Host-' * is_secure}catagraph-{f'{port[1]}-' if port else ''}"
        # Strict would lose the session on a link from elsewhere, and on the way from the provider.
        self._attributes = f"Path=/; HttpOnly; SameSite=Lax{'; Secure' * is_secure}"
        self._sent = dict(each.strip().partition("=")[::2] for each in header.split(";"))
        self._changed: dict[str, tuple[str, int | None]] = {}

    def get(self, name: str) -> str:
        """The cookie's value, with any change that this request has made, or empty."""
        if name in self._changed:
            return self._changed[name][0]
        return self._sent.get(self._prefix + name, "")

    def set(self, name: str, value: str, seconds: int | None = None) -> None:
        """With no `seconds`, the cookie lasts until the browser is closed."""
        self._changed[name] = (value, seconds)

    def drop(self, name: str) -> None:
        self.set(name, "", 0)

    def headers(self) -> Iterator[tuple[bytes, bytes]]:
        for name, (value, seconds) in self._changed.items():
            life = "" if seconds is None else f"; Max-Age={seconds}"
            yield b"set-cookie", f"{self._prefix}{name}={value}; {self._attributes}{life}".encode()


def local(address: str) -> str:
    """The address if it is within this site, and otherwise `/`."""
    return address if _LOCAL.fullmatch(address) else "/"


@dataclass
class PageRequest:
    headers: Mapping[str, str]
    scheme: str
    public_origin: str
    has_session: bool = False
    """Whether a cookie has identified the caller."""

    @property
    def origin(self) -> str:
        """This server's origin, as the browser sees it."""
        return self.public_origin or self._direct_origin

    @property
    def _direct_origin(self) -> str:
        return f"{self.scheme}://{self.headers.get('host', 'localhost')}"

    @cached_property
    def cookies(self) -> Cookies:
        return Cookies(self.headers.get("cookie", ""), self.origin)

    @property
    def is_navigation(self) -> bool:
        """False for a script's fetch. Over plain HTTP, a browser sends no `Sec-Fetch-Mode`."""
        if mode := self.headers.get("sec-fetch-mode"):
            return mode == "navigate"
        return "text/html" in self.headers.get("accept", "")

    def sign_in_url(self, method: str, path: bytes, query: bytes) -> str:
        """The sign-in page's address. It leads back to this page, or to the page of this form."""
        if method in SAFE_METHODS:
            wanted = quote(path + b"?" * bool(query) + query, safe="!$%&'()*+,/:;=?@[]")
            told = {"next": local(wanted)}
        elif path == SIGN_OUT.encode():
            told = {"after": "sign-out"}
        else:
            page = self.headers.get("referer", "").removeprefix(self.origin)
            told = {"next": local(page), "after": "form"}
        return f"{SIGN_IN}?{urlencode(told, safe='/')}".removesuffix("?next=/")

    def form_token(self) -> str:
        """An HMAC of a cookie, so that any node can check it and the cookie stays secret."""
        if not self._secret:
            self.cookies.set(_FORMS, secrets.token_urlsafe(32))
        return hmac.new(self._secret.encode(), b"form", "sha256").hexdigest()

    @property
    def _secret(self) -> str:
        return self.cookies.get(SESSION) or self.cookies.get(_FORMS)

    def require_own_origin(self) -> None:
        is_own = self.headers.get("origin", self.origin) in (self.origin, self._direct_origin)
        if not is_own or self.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
            raise DeniedError(
                f"The form was not sent from a page of {self.origin}, so nothing was changed. "
                "If the server is behind a proxy, have an admin set --public-url."
            )

    def require_form_token(self, body: Body) -> None:
        given = dict(parse_query(body.text())).get(FIELD, "")
        if not (self._secret and hmac.compare_digest(given.encode(), self.form_token().encode())):
            raise DeniedError(
                "The form is out of date or is not this site's, so nothing was changed. "
                "Allow cookies, reload the form's page, and send it again."
            )
