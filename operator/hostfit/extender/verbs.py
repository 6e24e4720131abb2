"""Filter, prioritize and preempt: answers that change nothing."""

from functools import partial

from hostfit.core.answers import Answers
from hostfit.core.budgets import violations
from hostfit.core.fit import Block, Obstacle, fit
from hostfit.core.pods import PodFacts, facts_of
from hostfit.core.preemption import mend_victims
from hostfit.extender.waker import Waker
from hostfit.extender.watches import Watches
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


class Verbs:
    def __init__(self, watches: Watches, answers: Answers, waker: Waker) -> None:
        self._watches = watches
        self._answers = answers
        self._waker = waker

    def filter(self, call: Args) -> FilterResult:
        pod, whole = facts_of(call.pod), call.whole_nodes()
        answers = self._answers.of(pod, whole or call.node_names or ())
        passed, full, closed = [], {}, {}
        for node, answer in answers.items():
            if isinstance(answer, int):
                passed.append(node)
            elif answer.block is Block.CLOSED:
                closed[node] = answer.summary
            else:
                full[node] = answer.summary
        if len(full) <= MOST_WITH_FIGURES:
            full = {node: self._with_figures(pod, node) or summary for node, summary in full.items()}
        if passed:
            self._waker.passed(pod)
        elif pod.uid:
            self._waker.refused(pod, answers)
        if whole is None:
            return FilterResult(None, passed, full, closed)
        return FilterResult(NodeList([whole[node] for node in passed]), None, full, closed)

    def _with_figures(self, pod: PodFacts, node: str) -> str | None:
        found = fit(self._watches.accounts.outlook(node, pod), pod.demand)
        return str(found) if isinstance(found, Obstacle) else None

    def prioritize(self, call: Args) -> list[HostPriority]:
        answers = self._answers.of(facts_of(call.pod), call.whole_nodes() or call.node_names or ())
        return [HostPriority(node, answer if isinstance(answer, int) else 0) for node, answer in answers.items()]

    def preempt(self, call: PreemptionArgs) -> PreemptionResult:
        pod, kept = facts_of(call.pod), {}
        count = partial(violations, list(self._watches.budgets.items.values()))
        for node, proposed in call.victims().items():
            account, uids = self._watches.accounts.nodes.get(node), [victim.uid for victim in proposed.pods or ()]
            if account and (mended := mend_victims(account, pod, uids, count)):
                before, after = (count(account.bound[u] for u in some if u in account.bound) for some in (uids, mended))
                kept[node] = MetaVictims(list(map(MetaPod, mended)), max(proposed.violations - before, 0) + after)
        return PreemptionResult(kept)
