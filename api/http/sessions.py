"""Finds the caller of a request by token or cookie, and signs a browser in and out."""

import asyncio
import math
from functools import partial

from kg import UnavailableError
from kg.model.actors import BrowserSession
from kg.model.times import now

from .access import Caller, UnknownTokenError, bearer
from .calls import AppState, Call
from .errors import UnauthenticatedError
from .page_requests import SESSION, PageRequest


class NotSignedInError(UnauthenticatedError):
    """The request has no token, and no cookie that counts."""


async def authenticate(call: Call) -> None:
    """Sets the call's `caller`. A bearer token comes before a cookie."""
    state = call.state
    if call.takes_cookie and not (bearer(call.headers) or state.authenticator.is_open):
        find = partial(resume, state, call.page_request)
        caller = await asyncio.to_thread(find) if state.runtime.freshness else find()
        if not caller:
            raise NotSignedInError("You are not signed in. Sign in, or send a bearer token.")
        call.caller = caller
        return
    try:
        call.caller = await state.authenticator.admit(call.headers)
    except UnknownTokenError:
        if call.is_fresh:
            raise
        message = "The ledger is away, so a new token cannot be checked. Try again."
        raise UnavailableError(message) from None


async def refuse_forgery(call: Call, most_kib: int, *, is_public: bool) -> None:
    """Checks a form. A proxy may add a bearer token, so the origin counts even with one."""
    call.page_request.require_own_origin()
    body = await call.body(most_kib)
    if is_public or not bearer(call.headers):
        await call.run_in("read", partial(call.page_request.require_form_token, body))


def resume(state: AppState, page_request: PageRequest) -> Caller | None:
    runtime, sign_on = state.runtime, state.authenticator.sign_on
    secret = page_request.cookies.get(SESSION)
    if not (session := secret and runtime.browser_sessions.find(secret)):
        return None
    if session.token_id:
        holds = runtime.tokens.is_valid(session.token_id)
    else:
        is_on_same_terms = sign_on is not None and sign_on.terms == session.terms
        holds = is_on_same_terms and not runtime.tokens.is_in_use(session.name)
    page_request.has_session = holds
    return Caller(session.name, session.role, session.bot, session.teams) if holds else None


def start(call: Call, caller: Caller, token_id: str | None = None, ends: int | None = None) -> None:
    """Starts a session, by a token or else by the provider. It expires by the time `ends`."""
    end(call)
    sign_on = call.state.authenticator.sign_on
    longest = call.state.settings.session_hours * 3_600_000
    expires_at = int(min(now() + longest, ends or math.inf))
    terms = sign_on.terms if sign_on and not token_id else None
    actor = caller.acting_by(call.protocol)
    who = (actor.name, caller.role, caller.is_bot, caller.teams)
    how = f"by token {token_id}" if token_id else "by the provider"
    secret = call.state.runtime.browser_sessions.start(
        actor,
        BrowserSession(*who, expires_at, token_id, terms),
        f"{caller.role}, {how}, from {call.address}",
    )
    call.page_request.cookies.set(SESSION, secret, math.ceil((expires_at - now()) / 1000))


def end(call: Call) -> None:
    if secret := call.page_request.cookies.get(SESSION):
        call.state.runtime.browser_sessions.end(secret, call.protocol)
        call.page_request.cookies.drop(SESSION)
