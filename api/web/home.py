"""The home page: what the catalog has, or how to fill it."""

import shlex
from dataclasses import dataclass

from starlette.responses import Response

from kg.model.types import EntityType
from kg.operations.browsing import CountTypes
from kg.operations.pages import ListRecentChanges

from ..http.calls import Call
from . import browse, rendering
from .wording import heading

router = rendering.router()

_ON_A_CARD, _RECENT = 8, 8


@dataclass(frozen=True, slots=True)
class ServerAccess:
    """How a command or another tool reaches this server."""

    url: str
    needs_token: bool
    has_own_certificate: bool

    @classmethod
    def of(cls, call: Call) -> "ServerAccess":
        state = call.state
        needs_token = not state.authenticator.is_open
        return cls(call.page_request.origin, needs_token, bool(state.settings.tls_cert))

    @property
    def export(self) -> str:
        return f"export CATAGRAPH_URL={shlex.quote(self.url)}"


def _label(kind: EntityType, count: int) -> str:
    one = heading(kind.name)
    if count == 1:
        return one
    return one + kind.plural[len(kind.name) :] if kind.name in kind.plural else f"{one[:-1]}ies"


@router.get("/", role="reader", pool="projected")
def home(call: Call) -> Response:
    with call.session.view() as view:
        model, counts = view.model, CountTypes().run(view)
        groups = [browse.level(view, group, size=_ON_A_CARD) for group in browse.GROUPS.values()]
        recent = ListRecentChanges(_RECENT).run(view)
    assets = sorted(model.expand_targets(("asset",)) & counts.keys(), key=lambda n: (-counts[n], n))
    return rendering.page(
        call,
        "home.html",
        counts=[(name, counts[name], _label(model.types[name], counts[name])) for name in assets],
        groups=[each for each in groups if each.total],
        recent=recent,
        is_empty=counts.keys() <= {"classification", "tag"},
        access=ServerAccess.of(call),
    )
