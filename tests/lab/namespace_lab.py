"""The lab that needs no container engine: a control plane and nodes in Linux namespaces."""

import itertools
import json
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab import build, images, install, kubernetes, teardown, tools
from tests.lab.control_plane import SERVER, ControlPlane
from tests.lab.host import NAMESPACES
from tests.lab.node import Node
from tests.lab.node_config import PAUSE_IMAGE
from tests.lab.paths import CACHE, INTERFACE, KUBERNETES, LAB_ID, SEARCH_PATH, TOOLS, state_folder
from tests.lab.shell import LabError, link, locked, read, step, write
from tests.lab.sysfs import NodeSpec

DEFAULT_NODES = ("node-1", "node-2")
ON_NODE = """#!/bin/sh
# Runs a command as root on a node of the lab.
[ $# -ge 2 ] || {{ echo "usage: on-node NODE COMMAND..." >&2; exit 2; }}
folder={nodes}/$1
[ -d "$folder" ] || folder={east_nodes}/$1
pid=$(cat "$folder/pid" 2>/dev/null)
grep -qzxF "$folder" "/proc/$pid/cmdline" 2>/dev/null || {{ echo "on-node: $1 is not a running node" >&2; exit 2; }}
shift
PATH={path} exec nsenter --target="$pid" {namespaces} -- "$@"
"""


class NamespaceLab(ControlPlane):
    made_up_hardware = True
    default_nodes = DEFAULT_NODES
    first_node_number = 1

    def __init__(self, name="main"):
        super().__init__(name)
        # Unpacking images is most of a node's start, so a removed node leaves its own to the next.
        self._spare_images = self.folder / "spare-images"

    def is_running(self):
        return bool(self.host.pid) and (self.folder / "started").exists()

    def up(self, with_hostfit=True):
        """Start the lab, or bring a running one up to date."""
        with locked(CACHE / f"{LAB_ID}.lock"), ThreadPoolExecutor() as background:
            tools.ensure()
            kubernetes.ensure()
            building = background.submit(build.hostfit_image) if with_hostfit else None
            if self.is_running():
                self.start_api_server()
                for node in self.nodes():
                    if not node.host.pid:
                        node.reboot()
                    elif not node.host.wants("kubelet"):
                        node.start_kubelet()
            else:
                self._start_afresh()
            self._write_interface()
            if building:
                image = building.result()
                if changed := read(self.folder / "installed") != image.digest:
                    with step(f"Loading {image.name} into the nodes"):
                        self.load_image(image)
                install.install(self, restart_pods=changed)
                write(self.folder / "installed", image.digest)

    def down(self, *, with_other_clusters=True):
        with locked(CACHE / f"{LAB_ID}.lock"):
            if with_other_clusters:
                teardown.remove_all()
            else:
                teardown.remove([self.folder])
            shutil.rmtree(INTERFACE, ignore_errors=True)

    def nodes(self):
        return [Node(self, facts.parent.name) for facts in sorted(self.folder.glob("nodes/*/facts.json"))]

    def node(self, name):
        node = Node(self, name)
        if not node.folder.exists():
            raise LabError(f"The lab has no node {name}.")
        return node

    def add_node(self, name, spec=None, labels=None, taints=None):
        """Start a node that has every image loaded so far. `taints` are dicts, as in a Node's spec."""
        node = self._create_node(name, spec, labels, taints)
        if self._spare_images.exists():
            self._spare_images.rename(node.containerd_folder)
        self._first_boot(node)
        return node

    def remove_node(self, name):
        node = Node(self, name)
        if node.folder.exists():
            teardown.power_off_node(node.host)
            if node.containerd_folder.exists() and not self._spare_images.exists():
                node.containerd_folder.rename(self._spare_images)
            shutil.rmtree(node.folder)
        self.delete("Node", name)
        # Kubernetes would take a minute to see that these have no node.
        for pod in self.list("Pod", field_selector=f"spec.nodeName={name}"):
            self.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"], grace=0, wait=False)

    def load_image(self, image):
        """Give an images.Image to every node, and to those added later."""
        write(
            self.folder / "images.json", json.dumps({**self._images(), image.name: [str(image.folder), image.digest]})
        )
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: node.load_image(image), self.nodes()))

    def loaded_images(self):
        return [images.Image(name, Path(folder), digest) for name, (folder, digest) in self._images().items()]

    def notice_new_kinds(self):
        # The garbage collector looks for new kinds at its start and then only every 30 s.
        self.restart_controller_manager()

    def component_logs(self):
        return "\n".join(host.log_tails() for host in (self.host, *(node.host for node in self.nodes())))

    def _start_afresh(self):
        with step("Starting the control plane"):
            self.start()
        self.authority.write_kubeconfig(self.folder / "kube-proxy.kubeconfig", SERVER, "system:kube-proxy")
        blobs = self.folder / "images"
        self.load_image(images.busybox("localhost/busybox:1", blobs, command=["sh"]))
        self.load_image(images.busybox(PAUSE_IMAGE, blobs, entrypoint=["sleep", "inf"]))
        self.load_image(images.kube_scheduler(blobs))
        with step(f"Starting {' and '.join(self.default_nodes)}"), ThreadPoolExecutor() as pool:
            list(pool.map(self._first_boot, [self._create_node(name) for name in self.default_nodes]))
            self.host.wait_for("the default service account", lambda: self.get("ServiceAccount", "default"))
        write(self.folder / "started", "")

    def _create_node(self, name, spec=None, labels=None, taints=None):
        node = Node(self, name)
        if node.folder.exists():
            raise LabError(f"The lab already has a node {name}.")
        taken = {other.number for other in self.nodes()}
        number = next(number for number in itertools.count(self.first_node_number) if number not in taken)
        node.create(number, spec or NodeSpec(), labels or {}, taints or [])
        return node

    def _first_boot(self, node):
        node.boot()
        for image in self.loaded_images():
            node.load_image(image)
        node.start_kubelet()

    def _images(self):
        return json.loads(read(self.folder / "images.json") or "{}")

    def _write_interface(self):
        write(INTERFACE / "kubeconfig", self.kubeconfig.read_text(), 0o600)
        install.link_programs(KUBERNETES / "kubectl", TOOLS / "bin/grpcurl")
        script = ON_NODE.format(
            nodes=shlex.quote(str(self.folder / "nodes")),
            east_nodes=shlex.quote(str(state_folder("east") / "nodes")),
            path=shlex.quote(SEARCH_PATH),
            namespaces=" ".join(NAMESPACES),
        )
        write(INTERFACE / "bin/on-node", script, 0o755)
        link(INTERFACE / "state", self.folder)
