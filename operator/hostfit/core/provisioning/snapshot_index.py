"""The cluster's VolumeSnapshots, and the VolumeSnapshotContents of hostfit's driver."""

from hostfit.api.names import CSI_DRIVER
from hostfit.api.snapshots import Snapshot, SnapshotContent
from hostfit.core.storage.index import Index


class SnapshotIndex:
    """Give it every change, in any order."""

    def __init__(self) -> None:
        self.snapshots: dict[str, Snapshot] = {}
        self.contents: dict[str, SnapshotContent] = {}
        self.foreign: set[str] = set()
        """The names of other drivers' contents."""
        self._on_node, self._naming = Index(), Index()

    def set_snapshot(self, old: Snapshot | None, new: Snapshot | None) -> None:
        if old:
            del self.snapshots[old.metadata.key]
        if new:
            self.snapshots[new.metadata.key] = new

    def set_content(self, old: SnapshotContent | None, new: SnapshotContent | None) -> None:
        if old:
            self.foreign.discard(old.metadata.name)
            if self.contents.pop(old.metadata.name, None):
                self._on_node.move(old.metadata.name, [node_of(old)], ())
                self._naming.move(old.metadata.name, [str(old.handle)], ())
        if new and new.spec.driver != CSI_DRIVER:
            self.foreign.add(new.metadata.name)
        elif new:
            self.contents[new.metadata.name] = new
            self._on_node.move(new.metadata.name, (), [node_of(new)])
            self._naming.move(new.metadata.name, (), [str(new.handle)])

    def on_node(self, node: str) -> list[SnapshotContent]:
        return [self.contents[name] for name in self._on_node.under(node)]

    def naming(self, handle: str) -> list[SnapshotContent]:
        return [self.contents[name] for name in self._naming.under(handle)]


UNPLACED = "/"
"""Stands for the node of the contents that have none yet. No node can have this name."""


def node_of(content: SnapshotContent) -> str:
    return handle.node if (handle := content.handle) else UNPLACED
