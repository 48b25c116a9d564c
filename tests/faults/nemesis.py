"""Injects faults in a seeded order. Between faults it waits for progress, not for a fixed time."""

import random
import signal
import time
from contextlib import contextmanager

from tests.faults.history import Fault

_WRITES_BETWEEN = 4
"""The writes that each node has to acknowledge between two faults."""
_TRIES = 5


class StalledError(Exception):
    """The cluster made no progress within the time allowed."""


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
        """A fault returns False if it missed, as when the database refused the COMMIT anyway."""
        node = self._chance.choice(self._cluster.nodes)
        for _ in range(_TRIES):
            start = time.monotonic()
            has_happened = getattr(self, kind)(node) is not False
            self._await_writes(self._cluster.nodes, f"after {kind} on {node.name}")
            if has_happened:
                self._history.faults.append(Fault(kind, start, time.monotonic()))
                return

    def kill_node(self, node):
        """Kills a node after a commit, before it hears the answer. It restarts with its folder."""
        with self._commit_of(node) as commit:
            is_committed = commit.deliver(self._patience)
            node.kill()
        node.start()
        return is_committed

    def replace_node(self, node):
        """Kills a node at a random moment, and restarts it with an empty folder."""
        node.kill()
        node.lose_folder()
        node.start()

    def freeze_node(self, node):
        """Freezes a node that holds the write lock in a transaction. The others must go on."""
        with self._commit_of(node) as commit:
            node.signal(signal.SIGSTOP)
            try:
                self._await_writes(self._others(node), f"while {node.name} was frozen")
            finally:
                node.signal(signal.SIGCONT)
            commit.deliver(self._patience)

    def cut_at_random(self, _):
        """Cuts a random connection of a random node, twenty times."""
        proxies = [proxy for node in self._cluster.nodes for proxy in node.proxies]
        chance, cuts = random.Random(self._chance.random()), 0
        for _ in range(20):
            if connections := [each for proxy in proxies for each in proxy.connections]:
                chance.choice(connections).cut()
                cuts += 1
            time.sleep(chance.uniform(0, 0.05))
        return cuts > 0

    def cut_off_node(self, node):
        """Cuts a node off from the databases until it refuses calls and the others go on."""
        targets, failures = [proxy.target for proxy in node.proxies], self._history.failures
        before = len(failures)
        for proxy in node.proxies:
            proxy.lead_to(None)
        try:
            self._await(
                lambda: any(each.node == node.name for each in failures[before:]),
                f"{node.name} refused nothing while it was cut off",
            )
            self._await_writes(self._others(node), f"while {node.name} was cut off")
        finally:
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
        """Kills the primary before it answers a COMMIT that the standby has."""
        with self._commit_of(node) as commit:
            is_committed = commit.deliver(self._patience)
            self._cluster.fail_over()
        return is_committed

    def kill_primary_ahead(self, _):
        """Cuts the standby off, then kills the primary with commits that the standby lacks."""
        self._leave_standby_behind()
        self._cluster.fail_over()

    def kill_all_but_standby(self, _):
        """As `kill_primary_ahead`, and each node dies too, with its folder."""
        self._leave_standby_behind()
        for node in self._cluster.nodes:
            node.kill()
            node.lose_folder()
        self._cluster.fail_over()
        self._cluster.start_nodes()

    def _leave_standby_behind(self):
        """Cuts the standby off until a commit waits for it, or new writes are acknowledged."""
        databases, counts = self._cluster.databases, self._workload.acknowledged
        databases.cut_off_standby()
        under_way = counts.total() + self._workload.writers
        self._await(
            lambda: databases.has_commit_waiting() or counts.total() > under_way,
            "the primary did not get ahead of the standby",
        )

    def _others(self, node):
        return [each for each in self._cluster.nodes if each is not node]

    @contextmanager
    def _commit_of(self, node):
        if (connection := node.trap.catch(self._patience)) is None:
            raise StalledError(f"{node.name} sent no COMMIT of a write")
        try:
            yield connection
        finally:
            connection.cut()

    def _await_writes(self, nodes, when):
        counts = self._workload.acknowledged
        goals = {node.name: counts[node.name] + _WRITES_BETWEEN for node in nodes}
        for name, goal in goals.items():
            self._await(lambda n=name, g=goal: counts[n] >= g, f"{name} took no writes {when}")

    def _await(self, has_happened, complaint):
        deadline = time.monotonic() + self._patience
        while not has_happened():
            if time.monotonic() > deadline:
                raise StalledError(complaint)
            time.sleep(0.02)


QUICK = (
    "kill_node",
    "cut_at_random",
    "cut_off_node",
    "lose_commit",
    "lose_answer",
    "delay_commit",
    "kill_primary",
    "kill_primary_ahead",
)
EVERY = (*QUICK, "replace_node", "freeze_node", "kill_all_but_standby")
"""A frozen node keeps the write lock for ten seconds, and a node takes some to start."""
