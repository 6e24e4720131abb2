"""Stands in for the kubelets and agents of the made-up fleet: a bound pod is admitted, and its node reports that."""

import contextlib
import copy
import queue
import threading
import time

import msgspec

from hostfit.api.builtin import PodSpec
from hostfit.api.cpuset import format_cpuset
from hostfit.api.zones import NodeCapacity
from hostfit.core.admission import admit, demand_of, node_state
from hostfit.core.admission.masks import bits
from tests.bench.loading import REPORTS, in_parallel

# What the suite `status` measures from a pod's admission to its node's report.
LAG_SECONDS = 0.15
# No agent waits for another, so there are more of these than reports under way.
_AT_ONCE = 128


class _Node:
    def __init__(self, machine):
        self.at_start = machine.report()["status"]
        self.state = self._state_at_start = node_state(NodeCapacity.model_validate(self.at_start))
        self.pods = []

    def reset(self):
        self.state, self.pods = self._state_at_start, []

    def admit(self, pod):
        verdict = admit(self.state, demand_of(msgspec.convert(pod["spec"], PodSpec)))
        if verdict.admitted:
            names = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
            self.pods.append(names | _taken(self.state, verdict.running))
            self.state = verdict.running
        return verdict

    def status(self):
        state, layout = self.state, self.state.layout
        zones, loose = copy.deepcopy((self.at_start["zones"], self.at_start["devices"]))
        for place, zone in enumerate(zones):
            free = bits(state.free_cpus & layout.cpus.zones[place])
            zone["cpus"] |= {"free": len(free), "freeCPUs": format_cpuset(free)}
            zone["memoryGroup"] = layout.ids(state.memory_groups[place])
            for item in zone["memory"] if layout.pins_memory else ():
                item["free"] = state.free_memory[layout.memory_types.index(item["name"])][place]
            for item in zone.get("devices", ()):
                item["free"] = state.free_devices[layout.device_names.index(item["name"])][place]
        for item in loose:
            item["free"] = state.free_devices[layout.device_names.index(item["name"])][0]
        return self.at_start | {"zones": zones, "devices": loose, "pods": [*self.at_start["pods"], *self.pods]}


def _taken(before, after):
    layout = before.layout

    def amounts(names, zones, had, left):
        return [
            {"name": name, "zones": layout.ids(mask), "amount": old - new}
            for name, masks, old_row, new_row in zip(names, zones, had, left, strict=True)
            for mask, old, new in zip(masks, old_row, new_row, strict=True)
            if old != new
        ]

    singles = [[1 << place for place in range(len(layout.zone_ids))]] * len(layout.memory_types)
    pools = [resource.zones for resource in layout.devices]
    return {
        "cpus": format_cpuset(bits(before.free_cpus & ~after.free_cpus)),
        "memory": amounts(layout.memory_types, singles, before.free_memory, after.free_memory),
        "devices": amounts(layout.device_names, pools, before.free_devices, after.free_devices),
    }


class FleetAgents:
    def __init__(self, cluster, machines):
        self._cluster = cluster
        self.nodes = {machine.name: _Node(machine) for machine in machines}
        self._due, self._waiting = queue.SimpleQueue(), set()

    def admit(self, pod):
        """Returns the model's verdict on a bound pod."""
        name = pod["spec"]["nodeName"]
        verdict = self.nodes[name].admit(pod)
        if verdict.admitted and name not in self._waiting:
            self._waiting.add(name)
            self._due.put((time.monotonic() + LAG_SECONDS, name))
        return verdict

    @contextlib.contextmanager
    def reporting(self):
        """Afterwards, each node reports what it did at the start."""
        connected = threading.Barrier(_AT_ONCE + 1, timeout=60)
        threads = [threading.Thread(target=self._report_when_due, args=[connected]) for _ in range(_AT_ONCE)]
        for thread in threads:
            thread.start()
        try:
            connected.wait()
            yield self
        finally:
            for _ in threads:
                self._due.put(None)
            for thread in threads:
                thread.join()
        changed = [name for name, node in self.nodes.items() if node.pods]
        for name in changed:
            self.nodes[name].reset()
        in_parallel(self._report, changed)

    def _report_when_due(self, connected):
        # An agent has its connection long before a burst.
        self._cluster.request("GET", "/version")
        connected.wait()
        for due, name in iter(self._due.get, None):
            time.sleep(max(due - time.monotonic(), 0))
            self._waiting.discard(name)
            self._report(name)

    def _report(self, name):
        patch = [{"op": "add", "path": "/status", "value": self.nodes[name].status()}]
        self._cluster.request("PATCH", f"{REPORTS}/{name}", patch, content_type="application/json-patch+json")
