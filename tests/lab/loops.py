"""Loop devices belong to the whole machine, so they outlive the node that attached them."""

import contextlib
import fcntl
import json
import os
from pathlib import Path

from hostfit.host.block.loop import FIRST_NUMBER, LOOP_CTL_REMOVE
from tests.lab.shell import run, wait_for


def attached():
    """Map each loop device in use to the (device, inode) of its file."""
    output = run("losetup", "--list", "--json", "--output=NAME,BACK-MAJ:MIN,BACK-INO").stdout
    return {
        loop["name"]: (os.makedev(*map(int, loop["back-maj:min"].split(":"))), int(loop["back-ino"]))
        for loop in json.loads(output or "{}").get("loopdevices", [])
        if loop["back-maj:min"]
    }


def of_node(host):
    """The part of attached() whose files only this node can see."""
    if not (loops := attached()):
        return {}
    files = set()
    for folder, _, names in os.walk(host.folder):
        for name in names:
            try:
                status = os.lstat(os.path.join(folder, name))
            except FileNotFoundError:
                continue
            files.add((status.st_dev, status.st_ino))
    memory = set()
    if (pid := host.pid) and (host.folder / "running.json").exists():
        memory = {os.stat(f"/proc/{pid}/root/{path}").st_dev for path in ("run", "dev", "dev/shm")}
    return {name: file for name, file in loops.items() if file in files or file[0] in memory} | of_volumes(host)


def of_volumes(host):
    """The part of attached() that are this node's File volumes, whose files may be on any of its mounts."""
    names = set()
    is_running = host.pid and (host.folder / "running.json").exists()
    for node in Path(f"/proc/{host.pid}/root/dev/hostfit").glob("*-*") if is_running else ():
        with contextlib.suppress(OSError):
            number = node.lstat().st_rdev
            device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
            if f"/{node.name.removeprefix('.')}/image" in (device / "loop/backing_file").read_text():
                names.add(f"/dev/{device.name}")
    return {name: file for name, file in attached().items() if name in names} if names else {}


def detach(loops):
    def left():
        return [name for name, file in attached().items() if loops.get(name) == file]

    if loops and (names := left()):
        run("losetup", "--detach", *names, check=False)
        wait_for(f"{', '.join(names)} to detach", lambda: not left(), 30)
    for number in (int(name.removeprefix("/dev/loop")) for name in loops):
        if number >= FIRST_NUMBER:  # hostfit added it. The kernel refuses if it is in use again.
            with contextlib.suppress(OSError), open("/dev/loop-control") as control:
                fcntl.ioctl(control, LOOP_CTL_REMOVE, number)
