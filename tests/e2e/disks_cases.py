"""Gives orders to the disks pod's code on a node. The lab's tests and the virtual machine's share it."""

import json
import sys

from tests.lab.paths import CHECKOUT
from tests.unit.disks.kit import clone_order, name, order

MI = 2**20
STATE = "/var/lib/test-disks-state"


class NodeDisks:
    def __init__(self, run, *pools):
        self._run, self.pools = run, list(pools)

    def _ask(self, orders, **scripts):
        request = {"state": STATE, "pools": self.pools, "orders": [item.to_json() for item in orders], **scripts}
        return self._send(request)

    def _send(self, request):
        command = ["env", f"PYTHONPATH={CHECKOUT}/operator:{CHECKOUT}", sys.executable, "-m", "tests.e2e.disks_on_node"]
        return json.loads(self._run(*command, stdin=json.dumps(request)).stdout)

    def do(self, *orders):
        """Each call is a new process. Returns its report, with each order's error or None under `errors`."""
        report = self._ask(orders)
        return report | {"errors": [result.get("error") for result in report["results"]]}

    def ids(self):
        return [disk.get("id") for disk in self.do()["disks"]]

    def crash_everywhere(self, disk, use, check, size=8 * MI):
        """`use` runs after each Create, and `check` after each Delete. Returns the number of steps killed at."""
        rounds = self._ask([order("Create", 1, disk, size), order("Delete", 1, disk)], scripts=[use, check])
        for created, deleted in rounds:
            assert [volume["name"] for volume in created["volumes"]] == [name(1)]
            assert created["disks"][0]["free"] == created["disks"][0]["size"] - created["volumes"][0]["size"]
            assert not deleted["volumes"] and deleted["disks"][0]["free"] == deleted["disks"][0]["size"] > 0
        return len(rounds) - 1

    def crash_while_cloning(self, disk, source, is_equal, has_grown, is_gone):
        """Clones the volume `source` as volume 2, grows it by 4 MiB and deletes it. Each script follows one order."""
        size = source["size"]
        orders = [clone_order(2, disk, source), order("Grow", 2, disk, size + 4 * MI), order("Delete", 2, disk)]
        rounds = self._ask(orders, scripts=[is_equal, f"{is_equal} && {has_grown}", is_gone])
        for reports in rounds:
            assert [[one["size"] for one in report["volumes"]] for report in reports] == [
                [size, size],
                [size, size + 4 * MI],
                [size],
            ]
        return len(rounds) - 1

    def crash_while_snapshotting(self, taking, is_whole, is_gone):
        """Takes and deletes a snapshot of the one volume. Returns the number of steps killed at."""
        rounds = self._ask([taking, order("Delete", taking.volume, taking.disk)], scripts=[is_whole, is_gone])
        for taken, deleted in rounds:
            assert ["takenAt" in one for one in taken["volumes"]] == [False, True] and len(deleted["volumes"]) == 1
        return len(rounds) - 1
