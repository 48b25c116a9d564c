"""Standards: bundles of shapes, JSON Schemas, ontologies and contexts."""

import re
from typing import Annotated

from kg.errors import UsageError
from kg.ledger.standards import Standard
from kg.operations.base import Admin, Read, Session, operation
from kg.operations.fields import Doc
from kg.operations.view import View
from kg.standards import administration

_Name = Annotated[str, Doc("The standard's name.")]


@operation("standards", http="GET /standards", role="reader")
class ListStandards(Read[list[Standard]], frozen=True):
    """The standards, with the hashes of their files, and who is held to each."""

    def run(self, view: View) -> list[Standard]:
        standards = view.store.ledger.standards
        return [standards.describe(name) for name in sorted(standards.versions)]


@operation(
    "add_standard",
    http="POST /standards",
    role="admin",
    pool="bulk",
    body=("name", "files", "contexts"),
)
class AddStandard(Admin[Standard], frozen=True):
    """Stores a standard, or its next version. The server downloads nothing."""

    name: _Name
    files: Annotated[dict[str, str], Doc("The text of each file, by its path or its URL.")]
    contexts: Annotated[dict[str, str], Doc("Which of the files stands for each context's URL.")]

    def run(self, session: Session) -> Standard:
        check_name(self.name)
        return administration.add(
            session.store.ledger, session.actor, self.name, self.files, self.contexts, session.warn
        )


@operation("remove_standard", http="DELETE /standards/{name}", role="admin", result_key="removed")
class RemoveStandard(Admin[str], frozen=True):
    """Removes a standard that no one is held to."""

    name: _Name

    def run(self, session: Session) -> str:
        administration.remove(session.store.ledger, session.actor, self.name)
        return self.name


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise UsageError(f"{name!a} cannot name a standard. Use letters, digits, . and -.")
