"""One run: a cluster, a workload on it and a nemesis against it, and then the checker."""

from tests.faults.calls import KINDS
from tests.faults.checker import Demands, check
from tests.faults.cluster import Cluster
from tests.faults.history import History
from tests.faults.nemesis import Nemesis
from tests.faults.workload import Workload


def run(folder, faults, *, seed, seconds=0, patience=90, kinds=KINDS, **setup):
    """Returns the history and its violations. A recovery may take `patience` seconds."""
    history = History()
    with (
        Cluster(folder, **setup) as cluster,
        Workload(cluster.nodes, history, seed, kinds) as workload,
    ):
        Nemesis(cluster, workload, history, seed, patience).run(faults, seconds)
        workload.finish(patience)
    history.troubles += [trouble for node in cluster.nodes for trouble in node.troubles]
    names = tuple(kind.name for kind in kinds)
    ways = tuple(sorted({way.name for kind in kinds for way in kind.ways}))
    return history, check(history, Demands(faults, names, ways))


def describe(breaches, most=5):
    return "\n".join(
        f"{name}: {len(found)}" + "".join(f"\n  {breach}" for breach in found[:most])
        for name, found in breaches.items()
    )
