"""USB devices on a made-up sysfs, with the real kubelet and runtime."""

import json

import pytest
import yaml

from tests.e2e.dra_kit import UNTIL_STOPPED, claim, claiming, lost, needs_dra, restart_container
from tests.e2e.kit import condition, device, pod
from tests.lab.shell import wait_for
from tests.lab.usb import UsbBus

pytestmark = pytest.mark.made_up_hardware

NODE = "node-1"
MASKED = "/sys/bus /sys/dev/char /sys/devices/platform"
# Devices that every kernel has stand in for the sticks' ttys.
ZERO, NULL, FULL = (1, 5), (1, 3), (1, 7)
TTY = {"vendor": "1A86", "product": "7523", "subsystem": "tty"}


@pytest.fixture
def bus(lab, kit):
    node = lab.node(NODE)
    kit.later(node.sh, f"umount -l {MASKED}; rm -rf /dev/bus /dev/input /dev/serial /dev/ttyUSB*")
    node.sh(f"for folder in {MASKED}; do mount -t tmpfs none $folder; done")
    return UsbBus(node.seen_from_machine("/"), zone=1)


@pytest.mark.parametrize("entry", [{"usb": TTY}, {"path": "/dev/ttyUSB*"}], ids=["usb", "glob"])
def test_a_restarted_container_gets_its_own_stick_after_renumbering(lab, kit, bus, entry):
    kit.ready(device("radio", {**entry, "containerPath": "/dev/zigbee"}, node=NODE))
    bus.plug("1-1", serial="MINE", number=ZERO, tty="ttyUSB0")
    # The Node may still count an earlier test's sticks.
    wait_for("the stick", lambda: kit.report(NODE, "radio")["freeShares"] == 1, 8)
    script = "stat -c '%t:%T' /dev/zigbee; env | grep HOSTFIT_DEVICES; until [ -e /stop ]; do sleep 0.1; done"
    holder = kit.start(pod("holder", {"hostfit.io/radio": 1}, script, restartPolicy="Always"))
    wait_for("its output", lambda: lab.logs("holder") == "1:5\nHOSTFIT_DEVICES_HOSTFIT_IO_RADIO=/dev/zigbee\n")

    bus.unplug("1-1")
    bus.plug("1-1", serial="OTHER", number=NULL, tty="ttyUSB0")
    (lost,) = wait_for("the loss", lambda: kit.report(NODE, "radio").get("lostHolders"))
    assert lost["name"] == "holder"
    kit.tell_to_stop("holder")
    wait_for("a refused start", lambda: any("absent from the node" in e["message"] for e in kit.events(holder)))

    bus.plug("1-2", serial="MINE", number=FULL, tty="ttyUSB1")
    wait_for("the status", lambda: len(kit.report(NODE, "radio")["devices"]) == 2)
    holders = {item["path"]: item["holders"] for item in kit.report(NODE, "radio")["devices"]}
    assert holders == {"/dev/ttyUSB0": [], "/dev/ttyUSB1": ["default/holder"]}
    if "usb" in entry:  # The kubelet's back-off makes this slow, and the link is the same for a glob.
        wait_for("the restart", lambda: lab.logs("holder").startswith("1:7\n"), ignore=[Exception])


@pytest.mark.main_path
def test_the_kubelet_aligns_cpus_with_the_devices_zone(lab, kit, bus):
    bus.plug("1-1", "046d", "c077", number=ZERO, input="event0")
    bus.plug("1-2", "046d", "c31c", number=NULL, input="event1")
    keyboard = {"vendor": "046D", "product": "C31C", "subsystem": "input"}
    kit.ready(device("keys", {"usb": keyboard}, node=NODE), device("pinned", {"path": "/dev/fuse", "numaNode": 1}))
    assert kit.report(NODE, "keys")["devices"][0]["numaNode"] == 1

    limits = {"cpu": 2, "memory": "32Mi"}
    pods = {name: kit.start(pod(name, limits | {f"hostfit.io/{name}": 1}, node=NODE)) for name in ("keys", "pinned")}
    assert kit.exec("keys", "ls /dev/input") == "event1\n"
    # Without a device, the kubelet takes the lowest zone that fits.
    entries = json.loads(lab.node(NODE).run("cat", "/var/lib/kubelet/cpu_manager_state").stdout)["entries"]
    assert [entries[item["metadata"]["uid"]]["main"] for item in pods.values()] == ["8-9", "10-11"]

    absent = kit.ready(device("sdr", {"usb": {"vendor": "0BDA", "product": "2838"}}, node=NODE))
    assert "seen: 046d:c077 port 1-1, 046d:c31c port 1-2" in condition(absent, "DevicesFound")["message"]


def test_a_stick_that_loads_its_firmware_stays_its_holders(lab, kit, bus):
    models = [{"vendor": "1a6e", "product": "089a"}, {"vendor": "18d1", "product": "9302"}]
    bus.plug("1-1", **models[0], number=ZERO, tty="ttyUSB0")
    kit.ready(device("accel", *({"usb": model | {"subsystem": "tty"}} for model in models), node=NODE))
    kit.start(pod("holder", {"hostfit.io/accel": 1}, UNTIL_STOPPED, restartPolicy="Always"))

    bus.unplug("1-1")
    bus.plug("1-1", **models[1], number=FULL, tty="ttyUSB1")
    wait_for("the replug", lambda: lost(kit, NODE, "accel") == {"holder": "Replugged"})
    report = kit.report(NODE, "accel")
    assert (report["freeShares"], report["devices"][0]["holders"]) == (0, ["default/holder"])
    restart_container(kit, "holder")
    assert kit.exec("holder", "stat -c %t:%T /dev/ttyUSB0") == "1:7\n"
    wait_for("no loss", lambda: lost(kit, NODE, "accel") == {})


@needs_dra
def test_a_claim_selects_a_stick_by_its_attributes_and_keeps_it_through_a_replug(lab, kit, bus):
    bus.plug("1-1", serial="A", number=ZERO, tty="ttyUSB0")
    bus.plug("1-2", serial="B", number=NULL, tty="ttyUSB1")
    kit.ready(device("radio", {"usb": TTY, "containerPath": "/dev/zigbee"}, node=NODE, api="DRA"))
    wanted = {"vendor": "1a86", "product": "7523", "serial": "B", "port": "1-2", "subsystem": "tty", "numaNode": 1}
    claim(kit, "b", "radio", **wanted, path="/dev/ttyUSB1")
    kit.start(claiming(pod("holder", script=UNTIL_STOPPED, restartPolicy="Always"), "b"))
    assert kit.exec("holder", "stat -c %t:%T /dev/zigbee") == "1:3\n"

    bus.unplug("1-2")
    bus.plug("1-2", serial="C", number=NULL, tty="ttyUSB1")
    bus.plug("1-3", serial="B", number=FULL, tty="ttyUSB2")
    wait_for("the replug", lambda: lost(kit, NODE, "radio") == {"holder": "Replugged"})
    restart_container(kit, "holder")
    assert kit.exec("holder", "stat -c %t:%T /dev/zigbee") == "1:7\n"


@pytest.mark.main_path
def test_devices_lists_a_stick_and_writes_what_a_restricted_pod_needs(lab, kit, bus):
    bus.plug("1-1", serial="0001", number=ZERO, tty="ttyUSB0")
    (bus.root / "sys/bus/usb/devices/1-1/product").write_text("Zigbee \x1b[2J Stick\n")
    link = "/dev/serial/by-id/usb-Zigbee_0001-if00"
    lab.node(NODE).sh(f"mkdir -p /dev/serial/by-id; ln -s ../../ttyUSB0 {link}; chown 0:20 /dev/ttyUSB0")

    printed = kit.hostfit("devices", "-o", "yaml", "zigbee").stdout
    (manifest,) = yaml.safe_load_all(printed)
    name, (entry,) = manifest["metadata"]["name"], manifest["spec"]["devices"]
    assert entry["usb"] == {"vendor": "1a86", "product": "7523", "serial": "0001", "subsystem": "tty"}
    lab.kubectl("apply", "-f", "-", stdin=printed)
    kit.wait_condition("hpd", name)
    lines = yaml.safe_load("\n".join(line[1:] for line in printed.splitlines() if line.startswith("#  ")))
    kit.start(pod("holder", lines["resources"]["limits"], securityContext={"runAsUser": 1000}))
    assert kit.exec("holder", f"head -c 3 /dev/tty-{name} | wc -c").strip() == "3"

    table = kit.hostfit("devices", NODE).stdout
    (row,) = (line for line in table.splitlines() if "/dev/ttyUSB0" in line)
    assert row.split()[:8] == [NODE, name, "/dev/ttyUSB0", "1", "0:20", "0600", f"hostfit.io/{name}", "default/holder"]
    assert row.endswith(link) and "\x1b" not in table + printed
    assert lab.list("Job") == kit.pods_of("devices") == []
