"""Records which device is which volume. A volume fills its device, so the records are in the state directory."""

import contextlib
import hashlib
import logging
import os
import posixpath
import threading

from hostfit.api.disks import LINKS
from hostfit.api.names import STATE_DIR
from hostfit.disks.observation import VolumeRecord
from hostfit.errors import HostfitError
from hostfit.host.block.sysfs import BlockDevices
from hostfit.host.fs.globs import names_in
from hostfit.host.fs.remove import open_directory
from hostfit.host.fs.root import HostRoot
from hostfit.host.fs.write import write_atomically

log = logging.getLogger(__name__)


class DeviceRecords:
    """Also maintains a symlink for each volume that has no udev path.

    The links are in /dev, so a reboot removes them.
    """

    def __init__(self, blocks: BlockDevices, state_dir: str) -> None:
        self._blocks = blocks
        self._state_dir = state_dir
        self._lock = threading.RLock()
        self._known: dict[str, VolumeRecord] = {}
        self._present: set[str] = set()

    @property
    def _directory(self) -> str:
        """If the state directory was removed on the node, the pod's mount is dead, so go through the node's root."""
        with contextlib.suppress(OSError):
            if not os.stat(self._state_dir).st_nlink:
                parent, name = posixpath.split(STATE_DIR)
                return os.path.join(self._blocks.root.local(parent), name, "disks")
        return os.path.join(self._state_dir, "disks")

    def _restore(self) -> None:
        """Rewrites lost records. A volume without one would not be wiped, and the next claim would get its data."""
        if self._known and not os.path.isdir(self._directory):
            with self._lock:
                for identity, record in list(self._known.items()):
                    log.warning("the record of %s was removed with its directory, and is written again", record.name)
                    self.put(identity, record)

    def _file(self, identity: str) -> str:
        return os.path.join(self._directory, hashlib.sha256(identity.encode()).hexdigest()[:32] + ".json")

    def get(self, identity: str) -> VolumeRecord | None:
        self._restore()
        with self._lock:
            return _read(self._file(identity))

    def all(self) -> list[VolumeRecord]:
        """Leaves out damaged records. The scan of the disk concerned reports them."""
        self._restore()
        found = []
        for name in names_in(HostRoot("/"), os.path.abspath(self._directory), "*.json"):
            with contextlib.suppress(HostfitError):
                found.append(_read(os.path.join(self._directory, name)))
        return [record for record in found if record]

    def put(self, identity: str, record: VolumeRecord) -> None:
        with self._lock:
            os.makedirs(self._directory, 0o700, exist_ok=True)
            _sync(os.path.dirname(self._directory))
            write_atomically(self._file(identity), record.encode())
            self._known[identity] = record
            self._link(record)

    def drop(self, identity: str, record: VolumeRecord) -> None:
        with self._lock:
            self._known.pop(identity, None)
            for path in (self._link_of(record), self._file(identity) + ".new", self._file(identity)):
                with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                    os.unlink(path)
            with contextlib.suppress(FileNotFoundError):
                _sync(self._directory)
            with contextlib.suppress(OSError):  # The directory still has other records.
                os.rmdir(self._directory)
                self._known.clear()

    def keep_links(self, root: HostRoot) -> bool:
        """Points each link at its device, and removes the link while the device is absent."""
        root.looking_in("/dev", "*")
        root.looking_in(*posixpath.split(STATE_DIR))
        with self._lock:
            records = self.all()
            # Forget a record that was removed by hand, but only if its directory still exists at the next scan.
            present = {record.disk: record for record in records if record.disk}
            self._known = {disk: one for disk, one in self._known.items() if disk in self._present} | present
            self._present = set(present)
            for record in records:
                self._link(record)
        return bool(names_in(root, LINKS))

    def _link_of(self, record: VolumeRecord) -> str:
        return self._blocks.root.inside(f"{LINKS}/{record.name}")

    def _link(self, record: VolumeRecord) -> None:
        if not (record.disk and record.path and posixpath.dirname(record.path) == LINKS):
            return
        blocks, link = self._blocks, self._link_of(record)
        sysfs_dirs = [] if record.deleting else blocks.with_identity(record.disk)
        if blocks.at(record.path) in sysfs_dirs:
            return
        with contextlib.suppress(FileNotFoundError):
            os.unlink(link)
        nodes = [node for sysfs_dir in sysfs_dirs if (node := blocks.node_of(sysfs_dir))]
        if nodes and not blocks.is_ambiguous(record.disk):
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(nodes[0], link)


def _read(file: str) -> VolumeRecord | None:
    with contextlib.suppress(FileNotFoundError), open(file, "rb") as content:
        return VolumeRecord.decode(content.read(8192), file)
    return None


def _sync(path: str) -> None:
    with open_directory(os.path.realpath(path)) as sysfs_dir:
        os.fsync(sysfs_dir)
