"""A node with a real kubelet, kube-proxy and containerd, on made-up hardware."""

import json
import shutil
import time
from pathlib import Path

import yaml

from tests.lab import cgroups, node_config, teardown
from tests.lab.api import has_condition
from tests.lab.control_plane import ADDRESS, NODE_NETWORK, SERVER
from tests.lab.host import Host
from tests.lab.shell import read, run, write
from tests.lab.sysfs import NodeSpec, write_sysfs


class Node:
    """Methods that start the kubelet return once the node is Ready and takes pods."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        self.folder = cluster.folder / "nodes" / name
        self.host = Host(self.folder)
        self.containerd_folder = self.folder / "var-lib/containerd"
        self._kubelet_folder = self.folder / "var-lib/kubelet"

    @property
    def number(self):
        return self._facts()["number"]

    @property
    def address(self):
        return f"{NODE_NETWORK}.{10 + self.number}"

    def run(self, *command, stdin=None, check=True, timeout=120):
        """Run a command as root on the node."""
        return self.host.run(*command, stdin=stdin, check=check, timeout=timeout)

    def sh(self, script, **options):
        return self.run("sh", "-euc", script, **options)

    def stop_kubelet(self):
        self.host.stop("kubelet")

    def start_kubelet(self, wait=True):
        facts = self._facts()
        if not self.host.wants("kubelet"):
            command = [
                "kubelet",
                "--config=/var/lib/kubelet/config.yaml",
                f"--kubeconfig={self.folder}/kubelet.kubeconfig",
                f"--node-ip={self.address}",
            ]
            if facts["labels"]:
                command.append("--node-labels=" + ",".join(f"{k}={v}" for k, v in facts["labels"].items()))
            self.host.start("kubelet", command)
        if wait:
            self.wait_until_ready()

    def restart_kubelet(self, wait=True):
        self.stop_kubelet()
        self.start_kubelet(wait)

    def reboot(self, before_kubelet=None):
        """Cut the power and boot again. /var/lib and /var/log stay. `before_kubelet` is a shell script."""
        teardown.power_off_node(self.host)
        self.boot()
        if before_kubelet:
            self.sh(before_kubelet)
        self.start_kubelet()

    def reconfigure(self, spec):
        """Restart the kubelet on other hardware or settings. Running pods stay, so delete pinned ones first."""
        self.stop_kubelet()
        self._configure(spec)
        for checkpoint in ("cpu_manager_state", "memory_manager_state"):
            (self._kubelet_folder / checkpoint).unlink(missing_ok=True)
        self.start_kubelet()

    def reset(self):
        """Go back to the default NodeSpec with a running kubelet. Costs nothing if the node is there already."""
        if not self.host.pid:
            self.reboot()
        if read(self.folder / "spec") != repr(NodeSpec()):
            self.reconfigure(NodeSpec())
        elif not self.host.wants("kubelet"):
            self.start_kubelet()

    def create(self, number, spec, labels, taints):
        write(self.folder / "facts.json", json.dumps({"number": number, "labels": labels, "taints": taints}))
        write(self.folder / "runc", node_config.RUNC_WRAPPER, 0o755)
        write(self.folder / "cni/pods.conflist", node_config.cni(number))
        self.cluster.authority.write_kubeconfig(
            self.folder / "kubelet.kubeconfig", SERVER, f"system:node:{self.name}", "system:nodes"
        )
        self._configure(spec)

    def boot(self):
        """Start everything but the kubelet."""
        shutil.rmtree(self.folder / "mnt", ignore_errors=True)
        cgroups.create(cgroups.name_for(self.folder))
        self.host.boot()
        self._plug_in()
        self.host.start("kube-proxy", node_config.kube_proxy(self.cluster.folder / "kube-proxy.kubeconfig"))
        self._start_containerd()

    def restart_containerd(self, with_cdi=True):
        """Containers keep running."""
        self.host.stop("containerd")
        self.seen_from_machine("/run/containerd/containerd.sock").unlink(missing_ok=True)
        self._start_containerd(with_cdi)

    def _start_containerd(self, with_cdi=True):
        write(self.folder / "containerd.toml", node_config.containerd(self.folder, with_cdi))
        self.host.start("containerd", ["containerd", f"--config={self.folder}/containerd.toml"])
        self.host.wait_for("containerd", self.seen_from_machine("/run/containerd/containerd.sock").exists)

    def load_image(self, image):
        """Import an images.Image, sending only the layers that the node lacks."""
        ctr = ["ctr", "--namespace=k8s.io"]
        present = set(self.run(*ctr, "content", "list", "--quiet").stdout.split())
        archive = self.folder / "image.tar"
        image.write_archive(archive, without=present)
        self.run(*ctr, "images", "import", archive, timeout=600)
        archive.unlink()

    def wait_until_ready(self):
        cpus = len(list(self.folder.glob("hardware/sys/devices/system/cpu/cpu[0-9]*")))
        boot_id = self.seen_from_machine("/proc/sys/kernel/random/boot_id").read_text().strip()

        def ready():
            node = self.cluster.get("Node", self.name)
            assert has_condition(node, "Ready"), node and node["status"].get("conditions")
            assert node["status"]["nodeInfo"]["bootID"] == boot_id, "the status is from an earlier boot"
            assert node["status"]["capacity"]["cpu"] == str(cpus), "the status is of earlier hardware"
            taints = {taint["key"] for taint in node["spec"].get("taints", [])}
            assert not taints & {"node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"}, taints
            return True

        # The kubelet opens this endpoint last.
        probe = [*self.host.in_network(), "busybox", "wget", "-Y", "off", "-qO-", "http://127.0.0.1:10248/healthz"]
        self.host.wait_for(f"the kubelet of {self.name}", lambda: run(*probe))
        time.sleep(1)  # one round of status updates: until then the Node shows what the last kubelet wrote
        self.host.wait_for(f"{self.name} to be Ready", ready)

    def _facts(self):
        return json.loads((self.folder / "facts.json").read_text())

    def seen_from_machine(self, path):
        return Path(f"/proc/{self.host.pid}/root{path}")

    def _configure(self, spec):
        write_sysfs(self.folder / "hardware", spec)
        config = node_config.kubelet(spec, cgroups.name_for(self.folder), self.cluster.authority)
        if taints := self._facts()["taints"]:
            config["registerWithTaints"] = taints
        write(self._kubelet_folder / "config.yaml", yaml.safe_dump(config))
        write(self.folder / "spec", repr(spec))

    def _plug_in(self):
        # The cable of an earlier boot may still be there, so each has a new name. The MAC address stays.
        cable = f"to-{self.host.pid}"
        mac = f"02:00:00:00:00:{self.number:02x}"
        self.cluster.host.ip(
            f"link add {cable} type veth peer name eth0 address {mac} netns {self.host.pid}",
            f"link set {cable} master nodes up",
            f"route replace {node_config.pod_subnet(self.number)} via {self.address}",
        )
        self.host.ip(f"address add {self.address}/24 dev eth0", "link set eth0 up", f"route add default via {ADDRESS}")
