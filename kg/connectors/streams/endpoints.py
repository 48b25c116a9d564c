"""The URL of a broker or a registry, and what the catalog calls that place."""

import base64
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import quote, unquote

from kg.connectors import passwords
from kg.errors import UsageError
from kg.model import names
from kg.model.foreign import namespaces
from kg.model.foreign.names import REGISTRY

_TIMEOUT, _LONGEST = 20, 3600
_SKIPPABLE = ("settings", "consumers")

_HOST = r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\])(?::\d{1,5})?"
_REGION = r"[a-z0-9]+(?:-[a-z0-9]+)+"
_USER = r"(?:(?P<user>[^:@/]+)(?::(?P<password>[^@/]*))?@)?"
_OF_AWS = ("timeout", "profile", "endpoint")
_FILES = re.compile(r"ca|cert|key|.*\.location")


@dataclass(frozen=True, slots=True)
class _UrlForm:
    pattern: str
    example: str
    parameters: tuple[str, ...]
    """The parameters that a URL may have."""
    prefixes: tuple[str, ...] = ()
    """A URL may also have any parameter that starts with one of these."""
    broker: str | None = None
    """The platform, if the URL is a broker's and not a registry's."""


_HTTP = _UrlForm(
    rf"{_USER}(?P<host>{_HOST})(?P<path>/[^\s@#]*)?",
    "https://user:${PASSWORD}@host:8081",
    ("timeout", "token", "ca", "cert", "key", "key_password"),
)
_FORMS = {
    "kafka": _UrlForm(
        rf"{_USER}(?P<host>{_HOST}(?:,{_HOST})*)(?P<path>/)?",
        "kafka://host:9092 or kafka://user:${PASSWORD}@host:9092,other:9092",
        ("timeout", "skip", "security.protocol", "client.id", "broker.address.family"),
        prefixes=("sasl.", "ssl."),
        broker="kafka",
    ),
    "kinesis": _UrlForm(
        rf"(?P<host>{_REGION})(?P<path>/|/\d{{12}})?",
        "kinesis://eu-west-1 or kinesis://eu-west-1/123456789012",
        (*_OF_AWS, "skip"),
        broker="kinesis",
    ),
    "glue": _UrlForm(rf"(?P<host>{_REGION})(?P<path>/[\w.$#-]+)", "glue://eu-west-1/NAME", _OF_AWS),
    "http": _HTTP,
    "https": _HTTP,
}


@dataclass(frozen=True, slots=True)
class Endpoint:
    scheme: str
    host: str
    """For Kafka, the bootstrap brokers with commas between them. For AWS, the region."""
    path: str
    user: str | None = field(repr=False)
    password: str | None = field(repr=False)
    parameters: Mapping[str, str] = field(repr=False)

    @property
    def is_broker(self) -> bool:
        return _FORMS[self.scheme].broker is not None

    @property
    def platform(self) -> str:
        return _FORMS[self.scheme].broker or "kafka"

    @property
    def address(self) -> str:
        """The URL without its login and its parameters."""
        return f"{self.scheme}://{self.host}{self.path}"

    @property
    def location(self) -> str:
        """A broker's location is written as OpenLineage writes its namespace."""
        if not self.is_broker:
            return f"{REGISTRY}:{self.address}"
        return namespaces.location(self.address.partition(",")[0]).text

    @property
    def locations(self) -> list[str]:
        """Any of a cluster's brokers may have come first in an earlier crawl."""
        return [replace(self, host=host).location for host in self.host.split(",")]

    @property
    def label(self) -> str:
        return namespaces.location(self.address.partition(",")[0]).label

    @property
    def timeout(self) -> float:
        """The timeout of each call, in seconds."""
        return float(self.parameters.get("timeout", _TIMEOUT))

    @property
    def url(self) -> str:
        """The whole URL, with its secrets."""
        login = ":".join(_quoted(each) for each in (self.user, self.password) if each is not None)
        query = "&".join(f"{key}={_quoted(value)}" for key, value in self.parameters.items())
        return f"{self.scheme}://{login and f'{login}@'}{self.host}{self.path}?{query}"

    def skips(self, what: str) -> bool:
        return what in self.parameters.get("skip", "").split(",")

    def source(self, service: str | None) -> str:
        if not self.is_broker:
            return self.source_of_schemas(service)
        return f"crawl:{service or self.location}/topics"

    def source_of_schemas(self, service: str | None) -> str:
        return f"crawl:{service or self.location}/schemas"

    def cause(self, said: object) -> str:
        """A driver's or a server's message, as one short line without this URL's secrets."""
        basic = base64.b64encode(f"{self.user}:{self.password}".encode()).decode()
        text = passwords.hide_all(str(said), [self.password, basic], self.parameters.items())
        line = "".join(filter(str.isprintable, " ".join(text.split()))).rstrip(".")
        return line if len(line) <= 400 else f"{line[:400]}…"


def parse(text: str, folder: Path = Path()) -> Endpoint:
    """The paths of files start from `folder`. No error repeats the URL: it may hold a password."""
    start, _, query = passwords.expand(text).partition("?")
    scheme, _, rest = start.partition("://")
    if not (form := _FORMS.get(scheme := scheme.lower().partition(":")[0])):
        raise UsageError(f"This is not a broker's or a registry's URL. Write {_HTTP.example}.")
    match = re.fullmatch(form.pattern, rest, re.ASCII)
    if not match or not (start + query).isprintable() or _has_bad_port(match["host"]):
        raise UsageError(f"This is not a {scheme}:// URL. Write one such as {form.example}.")
    login = (match.groupdict().get(part) for part in ("user", "password"))
    user, password = (each and unquote(each) for each in login)
    path, parameters = (match["path"] or "").rstrip("/"), _parameters(query, form, folder)
    if user and "token" in parameters:
        raise UsageError("The URL has both a user and a token. Keep one.")
    return Endpoint(scheme, match["host"].lower(), path, user, password, parameters)


def _has_bad_port(hosts: str) -> bool:
    return any(not 0 < int(port) < 1 << 16 for port in re.findall(r":(\d+)(?:,|$)", hosts))


def _parameters(query: str, form: _UrlForm, folder: Path) -> dict[str, str]:
    known, found = form.parameters, {}
    for key, equals, value in (each.partition("=") for each in query.split("&") if each):
        if not (equals and re.fullmatch(r"[a-z0-9_.]+", key)):  # It may be part of a password.
            raise UsageError("A parameter of the URL is not name=value. Write & in one as %26.")
        if key not in known and not key.startswith(form.prefixes):
            listed = ", ".join([*known, *(f"{p}*" for p in form.prefixes)])
            cure = names.did_you_mean(key, known) or f" Use one of: {listed}."
            raise UsageError(f'The URL has the unknown parameter "{key}".{cure}')
        found[key] = _checked(key, unquote(value), folder)
    return found


def _checked(key: str, value: str, folder: Path) -> str:
    if "\0" in value or not value:
        raise UsageError(f'The URL\'s "{key}" is empty, or is not text. Give it a value.')
    is_number = re.fullmatch(r"\d+(\.\d+)?", value, re.ASCII)
    if key == "timeout" and not (is_number and 0.1 <= float(value) <= _LONGEST):
        raise UsageError(f'The URL\'s "timeout" is in seconds. Give 0.1 to {_LONGEST}.')
    if key == "skip" and not set(value.split(",")).issubset(_SKIPPABLE):
        raise UsageError('The URL\'s "skip" takes settings, consumers or settings,consumers.')
    if key == "token" and not re.fullmatch(r"[!-~]+", value):
        raise UsageError('The URL\'s "token" has a space or another odd character. Remove it.')
    if not _FILES.fullmatch(key) or value == "probe":  # librdkafka's word for the system's own.
        return value
    path = Path(os.path.realpath(folder / os.path.expanduser(value)))  # noqa: PTH111
    if not path.exists():
        raise UsageError(f'The URL\'s "{key}" names no file. Give the path of one.')
    return str(path)


def _quoted(text: str) -> str:
    return quote(text, safe="")
