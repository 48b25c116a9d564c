"""Runs a program, and measures its time and memory."""

import os
import subprocess
import sys
import time
from pathlib import Path

CATAGRAPH = Path(sys.executable).with_name("catagraph")


def run(*command, status: int = 0) -> tuple[float, float]:
    """Returns its seconds from start to exit, and the most MiB that it held."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, ending, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(ending)
    if process.returncode != status:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 1024
    )


def mebibytes(path: Path) -> float:
    files = [path] if path.is_file() else path.rglob("*")
    return sum(each.stat().st_size for each in files) / 2**20
