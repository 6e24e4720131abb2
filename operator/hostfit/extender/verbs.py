"""The filter, prioritize and preempt verbs.

None of them makes a reservation or writes to the API. Filter and preempt do record what they answered: `Requeuer` uses
that to retry a refused pod, `Search` to look further for it, and `Preemptions` to keep a pod from evicting twice.
Preempt may also end a pod's PREEMPTOR reservation.
"""

import math
import random
from collections.abc import Container, Mapping
from functools import partial

from hostfit.concurrency.tasks import contained
from hostfit.core.scheduling.fit import UNSETTLED, Obstacle, ObstacleKind, fit
from hostfit.core.scheduling.pods import PodFacts, facts_of
from hostfit.core.scheduling.preemption import select_victims, violations
from hostfit.core.scheduling.score_cache import ENOUGH_FOR_ANY, ENOUGH_NODES, UNJUDGED, Answer, ScoreCache
from hostfit.core.scheduling.victims import Cost, cost_of
from hostfit.extender.candidates import EXPIRED, has_expired
from hostfit.extender.informers import ExtenderInformers
from hostfit.extender.preemptions import Preemptions
from hostfit.extender.requeue import Requeuer
from hostfit.extender.search import Search
from hostfit.extender.wire import (
    Args,
    FilterResult,
    HostPriority,
    MetaPod,
    MetaVictims,
    NodeList,
    PreemptionArgs,
    PreemptionResult,
)

# The scheduler counts nodes by their reason, so among many nodes figures would only lengthen its Event.
MOST_WITH_FIGURES = 8
UNREADABLE = "the node's TopologyStatus cannot be read"
NOT_OFFERED = Obstacle(ObstacleKind.FULL, "the node has room by zone, but failed another filter or is yet to be tried")


class Verbs:
    def __init__(
        self, watches: ExtenderInformers, answers: ScoreCache, waker: Requeuer, search: Search | None = None
    ) -> None:
        self._informers = watches
        self._score_cache = answers
        self._requeuer = waker
        self._search = search
        self._preemptions = search.preemptions if search else Preemptions(watches, waker)

    def filter(self, call: Args) -> FilterResult:
        pod, whole = facts_of(call.pod), call.whole_nodes()
        names = whole or call.node_names or ()
        if has_expired(pod):
            return FilterResult(node_names=[], failed_and_unresolvable_nodes=dict.fromkeys(names, EXPIRED))
        is_large = len(names) >= ENOUGH_NODES
        if is_large:
            answers = self._some_answers(pod, list(names), call.pod.spec.has_preferences)
        else:
            answers = self._score_cache.for_pod(pod, names, self._informers.register)
        passed = [node for node, answer in answers.items() if isinstance(answer, int)]
        self._note(pod, answers, bool(passed))
        if not passed and self._informers.is_sample(names):
            answers = self._other_answers(pod, answers) | answers
        # kube-scheduler shows the reasons only if no node passes, but it decodes and stores each of them.
        full, closed = self._reasons(pod, {} if passed and is_large else answers)
        if whole is None:
            return FilterResult(node_names=passed, failed_nodes=full, failed_and_unresolvable_nodes=closed)
        nodes = NodeList([whole[node] for node in passed])
        return FilterResult(nodes=nodes, failed_nodes=full, failed_and_unresolvable_nodes=closed)

    def _some_answers(self, pod: PodFacts, nodes: list[str], has_preferences: bool) -> dict[str, Answer]:
        # kube-scheduler's next sample begins where this one ends, so the ends of its samples would never get a pod.
        first = random.randrange(len(nodes))
        nodes = nodes[first:] + nodes[:first]
        # Its volumes or its victims may have been made ready on one node.
        if (own := self._informers.accounts.held_on(pod.uid) or self._preemptions.own_node(pod)) and own in nodes:
            nodes.insert(0, nodes.pop(nodes.index(own)))
        enough = len(nodes) if has_preferences else ENOUGH_FOR_ANY
        return self._score_cache.until_enough(pod, nodes, self._informers.register, enough)

    def _other_answers(self, pod: PodFacts, offered: Container[str]) -> dict[str, Answer]:
        """With a reason for every node, the pod's status does not depend on the sample.

        kube-scheduler tries a pod again whenever its status changes, and so would otherwise never stop.
        """
        others = [node for node in self._informers.hostnames.items if node not in offered]
        answers = self._score_cache.for_pod(pod, others, self._informers.register)
        return {node: NOT_OFFERED if isinstance(answer, int) else answer for node, answer in answers.items()}

    def _note(self, pod: PodFacts, answers: dict[str, Answer], has_passed: bool) -> None:
        if has_passed:
            self._requeuer.passed(pod)
            self._preemptions.passed(pod)
            if self._search:
                self._search.passed(pod)
        elif pod.uid:
            self._preemptions.refused(pod, answers)
            self._requeuer.refused(pod, answers)
            if self._search:
                self._search.refused(pod, answers)

    def _reasons(self, pod: PodFacts, answers: Mapping[str, Answer]) -> tuple[dict[str, str], dict[str, str]]:
        """Those of the nodes where preemption may help, and those of the others."""
        full, closed = dict[str, str](), dict[str, str]()
        for node, answer in answers.items():
            if isinstance(answer, Obstacle):
                is_unresolvable = answer.block in (ObstacleKind.CLOSED, ObstacleKind.NO_DISK)
                (closed if is_unresolvable else full)[node] = answer.summary
        for reasons in (full, closed):
            if len(reasons) <= MOST_WITH_FIGURES:
                for node in reasons:
                    if answers[node] not in (UNSETTLED, UNJUDGED, NOT_OFFERED):
                        snapshot = self._informers.accounts.outlook(node, pod)
                        reasons[node] = str(fit(snapshot, pod.demand, self._informers.register.needs(pod, node)))
        return full, closed | {node: UNREADABLE for node in self._informers.reports.unreadable if node in closed}

    def prioritize(self, call: Args) -> list[HostPriority]:
        pod = facts_of(call.pod)
        answers = self._score_cache.for_pod(pod, call.whole_nodes() or call.node_names or (), self._informers.register)
        return [HostPriority(node, answer if isinstance(answer, int) else 0) for node, answer in answers.items()]

    def preempt(self, call: PreemptionArgs) -> PreemptionResult:
        # From 1.38, kube-scheduler also sends the nodes that only our filter refused, with no victims. Earlier releases
        # leave them out, and `prospects` covers them in both cases.
        pod, victims = facts_of(call.pod), {node: found for node, found in call.victims().items() if found.pods}
        if not pod.may_preempt:
            return PreemptionResult({})
        prospects = self._preemptions.prospects(pod, victims)
        answers = self._score_cache.for_pod(pod, [*victims, *prospects], self._informers.register)
        if self._preemptions.must_wait(pod, {node: answers[node] for node in prospects}):
            return PreemptionResult({})
        kept = {}
        for node, proposed in victims.items():
            if isinstance(answer := answers[node], Obstacle) and answer.block is ObstacleKind.NO_DISK:
                continue
            with contained(f"choosing victims for {pod.key} on {node}"):
                if corrected := self._correct_victims(pod, node, proposed):
                    kept[node] = corrected
        if not kept:
            self._requeuer.dropped(pod, {node: answers[node] for node in victims})
            return PreemptionResult({})
        uids = {node: [victim.uid for victim in found.pods or ()] for node, found in kept.items()}
        nodes = [node for node in kept if self._preemptions.is_under_way(pod, node, uids[node])]
        if not nodes and self._search and self._search.holds_back(pod, min(map(self._cost, kept, kept.values()))):
            return PreemptionResult({})
        nodes = nodes or list(kept)
        self._preemptions.named(pod, {node: uids[node] for node in nodes})
        return PreemptionResult({node: kept[node] for node in nodes})

    def _cost(self, node: str, victims: MetaVictims) -> Cost:
        """Victims that break a budget cost more than any that do not."""
        if victims.violations:
            return Cost(math.inf)
        cached = self._informers.accounts.nodes[node]
        known = cached.unpinned | cached.bound
        return cost_of(known[victim.uid] for victim in victims.pods or () if victim.uid in known)

    def _correct_victims(self, pod: PodFacts, node: str, proposed: MetaVictims) -> MetaVictims | None:
        informers, uids = self._informers, [victim.uid for victim in proposed.pods or ()]
        cached, host = informers.accounts.nodes.get(node), informers.hostnames.items.get(node)
        count = partial(violations, informers.budgets.items.values())
        if cached is None:
            return None
        corrected = select_victims(cached, pod, uids, count, dict(host.allocatable) if host else None)
        if not corrected:
            return None
        known = cached.unpinned | cached.bound
        before = count(known[uid] for uid in uids if uid in known)
        after = count(known[uid] for uid in corrected if uid in known)
        return MetaVictims(list(map(MetaPod, corrected)), max(proposed.violations - before, 0) + after)
