"""How the claims of a pod, or of a workload's replicas, limit the nodes that they can run on."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.core.provisioning.claim_index import ClaimIndex
from hostfit.core.provisioning.persistent_volume import why_unserved
from hostfit.core.provisioning.snapshot_index import SnapshotIndex
from hostfit.core.storage.requests import DiskRequest, snapshot_key, source_key


class ClaimListing(NamedTuple):
    """The storage objects from the cluster and from the user's files."""

    classes: Collection[StorageClass] = ()
    default_class: str = ""
    claims: Collection[Claim] = ()
    volumes: Collection[PersistentVolume] = ()
    is_whole: bool = True
    """False if the user may not list some kinds, so that an object which is missing here may still exist."""
    snapshots: SnapshotIndex | None = None
    """None if they were not read."""


class ClaimMention(NamedTuple):
    """A pod's reference to a claim."""

    key: str
    template: Claim | None = None
    """The template that Kubernetes creates the claim from. Without one, all replicas share the claim."""


class UnplacedClaim(NamedTuple):
    claim: str
    need: DiskRequest
    is_shared: bool


class PlacedClaim(NamedTuple):
    claim: str
    node: str
    disk: str = ""
    """The disk's ID. It is empty while only the node has been selected."""


class ClaimPlan(NamedTuple):
    wanted: tuple[UnplacedClaim, ...] = ()
    ties: tuple[PlacedClaim, ...] = ()
    problems: tuple[str, ...] = ()
    """Why the pod cannot run on any node."""
    has_unjudged: bool = False
    is_single: bool = False
    """True if a shared claim is ReadWriteOncePod, so that only one replica can run."""
    held: tuple[str, ...] = ()
    """Messages about ReadWriteOncePod claims that another pod already uses."""

    def objections(self, node: str) -> tuple[str, ...]:
        elsewhere = (tie for tie in self.ties if tie.node != node)
        return (*self.problems, *self.held, *(f"the claim {tie.claim} ties the pod to {tie.node}" for tie in elsewhere))


class ReplicaPlans(NamedTuple):
    """The claim plans of the replicas that have no node yet."""

    first: ClaimPlan = ClaimPlan()
    usual: ClaimPlan = ClaimPlan()
    own: tuple[ClaimPlan, ...] = ()
    """The plans that differ from the usual one, as for a StatefulSet's replicas whose volumes already exist."""


class ClaimPlanner:
    def __init__(self, register: ClaimIndex, listing: ClaimListing, users: Mapping[str, str] | None = None) -> None:
        """`users` names, for each claim that is in use, a pod that has it."""
        self._register, self._listing, self._users = register, listing, users or {}
        register.snapshots = listing.snapshots or register.snapshots
        for storage_class in listing.classes:
            register.set_class(storage_class, storage_class)
        for volume in listing.volumes:
            register.set_volume(None, volume)
        for claim in listing.claims:
            register.set_claim(register.claims.get(claim.metadata.key), claim)
        disks = {node: register.accounts.disks(node) for node in register.accounts.nodes}
        self._pools = {pool for one in disks.values() for pool in one.pools.items()}
        # The nodes' reports list the volumes too, which helps a user who may not list PersistentVolumes.
        self._places: Mapping[str, tuple[str, str]] = {
            **{name: (node, item.disk) for node, one in disks.items() for name, item in one.volumes.items()},
            **{name: (one.node, one.metadata.annotations.disk) for name, one in register.volumes.items() if one.node},
        }

    def plan(self, uses: Iterable[ClaimMention]) -> ClaimPlan:
        register = self._register
        wanted, ties, problems, held = [], [], [], []
        unjudged = single = False
        for use in uses:
            name, claim = use.key.partition("/")[2], register.claims.get(use.key, use.template)
            if claim is None:
                if self._listing.is_whole:
                    problems.append(f"the claim {name} does not exist")
                else:
                    unjudged = True
                continue
            if claim.spec.storage_class_name is None and self._listing.default_class:
                claim = replace(claim, spec=replace(claim.spec, storage_class_name=self._listing.default_class))
            if use.template is None and "ReadWriteOncePod" in claim.spec.access_modes:
                single = True
                if user := self._users.get(use.key):
                    held.append(f"the claim {name} is ReadWriteOncePod, and {user} has it")
            if claim.metadata.deletion_timestamp:
                problems.append(f"the claim {name} is being deleted")
            elif place := self._place_of(claim):
                ties.append(PlacedClaim(name, *place))
            elif not any(register.unserved_among([claim])):
                if cause := self._why_classless(claim):
                    problems.append(f"the claim {name} {cause}")
                else:
                    unjudged = True
            elif (source_key(claim) and not self._listing.is_whole) or (
                snapshot_key(claim) and not self._listing.snapshots
            ):
                unjudged = True
            else:
                need = register.need(claim)
                if notice := why_unserved(need, {type for pool, type in self._pools if pool == need.pool}):
                    problems.append(f"the claim {name} cannot be served: {notice.message}")
                unjudged |= bool(register.classes[claim.class_name].allowed_topologies)
                wanted.append(UnplacedClaim(name, need, use.template is None))
                if claim.selected_node:
                    ties.append(PlacedClaim(name, claim.selected_node))
        return ClaimPlan(
            wanted=tuple(wanted),
            ties=tuple(ties),
            problems=tuple(problems),
            has_unjudged=unjudged,
            is_single=single,
            held=tuple(held),
        )

    def _place_of(self, claim: Claim) -> tuple[str, str] | None:
        if claim.spec.volume_name or claim.volume in self._register.volumes:
            return self._places.get(claim.spec.volume_name or claim.volume)
        order = self._register.accounts.disks(claim.selected_node).creations.get(claim.volume)
        return (claim.selected_node, order.disk) if order else None

    def _why_classless(self, claim: Claim) -> str | None:
        listing, name = self._listing, claim.class_name
        # A statically provisioned PersistentVolume needs no StorageClass object.
        known = {one.metadata.name for one in listing.classes} | {v.spec.storage_class_name for v in listing.volumes}
        if claim.spec.volume_name or name in known or not listing.is_whole:
            return None
        return f"names the StorageClass {name}, which does not exist" if name else "has no StorageClass"
