"""Runs external disk tools, such as blkid, wipefs and lvm."""

import select
import subprocess
from collections.abc import Callable, Collection

from hostfit.errors import HostfitError

ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LC_ALL": "C"}
POLL_SECONDS = 0.2


class ProgramError(HostfitError):
    """The message has only the end of what the program said, and `stderr` has all of it."""

    def __init__(self, name: str, status: int, stderr: str) -> None:
        words = " ".join(stderr.split())[-300:]
        super().__init__(f"{name} failed: {words or f'exit status {status}'}")
        self.stderr = stderr


def run_program(*command: str, name: str | None = None, accept: Collection[int] = (0,)) -> str:
    """Returns the program's output. There is no timeout, because a program that is stuck on a disk cannot be killed."""
    return output_and_warnings(*command, name=name, accept=accept)[0]


def output_and_warnings(*command: str, name: str | None = None, accept: Collection[int] = (0,)) -> tuple[str, str]:
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=ENVIRONMENT)
    except OSError as error:
        raise HostfitError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode not in accept:
        raise ProgramError(name or command[0], done.returncode, done.stderr.decode(errors="replace"))
    return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


def run_while(is_wanted: Callable[[], bool], *command: str) -> None:
    """Runs a slow program. It is killed once `is_wanted` is false, at its first complaint, and with this process."""
    tied = ("setpriv", "--pdeathsig", "KILL", "--", *command)
    with subprocess.Popen(tied, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, env=ENVIRONMENT) as process:
        assert process.stderr
        while is_wanted() and not select.select([process.stderr], [], [], POLL_SECONDS)[0]:
            pass
        complaint = process.stderr.readline(4096) if is_wanted() else b"it was stopped"
        if complaint:
            process.kill()
    if complaint or process.returncode:
        raise ProgramError(command[0], process.returncode, complaint.decode(errors="replace"))
