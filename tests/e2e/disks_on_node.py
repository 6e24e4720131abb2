"""Runs the disks pod's code on a node, with orders from a test instead of the scheduler.

Reads a JSON request and prints the first report with each order's result. With `scripts`, one to follow each
order, it runs the orders again and again, in processes that are killed at their first, second, third ... step.
"""

import asyncio
import json
import os
import signal
import sys
import tempfile

from hostfit.api.disks import VolumeOrder
from hostfit.api.pools import StoragePool
from hostfit.host.block import loop
from hostfit.host.block.freezing import FIFREEZE, FITHAW
from hostfit.host.fs.extents import FICLONE
from tests.unit.disks.kit import driving

CHANGES = {"os.mkdir", "os.rmdir", "os.remove", "os.rename", "os.chmod", "os.symlink"}
CHANGING_IOCTLS = (
    *(0x125F, 0x127F, FICLONE, FIFREEZE, FITHAW),
    *(loop.LOOP_CTL_ADD, loop.LOOP_SET_FD, loop.LOOP_SET_CAPACITY, loop.LOOP_CLR_FD, loop.LOOP_CTL_REMOVE),
)
CHANGING_PROGRAMS = {"lvcreate", "lvchange", "lvrename", "lvremove", "lvextend", "cp", "sync"}


def is_step(event, arguments):
    if event == "open":
        return bool(arguments[2] & os.O_WRONLY) or (arguments[2] & os.O_RDWR and str(arguments[0]).endswith("image"))
    if event == "subprocess.Popen":
        return bool(CHANGING_PROGRAMS & set(arguments[1]))
    return event in CHANGES or (event == "fcntl.ioctl" and arguments[1] in CHANGING_IOCTLS)


def die_at(step):
    """Dies before each change, and at the first thing that it does after it."""
    passed, after = 0, False

    def hook(event, arguments):
        nonlocal passed, after
        before = is_step(event, arguments)
        if before or (after and event == "open" and isinstance(arguments[0], str)):
            passed, after = passed + 1, before
            if passed == step:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


async def report(request, orders):
    async with driving("/", request["state"], *map(StoragePool.model_validate, request["pools"])) as driver:
        return (await driver.do(*map(VolumeOrder.model_validate, orders), timeout=200)).to_json()


def in_child(request, orders, step=None):
    """The report, or None if it was killed first."""
    with tempfile.TemporaryFile("w+") as output:
        if not (pid := os.fork()):
            if step:
                die_at(step)
            json.dump(asyncio.run(report(request, orders)), output)
            output.flush()
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, -signal.SIGKILL), status
        output.seek(0)
        return None if status else json.load(output)


def crash_everywhere(request):
    """For each step of each order: a kill there, then the order again. Returns the reports after the repeats."""
    rounds, killed = [], True
    while killed:
        step, reports, killed = len(rounds) + 1, [], False
        for order, script in zip(request["orders"], request["scripts"], strict=True):
            died = in_child(request, [order], step) is None
            killed = killed or died
            when = f"after a kill at step {step} of {order['action']}"
            if died and order["action"] in ("Clone", "Snapshot"):
                listed = [one for one in in_child(request, [])["volumes"] if one["name"] == order["volume"]]
                is_whole = listed and "cloning" not in listed[0]
                assert not is_whole or os.system(script) == 0, f"half a clone looks whole {when}"
            reports.append(in_child(request, [order]))
            assert not (error := reports[-1]["results"][0].get("error")), f"{error} {when}"
            assert os.system(script) == 0, f"{script!r} {when}"
        rounds.append(reports)
    return rounds


if __name__ == "__main__":
    request = json.load(sys.stdin)
    print(
        json.dumps(
            crash_everywhere(request) if "scripts" in request else asyncio.run(report(request, request["orders"]))
        )
    )
