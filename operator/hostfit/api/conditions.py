"""Conditions, as kstatus (Flux, Helm) and `kubectl wait` read them."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from hostfit.api.base import Model

MAX_MESSAGE = 2048
_ALWAYS_PRESENT = ("Ready", "Reconciling", "Stalled", "DevicesFound", "DisksReady", "Reachable", "Authorized")


class Condition(Model):
    """One aspect of the resource's state."""

    type: str
    """The type of the condition, such as Ready."""
    status: Literal["True", "False", "Unknown"]
    """Whether the condition is True, False or Unknown."""
    reason: str
    """A one-word reason code for the status, for use by programs."""
    message: str = ""
    """A human-readable explanation of the status."""
    observed_generation: int = 0
    """The generation of the resource that the condition is based on."""
    last_transition_time: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    """When the status last changed."""


class Status(Model):
    # With -1, a resource that the operator has not yet seen reads as in progress, and not as healthy.
    observed_generation: int = -1
    """The generation that the operator last acted on. It is -1 until the operator has seen the resource."""
    conditions: Annotated[
        tuple[Condition, ...],
        Field(json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    ] = ()
    """The resource's conditions."""

    def condition(self, name: str) -> Condition | None:
        return next((condition for condition in self.conditions if condition.type == name), None)

    def is_ready_for(self, generation: int) -> bool:
        ready = self.condition("Ready")
        return ready is not None and ready.status == "True" and ready.observed_generation == generation


class LastGood(Model):
    """The last spec that the operator could parse. It stays in force for as long as a later spec cannot be parsed."""

    generation: int
    """The generation of that spec."""
    spec: str
    """That spec, as JSON."""


class RecordingStatus(Status):
    last_good: LastGood | None = None


class ConditionValue(NamedTuple):
    """A condition without its generation and transition time."""

    type: str
    holds: bool
    reason: str
    message: str


Phase = Literal["Ready", "Reconciling", "Stalled"]


def health(phase: Phase, reason: str, message: str) -> list[ConditionValue]:
    """The conditions Ready, Reconciling and Stalled, of which exactly one is true."""
    return [
        ConditionValue(name, name == phase, reason, message if name in (phase, "Ready") else "")
        for name in ("Ready", "Reconciling", "Stalled")
    ]


def is_warning(condition: Condition | ConditionValue) -> bool:
    """A warning is a condition that is present only while it is true, and whose type equals its reason."""
    return condition.type == condition.reason and condition.type not in _ALWAYS_PRESENT


def warnings(status: Status) -> list[Condition]:
    return list(filter(is_warning, status.conditions))


def stamp(findings: Iterable[ConditionValue], previous: Status, generation: int, now: str) -> tuple[Condition, ...]:
    """Turns values into conditions. A condition whose status has not changed keeps its transition time."""
    conditions = []
    for value in findings:
        status: Literal["True", "False"] = "True" if value.holds else "False"
        old = previous.condition(value.type)
        conditions.append(
            Condition(
                type=value.type,
                status=status,
                reason=value.reason,
                message=value.message[:MAX_MESSAGE],
                observed_generation=generation,
                last_transition_time=old.last_transition_time if old and old.status == status else now,
            )
        )
    return tuple(conditions)
