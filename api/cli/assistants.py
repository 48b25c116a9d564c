"""The command that an assistant's client starts."""

import os
from functools import partial

import click

from api.cli.session import data_folder, data_option, ledger_url, no_catalog, server_url
from kg import Catalog

commands = click.Group()


@commands.command()
@click.option("--allow-writes", is_flag=True, help="Add the tools edit and ingest.")
@data_option
def mcp(allow_writes: bool) -> None:
    """Speak MCP to an assistant, over standard input and output.

    The catalog is opened for each call, so other commands and a server can use it meanwhile.

    \b
    Example:
      catagraph mcp --data ~/catalog
    """
    from api.mcp import stdio

    if url := server_url():
        token = os.environ.get("CATAGRAPH_TOKEN")
        stdio.serve(partial(Catalog.connect, url, token, assistant=True), may_write=allow_writes)
        return
    folder, ledger = data_folder().expanduser().absolute(), ledger_url()

    def open_folder() -> Catalog:
        """A client starts this in any folder, and an empty catalog's answers would mislead."""
        if not Catalog.exists(folder, ledger=ledger):
            raise no_catalog(folder, ledger)
        return Catalog.open(folder, ledger=ledger, assistant=True)

    stdio.serve(open_folder, may_write=allow_writes)
