"""Runs what a container would run, as a process on loopback with folders for its mounts."""

import json
import re
import shlex
import shutil
import subprocess
from contextlib import contextmanager

import httpx

from tests.builders import ROOT, unavailable
from tests.databases import free_port
from tests.servers import CATAGRAPH, eventually, tool

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def installed(program):
    if not ((ROOT / ".venv" / "tools" / "deploy").exists() or shutil.which("micromamba")):
        unavailable(f"{program} comes from conda-forge. Install micromamba, then run: make tools")
    return tool("deploy", program)


def run(program, *arguments, home, **environment):
    """Runs a tool without the user's settings, so that it cannot reach their cluster or engine."""
    return subprocess.run(
        [installed(program), *arguments],
        capture_output=True,
        text=True,
        cwd=home,
        env={"HOME": str(home), **environment},
    )


@contextmanager
def running(program, *arguments, home):
    with (home / f"{program}.log").open("w") as log:
        command = [installed(program), *arguments]
        process = subprocess.Popen(
            command, cwd=home, env={"HOME": str(home)}, stdout=log, stderr=log
        )
    try:
        yield
    finally:
        process.kill()
        process.wait()


def output(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def answers(url, **more):
    try:
        return httpx.get(url, trust_env=False, **more).is_success
    except httpx.TransportError:
        return False


def instruction(name):
    return re.findall(rf"(?m)^{name} (.*)", DOCKERFILE)[-1]


class Container:
    """The Dockerfile's image as a process. Only its address and path roots are changed."""

    def __init__(self, root, environment, mounts, arguments=None):
        image = dict(pair.split("=") for pair in shlex.split(instruction("ENV")))
        given = image | {"TMPDIR": "/tmp"} | environment | {"PATH": str(CATAGRAPH.parent)}
        assert given["CATAGRAPH_HOST"] == "0.0.0.0"
        self.inner_port, self.port = int(given["CATAGRAPH_PORT"]), free_port()
        for mount in mounts:
            (root / mount[1:]).mkdir(parents=True, exist_ok=True)
        for name, value in given.items():
            if name != "PATH" and value.startswith("/"):
                assert any(f"{value}/".startswith(f"{mount}/") for mount in mounts), name
                given[name] = f"{root}{value}"
        self._environment = given | {
            "CATAGRAPH_HOST": "127.0.0.1",
            "CATAGRAPH_PORT": str(self.port),
        }
        self._root, self._log = root, root / "log"
        command = json.loads(instruction("ENTRYPOINT")) + (
            arguments or json.loads(instruction("CMD"))
        )
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, cwd=root, env=self._environment, stderr=log)

    def execute(self, *command):
        return subprocess.run(
            command, cwd=self._root, env=self._environment, capture_output=True, text=True
        )

    def await_answer(self, path, scheme="http"):
        def has_answered():
            assert self._process.poll() is None, self._log.read_text()
            return answers(f"{scheme}://127.0.0.1:{self.port}{path}", verify=False)

        eventually(has_answered, 120)

    def token(self):
        made = self.execute("catagraph", "token", "create", "me", "--role", "admin", "--json")
        return {"authorization": f"Bearer {json.loads(output(made))['token']}"}

    def stop(self):
        self._process.terminate()
        assert self._process.wait(60) == 0, self._log.read_text()

    def close(self):
        self._process.kill()
        self._process.wait()
