"""The commands that serve the catalog, over HTTP and MCP, and those for tokens."""

import dataclasses
import os
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import click

from kg import Catalog, Token
from kg.model.actors import ROLES
from kg.model.names import counted
from kg.model.times import seconds_in
from kg.operations.administration import CreateToken, ListTokens, RevokeToken

from ..http.settings import Settings
from .options import command
from .session import (
    data_folder,
    ledger_url,
    no_catalog,
    opened,
    server_url,
    show,
    wants_json,
    warn,
)
from .text import moment, table

commands = click.Group()

_Command = TypeVar("_Command", bound=Callable[..., Any])


def setting_options(*prefixes: str) -> Callable[[_Command], _Command]:
    """An option for each setting whose name starts with one of the prefixes."""

    def decorate(function: _Command) -> _Command:
        for setting in reversed(dataclasses.fields(Settings)):
            if setting.name.startswith(prefixes):
                repeats = isinstance(setting.default, tuple)
                function = click.option(
                    f"--{setting.name.replace('_', '-')}",
                    type=str if repeats else setting.type,
                    multiple=repeats,
                    is_flag=setting.type is bool,
                    default=setting.default,
                    envvar=f"CATAGRAPH_{setting.name.upper()}",
                    help=setting.metadata["help"],
                    show_default=bool(setting.default),
                    show_envvar=True,
                )(function)
        return function

    return decorate


@command(commands, json=False)
@setting_options("")
def serve(**settings: Any) -> None:
    """Serve the catalog over HTTP, until SIGTERM or Ctrl-C.

    On loopback, with no token made and no --oidc-issuer or --public-url, anyone on this machine
    may call it. With CATAGRAPH_LEDGER set to a PostgreSQL URL, it is one of any number of nodes.

    \b
    Examples:
      catagraph serve
      catagraph serve --host 0.0.0.0 --tls-cert chain.pem --tls-key key.pem
    """
    from .. import server

    server.serve(data_folder(), ledger_url(), Settings(**settings))


@command(commands, json=False)
@click.option("--allow-writes", is_flag=True, help="Add the tools edit and ingest.")
def mcp(allow_writes: bool) -> None:
    """Speak MCP to an assistant, over standard input and output.

    The catalog is opened for each call, so other commands and a server can use it meanwhile.

    \b
    Example:
      catagraph mcp --data ~/catalog
    """
    from ..mcp.server import serve_stdio

    if url := server_url():
        token = os.environ.get("CATAGRAPH_TOKEN")
        serve_stdio(partial(Catalog.connect, url, token, assistant=True), may_write=allow_writes)
        return
    folder, ledger = data_folder().expanduser().absolute(), ledger_url()

    def open_folder() -> Catalog:
        """Never creates a catalog: a client may start this in any folder."""
        if not Catalog.exists(folder, ledger=ledger):
            raise no_catalog(folder, ledger)
        return Catalog.open(folder, ledger=ledger, assistant=True)

    serve_stdio(open_folder, may_write=allow_writes)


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


@command(token, CreateToken, name="create")
@click.option("--role", type=click.Choice(ROLES), required=True, help="What it may do.")
@click.option(
    "--expires",
    "expires_in",
    metavar="TIME",
    callback=_duration,
    help="Such as 90d.  [default: never]",
)
def create_token(**fields: Any) -> None:
    """Make a token, and show it this once.

    NAME is the source of what is written with it. From now on the server asks for a token.

    \b
    Example:
      catagraph token create airflow --role editor --bot --expires 90d
    """
    with opened(create=True) as catalog:
        made = catalog.create_token(**fields)
    if not wants_json():
        warn(
            f"Made the {made.role} token {made.name}, with the id {made.id}. It is not shown again."
        )
    show(made, str(made.token))


@command(token, ListTokens, name="list")
def list_tokens() -> None:
    """List the tokens, without their secrets.

    \b
    Example:
      catagraph token list
    """
    with opened() as catalog:
        found = catalog.tokens()
    show(found, _tokens)


def _tokens(found: list[Token]) -> str:
    if not found:
        return "There is no token, so a server on loopback is open to this machine."
    rows = [[t.name, t.id, t.role + ", bot" * t.bot, t.state, moment(t.expires_at)] for t in found]
    return "\n".join(table([["token", "id", "role", "state", "expires"], *rows]))


@command(token, RevokeToken, name="revoke")
def revoke_token(name: str) -> None:
    """Revoke the tokens of a name, or the one with an id.

    \b
    Example:
      catagraph token revoke airflow
    """
    with opened() as catalog:
        count = catalog.revoke_token(name)
    show({"revoked": count}, f"Revoked {counted(count, 'token')}.")
