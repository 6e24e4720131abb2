"""Makes a guest a node of the lab: either as a distribution would set it up, or with the lab's own node code."""

import shutil
from pathlib import Path

import yaml

from tests.lab import node_config
from tests.lab.api import has_condition
from tests.lab.control_plane import ADDRESS, NODE_NETWORK, SERVER, SERVICE_NETWORK
from tests.lab.node import Node
from tests.lab.paths import SEARCH_PATH
from tests.lab.shell import step, wait_for
from tests.lab.sysfs import NodeSpec
from tests.lab.tools import CNI_PLUGINS
from tests.vm.guest import PATIENCE, TAP

NODE, NUMBER = "vm", 100
LAB_NODE, LAB_NUMBER = "vm-lab", 101
# Keeps the operator and the scheduler off the slow nodes.
TAINT = {"key": "emulated", "effect": "NoSchedule"}
SLOW_KUBELET = {"nodeStatusUpdateFrequency": "4s", "runtimeRequestTimeout": "5m"}
REAL_KUBELET = {
    **SLOW_KUBELET,
    "cgroupDriver": "systemd",
    "cgroupRoot": None,
    "memoryManagerPolicy": "Static",
    "reservedMemory": [{"numaNode": 0, "limits": {"memory": "100Mi"}}],
    "registerWithTaints": [TAINT],
}
CONTAINERD = f"""version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{node_config.PAUSE_IMAGE}"
disable_apparmor = true
cni.bin_dir = "{CNI_PLUGINS}"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
"""
# One rule does what kube-proxy would: the pods need no Service but the API server's.
NETWORK = f"""#!/bin/sh -e
ip address add {NODE_NETWORK}.{10 + NUMBER}/24 dev eth0
ip link set eth0 up
ip route add default via {ADDRESS}
nft -f - <<END
table ip services {{
  chain prerouting {{
    type nat hook prerouting priority dstnat
    ip daddr {SERVICE_NETWORK}.1 tcp dport 443 dnat to {SERVER.removeprefix("https://")}
  }}
}}
END
"""
# At boot, udev may load the driver of eth0 after the services have started.
NIC_UNIT = "sys-subsystem-net-devices-eth0.device"
UNIT = f"""[Unit]
After={{after}}
Wants={{after}}
[Service]
Environment=PATH={SEARCH_PATH}
ExecStart=/usr/bin/env {{command}}
{{settings}}
[Install]
WantedBy=multi-user.target
"""


def join(lab, guest):
    """systemd runs the kubelet and containerd, and manages their cgroups. runc pins what the kubelet assigns."""
    payload = guest.payload
    payload.add_node_programs()
    payload.add_images(lab.host, Path("/var/lib/containerd"), _images(lab))
    payload.write(lab.authority.certificate, lab.authority.certificate.read_text())
    kubeconfig = "/etc/kubernetes/kubelet.conf"
    lab.authority.write_kubeconfig(payload.at(kubeconfig), SERVER, f"system:node:{NODE}", "system:nodes")
    config = node_config.kubelet(NodeSpec(kubelet=REAL_KUBELET), None, lab.authority)
    payload.write("/etc/kubernetes/kubelet.yaml", yaml.safe_dump(config))
    payload.write("/etc/containerd/config.toml", CONTAINERD)
    payload.write("/etc/cni/net.d/pods.conflist", node_config.cni(NUMBER))
    # A zone's memory may differ by a few pages between boots, and the Memory Manager would then refuse to start.
    payload.write("/etc/tmpfiles.d/kubelet.conf", "r! /var/lib/kubelet/memory_manager_state\n")
    payload.write("/etc/lab-network", NETWORK, 0o755)
    kubelet = f"kubelet --config=/etc/kubernetes/kubelet.yaml --kubeconfig={kubeconfig} --node-ip={address(NUMBER)}"
    for name, after, command, settings in (
        ("lab-network", NIC_UNIT, "/etc/lab-network", "Type=oneshot\nRemainAfterExit=yes"),
        ("containerd", "lab-network.service", "containerd", "Type=notify\nDelegate=yes\nKillMode=process"),
        ("kubelet", "containerd.service", kubelet, "Restart=always"),
    ):
        payload.write(
            f"/etc/systemd/system/{name}.service", UNIT.format(after=after, command=command, settings=settings)
        )
    guest.start()
    _plug_in(lab, NUMBER)
    with step(f"Starting the node {NODE}"):
        guest.run("systemctl", "enable", "--now", "kubelet")
        wait_until_ready(lab, guest)


def wait_until_ready(lab, guest):
    boot_id = guest.boot_id()

    def ready():
        node = lab.get("Node", NODE)
        assert has_condition(node, "Ready"), node and node["status"].get("conditions")
        assert node["status"]["nodeInfo"]["bootID"] == boot_id, "the status is from an earlier boot"
        assert node["spec"]["taints"] == [TAINT]
        return True

    wait_for(f"{NODE} to be Ready", ready, PATIENCE, interval=1)


def connect_as_machine(lab, guest):
    """The guest stands for a developer's machine, on which lab_node.py can start a node in namespaces."""
    payload = guest.payload
    payload.add_checkout()
    payload.add_node_programs()
    payload.add_images(lab.host, Node(lab, LAB_NODE).containerd_folder, _images(lab))
    shutil.copytree(lab.authority.folder, payload.at(lab.authority.folder))
    shutil.copy(lab.folder / "kube-proxy.kubeconfig", payload.at(lab.folder))
    lab.authority.write_kubeconfig(payload.at(lab.kubeconfig), SERVER, "lab-admin", "system:masters")
    guest.start()
    _plug_in(lab, LAB_NUMBER)
    guest.sh(
        "ip link add nodes type bridge; ip link set eth0 master nodes up;"
        f"ip address add {address(NUMBER)}/24 dev nodes; ip link set nodes up"
    )


def leave(lab, guest):
    """Removes the guest and its nodes, also those of a killed run."""
    guest.remove()
    for name in (NODE, LAB_NODE):
        lab.remove_node(name)
    lab.host.ip(*(f"route flush {node_config.pod_subnet(number)}" for number in (NUMBER, LAB_NUMBER)))


def address(number):
    return f"{NODE_NETWORK}.{10 + number}"


def _plug_in(lab, number):
    route = f"route replace {node_config.pod_subnet(number)} via {address(number)}"
    lab.host.ip(f"link set {TAP} master nodes up", route, "neighbour flush dev nodes")


def _images(lab):
    return [image for image in lab.loaded_images() if "kube-scheduler" not in image.name]
