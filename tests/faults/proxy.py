"""A TCP proxy in front of PostgreSQL, which can cut connections and hold back a COMMIT."""

import queue
import re
import socket
import threading
from contextlib import suppress

_WRITES = re.compile(rb"\bINSERT INTO commits\b", re.IGNORECASE)
_ENDS = re.compile(rb"(?:^|;)\s*(COMMIT|ROLLBACK)\s*(?:;|$)", re.IGNORECASE)
_COMMITTED = b"C\0\0\0\x0bCOMMIT\0"
"""PostgreSQL's whole message that a transaction has been committed."""


class Statements:
    """Follows what a client sends, in PostgreSQL's protocol and without TLS."""

    def __init__(self):
        self._unread, self._prepared = b"", {}
        self._type_size = 0  # The first message has no type.
        self._has_written = False

    def commits_a_write(self, chunk):
        found = False
        for text in self._executed(chunk):
            self._has_written |= bool(_WRITES.search(text))
            if end := _ENDS.search(text):
                found |= self._has_written and end[1].upper() == b"COMMIT"
                self._has_written = False
        return found

    def _executed(self, chunk):
        for kind, body in self._messages(chunk):
            fields = body.split(b"\0", 2)
            if kind == b"Q":
                yield fields[0]
            elif kind == b"P":
                self._prepared[fields[0]] = fields[1]
            elif kind == b"B":
                yield self._prepared.get(fields[1], b"")

    def _messages(self, chunk):
        self._unread += chunk
        while len(self._unread) >= (header := self._type_size + 4):
            start = self._type_size
            end = start + int.from_bytes(self._unread[start:header])
            if len(self._unread) < end:
                return
            yield self._unread[:start], self._unread[header:end]
            self._unread, self._type_size = self._unread[end:], 1


class Trap:
    """Catches one COMMIT of a write, on whichever of its proxies sees it first."""

    def __init__(self):
        self._armed, self._caught = threading.Semaphore(0), queue.SimpleQueue()

    def catch(self, seconds):
        self.arm()
        return self.caught(seconds)

    def arm(self):
        self._armed.release()

    def caught(self, seconds):
        """The `Connection` that is held at its COMMIT, or None if none came."""
        try:
            return self._caught.get(timeout=seconds)
        except queue.Empty:
            return None if self._armed.acquire(blocking=False) else self._caught.get()

    def trigger(self):
        return self._armed.acquire(blocking=False)

    def hand_over(self, connection):
        self._caught.put(connection)


class Connection:
    """A proxied connection. While it is held at a COMMIT, no bytes pass unless released."""

    def __init__(self, client, server, trap):
        self._client, self._server, self._trap = client, server, trap
        self._held, self._withheld = None, b""
        self._answered, self._ended = threading.Event(), threading.Event()

    @property
    def is_open(self):
        return not self._ended.is_set()

    def relay(self):
        with self._client, self._server:
            answers = threading.Thread(target=self._relay_answers, daemon=True)
            answers.start()
            self._relay_requests()
            self.cut()
            answers.join()

    def deliver(self, seconds):
        """Sends the COMMIT on, and keeps its answer. Says whether the database committed."""
        with suppress(OSError):
            self._server.sendall(self._held)
            self._answered.wait(seconds)
        return _COMMITTED in self._withheld

    def hang_up(self):
        """Closes the client's side only. The database goes on waiting."""
        _shut(self._client)

    def cut(self):
        self._ended.set()
        _shut(self._client)
        _shut(self._server)

    def _relay_requests(self):
        statements = Statements()
        with suppress(OSError):
            while chunk := self._client.recv(65536):
                if self._trap and statements.commits_a_write(chunk) and self._trap.trigger():
                    self._held = chunk
                    self._trap.hand_over(self)
                    self._ended.wait()
                    return
                self._server.sendall(chunk)

    def _relay_answers(self):
        with suppress(OSError):
            while chunk := self._server.recv(65536):
                if self._held is None:
                    self._client.sendall(chunk)
                    continue
                self._withheld += chunk
                if _COMMITTED in self._withheld:
                    self._answered.set()
        self._answered.set()
        self.cut()


class Proxy:
    """Leads to the port `target` on loopback. While that is None, it hangs up on every caller."""

    def __init__(self, target=None, trap=None):
        self.target, self._trap = target, trap
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._connections, self._lock = [], threading.Lock()
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def connections(self):
        with self._lock:
            self._connections = [each for each in self._connections if each.is_open]
            return list(self._connections)

    def lead_to(self, target):
        """Changes the target, and cuts the connections to the old one."""
        with self._lock:
            self.target = target
            for connection in self._connections:
                connection.cut()

    def close(self):
        self.lead_to(None)
        _shut(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with self._lock:
                    self._connect(client)

    def _connect(self, client):
        server = socket.socket()
        if self.target is None or server.connect_ex(("127.0.0.1", self.target)):
            server.close()
            client.close()
            return
        for each in (client, server):
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connections.append(connection := Connection(client, server, self._trap))
        threading.Thread(target=connection.relay, daemon=True).start()


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
