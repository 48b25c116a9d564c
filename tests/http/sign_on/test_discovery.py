"""The SDK's own MCP client is given nothing but the address of `/mcp`, and finds the provider."""

import asyncio
from contextlib import closing
from functools import partial

import httpx
import httpx2
import pytest
from mcp.client.oauth import BrowserAuth, OAuthError, ServerSettings

from tests.http.sign_on.providers import Issuer, foreign_provider, serving
from tests.mcp_clients import over_http

METADATA = "/.well-known/oauth-protected-resource/mcp"


def in_a_browser(visited, **options):
    async def note(request):
        visited.append(request.url)

    async def open_url(url):
        async with httpx.AsyncClient(trust_env=False, event_hooks={"request": [note]}) as browser:
            answer = await browser.get(url, follow_redirects=True)
            if 'name="sub"' in answer.text:
                await browser.post(answer.url, data={"sub": "grace"}, follow_redirects=True)

    direct = partial(httpx2.AsyncClient, trust_env=False)
    return BrowserAuth("tests", open_url=open_url, http_client_factory=direct, **options)


def test_client_finds_the_provider_signs_in_and_calls_a_tool(tmp_path):
    with closing(Issuer()) as issuer, serving(tmp_path, issuer.url) as server:
        issuer.metadata |= {
            "registration_endpoint": f"{issuer.url}/register",
            "response_types_supported": ["code"],
            "code_challenge_methods_supported": ["S256"],
        }
        with over_http(server, auth=in_a_browser(visited := [])) as assistant:
            assert "PII" in assistant.ok("search", query="PII")
        [asked] = (each.params for each in visited if each.path == "/realm/authorize")
        assert (asked["resource"], asked["scope"]) == (f"{server.url}/mcp", "openid email profile")


def test_client_gets_a_token_from_a_provider_that_is_not_ours(tmp_path):
    """This provider does not advertise PKCE, and we refuse its opaque access tokens."""

    sent = []

    async def note(request):
        sent.append(request.headers.get("authorization"))

    async def call(address):
        settings = {address: ServerSettings(assume_pkce_support=True)}
        auth = in_a_browser([], server_settings=settings).for_server(address)
        async with httpx2.AsyncClient(
            auth=auth, trust_env=False, event_hooks={"request": [note]}
        ) as http:
            await http.post(address, json={})

    with foreign_provider(tmp_path) as url, serving(tmp_path, url) as server:
        with pytest.raises(OAuthError, match="token was rejected"):
            asyncio.run(call(f"{server.url}/mcp"))
        person = httpx.get(f"{url}/userinfo", headers={"authorization": sent[-1]}, trust_env=False)
        assert person.json()["sub"] == "grace"


def test_metadata_has_the_public_address(tmp_path):
    public = "https://catalog.example"
    with closing(Issuer()) as issuer, serving(tmp_path, issuer.url, "--public-url", public) as s:
        challenge = s.client("wrong").post("/mcp", json={}).headers["www-authenticate"]
        assert challenge == f'Bearer realm="catagraph", resource_metadata="{public}{METADATA}"'
        told = s.client().ok("GET", METADATA)
        assert (told["resource"], told["authorization_servers"]) == (f"{public}/mcp", [issuer.url])


def test_server_without_sign_on_names_no_provider(server):
    server.token("someone", "reader")
    stranger = server.client()
    assert "no sign-on" in stranger.fails(404, "GET", METADATA)
    assert stranger.post("/mcp", json={}).headers["www-authenticate"] == 'Bearer realm="catagraph"'
