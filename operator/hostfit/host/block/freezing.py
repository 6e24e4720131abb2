"""Freezes a filesystem for an instant. A guard process thaws it if this one is killed or hangs."""

import contextlib
import errno
import fcntl
import os
import signal
from collections.abc import Iterator

from hostfit.host.block.filesystems import mount_of_device
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.remove import open_directory
from hostfit.host.outliving import start_outliving

FIFREEZE, FITHAW = 0xC0045877, 0xC0045878
MOST_FROZEN_SECONDS = 10
# The first line says that the freeze has taken effect. If we die instead, the input ends only after that.
_GUARD = 'read frozen; timeout --foreground "$1" cat; exec fsfreeze --unfreeze "/proc/self/fd/$2"'


@contextlib.contextmanager
def frozen(blocks: BlockDevices, folder: str) -> Iterator[None]:
    """Does nothing for a device that is not mounted. A filesystem that somebody else has frozen stays frozen."""
    with contextlib.ExitStack() as held:
        if (directory := _open_mount(held, blocks, folder)) is not None:
            arguments = (str(MOST_FROZEN_SECONDS), str(directory))
            guard = held.enter_context(start_outliving("sh", "-c", _GUARD, "sh", *arguments, pass_fds=[directory]))
            held.callback(os.killpg, guard.pid, signal.SIGKILL)
            if _changes(directory, FIFREEZE, unless=errno.EBUSY):
                held.callback(_changes, directory, FITHAW, unless=errno.EINVAL)
                assert guard.stdin
                guard.stdin.write(b"\n")
            else:
                os.killpg(guard.pid, signal.SIGKILL)
        yield


def _open_mount(held: contextlib.ExitStack, blocks: BlockDevices, folder: str) -> int | None:
    """It may have been unmounted meanwhile, and the directory beneath is on the node's own filesystem."""
    if not (point := mount_of_device(blocks, folder)):
        return None
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        directory = held.enter_context(open_directory(point))
        number = os.fstat(directory).st_dev
        if f"{os.major(number)}:{os.minor(number)}" == blocks.read(folder, "dev"):
            return directory
    return None


def _changes(directory: int, request: int, unless: int) -> bool:
    try:
        fcntl.ioctl(directory, request, 0)
    except OSError as error:
        if error.errno != unless:
            raise
        return False
    return True
