"""Pods, devices and claims that come and go. The containers check for themselves what they were given."""

import contextlib
import math
from collections import Counter
from dataclasses import dataclass, replace

from kubernetes.utils import parse_quantity

from tests.e2e.claims_kit import ask_for, claim, clone, user
from tests.e2e.csi_kit import Snapshots, restore
from tests.e2e.dra_kit import claiming
from tests.e2e.kit import pod
from tests.lab.install import pod_logs
from tests.lab.shell import say, wait_for
from tests.soak import resources
from tests.soak.accidents import Accidents
from tests.soak.resources import FOLDERS, RADIO, STICK

MOST_PODS, MOST_CLAIMS = 10, 8
EXITS = {
    41: "device given out twice",
    42: "disk given out twice or not wiped",
    43: "data lost",
    44: "volume smaller than its claim",
}
REJECTED = "pods rejected without an accident"
_STOPS = "trap 'exit 0' TERM; "


@dataclass
class Volume:
    signature: str
    storage_class: str
    mebibytes: int
    is_written: bool = False
    is_fresh: bool = True
    """No pod has had the chance to write to it."""
    source: str | None = None
    """The claim that it is a clone of, until a pod has read it."""

    @property
    def is_block(self):
        return self.storage_class != "scratch"


class Workload:
    URGENT = "soak-urgent"

    def __init__(self, kit, rng):
        self.kit, self.lab, self.rng = kit, kit.lab, rng
        self.counts = Counter()
        self.volumes = {}
        self.accidents = Accidents()
        self.api_restarted_at = -math.inf
        self._number = 0
        self._judged = set()
        self.has_dra = resources.has_dra()

    def prepare(self):
        resources.prepare(self.kit)
        self.snapshots = Snapshots(self.kit)
        self.kit.later(self.lab.delete, "PriorityClass", self.URGENT)
        metadata = {"name": self.URGENT}
        self.lab.apply(
            {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": metadata, "value": 9}
        )

    def step(self):
        pods = self.harvest()
        if len(pods) >= MOST_PODS:
            # The oldest, so that those of a rush meet their kubelet.
            for item in sorted(pods, key=lambda item: item["metadata"]["creationTimestamp"])[: 1 - MOST_PODS]:
                self.lab.delete("Pod", item["metadata"]["name"], wait=False)
            return
        idle = self.idle_volumes()
        actions = {"pod": 8, "claim": 2, "reuse": 2, "discard": 2, "replug": 1, "radio": 3, "grow": 2, "clone": 2}
        action = self.rng.choices(list(actions), list(actions.values()))[0]
        if action == "radio":
            self.add_radio_holder("DRA")
        elif action == "grow":
            self.grow()
        elif action == "clone":
            self.add_clone()
        elif action == "claim":
            self.add_claim(self.rng.choice(["scratch", "raw", "files", "csi"]))
        elif action == "reuse" and idle:
            self.use(self.rng.choice(idle))
        elif action == "discard" and idle:
            self.discard(self.rng.choice(idle))
        elif action == "replug":
            node, path = self.rng.choice(self.lab.default_nodes), f"{FOLDERS[STICK]}/{self.rng.randrange(2, 5)}"
            if self.lab.node(node).sh(f"rm -v {path} || touch {path}").stdout:
                self.accidents.note(node, "a device was pulled", STICK)
            self.counts["devices plugged or pulled"] += 1
        else:
            self._add_pod()

    @contextlib.contextmanager
    def rush(self, resource):
        """Pods that ask for the resource arrive just before and just after the block."""
        self.add_holders(resource, 2)
        yield
        self.add_holders(resource, 2)

    def add_holders(self, resource, number, seconds=1):
        for _ in range(number):
            self._start(self._pod({resource: 1}, _signing(seconds)))

    def add_radio_holder(self, api, seconds=2):
        """It waits, until it is deleted as the oldest, if the resource has the other API."""
        if self.has_dra:
            item = self._pod({RADIO: 1} if api == "DevicePlugin" else {}, _signing(seconds))
            self._start(claiming(item, "radio", template=True) if api == "DRA" else item, api=api)

    def add_reader(self, resource):
        """It holds a whole disk, on which no volume's signature may show."""
        look = "[ -z \"$(head -c 64 /dev/raw | tr -d '\\0')\" ] || exit 42"
        self._start(self._pod({resource: 1}, f"{look}; sleep 5 & wait; {look}"))

    def add_claim(self, storage_class):
        if self._has_room():
            name = self._name("claim")
            size = {"scratch": self.rng.randrange(100, 500), "raw": 8, "files": self.rng.randrange(4, 16)}
            size["csi"] = size["files"]
            volume = self.volumes[name] = Volume(name, storage_class, size[storage_class])
            self.lab.apply(claim(name, f"{volume.mebibytes}Mi", storage_class, **_mode_of(volume)))
            self.counts["claims"] += 1
            self.use(name)

    def add_clone(self):
        """Its first pod must find its source's signature."""
        if self._has_room() and (signed := self.signed_volumes()):
            name, source = self._name("clone"), self.rng.choice(signed)
            volume = self.volumes[name] = replace(self.volumes[source], source=source)
            self.lab.apply(clone(name, f"{volume.mebibytes}Mi", source, volume.storage_class, **_mode_of(volume)))
            self.use(name)

    def add_restored(self, snapshot, volume, size):
        """Its first pod must find the signature that `volume` had."""
        name = self._name("restored")
        self.volumes[name] = replace(volume, source=snapshot, mebibytes=size)
        self.lab.apply(restore(name, f"{size}Mi", snapshot, "csi", **_mode_of(volume)))
        self.use(name)
        return name

    def grow(self):
        """Some of these requests cannot fit."""
        growing = [name for name in self.signed_volumes() if self.volumes[name].storage_class != "raw"]
        if growing:
            name = self.rng.choice(growing)
            volume = self.volumes[name]
            volume.mebibytes += self.rng.randrange(1, 100 if volume.storage_class == "scratch" else 8)
            ask_for(self.lab, name, f"{volume.mebibytes}Mi")
            self.counts["requests raised"] += 1

    def _has_room(self):
        if len(self.volumes) >= MOST_CLAIMS and (idle := self.idle_volumes()):
            self.discard(self.rng.choice(idle))
        return len(self.volumes) < MOST_CLAIMS

    def signed_volumes(self):
        return [name for name, volume in self.volumes.items() if volume.is_written and not volume.source]

    def idle_volumes(self):
        busy = {item["metadata"].get("labels", {}).get("claim") for item in self.lab.list("Pod", "default")}
        return sorted(self.volumes.keys() - busy)

    def delete_pods(self):
        for item in self.harvest():
            self.lab.delete("Pod", item["metadata"]["name"], wait=False)
        wait_for("the pods to go", lambda: not self.harvest() and not self.lab.list("Pod", "default"), 120)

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
            script = f'[ "$found" = {volume.signature} ] || exit 43'
            if volume.storage_class in ("files", "csi") and not volume.source:
                has = int(parse_quantity(self.lab.get("pvc", name)["status"]["capacity"]["storage"]))
                script += f"; [ $(blockdev --getsize64 {place}) -ge {has} ] || exit 44"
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
        # The churn may have discarded the volume that an operation is working on.
        self.volumes.pop(name, None)

    def _add_pod(self):
        limits, seconds = self._limits(6), self.rng.randint(1, 8)
        options = {"priorityClassName": self.URGENT} if self.rng.random() < 0.15 else {}
        if self.rng.random() < 0.4:
            self._start(self._pod(limits | {self.rng.choice(list(FOLDERS)): 1}, _signing(seconds), **options))
        else:
            self._start(self._pod(limits, f"sleep {seconds} & wait", **options))

    def _pod(self, limits, script, **options):
        return pod(self._name("pod"), limits, _STOPS + script, schedulerName="hostfit", **options)

    def _start(self, item, **labels):
        item["metadata"]["labels"] = {"soak": "", **labels}
        item["spec"]["terminationGracePeriodSeconds"] = 5
        self.lab.apply(item)
        self.counts["pods"] += 1

    def _limits(self, most):
        return {"cpu": self.rng.randint(1, most), "memory": "32Mi"}

    def _name(self, kind):
        self._number += 1
        return f"{kind}-{self._number}"

    def _judge(self, item):
        status, volume = item["status"], self.volumes.get(item["metadata"].get("labels", {}).get("claim"))
        ended = status.get("containerStatuses", [{}])[0].get("state", {}).get("terminated", {})
        if volume and status["phase"] == "Succeeded":
            self.counts["signatures read back"] += volume.is_written
            self.counts["clones read back"] += bool(volume.source)
            volume.is_written, volume.source = True, None
        outcome = EXITS.get(ended.get("exitCode"))
        # Only a kubelet that turns a pod away gives the pod itself a reason.
        if status.get("reason"):
            accident = self.accidents.explain(item)
            outcome = f"pods rejected as {accident}" if accident else REJECTED
        if outcome:
            self.counts[outcome] += 1
            say(f"{item['metadata']['name']} on {item['spec']['nodeName']}: {outcome}. {status.get('message', '')}")
        if outcome == REJECTED:
            say(f"It was judged at {status['startTime']}.\n{pod_logs(self.lab)}")
        if api := item["metadata"].get("labels", {}).get("api"):
            self.counts[f"radios held through {api}"] += status["phase"] == "Succeeded"
        self.counts["pods that ran to their end"] += status["phase"] == "Succeeded"


def _mode_of(volume):
    return {"volumeMode": "Block" if volume.is_block else "Filesystem"}


def _signing(seconds):
    """A holder signs its device while it runs. Both it and a second holder would notice the other."""
    leave = '[ "$(cat /held)" = "$(hostname)" ] || exit 41; : >/held; exit 0'
    return f"[ ! -s /held ] || exit 41; trap '{leave}' TERM; hostname >/held; sleep {seconds} & wait; {leave}"
