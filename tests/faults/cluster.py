"""Three real servers, each of which reaches both databases through proxies of its own."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from tests.faults.proxy import Proxy, Trap
from tests.faults.replication import Pair
from tests.servers import CATAGRAPH, Server, eventually

_OPTIONS = "target_session_attrs=read-write&sslmode=disable&gssencmode=disable"


class Node:
    """One server. `url` is None while it is down, and `troubles` lists its misbehaviour."""

    def __init__(self, folder, program):
        self.name, self.url, self.troubles = folder.name, None, []
        self._folder, self._program, self._server = folder, program, None
        self.trap = Trap()
        self.proxies = [Proxy(trap=self.trap), Proxy(trap=self.trap)]

    def start(self):
        hosts = ",".join(f"127.0.0.1:{proxy.port}" for proxy in self.proxies)
        ledger = f"postgresql://postgres@{hosts}/postgres?{_OPTIONS}"
        self._server = Server(self._folder, program=self._program, CATAGRAPH_LEDGER=ledger)
        self.url = self._server.url  # Even before it is ready, it must not be stale.
        eventually(lambda: self._server.http.get("/health/ready").is_success, 120)

    def signal(self, number):
        self._server.process.send_signal(number)

    def kill(self):
        server, self._server, self.url = self._server, None, None
        if server is None:
            return
        if (status := server.process.poll()) is not None:
            self.troubles.append(f"{self.name} ended by itself, with the status {status}")
        server.stop(signal.SIGKILL)
        server.http.close()
        lines = server.log_text.splitlines()
        self.troubles += [f"{self.name} logged {line}" for line in lines if "Traceback" in line]

    def lose_folder(self):
        shutil.rmtree(self._folder)


class Cluster:
    def __init__(self, folder, *, program=(CATAGRAPH,), is_synchronous=True):
        self.databases = Pair(is_synchronous=is_synchronous)
        self.nodes = [Node(folder / f"node{number}", program) for number in (1, 2, 3)]
        self._primary_host = 0
        """Which of the two hosts in the nodes' URL is the primary."""

    def __enter__(self):
        with ExitStack() as stack:
            stack.push(self)
            self.databases.start()
            self._lead(0, self.databases.primary.port)
            self._lead(1, self.databases.standby.port)
            self.start_nodes()  # The nodes race to create the tables.
            stack.pop_all()
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
            for proxy in node.proxies:
                proxy.close()
        self.databases.close()

    def start_nodes(self):
        with ThreadPoolExecutor() as threads:
            list(threads.map(Node.start, self.nodes))

    def fail_over(self):
        """The new standby takes the dead primary's place in the URL."""
        vacant, self._primary_host = self._primary_host, 1 - self._primary_host
        self.databases.primary.kill()
        self._lead(vacant, None)
        self.databases.promote_standby()
        self.databases.add_standby()
        self._lead(vacant, self.databases.standby.port)

    def _lead(self, host, port):
        for node in self.nodes:
            node.proxies[host].lead_to(port)
