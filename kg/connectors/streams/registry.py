"""The subjects of a Confluent-compatible registry, read by bounded requests to that host alone."""

import ssl
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx
import msgspec
from msgspec import Struct

from kg.connectors.streams.endpoints import Endpoint
from kg.errors import UnavailableError, UsageError
from kg.formats.subjects import RegisteredSchema, RegisteredSubject, Sources
from kg.languages import LANGUAGES, LEVELS, InvalidSchemaError, Level, SchemaSource
from kg.model.limits import MEBIBYTE
from kg.model.subjects import LATEST, SubjectReference

_Form = TypeVar("_Form")
_T = TypeVar("_T", bound=Hashable)

PAGE = 1000
_USUAL_LEVEL: Level = "BACKWARD"
_NOT_FOUND = 404
MAX_ANSWER_BYTES = 64 * MEBIBYTE
MAX_TOTAL_BYTES = 256 * MEBIBYTE
_TRIES = 4
_LONGEST_WAIT = 5


class BadAnswerError(UnavailableError):
    """The registry answered one request, but not with what was asked for."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _ErrorBody(Struct):
    message: str = ""


class _HttpClient:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._bytes = endpoint, 0
        self._failure: str | None = None
        """Why the registry cannot be reached. Once this is set, no more requests are made."""
        # A compressed answer could not be bounded as it arrives.
        headers = {"accept-encoding": "identity"}
        headers["accept"] = "application/vnd.schemaregistry.v1+json, application/json"
        if token := endpoint.parameters.get("token"):
            headers["authorization"] = f"Bearer {token}"
        self._client = httpx.Client(
            auth=(endpoint.user, endpoint.password or "") if endpoint.user else None,
            headers=headers,
            verify=_ssl_context(endpoint),
            timeout=endpoint.timeout,
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, form: type[_Form], **parameters: str | int) -> _Form:
        if self._failure:
            raise UnavailableError(self._failure)
        try:
            status, body = self._fetch(httpx.URL(self._endpoint.address + path, params=parameters))
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
            cause = self._endpoint.cause(error) or type(error).__name__
            raise self._give_up(cause, "Check that it is running, and the URL.") from None
        try:
            if status == httpx.codes.OK:
                return msgspec.json.decode(body, type=form)
            said = f"{status} {msgspec.json.decode(body, type=_ErrorBody).message}"
        except (ValueError, RecursionError) as error:
            said = f"what no registry would ({error})" if status == httpx.codes.OK else str(status)
        cure = "the user and password, or the token" if status in (401, 403) else "the URL"
        cause = self._endpoint.cause(f"GET {path} answered {said}")
        raise BadAnswerError(
            f"Cannot read {self._endpoint.address}: {cause}. Check {cure}.", status
        )

    def _fetch(self, url: httpx.URL) -> tuple[int, bytes]:
        for tries_left in reversed(range(_TRIES)):
            deadline = time.monotonic() + self._endpoint.timeout
            with self._client.stream("GET", url) as response:
                body = self._body(response, deadline)
            if response.next_request:
                target = response.next_request.url
                if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                    cause = self._endpoint.cause(
                        f"it redirects to {target.scheme}://{target.netloc.decode()}"
                    )
                    raise self._give_up(cause, "If you trust that place, crawl its URL.")
                url = target
            elif response.status_code == httpx.codes.TOO_MANY_REQUESTS and tries_left:
                asked = response.headers.get("retry-after", "")
                time.sleep(min(int(asked[:4]) if asked.isdecimal() else 1, _LONGEST_WAIT))
            else:
                break
        return response.status_code, body

    def _body(self, response: httpx.Response, deadline: float) -> bytes:
        body = bytearray()
        for chunk in response.iter_raw():
            body += chunk
            self._bytes += len(chunk)
            if len(body) > MAX_ANSWER_BYTES or self._bytes > MAX_TOTAL_BYTES:
                one, total = MAX_ANSWER_BYTES // MEBIBYTE, MAX_TOTAL_BYTES // MEBIBYTE
                cause = f"it sends more than {one} MiB at once, or {total} MiB in all"
                raise self._give_up(cause, "Use a login that sees fewer subjects.")
            if time.monotonic() > deadline:
                raise self._give_up("it answers too slowly", "Raise the URL's timeout.")
        return bytes(body)

    def _give_up(self, cause: str, cure: str) -> UnavailableError:
        self._failure = f"Cannot read {self._endpoint.address}: {cause}. {cure}"
        return UnavailableError(self._failure)


def _ssl_context(endpoint: Endpoint) -> ssl.SSLContext:
    given = endpoint.parameters
    if endpoint.scheme == "http":
        if given.keys() & {"ca", "cert", "key"}:
            raise UsageError('The URL\'s "ca", "cert" and "key" need https://. Correct it.')
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context = (
            ssl.create_default_context(cafile=given["ca"])
            if "ca" in given
            else httpx.create_ssl_context()
        )
        if "cert" in given:
            # With no password at all, OpenSSL would prompt for one.
            context.load_cert_chain(given["cert"], given.get("key"), given.get("key_password", ""))
    except OSError as error:
        raise UsageError(
            f"The certificates for {endpoint.address} cannot be read: {endpoint.cause(error)}. "
            'Give PEM files as "ca", "cert" and "key", and any "key_password".'
        ) from None
    return context


class _Entry(Struct, frozen=True, rename="camel"):
    schema: str
    subject: str = ""
    version: int = 0
    schema_type: str | None = None
    references: tuple[SubjectReference, ...] | None = None

    def as_version(self) -> RegisteredSchema:
        if (language := self.schema_type or "AVRO") not in LANGUAGES:
            raise InvalidSchemaError(
                f"Its schema type {language[:40]!a} is not known. Leave it out with --exclude."
            )
        return RegisteredSchema(self.version, language, self.schema, self.references or ())


class _Config(Struct, rename="camel"):
    compatibility_level: str | None = None
    compatibility: str | None = None


class Registry:
    def __init__(self, endpoint: Endpoint) -> None:
        self._http = _HttpClient(endpoint)
        self._entries: dict[tuple[str, int], _Entry | None] = {}

    def close(self) -> None:
        self._http.close()

    @cached_property
    def names(self) -> set[str]:
        """The subjects that the registry lists to this user."""
        return set(self._pages("/subjects", list[str])[0])

    def may_have(self, subject: str) -> bool:
        """The list of subjects omits those that the user may not read, so ask for it by name."""
        if subject in self.names:
            return True
        try:
            return bool(self._optional(f"/subjects/{_escaped(subject)}/versions", list[int]))
        except BadAnswerError:
            return True

    def subjects(self, is_wanted: Callable[[str], bool]) -> list[RegisteredSubject]:
        """The wanted subjects. A version that they refer to is added too, as a hidden one."""
        names = sorted(filter(is_wanted, self.names))
        usual, listed = self._level("/config", _USUAL_LEVEL), self._listed() if names else {}
        found: dict[str, RegisteredSubject] = {}
        referred: dict[tuple[str, int], RegisteredSchema] = {}
        for name in names:
            try:
                entries = listed.get(name) or self._one_by_one(name)
                versions = [e.as_version() for e in sorted(entries, key=lambda e: e.version)]
                level = self._level(f"/config/{_escaped(name)}", usual)
                referred |= self._referred(versions)
                found[name] = RegisteredSubject(name, level, versions)
            except (BadAnswerError, InvalidSchemaError) as error:
                found[name] = RegisteredSubject(
                    name, usual, [], error=f"{error} The catalog keeps what it had."
                )
        for (name, number), version in sorted(referred.items()):
            subject = found.setdefault(name, RegisteredSubject(name, usual, []))
            if subject.version(number) is None:
                subject.hidden.append(version)
        return [each for each in found.values() if each.versions or each.hidden or each.error]

    def source(self, schema_id: int | UUID) -> SchemaSource | None:
        """The schema that a message names, by its id or its guid."""
        route = "guids" if isinstance(schema_id, UUID) else "ids"
        entry = self._optional(f"/schemas/{route}/{schema_id}", _Entry)
        return Sources(self._version, lenient=True).of(entry.as_version()) if entry else None

    def _listed(self) -> dict[str, list[_Entry]]:
        """Every live version, in a few requests. Not each registry has this route, or allows it."""
        try:
            entries, is_whole = self._pages("/schemas", list[_Entry])
        except BadAnswerError:
            return {}
        by_subject = defaultdict(list)
        for entry in entries if is_whole else ():
            by_subject[entry.subject].append(entry)
            self._entries[entry.subject, entry.version] = entry
        return by_subject

    def _pages(self, path: str, form: type[list[_T]]) -> tuple[list[_T], bool]:
        """The items, and whether they are surely all. A registry may ignore `offset` or `limit`."""
        found: dict[_T, None] = {}
        offset = 0
        while page := self._http.get(path, form, offset=offset, limit=PAGE):
            if all(each in found for each in page):
                return [*found], len(page) != PAGE
            found |= dict.fromkeys(page)
            offset += len(page)
        return [*found], True

    def _one_by_one(self, name: str) -> list[_Entry]:
        """A subject's versions, by one request each. One that was just deleted is skipped."""
        path = f"/subjects/{_escaped(name)}/versions"
        entries = []
        for number in self._http.get(path, list[int]):
            if entry := self._optional(f"{path}/{number}", _Entry):
                entries.append(entry)
                self._entries[name, number] = entry
        return entries

    def _version(self, name: str, number: int) -> RegisteredSchema | None:
        if (name, number) not in self._entries:
            path = f"/subjects/{_escaped(name)}/versions/{number}"
            deleted = {} if number == LATEST else {"deleted": "true"}
            self._entries[name, number] = self._optional(path, _Entry, **deleted)
        entry = self._entries[name, number]
        return entry.as_version() if entry else None

    def _referred(
        self, versions: list[RegisteredSchema]
    ) -> dict[tuple[str, int], RegisteredSchema]:
        found: dict[tuple[str, int], RegisteredSchema] = {}
        waiting = [reference for each in versions for reference in each.references]
        while waiting:
            reference = waiting.pop()
            key = (reference.subject, reference.version)
            if key not in found and (version := self._version(*key)):
                found[key] = version
                waiting += version.references
        return found

    def _level(self, path: str, otherwise: Level) -> Level:
        config = self._optional(path, _Config, defaultToGlobal="true") or _Config()
        level = (config.compatibility_level or config.compatibility or otherwise).upper()
        if level not in LEVELS:
            raise BadAnswerError(
                f"GET {path} answered the level {level[:40]!a}. Set one of {', '.join(LEVELS)}.",
                200,
            )
        return level

    def _optional(self, path: str, form: type[_Form], **parameters: str) -> _Form | None:
        try:
            return self._http.get(path, form, **parameters)
        except BadAnswerError as error:
            if error.status != _NOT_FOUND:
                raise
            return None


def _escaped(subject: str) -> str:
    """A subject of dots alone would be taken for a step in the path."""
    return quote(subject, safe="") if subject.strip(".") else subject.replace(".", "%2E")
