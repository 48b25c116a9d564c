"""Protected resource metadata (RFC 9728), by which an MCP client finds the sign-on provider."""

from urllib.parse import quote

from api.http.calls import Call
from api.http.responses import JSON
from api.http.routing import Lane, Routes
from kg import NotFoundError
from kg.model.structure import Document

WELL_KNOWN = "/.well-known/oauth-protected-resource"

routes = Routes(WELL_KNOWN, "MCP", is_lenient=True)


@routes("GET /mcp", None, Lane.LOOP, gives={JSON: {"type": "object"}})
def resource_metadata(call: Call) -> Document:
    """Names the provider whose tokens `/mcp` takes. Without sign-on there is none."""
    settings = call.state.settings
    if not settings.oidc_issuer:
        raise NotFoundError("This server has no sign-on. Make a token: catagraph token create")
    return {
        "resource": f"{call.visit.origin}/mcp",
        "resource_name": "Catagraph",
        "authorization_servers": [settings.oidc_issuer],
        "scopes_supported": settings.oidc_scopes.split(),
        "bearer_methods_supported": ["header"],
    }


def challenge(origin: str) -> str:
    """What a 401 adds to `WWW-Authenticate`. The origin may be from the caller's `Host`."""
    return f'resource_metadata="{quote(origin, safe=":/[]")}{WELL_KNOWN}/mcp"'
