"""What is known about a target, and the conditions that follow from it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hostfit.api import names
from hostfit.api.conditions import ConditionValue, health
from hostfit.api.text import some


def absence_of(namespace: str) -> str:
    return f"the namespace {namespace} does not exist there"


@dataclass(frozen=True)
class TargetInfo:
    """The result of probing a target that answers."""

    cluster_id: str
    has_hostfit: bool
    """Whether the scheduler `hostfit` runs in the target, or is about to."""
    has_guest_class: bool
    namespaces: Mapping[str, str | None]
    """For each namespace, why it cannot be used, or None."""
    cannot_judge: str | None = None
    """For a target without hostfit, why its nodes cannot be checked from here."""
    without_events: frozenset[str] = frozenset()
    """The usable namespaces whose Events the ServiceAccount may not read."""

    def lacks(self, namespace: str) -> bool:
        return self.namespaces.get(namespace) == absence_of(namespace)

    @property
    def usable(self) -> list[str]:
        return [name for name, problem in self.namespaces.items() if problem is None]

    def has_events(self, namespace: str) -> bool:
        return self.namespaces.get(namespace, "unknown") is None and namespace not in self.without_events

    def is_worse_than(self, before: "TargetInfo | None") -> bool:
        """Whether acting on this result would fail pods, stop watching them, or change how they are placed."""
        if any(self.lacks(name) and not (before and before.lacks(name)) for name in self.namespaces):
            return True
        if before is None or before.cluster_id != self.cluster_id:
            return False
        return (
            any(self.namespaces.get(name) for name in before.usable)
            or (before.has_hostfit and not self.has_hostfit)
            or (before.has_guest_class and not self.has_guest_class)
            or bool(self.cannot_judge and not before.cannot_judge)
            or any(map(before.has_events, self.without_events))
        )


@dataclass(frozen=True)
class Fault:
    reason: str
    message: str
    answers: bool = False
    """True if the target is reachable but rejects our requests."""
    is_lasting: bool = False
    """True if retrying cannot help, and a user has to change something."""


CONNECTING = Fault("Connecting", "hostfit has not reached the cluster yet")


def why_refused(state: TargetInfo | Fault, namespace: str) -> str | None:
    """Why the target accepts no pod from this namespace at the moment, or None."""
    if isinstance(state, Fault):
        return state.message
    return state.cannot_judge or state.namespaces.get(namespace, CONNECTING.message)


def conditions_of(state: TargetInfo | Fault, namespaces: Collection[str]) -> list[ConditionValue]:
    """The ClusterTarget's conditions. It stays Ready as long as one of its namespaces can be used."""
    if isinstance(state, Fault):
        return [
            *health("Stalled" if state.is_lasting else "Reconciling", state.reason, state.message),
            ConditionValue("Reachable", state.answers, "Answering" if state.answers else state.reason, state.message),
            ConditionValue("Authorized", False, state.reason if state.answers else "NotChecked", state.message),
        ]
    problems = {name: problem for name in namespaces if (problem := why_refused(state, name))}
    usable = [name for name in namespaces if name not in problems]
    summary = some(list(dict.fromkeys(problems.values())), separator="; ")
    taking = f"takes pods of {some(usable, 8)}" + (f", but {summary}" if problems else "")
    return [
        *(health("Ready", "Connected", taking) if usable else health("Reconciling", "RightsMissing", summary)),
        ConditionValue("Reachable", True, "Answering", ""),
        ConditionValue("Authorized", not problems, "RightsMissing" if problems else "RightsGranted", summary),
        *_event_warnings([name for name in usable if name in state.without_events]),
    ]


def _event_warnings(namespaces: list[str]) -> list[ConditionValue]:
    message = f"pods show no Events from there, since the ServiceAccount may not watch Events in {some(namespaces)}"
    return [ConditionValue(names.EVENTS_NOT_COPIED, True, names.EVENTS_NOT_COPIED, message)] if namespaces else []
