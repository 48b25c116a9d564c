"""The commands that make a backup, and a catalog of one."""

from pathlib import Path

import click

from api.cli.progress import progress_bar
from api.cli.session import (
    data_folder,
    data_option,
    json_option,
    ledger_url,
    opened,
    say,
    server_url,
    showing_warnings,
    to_json,
    warn,
)
from kg import Catalog, UsageError
from kg.model.times import iso
from kg.runtime.backup.answers import Backup

commands = click.Group()


def _described(backup: Backup) -> str:
    return f"the catalog as of {iso(backup.time)}, through change {backup.sequence:,}"


@commands.command()
@click.argument("file", type=Path)
@json_option
@data_option
def backup(file: Path, as_json: bool) -> None:
    """Write the whole ledger to a file, while writes go on.

    Passwords and keys are encrypted in it. Keep their key apart: CATAGRAPH_KEY, or else the
    file `key` in the data folder.

    \b
    Example:
      catagraph backup catalog.backup
    """
    with opened() as catalog:
        made = catalog.backup(file)
    say(to_json(made.as_json()) if as_json else f"Backed up {_described(made)}.")
    if made.key:
        warn(
            f"Its secrets need the key with the id {made.key}, which it does not hold. Keep a copy "
            'of CATAGRAPH_KEY, or else of the file "key" in the data folder.'
        )


@commands.command()
@click.argument("file", type=Path)
@json_option
@data_option
def restore(file: Path, as_json: bool) -> None:
    """Make a catalog of a backup, in an empty folder.

    With CATAGRAPH_LEDGER, its ledger is in that database, which has to be empty too.
    Its secrets stay locked until CATAGRAPH_KEY, or the file `key` in the folder, has their key.

    \b
    Example:
      catagraph restore catalog.backup --data restored

    \b
    To move a catalog to PostgreSQL, stop its server, and then:
      catagraph backup catalog.backup
      export CATAGRAPH_LEDGER=postgresql://... CATAGRAPH_DATA=a-new-folder
      catagraph restore catalog.backup
    """
    if server_url():
        raise UsageError(
            "A backup is not restored through a server. Unset CATAGRAPH_URL, or give --data."
        )
    with showing_warnings(), progress_bar() as progress:
        restored = Catalog.restore(file, data_folder(), ledger=ledger_url(), progress=progress)
    say(to_json(restored.as_json()) if as_json else f"Restored {_described(restored)}.")
