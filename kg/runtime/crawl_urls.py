"""A database's URL that was typed in a page. It gets none of the server's own files or logins.

Only PostgreSQL is taken, because its driver can be held to one address and to the password.
A broker, for one, sends its clients on to other addresses.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlencode

from kg.errors import UnavailableError, UsageError
from kg.runtime import webhooks

_URL = re.compile(
    r"postgres(?:ql)?://(?P<user>[^:@/]+):(?P<password>.+)@"
    r"(?P<host>(?:[\w-]{1,63}\.)*[\w-]{1,63}|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"
    r"/(?P<database>[\w$.-]+)(?:\?(?P<query>[^@]*))?",
    re.ASCII,
)
_SSL_MODES = ("disable", "prefer", "require", "verify-full")
_PASSWORD_ONLY = {
    "require_auth": "scram-sha-256,md5,password",
    "sslcertmode": "disable",
    "gssencmode": "disable",
}
"""Keeps libpq from logging in by the server's address, its certificate or its Kerberos ticket."""


@dataclass(frozen=True, slots=True)
class TypedUrl:
    user: str
    password: str = field(repr=False)
    host: str
    port: int
    database: str
    ssl_mode: str

    @classmethod
    def parse(cls, text: str) -> Self:
        """No error repeats the URL, which holds a password."""
        if re.search(r"\$\{\w+\}", text):
            raise UsageError("A URL in a page cannot use the server's variables. Write the value.")
        match = _URL.fullmatch(text)
        port = int(match["port"] or 5432) if match else 0
        if not (match and unquote(text).isprintable() and 0 < port < 1 << 16):
            raise UsageError(
                "This is not the URL of a PostgreSQL database with a user and a password. "
                "Write one such as postgresql://reader:PASSWORD@db.example.com:5432/shop."
            )
        key, _, mode = (match["query"] or "sslmode=prefer").partition("=")
        if key != "sslmode" or mode not in _SSL_MODES:
            raise UsageError(
                f"The URL's only parameter is sslmode, with one of: {', '.join(_SSL_MODES)}."
            )
        login = unquote(match["user"]), unquote(match["password"])
        return cls(*login, match["host"].lower(), port, match["database"], mode)

    @property
    def source(self) -> str:
        """The source that a crawl writes, unless it is given a service."""
        return f"crawl:postgres://{self.host}:{self.port}/{self.database}"

    def checked(self, allow: Iterable[str]) -> str:
        """The URL to crawl. It holds the address that was checked, so no one looks it up again."""
        try:
            found = webhooks.addresses(self.host.strip("[]"), allow, noun="crawl")
        except OSError:
            raise UnavailableError(f"No host is named {self.host}. Check the URL.") from None
        address = min(found, key=lambda each: ":" in each)  # IPv4 comes first.
        settings = _PASSWORD_ONLY | {"hostaddr": address, "sslmode": self.ssl_mode}
        if self.ssl_mode == "verify-full":
            settings["sslrootcert"] = "system"
        login = f"{quote(self.user, safe='')}:{quote(self.password, safe='')}"
        return f"postgresql://{login}@{self.host}:{self.port}/{self.database}?{urlencode(settings)}"
