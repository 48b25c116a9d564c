import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from api.cli import sample
from kg import Catalog
from tests.builders import names


def test_the_sample_has_something_for_every_page(catalog, tmp_path, monkeypatch):
    reports, ingest = [], Catalog.ingest
    monkeypatch.setattr(Catalog, "ingest", lambda *a, **k: reports.append(ingest(*a, **k)))
    sample.fill(catalog, tmp_path)
    assert [finding for report in reports for finding in report.refused] == []

    reached = catalog.impact("public.order_items.price_cents").nodes
    assert max(node.depth for node in reached) >= 6
    assert {(node.certainty, node.reason) for node in reached} == {
        ("certain", None),
        ("certain", "rows"),
        ("possible", None),
    }
    assert {"pipeline", "chart", "dashboard"} < {node.type for node in reached}
    assert "PII.Sensitive" in names(catalog.get("tasting_invitations.email")["tags"])
    orders = catalog.get("marts.orders")
    assert (names(orders["tags"]), names(orders["domains"])) == (["Tier.Tier1"], ["Sales"])
    assert catalog.health("marts.orders").status == "healthy"
    assert [each.kind for each in catalog.health("customer_value").problems] == ["failingTest"]
    assert len(catalog.health("load_shop", runs=10).runs) == 7
    assert catalog.usage("marts.orders").reads > 100
    assert len(catalog.history("marts.orders")) > 3


def test_the_tour_leaves_the_users_ledger_alone(cli, monkeypatch):
    monkeypatch.setenv("CATAGRAPH_LEDGER", "not a ledger")
    assert "dashboard bi.sales (possible)" in cli("demo").out
    assert os.environ["CATAGRAPH_LEDGER"] == "not a ledger"


@pytest.mark.parametrize("is_ready", [True, False])
def test_the_pages_open_on_a_free_port_and_ctrl_c_leaves_nothing(tmp_path, is_ready):
    """`BROWSER` is a script that notes its address, so no window opens."""
    browser, opened, scratch = tmp_path / "browser", tmp_path / "opened", tmp_path / "scratch"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.part && mv {opened}.part {opened}\n')
    browser.chmod(0o755)
    scratch.mkdir()
    (tmp_path / "catagraph.yaml").write_text("not: [the demo's")
    variables = {"BROWSER": str(browser), "TMPDIR": str(scratch), "PYTHONUNBUFFERED": "1"}
    variables |= {"PATH": os.defpath, "CATAGRAPH_LEDGER": "not a ledger"}
    command = [Path(sys.executable).with_name("catagraph"), "demo", "--serve"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # Then it is taken already.
            stack.enter_context(socket.create_server(("127.0.0.1", 8585)))
        demo = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes))
        stack.callback(demo.kill)
        told = ""
        while ("Ctrl+C" if is_ready else "Loading") not in told:
            line = demo.stdout.readline()
            assert line, demo.stderr.read()
            told += line
        if is_ready:
            home, *others = re.findall(r"http://\S+", told)
            assert not home.endswith(":8585") and others
            for address in (home, *others):
                assert httpx.get(address, trust_env=False, timeout=60).status_code == 200
            deadline = time.monotonic() + 60
            while not opened.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
            assert opened.read_text().strip() == home
        assert any(scratch.iterdir())
        demo.send_signal(signal.SIGINT)
        assert (demo.communicate(timeout=60)[1], demo.returncode) == ("", 0)
    assert list(scratch.iterdir()) == []
