"""What users made with the last release lives through an upgrade to this checkout, in one cluster and across two."""

import pytest

from tests.e2e.burst_kit import guests, needy, offer_gadgets, target
from tests.e2e.claims_kit import (
    ask_for,
    claim,
    clone,
    discard,
    no_volumes_after,  # noqa: F401
    offer,
    user,
    volume_of,
    wait_capacity,
    wait_nothing_left,
)
from tests.e2e.kit import device, pod
from tests.e2e.scheduling import wait_refused
from tests.e2e.storage_kit import attach_loop, lvm, make_volume_group, mount_ext4, mount_tmpfs, pool
from tests.lab import build, kubernetes, release
from tests.lab.api import ApiError, has_condition
from tests.lab.install import NAMESPACE, POD_SELECTOR
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

NODE = "node-1"
UNTIL_STOPPED = "until [ -e /stop ]; do sleep 0.2; done"
# Each holder's entry, and the device numbers that it must find at /held.
DEVICES = {
    "plain": ({"path": "/dev/upgrade/plain"}, "1:5"),
    "link": ({"path": "/dev/upgrade/by-id/*"}, "1:7"),
    "folder": ({"path": "/dev/upgrade/bus"}, "1:8"),
    "mount": ({"path": "/mnt/models", "type": "Directory"}, "0:0"),
}
MAKE_DEVICES = """mkdir -p /dev/upgrade/by-id /dev/upgrade/bus /mnt/models; touch /mnt/models/weights; cd /dev/upgrade
mknod plain c 1 5; mknod tty c 1 7; ln -s ../tty by-id/stick; mknod bus/002 c 1 8"""
FILESYSTEMS = {"directory": "scratch", "mountpoint": "whole", "formatted": "raw"}
READ_BACK = "cat /directory/file /mountpoint/file /formatted/file; head -c 6 /dev/block"
DATA = "directory\nmountpoint\nformatted\nblock\n"


@pytest.fixture(scope="module")
def released(lab, east):
    image = release.image()
    for cluster in (lab, east):
        cluster.load_image(image)


def wait_image(kit, image):
    def reached():
        pods = kit.lab.list("Pod", NAMESPACE, POD_SELECTOR)
        found = {item["metadata"]["name"]: item["spec"]["containers"][0]["image"] for item in pods}
        assert set(found.values()) == {image} and all(has_condition(item, "Ready") for item in pods), found
        assert all(item["status"]["numberReady"] == item["status"]["desiredNumberScheduled"] for item in daemon_sets())
        return True

    def daemon_sets():
        return kit.lab.list("DaemonSet", NAMESPACE)

    wait_for(f"every pod to have {image}", reached, 120, interval=0.5)


def install_release(*kits):
    """As on clusters that never had another version."""
    if kubernetes.minor() < release.OLDEST_MINOR:
        pytest.skip(f"the release cannot be installed before Kubernetes 1.{release.OLDEST_MINOR}")
    for kit in kits:
        kit.clear(keep=())
    for kit in kits:
        wait_for("the agents to go", lambda kit=kit: not kit.agents() and not kit.lab.list("ts"))
        for node in kit.lab.default_nodes:
            kit.lab.node(node).run("rm", "-rf", "/var/lib/hostfit")
        text = kit.lab.kubectl("kustomize", release.source() / "manifests").stdout
        kit.later(wait_image, kit, build.IMAGE)
        kit.later(upgrade, kit)
        kit.lab.kubectl("apply", "--filename=-", stdin=text.replace("localhost/hostfit:0.1.0", release.IMAGE))
    for kit in kits:
        wait_image(kit, release.IMAGE)
        kit.keep_agents()


def upgrade(kit, *flags):
    manifests = kit.hostfit("manifests", *flags).stdout
    kit.lab.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=manifests)


def hold_devices(kit):
    kit.scratch(NODE, "/dev/upgrade", "/mnt/models").sh(MAKE_DEVICES)
    kit.ready(*(device(name, {**entry, "containerPath": "/held"}, node=NODE) for name, (entry, _) in DEVICES.items()))
    script = f"find /held ! -type d -exec stat -c %t:%T {{}} +; {UNTIL_STOPPED}"
    options = {"restartPolicy": "Always", "schedulerName": "hostfit"}
    kit.start(*(pod(name, {f"hostfit.io/{name}": 1}, script, **options) for name in DEVICES))


def volumes_user(name, script):
    item = user(name, *FILESYSTEMS, script=script, securityContext={"runAsUser": 1000, "fsGroup": 6})
    item["spec"]["volumes"].append({"name": "block", "persistentVolumeClaim": {"claimName": "block"}})
    item["spec"]["containers"][0]["volumeDevices"] = [{"name": "block", "devicePath": "/dev/block"}]
    return item


def fill_volumes(kit):
    lab = kit.lab
    for name in ("a", "b"):
        attach_loop(kit, NODE, link=f"/dev/disk/by-id/upgrade-{name}")
    mount_ext4(kit, NODE, "/mnt/whole")
    make_volume_group(kit, NODE, "data")
    offer(
        kit,
        NODE,
        pool("scratch", "Directory", mount_tmpfs(kit, NODE, "/mnt/scratch")),
        pool("whole", "MountPoint", "/mnt/whole"),
        pool("raw", "Device", "/dev/disk/by-id/upgrade-*"),
        pool("thick", "LVM", "data"),
    )
    lab.apply(*(claim(name, "8Mi", storage_class) for name, storage_class in FILESYSTEMS.items()))
    lab.apply(claim("block", "8Mi", "raw", volumeMode="Block"))
    script = f"for name in {' '.join(FILESYSTEMS)}; do echo $name > /$name/file; done; "
    kit.start(volumes_user("writer", script + "echo block | dd of=/dev/block conv=fsync; exec sleep 3600"))
    wait_for("the data", lambda: kit.exec("writer", READ_BACK + "; true") == DATA, 20)
    # The lab cannot mount a logical volume, so this one is only made and deleted.
    lab.apply(claim("logical", "8Mi", "thick"), user("logical", "logical"))
    volume_of(lab, "logical")
    # The release refuses this.
    ask_for(lab, "directory", "12Mi")


def lives(cluster):
    """Changes when a running pod is replaced, or one of its containers restarts."""
    return {
        item["metadata"]["uid"]: [(one["restartCount"], one["state"]) for one in item["status"]["containerStatuses"]]
        for item in cluster.list("Pod", "default", field_selector="status.phase=Running")
    }


@pytest.mark.timeout(600)
def test_devices_volumes_and_remote_pods_of_the_release_survive_the_upgrade(lab, kit, east, there, released):
    install_release(kit, there)
    offer_gadgets(there)
    kit.ready(target())
    kit.start(needy("far", "echo far; exec sleep 3600"))
    hold_devices(kit)
    fill_volumes(kit)
    here, yonder = lives(lab), lives(east)
    assert (len(here), len(yonder)) == (len(DEVICES) + 2, 1)
    assert kit.hostfit("logs", "far").stdout == "far\n"

    # After the first round the two clusters have different versions.
    for number, upgraded in enumerate((kit, there)):
        upgrade(upgraded, *(["--no-logs-route"] if upgraded is kit else []))
        wait_image(upgraded, build.IMAGE)
        kit.start(needy(f"later-{number}"))
        lab.delete("Pod", f"later-{number}")
        wait_for("that pod to go there", lambda: len(guests(east)) == 1)
        assert (lives(lab), lives(east)) == (here, yonder)
    assert kit.hostfit("logs", "far").stdout == lab.logs("far") == kit.exec("far", "hostname") == "far\n"
    with pytest.raises(ApiError, match="403: this route is closed"):
        lab.request("GET", f"/api/v1/namespaces/{NAMESPACE}/services/hostfit-operator:http/proxy/logs/default/far")
    lab.kubectl("annotate", "pod", "far", "edited=yes")
    wait_for("the edit", lambda: "edited" in guests(east, "far")[0]["metadata"]["annotations"], 10)
    assert not kit.events(lab.get("Pod", "far"), "EditNotFollowed")
    lab.delete("Pod", "far")
    wait_for("the remote pod to go", lambda: not guests(east))

    for name in DEVICES:
        kit.wait_condition("hpd", name)
        assert not kit.events(lab.get("Pod", name), "DeviceLost")
        lab.apply(pod(f"second-{name}", {f"hostfit.io/{name}": 1}, schedulerName="hostfit"))
        kit.tell_to_stop(name)
    for name, (_, numbers) in DEVICES.items():
        wait_refused(lab, f"second-{name}", f"Insufficient hostfit.io/{name}")
        wait_for(f"{name} to restart", lambda name=name: has_restarted(lab.get("Pod", name)), 40)
        wait_for(f"{name} to find its device", lambda name=name, numbers=numbers: lab.logs(name).split() == [numbers])

    assert kit.exec("writer", READ_BACK) == DATA
    wait_capacity(lab, "directory", "12Mi")
    ask_for(lab, "logical", "12Mi")
    wait_for("its logical volume to grow", lambda: volume_of(lab, "logical")["spec"]["capacity"]["storage"] == "12Mi")
    lab.delete("Pod", "writer")
    lab.apply(clone("copy", "12Mi", "directory"))
    assert kit.run(user("copy", "copy", script="cat /copy/file")) == "directory\n"
    assert kit.run(volumes_user("reader", READ_BACK)) == DATA

    paths = {name: volume_of(lab, name)["spec"]["local"]["path"] for name in (*FILESYSTEMS, "block")}
    discard(lab, "reader", "logical", "copy", *paths)
    wait_nothing_left(kit, NODE)
    node = lab.node(NODE)
    node.sh(f"test ! -e {paths['directory']}; test ! -e {paths['mountpoint']}")
    assert node.sh(f"cat {paths['block']} {paths['formatted']} | tr -d '\\0' | wc -c").stdout == "0\n"
    assert lvm(kit, NODE, "lvs", "--noheadings", "data") == ""


def has_restarted(item):
    status = item["status"]["containerStatuses"][0]
    return status["restartCount"] == 1 and "running" in status["state"]
