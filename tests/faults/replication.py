"""A PostgreSQL primary and its standby, which can take its place again and again."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psycopg

from tests.databases import Postgres, free_port
from tests.faults.proxy import Proxy
from tests.servers import eventually

_SETTINGS = """
listen_addresses = '127.0.0.1'
unix_socket_directories = ''
fsync = off  # Processes are killed, and the machine is not.
shared_buffers = 16MB
max_connections = 200
dynamic_shared_memory_type = mmap
wal_keep_size = 256MB
wal_retrieve_retry_interval = 100ms
"""
_SYNCHRONOUS = "synchronous_standby_names = 'walreceiver'\n"
"""By name, since * would count pg_basebackup as a standby."""


class Member(Postgres):
    """One server. It is a child of this process, so that it can be killed outright."""

    def __init__(self):
        super().__init__()
        self._folder, self._process = Path(tempfile.mkdtemp(prefix="catagraph-postgres-")), None
        self._data = self._folder / "data"
        if self._owner:
            shutil.chown(self._folder, **self._owner)

    def create(self, settings):
        self._run("initdb", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync", "--wal-segsize=1")  # fmt: skip
        with (self._data / "postgresql.conf").open("a") as file:
            file.write(_SETTINGS + settings)
        self._start()

    def follow(self, port):
        source = f"--dbname=host=127.0.0.1 port={port} user=postgres"
        self._run("pg_basebackup", source, "--checkpoint=fast", "--no-sync", "--write-recovery-conf")  # fmt: skip
        self._start()

    def promote(self):
        assert self.ask("SELECT pg_promote(wait_seconds => 120)")

    def ask(self, sql):
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            return connection.execute(sql).fetchone()[0]

    def kill(self):
        """Sends SIGKILL to each of the server's processes, and deletes its files."""
        if self._process and self._process.poll() is None:
            pid = self._process.pid
            segment = (self._data / "postmaster.pid").read_text().splitlines()[6].split()[1]
            os.kill(pid, signal.SIGSTOP)  # So that it neither starts nor reaps children.
            os.waitpid(pid, os.WUNTRACED)
            for child in _children(pid):
                os.kill(child, signal.SIGKILL)
            self._process.kill()
            self._process.wait()
            subprocess.run(["ipcrm", "-m", segment], capture_output=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self):
        self.port = free_port()
        command = [self._programs / "postgres", "-D", "data", "-p", str(self.port)]
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(command, cwd=self._folder, stderr=log, **self._owner)
        eventually(self._answers, 120)

    def _answers(self):
        assert self._process.poll() is None, (self._folder / "log").read_text()
        with suppress(psycopg.OperationalError):
            return self.ask("SELECT true")
        return False


class Pair:
    """A standby inherits the settings, so once promoted it needs a standby to commit."""

    def __init__(self, *, is_synchronous=True):
        self._is_synchronous = is_synchronous
        self.primary, self.standby = Member(), None
        self._stream = Proxy()

    def start(self):
        self.primary.create(_SYNCHRONOUS if self._is_synchronous else "")
        self.add_standby()

    def add_standby(self):
        self._stream.lead_to(self.primary.port)
        self.standby = Member()
        self.standby.follow(self._stream.port)
        state = "sync" if self._is_synchronous else "async"
        streams = f"SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = '{state}'"
        eventually(lambda: self.primary.ask(streams), 120)

    def cut_off_standby(self):
        self._stream.lead_to(None)

    def has_commit_waiting(self):
        """Whether a commit on the primary is waiting for the standby."""
        return self.primary.ask(
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        )

    def promote_standby(self):
        self.cut_off_standby()
        self.primary, self.standby = self.standby, None
        self.primary.promote()

    def close(self):
        self._stream.close()
        for member in filter(None, (self.standby, self.primary)):
            member.kill()


def _children(parent):
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            if f"\nPPid:\t{parent}\n" in status.read_text():
                yield int(status.parent.name)
