import re

import pytest

from tests.protocols.registry.calls import Registry


@pytest.fixture
def registry(shared_server):
    """A registry that tests share, so each must use subjects and schemas of its own."""
    return Registry(shared_server.http)


@pytest.fixture
def subject(request):
    return re.sub(r"\W", "_", request.node.name)
