"""Passwords come from the environment, and stay out of files and messages."""

import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from kg.errors import UsageError

if TYPE_CHECKING:
    from sqlalchemy import URL

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_PASSWORD = re.compile(r"://[^:/]*:(.*)@")
_SECRET_KEY = re.compile(r"pass|pwd|secret|token|private_key$|key.pem$|odbc_connect", re.IGNORECASE)
_MAY_BE_SECRET = re.compile(r"credential|\wkey$|config|pem$|signature", re.IGNORECASE)


def expand(url: str) -> str:
    """Fills in each `${NAME}`. In a user, a password or a parameter it may hold any character."""
    start, query = url.find("://"), url.find("?") if "?" in url else len(url)
    host = url.rfind("@", 0, query)

    def value(match: re.Match[str]) -> str:
        if (text := os.environ.get(match[1])) is None:
            raise UsageError(f"The URL uses the variable {match[1]}, which is not set. Set it.")
        is_data = 0 <= start < match.start() < host or match.start() > query
        return quote(text, safe="", errors="replace") if is_data else text

    return _VARIABLE.sub(value, url)


def is_written_in(url: str) -> bool:
    """Whether a URL holds a secret itself, in place of a variable."""
    parameters = (each.partition("=") for each in url.partition("?")[2].split("&"))
    secrets = [value for key, _, value in parameters if _is_secret(key)]
    if match := _PASSWORD.search(url):
        secrets.append(match[1].partition("@")[0])
    return any(each and not _VARIABLE.fullmatch(each) for each in secrets)


def as_variables(url: str) -> str:
    """The URL as it was written, with a variable in place of each secret that it holds itself."""

    def hidden(key: str, value: str) -> str:
        name = re.sub(r"\W", "_", key).upper()
        return value if _VARIABLE.fullmatch(value) else f"${{{name}}}"

    def parameter(match: re.Match[str]) -> str:
        key = unquote(match[2])
        is_secret = _is_secret(key) or _MAY_BE_SECRET.search(key)
        return f"{match[1]}{hidden(key, match[3])}" if is_secret else match[0]

    # A parameter may hold an @, and a password a ?. A port and a path are no password.
    login = r"^([^:]*://[^:/]*:)(?!\d+[/?][^@]*=[^@]*@[^/]*$)([^@]*)@"
    url = re.sub(login, lambda match: f"{match[1]}{hidden('password', match[2])}@", url)
    return re.sub(r"([?&]([^?&=]*)=)([^&]*)", parameter, url)


def hide(text: str, url: "URL") -> str:
    """A driver's message without the secrets that the driver was given."""
    settings = [(key, v) for key, values in url.normalized_query.items() for v in values]
    return hide_all(text, [url.password, os.environ.get("PGPASSWORD")], settings)


def hide_all(
    text: str, passwords: Iterable[str | None], settings: Iterable[tuple[str, str]]
) -> str:
    secrets = [*passwords, *(value for key, value in settings if _is_secret(key))]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, "***").replace(quote(secret, safe="", errors="replace"), "***")
    return text


def _is_secret(key: str) -> bool:
    return bool(_SECRET_KEY.search(key)) and not key.endswith(("file", "path", ".endpoint.url"))
