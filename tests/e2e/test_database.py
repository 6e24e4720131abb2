"""A real database on a File volume."""

import json

import pytest

from tests.e2e.claims_kit import (
    ask_for,
    claim,
    clone,
    listed,
    no_volumes_after,  # noqa: F401
    offer,
    storage_class,
    user,
    wait_capacity,
)
from tests.e2e.database_kit import CHECK, WRITER, checked_rows, python_pod, stateful_set
from tests.e2e.storage_kit import MI, mount_xfs, pool
from tests.lab.shell import wait_for

pytestmark = pytest.mark.made_up_hardware

NODE = "node-2"


def kubelets_figures(lab, name):
    pods = json.loads(lab.kubectl("get", "--raw", f"/api/v1/nodes/{NODE}/proxy/stats/summary").stdout)["pods"]
    return next(
        (one for item in pods for one in item.get("volume", []) if one.get("pvcRef", {}).get("name") == name), None
    )


def test_a_database_is_grown_filled_cloned_and_restarted(lab, kit):
    device, node = mount_xfs(kit, NODE, "/mnt/ssd", "3G"), lab.node(NODE)
    offer(kit, NODE, pool("sized", "File", "/mnt/ssd"))
    lab.apply(storage_class("xfs", "sized", {"fsType": "xfs"}, allowVolumeExpansion=True))
    lab.apply(stateful_set("db", python_pod(kit, "db", "data", WRITER), "300Mi", "xfs"), claim("next", "16Mi", "sized"))
    kit.start(user("next", "next", restartPolicy="Always"))
    rows = checked_rows(kit, "db-0")

    ask_for(lab, "data-db-0", "332Mi")
    wait_capacity(lab, "data-db-0", "332Mi", "db-0")
    rows = checked_rows(kit, "db-0", rows)
    assert lab.logs("db-0") == ""

    kit.exec("db-0", "touch /tmp/fill")
    wait_for("the volume to be full", lambda: "disk is full" in lab.logs("db-0"), 90)
    kit.exec("next", "dd if=/dev/urandom of=/next/data bs=1M count=8 conv=fsync; echo neighbour > /next/name; sync")
    kit.exec("db-0", "rm /tmp/fill")
    rows = checked_rows(kit, "db-0", rows)
    ask_for(lab, "data-db-0", "400Mi")
    wait_capacity(lab, "data-db-0", "400Mi", "db-0")
    rows = checked_rows(kit, "db-0", rows)

    lab.apply(clone("copy", "500Mi", "data-db-0", "xfs"))
    size = "import shutil; print(shutil.disk_usage('/data').total)"
    copied, total = map(int, kit.run(python_pod(kit, "copy", "copy", CHECK + size)).split())
    assert copied >= rows and 400 * MI < total <= 500 * MI
    wait_capacity(lab, "copy", "500Mi")
    rows = checked_rows(kit, "db-0", copied)
    figures = wait_for("the kubelet's statistics", lambda: kubelets_figures(lab, "next"), 90)
    assert figures["capacityBytes"] <= 16 * MI
    wait_for("its usage", lambda: 250 * MI < (listed(kit)["data-db-0"]["used"] or 0) <= 400 * MI, 30)

    lab.delete("Pod", "db-0")
    rows = checked_rows(kit, "db-0", rows)
    image = node.run("losetup", "-nO", "BACK-FILE", device).stdout.strip()
    node.reboot(before_kubelet=f"mkdir -p /mnt/ssd; mount -o loop {image} /mnt/ssd")
    checked_rows(kit, "db-0", rows)
    reading = ("exec", "next", "--", "cat", "/next/name")
    assert wait_for("the neighbour", lambda: lab.kubectl(*reading, check=False).stdout) == "neighbour\n"
