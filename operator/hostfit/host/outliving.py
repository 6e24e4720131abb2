"""Runs programs that must finish even if this container is killed, in the cgroups of the node's PID 1."""

import os
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

from hostfit.errors import HostfitError
from hostfit.host.programs import ENVIRONMENT, ProgramError

ON_NODE = ("nsenter", "--target", "1", "--mount", "--")
_CGROUPS = "/proc/1/root/sys/fs/cgroup"
# It starts only once it has been moved, and never if we die first. Its output may then have no reader.
_WHEN_MOVED = ("sh", "-c", 'trap "" PIPE; read moved && exec "$@"', "sh")


def start_outliving(*command: str, pass_fds: Collection[int] = ()) -> "subprocess.Popen[bytes]":
    """The program's input is a pipe, which ends when this process does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(  # type: ignore[call-overload]
        (*_WHEN_MOVED, *command), bufsize=0, env=ENVIRONMENT, pass_fds=tuple(pass_fds), start_new_session=True, **pipes
    )
    try:
        for members in _cgroups_of_init():
            members.write_text(str(process.pid))
    except OSError as error:
        process.communicate()
        raise HostfitError(f"cannot run {command[0]} outside of this container: {error}") from error
    process.stdin.write(b"\n")
    return process  # type: ignore[no-any-return]


def run_outliving(*command: str, name: str, accept: Collection[int] = (0,)) -> None:
    process = start_outliving(*command)
    _, errors = process.communicate()
    if process.returncode not in accept:
        raise ProgramError(name, process.returncode, errors.decode(errors="replace"))


def _cgroups_of_init() -> Iterator[Path]:
    is_unified = os.path.exists(f"{_CGROUPS}/cgroup.controllers")
    theirs, ours = (set(Path(f"/proc/{pid}/cgroup").read_text().splitlines()) for pid in (1, "self"))
    for line in sorted(theirs - ours):
        _, controllers, path = line.split(":", 2)
        hierarchy = "" if is_unified else controllers.removeprefix("name=") or "unified"
        # A hierarchy that the node has not mounted is one by which its runtime kills nothing.
        if os.path.isdir(f"{_CGROUPS}/{hierarchy}") and not (is_unified and controllers):
            yield Path(f"{_CGROUPS}/{hierarchy}/{path}/cgroup.procs")
