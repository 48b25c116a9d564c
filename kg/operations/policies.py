"""The users' own models and policies."""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

from kg.governance.results import Addition, PolicyReport
from kg.ledger.definitions import Definition, Kind, Mode
from kg.model.groups import GroupFilter
from kg.operations.base import Admin, Read, Session, Write, operation
from kg.operations.fields import Doc, OfDomain, OfTeam
from kg.operations.view import View

if TYPE_CHECKING:
    from kg.write.batch import StagedWrite, WriteContext

_ModelName = Annotated[str, Doc("The model's name.")]
_PolicyName = Annotated[str, Doc("The policy's name.")]
_History = Annotated[bool, Doc("List every version.")]
_Limit = Annotated[int | None, Doc("How many results to list of each policy.")]


@operation("models", http="GET /models", role="reader")
class ListModels(Read[list[Definition]], frozen=True):
    """The users' models, with their files."""

    history: _History = False

    def run(self, view: View) -> list[Definition]:
        return _definitions(view, "model", history=self.history)


@operation("add_model", http="POST /models", role="admin", pool="bulk", body=("name", "files"))
class AddModel(Write[Addition], frozen=True):
    """Stores a model, unless it has drift or stored entities would violate it."""

    name: _ModelName
    files: Annotated[dict[str, str], Doc("The text of each file, by its path.")]

    is_exempt = True

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[Addition]]":
        from kg.governance import administration, model_files
        from kg.write.migration import ModelAddition

        administration.check_name("model", self.name)
        model_files.require_readable(self.name, self.files)
        return nullcontext(ModelAddition(context, self.name, dict(sorted(self.files.items()))))


@operation(
    "remove_model", http="DELETE /models/{name}", role="admin", pool="bulk", result_key="removed"
)
class RemoveModel(Write[str], frozen=True):
    """Removes a model that no entity needs."""

    name: _ModelName

    is_exempt = True

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[str]]":
        from kg.write.migration import ModelRemoval

        return nullcontext(ModelRemoval(context, self.name))


@operation("policies", http="GET /policies", role="reader")
class ListPolicies(Read[list[Definition]], frozen=True):
    """The policies, with their shapes."""

    history: _History = False

    def run(self, view: View) -> list[Definition]:
        return _definitions(view, "policy", history=self.history)


@operation(
    "add_policy", http="POST /policies", role="admin", pool="bulk", body=("name", "shapes", "mode")
)
class AddPolicy(Admin[Addition], frozen=True):
    """Stores a policy, and reports what already violates it."""

    name: _PolicyName
    shapes: Annotated[str, Doc("SHACL shapes, as Turtle.")]
    mode: Annotated[Mode, Doc("Refuse a violation, warn of it, or only report it.")] = "enforce"
    limit: _Limit = None

    def run(self, session: Session) -> Addition:
        from kg.governance import administration

        return administration.add_policy(
            session.store, self.name, self.shapes, self.mode, self.limit, session.actor
        )


@operation("remove_policy", http="DELETE /policies/{name}", role="admin", result_key="removed")
class RemovePolicy(Admin[str], frozen=True):
    """Takes a policy out of force. Its versions stay."""

    name: _PolicyName

    def run(self, session: Session) -> str:
        from kg.governance import administration

        administration.remove_policy(session.store, self.name, session.actor)
        return self.name


@operation("policy_report", http="GET /policies/report", role="reader", pool="export")
class GetPolicyReport(Read[PolicyReport], frozen=True):
    """Scores the catalog by policy, team and domain."""

    name: Annotated[str | None, Doc("One policy. By default, all.")] = None
    limit: _Limit = None
    domain: OfDomain = None
    team: OfTeam = None

    def run(self, view: View) -> PolicyReport:
        from kg.governance import administration, report

        wanted = GroupFilter.of(view.ledger, self.domain, self.team)
        policies = administration.chosen_policies(view.store.ledger, self.name)
        return report.survey(view.store, policies, self.limit).report(wanted)


def _definitions(view: View, kind: Kind, *, history: bool) -> list[Definition]:
    known = view.store.ledger.definitions
    return known.history(kind) if history else [each for each in known.current if each.kind == kind]
