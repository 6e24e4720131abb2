"""Filter, prioritize and preempt: answers that change nothing."""

from functools import partial

from hostfit.api.names import SOURCE_LABEL
from hostfit.core.answers import Answers
from hostfit.core.budgets import violations
from hostfit.core.fit import Block, Obstacle, fit
from hostfit.core.pods import facts_of
from hostfit.core.preemption import mend_victims
from hostfit.extender.holds import EXPIRED, has_expired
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
        if has_expired(pod):
            return FilterResult(None, [], {}, dict.fromkeys(whole or call.node_names or (), EXPIRED))
        register = self._watches.register
        answers = register.answers(self._answers, pod, whole or call.node_names or ())
        passed, full, closed = [], {}, {}
        for node, answer in answers.items():
            if isinstance(answer, int):
                passed.append(node)
            elif answer.block is Block.CLOSED or answer.block is Block.NO_DISK:
                closed[node] = answer.summary
            else:
                full[node] = answer.summary
        for reasons in (full, closed):
            if len(reasons) <= MOST_WITH_FIGURES:
                for node in reasons:
                    reasons[node] = str(
                        fit(self._watches.accounts.outlook(node, pod), pod.demand, register.needs(pod, node))
                    )
        if passed:
            self._waker.passed(pod)
        elif pod.uid:
            self._waker.refused(pod, answers)
        if whole is None:
            return FilterResult(None, passed, full, closed)
        return FilterResult(NodeList([whole[node] for node in passed]), None, full, closed)

    def prioritize(self, call: Args) -> list[HostPriority]:
        pod = facts_of(call.pod)
        answers = self._watches.register.answers(self._answers, pod, call.whole_nodes() or call.node_names or ())
        return [HostPriority(node, answer if isinstance(answer, int) else 0) for node, answer in answers.items()]

    def preempt(self, call: PreemptionArgs) -> PreemptionResult:
        pod, kept = facts_of(call.pod), {}
        if SOURCE_LABEL in dict(pod.labels):  # Another cluster's pod takes only room that is free.
            return PreemptionResult({})
        count = partial(violations, list(self._watches.budgets.items.values()))
        victims = call.victims()
        answers = self._watches.register.answers(self._answers, pod, victims)
        for node, proposed in victims.items():
            if isinstance(answer := answers[node], Obstacle) and answer.block is Block.NO_DISK:
                continue
            account, uids = self._watches.accounts.nodes.get(node), [victim.uid for victim in proposed.pods or ()]
            if account and (mended := mend_victims(account, pod, uids, count)):
                before, after = (count(account.bound[u] for u in some if u in account.bound) for some in (uids, mended))
                kept[node] = MetaVictims(list(map(MetaPod, mended)), max(proposed.violations - before, 0) + after)
        return PreemptionResult(kept)
