"""The cluster's claims, classes and PersistentVolumes, indexed by how they refer to each other."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set

from msgspec.structs import replace

from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.api.disks import VOLUME_NAME
from hostfit.api.names import CSI_DRIVER, PROVISIONERS
from hostfit.core.provisioning.clones import as_clone, existed_in_time, was_asked_in_time
from hostfit.core.provisioning.persistent_volume import HOSTNAME_LABEL
from hostfit.core.provisioning.restores import as_restore
from hostfit.core.provisioning.snapshot_index import SnapshotIndex
from hostfit.core.scheduling.cache import SchedulerCache
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.score_cache import Answer, ScoreCache
from hostfit.core.storage.disks import VolumeUsage
from hostfit.core.storage.index import Index
from hostfit.core.storage.requests import DiskRequest, bytes_of, disk_request_of, snapshot_key, source_key


class ClaimIndex:
    """Give it every change, in any order."""

    def __init__(self, accounts: SchedulerCache) -> None:
        self.accounts = accounts
        self.classes: dict[str, StorageClass] = {}
        """Only the classes whose provisioner is hostfit."""
        self.claims: dict[str, Claim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.waiting_pods: dict[str, PodFacts] = {}
        """The pods that have a claim and no node, by UID."""
        self._selected, self._on_node, self._available, self._users = Index(), Index(), Index(), Index()
        self.pinned_pods: dict[str, PodFacts] = {}
        """The pods that have a claim and a node and have not ended, by UID."""
        self._labels: dict[str, Mapping[str, str]] = {}
        self._pinned_users, self._at_place, self._hosts = Index(), Index(), Index()
        self._clones, self._released = Index(), Index()
        self.snapshots = SnapshotIndex()
        self.has_csi = True
        """False if the install is known to lack the CSI component."""

    def set_labels(self, node: str, labels: Mapping[str, str] | None) -> None:
        """Pass None for a node that is gone."""
        self._hosts.move(node, [self._labels.pop(node, {}).get(HOSTNAME_LABEL, "")], ())
        if labels is not None:
            self._labels[node] = {HOSTNAME_LABEL: node, **labels}
            self._hosts.move(node, (), [self._labels[node][HOSTNAME_LABEL]])

    def set_class(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if old:
            self.classes.pop(old.metadata.name, None)
        if new and new.provisioner in PROVISIONERS:
            self.classes[new.metadata.name] = new

    def set_claim(self, old: Claim | None, new: Claim | None) -> None:
        if old:
            del self.claims[old.metadata.key]
            self._selected.move(old.metadata.key, [old.selected_node], ())
            self._clones.move(old.metadata.key, [source_key(old) or ""], ())
        if new:
            self.claims[new.metadata.key] = new
            self._selected.move(new.metadata.key, (), [new.selected_node])
            self._clones.move(new.metadata.key, (), [source_key(new) or ""])

    def set_volume(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        if old:
            name = old.metadata.name
            del self.volumes[name]
            self._on_node.move(name, [old.node], ())
            self._at_place.move(name, [_place(old.path), old.csi_handle], ())
            self._available.move(name, [old.spec.storage_class_name], ())
            self._released.move(name, [old.spec.claim_ref.key] if old.spec.claim_ref else (), ())
            if old.node:
                self.accounts.set_charge(old.node, name, None)
        if new:
            name = new.metadata.name
            self.volumes[name] = new
            self._on_node.move(name, (), [new.node])
            self._at_place.move(name, (), [_place(new.path), new.csi_handle])
            if new.status.phase == "Available":
                self._available.move(name, (), [new.spec.storage_class_name])
            if new.node and new.status.phase == "Released" and new.spec.claim_ref:
                self._released.move(name, (), [new.spec.claim_ref.key])
            if new.node:
                charge = VolumeUsage(new.metadata.annotations.disk, bytes_of(new.spec.capacity.storage))
                self.accounts.set_charge(new.node, name, charge)

    def set_pod(self, old: PodFacts | None, new: PodFacts | None) -> None:
        if old and self.waiting_pods.pop(old.uid, None):
            self._users.move(old.uid, old.claims, ())
        if new and new.claims and not (new.node or new.deleting or new.finished):
            self.waiting_pods[new.uid] = new
            self._users.move(new.uid, (), new.claims)
        if old and self.pinned_pods.pop(old.uid, None):
            self._pinned_users.move(old.uid, old.pinned_claims, ())
        if new and new.pinned_claims and not new.deleting:
            self.pinned_pods[new.uid] = new
            self._pinned_users.move(new.uid, (), new.pinned_claims)

    @property
    def nodes(self) -> set[str]:
        """The nodes that a claim has selected or that have a volume of ours."""
        return self._selected.keys() | self._on_node.keys()

    def selected_on(self, node: str) -> list[Claim]:
        return [claim for key in self._selected.under(node) if self.lacks_volume(claim := self.claims[key])]

    def volumes_on(self, node: str) -> list[PersistentVolume]:
        return [self.volumes[name] for name in self._on_node.under(node)]

    def has_volumes_on(self, node: str) -> bool:
        return node in self._on_node

    def volumes_at(self, path: str, node: str) -> list[PersistentVolume]:
        """The PersistentVolumes that name this path of the node, or another path within the same volume."""
        # A CSI volume may give only its handle, which is the last name in a block device's path.
        by_handle = (name for name in self._at_place.under(posixpath.basename(path)) if not self.volumes[name].path)
        named = (self.volumes[name] for name in (*self._at_place.under(_place(path)), *by_handle))
        return [volume for volume in named if self.reaches(volume, node)]

    def pinned_users_of(self, claim: Claim) -> list[PodFacts]:
        return [self.pinned_pods[uid] for uid in self._pinned_users.under(claim.metadata.key)]

    def unselected(self, pod: PodFacts) -> list[Claim]:
        """The claims of a pod with a node that are ours to serve, and have selected none."""
        claims = (self.claims[key] for key in pod.pinned_claims if key in self.claims)
        return [claim for claim in claims if self.lacks_volume(claim) and not claim.selected_node]

    def user_of(self, claim: Claim) -> PodFacts | None:
        """The pod of highest priority that waits for the claim."""
        pods = [self.waiting_pods[uid] for uid in self._users.under(claim.metadata.key)]
        return max(pods, key=lambda pod: pod.priority, default=None)

    def lacks_volume(self, claim: Claim) -> bool:
        """Whether the claim is pending, has one of our classes, and has no PersistentVolume yet."""
        return claim.is_pending and claim.class_name in self.classes and claim.volume not in self.volumes

    def unserved(self, pod: PodFacts, node: str) -> list[Claim]:
        """Its claims for which nothing is reserved, and that no existing PersistentVolume would serve on that node."""
        return list(self.unserved_among(self._claims_of(pod), node))

    def unserved_among(self, claims: Iterable[Claim], node: str | None = None) -> Iterator[Claim]:
        """Like `unserved`. If `node` is None, an existing PersistentVolume on any node counts."""
        return self._unserved(claims, lambda claim: self._matches(claim, node))

    def _unserved(self, claims: Iterable[Claim], matches: Callable[[Claim], Iterable[str]]) -> Iterator[Claim]:
        spoken_for: set[str] = set()
        for claim in filter(self.lacks_volume, claims):
            if claim.selected_node:
                if claim.volume not in self.accounts.disks(claim.selected_node).creations:
                    yield claim
            elif existing := next((name for name in matches(claim) if name not in spoken_for), None):
                spoken_for.add(existing)
            else:
                yield claim

    def need(self, claim: Claim) -> DiskRequest:
        storage_class = self.classes[claim.class_name]
        need = disk_request_of(claim, storage_class)
        if need.is_csi and not self.has_csi:
            return replace(
                need, problem=f"the provisioner {CSI_DRIVER} is off: add the component csi to hostfit's install"
            )
        if not need.problem and (snapshot := snapshot_key(claim)):
            return as_restore(need, claim, snapshot, self.snapshots, self.accounts.disks)
        if need.problem or not (key := source_key(claim)):
            return need
        return as_clone(need, claim, storage_class, *self._source_of(claim, key))

    def _source_of(self, clone: Claim, key: str) -> tuple[Claim | None, PersistentVolume | None]:
        """The source as it was when the clone was asked for. A StatefulSet may since have made that claim again."""
        source = self.claims.get(key)
        if not (source and existed_in_time(source, clone)):
            released = (self.volumes[name] for name in self._released.under(key))
            if in_time := [volume for volume in released if was_asked_in_time(clone, volume)]:
                return None, min(in_time, key=lambda volume: volume.status.last_phase_transition_time or "")
        volume = self.volumes.get(source.spec.volume_name) if source else None
        return source, volume if source and volume and volume.is_bound_to(source) else None

    def clone_waiting_for(self, volume: PersistentVolume) -> Claim | None:
        """A claim that is to be a clone of this volume, and has no PersistentVolume yet.

        Its class need not exist, since one is deleted and made again to change it.
        """
        key = volume.spec.claim_ref.key if volume.spec.claim_ref else ""
        for clone in (self.claims[name] for name in self._clones.under(key)):
            if not clone.is_pending or clone.volume in self.volumes:
                continue
            order = self.accounts.disks(volume.node).creations.get(clone.volume)
            is_ordered = order and order.source and order.source.volume == volume.metadata.name
            if is_ordered or self._source_of(clone, key)[1] is volume:
                return clone
        return None

    def needs(self, pod: PodFacts, node: str = "") -> tuple[DiskRequest, ...]:
        """The new volumes that the pod needs on the node. The default is a node with no matching PersistentVolume."""
        return tuple(map(self.need, self.unserved(pod, node))) if pod.claims else ()

    def answers(self, answers: ScoreCache, pod: PodFacts, nodes: Iterable[str]) -> dict[str, Answer]:
        """The released spelling of `ScoreCache.for_pod`, which new code calls directly."""
        return answers.for_pod(pod, nodes, self)

    def needs_by_node(self, pod: PodFacts, nodes: Set[str]) -> dict[str, tuple[DiskRequest, ...]]:
        """What the pod still needs on each node where an existing PersistentVolume matches one of its claims."""
        claims = list(filter(self.lacks_volume, self._claims_of(pod)))
        free: dict[str, dict[str, list[str]]] = {}
        for claim in claims:
            for name in self._matches(claim, None):
                for node in self._reached(self.volumes[name], nodes):
                    free.setdefault(node, {}).setdefault(claim.volume, []).append(name)
        return {node: self._needs_beside(claims, names) for node, names in free.items()}

    def _needs_beside(self, claims: list[Claim], free: Mapping[str, list[str]]) -> tuple[DiskRequest, ...]:
        return tuple(map(self.need, self._unserved(claims, lambda claim: free.get(claim.volume, ()))))

    def reaches(self, volume: PersistentVolume, node: str) -> bool:
        """Whether a pod on that node could use it. The empty name stands for any node."""
        required = volume.spec.node_affinity.required
        if required is None or (volume.node == node and node and node not in self._labels):
            return volume.node in ("", node)
        return bool(node) and required.matches(node, self._labels.get(node) or {HOSTNAME_LABEL: node})

    def _reached(self, volume: PersistentVolume, nodes: Set[str]) -> list[str]:
        """The nodes that can use the volume. Most volumes name their host, so few nodes need to be tried."""
        required = volume.spec.node_affinity.required
        hosts = required.only_values_of(HOSTNAME_LABEL) if required else None
        if hosts is not None:
            nodes = nodes & {volume.node, *hosts, *(node for host in hosts for node in self._hosts.under(host))}
        return [node for node in nodes if self.reaches(volume, node)]

    def _claims_of(self, pod: PodFacts) -> list[Claim]:
        return [self.claims[key] for key in pod.claims if key in self.claims]

    def _matches(self, claim: Claim, node: str | None) -> Iterator[str]:
        size = bytes_of(claim.spec.resources.requests.storage)
        for name in self._available.under(claim.class_name):
            volume = self.volumes[name]
            spec = volume.spec
            is_open = spec.claim_ref is None or spec.claim_ref.key == claim.metadata.key
            has_access_modes = set(claim.spec.access_modes) <= set(spec.access_modes)
            has_modes = has_access_modes and spec.volume_mode == claim.spec.volume_mode
            is_usable = not volume.metadata.deletion_timestamp and (node is None or self.reaches(volume, node))
            if is_usable and is_open and has_modes and bytes_of(spec.capacity.storage) >= size:
                yield name


def _place(path: str) -> str:
    """The path, up to the name of any volume of ours that it lies in."""
    path = path and "/" + posixpath.normpath(path).lstrip("/")
    within = re.search(f"/{VOLUME_NAME}(?=/)", path)
    return path[: within.end()] if within else path
