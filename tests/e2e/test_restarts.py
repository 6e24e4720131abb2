"""A resource survives the loss of each part."""

import pytest

from tests.e2e.kit import device, pod
from tests.lab.shell import wait_for

NODE = "node-1"
PLUGINS = "/var/lib/kubelet/device-plugins"


def restart_kubelet(lab, kit):
    lab.node(NODE).restart_kubelet()


def restart_agent(lab, kit):
    kit.restart(kit.agents()[NODE])


def restart_operator(lab, kit):
    lives = kit.agent_lives()
    kit.restart_all("operator")
    kit.ready(device("later", "/dev/null"))
    assert kit.agent_lives() == lives


def remove_socket(lab, kit):
    lab.node(NODE).sh(f"rm {PLUGINS}/hostfit-*.sock")


@pytest.mark.parametrize("upset", [restart_kubelet, restart_agent, restart_operator, remove_socket])
def test_a_resource_survives(lab, kit, upset):
    kit.ready(device("fuse", {"path": "/dev/fuse", "shares": 2}, node=NODE))
    # The other node may still offer an earlier test's resource of this name.
    kit.start(pod("holder", {"hostfit.io/fuse": 1}, node=NODE))

    upset(lab, kit)

    wait_for("a socket", lambda: "hostfit-" in lab.node(NODE).run("ls", PLUGINS).stdout, 10)
    kit.wait_condition("hpd", "fuse")
    kit.wait_allocatable(NODE, "hostfit.io/fuse", 2)
    assert kit.run(pod("second", {"hostfit.io/fuse": 1}, "exec 3<>/dev/fuse && echo opened")) == "opened\n"
    holder = lab.get("Pod", "holder")["status"]
    assert (holder["phase"], holder["containerStatuses"][0]["restartCount"]) == ("Running", 0)
    wait_for("one free share", lambda: kit.report(NODE, "fuse").get("freeShares") == 1)
