"""What every page needs: its routes, its form's fields, and a template to render.

Templates escape every value that is not `Markup`.
"""

import re
import unicodedata
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote

import msgspec
from markupsafe import Markup
from starlette.responses import HTMLResponse, RedirectResponse, Response

from kg import Following, NotFoundError, Proposal, UnavailableError
from kg.model import icons, identity, names
from kg.model.captions import Caption, caption
from kg.model.entities import Entity
from kg.model.names import counted, words
from kg.operations.approvals import GetBareProposal
from kg.operations.inbox import MOST_COUNTED, CountInbox, GetFollowing, ListPending
from kg.operations.view import View

from ..http.bodies import Body
from ..http.calls import Call
from ..http.page_requests import FIELD
from ..http.parameters import convert, parse_query
from ..http.routing import Router
from . import links, marks, refusals, static, wording

if TYPE_CHECKING:
    from jinja2 import Environment

_NOT_IN_FILE_NAMES = re.compile(r"[^\w.-]+")
_LONGEST_STEM = 160
_Form = TypeVar("_Form", bound=msgspec.Struct)


def router() -> Router:
    """A link that is passed around may gain parameters, so unknown ones are ignored."""
    return Router("", "Pages", is_lenient=True)


@cache
def _icon(kind: str) -> Markup:
    shape = '<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>'
    return Markup(shape).format(icons.icon(kind))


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
    environment.globals |= {"icon": _icon, "monogram": icons.monogram}
    environment.globals["caption"] = lambda *ref: _CAPTIONS.get().of(*ref)
    environment.globals["by_message"] = refusals.by_message
    environment.filters |= {
        "for_page": refusals.for_page,
        "as_warning": refusals.warning,
        "markdown": markdown,
        "moment": wording.moment,
        "duration": wording.duration,
        "size": wording.size,
        "choice": wording.choice,
        "field_path": wording.field_path,
        "changes": wording.changes,
        "column": wording.column,
        "source": wording.source,
        "unquoted": wording.unquoted,
        "other_name": wording.other_name,
        "in_words": wording.in_words,
        "counted": counted,
        "number": "{:,}".format,
        "words": words,
        "heading": wording.heading,
        "tag_look": wording.tag_look,
        "quoted": names.quote,
        "segment": links.segment,
        "excerpt": excerpt,
        "marked_excerpt": marks.marked_excerpt,
        "marked_name": marks.marked_name,
        "breakable": wording.breakable,
    }
    return environment


class _Captions:
    """Introduces the entities that one page names, and reads each of them once."""

    def __init__(self, call: Call, views: ExitStack) -> None:
        self._call, self._views = call, views
        self._lookup = cache(lambda entity_id: self._view.entity(entity_id))

    @cached_property
    def _view(self) -> View:
        """Opened late, since an error page may have no catalog to read."""
        return self._views.enter_context(self._call.session.view(snapshot=False))

    def of(self, ref: Caption | Entity | str, type_name: str = "") -> Caption | None:
        """Text is an id or an IRI, or a full name with its type or a class such as `cg:Owner`.

        With the type `email`, it is a user's address. `None` if nothing has it.
        """
        if isinstance(ref, Caption):
            return ref
        entity = ref if isinstance(ref, Entity) else self._find(ref, type_name)
        return caption(entity, self._lookup) if entity and not entity.is_edge else None

    def _find(self, ref: str, type_name: str) -> Entity | None:
        entity_id = identity.parse_id(ref.partition("#")[0])
        if entity_id and (entity := self._lookup(entity_id)):
            return entity
        if type_name == "email":
            return next(iter(self._view.users_at(ref.casefold())), None) if "@" in ref else None
        named = self._view.named(ref) if type_name else ()
        return next((e for e in named if type_name in (e.type.name, *e.type.classes)), None)


_CAPTIONS = ContextVar[_Captions]("captions")
"""Those of the page being rendered. An imported macro does not see a template's variables."""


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
    with ExitStack() as stack:
        stack.callback(_CAPTIONS.reset, _CAPTIONS.set(_Captions(call, stack)))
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
    """Makes a browser save the response, under as much of `file_name` as any system allows."""
    stem, _, extension = file_name.rpartition(".")
    stem = _NOT_IN_FILE_NAMES.sub("_", unicodedata.normalize("NFC", stem)).lstrip(".-")
    if len(encoded := stem.encode()) > _LONGEST_STEM:  # Its end says what the file holds.
        ends = encoded[: _LONGEST_STEM // 2], encoded[-_LONGEST_STEM // 2 :]
        stem = b"_".join(ends).decode(errors="ignore")
    name = f"{stem}.{extension}"
    in_ascii = "".join(each if each.isascii() else "_" for each in name)
    disposition = f'attachment; filename="{in_ascii}"'
    if name != in_ascii:
        disposition += f"; filename*=UTF-8''{quote(name)}"
    return {"content-type": media_type, "content-disposition": disposition}
