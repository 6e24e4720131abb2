"""Hardware keeps one owner through edits, and the agent outlives the loss of its files."""

import pytest

from tests.e2e.claims_kit import claim, discard, no_volumes_after, offer, user, volume_of, wait_nothing_left  # noqa: F401
from tests.e2e.doctor_kit import wait_findings
from tests.e2e.kit import condition, device, pod
from tests.e2e.storage_kit import attach_loop, pool
from tests.lab.shell import wait_for

NODE = "node-1"
STATE = "/var/lib/hostfit"


def holder(name, resource, path="/dev/mine"):
    """It prints the device's minor number, and ends when told to."""
    script = f"stat -c %T {path}; until [ -e /stop ]; do sleep 0.1; done"
    return pod(name, {f"hostfit.io/{resource}": 1}, script, restartPolicy="Always")


def output(lab, name):
    return wait_for(f"the output of {name}", lambda: lab.logs(name), ignore=[Exception])


def restart(lab, kit, name):
    """Returns what the new container prints."""
    kit.tell_to_stop(name)

    def restarted():
        (status,) = lab.get("Pod", name)["status"]["containerStatuses"]
        return status["restartCount"] and status["ready"]

    wait_for(f"{name} to restart", restarted, 40)
    return output(lab, name)


def wait_devices(kit, name, expected):
    """`expected` has, by path, the holders and the reason for withholding."""

    def reached():
        report = kit.report(NODE, name)
        found = {item["path"]: (item["holders"], item.get("reason")) for item in report.get("devices", [])}
        assert found == expected and not report["lostHolders"], report
        return report

    return wait_for(f"the devices of {name}", reached, 20)


def test_a_held_device_goes_to_nobody_else_under_any_name(lab, kit):
    def sticks(name, *paths, **entry):
        entries = ({"path": f"/dev/st/{path}", "containerPath": "/dev/mine", **entry} for path in paths)
        return device(name, *entries, node=NODE)

    node = kit.scratch(NODE, "/dev/st")
    node.sh("mkdir -p /dev/st/id; cd /dev/st; mknod a c 240 1; mknod b c 240 2; mknod twin c 240 1; ln -s ../a id/x")
    kit.later(node.sh, "umount -l /dev/st/bound")
    node.sh("cd /dev/st; touch bound; mount --bind b bound")
    kit.ready(sticks("st", "a"))
    first = kit.start(holder("first", "st"))

    kit.ready(sticks("st", "id/x", "b"))
    kit.start(holder("second", "st"))
    assert (output(lab, "first"), output(lab, "second")) == ("1\n", "2\n")
    kit.restart(kit.agents()[NODE])
    kit.ready(sticks("st", "b", "twin", "id/x", "bound"))
    wait_devices(kit, "st", {"/dev/st/b": (["default/second"], None), "/dev/st/twin": (["default/first"], None)})
    assert restart(lab, kit, "first") == "1\n"

    # Two resources that name one device both offer it, and say so.
    kit.ready(sticks("other", "a", readOnly=True))
    for name, peer in (("st", "other"), ("other", "st")):
        found = kit.wait_condition("hpd", name, "DeviceOverlap")
        assert f"the HostPathDevice {peer}" in condition(found, "DeviceOverlap")["message"]
    found = kit.wait_condition("hpd", "other", "FieldHasNoEffect")
    assert "permissions: r" in condition(found, "FieldHasNoEffect")["message"]
    wait_findings(kit, DeviceOverlap="hostpathdevice/st", FieldHasNoEffect="permissions: r")
    kit.wait_allocatable(NODE, "hostfit.io/other", 1)
    assert not kit.events(first, "DeviceLost")

    lab.delete("hpd", "st")
    report = wait_devices(kit, "other", {"/dev/st/a": ([], "HeldElsewhere")})
    assert "default/first" in report["devices"][0]["problem"]
    kit.wait_allocatable(NODE, "hostfit.io/other", 0)
    lab.apply(holder("third", "other"))
    lab.delete("Pod", "first", grace=1)
    kit.wait_phase("third", "Running")
    assert output(lab, "third") == "1\n"


@pytest.mark.made_up_hardware
def test_a_disk_that_is_a_volume_is_withheld(lab, kit):
    disk = attach_loop(kit, NODE)
    offer(kit, NODE, pool("raw", "Device", disk))
    item = user("block")
    item["spec"]["volumes"] = [{"name": "block", "persistentVolumeClaim": {"claimName": "block"}}]
    item["spec"]["containers"][0]["volumeDevices"] = [{"name": "block", "devicePath": "/dev/block"}]
    lab.apply(claim("block", "8Mi", "raw", volumeMode="Block"), item)
    volume = volume_of(lab, "block")["metadata"]["name"]

    kit.ready(device("disk", disk, node=NODE))
    wait_devices(kit, "disk", {disk: ([], "IsVolume")})
    wait_for("the volume's name", lambda: volume in kit.report(NODE, "disk")["devices"][0]["problem"], 10)
    assert "is withheld" in condition(lab.get("hpd", "disk"), "DevicesFound")["message"]
    wait_findings(kit, DeviceWithheld=volume)
    kit.wait_allocatable(NODE, "hostfit.io/disk", 0)

    discard(lab, "block")
    wait_nothing_left(kit)
    assert kit.run(pod("user", {"hostfit.io/disk": 1}, f"head -c 4 {disk} | wc -c")) == "4\n"


def test_the_agent_recovers_from_the_loss_of_its_state_directory(lab, kit):
    node = lab.node(NODE)
    kit.ready(device("zero", {"path": "/dev/zero", "containerPath": "/dev/mine", "shares": 5}, node=NODE))
    kit.start(holder("emptied", "zero"), holder("removed", "zero"))

    node.sh(f"until rm -rf {STATE}/*; do :; done")  # The agent may write again before rm has ended.
    assert restart(lab, kit, "emptied") == "5\n"
    wait_for("the saved configuration", lambda: "hostfit.io/zero" in node.sh(f"cat {STATE}/*.json; true").stdout, 10)

    before = kit.agent_lives()[NODE]
    node.sh(f"until rm -rf {STATE}; do :; done")
    wait_for("a new agent", lambda: kit.agent_lives()[NODE] != before, 40)
    kit.wait_pods("agent", len(kit.agents()))
    kit.wait_condition("hpd", "zero")
    assert kit.run(pod("new", {"hostfit.io/zero": 1}, "stat -c %T /dev/mine")) == "5\n"
    assert restart(lab, kit, "removed") == "5\n"


@pytest.mark.made_up_hardware
def test_devices_are_unhealthy_while_the_state_directory_is_read_only_or_full(lab, kit):
    node = lab.node(NODE)
    kit.later(lambda: kit.restart(kit.agents()[NODE]))
    kit.later(node.sh, f"umount -l {STATE}")
    node.sh(f"mount -t tmpfs -o size=4M,nr_inodes=64 none {STATE}")
    kit.restart(kit.agents()[NODE])
    kit.ready(device("zero", {"path": "/dev/zero", "shares": 5}, node=NODE))

    for cause, damage, repair in (
        ("Read-only", f"mount -o remount,ro {STATE}", f"mount -o remount,rw {STATE}"),
        ("No space", f"cd {STATE}; touch $(seq -f fill%g 64) || true", f"rm {STATE}/fill*"),
    ):
        node.sh(damage)
        found = kit.wait_condition("hpd", "zero", status="False", reason="DevicesUnavailable", timeout=15)
        assert cause in condition(found)["message"]
        kit.wait_allocatable(NODE, "hostfit.io/zero", 0)
        node.sh(repair)
        kit.wait_condition("hpd", "zero", timeout=15)
    assert kit.run(pod("user", {"hostfit.io/zero": 1}, "stat -c %T /dev/zero")) == "5\n"
