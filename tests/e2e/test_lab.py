"""The lab behaves like a real cluster in the ways that the other tests rely on."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.kit import pod
from tests.lab import kubernetes, loops, teardown
from tests.lab.api import has_condition
from tests.lab.control_plane import ControlPlane
from tests.lab.node_mounts import KUBELET_SYSCTLS
from tests.lab.paths import CHECKOUT, INTERFACE, LAB_ID, STATE
from tests.lab.shell import LabError, run, wait_for
from tests.lab.sysfs import NodeSpec

pytestmark = [pytest.mark.made_up_hardware, pytest.mark.long]
NODE = "lab-spare"
TAINT = {"key": "lab-spare", "effect": "NoSchedule"}


@pytest.fixture(scope="module")
def node(lab):
    """A node of this module's own, so that node-1 and node-2 are not disturbed."""
    lab.remove_node(NODE)
    yield lab.add_node(NODE, labels={"spare": "yes"}, taints=[TAINT])
    lab.remove_node(NODE)


def start_pod(lab, name, cpus=None):
    container = {
        "name": "main",
        "image": "localhost/busybox:1",
        "command": ["sh", "-c", "echo started; exec sleep inf"],
        "resources": {"limits": {"cpu": cpus, "memory": "32Mi"}} if cpus else {},
        "volumeMounts": [{"name": "root", "mountPath": "/host", "mountPropagation": "HostToContainer"}],
    }
    spec = {
        "nodeSelector": {"spare": "yes"},
        "tolerations": [TAINT],
        "terminationGracePeriodSeconds": 1,
        "containers": [container],
        "volumes": [{"name": "root", "hostPath": {"path": "/"}}],
    }
    lab.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
    wait_for(f"{name} to start", lambda: lab.get("Pod", name)["status"]["phase"] != "Pending")
    return lab.get("Pod", name)["status"]


def in_pod(lab, name, script):
    return lab.kubectl("exec", name, "--", "sh", "-c", script).stdout.strip()


def test_a_pod_has_logs_the_api_address_and_the_nodes_later_mounts(lab, node):
    start_pod(lab, "lab-plain")
    assert wait_for("its log", lambda: lab.logs("lab-plain")) == "started\n"
    # A new node's kube-proxy may be slower than its first pod.
    ask = "printf 'GET / HTTP/1.0\r\n\r\n' | nc $KUBERNETES_SERVICE_HOST 443 || true"
    assert "400 Bad Request" in wait_for("the API server's Service", lambda: in_pod(lab, "lab-plain", ask))
    for folder in ("/mnt/late", "/dev/late", "/run/late", "/var/lib/late"):
        node.sh(f"mkdir {folder}; mount -t tmpfs late {folder}; echo seen > {folder}/file")
        assert in_pod(lab, "lab-plain", f"cat /host{folder}/file") == "seen"
        assert lab.node("node-1").run("test", "-e", folder, check=False).returncode == 1
    lab.delete("Pod", "lab-plain")


def test_the_runtime_gives_a_pod_its_cdi_devices(lab, kit):
    edits = {"deviceNodes": [{"path": "/dev/from-cdi", "hostPath": "/dev/zero"}]}
    spec = {"cdiVersion": "0.5.0", "kind": "example.com/lab", "devices": [{"name": "zero", "containerEdits": edits}]}
    kit.scratch("node-1", "/run/cdi/lab.json").sh("mkdir -p /run/cdi; cat > /run/cdi/lab.json", stdin=json.dumps(spec))
    kit.foreign_plugin("node-1", "example.com/cdi", [None], "example.com/lab=zero")
    kit.wait_allocatable("node-1", "example.com/cdi", 1)
    kit.run(pod("lab-cdi", {"example.com/cdi": 1}, "stat -c %t:%T /dev/from-cdi"))
    assert lab.logs("lab-cdi") == "1:5\n"


def test_the_cluster_runs_the_chosen_kubernetes_until_it_is_removed(lab, tmp_path, monkeypatch):
    running = kubernetes.version()
    assert lab.request("GET", "/version")["gitVersion"] == running
    assert {node["status"]["nodeInfo"]["kubeletVersion"] for node in lab.list("Node")} == {running}
    for name in kubernetes.PROGRAMS:
        (tmp_path / name).touch(0o755)
    monkeypatch.setattr(kubernetes, "TOOLS", tmp_path / "cache")
    for release, directory, refusal in [
        ("1.31", "", "Write a whole version"),
        ("1.31.4", tmp_path, "not both"),
        ("", tmp_path / "absent", "lacks the programs kube-apiserver, "),
        ("", tmp_path, "Run `make lab-down` first"),
    ]:
        monkeypatch.setenv("KUBERNETES", release)
        monkeypatch.setenv("KUBERNETES_DIR", str(directory))
        with pytest.raises(LabError, match=refusal):
            kubernetes.ensure()
    assert kubernetes.version() == running


def test_a_kubelet_has_only_a_nodes_rights(lab, node):
    as_kubelet = ["kubectl", f"--kubeconfig={node.folder}/kubelet.kubeconfig", "--cache-dir=/run/kubectl"]
    assert "Forbidden" in node.run(*as_kubelet, "label", "node", "node-1", "a=b", check=False).stderr
    config = lab.request("GET", f"/api/v1/nodes/{NODE}/proxy/configz")["kubeletconfig"]
    assert config["authorization"]["mode"] == "Webhook"
    node.run("test", "-e", "/var/lib/kubelet/pki/kubelet.crt")


def test_the_machines_sysctls_are_out_of_a_kubelets_reach(node):
    for name in KUBELET_SYSCTLS:
        assert node.run("findmnt", "-no", "FSTYPE", f"/proc/sys/{name}").stdout == "tmpfs\n"


def test_on_node_passes_input_and_exit_status(node):
    command = [INTERFACE / "bin/on-node", NODE, "sh", "-c", "cat; uname -n; exit 7"]
    result = subprocess.run(command, input="in\n", capture_output=True, text=True)
    assert (result.stdout, result.returncode) == (f"in\n{NODE}\n", 7)


def test_a_killed_kubelet_comes_back(node):
    before = node.run("pgrep", "kubelet").stdout
    node.run("pkill", "kubelet")
    wait_for("a new kubelet", lambda: node.run("pgrep", "kubelet", check=False).stdout not in ("", before), 10)
    node.wait_until_ready()


@pytest.mark.extra
def test_the_kubelet_admits_by_the_made_up_zones(lab, node):
    node.reconfigure(NodeSpec(zones=(0, 8), cores=2, threads=2, hugepages={2048: 16}))
    try:
        capacity = lab.get("Node", NODE)["status"]["capacity"]
        assert (capacity["cpu"], capacity["hugepages-2Mi"]) == ("8", "64Mi")
        assert start_pod(lab, "lab-wide", cpus=5)["reason"] == "TopologyAffinityError"
        assert start_pod(lab, "lab-fits", cpus=4)["containerStatuses"][0]["ready"]
        assert '"2-3,6-7"' in node.run("cat", "/var/lib/kubelet/cpu_manager_state").stdout
    finally:
        lab.delete("Pod", "lab-wide")
        lab.delete("Pod", "lab-fits")
        node.reset()
    assert lab.get("Node", NODE)["status"]["capacity"]["cpu"] == "16"


def test_a_reboot_keeps_only_the_disk_and_frees_loop_devices(lab, node):
    start_pod(lab, "lab-reboot")
    node.sh("touch /var/lib/kept /dev/lost /run/lost /mnt/lost; truncate -s 1M /mnt/disk /run/disk")
    devices = node.sh("losetup --find --show /mnt/disk; losetup --find --show /run/disk").stdout.split()
    node.reboot(before_kubelet="! pgrep kubelet && touch /run/hook")
    assert node.sh("ls /var/lib/kept /run/hook /*/lost || true").stdout.split() == ["/run/hook", "/var/lib/kept"]
    assert not loops.attached().keys() & devices
    wait_for(
        "the pod to run again", lambda: lab.get("Pod", "lab-reboot")["status"]["containerStatuses"][0]["restartCount"]
    )
    wait_for("its container", lambda: lab.get("Pod", "lab-reboot")["status"]["containerStatuses"][0]["ready"])
    lab.delete("Pod", "lab-reboot")
    assert has_condition(lab.get("Node", NODE), "Ready")


def test_removing_another_lab_judges_and_removes_only_its_own(lab, node):
    def in_other_lab(code):
        imports = "from tests.lab import control_plane, teardown; "
        run(sys.executable, "-c", imports + code, cwd=CHECKOUT, env={"LAB_ID": f"{LAB_ID}-other"})

    start_pod(lab, "lab-bystander")
    device = node.sh("truncate -s 1M /run/bystander; losetup --find --show /run/bystander").stdout.strip()
    other = STATE / f"{LAB_ID}-other-main"
    try:
        in_other_lab("control_plane.ControlPlane('main', scheduler=False, controller_manager=False).start()")
        assert other.exists() and other not in teardown.own_clusters()
    finally:
        in_other_lab("teardown.remove_all()")
    assert not other.exists() and device in loops.attached()
    assert in_pod(lab, "lab-bystander", "echo alive") == "alive"
    lab.delete("Pod", "lab-bystander")
    node.run("losetup", "--detach", device)


def test_a_second_control_plane_keeps_its_data_while_its_api_server_is_down():
    with ControlPlane("spare", scheduler=False, controller_manager=False) as cluster:
        cluster.apply("{apiVersion: v1, kind: Namespace, metadata: {name: kept}}")
        cluster.stop_api_server()
        with pytest.raises(OSError):
            cluster.list("ns")
        cluster.start_api_server()
        assert cluster.patch("ns", "kept", {"metadata": {"labels": {"a": "b"}}}) in cluster.list("ns", selector="a=b")
        process = Path(f"/proc/{cluster.host.pid}")
    assert not cluster.folder.exists()
    wait_for("its processes to go", lambda: not process.exists(), 5)
