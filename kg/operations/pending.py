"""The writes of the catalog's content."""

from typing import TYPE_CHECKING, Annotated

from kg.model.reports import IngestReport, ValidationReport
from kg.model.structure import Document
from kg.operations.base import Admin, Session, operation
from kg.operations.entities import Get
from kg.operations.fields import Doc, Inputs, Ref
from kg.writing import requests

if TYPE_CHECKING:
    from kg.writing.writer import Writer


def _writer(session: Session) -> "Writer":
    from kg.writing.writer import Writer

    return Writer(session.store, session.actor, session.warn)


@operation("ingest", http="POST /ingest", role="editor", pool="bulk", mcp=True)
class Ingest(Admin[IngestReport], frozen=True):
    """Stores each valid record, and lists the others under `refused`."""

    inputs: Inputs
    source: Annotated[str | None, Doc("The source that states the records.")] = None
    service: Annotated[str | None, Doc("The service of the assets in the files.")] = None
    sync: Annotated[bool, Doc("Retire what the source no longer lists.")] = False
    force: Annotated[bool, Doc("Retire even a large share of the source.")] = False
    atomic: Annotated[bool, Doc("Store all or nothing.")] = False
    dry_run: Annotated[bool, Doc("Report, and store nothing.")] = False
    topic: Annotated[str | None, Doc("The file is this topic's schema.")] = None
    moved: Annotated[bool, Doc("Move a dbt project's tables to where it builds them.")] = False

    def run(self, session: Session) -> IngestReport:
        options = requests.IngestOptions(*(getattr(self, f) for f in self.__struct_fields__[1:]))
        return _writer(session).ingest(self.inputs, options)


@operation("validate", http="POST /validate", role="editor", pool="bulk")
class Validate(Admin[ValidationReport], frozen=True):
    """Checks as `ingest` would, and stores nothing."""

    inputs: Inputs
    shapes: Inputs = ()

    def run(self, session: Session) -> ValidationReport:
        return _writer(session).validate(self.inputs, self.shapes)


@operation(
    "edit",
    http="POST /edit",
    role="editor",
    mcp=True,
    body=("description", "tags", "owners", "remove_tags", "remove_owners", "reset"),
)
class Edit(Admin[Document], frozen=True):
    """A person's change to an entity or a column."""

    ref: Ref
    description: Annotated[str | None, Doc("Empty text removes it.")] = None
    tags: Annotated[tuple[Ref, ...], Doc("A tag or term to add.")] = ()
    owners: Annotated[tuple[Ref, ...], Doc("An owner to add.")] = ()
    remove_tags: Annotated[tuple[Ref, ...], Doc("A tag or term to remove.")] = ()
    remove_owners: Annotated[tuple[Ref, ...], Doc("An owner to remove.")] = ()
    reset: Annotated[tuple[str, ...], Doc("A field to hand back to its sources.")] = ()

    def run(self, session: Session) -> Document:
        change = requests.Edit(*(getattr(self, f) for f in self.__struct_fields__[1:]))
        with session.store.ledger.write_lock:
            return session.run(Get(_writer(session).edit(self.ref, change).id))


@operation("rename", http="POST /rename", role="editor")
class Rename(Admin[Document], frozen=True):
    """Renames an entity within its parent, or a column."""

    ref: Ref
    name: Annotated[str, Doc("The new name.")]

    def run(self, session: Session) -> Document:
        with session.store.ledger.write_lock:
            return session.run(Get(_writer(session).rename(self.ref, self.name).id))


@operation("merge", http="POST /merge", role="editor", pool="bulk")
class Merge(Admin[Document], frozen=True):
    """Makes one entity part of another, with its lineage and history."""

    ref: Ref
    into: Annotated[Ref, Doc("The entity that stays.")]

    def run(self, session: Session) -> Document:
        with session.store.ledger.write_lock:
            return session.run(Get(_writer(session).merge(self.ref, self.into).id))


@operation("alias", http="POST /aliases", role="editor", pool="bulk", result_key="moved")
class Bind(Admin[int], frozen=True):
    """Binds a location to a service, and moves there what its tools have said."""

    location: Annotated[str, Doc("Where a tool says that the assets are.")]
    service: Annotated[str, Doc("The service's name.")]

    def run(self, session: Session) -> int:
        return _writer(session).alias(self.location, self.service)


@operation("delete", http="DELETE /entity", role="editor", result_key="deleted")
class Delete(Admin[int], frozen=True):
    """Takes an entity out of the graph, or erases it."""

    ref: Ref
    hard: Annotated[bool, Doc("Erase it, with its history.")] = False
    recursive: Annotated[bool, Doc("Also delete what it holds.")] = False

    def run(self, session: Session) -> int:
        return _writer(session).delete(self.ref, hard=self.hard, recursive=self.recursive)


@operation("undelete", http="POST /undelete", role="editor")
class Undelete(Admin[Document], frozen=True):
    """Brings a deleted entity back."""

    ref: Ref

    def run(self, session: Session) -> Document:
        with session.store.ledger.write_lock:
            return session.run(Get(_writer(session).undelete(self.ref).id))


@operation("remove_source", http="DELETE /sources/{name}", role="editor", pool="bulk")
class RemoveSource(Admin[IngestReport], frozen=True):
    """Retracts all that a source said."""

    name: Annotated[str, Doc("The source's name.")]

    def run(self, session: Session) -> IngestReport:
        return _writer(session).remove_source(self.name)
