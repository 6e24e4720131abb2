"""open-local's own case: one LVM claim on 5,000 nodes, the same work for both extenders."""

import contextlib
import statistics

from hostfit.api.disks import Disk, Storage
from hostfit.api.names import DISKS_READY, PROVISIONER
from hostfit.api.pools import PoolType, StoragePool, pools_digest
from tests.bench import open_local
from tests.bench.extender import NODES, Caller, extender_command
from tests.bench.fleet import GIB, MIB, Machine
from tests.bench.groups import CLAIM_GIB, claim, group_size, pod_with_claim, storage_class
from tests.bench.loading import REPORTS, empty_cluster, free_port, load, running
from tests.bench.table import Row, TimesFaster
from tests.lab.shell import LabError, step

CALLS = 25
_POOL = StoragePool(name="pool", type=PoolType.LVM, volume_groups=("pool",))


class Server(Machine):
    """A node with one volume group, and no pods."""

    def __init__(self, number):
        super().__init__(number)
        self.residents = []
        self.size = self.free = group_size(self.name)

    def report(self):
        report = super().report()
        group = {"id": f"lvm-{self.name}", "size": self.size, "free": self.free, "unit": 4 * MIB}
        disk = Disk(pool=_POOL.name, type=_POOL.type, path="pool", healthy=True, **group)
        report["spec"]["storagePools"] = [_POOL.to_json()]
        status = report["status"]
        status["storage"] = Storage(pod_uid="disks", pools_digest=pools_digest([_POOL]), disks=(disk,)).to_json()
        status["conditions"] = [*status["conditions"], status["conditions"][0] | {"type": DISKS_READY}]
        return report


def _check_filter(caller, manifest, servers):
    """A quick wrong answer is worth nothing."""
    if set(caller.fitting(manifest)) != {server.name for server in servers if server.size >= CLAIM_GIB * GIB}:
        raise LabError("An extender passed other nodes than those with room for the claim.")


def _use_some_space(cluster, server):
    server.free -= GIB
    patch = {"status": server.report()["status"]}
    cluster.request("PATCH", f"{REPORTS}/{server.name}", patch, content_type="application/merge-patch+json")


def measure(peers):
    servers, port, peer_port = [Server(number) for number in range(NODES)], free_port(), free_port()
    ours, peer, usual = Caller(port, servers), Caller(peer_port, servers), pod_with_claim("size-0")
    known_ms, new_ms, peer_ms = [], [], []
    with empty_cluster() as cluster, contextlib.ExitStack() as stack:
        with step(f"storing {NODES:,} nodes and their volume groups"):
            load(cluster, servers)
            claims = (claim(f"size-{more}", "hostfit", CLAIM_GIB + more) for more in range(CALLS + 1))
            cluster.apply(storage_class("hostfit", PROVISIONER, pool=_POOL.name), *claims)
            if peers.open_local:
                open_local.load(cluster, servers)
        process = stack.enter_context(running(*extender_command(cluster.kubeconfig, port), stderr=None))
        if peers.open_local:
            flags = [f"--kubeconfig={cluster.kubeconfig}", f"--port={peer_port}"]
            peer.wait_for_sync(stack.enter_context(running(peers.open_local, "scheduler", *flags)), open_local.POD)
        ours.wait_for_sync(process, usual)
        _check_filter(ours, usual, servers)
        for turn in range(CALLS):
            _use_some_space(cluster, servers[turn])
            if peers.open_local:
                peer_ms.append(peer.place(open_local.POD))
            known_ms.append(ours.place(usual))
            new_ms.append(ours.place(pod_with_claim(f"size-{turn + 1}")))
        if peers.open_local:
            _check_filter(peer, open_local.POD, servers)
    theirs = statistics.median(peer_ms) if peer_ms else None
    yield Row("Filter plus prioritize, one LVM claim", "ms", TimesFaster(60), statistics.median(known_ms), theirs)
    yield Row("Filter plus prioritize, a claim of a new size", "ms", TimesFaster(15), statistics.median(new_ms), theirs)
