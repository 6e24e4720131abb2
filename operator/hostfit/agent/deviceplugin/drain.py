"""Closes resources to new pods, and lets the pods in flight start, before the agent takes any device away.

The kubelet permanently rejects a pod whose device is missing when the pod arrives. So the agent names the closing
resources in its report. The scheduler then binds no more pods that need them, and answers once the report includes
every pod that it has bound.
"""

import logging
import math
import os
import time
from collections.abc import Callable, Collection, Mapping

from hostfit.api.builtin import Pod
from hostfit.api.text import some
from hostfit.api.topologystatus import Closing, TopologyStatus
from hostfit.concurrency.waiting import wait_until
from hostfit.core.starting_pods import starting_pods

log = logging.getLogger(__name__)

# Each step has a timeout, because the API server, scheduler or kubelet may be down. Together they fit the grace period.
REPORT_TIMEOUT_SECONDS = 5.0
SCHEDULER_TIMEOUT_SECONDS = 6.0
POD_START_TIMEOUT_SECONDS = 10.0
ADMISSION_TIMEOUT_SECONDS = 5.0
# An edit has no grace period to keep. After an API server's restart, a kubelet may see its pods a minute late.
EDIT_TIMEOUT_SECONDS = 90.0
# A node that loses its policy is closed as soon as the scheduler sees that. No scheduler may be left to answer, so the
# agent waits only this long.
POLICY_LOSS_DELAY_SECONDS = 2.0


class DrainGate:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.closing: Closing | None = None
        """The request that the report carries to the scheduler."""
        self.pods: Mapping[str, Pod] = {}
        """The node's pods in the API."""
        self._on_change = on_change
        self._written: Closing | None = None
        self._drained: str | None = None
        self._open_until = -math.inf

    @property
    def closed(self) -> frozenset[str]:
        return frozenset(self.closing.resources if self.closing else ())

    def observe(self, item: TopologyStatus | None) -> None:
        """Call this with each version of the node's TopologyStatus."""
        self._written = item.status.agent.closing if item and item.status.agent else None
        self._drained = item.status.drained if item else None
        if item and item.spec.policy:
            self._open_until = math.inf
        else:
            self._open_until = min(self._open_until, time.monotonic() + POLICY_LOSS_DELAY_SECONDS)

    async def close(self, resources: Collection[str], *, with_claims: bool = False, is_edit: bool = False) -> None:
        """Closes these resources too, and returns once no pod is in flight to any closed resource.

        `with_claims` also waits for the pods that are starting with a ResourceClaim. `is_edit` waits longer.
        """
        closed = self.closed.union(resources)
        if not closed:
            return
        self.closing = Closing(id=os.urandom(8).hex(), resources=tuple(sorted(closed)))
        self._on_change()
        if not await wait_until(
            lambda: self._written == self.closing or self._open_until < math.inf, REPORT_TIMEOUT_SECONDS
        ):
            log.warning("cannot tell the scheduler that %s will change", some(sorted(closed)))
        elif not await wait_until(self._scheduler_has_answered, SCHEDULER_TIMEOUT_SECONDS):
            log.info("the scheduler has not answered that %s may change", some(sorted(closed)))

        def starting() -> list[Pod]:
            return starting_pods(self.pods.values(), closed, with_claims=with_claims)

        def are_admitted() -> bool:
            return all(pod.status.start_time for pod in starting())

        if is_edit:
            await wait_until(are_admitted, EDIT_TIMEOUT_SECONDS)
        await wait_until(lambda: not starting(), POD_START_TIMEOUT_SECONDS)
        if not await wait_until(are_admitted, ADMISSION_TIMEOUT_SECONDS):
            log.warning("changing %s, though the kubelet has yet to admit some pods", some(sorted(closed)))

    def open(self) -> None:
        if self.closing:
            self.closing = None
            self._on_change()

    def _scheduler_has_answered(self) -> bool:
        return time.monotonic() > self._open_until or bool(self.closing and self._drained == self.closing.id)
