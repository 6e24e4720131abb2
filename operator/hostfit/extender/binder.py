"""The bind verb. It checks the fit again, makes a reservation, and only then posts the Binding."""

import asyncio
import contextlib

from hostfit.api import kinds
from hostfit.api.names import PREDICTED_ZONES
from hostfit.core.scheduling.fit import Fit, Obstacle, ObstacleKind, fit
from hostfit.core.scheduling.fragility import is_fragile
from hostfit.core.scheduling.pods import PodFacts
from hostfit.errors import HostfitError
from hostfit.extender.agent_probe import AgentProbe
from hostfit.extender.candidates import CandidateReservations, has_expired
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.wire import BindArgs
from hostfit.kube.client import REQUEST_SECONDS
from hostfit.kube.errors import ApiError

# How long a bind waits for the node's next report. That usually takes less time than kube-scheduler's backoff.
REPORT_TIMEOUT_SECONDS = 2.0
# No check can see a deletion that is made just before the Binding. But deletions come in bursts, and together with new
# pods. So a pod that one could harm is bound only once its node has been quiet for this long.
QUIET_SECONDS = 0.5


class Refused(HostfitError):
    """The pod is not bound, and the scheduler will try again."""


class Binder:
    def __init__(self, watches: ExtenderInformers, agents: AgentProbe | None = None) -> None:
        self._agents = agents
        self._informers = watches
        self._cache = watches.accounts
        self._candidates = CandidateReservations(watches)
        self._changes: dict[str, asyncio.Event] = {}
        self._expiries: dict[str, asyncio.TimerHandle] = {}
        self._binding: set[str] = set()
        self._cache.listeners.append(self._changed)

    async def bind(self, call: BindArgs) -> None:
        """Raises Refused or ApiError."""
        if call.pod_uid in self._binding:
            raise Refused("the pod is being bound by another call")
        self._binding.add(call.pod_uid)
        try:
            await self._informers.learn_pod(call.pod_namespace, call.pod_name, call.pod_uid)
            pod, found = await self._settled_fit(call)
            if pod.offered_at:
                if has_expired(pod) or not await self._candidates.keep(pod, call.node):
                    raise Refused("the candidate's reservation has ended")
                pod, found = await self._settled_fit(call)
            await self._post(pod, call.node, found)
        finally:
            self._cache.hold(call.pod_uid, None)
            self._binding.discard(call.pod_uid)

    def _unbound_pod(self, call: BindArgs) -> PodFacts:
        pod = self._informers.pods.items.get(f"{call.pod_namespace}/{call.pod_name}")
        if pod is None or pod.uid != call.pod_uid or pod.deleting:
            raise Refused(f"there is no pod {call.pod_namespace}/{call.pod_name} with the UID {call.pod_uid}")
        if pod.node:
            raise Refused(f"the pod is already bound to {pod.node}")
        if call.pod_uid in self._expiries and self._cache.reserved_on(pod.uid) not in (None, call.node):
            raise Refused("an earlier bind of the pod may still go through")
        return pod

    async def _settled_fit(self, call: BindArgs) -> tuple[PodFacts, Fit]:
        now = asyncio.get_running_loop().time
        deadline, is_quiet = now() + REPORT_TIMEOUT_SECONDS, False
        while True:
            if stale := self._informers.why_stale():
                raise Refused(stale)
            pod = self._unbound_pod(call)
            found = fit(snapshot := self._cache.outlook(call.node, pod), pod.demand)
            if isinstance(found, Obstacle):
                if found.block is not ObstacleKind.UNSETTLED or not await self._changes_by(call.node, deadline):
                    raise Refused(f"{call.node}: {found}")
            elif snapshot and not is_quiet and now() < deadline and is_fragile(snapshot, pod.demand):
                is_quiet = not await self._changes_by(call.node, now() + QUIET_SECONDS)
            else:
                return pod, found

    async def _changes_by(self, node: str, deadline: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout_at(deadline):
                return await self._changes.setdefault(node, asyncio.Event()).wait()
        return False

    def _changed(self, node: str) -> None:
        if change := self._changes.pop(node, None):
            change.set()

    async def _post(self, pod: PodFacts, node: str, found: Fit) -> None:
        # Nothing may be awaited between the check and this line.
        self._cache.reserve(pod, node)
        await self._check_agent(pod, node)
        metadata = {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid, "annotations": _prediction(found)}
        binding = kinds.BINDING.manifest(metadata, target={"kind": "Node", "name": node})
        try:
            await self._informers.client.request(
                "POST", kinds.POD.path(pod.name, pod.namespace, "binding"), body=binding
            )
        except ApiError as error:
            if not 400 <= error.status < 500:
                # The write may have been made, or may yet be.
                self._expire_later(pod.uid)
            elif pod.uid not in self._expiries:
                self._cache.release(pod.uid)
            raise
        if timer := self._expiries.pop(pod.uid, None):
            timer.cancel()

    async def _check_agent(self, pod: PodFacts, node: str) -> None:
        report = self._cache.nodes[node].report
        # Any other pod is admitted without the agent, and counts as in flight until it reports again.
        if not (self._agents and report and pod.demand.peak.devices):
            return
        try:
            if cause := await self._agents.why_gone(report.agent_uid):
                raise Refused(f"{node}: {cause}")
        except BaseException:
            if pod.uid not in self._expiries:
                self._cache.release(pod.uid)
            raise

    def _expire_later(self, uid: str) -> None:
        def expire() -> None:
            del self._expiries[uid]
            if self._informers.why_stale() or uid in self._binding:
                self._expire_later(uid)
            else:
                self._cache.release(uid)

        if timer := self._expiries.get(uid):
            timer.cancel()
        self._expiries[uid] = asyncio.get_running_loop().call_later(REQUEST_SECONDS, expire)


def _prediction(found: Fit) -> dict[str, str]:
    placements = found.verdict.placements if found.verdict else ()
    zones = [f"{item.container}={'+'.join(map(str, item.zones))}" for item in placements if item.zones]
    return {PREDICTED_ZONES: ",".join(zones) or "any"}
