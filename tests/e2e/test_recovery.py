"""The agent without the API server, without the kubelet's socket, and beside another plugin."""

import json

import pytest

from tests.e2e.kit import condition, device, pod
from tests.lab.api import has_condition
from tests.lab.install import NAMESPACE
from tests.lab.paths import CHECKOUT
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

NODE = "node-1"
PLUGINS = "/var/lib/kubelet/device-plugins"


def sockets(node):
    return node.sh(f"find {PLUGINS} -name 'hostfit-*.sock'").stdout.split()


def test_the_agent_serves_from_its_saved_configuration(lab, kit):
    node = lab.node(NODE)
    kit.ready(device("fuse", "/dev/fuse", node=NODE))
    share = kit.report(NODE, "fuse")["devices"][0]["id"] + "-0"
    kit.restart(kit.agents()[NODE])  # A container that has crashed before would wait for its restart.
    before = wait_for("a socket", lambda: sockets(node))

    kit.later(lab.start_api_server)
    lab.stop_api_server()
    node.run("pkill", "-KILL", "-f", "hostfit agent$")
    (socket,) = wait_for("a new agent", lambda: [name for name in sockets(node) if name not in before])
    request = json.dumps({"container_requests": [{"devices_ids": [share]}]})
    proto = ["-import-path", CHECKOUT / "protos", "-proto", "hostfit/rpc/deviceplugin.proto"]
    reply = node.run(
        "grpcurl", "-plaintext", *proto, "-d", request, f"unix://{socket}", "v1beta1.DevicePlugin/Allocate"
    )
    (granted,) = json.loads(reply.stdout)["containerResponses"][0]["devices"]
    assert node.run("readlink", granted["hostPath"]).stdout == "/dev/fuse\n"

    lab.start_api_server()
    kit.ready(device("later", "/dev/null"))


def test_taking_over_from_another_plugin(lab, kit):
    resource = "squat.ai/serial"
    stop = kit.foreign_plugin(NODE, resource, [None])
    kit.wait_allocatable(NODE, resource, 1)
    script = "until [ -e /stop ]; do sleep 0.1; done"
    kit.start(pod("old", {resource: 1}, script, restartPolicy="Always"))

    entries = "/dev/fuse", {"path": "/dev/null", "shares": 3}
    serial = kit.ready(device("serial", *entries, node=NODE, resourceName=resource))
    assert "/dev/fuse is withheld while default/old holds" in condition(serial, "DevicesFound")["message"]
    # The kubelet now ends our stream, mistaking it for the old plugin's.
    before = sockets(lab.node(NODE))
    stop()
    wait_for("a new registration", lambda: sockets(lab.node(NODE)) not in (before, []), 5)
    kit.wait_allocatable(NODE, resource, 3)

    kit.tell_to_stop("old")
    wait_for("its restart", lambda: lab.get("Pod", "old")["status"]["containerStatuses"][0]["restartCount"])
    kit.wait_phase("old", "Running")
    lab.delete("Pod", "old")
    kit.wait_allocatable(NODE, resource, 4)

    # A plugin that registers after us leaves our stream open, and the kubelet deaf to it.
    before = sockets(lab.node(NODE))
    kit.foreign_plugin(NODE, resource, [None])
    wait_for("a new registration", lambda: sockets(lab.node(NODE)) not in (before, []), 15)
    kit.wait_allocatable(NODE, resource, 4)


def test_a_rollout_that_cannot_register_stops_at_the_first_node(lab, kit):
    def use_folder(folder):
        variable = {"name": "HOSTFIT_DEVICE_PLUGIN_DIR", "value": folder}
        patch = {"spec": {"template": {"spec": {"containers": [{"name": "operator", "env": [variable]}]}}}}
        lab.patch("Deployment", "hostfit-operator", patch, NAMESPACE, type="strategic")

    kit.ready(device("fuse", "/dev/fuse"))
    before = kit.agent_lives()
    kit.later(use_folder, PLUGINS)
    use_folder("/run/wrong-folder")
    failing = kit.wait_condition("hpd", "fuse", status="False", reason="RegistrationFailed")
    assert "/run/wrong-folder/kubelet.sock does not exist" in condition(failing)["message"]
    (replaced,) = (node for node, life in kit.agent_lives().items() if life != before[node])
    assert not has_condition(kit.agents()[replaced], "Ready")

    use_folder(PLUGINS)
    kit.wait_condition("hpd", "fuse")
