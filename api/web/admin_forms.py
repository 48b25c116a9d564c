"""What the admins' pages share: a tab, its forms, and the question before a destructive action."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from starlette.responses import Response

from kg import DeniedError, ProposedError, RefusedError, UsageError

from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import status_of
from ..http.page_requests import FIELD
from ..http.parameters import parse_query
from ..http.pools import PoolName
from ..http.routing import Router
from . import refusals, rendering


@dataclass(frozen=True, slots=True)
class AdminForm:
    """A form's fields, as they were sent. A name repeats for each box that is checked."""

    fields: Sequence[tuple[str, str]] = ()

    @classmethod
    def of(cls, body: Body) -> "AdminForm":
        sent = parse_query(body.text())
        return cls([(name, text.replace("\r\n", "\n")) for name, text in sent if name != FIELD])

    def raw(self, name: str) -> str:
        return dict(self.fields).get(name, "")

    def text(self, name: str) -> str:
        return self.raw(name).strip()

    def each(self, name: str) -> tuple[str, ...]:
        """The checked boxes of a name, or the lines of a text area."""
        lines = (line for key, text in self.fields if key == name for line in text.split("\n"))
        return tuple(filter(None, map(str.strip, lines)))

    def words(self, name: str) -> tuple[str, ...]:
        return tuple(self.raw(name).replace(",", " ").split())

    @property
    def is_confirmed(self) -> bool:
        return bool(self.raw("confirmed"))


@dataclass(frozen=True, slots=True)
class Question:
    """Says what an action will do. Its button sends the same form again, confirmed."""

    title: str
    consequences: Sequence[str]
    button: str


@dataclass(frozen=True, slots=True)
class ActionResult:
    message: str
    secret: str | None = None
    """It is shown once, in the response to the form, and so there is no redirect."""
    link: tuple[str, str] | None = None
    """A label and an address."""


Action = Callable[[Call, AdminForm], Question | ActionResult]
_NO_FORM = AdminForm()


class Tab:
    """The page `/admin/NAME`. `listed` gives what its template shows.

    With `?edit=`, `filled` gives the form's values for the thing of that name.
    """

    def __init__(
        self,
        router: Router,
        name: str,
        listed: Callable[[Call], dict[str, Any]],
        filled: Callable[[Call, str], AdminForm] | None = None,
    ) -> None:
        self._router, self._name, self._listed = router, name, listed
        self._address = f"/admin/{name}"

        @router.get(self._address, role="admin")
        def show(call: Call, edit: str = "") -> Response:
            return self.page(call, form=filled(call, edit) if filled and edit else _NO_FORM)

    def action(self, verb: str, pool: PoolName = "write") -> Callable[[Action], Action]:
        """Serves the form that posts to `/admin/NAME/VERB`."""
        path = f"{self._address}/{verb}"

        def decorate(act: Action) -> Action:
            @self._router.post(path, role="admin", pool=pool)
            def submit(call: Call, body: Body) -> Response:
                form = AdminForm.of(body)
                try:
                    outcome = act(call, form)
                except ProposedError as proposed:
                    return rendering.see_other(f"/proposals/{proposed.number}")
                except (RefusedError, UsageError) as error:
                    if isinstance(error, DeniedError):
                        call.note_denial(error, f"POST {path}")
                    return self.page(call, status_of(error), form, refusal=refusals.cause(error))
                if isinstance(outcome, Question):
                    return self.page(call, form=form, question=outcome, action=path)
                return self.page(call, done=outcome)

            return act

        return decorate

    def page(
        self, call: Call, status: int = 200, form: AdminForm = _NO_FORM, **told: Any
    ) -> Response:
        context: dict[str, Any] = (
            dict.fromkeys(("refusal", "question", "done")) | told | self._listed(call)
        )
        return rendering.page(
            call,
            f"admin/{self._name}.html",
            status,
            here=self._address,
            form=form,
            warnings=call.warnings,
            **context,
        )
