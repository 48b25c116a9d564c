"""The commands for standards."""

from collections import Counter
from collections.abc import Sequence

import click

from kg import Standard
from kg.model.names import counted
from kg.model.publishers import PUBLICATIONS
from kg.operations.standards import Hold, ListStandards, Release, RemoveStandard

from .options import command
from .session import opened, show
from .text import moment, table

commands = click.Group()

_WORDS = {
    "shapes": ("file of shapes", "files of shapes"),
    "schema": ("JSON Schema", "JSON Schemas"),
    "ontology": ("ontology", "ontologies"),
    "context": ("context", "contexts"),
}


@commands.group()
def standard() -> None:
    """Keep other people's shapes, JSON Schemas, ontologies and JSON-LD contexts.

    \b
    Example:
      catagraph standard add dcat-ap
    """


@command(standard, name="add")
@click.argument("name")
@click.argument("files", metavar="[FILE|URL]...", nargs=-1)
@click.option(
    "--context",
    "contexts",
    metavar="URL=FILE",
    multiple=True,
    help="The JSON-LD context that documents name by this URL. May be repeated.",
)
def add_standard(name: str, files: Sequence[str], contexts: Sequence[str]) -> None:
    """Store a standard, or its next version.

    These need only their name, and are downloaded once from their publishers: dcat-ap, dcat-us,
    odcs, openlineage, schema.org and openmetadata.

    \b
    Examples:
      catagraph standard add dcat-ap
      catagraph standard add ours shapes.ttl --context https://example.org/context=context.jsonld
    """
    pairs = [each.rpartition("=") for each in contexts]
    if not all(url and file for url, _, file in pairs):
        raise click.UsageError("Write --context as URL=FILE.")
    with opened(create=True) as catalog:
        added = catalog.add_standard(name, *files, contexts={url: file for url, _, file in pairs})
    show(added, f"The standard {name} is at version {added.version}. It has {_contents(added)}.")


@command(standard, ListStandards, name="list")
def list_standards() -> None:
    """List the standards. With --json, their files and hashes too.

    \b
    Example:
      catagraph standard list
    """
    with opened() as catalog:
        found = catalog.standards()
    show(found, _standards)


@command(standard, RemoveStandard, name="remove")
def remove_standard(name: str) -> None:
    """Remove a standard, with its contexts. What was ingested stays.

    \b
    Example:
      catagraph standard remove dcat-ap
    """
    with opened() as catalog:
        catalog.remove_standard(name)
    show({"removed": name}, f"Removed the standard {name}.")


@command(standard, Hold)
def hold(name: str, sources: Sequence[str], tokens: Sequence[str]) -> None:
    """Refuse what a source or a token sends, on any protocol, unless it conforms.

    \b
    Examples:
      catagraph standard hold openlineage --token airflow
      catagraph standard hold dcat-ap --source portal
    """
    with opened() as catalog:
        found = catalog.hold_to_standard(name, sources=sources, tokens=tokens)
    show(found, f"The standard {name} holds: {_held(found)}.")


@command(standard, Release)
def release(sources: Sequence[str], tokens: Sequence[str]) -> None:
    """End the hold of a source or a token to its standard.

    \b
    Example:
      catagraph standard release --token airflow
    """
    with opened() as catalog:
        released = catalog.release_from_standard(sources=sources, tokens=tokens)
    show({"released": released}, f"Ended {counted(released, 'hold')}.")


def _contents(found: Standard) -> str:
    counts = Counter[str](file.kind for file in found.files)
    return ", ".join(counted(counts[k], *words) for k, words in _WORDS.items() if counts[k])


def _held(found: Standard) -> str:
    sources, tokens = (f"source {s}" for s in found.sources), (f"token {t}" for t in found.tokens)
    return ", ".join([*sources, *tokens])


def _standards(found: list[Standard]) -> str:
    rows = [
        [s.name, str(s.version), _contents(s), s.author, moment(s.time), _held(s)] for s in found
    ]
    lines = table([["standard", "version", "has", "by", "at", "holds"], *rows])
    known = f"Known by name: {', '.join(PUBLICATIONS)}."
    return "\n".join([*(lines if found else ["No standard has been added."]), known])
