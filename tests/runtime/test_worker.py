import threading

from kg import UnavailableError
from kg.runtime.worker import Worker


def test_a_worker_outlives_errors_and_logs_an_outage_once(caplog):
    errors = [UnavailableError("away"), UnavailableError("away"), ValueError("a bug")]
    recovered, finished = threading.Event(), []

    def step():
        if errors:
            raise errors.pop(0)
        recovered.set()

    worker = Worker("chores", step, pause=0.001, finish=lambda: finished.append(True)).start()
    assert recovered.wait(30)
    worker.close()
    logged = [(each.levelname, each.message) for each in caplog.records]
    assert logged == [(level, "work is held up: chores") for level in ("WARNING", "ERROR")]
    assert finished == [True]


def test_an_idle_worker_steps_when_it_is_woken_and_ends_when_it_is_closed():
    steps = threading.Semaphore(0)

    def step():
        steps.release()
        worker.idle()

    worker = Worker("chores", step)
    worker.start()
    assert steps.acquire(timeout=30)
    worker.wake()
    assert steps.acquire(timeout=30)
    worker.close(30)
    assert not worker.is_alive and not steps.acquire(blocking=False)
