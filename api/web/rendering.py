"""What every page needs: its routes, its form's fields, and a template to render.

Templates escape every value that is not `Markup`.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kg import Following, NotFoundError, Proposal, UnavailableError
from kg.model import names
from kg.model.entities import Entity
from kg.model.names import counted, words
from kg.operations.approvals import GetBareProposal
from kg.operations.inbox import MOST_COUNTED, CountInbox, GetFollowing, ListPending

from ..http.bodies import Body
from ..http.calls import Call
from ..http.page_requests import FIELD
from ..http.parameters import convert, parse_query
from ..http.routing import Router
from . import links, refusals, static

if TYPE_CHECKING:
    from jinja2 import Environment

_JOINT = re.compile(r"(?<=[._])(?=[^._])")
_SHORT = 20
_Form = TypeVar("_Form", bound=msgspec.Struct)


def router() -> Router:
    """A link that is passed around may gain parameters, so unknown ones are ignored."""
    return Router("", "Pages", is_lenient=True)


@cache
def heading(name: str) -> str:
    return words(name)[:1].upper() + words(name)[1:]


def _breakable(name: str) -> Markup:
    """Lets a long name wrap after its dots and underscores."""
    return Markup(_JOINT.sub("<wbr>", str(escape(name)))) if len(name) > _SHORT else escape(name)


def moment(milliseconds: int) -> Markup:
    """A time in UTC, which base.js then shows in the reader's zone."""
    time = datetime.fromtimestamp(milliseconds // 1000, UTC)
    return Markup(f'<time datetime="{time.isoformat()}">{time:%Y-%m-%d %H:%M} UTC</time>')


@cache
def _environment() -> "Environment":
    """Made at the first page, since its imports would slow every start."""
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    from .markdown import excerpt, markdown

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"to": links.to, "entity_url": links.entity, "static": static.address}
    environment.globals["own_name"] = lambda full_name: names.split(full_name)[-1]
    environment.globals["by_message"] = refusals.by_message
    environment.filters |= {
        "for_page": refusals.for_page,
        "as_warning": refusals.warning,
        "markdown": markdown,
        "moment": moment,
        "counted": counted,
        "number": "{:,}".format,
        "words": words,
        "heading": heading,
        "segment": links.segment,
        "excerpt": excerpt,
        "breakable": _breakable,
    }
    return environment


class _Viewer:
    """What the parts that many pages share ask about the caller, as they are rendered."""

    def __init__(self, call: Call) -> None:
        self._call = call

    def count(self) -> str:
        """What waits in the inbox, or empty. No page fails for want of it."""
        with suppress(UnavailableError):
            count = self._call.session.run(CountInbox())
            return f"{MOST_COUNTED - 1}+" if count == MOST_COUNTED else str(count or "")
        return ""

    def following(self, entity: Entity) -> Following:
        return self._call.session.run(GetFollowing(entity))

    def pending(self, entity: Entity) -> list[Proposal]:
        return self._call.session.run(ListPending(entity.iri))

    def if_open(self, proposal: int | None) -> int | None:
        """A URL keeps a proposal's number after it has been decided."""
        with suppress(NotFoundError):
            if proposal and self._call.session.run(GetBareProposal(proposal)).state == "open":
                return proposal
        return None


def page(
    call: Call, template: str, status: int = 200, /, *, has_forms: bool = True, **context: Any
) -> Response:
    """A template also gets `user`, `viewer`, and `csrf` to put into each form that posts."""
    token = call.page_request.form_token() if has_forms else ""
    csrf = Markup(f'<input type="hidden" name="{FIELD}" value="{token}">')
    context |= {"user": call.caller, "has_session": call.page_request.has_session, "csrf": csrf}
    context["viewer"] = _Viewer(call)
    text = _environment().get_template(template).render(context)
    return HTMLResponse(text.encode(errors="replace"), status)


def see_other(address: str) -> Response:
    """Redirects after a form's POST, so that a reload does not send it again."""
    return RedirectResponse(address, 303)


def read_form(body: Body, form: type[_Form]) -> _Form:
    """A browser sends each line end as CRLF, whatever was typed."""
    fields = {name: value.replace("\r\n", "\n") for name, value in parse_query(body.text())}
    return convert(fields, form, strict=False)


def read_lists(body: Body) -> dict[str, list[str]]:
    """The fields of a form in which a name may be repeated."""
    fields: dict[str, list[str]] = {}
    for name, value in parse_query(body.text()):
        fields.setdefault(name, []).append(value)
    return fields


def download_headers(file_name: str, media_type: str) -> dict[str, str]:
    """Makes a browser save the response. `file_name` is never a user's text."""
    disposition = f'attachment; filename="{file_name}"'
    return {"content-type": media_type, "content-disposition": disposition}
