"""`owner` and `mountPropagation`, which go through CDI, on the real runtime."""

import pytest

from tests.e2e.dra_kit import APIS, UNTIL_STOPPED, holder, restart_container
from tests.e2e.kit import condition, device, pod
from tests.lab.shell import wait_for

NODE = "node-1"
RESTRICTED = {"runAsNonRoot": True, "runAsUser": 1000, "runAsGroup": 2000, "seccompProfile": {"type": "RuntimeDefault"}}
OWNERS = "stat -c '%n %u:%g %a' /dev/mine /dev/theirs /dev/cards/*"


@pytest.mark.main_path
@pytest.mark.parametrize("api", APIS)
def test_a_restricted_pod_owns_its_device_and_sees_later_mounts(lab, kit, api):
    node = kit.scratch(NODE, "/dev/mine /dev/theirs /dev/cards /mnt/media")
    node.sh(
        "mkdir -p /dev/cards /mnt/media/disk; cd /dev; for n in mine theirs cards/0; do mknod -m 660 $n c 1 5; done"
    )
    node.sh("chown 0:20 /dev/mine /dev/theirs")
    entries = {
        "mine": {"path": "/dev/mine", "owner": "Container", "with": [{"path": "/dev/cards"}]},
        "theirs": {"path": "/dev/theirs", "owner": "Node"},
        "media": {"path": "/mnt/media", "mountPropagation": "HostToContainer", "readOnly": True},
    }
    kit.ready(*(device(name, entry, node=NODE, api=api, env={"A": "1", "B": "1"}) for name, entry in entries.items()))
    enforce = "pod-security.kubernetes.io/enforce"
    kit.later(lab.patch, "Namespace", "default", {"metadata": {"labels": {enforce: None}}})
    lab.patch("Namespace", "default", {"metadata": {"labels": {enforce: "restricted"}}})
    item, *others = (holder(kit, api, "user", name, UNTIL_STOPPED, restartPolicy="Always") for name in entries)
    (main,) = item["spec"]["containers"]
    for other in others:
        resources = other["spec"]["containers"][0]["resources"]
        main["resources"]["limits"] |= resources["limits"]
        main["resources"].get("claims", []).extend(resources.get("claims", ()))
        item["spec"].get("resourceClaims", []).extend(other["spec"].get("resourceClaims", ()))
    main["securityContext"] = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    main["env"] = [{"name": "B", "value": "own"}]
    item["spec"]["securityContext"] = RESTRICTED
    kit.start(item)

    owners = "/dev/mine 1000:2000 660\n/dev/theirs 0:20 660\n/dev/cards/0 1000:2000 660\n"
    assert kit.exec("user", OWNERS) == owners
    assert kit.exec("user", "head -c 2 /dev/mine | wc -c").strip() == "2"
    assert "Permission denied" in kit.exec("user", "head -c 2 /dev/theirs 2>&1 || true")
    assert kit.exec("user", "echo $A $B $HOSTFIT_DEVICES_HOSTFIT_IO_MINE") == "1 own /dev/mine\n"
    assert node.sh("stat -c '%u:%g %a' /dev/mine").stdout == "0:20 660\n"
    kit.later(node.sh, "umount /mnt/media/disk")
    node.sh("mount -t tmpfs none /mnt/media/disk; echo later > /mnt/media/disk/file; chmod 777 /mnt/media")
    assert kit.exec("user", "cat /mnt/media/disk/file; touch /mnt/media/x 2>&1 || true").endswith(
        "Read-only file system\n"
    )
    assert kit.exec("user", "cat /mnt/media/disk/file") == "later\n"

    # A restart gets what the directory has by then, even though somebody has cleared the runtime's directory.
    node.sh("mknod -m 660 /dev/cards/1 c 1 3; rm /run/cdi/hostfit.io-*")
    restart_container(kit, "user")
    assert kit.exec("user", OWNERS) == f"{owners}/dev/cards/1 1000:2000 660\n"


@pytest.mark.extra
@pytest.mark.parametrize("api", APIS)
def test_a_holder_restarts_after_the_last_resource_was_deleted_and_made_again(lab, kit, api):
    kit.scratch(NODE, "/mnt/media").sh("mkdir /mnt/media; echo kept > /mnt/media/file")
    media = device("media", {"path": "/mnt/media", "mountPropagation": "HostToContainer"}, node=NODE, api=api)
    kit.ready(media)
    kit.start(holder(kit, api, "user", "media", UNTIL_STOPPED, restartPolicy="Always"))
    lab.delete("tp", "baseline")
    lab.delete("hpd", "media")
    wait_for("its links to go", lambda: not lab.node(NODE).sh("ls /var/lib/hostfit/links", check=False).stdout)
    # A claim keeps its node's agent.
    kit.wait_pods("agent", int(api == "DRA"))
    kit.ready(media)
    restart_container(kit, "user")
    assert kit.exec("user", "cat /mnt/media/file") == "kept\n"


@pytest.mark.made_up_hardware
def test_a_runtime_without_cdi_is_noticed_and_the_status_gives_the_remedy(lab, kit):
    node = lab.node(NODE)
    kit.later(node.restart_containerd)
    node.restart_containerd(with_cdi=False)
    kit.ready(device("owned", {"path": "/dev/fuse", "owner": "Container"}, "/dev/net/tun"))
    found = kit.wait_condition("hpd", "owned", "CDIUnavailable")
    message = condition(found, "CDIUnavailable")["message"]
    assert message.startswith(f"{NODE}: /dev/fuse") and "enable_cdi = true" in message and "node-2" not in message
    assert "CDIUnavailable" in kit.hostfit("doctor", check=False).stdout
    kit.wait_allocatable(NODE, "hostfit.io/owned", 1)
    assert kit.run(pod("plain", {"hostfit.io/owned": 1}, "ls /dev/net", node=NODE)) == "tun\n"

    node.restart_containerd()
    kit.wait_allocatable(NODE, "hostfit.io/owned", 2)
    wait_for("the warning to go", lambda: not condition(lab.get("hpd", "owned"), "CDIUnavailable"))
