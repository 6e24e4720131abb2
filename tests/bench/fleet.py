"""A seeded cluster of any size: nodes that are all differently loaded, their pods, and pods to place on them."""

import itertools
import random
import uuid
from dataclasses import dataclass

from hostfit.api.conditions import Condition
from hostfit.api.cpuset import format_cpuset
from hostfit.api.kubelet import KubeletSettings
from hostfit.api.topologypolicy import Scheduling, Strategy
from hostfit.api.topologystatus import TopologyStatusSpec, TopologyStatusStatus
from hostfit.api.zones import AllocatedAmount, Cpus, IncludedPod, LooseDevices, NamedAmounts, Socket, Zone

MIB, GIB = 1024**2, 1024**3
NIC, FUSE, HUGEPAGES = "example.com/nic", "example.com/fuse", "hugepages-2Mi"
PODS_PER_NODE = 10
POLICIES = {"single-numa-node": 7, "restricted": 2, "best-effort": 1}
POLICY_LABEL, RACK_LABEL, RACKS = "example.com/policy", "example.com/rack", 20
_READY = Condition(type="Ready", status="True", reason="Reporting", last_transition_time="2026-01-01T00:00:00Z")


@dataclass
class Resident:
    """A running pod. Without a zone it is Burstable and holds nothing."""

    name: str
    uid: str
    zone: int | None = None
    cpus: tuple = ()
    memory: int = GIB
    nics: int = 0


class Machine:
    """One node, which depends on its number alone. Change `residents`, and `report()` follows."""

    def __init__(self, number, policies=POLICIES, threads=None):
        rng = random.Random(number)
        self.name = f"node-{number:05}"
        self.zones, self.threads = rng.choice([2, 2, 4]), rng.choice([16, 24, 32])
        self.threads, self.rack = threads or self.threads, number % RACKS
        # The firmware keeps a different amount on each machine, so no two have the same allocatable memory.
        self.memory = [self.threads * 4 * GIB - rng.randrange(512) * MIB for _ in range(self.zones)]
        self.nics = rng.choice([0, 8])
        self.strategy = rng.choice(list(Strategy))
        self.kubelet = KubeletSettings(
            source="configz",
            topology_manager_policy=rng.choices(list(policies), policies.values())[0],
            topology_manager_scope=rng.choice(["container", "container", "pod"]),
            cpu_manager_policy="static",
            memory_manager_policy=rng.choice(["None", "None", "Static"]),
        )
        self.pins_memory = self.kubelet.memory_manager_policy == "Static"
        self.residents = []
        pinned = rng.randint(2, PODS_PER_NODE)
        for place in range(PODS_PER_NODE):
            resident = Resident(f"{self.name}-{place}", str(uuid.UUID(int=rng.getrandbits(128))))
            zone, count = rng.randrange(self.zones), rng.choice([1, 2, 2, 3, 4, 4, 6, 8])
            if place < pinned and count <= len(free := self.free_cpus(zone)):
                resident.zone, resident.cpus = zone, tuple(free[:count])
                resident.memory = count * rng.randint(4, 15) * 256 * MIB
                resident.nics = int(self._used(zone, "nics") < self.nics and rng.random() < 0.5)
            self.residents.append(resident)

    def fill(self, rng):
        """Adds pods until no zone has more than three free CPUs."""
        for zone in range(self.zones):
            while len(free := self.free_cpus(zone)) > 3:
                cpus = tuple(free[: rng.choice([2, 4, 4, 6, 8])])
                name, uid = f"{self.name}-{len(self.residents)}", str(uuid.UUID(int=rng.getrandbits(128)))
                self.residents.append(Resident(name, uid, zone, cpus, len(cpus) * GIB))

    def node(self):
        has = {"cpu": str(self.zones * self.threads - 2), "memory": str(sum(self.memory)), "pods": "110", FUSE: "100"}
        has |= {HUGEPAGES: f"{4 * self.zones}Gi", NIC: str(self.nics * self.zones)}
        labels = {RACK_LABEL: str(self.rack), POLICY_LABEL: self.kubelet.topology_manager_policy}
        metadata = {"name": self.name, "labels": labels | {"kubernetes.io/hostname": self.name}}
        return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"capacity": has}}

    def pod(self, resident):
        limits = {"cpu": str(len(resident.cpus) or 1), "memory": str(resident.memory)}
        resources = {"limits": limits | ({NIC: str(resident.nics)} if resident.nics else {})}
        if resident.zone is None:
            resources["requests"] = {"cpu": "100m"}
        return pod(resident.name, {"nodeName": self.name, "containers": [{"name": "app", "resources": resources}]})

    def report(self):
        """Its TopologyStatus."""
        spec = TopologyStatusSpec(policy="default", scheduling=Scheduling(strategy=self.strategy))
        status = TopologyStatusStatus(
            conditions=(_READY,),
            kubelet=self.kubelet,
            zones=tuple(map(self._zone, range(self.zones))),
            devices=(LooseDevices(name=FUSE, capacity=100, allocatable=100, free=100),),
            pods=tuple(map(self._included, self.residents)),
        )
        header = {"apiVersion": "hostfit.io/v1alpha1", "kind": "TopologyStatus", "metadata": {"name": self.name}}
        return header | {"spec": spec.to_json(), "status": status.to_json()}

    def _cores(self, zone):
        """Numbered as Linux does: every core's first thread, and then the second ones."""
        each = self.threads // 2
        return [(core, core + each * self.zones) for core in range(zone * each, (zone + 1) * each)]

    def free_cpus(self, zone):
        taken = {*self._cores(0)[0], *(cpu for resident in self.residents for cpu in resident.cpus)}
        return [cpu for core in self._cores(zone) for cpu in core if cpu not in taken]

    def _used(self, zone, field):
        return sum(getattr(resident, field) for resident in self.residents if resident.zone == zone)

    def _zone(self, zone):
        def amounts(name, total, used, known=True):
            return NamedAmounts(
                name=name, capacity=total, **({"allocatable": total, "free": total - used} if known else {})
            )

        free, reserved, pins = self.free_cpus(zone), () if zone else self._cores(0)[0], self.pins_memory
        used = self._used(zone, "memory")
        cpus = Cpus(
            capacity=self.threads,
            allocatable=self.threads - len(reserved),
            free=len(free),
            sockets=(Socket(id=zone * 2 // self.zones, cores=tuple(map(format_cpuset, self._cores(zone)))),),
            reserved_cpus=format_cpuset(reserved),
            free_cpus=format_cpuset(free),
        )
        return Zone(
            id=zone,
            cpus=cpus,
            memory=(amounts("memory", self.memory[zone], used, pins), amounts(HUGEPAGES, 4 * GIB, 0, pins)),
            memory_group=(zone,) if pins and used else (),
            devices=(amounts(NIC, self.nics, self._used(zone, "nics")),) if self.nics else (),
        )

    def _included(self, resident):
        def held(name, amount):
            return (AllocatedAmount(name=name, zones=(resident.zone,), amount=amount),) if amount else None

        return IncludedPod(
            namespace="default",
            name=resident.name,
            uid=resident.uid,
            cpus=format_cpuset(resident.cpus) or None,
            memory=held("memory", resident.memory if self.pins_memory and resident.cpus else 0),
            devices=held(NIC, resident.nics),
        )


def pod(name, spec):
    lists = {key: [item | {"image": "app"} for item in spec.get(key, ())] for key in ("initContainers", "containers")}
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec | lists}


def shapes(seed=0, most_cpus=8):
    """Endless specs of Guaranteed pods, no two alike. Each has exclusive CPUs."""
    rng = random.Random(seed)

    def container(name, cpus, memory):
        return {"name": name, "resources": {"limits": {"cpu": str(cpus), "memory": f"{memory}Mi"}}}

    for serial in itertools.count():
        cpus = rng.randint(1, most_cpus)
        main = container("main", cpus, cpus * 1024 + serial)
        for name, amount, chance in ((NIC, rng.randint(1, 2), 0.3), (FUSE, 1, 0.2), (HUGEPAGES, "512Mi", 0.2)):
            if rng.random() < chance:
                main["resources"]["limits"][name] = str(amount)
        others = [container(f"helper-{n}", rng.choice(["500m", 1, 2]), 256) for n in range(rng.choice([0, 0, 1, 2]))]
        inits = [container("setup", rng.choice(["500m", 1]), 128)] if rng.random() < 0.25 else []
        yield {"initContainers": inits, "containers": [main, *others]}
