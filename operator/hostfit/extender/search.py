"""Looks further for a pod that fits none of the nodes that kube-scheduler offered.

In a large cluster those are only a sample, so another node may fit. If none does, evicting pods may free a NUMA zone.
Either way, only a node that kube-scheduler has offered is known to pass its filters. To have it offer another one, the
extender nominates that node.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from hostfit.api import kinds
from hostfit.api.full_pod import FullPodSpec, decode_full_pod_leniently
from hostfit.core.intern import shared_set
from hostfit.core.scheduling.fit import UNSETTLED, Obstacle, ObstacleKind
from hostfit.core.scheduling.nodes import NodeFacts
from hostfit.core.scheduling.pods import Nomination, PodFacts
from hostfit.core.scheduling.preemption import DisruptionBudget
from hostfit.core.scheduling.score_cache import ENOUGH_NODES, Answer, ScoreCache
from hostfit.core.scheduling.victims import Budgets, Cost, Limits, Victims, choose_victims, search_victims
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.nominations import nominate, withdraw
from hostfit.extender.preemptions import SAME_CYCLE_SECONDS, Preemptions
from hostfit.extender.requeue import Requeuer
from hostfit.extender.usable_nodes import is_usable
from hostfit.extender.zone_preemption import SPARED_SECONDS, Evictor
from hostfit.kube.queue import WorkQueue

T = TypeVar("T")

# kube-scheduler goes on to look for victims of its own, and then writes the pod's status.
AFTER_FILTER_SECONDS = 0.1
AFTER_CONCEDING_SECONDS = 1.0
# By then the offered nodes may have changed, and a nomination that kube-scheduler has not tried is withdrawn.
STALE_SECONDS = 30
RECHECK_SECONDS = 0.5
# Each try also brings a new sample, so by then kube-scheduler has offered every node about twice.
MOST_TRIES = 20
TRIES_LAST_SECONDS = 300
SLICE_SECONDS = 0.005
SEARCHES_APART = 5


class _Attempt(NamedTuple):
    """A scheduling cycle in which no node passed our filter."""

    offered: frozenset[str]
    is_sample: bool
    at: float


class _Try(NamedTuple):
    node: str
    pods_there: frozenset[str]
    at: float


@dataclass
class _Progress:
    uid: str
    attempt: _Attempt | None = None
    """It is set until the search has dealt with it."""
    refused_at: float = 0
    not_before: float = 0
    spec: FullPodSpec | None = None
    confirmed: _Try | None = None
    """The last nominated node that kube-scheduler offered."""
    tries: list[_Try] = field(default_factory=list)
    """The nodes that were nominated, and that kube-scheduler then did not offer."""
    stock_cost: Cost | None = None
    """That of kube-scheduler's own victims, which it may not evict until the search has found no better ones."""
    has_conceded: bool = False
    has_no_victims: bool = False
    met_budgets: bool = False


class Search:
    """The queue's keys are namespace/name. It has one worker, so no two pods count on the same zone or victim."""

    def __init__(self, informers: ExtenderInformers, answers: ScoreCache, requeuer: Requeuer) -> None:
        self._informers, self._cache, self._score_cache = informers, informers.accounts, answers
        self._requeuer = requeuer
        self.preemptions = Preemptions(informers, requeuer)
        self._evictor = Evictor(informers)
        self._pods: dict[str, _Progress] = {}
        self._priorities = Counter[int]()
        """Of the bound pods that may hold part of a zone."""
        self.queue = WorkQueue("search", self._reconcile)
        informers.pods.listeners.append(self._pod_changed)
        informers.budgets.listeners.append(self._budget_changed)
        informers.reports.listeners.append(self._report_changed)

    def refused(self, pod: PodFacts, offered: Collection[str]) -> None:
        """These nodes passed kube-scheduler's own filters, and none passed ours."""
        is_sample = self._informers.is_sample(offered)
        if not (is_sample or pod.nomination or self._outranks_any(pod)):
            self.passed(pod)
            return
        progress, now = self._pods.get(pod.key), time.monotonic()
        if progress is None or progress.uid != pod.uid:
            progress = self._pods[pod.key] = _Progress(pod.uid)
        self._note_try(pod, progress, offered, now)
        if progress.confirmed and now < progress.confirmed.at + SAME_CYCLE_SECONDS:
            offered = {*offered, progress.confirmed.node}
        progress.attempt, progress.refused_at = _Attempt(shared_set(offered), is_sample, now), now
        if is_sample:
            self._requeuer.also_on(pod, partial(self._seems_usable, pod, progress))
        delay = AFTER_CONCEDING_SECONDS if progress.has_conceded else AFTER_FILTER_SECONDS
        self.queue.add_after(pod.key, max(delay, progress.not_before - now))

    def passed(self, pod: PodFacts) -> None:
        self._pods.pop(pod.key, None)

    def holds_back(self, pod: PodFacts, stock_cost: Cost) -> bool:
        """Whether kube-scheduler must wait with its own victims. If they are the best, the pod is woken for them."""
        progress = self._pods.get(pod.key)
        if progress is None or time.monotonic() > progress.refused_at + SAME_CYCLE_SECONDS:
            return False
        if progress.has_conceded or (progress.has_no_victims and not progress.attempt):
            del self._pods[pod.key]
            return False
        progress.stock_cost = stock_cost
        return True

    async def _reconcile(self, key: str) -> None:
        pod, progress = self._informers.pods.items.get(key), self._pods.get(key)
        if pod is None or pod.node or pod.deleting or not self._informers.client.may_write():
            self._pods.pop(key, None)
        elif not (progress and progress.uid == pod.uid and (attempt := progress.attempt)):
            await self._when_idle(pod, progress)
        elif time.monotonic() > attempt.at + STALE_SECONDS:
            progress.attempt = None
            self._requeuer.wake(pod)
        elif self._informers.why_stale() or not await self._search(pod, progress, attempt):
            self.queue.add_after(key, RECHECK_SECONDS)
        elif progress.attempt is attempt:
            progress.attempt = None
            if (pod := self._informers.pods.items.get(key)) and pod.is_on_trial:
                self.queue.add_after(key, STALE_SECONDS)

    async def _when_idle(self, pod: PodFacts, progress: _Progress | None) -> None:
        if pod.is_on_trial and not (self._cache.held_on(pod.uid) or self._cache.reserved_on(pod.uid)):
            if progress and (left := progress.refused_at + STALE_SECONDS - time.monotonic()) > 0:
                self.queue.add_after(pod.key, left)
            else:
                await withdraw(self._informers, pod)
        elif progress and progress.has_no_victims:  # A pod whose eviction was refused may be asked for again.
            self._requeuer.wake(pod)

    async def _search(self, pod: PodFacts, progress: _Progress, attempt: _Attempt) -> bool:
        """Returns False if it must be repeated shortly."""
        if progress.has_conceded:  # kube-scheduler has no victims any more.
            progress.stock_cost = None
        progress.has_conceded = progress.has_no_victims = False
        if attempt.is_sample and progress.spec is None:
            body = await self._informers.client.get(kinds.POD, pod.name, pod.namespace)
            progress.spec = decode_full_pod_leniently(body or b"{}").spec
        answers = await self._judge(pod, list(self._cache.nodes if attempt.is_sample else attempt.offered))
        may_use = partial(self._may_use, pod, progress, attempt.offered)
        own = self.preemptions.own_node(pod)
        fitting = sorted((node != own, -score, node) for node, score in answers.items() if isinstance(score, int))
        if node := next((node for *_, node in fitting if may_use(node)), None):
            await self._send_to(pod, node, attempt)
            return True
        if unfinished := self._unfinished(pod):
            if attempt.is_sample and unfinished.node not in attempt.offered and may_use(unfinished.node):
                await self._send_to(pod, unfinished.node, attempt)
                return True
            if not await self._resume(pod, unfinished, attempt):
                return False
        unsettled = (node for node, answer in answers.items() if answer == UNSETTLED and may_use(node))
        prospects = {*attempt.offered, *unsettled, *filter(None, [own])}
        is_preemptor = self._outranks_any(pod) or pod.nomination
        if is_preemptor and self.preemptions.must_wait(pod, await self._judge(pod, list(prospects))):
            return True
        return await self._preempt(pod, progress, attempt, answers)

    async def _send_to(self, pod: PodFacts, node: str, attempt: _Attempt) -> None:
        if not attempt.is_sample:
            self._requeuer.wake(pod)
        else:
            is_same = pod.nomination and pod.nomination.node == node
            await nominate(self._informers, pod, (is_same and pod.nomination) or Nomination(node), wake=True)

    def _unfinished(self, pod: PodFacts) -> Nomination | None:
        """The pod's preemption, if it was interrupted before all of its victims were evicted."""
        nomination = pod.nomination
        cached = self._cache.nodes.get(nomination.node) if nomination else None
        if not (nomination and nomination.victims and cached) or self.preemptions.has_given_up(pod):
            return None
        is_left = any(uid in cached.bound and not cached.bound[uid].deleting for uid in nomination.victims)
        return nomination if is_left else None

    async def _resume(self, pod: PodFacts, nomination: Nomination, attempt: _Attempt) -> bool:
        """Evicts the victims that are left, as far as they are still needed. If it cannot, the pod starts anew."""
        named, node = nomination.victims or (), nomination.node
        self._evictor.spares_some()
        limits = Limits(
            Budgets(self._informers.budgets.items.values()),
            lambda other: other.uid in named and self._evictor.may_evict(other),
            self.preemptions.doomed().difference(named),
        )
        victims = choose_victims(self._cache, pod, [node], limits) if node in attempt.offered else None
        if victims and await self._evictor.finish(pod, victims):
            return True
        await withdraw(self._informers, pod)
        return False

    async def _preempt(
        self, pod: PodFacts, progress: _Progress, attempt: _Attempt, answers: Mapping[str, Answer]
    ) -> bool:
        budgets, spares_some = Budgets(self._informers.budgets.items.values()), self._evictor.spares_some()
        limits, victims = Limits(budgets, self._evictor.may_evict, self.preemptions.doomed()), None
        # A node on which the pod has waited in vain would be chosen again and again.
        left, began = self.preemptions.abandoned_node(pod), time.monotonic()
        if self._outranks_any(pod):
            full = [node for node, answer in answers.items() if _is_full(answer) and node != left]
            may_use = partial(self._may_use, pod, progress, attempt.offered)
            victims = await in_slices(search_victims(self._cache, pod, full, limits, may_use))
        if self._pods.get(pod.key) is not progress:
            return True
        if victims is None or (progress.stock_cost and progress.stock_cost <= victims.cost):
            progress.has_no_victims, progress.met_budgets = victims is None, budgets.were_met
            await self._concede(pod, progress)
            # The pod may be tried at each change in the cluster, and must not keep the search from all others.
            progress.not_before = began + SEARCHES_APART * (time.monotonic() - began)
            if (spares_some or left) and victims is None:
                self.queue.add_after(pod.key, SPARED_SECONDS)
            return True
        if victims.node not in attempt.offered:
            await nominate(self._informers, pod, Nomination(victims.node), wake=True)
            return True
        if not (await self._evictor.would_all_go(pod, victims) and self._still_holds(pod, progress, victims)):
            return False
        progress.stock_cost = None
        await self._evictor.begin(pod, victims)
        return await self._evictor.finish(pod, victims)

    def _still_holds(self, pod: PodFacts, progress: _Progress, victims: Victims) -> bool:
        """The search has paused and the dry runs have taken time, so the choice is checked once more."""
        snapshot = self._cache.outlook(victims.node, pod)
        if snapshot is None or snapshot.in_doubt or self._pods.get(pod.key) is not progress:
            return False
        uids = {victim.uid for victim in victims.pods}
        budgets = Budgets(self._informers.budgets.items.values())
        limits = Limits(budgets, lambda other: other.uid in uids, self.preemptions.doomed())
        again = choose_victims(self._cache, pod, [victims.node], limits)
        return again is not None and len(again.pods) == len(uids)

    async def _concede(self, pod: PodFacts, progress: _Progress) -> None:
        await withdraw(self._informers, pod)
        if progress.stock_cost:
            progress.has_conceded = True
            self._requeuer.wake(pod)

    async def _judge(self, pod: PodFacts, nodes: list[str]) -> dict[str, Answer]:
        answers: dict[str, Answer] = {}
        batches = (nodes[first : first + ENOUGH_NODES] for first in range(0, len(nodes), ENOUGH_NODES))
        claims = self._informers.register
        await in_slices(answers.update(self._score_cache.for_pod(pod, batch, claims)) for batch in batches)
        return answers

    def _note_try(self, pod: PodFacts, progress: _Progress, offered: Collection[str], now: float) -> None:
        """kube-scheduler first offers the nominated node alone, if that passes its filters, and then all the others."""
        node, last = pod.nominated_node, progress.confirmed
        progress.tries = [one for one in progress.tries if now < one.at + TRIES_LAST_SECONDS]
        if node in offered:
            progress.confirmed = _Try(node, frozenset(), now)
        elif node and pod.nomination and not (last and last.node == node and last.at >= progress.refused_at):
            progress.tries.append(_Try(node, self._pods_on(node), now))

    def _may_use(self, pod: PodFacts, progress: _Progress, offered: frozenset[str], node: str) -> bool:
        return node in offered or (len(progress.tries) < MOST_TRIES and self._seems_usable(pod, progress, node))

    def _seems_usable(self, pod: PodFacts, progress: _Progress, node: str) -> bool:
        if progress.spec and not is_usable(self._informers, pod, progress.spec, node):
            return False
        return not any(one.node == node and one.pods_there == self._pods_on(node) for one in progress.tries)

    def _pods_on(self, node: str) -> frozenset[str]:
        cached = self._cache.nodes.get(node)
        pods = (*cached.bound.values(), *cached.unpinned.values()) if cached else ()
        return frozenset(other.uid for other in pods if other.node)

    def _outranks_any(self, pod: PodFacts) -> bool:
        return pod.may_preempt and not pod.demand.is_empty and any(other < pod.priority for other in self._priorities)

    def _pod_changed(self, old: PodFacts | None, new: PodFacts | None) -> None:
        for pod, step in ((old, -1), (new, 1)):
            if pod and pod.node and not (pod.finished or pod.demand.is_empty):
                self._priorities[pod.priority] += step
                if not self._priorities[pod.priority]:
                    del self._priorities[pod.priority]
        if old and not old.node and (new is None or new.uid != old.uid or new.node):
            self._pods.pop(old.key, None)
        if new and new.is_on_trial and not (old and old.is_on_trial):
            self.queue.add_after(new.key, STALE_SECONDS)

    def _budget_changed(self, old: DisruptionBudget | None, new: DisruptionBudget | None) -> None:
        if old and (new is None or new.allowed > old.allowed or new.selector != old.selector):
            self._wake_without_victims(key for key, progress in self._pods.items() if progress.met_budgets)

    def _report_changed(self, old: NodeFacts | None, new: NodeFacts | None) -> None:
        if old and new and new.allows_zone_preemption and not old.allows_zone_preemption:
            self._wake_without_victims(self._pods)

    def _wake_without_victims(self, keys: Iterable[str]) -> None:
        for key in keys:
            progress, pod = self._pods[key], self._informers.pods.items.get(key)
            if pod and progress.has_no_victims and self._outranks_any(pod):
                progress.has_no_victims = False
                self._requeuer.wake(pod)


def _is_full(answer: Answer) -> bool:
    return isinstance(answer, Obstacle) and answer.block is ObstacleKind.FULL


async def in_slices(steps: Iterable[T]) -> T | None:
    """Runs the steps, and lets other pods' calls through between them. Returns the last one's value."""
    last, until = None, time.perf_counter() + SLICE_SECONDS
    for last in steps:  # noqa: B007
        if time.perf_counter() > until:
            # A call takes several turns of the event loop, and a sleep of 0 would give it only one.
            await asyncio.sleep(0.001)
            until = time.perf_counter() + SLICE_SECONDS
    return last
