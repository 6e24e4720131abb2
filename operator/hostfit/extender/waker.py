"""Has a waiting pod tried again when a report makes room. kube-scheduler itself does not watch TopologyStatus."""

import asyncio
import logging
from collections.abc import Collection
from datetime import UTC, datetime

from hostfit.api import kinds
from hostfit.api.names import RETRY_ANNOTATION
from hostfit.core.answers import Answers
from hostfit.core.pods import PodFacts
from hostfit.core.sharing import shared_set
from hostfit.extender.watches import Watches
from hostfit.kube.errors import ApiError
from hostfit.kube.queue import WorkQueue

log = logging.getLogger(__name__)

# One free zone fits every pod in a long queue, and the first few take it.
MOST_AT_ONCE = 10
PAUSE_SECONDS = 0.2


class Waker:
    def __init__(self, watches: Watches, answers: Answers) -> None:
        self._watches = watches
        self._answers = answers
        self._waiting: dict[str, tuple[PodFacts, frozenset[str]]] = {}
        self._owed: dict[str, PodFacts] = {}
        self._changed: set[str] = set()
        self.queue = WorkQueue("waking", self._wake_some, pause=PAUSE_SECONDS)
        watches.accounts.listeners.append(self._node_changed)
        watches.pods.listeners.append(self._pod_changed)

    def refused(self, pod: PodFacts, nodes: Collection[str]) -> None:
        """These nodes passed the scheduler's own filters, and none passed ours."""
        self._waiting[pod.uid] = (pod, shared_set(nodes))

    def passed(self, pod: PodFacts) -> None:
        self._waiting.pop(pod.uid, None)

    def wake_all(self, scheduler: str) -> None:
        """After a restart or a takeover, which nodes refused which pod is not known."""
        pods = self._watches.pods.items.values()
        self._owed |= {pod.uid: pod for pod in pods if pod.unschedulable and pod.scheduler == scheduler}
        self.queue.add()

    def _node_changed(self, node: str) -> None:
        if self._waiting:
            self._changed.add(node)
            self.queue.add()

    def _pod_changed(self, old: PodFacts | None, new: PodFacts | None) -> None:
        if old and (new is None or new.uid != old.uid or new.node):
            self._waiting.pop(old.uid, None)
            self._owed.pop(old.uid, None)

    def _fitting(self) -> list[PodFacts]:
        found = []
        for pod, nodes in sorted(self._waiting.values(), key=lambda item: -item[0].priority):
            answers = self._watches.register.answers(self._answers, pod, nodes & self._changed)
            if any(isinstance(answer, int) for answer in answers.values()):
                found.append(pod)
                if len(found) == MOST_AT_ONCE:
                    return found
        self._changed.clear()
        return found

    async def _wake_some(self, _: str) -> None:
        for pod in self._fitting():
            del self._waiting[pod.uid]
            self._owed[pod.uid] = pod
        try:
            await asyncio.gather(*map(self._wake, list(self._owed.values())[: MOST_AT_ONCE * 5]))
        finally:
            if self._owed or self._changed:
                self.queue.add_after("", PAUSE_SECONDS)

    async def _wake(self, pod: PodFacts) -> None:
        # Any change of a pod puts it back in the queue, and the scheduler's role may patch a pod's status.
        patch = {"metadata": {"uid": pod.uid, "annotations": {RETRY_ANNOTATION: datetime.now(UTC).isoformat()}}}
        self._owed.pop(pod.uid, None)
        try:
            await self._watches.client.patch(kinds.POD, pod.name, patch, pod.namespace, "status")
        except ApiError as error:
            if error.status == 429 or not 400 <= error.status < 500:
                self._owed[pod.uid] = pod
                raise
            log.log(logging.WARNING if error.status == 403 else logging.DEBUG, "cannot wake %s: %s", pod.key, error)
