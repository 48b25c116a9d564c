"""Pushes to the targets of `catagraph.yaml` on their schedules.

Each target has a thread, so that a slow one holds up no other. A lease lets one node push to it.
"""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import nullcontext

from kg.connectors.configuration import ScheduledPush
from kg.errors import CatagraphError, UnavailableError
from kg.findings import describe
from kg.ledger.leases import Lease, Leases
from kg.model.actors import SCHEDULE, local_admin
from kg.operations.base import Operation, R, Session
from kg.operations.pushes import NotePush
from kg.push.pushing import push
from kg.runtime.store import Store
from kg.runtime.worker import Worker

_log = logging.getLogger("catagraph.pushing")

_INTERVAL = 0.5
_LONGEST_RETRY = 60
"""The most seconds until a push that has failed is resumed."""
_SHUTDOWN_TIMEOUT = 2
"""Seconds that a shutdown waits for a target to answer."""
_MOST_LOGGED = 20


class Pusher:
    def __init__(self, pushes: Sequence[ScheduledPush]) -> None:
        """A token's variable that is not set stops the server's start."""
        self._pushes = [(each, each.token()) for each in pushes]
        self._jobs: list[_PushJob] = []

    def start(self, store: Store, leases: Leases) -> None:
        for each, token in self._pushes:
            lease = leases.request(f"push:{each.target.to}:{each.target.url}")
            self._jobs.append(_PushJob(each, token, store, lease))

    def close(self) -> None:
        for job in self._jobs:
            job.close()


class _PushJob:
    def __init__(self, plan: ScheduledPush, token: str | None, store: Store, lease: Lease) -> None:
        self._plan, self._token, self._lease = plan, token, lease
        self._session = Session(store, local_admin(SCHEDULE), _log.warning)
        self._using_store, self._not_before = threading.Lock(), 0.0
        self._worker = Worker("pushing", self._push_if_due, pause=_INTERVAL)
        self._worker.start()

    def close(self) -> None:
        """A push that still waits for its target is left behind, and cannot reach the store."""
        self._worker.stop()
        with self._using_store:
            pass
        self._worker.close(_SHUTDOWN_TIMEOUT)

    def _run(self, operation: Operation[R]) -> R:
        with self._using_store:
            if self._worker.is_stopping:
                raise UnavailableError("The server is shutting down.")
            with self._lease.fence() if isinstance(operation, NotePush) else nullcontext():
                return self._session.run(operation)

    def _push_if_due(self) -> None:
        if time.monotonic() < self._not_before or not self._lease.is_held():
            return
        plan, pause = self._plan, min(self._plan.every, _LONGEST_RETRY)
        facts: dict[str, object] = {"target": str(plan.target)}
        try:
            report = push(self._run, plan.target, self._token, plan.sources)
        except CatagraphError as error:
            if not self._worker.is_stopping:
                _log.warning("push failed", extra=facts | {"cause": str(error)})
        else:
            pause = plan.every
            counts = {k: len(v) if isinstance(v, list) else v for k, v in report.as_json().items()}
            if findings := [*report.refused, *report.warnings][:_MOST_LOGGED]:
                facts["cause"] = describe(findings)
            level = logging.WARNING if findings else logging.INFO
            _log.log(level, "pushed", extra=facts | {"report": counts})
        finally:
            self._not_before = time.monotonic() + pause
