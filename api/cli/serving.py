"""The server, and who may call it."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import click

from api.cli import listings
from api.cli.session import (
    data_folder,
    data_option,
    json_option,
    ledger_url,
    opened,
    say,
    to_json,
    warn,
)
from api.http.settings import Settings
from kg.ledger.credentials import ROLES, Role
from kg.model.names import counted
from kg.model.times import seconds_in

commands = click.Group()

_Command = TypeVar("_Command", bound=Callable[..., Any])


def setting_options(*prefixes: str) -> Callable[[_Command], _Command]:
    """An option for each setting whose name starts so."""

    def decorate(command: _Command) -> _Command:
        for setting in reversed(dataclasses.fields(Settings)):
            if setting.name.startswith(prefixes):
                command = click.option(
                    f"--{setting.name.replace('_', '-')}",
                    type=setting.type,
                    is_flag=setting.type is bool,
                    default=setting.default,
                    envvar=f"CATAGRAPH_{setting.name.upper()}",
                    help=setting.metadata["help"],
                    show_default=bool(setting.default),
                    show_envvar=True,
                )(command)
        return command

    return decorate


@commands.command()
@setting_options("")
@data_option
def serve(**settings: Any) -> None:
    """Serve the catalog over HTTP, until SIGTERM or Ctrl-C.

    On loopback, with no token made and no --oidc-issuer or --public-url, anyone on this machine
    may call it. With CATAGRAPH_LEDGER set to a PostgreSQL URL, it is one of any number of nodes.

    \b
    Examples:
      catagraph serve
      catagraph serve --host 0.0.0.0 --tls-cert chain.pem --tls-key key.pem
    """
    from api import server

    server.serve(data_folder(), ledger_url(), Settings(**settings))


@commands.group()
def token() -> None:
    """Make, list and revoke bearer tokens.

    \b
    Example:
      catagraph token create airflow --role editor --bot
    """


def _duration(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if (seconds := seconds_in(text)) is None:
        raise click.BadParameter("write a number and s, m, h, d or w, as in 90d.")
    return seconds


@token.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), required=True, help="What it may do.")
@click.option("--bot", is_flag=True, help="Its patches are a source's word, not a person's.")
@click.option(
    "--expires", metavar="TIME", callback=_duration, help="Such as 90d.  [default: never]"
)
@json_option
@data_option
def create(name: str, role: Role, bot: bool, expires: int | None, as_json: bool) -> None:
    """Make a token, and show it this once.

    NAME is the source of what is written with it. From now on the server asks for a token.

    \b
    Example:
      catagraph token create airflow --role editor --bot --expires 90d
    """
    with opened(create=True) as catalog:
        made = catalog.create_token(name, role, bot=bot, expires_in=expires)
    if as_json:
        say(to_json(made.as_json()))
    else:
        warn(f"Made the {role} token {name}, with the id {made.id}. It is not shown again.")
        say(str(made.token))


@token.command("list")
@json_option
@data_option
def list_tokens(as_json: bool) -> None:
    """List the tokens, without their secrets.

    \b
    Example:
      catagraph token list
    """
    with opened() as catalog:
        found = catalog.tokens()
    say(to_json([each.as_json() for each in found]) if as_json else listings.tokens(found))


@token.command()
@click.argument("name")
@json_option
@data_option
def revoke(name: str, as_json: bool) -> None:
    """Revoke the tokens of a name, or the one with an id.

    \b
    Example:
      catagraph token revoke airflow
    """
    with opened() as catalog:
        count = catalog.revoke_token(name)
    say(to_json({"revoked": count}) if as_json else f"Revoked {counted(count, 'token')}.")
