import asyncio
from contextlib import ExitStack, closing

import pytest

from api.http.access import Authenticator
from api.http.settings import Settings
from api.http.sign_on import provider
from api.http.sign_on.callers import SignOn
from kg.ledger.credentials import Tokens
from kg.ledger.ledger import Ledger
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
def tokens():
    with closing(Ledger(None)) as ledger:
        yield Tokens(ledger.database)


@pytest.fixture
def auth_with(issuer, tokens, tmp_path, monkeypatch):
    monkeypatch.setattr(provider, "PAUSE", 0.01)
    (groups := tmp_path / "groups.yaml").write_text(GROUPS)
    usual = {"oidc_issuer": issuer.url, "oidc_audience": AUDIENCE, "oidc_groups": str(groups)}
    with ExitStack() as stack:

        def make(**settings):
            sign_on = stack.enter_context(closing(SignOn(Settings(**usual | settings))))
            return SyncAuthenticator(tokens, sign_on, on_loopback=True)

        yield make


@pytest.fixture
def auth(auth_with):
    return auth_with()
