import asyncio
from contextlib import ExitStack, closing

import pytest

from api.http.access import Authenticator
from api.http.settings import Settings
from api.http.sign_on import provider
from api.http.sign_on.callers import SignOn
from kg.progress import silent
from kg.runtime.opening import open_store
from kg.runtime.server import ServerRuntime
from tests.http.sign_on.providers import AUDIENCE, GROUPS, Issuer


class SyncAuthenticator(Authenticator):
    def __call__(self, token):
        return asyncio.run(self.admit({"authorization": f"Bearer {token}"}))

    def refusal(self, error, token):
        with pytest.raises(error) as raised:
            self(token)
        message = str(raised.value)
        assert not any(part in message for part in token.split(".") if len(part) > 8)
        return message


@pytest.fixture
def issuer():
    with closing(Issuer()) as running:
        yield running


@pytest.fixture(scope="module")
def runtime():
    with closing(open_store(None, silent)) as store, closing(ServerRuntime(store)) as runtime:
        yield runtime


@pytest.fixture
def tokens(runtime):
    return runtime.tokens


@pytest.fixture
def auth_with(issuer, runtime, tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "PAUSE", 0.01)
    (groups := tmp_path / "groups.yaml").write_text(GROUPS)
    usual = {"oidc_issuer": issuer.url, "oidc_audience": AUDIENCE, "oidc_groups": str(groups)}
    with ExitStack() as stack:

        def make(**settings):
            sign_on = stack.enter_context(closing(SignOn(Settings(**usual | settings))))
            return SyncAuthenticator(runtime, sign_on, on_loopback=True)

        yield make


@pytest.fixture
def auth(auth_with):
    return auth_with()
