"""The kinds of operation, the table of the public ones, and the session that runs them.

An operation is a frozen value: its fields are the request, and its type argument is the result.
To add one, copy `GetLineage` in `lineage.py`.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache, cached_property, reduce
from importlib import import_module
from operator import or_
from pathlib import Path
from pkgutil import iter_modules
from types import NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    ClassVar,
    Generic,
    Literal,
    Protocol,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

import msgspec

from kg import errors
from kg.findings import Finding
from kg.ledger.database import HighWaterMark
from kg.model.actors import Actor, Role, local_admin
from kg.model.times import Moment
from kg.operations.fields import Doc, Inputs
from kg.operations.view import View
from kg.runtime.store import Store

if TYPE_CHECKING:
    from kg.write.batch import Batches, StagedWrite, WriteContext

R = TypeVar("R")
_Class = TypeVar("_Class", bound="type[Operation[Any]]")

PREFIX = "/api/kg"

OperationPool = Literal["read", "projected", "past", "write", "bulk", "export", "query"]
"""The server's threads that run an operation. `projected` is for the graph and the search index."""


@dataclass(frozen=True, slots=True)
class Upload:
    """What a client sends to a server as one archive."""

    inputs: Inputs
    shapes: Inputs = ()
    reads_sql: bool = False
    """Whether the SQL files in a folder count as input."""


class Operation(msgspec.Struct, Generic[R], frozen=True):
    """Derive from `Read`, `Write` or `Admin`."""

    spec: ClassVar["Spec"]
    """Set by `@operation`."""

    def run_in(self, session: "Session") -> R:
        raise NotImplementedError

    def upload(self) -> Upload:
        """Define it if the operation has a field `inputs`."""
        raise NotImplementedError


class Read(Operation[R], frozen=True):
    """Changes nothing. If it has a field `as_of`, its view is the catalog of that time."""

    def run(self, view: View) -> R:
        raise NotImplementedError

    def run_in(self, session: "Session") -> R:
        with session.view(getattr(self, "as_of", None)) as view:
            return self.run(view)


class Write(Operation[R], frozen=True, tag_field="operation"):
    """Changes the catalog's content, and so may be denied or become a proposal.

    Define `batches`, or `stage` if there is input to read first. A write that can need approval
    has a `tag` and is listed in `approvals.storable`: open proposals hold it as JSON, so a change
    to its tag or its fields needs a migration.
    """

    is_report: ClassVar[bool] = False
    """Whether the write reports what its author observes, as a crawl does. In a bot's report,
    only the changes that overrule people or move an asset need approval."""
    is_exempt: ClassVar[bool] = False
    """Whether limits and approval rules do not apply, as to what the catalog does by itself."""
    needs_no_limit: ClassVar[bool] = False
    """Whether it is denied to anyone who has a write limit."""
    states_unchecked: ClassVar[bool] = False
    """Whether it states metadata that no standard sees. A caller who is held to a standard can
    then make it only through `Session.having_checked`."""

    def is_report_by(self, actor: Actor) -> bool:
        return self.is_report

    def batches(self, context: "WriteContext") -> "Batches[R]":
        """Runs inside the write's transaction. Yields the changes, and returns the result."""
        raise NotImplementedError

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[R]]":
        """Runs first, without the write lock."""
        from kg.write.batch import SimpleWrite

        return nullcontext(SimpleWrite(context, self.batches(context)))

    def stored(self) -> "Write[R]":
        """What a proposal holds."""
        return self

    def run_in(self, session: "Session") -> R:
        from kg.write.pipeline import write

        if self.states_unchecked and not session.is_checked:
            session.refuse_if_held()
        return write(session.store, session.actor, self, session.warn)


class ReadModifyWrite(Write[R], frozen=True):
    """Reads, decides and makes other writes, with no one else's write in between.

    Its fields are its preconditions, such as an `If-Match`. Each write that it makes is committed,
    or becomes a proposal, by itself.
    """

    def run(self, view: View, session: "Session") -> R:
        """Write with `session.run`. The view shows each write at once."""
        raise NotImplementedError

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[R]]":
        from kg.write.batch import EmptyWrite

        context.lock()
        session = Session(context.store, context.actor, context.warn)
        with session.view(snapshot=False) as view:
            return nullcontext(EmptyWrite(context, self.run(view, session)))


class Admin(Operation[R], frozen=True):
    """Changes settings, such as tokens and webhooks, or looks after the store."""

    def run(self, session: "Session") -> R:
        raise NotImplementedError

    def run_in(self, session: "Session") -> R:
        return self.run(session)


@dataclass(frozen=True, slots=True)
class Parameter:
    """A field of an operation, as a caller outside Python gives it."""

    name: str
    http_name: str
    type: Any
    """A reference or a time is `str` here."""
    default: Any
    """`msgspec.NODEFAULT` if it is required."""
    description: str
    is_time: bool

    @property
    def is_required(self) -> bool:
        return self.default is msgspec.NODEFAULT


@dataclass(frozen=True)
class Spec:
    """An operation's row in the table. `operation` explains the fields."""

    type: type[Operation[Any]]
    name: str
    method: str
    path: str
    role: Role
    pool: OperationPool
    takes_via: bool
    body: tuple[str, ...]
    result_key: str | None

    @property
    def description(self) -> str:
        return inspect.cleandoc(self.type.__doc__ or "")

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return _parameters_of(self.type)

    @cached_property
    def result(self) -> Any:
        """The `R` of `Read[R]`, `Write[R]` or `Admin[R]`."""
        bases = (
            base for each in self.type.__mro__ for base in vars(each).get("__orig_bases__", ())
        )
        result = get_args(next(bases))[0]
        return None if result is NoneType else result

    @cached_property
    def response(self) -> Any:
        """The type of the response's JSON."""
        if self.result_key is None:
            return self.result
        return msgspec.defstruct(self.result_key.title(), [(self.result_key, self.result)])

    @property
    def is_upload(self) -> bool:
        return "inputs" in self.type.__struct_fields__


def _parameters_of(operation: type[msgspec.Struct]) -> tuple[Parameter, ...]:
    """The fields that have a `Doc`. The others can be given only in Python."""
    found = []
    for each in msgspec.structs.fields(operation):
        kind, *notes = get_args(each.type) if get_origin(each.type) is Annotated else [each.type]
        if docs := [note for note in notes if isinstance(note, Doc)]:
            found.append(
                Parameter(
                    name=each.name,
                    http_name=docs[-1].name or camel_case(each.name),
                    type=_plain(kind),
                    default=each.default,
                    description=docs[-1].description,
                    is_time=datetime in get_args(kind),
                )
            )
    return tuple(found)


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others)


def _plain(kind: Any) -> Any:
    """The type without its annotations. A union that includes `str` becomes `str`."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _plain(arguments[0])
    if origin is tuple:
        return tuple[_plain(arguments[0]), ...]  # type: ignore[misc]
    if origin in (Union, UnionType):
        members = [*map(_plain, arguments)]
        if str in members:
            members = [each for each in members if each in (str, NoneType)]
        return reduce(or_, members)
    return kind


REGISTERED: dict[str, Spec] = {}
"""The operations of the modules imported so far. `table()` has them all."""


def table() -> dict[str, Spec]:
    """Every public operation by name. Routes, remote calls, tools and options are made from it."""
    _import_all()
    return REGISTERED


@cache
def _import_all() -> None:
    for module in iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")


def operation(
    name: str,
    *,
    http: str,
    role: Role,
    prefix: str = PREFIX,
    pool: OperationPool | None = None,
    takes_via: bool = False,
    body: tuple[str, ...] = (),
    result_key: str | None = None,
) -> Callable[[_Class], _Class]:
    """Puts a class in the table. Its docstring describes it to users.

    `http` is a method and a path under `prefix`, in which `{name}` stands for that field. The
    fields named in `body` are sent as a JSON object, and the others in the query. `role` is the
    least that a caller needs. `pool` is `read` for a GET and otherwise `write`, unless it is given.
    With `result_key`, the response is an object that holds the result under that key.
    With `takes_via`, a client can say that an assistant makes this write.
    """
    method, path = http.split()
    pool = pool or ("read" if method == "GET" else "write")

    def register(cls: _Class) -> _Class:
        if name in REGISTERED:
            raise ValueError(f"There is already an operation named {name}.")
        cls.spec = REGISTERED[name] = Spec(
            cls, name, method, prefix + path, role, pool, takes_via, body, result_key
        )
        return cls

    return register


class Runner(Protocol):
    """The method `run` of a session, or of a client."""

    def __call__(self, operation: Operation[R], /) -> R: ...


@dataclass(frozen=True, slots=True)
class Session:
    """Runs operations on a store for one actor. It is cheap to make, and many may share a store."""

    store: Store
    actor: Actor = field(default_factory=local_admin)
    warn: errors.Warn = errors.warn
    is_checked: bool = False
    """Whether its writes come from requests that conform to the standards that hold the actor."""

    def run(self, operation: Operation[R]) -> R:
        return operation.run_in(self)

    def having_checked(self, request: object) -> "Session":
        """The session to store a request's JSON with. Raises if a standard refuses the request."""
        standards = self.store.ledger.standards
        if standards.holds:
            from kg.standards.conformance import Conformance

            if refused := Conformance(standards, self.actor).of_request(request, self.actor.name):
                raise errors.RefusedError(refused)
        return replace(self, is_checked=True)

    def refuse_if_held(self) -> None:
        if standard := self.store.ledger.standards.holding(self.actor):
            cause = f"{self.actor.name} is held to the standard {standard}"
            cure = "Send a whole document, or have an admin release the hold."
            message = f"{cause}, which cannot check this kind of change. {cure}"
            raise errors.RefusedError([Finding(message)])

    @property
    def high_water_mark(self) -> HighWaterMark:
        """The last acknowledged change, which can be watched for news."""
        return self.store.ledger.high_water_mark

    @contextmanager
    def view(self, as_of: Moment | None = None, *, snapshot: bool = True) -> Iterator[View]:
        """The catalog as it is or as it was. Inside, call `read.run(view)`, and write nothing.

        Without a `snapshot`, each read of the present sees the latest commit, which costs less.
        """
        with closing(View(self.store, self.actor, self.warn, as_of, snapshot=snapshot)) as view:
            yield view
