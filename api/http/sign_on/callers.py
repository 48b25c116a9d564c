"""Makes a caller of a verified token: a name from its claims, a role and teams from its groups."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec

from kg import DeniedError, UnreadableError
from kg.formats import yaml_text
from kg.model.actors import LONGEST_NAME, ROLES, Role, is_actor_name

from ..access import Caller
from ..settings import Settings
from .client import OidcClient
from .discovery import Discovery
from .provider import Claims, Provider

_CLIENT_CLAIMS = ("client_id", "azp", "appid", "cid", "sub")
"""Where providers put the name of a client."""
_SPACED_CLAIMS = ("scope", "scp")
_DECIDING = (
    "issuer",
    "audience",
    "client_id",
    "default_role",
    "groups_claim",
    "name_claim",
    "emails",
)
_CURE = f"A group may have role ({', '.join(ROLES)}), teams (a list of names) and bot (true)."


class Grant(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    role: Role | None = None
    teams: tuple[str, ...] = ()
    bot: bool = False


def load_grants(file: Path) -> dict[str, Grant]:
    """Reads the file that says what each of the provider's groups is given."""
    values = yaml_text.read_settings(file, "--oidc-groups")
    if len(values) != 1 or not isinstance(values[0], dict):
        raise UnreadableError(
            f'{file}: this has to be one mapping. Write "a-group: {{role: reader}}".'
        )
    grants = {}
    for group, given in values[0].items():
        try:
            grants[group] = msgspec.convert(given, Grant)
        except msgspec.ValidationError as error:
            cause = str(error).replace("$.", "")
            raise UnreadableError(f'{file}: group "{group}": {cause}. {_CURE}') from None
    return grants


class SignOn:
    def __init__(self, settings: Settings) -> None:
        self._settings, self.audience = settings, settings.oidc_audience
        self._grants = load_grants(Path(settings.oidc_groups)) if settings.oidc_groups else {}
        self._group_claims = [each.strip() for each in settings.oidc_groups_claim.split(",")]
        discovery = Discovery(settings.oidc_issuer, settings.oidc_ca)
        self.provider = Provider(discovery, settings.oidc_refresh_seconds)
        self.client = OidcClient(settings, self.provider) if settings.oidc_client_id else None
        deciding = [getattr(settings, f"oidc_{name}") for name in _DECIDING]
        self.terms = hashlib.sha256(msgspec.json.encode([deciding, self._grants])).hexdigest()
        """A digest of the settings that decide names and roles. Sessions end when it changes."""

    def close(self) -> None:
        self.provider.close()

    def caller(self, claims: Claims) -> Caller:
        held = {group for claim in self._group_claims for group in _groups(claims, claim)}
        grants = [self._grants[group] for group in held if group in self._grants]
        is_bot = any(grant.bot for grant in grants)
        name = self._name(claims, is_bot=is_bot)
        roles: set[str] = {grant.role for grant in grants if grant.role}
        roles = roles or {self._settings.oidc_default_role}
        role = next((each for each in reversed(ROLES) if each in roles), None)
        if role is None:
            raise DeniedError(
                f"{name} has no role here: no group in the token's "
                f"{' or '.join(self._group_claims)} claim gives one. "
                "Ask an admin to add you to a group, or yours to --oidc-groups.",
                f"user:{name}",
            )
        teams = {team for grant in grants for team in grant.teams}
        return Caller(name, role, is_bot, tuple(sorted(teams)))

    def _name(self, claims: Claims, *, is_bot: bool) -> str:
        wanted = self._settings.oidc_name_claim
        for claim in (wanted, *_CLIENT_CLAIMS) if is_bot else (wanted,):
            if name := _claim(claims, claim):
                break
        else:
            raise DeniedError(
                f"The token has no {wanted} claim to name its holder. Have the provider add it, "
                "or set --oidc-name-claim. A client needs a group that has bot: true."
            )
        is_verified = claims.get("email_verified") in (True, "true")
        if claim == "email" and not (is_verified or self._settings.oidc_emails == "any"):
            raise DeniedError(
                "The token's email is not verified. Verify it with the provider. "
                "If users cannot set their own there, an admin may set --oidc-emails any."
            )
        if not (isinstance(name, str) and is_actor_name(name)):
            raise DeniedError(
                f"The token's {claim} claim cannot be a name here. It has to be printable text of "
                f"at most {LONGEST_NAME} characters, and not one of the catalog's own sources."
            )
        return name


def _groups(claims: Claims, claim: str) -> list[str]:
    match _claim(claims, claim):
        case None if _claim(claims, f"_claim_names.{claim}"):
            raise DeniedError(
                f"The provider left the {claim} claim out of the token, as it does when there are "
                "too many. Have it send only those that are assigned to this application."
            )
        case None:
            return []
        case str(text):
            return text.split() if claim in _SPACED_CLAIMS else [text]
        case list(listed) if all(isinstance(each, str) for each in listed):
            return listed
    raise DeniedError(
        f"The token's {claim} claim is neither text nor a list of texts. "
        "Have an admin check --oidc-groups-claim."
    )


def _claim(claims: Any, path: str) -> Any:
    """A dot leads into an object, unless it is part of a key, as in a claim named by a URL."""
    if not isinstance(claims, dict):
        return None
    if path in claims:
        return claims[path]
    outer = (key for key in claims if path.startswith(f"{key}."))
    inner = (_claim(claims[key], path[len(key) + 1 :]) for key in outer)
    return next((value for value in inner if value is not None), None)
