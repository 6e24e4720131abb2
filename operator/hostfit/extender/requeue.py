"""Makes kube-scheduler retry a waiting pod when a report frees capacity, since it does not watch TopologyStatus."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from hostfit.api import kinds
from hostfit.api.names import RETRY_ANNOTATION
from hostfit.concurrency.tasks import contained
from hostfit.core.intern import shared_set
from hostfit.core.scheduling.fit import ObstacleKind
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.score_cache import Answer, ScoreCache
from hostfit.extender.informers import ExtenderInformers
from hostfit.kube.errors import ApiError
from hostfit.kube.queue import WorkQueue

log = logging.getLogger(__name__)

# Every pod in a long queue may fit one free zone, and only the first few get it. So pods are woken in batches.
MOST_AT_ONCE = 10
BATCH_INTERVAL_SECONDS = 0.2


@dataclass
class _Wait:
    pod: PodFacts
    nodes: frozenset[str] = frozenset()
    """The pod is woken when it fits one of these."""
    unsettled: set[str] = field(default_factory=set)
    """It is also woken when the last of these has reported, so that its status says why it really waits."""
    dropped: dict[str, ObstacleKind] = field(default_factory=dict)
    """It is also woken when what kept it from preempting on one of these has changed."""
    prospects: dict[str, Callable[[Answer], bool]] = field(default_factory=dict)
    """It is also woken when none of these is about to have capacity any more."""
    may_use: Callable[[str], bool] | None = None
    """If it was offered only a sample, it is also woken when it fits any node for which this is true."""


class Requeuer:
    """The queue's empty key looks for pods to wake. Any other key is a pod's UID, which has its own backoff."""

    def __init__(self, watches: ExtenderInformers, answers: ScoreCache) -> None:
        self._informers = watches
        self._score_cache = answers
        self._waiting: dict[str, _Wait] = {}
        self._to_wake: dict[str, PodFacts] = {}
        self._changed: set[str] = set()
        self.queue = WorkQueue("waking", self._reconcile, MOST_AT_ONCE, pause=BATCH_INTERVAL_SECONDS)
        watches.accounts.listeners.append(self._node_changed)
        watches.pods.listeners.append(self._pod_changed)

    def refused(self, pod: PodFacts, nodes: Collection[str]) -> None:
        """These nodes passed the scheduler's own filters, and none passed ours. They may come with their answers."""
        answers = (
            nodes if isinstance(nodes, Mapping) else self._score_cache.for_pod(pod, nodes, self._informers.register)
        )
        unsettled = {node for node, answer in answers.items() if _obstacle_kind(answer) is ObstacleKind.UNSETTLED}
        self._waiting[pod.uid] = _Wait(pod, shared_set(nodes), unsettled)

    def also_on(self, pod: PodFacts, may_use: Callable[[str], bool]) -> None:
        """The nodes that refused the pod were only a sample."""
        wait = self._waiting.setdefault(pod.uid, _Wait(pod))
        # Each pod has another sample, and thousands of them would fill the memory.
        wait.nodes, wait.may_use = frozenset(wait.unsettled), may_use

    def dropped(self, pod: PodFacts, answers: Mapping[str, Answer]) -> None:
        """The pod evicts nobody for now, because of these answers."""
        blocks = {node: block for node, answer in answers.items() if (block := _obstacle_kind(answer))}
        self._waiting.setdefault(pod.uid, _Wait(pod)).dropped = blocks

    def expects(self, pod: PodFacts, nodes: Collection[str], has_room: Callable[[str, Answer], bool]) -> None:
        """The pod evicts nobody, since these nodes are about to have capacity."""
        self._waiting.setdefault(pod.uid, _Wait(pod)).prospects = {node: partial(has_room, node) for node in nodes}

    def passed(self, pod: PodFacts) -> None:
        self._waiting.pop(pod.uid, None)

    def wake(self, pod: PodFacts) -> None:
        self._waiting.pop(pod.uid, None)
        self._to_wake[pod.uid] = pod
        self.queue.add(pod.uid)

    def wake_all(self, scheduler: str) -> None:
        """Call this after a restart or a new leader's election, when it is not known which nodes refused which pod."""
        pods = (pod for pod in self._informers.pods.items.values() if pod.unschedulable and pod.scheduler == scheduler)
        for pod in sorted(pods, key=lambda pod: -pod.priority):
            self.wake(pod)

    def _node_changed(self, node: str) -> None:
        if self._waiting:
            self._changed.add(node)
            self.queue.add()

    def _pod_changed(self, old: PodFacts | None, new: PodFacts | None) -> None:
        if old and (new is None or new.uid != old.uid or new.node):
            self._waiting.pop(old.uid, None)
            self._to_wake.pop(old.uid, None)

    async def _reconcile(self, uid: str) -> None:
        if not uid:
            self._wake_some()
        elif pod := self._to_wake.pop(uid, None):
            await self._touch(pod)

    def _wake_some(self) -> None:
        woken = 0
        for wait in sorted(self._waiting.values(), key=lambda wait: -wait.pod.priority):
            with contained(f"judging the waiting pod {wait.pod.key}"):
                if self._should_wake(wait):
                    self.wake(wait.pod)
                    woken += 1
            if woken == MOST_AT_ONCE:
                self.queue.add()
                return
        self._changed.clear()

    def _should_wake(self, wait: _Wait) -> bool:
        changed = (wait.nodes & self._changed) | ((wait.dropped.keys() | wait.prospects) & self._changed)
        if wait.may_use:
            others = self._score_cache.for_pod(wait.pod, self._changed - changed, self._informers.register)
            if any(isinstance(answer, int) and wait.may_use(node) for node, answer in others.items()):
                return True
        was_unsettled, had_prospects = bool(wait.unsettled), bool(wait.prospects)
        for node, answer in self._score_cache.for_pod(wait.pod, changed, self._informers.register).items():
            block = _obstacle_kind(answer)
            if block is None or block is not wait.dropped.get(node, block):
                return True
            if block is not ObstacleKind.UNSETTLED:
                wait.unsettled.discard(node)
            if node in wait.prospects and not wait.prospects[node](answer):
                del wait.prospects[node]
        return (was_unsettled and not wait.unsettled) or (had_prospects and not wait.prospects)

    async def _touch(self, pod: PodFacts) -> None:
        # Any change of a pod puts it back in the queue, and the scheduler's role may patch a pod's status.
        patch = {"metadata": {"uid": pod.uid, "annotations": retry_annotation()}}
        try:
            await self._informers.client.patch(kinds.POD, pod.name, patch, pod.namespace, "status")
        except ApiError as error:
            if error.status == 429 or not 400 <= error.status < 500:
                self._to_wake[pod.uid] = pod
                raise
            log.log(logging.WARNING if error.status == 403 else logging.DEBUG, "cannot wake %s: %s", pod.key, error)


def retry_annotation() -> dict[str, str]:
    return {RETRY_ANNOTATION: datetime.now(UTC).isoformat()}


def _obstacle_kind(answer: Answer) -> ObstacleKind | None:
    return None if isinstance(answer, int) else answer.block
