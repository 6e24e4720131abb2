"""Pods, devices and claims that come and go. The containers check for themselves what they were given."""

from collections import Counter
from dataclasses import dataclass

from tests.e2e.claims_kit import claim, storage_class, user
from tests.e2e.kit import device, pod, policy
from tests.e2e.storage_kit import attach_loop, mount_tmpfs, pool

STICK = "hostfit.io/stick"
STICKS = "/mnt/sticks"
SCRATCH, SCRATCH_MIB = "/mnt/scratch", 1024
MOST_PODS, MOST_CLAIMS = 10, 8
EXITS = {41: "device given out twice", 42: "disk given out twice or not wiped", 43: "data lost"}
_STOPS = "trap 'exit 0' TERM; "


@dataclass
class Volume:
    is_block: bool
    is_written: bool = False
    is_fresh: bool = True
    """No pod has had the chance to write to it."""


class Workload:
    def __init__(self, kit, rng):
        self.kit, self.lab, self.rng = kit, kit.lab, rng
        self.counts = Counter()
        self.volumes = {}
        self._number = 0
        self._judged = set()

    def prepare(self):
        kit = self.kit
        for node in self.lab.default_nodes:
            mount_tmpfs(kit, node, SCRATCH, f"{SCRATCH_MIB}M")
            kit.scratch(node, STICKS).sh(f"mkdir -p {STICKS}; cd {STICKS}; touch 0 1 2")
            for number in range(2):
                attach_loop(kit, node, "16M", link=f"/dev/disk/by-id/soak-{number}")
        pools = [pool("scratch", "Directory", SCRATCH), pool("raw", "Device", "/dev/disk/by-id/soak-*")]
        self.lab.apply(storage_class("scratch"), storage_class("raw"))
        # Files, so that a holder can sign its own and see whether another does.
        sticks = device("stick", {"path": f"{STICKS}/*", "type": "File", "containerPath": "/stick"})
        kit.ready(policy("soak", storagePools=pools), sticks)

    def step(self):
        pods = self.harvest()
        if len(pods) >= MOST_PODS:
            self.lab.delete("Pod", self.rng.choice(pods)["metadata"]["name"], wait=False)
            return
        busy = {item["metadata"]["labels"].get("claim") for item in pods}
        idle = sorted(self.volumes.keys() - busy)
        action = self.rng.choices(["pod", "claim", "reuse", "discard", "replug"], [8, 2, 2, 2, 1])[0]
        if action == "claim" and len(self.volumes) < MOST_CLAIMS:
            self._add_claim()
        elif action == "reuse" and idle:
            self.use(self.rng.choice(idle))
        elif action == "discard" and idle:
            self.discard(self.rng.choice(idle))
        elif action == "replug":
            path = f"{STICKS}/{self.rng.randrange(2, 5)}"
            self.lab.node(self.rng.choice(self.lab.default_nodes)).sh(f"rm {path} || touch {path}")
            self.counts["devices plugged or pulled"] += 1
        else:
            self._add_pod()

    def harvest(self):
        """Notes how each ended pod fared and deletes it. Returns the others."""
        pods = self.lab.list("Pod", "default")
        ended = [item for item in pods if item["status"]["phase"] in ("Succeeded", "Failed")]
        for item in ended:
            if item["metadata"]["uid"] not in self._judged:
                self._judged.add(item["metadata"]["uid"])
                self._judge(item)
            self.lab.delete("Pod", item["metadata"]["name"], wait=False)
        return [item for item in pods if item not in ended]

    def use(self, name):
        """The first user finds the volume blank and signs it. Each later one finds that signature."""
        volume = self.volumes[name]
        place = "/dev/block" if volume.is_block else f"/{name}/signature"
        found = f"found=$(head -c 64 {place} 2>/dev/null | tr -d '\\0'); "
        if volume.is_written:
            script = f'[ "$found" = {name} ] || exit 43'
        else:
            own = "" if volume.is_fresh else f' || [ "$found" = {name} ]'
            script = f'[ -z "$found" ]{own} || exit 42; printf {name} | dd of={place} conv=fsync'
        item = user(self._name("user"), name, script=found + script, limits=self._limits(2))
        if volume.is_block:
            main = item["spec"]["containers"][0]
            main["volumeMounts"], main["volumeDevices"] = [], [{"name": name, "devicePath": place}]
        volume.is_fresh = False
        self._start(item, claim=name)

    def discard(self, name):
        self.lab.delete("pvc", name, wait=False)
        del self.volumes[name]

    def _add_claim(self):
        name, is_block = self._name("claim"), self.rng.random() < 0.4
        size = f"{self.rng.randrange(100, 500)}Mi"
        self.lab.apply(claim(name, "8Mi", "raw", volumeMode="Block") if is_block else claim(name, size))
        self.volumes[name] = Volume(is_block)
        self.counts["claims"] += 1
        self.use(name)

    def _add_pod(self):
        limits, script = self._limits(6), f"sleep {self.rng.randint(1, 8)} & wait"
        if self.rng.random() < 0.4:
            limits[STICK], script = 1, f'hostname >/stick; {script}; [ "$(cat /stick)" = "$(hostname)" ] || exit 41'
        self._start(pod(self._name("pod"), limits, _STOPS + script, schedulerName="hostfit"))

    def _start(self, item, **labels):
        item["metadata"]["labels"] = {"soak": "", **labels}
        item["spec"]["terminationGracePeriodSeconds"] = 2
        self.lab.apply(item)
        self.counts["pods"] += 1

    def _limits(self, most):
        return {"cpu": self.rng.randint(1, most), "memory": "32Mi"}

    def _name(self, kind):
        self._number += 1
        return f"{kind}-{self._number}"

    def _judge(self, item):
        status, volume = item["status"], self.volumes.get(item["metadata"]["labels"].get("claim"))
        ended = status.get("containerStatuses", [{}])[0].get("state", {}).get("terminated", {})
        if volume and status["phase"] == "Succeeded":
            self.counts["signatures read back"] += volume.is_written
            volume.is_written = True
        if reason := EXITS.get(ended.get("exitCode")) or status.get("reason"):
            self.counts[reason] += 1
            print(f"{item['metadata']['name']} on {item['spec']['nodeName']}: {reason} {status.get('message', '')}")
        self.counts["pods that ran to their end"] += status["phase"] == "Succeeded"
