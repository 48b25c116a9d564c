"""The admins' pages: tokens, policies, approval rules and write limits, and webhooks."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any, cast
from urllib.parse import urlsplit

from starlette.responses import Response

from kg import NotFoundError, Token, UsageError
from kg.model import filters
from kg.model.actors import ROLES, Role
from kg.model.entities import ChangeKind
from kg.model.events import PROPOSAL
from kg.model.filters import Selection
from kg.model.model import ready_made_policies
from kg.model.proposals import SUBJECT, WriteLimit
from kg.model.times import seconds_in
from kg.operations.administration import (
    AddWebhook,
    CreateToken,
    ListTokens,
    ListWebhooks,
    RemoveWebhook,
    RevokeToken,
)
from kg.operations.approvals import (
    ListApprovals,
    ListLimits,
    RemoveApproval,
    RemoveLimit,
    RequireApproval,
    SetLimit,
)
from kg.operations.policies import AddPolicy, ListPolicies, RemovePolicy
from kg.operations.view import View

from ..http import sessions
from ..http.access import Caller
from ..http.calls import Call
from . import links, rendering
from .admin_forms import ActionResult, AdminForm, Question, Tab

router = rendering.router()

_MODES = {
    "audit": "Violations are only reported.",
    "warn": "A write that adds a violation is stored, with a warning.",
    "enforce": "A write that adds a violation is refused.",
}


@router.get("/admin", role="admin")
def first_tab(call: Call) -> Response:
    return tokens.page(call)


def _tokens(call: Call) -> dict[str, Any]:
    is_open = call.state.authenticator.is_open
    return {"tokens": call.session.run(ListTokens()), "roles": ROLES, "is_open": is_open}


tokens = Tab(router, "tokens", _tokens)


@tokens.action("create")
def create_token(call: Call, form: AdminForm) -> Question | ActionResult:
    role = cast(Role, filters.choice("role", form.text("role"), ROLES))
    life = form.text("expires")
    if life and seconds_in(life) is None:
        raise UsageError(f"{life!r} is not a duration. Write one such as 90d.")
    if is_first := call.state.authenticator.is_open:
        if role != "admin":
            raise UsageError("The first token has to be an admin's, or you would be locked out.")
        if not form.is_confirmed:
            consequences = [
                "From then on, every person and tool needs a token to use this server.",
                "This browser is signed in with the new token. Keep it, to sign in again.",
            ]
            return Question("Create the first token?", consequences, "Create the first token")
    wanted = CreateToken(form.text("name"), role, bool(form.text("bot")), seconds_in(life))
    made = call.session.run(wanted)
    if is_first:
        call.caller, call.page_request.has_session = Caller(made.name, role, made.bot), True
        sessions.start(call, call.caller, made.id, made.expires_at)
    return ActionResult(f"Created a token for {made.name}, with the role {role}.", made.token)


# As over the API, a revocation does not queue behind the writes of the token that it revokes.
@tokens.action("revoke", pool="read")
def revoke_token(call: Call, form: AdminForm) -> Question | ActionResult:
    valid = [each for each in call.session.run(ListTokens()) if each.state == "valid"]
    token = next((each for each in valid if each.id == form.raw("target")), None)
    if token is None:
        raise NotFoundError("That token has expired or been revoked already.")
    if not form.is_confirmed:
        title = f"Revoke the token {token.id} of {token.name}?"
        return Question(title, [*_after_revoking(call, token, valid)], "Revoke the token")
    call.session.run(RevokeToken(token.id))
    return ActionResult(f"Revoked the token {token.id} of {token.name}.")


def _after_revoking(call: Call, token: Token, valid: list[Token]) -> Iterable[str]:
    yield "It stops working at once, and browsers that signed in with it are signed out."
    yield "This cannot be undone. What was written with it stays."
    if token.name == call.caller.name:
        yield "It has your own name. If you signed in with it, you are signed out too."
    if [each for each in valid if each.role == "admin"] == [token]:
        yield "It is the last token with the role admin. Create another first, to keep access."


def _policies(call: Call) -> dict[str, Any]:
    added = {each.name: each for each in call.session.run(ListPolicies())}
    ready = {name: path for name, path in ready_made_policies().items() if name not in added}
    purposes = {name: _opening_comment(path.read_text("utf-8")) for name, path in ready.items()}
    return {"policies": [*added.values()], "ready_made": purposes, "modes": _MODES}


def _opening_comment(turtle: str) -> str:
    lines = takewhile(lambda line: line.startswith("#"), turtle.splitlines())
    return " ".join(line.removeprefix("# ") for line in lines)


def _policy_form(call: Call, name: str) -> AdminForm:
    for each in call.session.run(ListPolicies()):
        if each.name == name:
            return AdminForm(
                [("name", name), ("mode", each.mode), ("shapes", "".join(each.files.values()))]
            )
    raise NotFoundError(f"There is no policy named {name!r}.")


policies = Tab(router, "policies", _policies, _policy_form)


@policies.action("save", pool="bulk")
def save_policy(call: Call, form: AdminForm) -> Question | ActionResult:
    name, shapes = form.text("name"), form.raw("shapes")
    mode = filters.choice("mode", form.text("mode"), _MODES)
    if ready := form.text("ready"):
        name = filters.choice("policy", ready, ready_made_policies())
        shapes = ready_made_policies()[name].read_text("utf-8")
    for old in () if form.is_confirmed else call.session.run(ListPolicies()):
        if old.name == name:
            is_same = [shapes] == [*old.files.values()]
            consequences = [
                f"Version {old.version}, in the mode {old.mode}, goes out of force.",
                f"The new one has {'the same' if is_same else 'other'} shapes. {_MODES[mode]}",
            ]
            return Question(f"Replace the policy {name}?", consequences, "Replace the policy")
    added = call.session.run(AddPolicy(name, shapes, mode, limit=0))  # type: ignore[arg-type]
    call.warnings += (each.message for each in added.warnings)
    [score] = added.policies or []
    failing = f" Entities that violate it today: {score.failing:,} of {score.checked:,}."
    report = ("See its report", links.to("/policies", policy=name))
    return ActionResult(f"The policy {name} is in force. {_MODES[mode]}{failing}", link=report)


@policies.action("remove")
def remove_policy(call: Call, form: AdminForm) -> Question | ActionResult:
    name = form.raw("target")
    if not form.is_confirmed:
        consequences = [
            "Writes are no longer checked against it, and it leaves the scores.",
            "No entity changes. To add it again later, you need its shapes.",
        ]
        return Question(f"Remove the policy {name}?", consequences, "Remove the policy")
    return ActionResult(f"Removed the policy {call.session.run(RemovePolicy(name))}.")


def _rules(call: Call) -> dict[str, Any]:
    run = call.session.run
    with call.session.view() as view:
        choices = {
            "domains": _names(view, ["domain"]),
            "glossaries": _names(view, ["glossary"]),
            "services": _names(view, view.model.services),
        }
        holders = [f"team:{name}" for name in _names(view, ["team"])]
    holders += sorted({each.name for each in run(ListTokens()) if each.state == "valid"})
    listed = {"approvals": run(ListApprovals()), "limits": run(ListLimits()), "holders": holders}
    return choices | listed


def _names(view: View, types: Iterable[str]) -> list[str]:
    return sorted({each.full_name for kind in types for each in view.every(Selection(kind))})


def _limit_of(call: Call, holder: str) -> WriteLimit | None:
    if holder.startswith("team:"):
        with call.session.view() as view:
            holder = view.find_entity(holder, deleted=True).typed_name
    return next((each for each in call.session.run(ListLimits()) if each.holder == holder), None)


def _limit_form(call: Call, holder: str) -> AdminForm:
    if not (limit := _limit_of(call, holder)):
        raise NotFoundError(f"{holder} has no limit.")
    domains = [("domains", each) for each in limit.domains]
    services = [("services", each) for each in limit.services]
    return AdminForm(
        [("holder", holder), *domains, *services, ("subjects", "\n".join(limit.subjects))]
    )


rules = Tab(router, "rules", _rules, _limit_form)


@rules.action("require")
def require_approval(call: Call, form: AdminForm) -> Question | ActionResult:
    ref, owners = form.text("scope") or f"{SUBJECT}:{form.text('subject')}", form.each("owners")
    for old in () if form.is_confirmed else call.session.run(ListApprovals()):
        if old.key == ref:
            new = " or ".join(owners) or "the owners of its topic"
            consequences = [f"Until now: {' or '.join(old.owners)}.", f"From now on: {new}."]
            return Question(f"Replace who approves for the {old}?", consequences, "Replace them")
    rule = call.session.run(RequireApproval(ref, owners))
    return ActionResult(
        f"The {rule} now requires approval by {' or '.join(rule.owners) or 'an admin'}."
    )


@rules.action("release")
def remove_approval(call: Call, form: AdminForm) -> Question | ActionResult:
    found = (each for each in call.session.run(ListApprovals()) if each.key == form.raw("target"))
    if not (rule := next(found, None)):
        raise NotFoundError("That no longer requires approval.")
    if not form.is_confirmed:
        consequences = [
            "Editors' changes there are stored at once, unless another rule or a limit applies.",
            "Open proposals stay open. If they await no other rule, any other editor can decide.",
        ]
        return Question(f"Stop requiring approval for the {rule}?", consequences, "Remove the rule")
    call.session.run(RemoveApproval(rule.key))
    return ActionResult(f"The {rule} no longer requires approval.")


@rules.action("limit")
def set_limit(call: Call, form: AdminForm) -> Question | ActionResult:
    holder = form.text("holder")
    places = (form.each("domains"), form.each("services"), form.each("subjects"))
    if any(places) and not form.is_confirmed and (old := _limit_of(call, holder)):
        new = WriteLimit(holder, *places)
        consequences = [f"Until now: {old}.", f"From now on: {new}."]
        return Question(f"Replace the limit of {old.holder}?", consequences, "Replace the limit")
    limit = call.session.run(SetLimit(holder, *places))
    return ActionResult(f"{limit.holder} may now write only: {limit}.")


@rules.action("lift")
def remove_limit(call: Call, form: AdminForm) -> Question | ActionResult:
    holder = form.raw("target")
    if not form.is_confirmed:
        consequences = [
            "They may then write anywhere, unless another limit applies to them, such as a team's.",
            "Approval rules still apply.",
        ]
        return Question(f"Lift the limit of {holder}?", consequences, "Lift the limit")
    return ActionResult(f"Lifted the limit of {call.session.run(RemoveLimit(holder))}.")


def _webhooks(call: Call) -> dict[str, Any]:
    """It lists only each URL's host, because the rest may hold a secret."""
    found = [(each, urlsplit(each.url).hostname) for each in call.session.run(ListWebhooks())]
    kinds = [each.value for each in ChangeKind]
    return {"webhooks": found, "types": sorted({*call.state.model.types, PROPOSAL}), "kinds": kinds}


webhooks = Tab(router, "webhooks", _webhooks)


@webhooks.action("add")
def add_webhook(call: Call, form: AdminForm) -> ActionResult:
    wanted = (form.each("types"), form.each("kinds"), form.text("within") or None)
    allowed = form.words("allow")
    made = call.session.run(AddWebhook(form.text("name"), form.text("url"), *wanted, allowed))
    return ActionResult(
        f"Added the webhook {made.name}. This secret signs its deliveries.", made.secret
    )


@webhooks.action("remove")
def remove_webhook(call: Call, form: AdminForm) -> Question | ActionResult:
    name = form.raw("target")
    if not form.is_confirmed:
        consequences = [
            "It gets no more events, not even those that still wait for it.",
            "Its secret is deleted. A webhook that you add again gets a new one.",
        ]
        return Question(f"Remove the webhook {name}?", consequences, "Remove the webhook")
    return ActionResult(f"Removed the webhook {call.session.run(RemoveWebhook(name))}.")
