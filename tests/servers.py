"""A real `catagraph serve`, in a process of its own."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.builders import ROOT, unavailable
from tests.ledgers import environment_of
from tests.suites import integration_only

CATAGRAPH = Path(sys.executable).with_name("catagraph")


def tool(name, program):
    integration_only(program)
    found = ROOT / ".venv" / "tools" / name / "bin" / program
    if not found.exists():
        unavailable(f"{name} is not installed. Run: make tools")
    return found


def eventually(find, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.02)
    return found


class Client(httpx.Client):
    def ok(self, method, path, body=None, *, status=(200, 201), headers=None, **params):
        response = self.request(method, path, json=body, params=params or None, headers=headers)
        assert response.status_code in (status if isinstance(status, tuple) else (status,)), (
            response.text
        )
        return response.json()

    def fails(self, status, method, path, body=None, **more):
        """Returns the message, once the error is seen to have the protocol's form."""
        error = self.ok(method, path, body, status=status, **more)
        assert error["code"] == status
        return error["message"]


class Server:
    def __init__(self, folder, *flags, verify=False, program=(CATAGRAPH,), **environment):
        integration_only("a server")
        self.folder, self._verify = folder, verify
        self._log = folder.with_name(f"{folder.name}.log")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*program, "serve", "--data", folder, "--port", "0", *map(str, flags)],
                stderr=log,
                env=os.environ | environment_of(folder) | environment,
            )
        try:
            self.url = eventually(self._announced, 120)
        except BaseException:
            self.process.kill()
            raise
        self.http = self.client()

    def _announced(self):
        assert self.process.poll() is None, self.log_text
        return next((line["url"] for line in self.log if line["message"] == "listening"), None)

    @property
    def log_text(self):
        return self._log.read_text()

    @property
    def log(self):
        return [json.loads(line) for line in self.log_text.split("\n")[:-1]]

    def client(self, token=None):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return Client(
            base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=self._verify
        )

    def owner(self):
        return self.client(json.loads((self.folder / "server.json").read_text())["token"])

    def token(self, name, role, **more):
        return self.owner().ok("POST", "/api/kg/tokens", {"name": name, "role": role, **more})[
            "token"
        ]

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        """Whatever a test does, the server has to stay consistent and end without a fault."""
        if self.process.poll() is not None:
            return
        try:
            problems = [] if kind else self.owner().ok("POST", "/api/kg/verify")["problems"]
        finally:
            status = self.stop()
        faults = [line.get("exception", line) for line in self.log if line["level"] == "error"]
        assert (problems, status, faults) == ([], 0, [])
