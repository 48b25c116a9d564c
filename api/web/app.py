"""The pages as a sub-application: their routes, and their error page."""

from starlette.responses import Response

from kg import AmbiguousError, CatagraphError, NotFoundError

from ..http.application import SubApplication, json_error
from ..http.calls import Call
from ..http.errors import headers_of
from ..http.routing import WEB
from . import (
    administration,
    browse,
    coverage,
    editing,
    forms,
    governance,
    history,
    home,
    impact,
    inbox,
    lineage,
    overview,
    policies,
    query,
    registry,
    rendering,
    search,
    selection,
    sign_in,
    sources,
    static,
    uploads,
    usage,
)

_MODULES = (
    static,
    sign_in,
    home,
    browse,
    search,
    overview,
    editing,
    forms,
    selection,
    history,
    impact,
    usage,
    uploads,
    lineage,
    query,
    governance,
    policies,
    coverage,
    registry,
    administration,
    sources,
    inbox,
)


def error_page(call: Call, error: CatagraphError, status: int) -> Response:
    """A request that has no route gets a page only if it asks for HTML."""
    if call.route is None and "text/html" not in call.accept:
        return json_error(call, error, status)
    if call.route is None and isinstance(error, NotFoundError):
        error = NotFoundError("There is no page at this address. Check it, or search.")
    response = rendering.page(
        call,
        "error.html",
        status,
        # Another site's form comes without our cookies, and must not get them replaced.
        has_forms=call.page_request.has_session,
        status=status,
        message=str(error),
        candidates=error.candidates if isinstance(error, AmbiguousError) else [],
    )
    response.headers.update(headers_of(error))
    return response


app = SubApplication(
    WEB,
    [""],
    [module.router for module in _MODULES],
    error_response=error_page,
    takes_cookie=True,
    include_in_schema=False,
)
