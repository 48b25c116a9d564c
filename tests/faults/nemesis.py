"""Does harm, in an order that follows from a seed. It waits for progress, and not by the clock."""

import random
import signal
import time
from contextlib import contextmanager

from tests.faults.history import Fault

_WRITES_BETWEEN = 4
"""What each node has to acknowledge after one fault, before the next."""


class StalledError(Exception):
    """The cluster did not do what it should have, in all the time that it was given."""


class Nemesis:
    def __init__(self, cluster, workload, history, seed, patience):
        self._cluster, self._workload, self._history = cluster, workload, history
        self._chance, self._patience = random.Random(seed), patience

    def run(self, kinds, seconds):
        """Does each kind once, and then goes on until the time is up."""
        deadline, deck, done = time.monotonic() + seconds, [], 0
        try:
            self._await_writes(self._cluster.nodes, "at the start")
            while done < len(kinds) or time.monotonic() < deadline:
                deck = deck or self._chance.sample(kinds, len(kinds))
                self._do(deck.pop())
                done += 1
        except StalledError as error:
            self._history.troubles.append(str(error))

    def _do(self, kind):
        node, start = self._chance.choice(self._cluster.nodes), time.monotonic()
        has_happened = getattr(self, kind)(node) is not False
        self._await_writes(self._cluster.nodes, f"after {kind} on {node.name}")
        if has_happened:
            self._history.faults.append(Fault(kind, start, time.monotonic()))
        else:
            self._do(kind)

    def kill_node(self, node):
        """Its write is committed, and it never hears so. It comes back with its folder."""
        with self._commit_of(node) as commit:
            commit.deliver(self._patience)
            node.kill()
        node.start()

    def replace_node(self, node):
        """It is killed at any moment, and comes back with nothing."""
        node.kill()
        node.lose_folder()
        node.start()

    def freeze_node(self, node):
        """It stops with the turn and an open transaction. The others have to go on without it."""
        others = [each for each in self._cluster.nodes if each is not node]
        with self._commit_of(node) as commit:
            node.signal(signal.SIGSTOP)
            try:
                self._await_writes(others, f"while {node.name} was frozen")
            finally:
                node.signal(signal.SIGCONT)
            commit.deliver(self._patience)

    def cut_at_random(self, _):
        """Twenty times, any one connection of any node."""
        proxies = [proxy for node in self._cluster.nodes for proxy in node.proxies]
        chance, cuts = random.Random(self._chance.random()), 0
        for _ in range(20):
            if connections := [each for proxy in proxies for each in proxy.connections]:
                chance.choice(connections).cut()
                cuts += 1
            time.sleep(chance.uniform(0, 0.05))
        return cuts > 0

    def cut_off_node(self, node):
        """For a second, it reaches no database."""
        targets = [proxy.target for proxy in node.proxies]
        for proxy in node.proxies:
            proxy.lead_to(None)
        time.sleep(1)
        for proxy, target in zip(node.proxies, targets, strict=True):
            proxy.lead_to(target)

    def lose_commit(self, node):
        """The COMMIT never arrives."""
        with self._commit_of(node):
            pass

    def lose_answer(self, node):
        """The database commits, and its answer never arrives."""
        with self._commit_of(node) as commit:
            return commit.deliver(self._patience)

    def delay_commit(self, node):
        """The COMMIT arrives after the node has lost its connection, and has begun to ask."""
        with self._commit_of(node) as commit:
            commit.hang_up()
            time.sleep(0.5)
            commit.deliver(self._patience)

    def kill_primary(self, node):
        """It dies with the answer to a COMMIT, which the standby has."""
        with self._commit_of(node) as commit:
            commit.deliver(self._patience)
            self._cluster.fail_over()

    def kill_primary_ahead(self, _):
        """It dies with commits that the standby lacks, since that was cut off a second before."""
        self._cluster.databases.cut_off_standby()
        time.sleep(1)
        self._cluster.fail_over()

    @contextmanager
    def _commit_of(self, node):
        if (connection := node.trap.catch(self._patience)) is None:
            raise StalledError(f"{node.name} sent no COMMIT of a write")
        try:
            yield connection
        finally:
            connection.cut()

    def _await_writes(self, nodes, when):
        counts, deadline = self._workload.acknowledged, time.monotonic() + self._patience
        goals = {node.name: counts[node.name] + _WRITES_BETWEEN for node in nodes}
        while behind := [name for name, goal in goals.items() if counts[name] < goal]:
            if time.monotonic() > deadline:
                raise StalledError(f"{' and '.join(behind)} took no writes {when}")
            time.sleep(0.02)


QUICK = (
    "kill_node",
    "replace_node",
    "cut_at_random",
    "cut_off_node",
    "lose_commit",
    "lose_answer",
    "delay_commit",
    "kill_primary",
    "kill_primary_ahead",
)
EVERY = (*QUICK, "freeze_node")
"""A frozen node keeps its turn for ten seconds."""
