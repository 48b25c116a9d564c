import re

import pytest

from tests.protocols.openmetadata.api import Api


@pytest.fixture(scope="module")
def tokens(shared_server):
    return {
        "admin": shared_server.token("admin", "admin"),
        "person": shared_server.token("person", "editor"),
        "bot": shared_server.token("bot", "editor", bot=True),
        "other_bot": shared_server.token("other", "editor", bot=True),
    }


@pytest.fixture
def caller(shared_server, tokens, request):
    """Each test has a database service of its own."""
    service = re.sub(r"\W", "_", request.node.name)[:200]
    return lambda name: Api(shared_server.client(tokens[name]), service)


@pytest.fixture
def person(caller):
    return caller("person")


@pytest.fixture
def bot(caller):
    return caller("bot")
