"""Writers, readers and event followers on every node, which record each response."""

import itertools
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from tests.faults.calls import FOUNDATIONS, KINDS, Call, event_of, value_of, values_in
from tests.faults.history import Failure, Outcome, Read, State, Write

_WRITERS, _READERS = 2, 1
"""On each node."""
_PAUSE = 0.05
"""Seconds that a client waits after a failure, and on average between writes."""
_NOT_STORED, _STORED = "This commit was not stored", "The records were stored"
"""An ingestion notes its run in a second commit, which may fail alone."""
_EVERY_TRIPLE = {"query": "CONSTRUCT { ?s ?p ?o } WHERE { ?s ?p ?o }"}


class Workload:
    """No client repeats a write, so whatever is there twice is the catalog's doing."""

    def __init__(self, nodes, history, seed, kinds):
        self._nodes, self._history, self._seed, self._kinds = nodes, history, seed, kinds
        self._http = httpx.Client(timeout=120, trust_env=False, verify=False)
        self._numbers, self._threads = itertools.count(1), ThreadPoolExecutor(32)
        self._clients, self._followers = [], []
        self._is_over, self._last_event = False, None
        self._news, self._latest = threading.Condition(), None
        self.acknowledged = Counter()
        """How many writes each node has acknowledged."""
        self.writers = _WRITERS * len(nodes)

    def __enter__(self):
        self._http.post(f"{self._nodes[0].url}/api/kg/ingest", json=FOUNDATIONS).raise_for_status()
        for node in self._nodes:
            for job in [self._write] * _WRITERS + [self._read] * _READERS:
                chance = random.Random(f"{self._seed} {len(self._clients)}")
                self._clients.append(self._threads.submit(self._repeat, job, node, chance))
            self._follow(f"the poller of {node.name}", self._poll, [node])
        self._follow("the poller of each node in turn", self._poll, self._nodes)
        self._follow("the stream from each node in turn", self._stream, self._nodes)
        return self

    def __exit__(self, *_):
        self._is_over, self._last_event = True, 0
        self._threads.shutdown(wait=False)
        self._http.close()

    def finish(self, seconds):
        """Ends the writes, records each node's state, and lets the followers reach the end."""
        ways, reads = {w.name for kind in self._kinds for w in kind.ways}, self._history.reads
        _await(lambda: ways <= {read.way for read in reads if read.values}, seconds)
        self._is_over = True
        for client in self._clients:
            client.result()
        for node, state in [(n, self._threads.submit(self._state, n)) for n in self._nodes]:
            try:
                self._history.states[node.name] = state.result()
            except httpx.HTTPError as error:
                self._history.troubles.append(f"{node.name} did not show its state: {error}")
        self._last_event = max((len(s.events) for s in self._history.states.values()), default=0)
        _await(lambda: all(map(self._has_all, self._history.followed.values())), seconds)
        for follower in self._followers:
            if follower.done():  # A stream stays open until its node ends.
                follower.result()

    def _repeat(self, job, node, chance):
        while not self._is_over:
            if not node.url or not job(node, chance):
                time.sleep(_PAUSE)

    def _write(self, node, chance):
        time.sleep(chance.uniform(0, 2 * _PAUSE))
        kind = chance.choice(self._kinds)
        key, value = chance.choice(kind.keys), value_of(next(self._numbers))
        start = time.monotonic()
        answer = self._send(node, kind.write(key, value))
        write = Write(node.name, kind.name, key, value, start, time.monotonic(), _outcome(answer))
        self._history.writes.append(write)
        if write.outcome is not Outcome.ACKNOWLEDGED:
            return False
        with self._news:
            self.acknowledged[node.name] += 1
            self._latest = (kind, write, answer.json())
            self._news.notify_all()
        return True

    def _read(self, node, chance):
        """Reads each write as soon as another node acknowledges it, and also when idle."""
        with self._news:
            is_news = self._news.wait(0.2)
            if self._latest is None:
                return False
            kind, write, receipt = self._latest
        if is_news and write.node == node.name:
            return True
        way, start = chance.choice(kind.ways), time.monotonic()
        answer = self._send(node, way.call(write.key, write.value, receipt), fine=404)
        if answer is None or not (answer.is_success or answer.status_code == 404):
            return False
        values = values_in(*way.texts(answer.json())) if answer.is_success else ()
        only = None if way.is_whole else write.value
        self._history.reads.append(Read(node.name, way.name, write.key, values, start, only))
        return True

    def _follow(self, name, fetch, nodes):
        events = self._history.followed[name] = []

        def follow():
            for node in itertools.cycle(nodes):
                if self._has_all(events):
                    return
                if node.url:
                    fetch(node, events)
                time.sleep(5 * _PAUSE)

        self._followers.append(self._threads.submit(follow))

    def _has_all(self, events):
        return self._last_event is not None and _cursor(events) >= self._last_event

    def _poll(self, node, events):
        page = {"params": {"after": _cursor(events), "limit": 1000}}
        answer = self._send(node, Call("GET", "/api/kg/events", page))
        if answer is not None and answer.is_success:
            events += map(event_of, answer.json()["events"])

    def _stream(self, node, events):
        """Follows a node's event stream, and moves to the next node after 20 events."""
        url, resume = f"{node.url}/api/kg/events/stream", {"last-event-id": str(_cursor(events))}
        with (
            suppress(httpx.TransportError),
            self._http.stream("GET", url, headers=resume) as answer,
        ):
            if not answer.is_success:
                answer.read()
                self._note(node, answer)
                return
            data = (line[6:] for line in answer.iter_lines() if line.startswith("data: "))
            for text in itertools.islice(data, 20):
                events.append(event_of(json.loads(text)))

    def _send(self, node, call, fine=None):
        """The answer, or None if none came."""
        try:
            answer = self._http.request(call.method, f"{node.url}{call.path}", **call.options)
        except httpx.TransportError:
            return None
        if not answer.is_success and answer.status_code != fine:
            self._note(node, answer)
        return answer

    def _note(self, node, answer):
        call, wait = f"{answer.request.method} {answer.url.path}", answer.headers.get("retry-after")
        self._history.failures.append(
            Failure(node.name, call, answer.status_code, wait, answer.text)
        )

    def _state(self, node):
        def ask(method, path, **options):
            return self._http.request(method, f"{node.url}{path}", **options).raise_for_status()

        collections, events = {}, []
        for kind in KINDS:
            for key in kind.keys:
                call = (way := kind.ways[0]).call(key, None, None)
                answer = ask(call.method, call.path, **call.options).json()
                values = values_in(*way.texts(answer))
                collections[key] = tuple(sorted(values))
        page = {"cursor": 0, "more": True}
        while page["more"]:
            page = ask(
                "GET", "/api/kg/events", params={"after": page["cursor"], "limit": 1000}
            ).json()
            events += map(event_of, page["events"])
        graph = ask(
            "GET", "/sparql", params=_EVERY_TRIPLE, headers={"accept": "application/n-triples"}
        )
        problems = ask("POST", "/api/kg/verify").json()["problems"]
        return State(
            collections, tuple(events), frozenset(graph.text.splitlines()), tuple(problems)
        )


def _await(is_done, seconds):
    """If the time runs out, the checker says what is missing."""
    deadline = time.monotonic() + seconds
    while not is_done() and time.monotonic() < deadline:
        time.sleep(_PAUSE)


def _outcome(answer):
    if answer is None:
        return Outcome.UNKNOWN
    if answer.is_success:
        return Outcome.ACKNOWLEDGED
    if _STORED in answer.text:
        return Outcome.UNKNOWN
    is_refused = answer.is_client_error or _NOT_STORED in answer.text
    return Outcome.NOT_STORED if is_refused else Outcome.UNKNOWN


def _cursor(events):
    return events[-1].sequence if events else 0
