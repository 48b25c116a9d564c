import os
import re
import signal
import subprocess
from contextlib import suppress

import httpx

from kg import Catalog
from tests.builders import ROOT, load, table
from tests.databases import free_port
from tests.servers import CATAGRAPH, eventually


def is_ready(port):
    with suppress(httpx.TransportError):
        return httpx.get(f"http://127.0.0.1:{port}/health/ready", trust_env=False).is_success


def test_the_commands_of_the_page_start_two_nodes(url, tmp_path):
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / "cluster.md").read_text(), re.DOTALL)
    ports = [free_port(), free_port()]
    script = re.sub("858([56])", lambda found: str(ports[found[1] == "6"]), script)
    script = re.sub(r"postgresql://\S+", url, script) + "trap '' TERM; wait"
    environment = os.environ | {"PATH": f"{CATAGRAPH.parent}{os.pathsep}{os.environ['PATH']}"}
    options = {"stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(["sh", "-ec", script], cwd=tmp_path, env=environment, **options) as shell:
        try:
            token = next(line.strip() for line in shell.stdout if line.startswith("cg_"))
            eventually(lambda: all(map(is_ready, ports)), 60)
            one, two = (Catalog.connect(f"http://127.0.0.1:{port}", token) for port in ports)
            with one, two:
                load(one, table("a"))
                assert two.get("a")["updatedBy"] == "me"
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
