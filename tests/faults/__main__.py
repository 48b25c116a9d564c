"""Runs the fault test, and prints its figures: python -m tests.faults --seconds 180 --seed 1"""

import argparse
import sys
import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.faults import nemesis, runner
from tests.faults.history import Outcome


def figures(history):
    """Two tables, in Markdown."""
    state = next(iter(history.states.values()), None)
    held = {v for values in state.collections.values() for v in values} if state else set()
    unknown = history.writes_that_were(Outcome.UNKNOWN)
    yield "| Of | Count |\n|---|---|"
    for name, count in {
        "Writes acknowledged": len(history.writes_that_were(Outcome.ACKNOWLEDGED)),
        'Writes answered "not stored"': len(history.writes_that_were(Outcome.NOT_STORED)),
        "Writes with no answer, or an unknown outcome": len(unknown),
        "Those of them that were stored": sum(write.value in held for write in unknown),
        "Reads checked": len(history.reads),
        "Answers of 503": sum(failure.status == 503 for failure in history.failures),
        "Events": len(state.events) if state else 0,
        "Triples on each node": len(state.triples) if state else 0,
    }.items():
        yield f"| {name} | {count:,} |"
    yield "\n| Fault | Times | Median pause in writes | Longest |\n|---|---|---|---|"
    for kind in nemesis.EVERY:
        if pauses := [_pause(history, fault) for fault in history.faults if fault.kind == kind]:
            yield f"| `{kind}` | {len(pauses)} | {median(pauses):.1f} s | {max(pauses):.1f} s |"


def _pause(history, fault):
    """The longest time in which no node acknowledged a write."""
    ends = (write.end for write in history.writes_that_were(Outcome.ACKNOWLEDGED))
    times = sorted([fault.start, fault.end, *(t for t in ends if fault.start < t < fault.end)])
    return max(later - earlier for earlier, later in pairwise(times))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument(
        "--seconds", type=float, default=180, help="each fault is done at least once"
    )
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults and the calls")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="catagraph-faults-") as folder:
        history, breaches = runner.run(Path(folder), nemesis.EVERY, **vars(options))
    print(*figures(history), sep="\n")
    print(f"\n{runner.describe(breaches) or 'Every property held.'}")
    return bool(breaches)


if __name__ == "__main__":
    sys.exit(main())
