"""Gives each File volume a loop device, under the name that its PersistentVolume has.

The names are in /dev, so none outlives a reboot. A name appears only once its device shows the volume's own file, and
goes before the device does.
"""

import contextlib
import os
import stat
import threading
from collections.abc import Iterator
from weakref import WeakValueDictionary

from hostfit.api.disks import IMAGE, LINKS
from hostfit.disks.observation import is_volume_name
from hostfit.host.block import loop
from hostfit.host.block.loop import FileId, LoopDevices
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.block.wiping import check_unused, open_exclusively
from hostfit.host.fs.globs import names_in
from hostfit.host.fs.remove import opened
from hostfit.host.fs.root import HostRoot


class Attachments:
    """Hold a volume's lock for each call about it."""

    def __init__(self, root: HostRoot) -> None:
        self._root, self._blocks, self._loops = root, BlockDevices(root), LoopDevices(root)
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._locks_lock = threading.Lock()

    def lock(self, name: str) -> threading.Lock:
        with self._locks_lock:
            return self._locks.setdefault(name, threading.Lock())

    @contextlib.contextmanager
    def if_idle(self, name: str) -> Iterator[bool]:
        """Takes the lock unless an order has it, and says whether it did."""
        lock = self.lock(name)
        is_idle = lock.acquire(blocking=False)
        try:
            yield is_idle
        finally:
            if is_idle:
                lock.release()

    def attach(self, name: str, image: int, path: str) -> None:
        """Makes the name lead to the whole of the open file `image`, which is at `path` on the node."""
        status = os.fstat(image)
        with contextlib.suppress(OSError), opened(self._node(name), os.O_RDONLY | os.O_NOFOLLOW) as device:
            if loop.file_behind(device) == FileId.of(status):
                if os.lseek(device, 0, os.SEEK_END) < status.st_size:
                    loop.follow_file_size(device)
                return
        self._drop_name(name)
        # Two devices on one file would each have their own cache, so one that has lost its name is taken again.
        existing = next(self._showing(name, FileId.of(status)), None)
        folder = existing or self._loops.add()
        with self._draft(name, folder) as draft, opened(draft, os.O_RDWR) as device:
            if not existing:
                with _through_nodes_mount(image, path) as file:
                    loop.bind(device, file)
            self._loops.refuse_discards(folder)
            loop.skip_page_cache(device)
            loop.follow_file_size(device)
            os.rename(draft, self._node(name))

    def detach(self, name: str, file: FileId) -> None:
        """Raises while the volume is in use. The name stays if it belongs to another copy of the volume."""
        for folder in list(self._showing(name, file)):
            check_unused(self._blocks, folder, name)
            with self._draft(name, folder) as draft, open_exclusively(draft, os.O_RDONLY) as device:
                if self._blocks.at(f"{LINKS}/{name}") == folder:
                    os.unlink(self._node(name))
                loop.unbind(device)
            self._loops.remove(folder)

    def sweep(self, root: HostRoot) -> None:
        """Removes each name whose device somebody has detached, or whose file somebody has deleted."""
        for name in filter(is_volume_name, names_in(HostRoot(root.path), LINKS)):
            with self.if_idle(name) as is_idle, contextlib.suppress(FileNotFoundError):
                status = os.lstat(self._node(name))
                if is_idle and stat.S_ISBLK(status.st_mode):
                    number = f"{os.major(status.st_rdev)}:{os.minor(status.st_rdev)}"
                    if not self._loops.backing_file(f"/sys/dev/block/{number}").endswith(f"/{name}/{IMAGE}"):
                        self._drop_name(name)

    def _node(self, name: str) -> str:
        return self._root.inside(f"{LINKS}/{name}")

    def _drop_name(self, name: str) -> None:
        folder = self._blocks.at(f"{LINKS}/{name}")
        with contextlib.suppress(FileNotFoundError):
            is_ours = stat.S_ISBLK(os.lstat(self._node(name)).st_mode)
            os.unlink(self._node(name))
            if not (is_ours and folder):
                return
            if self._loops.backing_file(folder).endswith(f"/{name}/{IMAGE} (deleted)"):
                with self._draft(name, folder) as draft, opened(draft, os.O_RDONLY) as device:
                    loop.unbind(device)
            if not self._loops.backing_file(folder):
                self._loops.remove(folder)

    def _showing(self, name: str, file: FileId) -> Iterator[str]:
        for folder in self._loops.backed_by(f"/{name}/{IMAGE}"):
            with self._draft(name, folder) as draft, opened(draft, os.O_RDONLY) as device:
                is_same = loop.file_behind(device) == file
            if is_same and self._blocks.read(folder, "ro") != "1":
                yield folder

    @contextlib.contextmanager
    def _draft(self, name: str, folder: str) -> Iterator[str]:
        """Yields a device node that the kubelet does not know. Not every /dev gets nodes by itself."""
        draft = self._node(f".{name}")
        os.makedirs(os.path.dirname(draft), exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft)
        self._loops.make_node(folder, draft)
        try:
            yield draft
        finally:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(draft)


@contextlib.contextmanager
def _through_nodes_mount(image: int, path: str) -> Iterator[int]:
    """The device then keeps the node's own mount busy, and not a copy that would linger after this container."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(OSError):
            file = held.enter_context(opened(f"/proc/1/root{path}", os.O_RDWR | os.O_NOFOLLOW))
            image = file if os.path.sameopenfile(file, image) else image
        yield image
