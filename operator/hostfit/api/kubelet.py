"""The kubelet's settings that decide which pods it admits."""

from typing import Literal

from pydantic import Field

from hostfit.api.base import Model

Source = Literal["configz", "files", "unknown"]


class KubeletSettings(Model):
    """The kubelet's settings that decide which pods it admits. An absent field is unknown."""

    source: Source = "unknown"
    """Where the settings were learned: the kubelet's /configz endpoint, or its command line and files."""

    topology_manager_policy: str | None = None
    """How strictly resources must share a NUMA zone: none, best-effort, restricted or single-numa-node."""

    topology_manager_scope: str | None = None
    """What is aligned as one unit: container or pod."""

    topology_manager_policy_options: dict[str, str] | None = None
    """Options of the topology policy, such as prefer-closest-numa-nodes."""

    cpu_manager_policy: str | None = None
    """Whether containers can hold exclusive CPUs (static) or not (none)."""

    cpu_manager_policy_options: dict[str, str] | None = None
    """Options of the CPU policy, such as full-pcpus-only."""

    reserved_system_cpus: str | None = Field(default=None, alias="reservedSystemCPUs")
    """CPUs kept for the system, such as 0-1,8. Empty if none are named; the kubelet may still reserve some by count."""

    memory_manager_policy: str | None = None
    """Whether the memory of Guaranteed pods is pinned to zones (Static) or not (None)."""

    feature_gates: dict[str, bool] | None = None
    """Feature gates that affect admission and are set explicitly. The rest have their version's default."""

    problem: str | None = None
    """Why some settings are unknown."""
