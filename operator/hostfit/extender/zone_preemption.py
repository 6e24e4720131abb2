"""Carries out a zone preemption: it records the choice on the preemptor, and then evicts the victims."""

import contextlib
import time
from collections.abc import Sequence

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.builtin import Meta
from hostfit.api.names import SCHEDULER_NAME
from hostfit.api.text import some
from hostfit.core.scheduling.pods import Nomination, PodFacts
from hostfit.core.scheduling.victims import Victims
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.nominations import nominate, patch_status
from hostfit.kube.errors import ApiError
from hostfit.kube.events import record_event
from hostfit.kube.eviction import evict

# A pod whose eviction was refused is no victim for this long. A webhook may protect it, which no cache shows.
SPARED_SECONDS = 30
_NAMED_VICTIMS = 8
# With this reason on a terminating pod, kube-scheduler keeps the preemptor's nomination, and looks for no more victims.
_PREEMPTED = {
    "type": "DisruptionTarget",
    "status": "True",
    "reason": "PreemptionByScheduler",
    "message": f"{SCHEDULER_NAME}: evicted to free a NUMA zone for a pod of higher priority",
}


class Evictor:
    def __init__(self, informers: ExtenderInformers) -> None:
        self._informers = informers
        self._client = informers.client
        self._spared_until: dict[str, float] = {}

    def may_evict(self, pod: PodFacts) -> bool:
        return pod.uid not in self._spared_until

    def spares_some(self) -> bool:
        """Call this before each search, since it also forgets the refusals that are old."""
        now = time.monotonic()
        self._spared_until = {uid: until for uid, until in self._spared_until.items() if until > now}
        return bool(self._spared_until)

    async def would_all_go(self, pod: PodFacts, victims: Victims) -> bool:
        """Asks by dry runs, so that no pod is evicted in vain."""
        return all([await self._evict(pod, victim, dry_run=True) for victim in victims.pods])

    async def begin(self, pod: PodFacts, victims: Victims) -> None:
        """From this write on, every extender reserves the zone for the pod, and would finish the evictions."""
        await nominate(self._informers, pod, Nomination(victims.node, tuple(victim.uid for victim in victims.pods)))

    async def finish(self, pod: PodFacts, victims: Victims) -> bool:
        """Returns False if an eviction was refused."""
        if victims.pods:
            names = some([f"{victim.key} (priority {victim.priority})" for victim in victims.pods], _NAMED_VICTIMS)
            await self._record(
                pod, "Preempting", f"Evicting {names} to free a NUMA zone of {victims.node}", victims.pods
            )
        for victim in victims.pods:
            current = self._informers.pods.items.get(pod.key)
            if current is None or current.uid != pod.uid or current.node or current.deleting:
                break
            if not await self._evict(pod, victim):
                return False
            with contextlib.suppress(ApiError):  # The victim may have gone already.
                await patch_status(self._informers, victim, {"conditions": [_PREEMPTED]})
            message = f"Preempted by {pod.key} (priority {pod.priority}), which needs a NUMA zone of {victims.node}"
            await self._record(victim, "Preempted", message, [pod])
        return True

    async def _evict(self, pod: PodFacts, victim: PodFacts, dry_run: bool = False) -> bool:
        try:
            await evict(self._client, Meta(name=victim.name, namespace=victim.namespace, uid=victim.uid), dry_run)
        except ApiError as error:
            # The API server answers 500 for a pod under two budgets, and so does a webhook that is down.
            if error.status not in (400, 403, 422, 429, 500):
                raise
            self._spared_until[victim.uid] = time.monotonic() + SPARED_SECONDS
            await self._record(pod, "PreemptionRefused", f"Cannot evict {victim.key}: {error}", [victim], warning=True)
            return False
        return True

    async def _record(
        self, pod: PodFacts, reason: str, message: str, others: Sequence[PodFacts], warning: bool = False
    ) -> None:
        about: Json = kinds.POD.reference(pod.name, pod.uid, pod.namespace)
        once = ",".join(other.uid for other in others)
        await record_event(self._client, about, reason, message, warning=warning, once=once)
