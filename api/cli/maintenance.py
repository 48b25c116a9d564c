"""The commands that look after the store: verifying, backups and retention."""

from pathlib import Path

import click

from kg import Backup, Catalog, RetentionStatus, UsageError, Verification
from kg.model.times import iso
from kg.operations.administration import ApplyRetention, Rebuild, SetRetention, Verify

from .options import command, data_option, json_option
from .session import (
    AT_FAULT,
    data_folder,
    exit_with,
    ledger_url,
    opened,
    progress_bar,
    server_url,
    show,
    showing_warnings,
    warn,
)
from .text import moment, table

commands = click.Group()


@command(commands, Verify)
def verify() -> None:
    """Compare the graph and the search index with the ledger.

    \b
    Example:
      catagraph verify
    """
    with opened() as catalog:
        result = catalog.verify()
    _end_verification(result)


@command(commands, Rebuild)
def rebuild() -> None:
    """Make the graph and the search index anew from the ledger.

    This also gives back the space of deleted text.

    \b
    Example:
      catagraph rebuild
    """
    with opened() as catalog:
        result = catalog.rebuild()
    _end_verification(result)


def _end_verification(result: Verification) -> None:
    show(result, _verification)
    exit_with(0 if result.consistent else AT_FAULT)


def _verification(result: Verification) -> str:
    if result.consistent:
        return f"Consistent: {result.entities:,} entities and edges, {result.triples:,} triples."
    return "\n".join([*result.problems, "Not consistent. Mend it with: catagraph rebuild"])


@command(commands)
@click.argument("file", type=Path)
def backup(file: Path) -> None:
    """Write the whole ledger to a file, while writes go on.

    Passwords and keys are encrypted in it. Keep their key apart: CATAGRAPH_KEY, or else the
    file `key` in the data folder.

    \b
    Example:
      catagraph backup catalog.backup
    """
    with opened() as catalog:
        made = catalog.backup(file)
    show(made, f"Backed up {_described(made)}.")
    if made.key:
        warn(
            f"Its secrets need the key with the id {made.key}, which it does not hold. Keep a copy "
            'of CATAGRAPH_KEY, or else of the file "key" in the data folder.'
        )


@command(commands)
@click.argument("file", type=Path)
def restore(file: Path) -> None:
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
    show(restored, f"Restored {_described(restored)}.")


def _described(backup: Backup) -> str:
    return f"the catalog as of {iso(backup.time)}, through change {backup.sequence:,}"


@commands.group(invoke_without_command=True)
@json_option
@data_option
def retention() -> None:
    """Show how long each kind of thing is kept.

    \b
    Examples:
      catagraph retention
      catagraph retention set versions 90d
    """
    if click.get_current_context().invoked_subcommand is None:
        with opened() as catalog:
            status = catalog.retention()
        show(status, _retention)


@command(retention, SetRetention, name="set")
def set_retention(kind: str, limit: str) -> None:
    """Keep a kind of thing for a time such as 90d, or forever.

    A server starts on it at once, and what has expired does not come back.

    \b
    Example:
      catagraph retention set samples 30d
    """
    with opened() as catalog:
        status = catalog.set_retention(kind, limit)
    show(status, _retention)


@command(retention, ApplyRetention, name="apply")
def apply_retention() -> None:
    """Expire all that is due. A server does so by itself.

    \b
    Example:
      catagraph retention apply
    """
    with opened() as catalog:
        report = catalog.apply_retention()
    counts = ", ".join(f"{kind} {count:,}" for kind, count in report.expired.items())
    show(report, "\n".join([f"Expired: {counts}.", *_remarks(report)]))
    exit_with(AT_FAULT if report.refused else 0)


def _retention(status: RetentionStatus) -> str:
    return "\n".join(table([("kind", "kept"), *status.limits.items()]) + _remarks(status))


def _remarks(status: RetentionStatus) -> list[str]:
    lines = [
        f"Versions are held back, because {name} has yet to be sent their events."
        for name in status.held_back_by
    ]
    if status.earliest_time is not None:
        since = moment(status.earliest_time)
        lines.insert(0, f"History starts at {since}, and events after {status.earliest_cursor}.")
    if status.purging:
        lines.append("Removing erased text from this node's files is under way.")
    return lines + status.refused
