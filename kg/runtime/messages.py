"""Sends a message to Slack, Teams or email through Apprise.

Apprise opens its own connections. So it runs in a process of its own, `python -m` this module, in
which each connection has to pass the guard on addresses that webhooks have.
"""

import logging
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import msgspec

from kg.errors import CatagraphError, UsageError
from kg.runtime import webhooks

if TYPE_CHECKING:
    from apprise import NotifyBase

_SCHEMES = ("slack", "workflow", "workflows", "mailto", "mailtos", "https")
_SERVICES = {"NotifySlack": "Slack", "NotifyWorkflows": "Teams", "NotifyEmail": "email"}
_OPTIONS = (
    *("to", "from", "cc", "bcc", "reply", "smtp", "mode", "user", "pass"),
    *("api-version", "sp", "sv", "sig", "pa", "route"),
)
"""Apprise's other options can read this machine's files, fetch keys, or turn text into markup."""
_NOT_ACCEPTED = (
    "A channel needs a URL for Slack, Teams or email: the https URL of a Slack webhook or of a "
    "Teams workflow, or one as slack://TOKEN/CHANNEL, workflows://HOST/ID/SIGNATURE or "
    "mailtos://USER:PASSWORD@HOST?to=ADDRESS."
)
TIMEOUT = 60.0
"""Seconds for a whole message."""
_MARKDOWN = re.compile(r"[\\`*_~<>\[\]&{}]")

Items = Sequence[tuple[str, str]]
"""The body of a message: lines of plain text, each with its link."""


class _Request(msgspec.Struct):
    url: str
    allow: Sequence[str]
    title: str = ""
    items: Items = ()
    """Without any, the URL is only checked."""


class _Answer(msgspec.Struct):
    service: str = ""
    error: str | None = None


def check(url: str, allow: Sequence[str]) -> str:
    """Returns the name of the URL's service. It raises if the URL is refused, and sends nothing."""
    webhooks.networks(allow)
    if url.partition("://")[0].lower() not in _SCHEMES or not url.isprintable():
        raise UsageError(_NOT_ACCEPTED)
    for pair in filter(None, re.split("[&;?]", url.partition("?")[2])):
        if unquote(pair.partition("=")[0]).lower() not in _OPTIONS:
            raise UsageError(f"A channel's URL takes only these options: {', '.join(_OPTIONS)}.")
    answer = _ask(_Request(url, allow))
    if answer.error:
        raise UsageError(answer.error)
    return answer.service


def send(url: str, allow: Sequence[str], title: str, items: Items) -> str | None:
    """Returns what went wrong, without the URL."""
    return _ask(_Request(url, allow, title, items)).error


def _ask(request: _Request) -> _Answer:
    """The URL goes by a pipe, since others can read a command's arguments."""
    environment = {k: v for k, v in os.environ.items() if not k.upper().endswith("_PROXY")}
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=msgspec.json.encode(request),
            capture_output=True,
            timeout=TIMEOUT,
            env=environment | {"no_proxy": "*"},
            check=True,
        )
    except subprocess.TimeoutExpired:
        return _Answer(error=f"There was no answer within {TIMEOUT:.0f} seconds.")
    except subprocess.CalledProcessError as error:
        return _Answer(error=f"Apprise stopped with the exit status {error.returncode}.")
    except OSError as error:
        return _Answer(error=f"Apprise could not be started: {error.strerror}.")
    return msgspec.json.decode(done.stdout, type=_Answer)


def service_at(url: str) -> "NotifyBase":
    from apprise import Apprise, AppriseAsset

    asset = AppriseAsset(app_id="Catagraph", image_url_mask="", http_redirects=False)
    service = Apprise.instantiate(url, asset=asset)
    if service is None or type(service).__name__ not in _SERVICES:
        raise UsageError(f"Apprise cannot use this URL. {_NOT_ACCEPTED}")
    return service


def notify(service: "NotifyBase", title: str, items: Items) -> bool:
    """Teams shows only Markdown, and Apprise's own escaping for it would break the links."""
    from apprise import Apprise, NotifyFormat

    if _SERVICES[type(service).__name__] == "Teams":
        escaped = ((_MARKDOWN.sub(r"\\\g<0>", text), link) for text, link in items)
        parts, form = [f"{text} [Open]({link})" for text, link in escaped], NotifyFormat.MARKDOWN
    else:
        parts, form = [f"{text}\n{link}" for text, link in items], NotifyFormat.TEXT
    return bool(Apprise(service).notify("\n\n".join(parts), title, body_format=form))


def _answer(request: _Request) -> _Answer:
    causes: list[str] = []

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.connect":
            try:
                webhooks.addresses(arguments[1][0], request.allow, noun="channel")
            except UsageError as error:
                causes.append(str(error))
                raise PermissionError from None

    class Warnings(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            causes.append(record.getMessage())

    sys.addaudithook(guard)
    service = service_at(request.url)
    name = _SERVICES[type(service).__name__]
    if request.items:
        logging.getLogger("apprise").addHandler(Warnings(logging.WARNING))
        is_sent = notify(service, request.title, request.items)
        return _Answer(name, None if is_sent else next(iter(causes), "The message was not taken."))
    if name != "Slack":  # Its URL names no host.
        with suppress(OSError, UnicodeError):  # The name may resolve later.
            host = getattr(service, "smtp_host", service.host).strip("[]")
            webhooks.addresses(host, request.allow, noun="channel")
    return _Answer(name)


def _main() -> None:
    try:
        answer = _answer(msgspec.json.decode(sys.stdin.buffer.read(), type=_Request))
    except CatagraphError as error:
        answer = _Answer(error=str(error))
    sys.stdout.buffer.write(msgspec.json.encode(answer))


if __name__ == "__main__":
    _main()
