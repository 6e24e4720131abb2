"""What a container gets, and what it does not."""

import pytest

from tests.e2e.kit import device, pod
from tests.lab.shell import wait_for

NODE = "node-1"


@pytest.mark.main_path
def test_a_pod_that_did_not_ask_cannot_open_the_device(lab, kit):
    kit.ready(device("fuse", "/dev/fuse"))
    script = "test ! -e /dev/fuse && mknod /dev/own c 10 229 && exec 3<>/dev/own"
    assert "Operation not permitted" in kit.run(pod("stranger", script=script), "Failed")


@pytest.mark.main_path
def test_mounts_permissions_and_environment(lab, kit):
    node = lab.node(NODE)
    kit.later(node.sh, "rm -rf /mnt/grants")
    node.sh("mkdir /mnt/grants; cd /mnt/grants; mkdir ro rw; echo hello >ro/file; ln -s /mnt/grants/ro l")
    kit.ready(
        device("ro", {"path": "/mnt/grants/l", "containerPath": "/ro", "readOnly": True}, node=NODE),
        device("rw", {"path": "/mnt/grants/r[w]", "containerPath": "/data/", "type": "Directory"}, node=NODE),
        device("fuse", {"path": "/dev/fuse", "permissions": "r"}, node=NODE, env={"REGION": "eu $(x) `y`"}),
    )
    script = """
        cat /ro/file; touch /ro/new; echo written >/data/rw/new; echo "$REGION"
        (exec 3</dev/fuse) && echo readable; (exec 3>/dev/fuse) || echo unwritable
    """
    output = kit.run(pod("user", {f"hostfit.io/{name}": 1 for name in ("ro", "rw", "fuse")}, script)).splitlines()
    assert {"hello", "touch: /ro/new: Read-only file system", "eu $(x) `y`", "readable", "unwritable"} <= set(output)
    assert node.sh("ls /mnt/grants/ro; cat /mnt/grants/rw/new").stdout == "file\nwritten\n"


def test_a_folder_under_dev_grants_the_nodes_that_it_has_at_each_start(lab, kit):
    node = kit.scratch(NODE, "/dev/card")
    node.sh("mkdir -p /dev/card/sub; cd /dev/card; mknod control c 10 229; mknod sub/002 c 10 229; ln -s control link")
    node.sh("chgrp 44 /dev/card/control; chgrp 104 /dev/card/sub/002")
    kit.ready(device("card", {"path": "/dev/card", "with": [{"path": "/dev/extra", "optional": True}]}, node=NODE))
    assert kit.report(NODE, "card")["devices"][0]["groups"] == [44, 104]
    kit.scratch(NODE, "/dev/extra").sh("mkdir /dev/extra; mknod /dev/extra/x c 10 229; chgrp 7 /dev/extra/x")
    wait_for("the companion", lambda: 7 in kit.report(NODE, "card")["devices"][0]["groups"], 10)

    script = """
        echo $(for path in $(find /dev/card /dev/extra -type c 2>/dev/null | sort); do : <>$path && echo $path; done)
        until [ -e /stop ]; do sleep 0.1; done
    """
    kit.start(pod("user", {"hostfit.io/card": 1}, script, restartPolicy="Always"))
    first = wait_for("its output", lambda: lab.logs("user"))
    assert first == "/dev/card/control /dev/card/link /dev/card/sub/002 /dev/extra/x\n"

    node.sh("rm -r /dev/extra /dev/card/sub/002; mknod /dev/card/sub/003 c 10 229")
    wait_for("the change", lambda: kit.report(NODE, "card")["devices"][0]["groups"] == [0, 44], 10)
    kit.tell_to_stop("user")
    second = wait_for("a restart", lambda: (now := lab.logs("user")) != first and now, ignore=[Exception])
    assert second == "/dev/card/control /dev/card/link /dev/card/sub/003\n"


def test_the_eleventh_holder_of_ten_shares_waits(lab, kit):
    kit.ready(device("fuse", {"path": "/dev/fuse", "shares": 10}, node=NODE))
    kit.start(*(pod(f"holder-{number}", {"hostfit.io/fuse": 1}) for number in range(10)))
    (eleventh,) = lab.apply(pod("eleventh", {"hostfit.io/fuse": 1}))
    assert "Insufficient hostfit.io/fuse" in kit.wait_event(eleventh, "FailedScheduling")["message"]
    assert lab.get("Pod", "eleventh")["status"]["phase"] == "Pending"
    wait_for("the status to count them", lambda: lab.get("ts", NODE)["status"]["summary"]["devices"] == "0/10")

    lab.delete("Pod", "holder-0", grace=1)
    kit.wait_phase("eleventh", "Running")
