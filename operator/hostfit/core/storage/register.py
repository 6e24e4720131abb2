"""The cluster's claims, classes and PersistentVolumes, and how they hang together."""

from collections.abc import Iterable, Iterator

from hostfit.api.claims import Claim, PersistentVolume, StorageClass
from hostfit.api.names import PROVISIONER
from hostfit.core.accounts import Accounts
from hostfit.core.answers import Answer, Answers
from hostfit.core.pods import PodFacts
from hostfit.core.storage.needs import Need, bytes_of, need_of
from hostfit.core.storage.space import Charge


class Index(dict[str, set[str]]):
    """Sets of names by key. It keeps neither an empty key nor an empty set."""

    def move(self, name: str, old: Iterable[str], new: Iterable[str]) -> None:
        for key in old:
            self.get(key, set()).discard(name)
            if not self.get(key, True):
                del self[key]
        for key in filter(None, new):
            self.setdefault(key, set()).add(name)

    def under(self, key: str) -> list[str]:
        return sorted(self.get(key, ()))


class Register:
    """Feed it every change, in any order."""

    def __init__(self, accounts: Accounts) -> None:
        self.accounts = accounts
        self.classes: dict[str, StorageClass] = {}
        """Ours alone."""
        self.claims: dict[str, Claim] = {}
        self.volumes: dict[str, PersistentVolume] = {}
        self.waiting_pods: dict[str, PodFacts] = {}
        """By UID, those with a claim and no node."""
        self._selected, self._on_node, self._available, self._users = Index(), Index(), Index(), Index()

    def set_class(self, old: StorageClass | None, new: StorageClass | None) -> None:
        if old:
            self.classes.pop(old.metadata.name, None)
        if new and new.provisioner == PROVISIONER:
            self.classes[new.metadata.name] = new

    def set_claim(self, old: Claim | None, new: Claim | None) -> None:
        if old:
            del self.claims[old.metadata.key]
            self._selected.move(old.metadata.key, [old.selected_node], ())
        if new:
            self.claims[new.metadata.key] = new
            self._selected.move(new.metadata.key, (), [new.selected_node])

    def set_volume(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        if old:
            name = old.metadata.name
            del self.volumes[name]
            self._on_node.move(name, [old.node], ())
            self._available.move(name, [old.spec.storage_class_name], ())
            if old.node:
                self.accounts.set_charge(old.node, name, None)
        if new:
            name = new.metadata.name
            self.volumes[name] = new
            self._on_node.move(name, (), [new.node])
            self._available.move(name, (), [new.spec.storage_class_name] * (new.status.phase == "Available"))
            if new.node:
                charge = Charge(new.metadata.annotations.disk, bytes_of(new.spec.capacity.storage))
                self.accounts.set_charge(new.node, name, charge)

    def set_pod(self, old: PodFacts | None, new: PodFacts | None) -> None:
        if old and self.waiting_pods.pop(old.uid, None):
            self._users.move(old.uid, old.claims, ())
        if new and new.claims and not (new.node or new.deleting or new.finished):
            self.waiting_pods[new.uid] = new
            self._users.move(new.uid, (), new.claims)

    @property
    def nodes(self) -> set[str]:
        """Those that a claim has selected or that hold a volume of ours."""
        return self._selected.keys() | self._on_node.keys()

    def selected_on(self, node: str) -> list[Claim]:
        return [claim for key in self._selected.under(node) if self.lacks_volume(claim := self.claims[key])]

    def volumes_on(self, node: str) -> list[PersistentVolume]:
        return [self.volumes[name] for name in self._on_node.under(node)]

    def user_of(self, claim: Claim) -> PodFacts | None:
        """A pod that waits for it."""
        pods = [self.waiting_pods[uid] for uid in self._users.under(claim.metadata.key)]
        return max(pods, key=lambda pod: pod.priority, default=None)

    def lacks_volume(self, claim: Claim) -> bool:
        """Whether it is ours to serve."""
        return claim.is_pending and claim.class_name in self.classes and claim.volume not in self.volumes

    def unserved(self, pod: PodFacts, node: str) -> list[Claim]:
        """Its claims for which nothing is reserved, and that no existing PersistentVolume would serve on that node."""
        return list(self.unserved_among(self._claims_of(pod), node))

    def unserved_among(self, claims: Iterable[Claim], node: str | None = None) -> Iterator[Claim]:
        """Without a node, a volume on any will do."""
        spoken_for: set[str] = set()
        for claim in filter(self.lacks_volume, claims):
            if claim.selected_node:
                if claim.volume not in self.accounts.disks(claim.selected_node).creations:
                    yield claim
            elif existing := next((name for name in self._matches(claim, node) if name not in spoken_for), None):
                spoken_for.add(existing)
            else:
                yield claim

    def need(self, claim: Claim) -> Need:
        return need_of(claim, self.classes[claim.class_name])

    def needs(self, pod: PodFacts, node: str = "") -> tuple[Need, ...]:
        """By default, on a node that has no free volume of ours for it."""
        return tuple(map(self.need, self.unserved(pod, node))) if pod.claims else ()

    def answers(self, answers: Answers, pod: PodFacts, nodes: Iterable[str]) -> dict[str, Answer]:
        """Each node's, for what the pod needs there."""
        found = answers.of(pod, nodes, self.needs(pod))
        pending = filter(self.lacks_volume, self._claims_of(pod))
        for node in {
            self.volumes[name].node for claim in pending for name in self._matches(claim, None)
        } & found.keys():
            found |= answers.of(pod, [node], self.needs(pod, node))
        return found

    def _claims_of(self, pod: PodFacts) -> list[Claim]:
        return [self.claims[key] for key in pod.claims if key in self.claims]

    def _matches(self, claim: Claim, node: str | None) -> Iterator[str]:
        size = bytes_of(claim.spec.resources.requests.storage)
        for name in self._available.under(claim.class_name):
            volume = self.volumes[name]
            spec = volume.spec
            # Where a volume that others made can be used is for kube-scheduler to say.
            is_near = node is None or volume.node in ("", node)
            is_open = spec.claim_ref is None or spec.claim_ref.key == claim.metadata.key
            is_apt = spec.volume_mode == claim.spec.volume_mode and set(claim.spec.access_modes) <= set(
                spec.access_modes
            )
            if is_near and is_open and is_apt and bytes_of(spec.capacity.storage) >= size:
                yield name
