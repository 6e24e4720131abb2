"""Where the virtual nodes answer, and what is wrong with that. The Nodes and the ClusterTargets both show it."""

from collections.abc import Callable
from dataclasses import dataclass

from hostfit.api import names
from hostfit.api.conditions import ConditionValue, Status
from hostfit.concurrency.tasks import notify

NO_SIGNER = "none"
_UNVERIFIED = "kubectl logs and exec fail if the API server verifies kubelets, since the certificate is not issued"


@dataclass(frozen=True)
class KubeletOptions:
    namespace: str
    pod_name: str | None = None
    signer: str = names.KUBELET_SIGNER
    port: int = names.KUBELET_PORT


class KubeletEndpoint:
    def __init__(self, options: KubeletOptions) -> None:
        self.options = options
        self.listeners: list[Callable[[], None]] = []
        self.reset()

    def reset(self) -> None:
        self.is_known = False
        """False until the server has started or failed. Until then the last leader's address and warnings stay."""
        self.address: str | None = None
        self._problems: dict[str, str | None] = {}

    def publish(self, address: str) -> None:
        self._update(address, {names.STREAMS_UNAVAILABLE: None})

    def withdraw(self, cause: str) -> None:
        problem = f"kubectl logs, exec and port-forward do not reach its pods, since {cause}"
        self._update(None, {names.STREAMS_UNAVAILABLE: problem, names.CERTIFICATE_NOT_ISSUED: None})

    def certified(self, problem: str | None) -> None:
        self._problems[names.CERTIFICATE_NOT_ISSUED] = problem and f"{_UNVERIFIED}: {problem}"
        notify(self.listeners)

    def warnings(self, before: Status) -> list[ConditionValue]:
        """A warning that this process has not checked yet stays, so that a failover changes no status."""
        known = {name: before.condition(name) for name in (names.STREAMS_UNAVAILABLE, names.CERTIFICATE_NOT_ISSUED)}
        problems = {name: one.message if one else None for name, one in known.items()} | self._problems
        return [ConditionValue(name, True, name, problem) for name, problem in problems.items() if problem]

    def _update(self, address: str | None, problems: dict[str, str | None]) -> None:
        if not (self.is_known and address == self.address and problems.items() <= self._problems.items()):
            self.is_known, self.address = True, address
            self._problems |= problems
            notify(self.listeners)
