"""`catagraph.yaml`: the sources to crawl, the targets to push to, and the services of locations."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from kg.connectors import passwords
from kg.connectors.base import check_queries, connector_for
from kg.connectors.options import CrawlOptions, period_seconds
from kg.connectors.streams import endpoints
from kg.errors import UnreadableError, UsageError
from kg.formats import yaml_text
from kg.model import names
from kg.model.pushes import TOOLS, Target

_SOURCE_KEYS = (
    "url",
    "service",
    "include",
    "exclude",
    "every",
    "registry",
    "samples",
    "tests",
    "queries",
)
_PUSH_KEYS = ("url", "to", "token", "sources", "every")


@dataclass(frozen=True, slots=True)
class ScheduledSource:
    name: str
    database: str
    """What it reads, as the name that it would have without a service."""
    url: str = field(repr=False)
    """The URL with its variables filled in, and its paths made absolute."""
    options: CrawlOptions
    every: int
    """In seconds."""


@dataclass(frozen=True, slots=True)
class ScheduledPush:
    target: Target
    token_variable: str | None
    """The environment variable that holds the target's token."""
    sources: tuple[str, ...]
    every: int
    """In seconds."""

    def token(self) -> str | None:
        """Only a server that pushes needs the variable, so loading the file does not read it."""
        if self.token_variable and not os.environ.get(self.token_variable):
            raise UsageError(
                f"The push to {self.target} uses the variable {self.token_variable}, which is not "
                "set. Set it."
            )
        return os.environ[self.token_variable] if self.token_variable else None


@dataclass(frozen=True, slots=True)
class Configuration:
    sources: list[ScheduledSource]
    bindings: dict[str, str]
    """The service of each location."""
    pushes: list[ScheduledPush]


def load(file: Path) -> Configuration:
    try:
        return _configuration(_document(file), file)
    except _ConfigurationError as error:
        raise UnreadableError(f"{file}: {error}") from None


class _ConfigurationError(Exception):
    def __init__(self, place: str, message: str) -> None:
        super().__init__(f"{place}: {message}" if place else message)


def _document(file: Path) -> Any:
    values = yaml_text.read_settings(file, "--config")
    return values[0] if len(values) == 1 else values or {}


def _configuration(data: Any, file: Path) -> Configuration:
    top = _mapping(data, "", ("sources", "bindings", "pushes"))
    listed, bindings = top.get("sources", []), top.get("bindings", {})
    if not isinstance(listed, list):
        raise _ConfigurationError(
            "/sources", 'this has to be a list. Start each source with "- url:".'
        )
    sources: list[ScheduledSource] = []
    for number, each in enumerate(listed):
        source = _source(each, f"/sources/{number}", file.parent)
        place = source.database
        if any(place == other.database for other in sources):
            message = f"an earlier one is {place} too. Make them one, with the patterns of both."
            raise _ConfigurationError(f"/sources/{number}", message)
        name = place if any(source.name == other.name for other in sources) else source.name
        words = ["catagraph", "crawl", "--config", str(file.absolute()), "--source", name]
        options = replace(source.options, command=shlex.join([*words, "--force"]))
        sources.append(replace(source, name=name, options=options))
    if not isinstance(bindings, dict):
        raise _ConfigurationError(
            "/bindings", 'this has to be a mapping. Write "location: service".'
        )
    services = {key: _text(value, f"/bindings/{key}") for key, value in bindings.items()}
    return Configuration(sources, services, _pushes(top.get("pushes", [])))


def _pushes(listed: Any) -> list[ScheduledPush]:
    if not isinstance(listed, list):
        raise _ConfigurationError("/pushes", 'this has to be a list. Start each with "- url:".')
    pushes: list[ScheduledPush] = []
    for number, each in enumerate(listed):
        push = _push(each, f"/pushes/{number}")
        if any(push.target == other.target for other in pushes):
            message = f"an earlier one is to {push.target} too. Remove one."
            raise _ConfigurationError(f"/pushes/{number}", message)
        pushes.append(push)
    return pushes


def _push(data: Any, place: str) -> ScheduledPush:
    given = _mapping(data, place, _PUSH_KEYS)
    if not given.keys() >= {"url", "to"}:
        message = f'a push needs a "url", and "to" with one of: {", ".join(TOOLS)}.'
        raise _ConfigurationError(place, message)
    with _at(place):
        target = Target.of(_text(given["url"], f"{place}/url"), _text(given["to"], f"{place}/to"))
    variable = re.fullmatch(r"\$\{(\w+)\}", str(given.get("token")))
    if "token" in given and not variable:
        message = "a token may not stand in this file. Write ${NAME}, and set that variable."
        raise _ConfigurationError(f"{place}/token", message)
    sources = _patterns(given.get("sources", []), f"{place}/sources")
    return ScheduledPush(target, variable[1] if variable else None, sources, _every(given, place))


def _every(given: dict[str, Any], place: str) -> int:
    if not (every := period_seconds(given.get("every", "1h"))):
        message = "this is not a period. Write 1 to 9999 and s, m, h or d, as in 15m."
        raise _ConfigurationError(f"{place}/every", message)
    return every


def _source(data: Any, place: str, folder: Path) -> ScheduledSource:
    given = _mapping(data, place, _SOURCE_KEYS)
    if "url" not in given:
        raise _ConfigurationError(place, 'a source needs a "url". Add one.')
    service = _text(given["service"], f"{place}/service") if "service" in given else None
    include, exclude = (_patterns(given.get(k, []), f"{place}/{k}") for k in ("include", "exclude"))
    every, registry = _every(given, place), None
    if "registry" in given:
        with _at(f"{place}/registry"):
            registry = endpoints.parse(_url(given["registry"], f"{place}/registry"), folder).url
    with _at(f"{place}/samples"):
        options = CrawlOptions(
            service, include, exclude, registry=registry, samples=given.get("samples", 0)
        )
    with _at(f"{place}/tests"):
        options = replace(options, tests=given.get("tests", ()))
    url = _url(given["url"], f"{place}/url")
    with _at(f"{place}/url"):
        connector = connector_for(url, folder)
    for key, alone in (
        ("include", CrawlOptions(include=include)),
        ("exclude", CrawlOptions(exclude=exclude)),
    ):
        if key in given:
            with _at(f"{place}/{key}"):
                connector.check(alone)
    with _at(f"{place}/queries"):
        check_queries(connector, options := replace(options, queries=given.get("queries", False)))
    with _at(place):
        connector.check(options)
    name, database = connector.source_name(service), connector.source_name(None)
    return ScheduledSource(name, database, connector.url, options, every)


def _url(value: Any, place: str) -> str:
    if passwords.is_written_in(url := _text(value, place)):
        message = "a password may not stand in this file. Write ${NAME}, and set that variable."
        raise _ConfigurationError(place, message)
    return url


def _mapping(data: Any, place: str, keys: tuple[str, ...]) -> dict[str, Any]:
    listed = ", ".join(keys)
    if not isinstance(data, dict):
        raise _ConfigurationError(place, f"this has to be one mapping. Its keys are: {listed}.")
    for key in (key for key in data if key not in keys):
        if "://" in key:  # It may hold a password.
            raise _ConfigurationError(place, 'a URL stands as a key. Write "url:" before it.')
        cure = names.did_you_mean(key, keys) or f" Use one of: {listed}."
        raise _ConfigurationError(f"{place}/{key}", f"unknown key.{cure}")
    return {key: value for key, value in data.items() if value is not None}


def _text(value: Any, place: str) -> str:
    if not (isinstance(value, str) and value and value.isprintable()):
        raise _ConfigurationError(place, "this has to be one line of text. Write it in quotes.")
    return value


def _patterns(value: Any, place: str) -> tuple[str, ...]:
    return tuple(_text(each, place) for each in (value if isinstance(value, list) else [value]))


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        message = str(error)
        raise _ConfigurationError(place, message[0].lower() + message[1:]) from None
