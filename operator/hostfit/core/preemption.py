"""Checks the scheduler's victims, which free a node's totals, and mends those that free no zone."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from hostfit.core.accounts import Account
from hostfit.core.admission import release
from hostfit.core.fit import Fit, Outlook, fit
from hostfit.core.pods import PodFacts

Violations = Callable[[Iterable[PodFacts]], int]
"""How many of these pods a disruption budget would not let go."""


def mend_victims(account: Account, pod: PodFacts, proposed: Sequence[str], violations: Violations) -> list[str] | None:
    """UIDs whose end lets the pod fit, or None if no pods of lower priority would do."""
    if _fits_without(account, pod, proposed):
        return list(proposed)
    lower = [other for other in account.bound.values() if other.priority < pod.priority]
    # Pods that hold no zone are there for reasons that only the scheduler knows.
    unknown = [uid for uid in proposed if uid not in account.bound]
    chosen = [account.bound[uid] for uid in proposed if uid in account.bound]
    # The node's totals must still come out: by freeing what the scheduler meant to, or all that the pod asks for.
    least = _total(chosen) & _total([pod])

    def enough(victims: Collection[PodFacts]) -> bool:
        return _total(victims) >= least and _fits_without(account, pod, {victim.uid for victim in victims})

    def cost(victims: list[PodFacts]) -> tuple[int, int, int, int]:
        added = sum(victim not in chosen for victim in victims)
        return violations(victims), max((v.priority for v in victims), default=0), len(victims), added

    def fewest(victims: list[PodFacts]) -> list[PodFacts]:
        """Spares whom it can, the most precious first."""
        for spared in sorted(victims, key=lambda v: (-violations([v]), -v.priority, v in chosen, v.demand.peak.cpus)):
            if enough(rest := [victim for victim in victims if victim is not spared]):
                victims = rest
        return victims

    starts = [
        lower,
        *([other for other in lower if other.uid in uids or other in chosen] for uids in _by_zone(account)),
    ]
    best = min((fewest(start) for start in starts if enough(start)), key=cost, default=None)
    return None if best is None else [*unknown, *(victim.uid for victim in best)]


def _fits_without(account: Account, pod: PodFacts, victims: Collection[str]) -> bool:
    outlook = account.outlook(pod, without=victims)
    if outlook is None:
        return False
    # The pod waits for the victims to end, so pods that are already ending will have gone too.
    state = outlook.node.state
    for holding in outlook.node.holdings:
        if holding.uid in victims or (holding.uid and holding in outlook.leaving):
            state = release(state, holding)
    return isinstance(fit(Outlook(replace(outlook.node, state=state), outlook.arriving), pod.demand), Fit)


def _total(pods: Iterable[PodFacts]) -> Counter[str]:
    total: Counter[str] = Counter()
    for peak in (pod.demand.peak for pod in pods):
        total.update(dict((("cpu", peak.cpus), *peak.memory, *peak.devices)))
    return total


def _by_zone(account: Account) -> Iterable[set[str | None]]:
    """The holders of each zone."""
    if account.report is None:
        return ()
    state, holders = account.report.state, dict[int, set[str | None]]()
    before = state.free_cpus_by_zone()
    for holding in account.report.holdings:
        zones = {zone for zone, free in release(state, holding).free_cpus_by_zone().items() if free > before[zone]}
        zones.update(zone for held in (*(holding.memory or ()), *(holding.devices or ())) for zone in held.zones)
        for zone in zones:
            holders.setdefault(zone, set()).add(holding.uid)
    return holders.values()
