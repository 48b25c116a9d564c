from contextlib import ExitStack, closing

import pytest

from kg import Catalog
from tests.faults.proxy import Proxy, Trap
from tests.servers import Server, eventually


@pytest.fixture
def url(postgres):
    return postgres.database()


@pytest.fixture
def node(url, tmp_path):
    """Opens a catalog on the shared ledger, with a folder of that name."""
    with ExitStack() as stack:
        yield lambda name, url=url: stack.enter_context(Catalog.open(tmp_path / name, ledger=url))


@pytest.fixture
def pair(node):
    yield (catalogs := (node("one"), node("two")))
    assert [each.verify().problems for each in catalogs] == [[], []]


@pytest.fixture
def proxy(postgres, url):
    """A proxy whose `url` leads to the same ledger."""
    with closing(Proxy(postgres.port, trap := Trap())) as made:
        made.trap = trap
        made.url = f"{url.replace(f':{postgres.port}/', f':{made.port}/')}?sslmode=disable"
        yield made


@pytest.fixture(scope="module")
def servers(postgres, tmp_path_factory):
    """Two servers on one ledger. Tests share them, so each must use names of its own."""
    folder, url = tmp_path_factory.mktemp("nodes"), postgres.database()
    with (
        Server(folder / "one", CATAGRAPH_LEDGER=url) as one,
        Server(folder / "two", CATAGRAPH_LEDGER=url) as two,
    ):
        eventually(lambda: all(each.http.get("/health/ready").is_success for each in (one, two)))
        yield one, two
