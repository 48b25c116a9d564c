"""Threads get the write lock in the order in which they asked."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kg.ledger.fair_lock import FairLock


def test_a_holder_that_asks_again_comes_after_those_who_wait():
    lock, order = FairLock(), []

    def take(name):
        with lock, lock:
            order.append(name)

    with ThreadPoolExecutor(2) as threads:
        with lock:
            for count, name in enumerate(["edit", "sign-in"], start=1):
                threads.submit(take, name)
                while lock.waiting < count:
                    time.sleep(0)
        take("next batch")
    assert order == ["edit", "sign-in", "next batch"]


def test_a_thread_that_gives_up_leaves_the_queue_and_cannot_release():
    lock = FairLock()
    with ThreadPoolExecutor(1) as other:
        with lock:
            assert not other.submit(lock.acquire, timeout=0).result()
            assert lock.waiting == 0
            with pytest.raises(RuntimeError):
                other.submit(lock.release).result()
        assert other.submit(lock.acquire, timeout=0).result()
