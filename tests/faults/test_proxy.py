"""The proxy cuts where it says that it does."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from tests.faults.proxy import Proxy, Trap


@pytest.mark.parametrize("is_delivered", [False, True])
def test_a_commit_is_held_and_its_client_cannot_tell_what_became_of_it(postgres, is_delivered):
    url, trap = postgres.database("CREATE TABLE commits (number INTEGER)"), Trap()
    with closing(Proxy(postgres.port, trap)) as proxy, ThreadPoolExecutor() as threads:
        client = psycopg.connect(url, port=proxy.port, sslmode="disable", gssencmode="disable")

        def write_until_cut():
            for number in range(100_000):
                client.execute("SELECT 1")
                client.commit()  # This COMMIT belongs to no write.
                client.execute("INSERT INTO commits VALUES (%s)", [number], prepare=True)
                try:
                    client.commit()
                except psycopg.OperationalError:
                    return number
            return None

        last = threads.submit(write_until_cut)
        held = trap.catch(60)
        assert not is_delivered or held.deliver(60)
        assert not last.done()
        held.cut()
        with psycopg.connect(url) as direct:
            expected = last.result() + is_delivered
            assert direct.execute("SELECT count(*) FROM commits").fetchone() == (expected,)
