"""Reconciles the MutatingAdmissionPolicies, and says what a TopologyPolicy's adoption still waits for.

It watches them only while a policy adopts pods, or one of them is left.
"""

import asyncio
import time
from functools import partial

from hostfit.api import kinds
from hostfit.api.base import Json
from hostfit.api.conditions import ConditionValue, health
from hostfit.api.kinds import Kind
from hostfit.api.names import MANAGED_BY_LABEL, NOT_ADOPTED, OPERATOR
from hostfit.api.topologypolicy import TopologyPolicy
from hostfit.concurrency.tasks import keep_running
from hostfit.concurrency.waiting import wait_and_clear
from hostfit.controller.adoption.policies import binding, mutating_policy
from hostfit.controller.cache.cluster import ClusterCache
from hostfit.controller.cache.desired_state import frozen, is_owned_by
from hostfit.controller.guards.reconciler import LOAD_SECONDS
from hostfit.kube.children import Children
from hostfit.kube.errors import ApiError

# No event says that the API server has begun to serve a kind, or that a watch has failed.
RECHECK_SECONDS = 5

_NOT_SERVED = ConditionValue(
    NOT_ADOPTED,
    True,
    NOT_ADOPTED,
    "scheduling.adoptPods has no effect, because the API server does not serve MutatingAdmissionPolicy."
    " That is on by default from Kubernetes 1.36, and a feature gate in 1.34 and 1.35."
    " Until then, set schedulerName: hostfit with a kustomize patch or a Helm post-renderer",
)


class AdoptionReconciler:
    def __init__(self, fleet: ClusterCache) -> None:
        self._fleet = fleet
        self._children: tuple[Children, Children] | None = None
        self._is_served: bool | None = None
        self._refusal: str | None = None
        self._wake = asyncio.Event()
        self._was_wanted = False
        fleet.wishes_changed.listeners.append(self._wishes_changed)

    def warnings(self, policy: TopologyPolicy) -> list[ConditionValue]:
        if not _adopts(policy):
            return []
        is_missing = bool(policy.status.condition(NOT_ADOPTED)) if self._is_served is None else not self._is_served
        return [_NOT_SERVED] if is_missing else []

    def obstacle(self, policy: TopologyPolicy) -> list[ConditionValue] | None:
        """Returns the policy's conditions while its adoption is not in force, though it could be."""
        if not _adopts(policy) or self._is_served is False:
            return None
        if self._refusal:
            return _refused(self._refusal)
        waiting = health("Reconciling", "Adopting", "waiting for its MutatingAdmissionPolicy to take effect")
        if not (self._children and all(children.informer.synced.is_set() for children in self._children)):
            # A restart of the operator must not take Ready away for a moment.
            return None if policy.status.is_ready_for(policy.metadata.generation) else waiting
        policies, bindings = self._children
        manifest = mutating_policy(policies.informer.kind, policy, self._fleet.namespace)
        assert manifest
        name = manifest["metadata"]["name"]
        if cause := policies.errors.get(name) or bindings.errors.get(name):
            return _refused(cause)
        if not (policies.is_settled(manifest) and bindings.is_settled(binding(bindings.informer.kind, manifest))):
            return waiting
        written = max(children.written_at.get(name, 0) for children in self._children)
        if written and (remaining := written + LOAD_SECONDS - time.monotonic()) > 0:
            asyncio.get_running_loop().call_later(remaining, self._fleet.recheck_policies)
            return waiting
        return None

    async def run(self) -> None:
        await keep_running(self._run, "adopting pods")

    async def _run(self) -> None:
        while True:
            must_retry = False
            try:
                served = await self._find_kinds()
                self._note(is_served=served is not None)
                if served and (self._is_wanted() or served[2]):
                    await self._keep(*served[:2])
            except ApiError as error:
                must_retry = error.status != 403
                self._note(refusal=None if must_retry else error.message)
            await wait_and_clear(self._wake, RECHECK_SECONDS if must_retry or self._is_wanted() else None)

    async def _find_kinds(self) -> tuple[Kind, Kind, bool] | None:
        """The newest version of both kinds that is served, and whether any object of ours exists."""
        list_ours = partial(self._fleet.client.list, labelSelector=f"{MANAGED_BY_LABEL}={OPERATOR}")
        for policies, bindings in zip(kinds.MUTATING_POLICIES, kinds.MUTATING_BINDINGS, strict=True):
            try:
                return policies, bindings, any([await list_ours(policies), await list_ours(bindings)])
            except ApiError as error:
                if error.status != 404:
                    raise
        return None

    async def _keep(self, policy_kind: Kind, binding_kind: Kind) -> None:
        """Returns once nothing is wanted or left, or when a kind cannot be watched any more."""

        def wanted() -> list[Json]:
            built = (mutating_policy(policy_kind, one, self._fleet.namespace) for one in self._fleet.wishes.policies)
            return list(filter(None, built))

        children = partial(Children, self._fleet.client, on_change=self._fleet.recheck_policies, spares=self._must_stay)
        self._children = both = (
            children(policy_kind, wanted),
            children(binding_kind, lambda: [binding(binding_kind, one) for one in wanted()]),
        )
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(work) for one in both for work in (one.informer.run(), self._sync(one))]
                while not any(_is_gone(one.informer.error) for one in both) and (
                    self._is_wanted() or any(one.informer.items or not one.informer.synced.is_set() for one in both)
                ):
                    await wait_and_clear(self._wake, RECHECK_SECONDS)
                for task in tasks:
                    task.cancel()
        finally:
            self._children = None

    async def _sync(self, children: Children) -> None:
        await children.informer.synced.wait()
        self._fleet.recheck_policies()
        children.queue.add()
        await children.queue.run()

    def _note(self, is_served: bool | None = None, refusal: str | None = None) -> None:
        known = (self._is_served if is_served is None and not refusal else is_served, refusal)
        if known != (self._is_served, self._refusal):
            self._is_served, self._refusal = known
            self._fleet.recheck_policies()

    def _is_wanted(self) -> bool:
        return any(map(_adopts, self._fleet.wishes.policies))

    def _wishes_changed(self, _: str) -> None:
        for children in self._children or ():
            children.queue.add()
        if self._was_wanted != self._is_wanted():
            self._was_wanted = not self._was_wanted
            self._wake.set()

    def _must_stay(self, child: Json) -> bool:
        """While it is not known whether a TopologyPolicy adopts pods, it goes on as before."""
        return is_owned_by(child, frozen(self._fleet.wishes.unreadable_policies))


def _adopts(policy: TopologyPolicy) -> bool:
    return bool(policy.spec.scheduling and policy.spec.scheduling.adopt_pods)


def _refused(cause: str) -> list[ConditionValue]:
    return health("Stalled", "AdoptionRefused", f"cannot set up its MutatingAdmissionPolicy: {cause}")


def _is_gone(error: Exception | None) -> bool:
    return isinstance(error, ApiError) and error.status in (403, 404)
