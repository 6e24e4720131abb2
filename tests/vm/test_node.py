"""hostfit's agent and disks pod on a real kernel: cgroup v2, udev, two NUMA zones, USB, NVMe and device-mapper."""

import pytest

from tests.e2e.claims_kit import ask_for, claim, storage_class, wait_capacity
from tests.e2e.kit import container, deployment, device, policy
from tests.e2e.storage_kit import pool, storage
from tests.lab.api import has_condition
from tests.vm import joining
from tests.vm.guest import PATIENCE
from tests.vm.hardware import DUAL_PORT_DISK, PLAIN_DISK, STICK, ZONES
from tests.vm.joining import NODE
from tests.vm.slow_kit import SlowKit, eventually, guest_in, pod_on

PINNED = {"cpu": 1, "memory": "64Mi"}
FILES = "/var/lib/files"
RADIO = {"hostfit.io/radio": 1}
# Claim: its size, its class, and the filesystem that the kubelet is to make.
CLAIMS = {
    "logical": ("32Mi", "vm-lvm", "ext4"),
    "xfs": ("32Mi", "vm-xfs", "xfs"),
    "whole": ("32Mi", "vm-raw", "ext4"),
    "file": ("32Mi", "vm-file", "ext4"),
    "thin": ("32Mi", "vm-thin", "ext4"),
}


@pytest.fixture(scope="module")
def guest(lab):
    with guest_in(lab) as guest:
        yield guest


@pytest.fixture(scope="module")
def kit(lab, guest):
    """The node, with the stick on offer and a pool on each NVMe disk."""
    joining.join(lab, guest)
    guest.plug_stick(port=1)
    guest.run("vgcreate", "fast", DUAL_PORT_DISK)
    kit = SlowKit(lab)
    guest.sh(f"lvcreate --type thin-pool -L 40M --poolmetadatasize 4M -n pool0 fast; mkdir {FILES}")
    pools = [
        pool("vm-lvm", "LVM", "fast"),
        pool("vm-raw", "Device", PLAIN_DISK),
        pool("vm-thin", "LVM", "fast", thinPool="pool0", overprovisionRatio=4),
        pool("vm-file", "File", FILES, requireMountPoint=False),
    ]
    lab.apply(*(storage_class(one["name"], allowVolumeExpansion=True) for one in pools))
    lab.apply(storage_class("vm-xfs", "vm-lvm", {"fsType": "xfs"}, allowVolumeExpansion=True))
    kit.ready(
        policy("vm", NODE, storagePools=pools),
        device("radio", {"usb": {**STICK, "subsystem": "tty"}, "containerPath": "/dev/radio"}, node=NODE),
    )
    kit.wait_condition("ts", NODE)
    return kit


@pytest.fixture(autouse=True)
def no_pods_left(lab):
    yield
    for kind in ("Deployment", "ReplicaSet", "Pod"):
        for item in lab.list(kind, "default"):
            lab.delete(kind, item["metadata"]["name"], timeout=300)


def numbers(text):
    """Reads a list of the kernel's, such as 0-1,3."""
    ranges = [[int(end) for end in part.split("-")] for part in text.split(",")]
    return {number for ends in ranges for number in range(ends[0], ends[-1] + 1)}


def check_pinned(kit, pod, zone):
    lines = kit.exec(pod["metadata"]["name"], "grep _allowed_list /proc/1/status").splitlines()
    cpus, memory = (numbers(line.split()[1]) for line in lines)
    assert pod["metadata"]["annotations"]["hostfit.io/predicted-zones"] == f"main={zone}"
    assert len(cpus) == 1 and cpus <= ZONES[zone], lines
    assert memory == {zone}, lines


def check_reaches_stick(kit, guest, name, words):
    kit.exec(name, f"echo {words} > /dev/radio")
    eventually(f"{words} to come out of the stick", lambda: words in guest.sent_to_stick())


def wait_for_stick(kit, path):
    def found():
        devices = kit.report(NODE, "radio").get("devices", [])
        assert [item["path"] for item in devices if item["healthy"]] == [path], devices
        return next(item for item in devices if item["healthy"])

    return eventually(f"the stick at {path}", found)


def check_strangers_are_refused(kit, guest):
    """Root with the runtime's usual capabilities may make a device node, so only the device cgroup stops it."""
    tty = guest.sh("realpath /dev/serial/by-id/*").strip()
    major_and_minor = guest.run("stat", "--format=%Hr %Lr", tty).strip()
    script = f"""ls /dev/radio {tty}
        mknod /dev/made c {major_and_minor}; mknod /dev/allowed c 1 3
        for path in /dev/made /mounted /dev/allowed; do (echo intruder > $path) && echo opened $path; done"""
    stranger = pod_on(
        NODE,
        "stranger",
        containers=[container(script=f"exec 2>&1; {script}", volumeMounts=[{"name": "tty", "mountPath": "/mounted"}])],
        volumes=[{"name": "tty", "hostPath": {"path": tty, "type": "CharDevice"}}],
    )
    assert [line.removeprefix("sh: ") for line in kit.run(stranger).splitlines()] == [
        "ls: /dev/radio: No such file or directory",
        f"ls: {tty}: No such file or directory",
        "can't create /dev/made: Operation not permitted",
        "can't create /mounted: Operation not permitted",
        "opened /dev/allowed",
    ]
    assert "intruder" not in guest.sent_to_stick()


def with_claims(name, limits=None):
    mounts = [{"name": one, "mountPath": f"/{one}"} for one in CLAIMS]
    volumes = [{"name": one, "persistentVolumeClaim": {"claimName": one}} for one in CLAIMS]
    return pod_on(NODE, name, containers=[container(limits=limits, volumeMounts=mounts)], volumes=volumes)


def apply_claims(kit):
    kit.wait_condition("ts", NODE, "DisksReady")
    for name, (size, its_class, _) in CLAIMS.items():
        if not kit.lab.get("pvc", name):
            kit.lab.apply(claim(name, size, its_class))


def test_the_report_has_the_kernels_zones(lab, kit, guest):
    assert guest.run("stat", "--file-system", "--format=%T", "/sys/fs/cgroup") == "cgroup2fs\n"
    lists = guest.sh("cat /sys/devices/system/node/node*/cpulist").split()
    assert dict(enumerate(map(numbers, lists))) == ZONES
    status = lab.get("ts", NODE)["status"]
    cores = {zone["id"]: zone["cpus"]["sockets"][0]["cores"] for zone in status["zones"]}
    assert {zone: numbers(",".join(found)) for zone, found in cores.items()} == ZONES
    assert not status.get("unmodelled") and not status["kubelet"].get("problem"), status


def test_pods_run_on_the_cpus_and_memory_of_the_predicted_zone(kit):
    assert wait_for_stick(kit, "/dev/ttyUSB0")["numaNode"] == 1
    # Zone 0 is still free and the kubelet prefers it, so it is the stick that draws this pod to zone 1.
    check_pinned(kit, kit.start(pod_on(NODE, "with-stick", PINNED | RADIO)), zone=1)
    check_pinned(kit, kit.start(pod_on(NODE, "first", PINNED)), zone=0)
    # CPU 0 is reserved, so zone 0 is now full.
    check_pinned(kit, kit.start(pod_on(NODE, "second", PINNED)), zone=1)


def test_only_the_pod_that_asked_opens_the_device(kit, guest):
    kit.start(pod_on(NODE, "holder", RADIO))
    check_reaches_stick(kit, guest, "holder", "granted")
    check_strangers_are_refused(kit, guest)


def test_the_stick_is_unplugged_and_plugged_again(lab, kit, guest):
    script = "until [ -e /stop ]; do sleep 2; done"
    holder = kit.start(pod_on(NODE, "holder", RADIO, script, restartPolicy="Always"))
    # While a process has the old port open, the kernel gives the stick another number.
    guest.run("systemd-run", "--unit=squatter", "sh", "-c", "trap '' HUP; exec sleep inf < /dev/ttyUSB0")
    eventually("the open port", lambda: "ttyUSB0" in guest.sh("ls -l /proc/$(systemctl show -P MainPID squatter)/fd"))
    guest.unplug_stick()
    (lost,) = eventually("the loss", lambda: kit.report(NODE, "radio").get("lostHolders"))
    assert lost["name"] == "holder"
    kit.wait_allocatable(NODE, "hostfit.io/radio", 0, timeout=120)

    guest.plug_stick(port=2)
    assert wait_for_stick(kit, "/dev/ttyUSB1")["holders"] == ["default/holder"]
    guest.run("systemctl", "stop", "squatter")
    kit.tell_to_stop("holder")

    def restarted():
        (status,) = lab.get("Pod", holder["metadata"]["name"])["status"]["containerStatuses"]
        return status["restartCount"] and "running" in status["state"]

    eventually("the container to restart", restarted)
    check_reaches_stick(kit, guest, "holder", "replugged")


def test_each_nvme_disk_has_its_zone(kit, guest):
    assert "/virtual/nvme-subsystem/" in guest.sh(f"udevadm info --query=path {DUAL_PORT_DISK}")

    def healthy():
        disks = storage(kit, NODE).get("disks", [])
        assert len(disks) == 4 and not any(disk.get("problem") for disk in disks), disks
        return disks

    disks = eventually("healthy disks", healthy)
    assert {disk["pool"]: (disk.get("zone"), disk["mediaType"]) for disk in disks[:2]} == {
        "vm-lvm": (1, "ssd"),
        "vm-raw": (0, "ssd"),
    }


def test_the_kubelet_formats_and_mounts_volumes(lab, kit, guest):
    apply_claims(kit)
    kit.start(with_claims("writer"))
    mounts = {words[1]: words for words in map(str.split, kit.exec("writer", "cat /proc/mounts").splitlines())}
    for name, (_, its_class, filesystem) in CLAIMS.items():
        source, _, found = mounts[f"/{name}"][:3]
        volume = lab.get("pvc", name)["spec"]["volumeName"]
        expected = {"vm-raw": PLAIN_DISK, "vm-file": f"/dev/hostfit/{volume}"}.get(its_class, f"/dev/fast/{volume}")
        assert found == filesystem
        assert guest.run("realpath", source) == guest.run("realpath", expected)


def test_filesystems_grow_under_a_running_pod(lab, kit):
    def sizes():
        return [int(kit.exec("writer", f"echo $(($(stat -f -c '%b * %S' /{name})))")) for name in larger]

    larger = {"logical": "64Mi", "xfs": "332Mi", "file": "64Mi", "thin": "64Mi"}
    apply_claims(kit)
    kit.start(with_claims("writer"))
    before = sizes()
    for name, size in larger.items():
        ask_for(lab, name, size)
    for name, size in larger.items():
        wait_capacity(lab, name, size, "writer", PATIENCE)
    assert all(new > old + 24 * 2**20 for old, new in zip(before, sizes(), strict=True))


def test_all_of_it_survives_a_reboot(lab, kit, guest):
    def running():
        pods = lab.list("Pod", "default", "app=keeper")
        # Until the kubelet reports again, a pod's status is that of the last boot.
        ready = [pod for pod in pods if has_condition(pod, "Ready") and container_of(pod) != before]
        assert ready, [pod["status"] for pod in pods]
        return ready[0]

    def container_of(pod):
        return pod["status"]["containerStatuses"][0]["containerID"]

    apply_claims(kit)
    before = None
    lab.apply(deployment(with_claims("keeper", PINNED | RADIO)))
    keeper = eventually("the pod", running)
    before = container_of(keeper)
    kit.exec(keeper["metadata"]["name"], "; ".join(f"echo kept on {name} > /{name}/data" for name in CLAIMS))

    guest.reboot()
    joining.wait_until_ready(lab, guest)
    keeper = eventually("the pod after the reboot", running)
    name = keeper["metadata"]["name"]
    assert kit.exec(name, "cat " + " ".join(f"/{one}/data" for one in CLAIMS)).splitlines() == [
        f"kept on {one}" for one in CLAIMS
    ]
    check_pinned(kit, keeper, zone=1)
    check_reaches_stick(kit, guest, name, "rebooted")
    check_strangers_are_refused(kit, guest)


def test_deleted_claims_leave_nothing_on_the_disks(lab, kit, guest):
    apply_claims(kit)
    kit.start(with_claims("writer"))
    # A thin pool zeroes a block when it gives it out again, and not before.
    kit.exec("writer", "; ".join(f"echo SECRET > /{name}/secret" for name in CLAIMS if name != "thin") + "; sync")
    images = [guest.folder / "dual.img", guest.folder / "plain.img"]
    assert all(b"SECRET" in image.read_bytes() for image in images)
    lab.delete("Pod", "writer", timeout=300)
    for name in CLAIMS:
        lab.delete("pvc", name)
    eventually("the volumes to go", lambda: not storage(kit, NODE).get("volumes"))
    assert guest.sh(f"lvs --noheadings -o lv_name fast; ls -A {FILES}; losetup -a").split() == ["pool0"]
    assert not any(b"SECRET" in image.read_bytes() for image in images)
