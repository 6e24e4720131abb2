"""An agent's resources over a directory that stands for the node, with a kubelet that only records allocations."""

import os
import shutil
import time
from collections import Counter
from datetime import UTC, datetime
from types import SimpleNamespace

import msgspec

from hostfit.agent.cleanup import remove_run_files
from hostfit.agent.context import AgentContext
from hostfit.agent.deviceplugin import allocate
from hostfit.agent.deviceplugin import resource as resource_module
from hostfit.agent.deviceplugin.resource import ServedResource
from hostfit.agent.kubelet.allocations import Holder, KubeletAllocations, PodAllocation
from hostfit.agent.options import AgentOptions
from hostfit.agent.report.build import resource_report
from hostfit.agent.state import saved_config
from hostfit.agent.state.links import remove_links_except
from hostfit.api.node_pod import NodePod
from hostfit.api.topologystatus import Assignment
from hostfit.host.devices.discovery import scan_entry
from hostfit.host.fs.root import HostRoot


class Scanner:
    """Scans when it is told to."""

    def __init__(self, entry, parts, on_scan):
        self.scan = None
        self.task = SimpleNamespace(cancel=lambda: None)
        self._entry, self._parts = entry, parts

    def run(self):
        self.scan = scan_entry(HostRoot(self._parts.options.host_root), self._entry, self._parts.usb_names)


class World:
    def __init__(self, root, monkeypatch):
        monkeypatch.setattr(resource_module, "DeviceScanner", Scanner)
        # This kubelet never lags.
        monkeypatch.setattr(allocate, "PENDING_SECONDS", 0)
        monkeypatch.setattr(os, "fsync", lambda _: None)
        self.root, self.state, self.run = root, root / "var/lib/hostfit", root / "run/hostfit"
        self.cdi = root / "run/cdi"
        for folder in (self.state, self.run, self.cdi, root / "dev", root / "trash"):
            folder.mkdir(parents=True)
        self.options = AgentOptions(
            "n",
            None,
            "",
            str(root),
            "/k",
            "/p",
            str(self.state),
            0,
            podresources_socket=str(self.run / "p.sock"),
            cdi_dir=str(self.cdi),
        )
        self.entries, self.pods, self.parts = {}, {}, None
        self.api, self.claiming = None, set()
        """The API of all resources, and the pods that each have a ResourceClaim of their own name."""
        self.runs = {}
        self.restart_agent()

    def make(self, *files):
        """`a -> b` is a symlink, and `a = b` a hard link."""
        for file in files:
            name, _, target = file.replace(" = ", " -> ").partition(" -> ")
            path = self.root / name[1:]
            path.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(path):
                self.remove(name)
            if " = " in file:
                os.link(self.root / target[1:], path)
            else:
                path.symlink_to(target) if target else path.touch()

    def remove(self, name):
        # Like /dev, and unlike the folder's filesystem, this gives the inode to no later file.
        (self.root / name[1:]).rename(self.root / "trash" / str(len(os.listdir(self.root / "trash"))))

    def close(self):
        if self.parts:
            self.parts.watcher._inotify.close()

    def restart_agent(self, *, reboot=False):
        self.close()
        if reboot:
            for folder in (self.run, self.cdi):
                shutil.rmtree(folder)
                folder.mkdir()
            for link in self.state.glob("*links/*/*/*"):
                os.utime(link, (0, 0), follow_symlinks=False)
        self.parts, self.served = AgentContext(self.options), {}
        self.parts.cdi.problem = None
        self.parts.claims.listeners.append(lambda: [resource.books_changed() for resource in self.served.values()])
        self.apply()
        self._write_allocations()

    def leave(self):
        """Ends the agent as it ends once no resource selects its node."""
        self.apply(**dict.fromkeys(self.entries))
        saved_config.erase(str(self.state))
        remove_run_files(str(self.run), str(self.cdi))
        self.parts.erase_records()

    def apply(self, **entries):
        """By name, a resource's entries or paths. None deletes it."""
        self.entries = {name: found for name, found in (self.entries | entries).items() if found is not None}
        hardware = self.parts.hardware
        hardware.want([f"a.io/{name}" for name in self.entries])
        for name, found in self.entries.items():
            devices = [{"path": entry} if isinstance(entry, str) else entry for entry in found]
            assignment = Assignment(
                name=name, uid=name, generation=1, resource_name=f"a.io/{name}", devices=devices, api=self.api
            )
            if name in self.served:
                self.served[name].configure(assignment)
            else:
                self.served[name] = ServedResource(assignment, self.parts, lambda: None)
                self.served[name].is_live = True
        for name in self.served.keys() - self.entries.keys():
            hardware.leave(self.served.pop(name).inventory)
        remove_links_except(str(self.state), [f"a.io/{name}" for name in self.entries])
        self.scan()

    def scan(self):
        for name in self.entries:
            for scanner in self.served[name]._scanners.values():
                scanner.run()
            self.served[name]._scan_changed()
        self.parts.hardware._reconcile()

    def _write_allocations(self):
        holdings = [
            PodAllocation(Holder("ns", name, name), frozenset(), (), {f"a.io/{pod.resource}": {pod.share: set()}})
            for name, pod in self.pods.items()
        ]
        keeper = self.parts.keeper
        keeper.books = KubeletAllocations(
            holdings, frozenset(), {}, {}, Counter(), {}, Counter(), frozenset(), frozenset()
        )
        keeper.knows_pods = True
        self.write_pods()
        for listener in (*keeper.listeners, *(resource.books_changed for resource in self.served.values())):
            listener()
        self.parts.hardware._reconcile()

    def write_pods(self):
        def view(name, run):
            claims = [{"name": "it", "resourceClaimName": name}] if name in self.claiming else []
            spec = {"containers": [{"name": "main", "resources": {"claims": claims}}], "resourceClaims": claims}
            status = {"containerStatuses": [{"name": "main", **run}]}
            item = {"metadata": {"namespace": "ns", "name": name, "uid": name}, "spec": spec, "status": status}
            return msgspec.convert(item, NodePod)

        names = (*self.claiming, *self.pods)
        self.parts.keeper.pods = {f"ns/{name}": view(name, self.runs.get(name, {})) for name in names}
        self.parts.claims.pods_changed()
        for resource in self.served.values():
            resource.pods_changed()

    def note_start(self, name):
        started = datetime.fromtimestamp(int(time.time()), UTC)
        self.runs[name] = {"containerID": os.urandom(8).hex(), "state": {"running": {"startedAt": started}}}
        self.write_pods()

    def free(self, resource):
        held = {pod.share for pod in self.pods.values() if pod.resource == resource}
        listed = self.served[resource].inventory.listing.devices
        return [share.ID for share in listed if share.health == "Healthy" and share.ID not in held]

    def admit(self, name, resource, choose=lambda shares: shares[0]):
        """Returns what the pod gets, or None if it has to wait."""
        if not (free := self.free(resource)):
            return None
        share = choose(free)
        answer = self.served[resource].allocator.allocate([share])
        self.pods[name] = SimpleNamespace(resource=resource, share=share, answer=answer)
        self._write_allocations()
        return self.start(name)

    def start(self, name):
        """Starts the pod's container, and returns the node's files that it gets."""
        pod = self.pods[name]
        self.served[pod.resource].allocator.before_start([pod.share])
        self.note_start(name)
        self.parts.hardware._reconcile()
        return sorted(os.readlink(spec.host_path) for spec in (*pod.answer.devices, *pod.answer.mounts))

    def delete(self, name):
        del self.pods[name]
        self._write_allocations()

    def report(self, name):
        return resource_report(self.served[name].inventory, self.served[name].registration, holders_known=True)
