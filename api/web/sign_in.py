"""Signing in, by a token or at the provider, and signing out."""

import asyncio
import logging
from urllib.parse import quote, unquote, urlsplit

import msgspec
from starlette.responses import Response

from kg import DeniedError, NotFoundError, UnavailableError

from ..http import sessions
from ..http.access import Caller, is_jwt
from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import UnauthenticatedError, headers_of, status_of
from ..http.page_requests import SIGN_IN, SIGN_OUT, local
from ..http.routing import WEB
from ..http.sign_on.client import STANDARD_ERRORS, Attempt, refusal
from . import links, rendering

router = rendering.router()

_log = logging.getLogger("catagraph.sign_on")

_TO_PROVIDER, _CALLBACK = f"{SIGN_IN}/provider", f"{SIGN_IN}/callback"
_NO_PROVIDER = "This server signs no one in at a provider. An admin may set --oidc-client-id."
_FORM_KIB = 64
_ATTEMPT_SECONDS = 600
_LONGEST_NEXT_URL = 3000
"""A browser drops a cookie of over 4,096 bytes."""


class _TokenForm(msgspec.Struct):
    token: str = ""
    next: str = "/"


@router.get(SIGN_IN, role=None)
def form(call: Call, next_: str = "/", after: str = "") -> Response:
    if call.state.authenticator.is_open or sessions.resume(call.state, call.page_request):
        return rendering.see_other(local(next_))
    return _page(call, next_, after=after)


@router.post(SIGN_IN, role=None, pool="sign_in", most_kib=_FORM_KIB)
def by_token(call: Call, body: Body) -> Response:
    given, authenticator = rendering.read_form(body, _TokenForm), call.state.authenticator
    secret = given.token.strip()
    try:
        if (sign_on := authenticator.sign_on) and is_jwt(secret):
            claims = asyncio.run(sign_on.provider.verify(secret, sign_on.audience))
            caller = authenticator.signed_on(sign_on.caller(claims))
            sessions.start(call, caller, ends=int(claims["exp"]) * 1000)
        else:
            token = authenticator.valid_token(secret)
            caller = Caller(token.name, token.role, token.bot)
            sessions.start(call, caller, token.id, token.expires_at)
    except (DeniedError, UnavailableError) as error:
        return _failure(call, error, given.next, "token")
    return rendering.see_other(local(given.next))


@router.get(_TO_PROVIDER, role=None, pool="sign_in")
def to_provider(call: Call, next_: str = "/") -> Response:
    """A link leads here, because the content security policy lets no form leave the site."""
    sign_on, attempt = call.state.authenticator.sign_on, Attempt()
    if not (sign_on and sign_on.client):
        raise NotFoundError(_NO_PROVIDER)
    try:
        address = asyncio.run(sign_on.client.address(attempt, call.page_request.origin + _CALLBACK))
    except UnavailableError as error:
        return _failure(call, error, next_, "provider")
    choices = (quote(local(each), safe="/?=&") for each in (next_, next_.partition("?")[0], "/"))
    kept = next(each for each in choices if len(each) <= _LONGEST_NEXT_URL)
    call.page_request.cookies.set(
        _cookie(attempt.state), f"{attempt.secret}:{kept}", _ATTEMPT_SECONDS
    )
    return rendering.see_other(address)


@router.get(_CALLBACK, role=None, pool="sign_in")
def from_provider(
    call: Call,
    state: str = "",
    code: str = "",
    iss: str | None = None,
    error: str = "",
    error_description_: str = "",
) -> Response:
    """Anyone could forge these parameters, so none is shown before `state` has matched."""
    authenticator, cookies = call.state.authenticator, call.page_request.cookies
    if not ((sign_on := authenticator.sign_on) and sign_on.client):
        raise NotFoundError(_NO_PROVIDER)
    secret, _, kept = cookies.get(_cookie(state)).partition(":")
    attempt, wanted = Attempt(secret), unquote(kept)
    try:
        if error in STANDARD_ERRORS and not state:  # Some providers leave it out of a refusal.
            raise refusal(error, "")
        if state != attempt.state:
            raise UnauthenticatedError(
                "This sign-in took too long, or was not started in this browser. Try again."
            )
        cookies.drop(_cookie(state))
        if iss not in (None, sign_on.client.issuer):
            raise UnauthenticatedError("The answer is from another provider. Try again.")
        if error or not code:
            raise refusal(error or "it sent no code", error_description_)
        claims = asyncio.run(
            sign_on.client.redeem(attempt, call.page_request.origin + _CALLBACK, code)
        )
        sessions.start(call, authenticator.signed_on(sign_on.caller(claims)))
    except (DeniedError, UnavailableError) as failure:
        return _failure(call, failure, wanted, "provider")
    return rendering.see_other(local(wanted))


@router.post(SIGN_OUT, role="reader", pool="sign_in", most_kib=_FORM_KIB)
def sign_out(call: Call) -> Response:
    sessions.end(call)
    return rendering.see_other(links.to(SIGN_IN, after="sign-out"))


def _cookie(state: str) -> str:
    """Each attempt has its own cookie, so that two tabs can sign in at once."""
    return f"attempt-{state[:8]}"


def _failure(call: Call, error: DeniedError | UnavailableError, wanted: str, way: str) -> Response:
    if isinstance(error, DeniedError):
        detail = f"{status_of(error)} for a sign-in by {way}, from {call.address}"
        call.state.runtime.denials.note(None, WEB, error.subject, detail)
    else:
        _log.warning("a sign-in failed", extra={"error": str(error)})
    response = _page(call, wanted, status_of(error), faults={way: str(error)})
    response.headers.update(headers_of(error))
    return response


def _page(
    call: Call,
    wanted: str,
    status: int = 200,
    after: str = "",
    faults: dict[str, str] | None = None,
) -> Response:
    settings = call.state.settings
    return rendering.page(
        call,
        "sign-in.html",
        status,
        wanted=local(wanted),
        after=after,
        faults=faults or {},
        provider=settings.oidc_client_id and urlsplit(settings.oidc_issuer).hostname,
        # The attempt's cookie has to be set by the host that the provider redirects to.
        to_provider=links.to(settings.public_origin + _TO_PROVIDER, next=local(wanted)),
    )
