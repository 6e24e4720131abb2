"""Keeps a pod from evicting others while capacity is already being freed for it.

kube-scheduler tries a preemptor again as soon as a victim leaves the API. That is before the node reports the free
zone, and may be before the other victims are deleted. It would then evict on another node. It can also take a
nomination back, as after a failed bind, and the victims' replacements would get the zone.
"""

import asyncio
import logging
import time
from collections.abc import Collection, Mapping
from functools import partial

from hostfit.api.text import some
from hostfit.core.intern import shared_set
from hostfit.core.scheduling.fit import UNSETTLED, Obstacle, ObstacleKind
from hostfit.core.scheduling.pods import PodFacts
from hostfit.core.scheduling.preemption import capacity_is_coming
from hostfit.core.scheduling.score_cache import Answer
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.requeue import Requeuer

log = logging.getLogger(__name__)

# How long a preemptor waits for capacity. A node that has not reported by then may never do so.
CAPACITY_TIMEOUT_SECONDS = 30
# While a pod on that node is still terminating, the wait is renewed up to this many times. Meanwhile the node takes
# no pod of lower priority.
MOST_RENEWALS = 9
# The scheduler asks for victims right after the filter. If its own filters leave no node, it skips ours.
SAME_CYCLE_SECONDS = 5
# By then the scheduler has deleted the victims that it was given, and our watch has shown that.
DELETION_SECONDS = 10


class Preemptions:
    def __init__(self, watches: ExtenderInformers, waker: Requeuer) -> None:
        self._cache = watches.accounts
        self._pods = watches.pods.items
        self._requeuer = waker
        self._refusals: dict[str, tuple[frozenset[str], float]] = {}
        self._named: dict[str, tuple[Mapping[str, Collection[str]], float]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._gave_up_at: dict[str, float] = {}
        self._abandoned: dict[str, tuple[str | None, float]] = {}
        self._placed: set[str] = set()
        """The pods that are nominated only because they wait to be bound."""
        watches.pods.listeners.append(self._pod_changed)

    def own_node(self, pod: PodFacts) -> str | None:
        """The node on which the pod has preempted others."""
        if pod.uid in self._placed:
            return None
        known = self._pods.get(pod.key)
        # The scheduler's copy of the pod may be older than ours.
        nominated = _preempts_on(pod) or (_preempts_on(known) if known and known.uid == pod.uid else "")
        return nominated or self._cache.awaited_on(pod.uid)

    def abandoned_node(self, pod: PodFacts) -> str | None:
        """The node for whose capacity the pod has just waited in vain."""
        node, at = self._abandoned.get(pod.uid, (None, 0.0))
        return node if time.monotonic() < at + CAPACITY_TIMEOUT_SECONDS else None

    def doomed(self) -> set[str]:
        """The victims that are about to be deleted. While a preemptor still has a choice of nodes, none of its are."""
        chosen = {uid: next(iter(victims)) for uid, (victims, _) in self._named.items() if len(victims) == 1}
        return {victim for uid, node in chosen.items() for victim in self._named_on(uid, node)}

    def passed(self, pod: PodFacts) -> None:
        """A node passed the filter, so a nomination that follows is not that of a preemption."""
        if pod.may_wait_to_bind and pod.uid and not self.own_node(pod):
            self._placed.add(pod.uid)

    def named(self, pod: PodFacts, victims: Mapping[str, Collection[str]]) -> None:
        """The scheduler is about to delete the victims on one of these nodes."""
        log.info("%s may evict on %s", pod.key, some(sorted(victims)))
        self._placed.discard(pod.uid)
        now = time.monotonic()
        self._named = {uid: named for uid, named in self._named.items() if now < named[1] + DELETION_SECONDS}
        self._named[pod.uid] = (victims, now)

    def is_under_way(self, pod: PodFacts, node: str, victims: Collection[str]) -> bool:
        """Whether these victims only complete a preemption that the pod has begun."""
        cached, doomed = self._cache.nodes[node], self._victims_on(node)

        def is_ending(uid: str) -> bool:
            victim = cached.bound.get(uid) or cached.unpinned.get(uid)
            return victim is None or victim.deleting

        own = self.own_node(pod)
        has_begun = node == own if own else any(map(is_ending, self._named_on(pod.uid, node)))
        return has_begun and all(uid in doomed or is_ending(uid) for uid in victims)

    def refused(self, pod: PodFacts, answers: dict[str, Answer]) -> None:
        """These nodes passed the scheduler's own filters, and none passed ours. Corrects its own node's answer."""
        now = time.monotonic()
        self._refusals.pop(pod.uid, None)
        self._refusals[pod.uid] = (shared_set(answers), now)
        while self._refusals[oldest := next(iter(self._refusals))][1] + SAME_CYCLE_SECONDS < now:
            del self._refusals[oldest]
        own = self.own_node(pod)
        if own and own in answers and not self.has_given_up(pod) and self._has_capacity(pod, own, answers[own]):
            answers[own] = UNSETTLED

    def prospects(self, pod: PodFacts, with_victims: Collection[str]) -> set[str]:
        """The nodes that only our filter keeps the pod from."""
        nodes, at = self._refusals.pop(pod.uid, (frozenset[str](), 0.0))
        recent = nodes if time.monotonic() < at + SAME_CYCLE_SECONDS else ()
        return {node for node in (*recent, self.own_node(pod)) if node and node not in with_victims}

    def must_wait(self, pod: PodFacts, prospects: Mapping[str, Answer]) -> bool:
        """Whether one of them is about to take the pod. If none does in time, the pod is woken and may evict."""
        nodes = [node for node, answer in prospects.items() if self._has_capacity(pod, node, answer)]
        if not nodes:
            self._forget(pod.uid)
        elif self._keep_waiting(pod):
            log.info("%s evicts nobody, since capacity is being freed on %s", pod.key, some(sorted(nodes)))
            self._requeuer.expects(pod, nodes, partial(self._has_capacity, pod))
            return True
        return False

    def _has_capacity(self, pod: PodFacts, node: str, answer: Answer) -> bool:
        if not isinstance(answer, Obstacle):
            return True
        cached = self._cache.nodes.get(node)
        if cached is None or answer.block is ObstacleKind.NO_DISK:
            return False
        own = self.own_node(pod)
        # The nomination may not have reached the API yet.
        is_own = node == own if own else bool(self._named_on(pod.uid, node))
        victims = self._victims_on(node) if is_own else ()
        return answer == UNSETTLED or capacity_is_coming(cached, pod, is_own=is_own, victims=victims)

    def _named_on(self, uid: str, node: str) -> Collection[str]:
        victims, at = self._named.get(uid, ({}, 0.0))
        return victims.get(node, ()) if time.monotonic() < at + DELETION_SECONDS else ()

    def _victims_on(self, node: str) -> set[str]:
        """Other preemptors' victims count too, since those preemptors are counted against the node already."""
        return {victim for uid in self._named for victim in self._named_on(uid, node)}

    def _narrow(self, uid: str, node: str) -> None:
        """The scheduler has chosen this node, so the victims on the others stay."""
        victims, at = self._named.get(uid, ({}, 0.0))
        if node in victims:
            self._named[uid] = ({node: victims[node]}, at)

    def _keep_waiting(self, pod: PodFacts) -> bool:
        if self.has_given_up(pod):
            return False
        if pod.uid not in self._timers:
            self._start_timer(pod, MOST_RENEWALS)
        return True

    def _start_timer(self, pod: PodFacts, renewals: int) -> None:
        loop = asyncio.get_running_loop()
        self._timers[pod.uid] = loop.call_later(CAPACITY_TIMEOUT_SECONDS, self._on_timeout, pod, renewals)

    def has_given_up(self, pod: PodFacts) -> bool:
        """Whether its wait timed out recently. That lasts long enough for kube-scheduler to try the pod again."""
        return pod.uid in self._gave_up_at and time.monotonic() < self._gave_up_at[pod.uid] + CAPACITY_TIMEOUT_SECONDS

    def _on_timeout(self, pod: PodFacts, renewals: int) -> None:
        cached = self._cache.nodes.get(self.own_node(pod) or "")
        is_ending = cached and any(other.deleting for other in cached.bound.values())
        if renewals and cached and is_ending and capacity_is_coming(cached, pod, is_own=True):
            self._start_timer(pod, renewals - 1)
            return
        self._abandoned[pod.uid] = (self.own_node(pod), time.monotonic())
        self._forget(pod.uid)
        self._gave_up_at[pod.uid] = time.monotonic()
        self._requeuer.wake(pod)

    def _forget(self, uid: str) -> None:
        if timer := self._timers.pop(uid, None):
            timer.cancel()
        self._gave_up_at.pop(uid, None)
        self._cache.stop_awaiting(uid)

    def _pod_changed(self, old: PodFacts | None, new: PodFacts | None) -> None:
        """A standby extender sees the same changes, so a change of leader loses nothing."""
        waiting = new if new and not (new.node or new.deleting or new.finished) else None
        if old and not old.node and not (waiting and waiting.uid == old.uid):
            self._refusals.pop(old.uid, None)
            self._abandoned.pop(old.uid, None)
            self._placed.discard(old.uid)
            self._forget(old.uid)
            if old.nomination:  # Nobody goes on to evict the rest of its victims.
                self._named.pop(old.uid, None)
            old = None
        if waiting and waiting.nomination != (old and old.nomination):
            self._own_nomination_changed(old, waiting)
        elif old and waiting:
            self._nominated_node_changed(old, waiting)

    def _own_nomination_changed(self, old: PodFacts | None, new: PodFacts) -> None:
        """A zone preemption is in the pod's status, so an extender that has just started takes it over too."""
        if old and old.nomination and old.nomination.is_preemption:
            self._named.pop(new.uid, None)
            if not self.has_given_up(new):
                self._forget(new.uid)
        if new.nomination and new.nomination.victims is not None:
            self._forget(new.uid)
            self.named(new, {new.nomination.node: new.nomination.victims})
            self._keep_waiting(new)
            self._cache.await_pod(new, new.nomination.node)

    def _nominated_node_changed(self, old: PodFacts, new: PodFacts) -> None:
        if new.nomination and (new.nominated_node or old.nominated_node) == new.nomination.node:
            return
        if new.nominated_node and new.nominated_node != old.nominated_node:
            self._forget(new.uid)
            self._narrow(new.uid, new.nominated_node)
        elif old.nominated_node and not new.nominated_node and new.uid not in self._placed:
            cached, victims = self._cache.nodes.get(old.nominated_node), self._victims_on(old.nominated_node)
            if cached and capacity_is_coming(cached, new, is_own=True, victims=victims) and self._keep_waiting(new):
                self._cache.await_pod(new, old.nominated_node)


def _preempts_on(pod: PodFacts) -> str:
    is_tried = pod.is_on_trial and pod.nomination and pod.nomination.node == pod.nominated_node
    return "" if is_tried else pod.nominated_node
