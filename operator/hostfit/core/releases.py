"""The releases of Kubernetes that hostfit knows, and how their kubelets differ in what they admit.

To add a release, compare its pkg/kubelet/cm and pkg/features with those of the last one, and add a row to `RELEASES`.
"""

import functools
from enum import Enum, auto
from typing import NamedTuple

from hostfit.api.version import Version, parse_version


class UncoreOrder(Enum):
    """How prefer-align-cpus-by-uncorecache takes CPUs."""

    WHOLE_CORES = auto()
    """A part of a cache is taken only in whole cores."""
    ODD_COUNTS = auto()
    """An odd number of CPUs can come from one cache too."""
    WHOLE_CACHES_FIRST = auto()
    """As before, and a whole cache is taken even if it is smaller than the mean."""


class Rules(NamedTuple):
    """The defaults are the rules of 1.34."""

    checks_memory_groups: bool = True
    """The Memory Manager refuses zones from the Topology Manager that cut across a group of zones."""
    reads_pod_resources: bool = True
    """A pod with spec.resources gets no exclusive CPUs or memory. Otherwise its containers do, if it is Guaranteed."""
    hints_only_device_zones: bool = False
    """A device resource's hints are made only of the zones that have such a device."""
    uncore_order: UncoreOrder = UncoreOrder.ODD_COUNTS
    spreads_by_core: bool = False
    """distribute-cpus-across-cores takes a CPU from each core in turn. Otherwise it takes the lowest IDs."""
    distributes_over_affinity: bool = False
    """distribute-cpus-across-numa uses all the zones that the Topology Manager chose, and not the fewest."""


class Release(NamedTuple):
    since: tuple[int, int, int]
    rules: tuple[Rules, ...]
    """There are several where kubelets of this version differ, or may. The likeliest is first."""
    gates_on: frozenset[str]
    """Those of `GATES` that are on by default."""


GATES = frozenset(
    {
        "AllAlpha",
        "AllBeta",
        "CPUManager",
        "DRAExtendedResource",
        "InPlacePodVerticalScalingExclusiveCPUs",
        "InPlacePodVerticalScalingExclusiveMemory",
        "MemoryManager",
        "PodLevelResourceManagers",
        "PodLevelResources",
        "SidecarContainers",
        "TopologyManager",
    }
)
"""The feature gates that change admission."""

_ALWAYS_ON = frozenset({"AllBeta", "CPUManager", "MemoryManager", "SidecarContainers", "TopologyManager"})
_1_34 = Rules()
_1_32 = _1_34._replace(reads_pod_resources=False, uncore_order=UncoreOrder.WHOLE_CORES)
_1_36 = _1_34._replace(hints_only_device_zones=True)

RELEASES = (
    Release((1, 31, 0), (_1_32._replace(checks_memory_groups=False),), _ALWAYS_ON),
    Release((1, 32, 0), (_1_32,), _ALWAYS_ON),
    Release((1, 33, 0), (_1_32,), _ALWAYS_ON),
    # OpenShift's kubelet has 1.34's order from this patch on. Others may not.
    Release((1, 33, 6), (_1_32, _1_32._replace(uncore_order=UncoreOrder.ODD_COUNTS)), _ALWAYS_ON),
    Release((1, 34, 0), (_1_34,), _ALWAYS_ON | {"PodLevelResources"}),
    Release((1, 35, 0), (_1_34, _1_36), _ALWAYS_ON | {"PodLevelResources"}),
    # OpenShift's kubelet has 1.36's hints by this patch. Kubernetes' own changelog of 1.35 does not name that change.
    Release((1, 35, 6), (_1_36, _1_34), _ALWAYS_ON | {"PodLevelResources"}),
    Release((1, 36, 0), (_1_36,), _ALWAYS_ON | {"PodLevelResources", "DRAExtendedResource"}),
)
# Kubernetes' development branch after 1.36. Each change may be in 1.37 or only in a later release.
_UNRELEASED = _1_36._replace(
    uncore_order=UncoreOrder.WHOLE_CACHES_FIRST, spreads_by_core=True, distributes_over_affinity=True
)

OLDEST_SUPPORTED = RELEASES[0].since[:2]
NEWEST_KNOWN = RELEASES[-1].since[:2]
ASSUMED_VERSION = "v1.34.3"
"""For a scenario or a report that names no version."""
_CONFIGZ_PERMISSION_SINCE = (1, 33)


def version_of(text: str | None) -> Version | None:
    """None if the text is not a version."""
    try:
        return parse_version(text or ASSUMED_VERSION)
    except ValueError:
        return None


@functools.lru_cache(maxsize=256)
def possible_rules(kubelet_version: str | None) -> tuple[Rules, ...]:
    """The rules that such a kubelet may follow, the likeliest first. Outside the known releases, it is all of them."""
    version = version_of(kubelet_version)
    if version and version.release < OLDEST_SUPPORTED:
        found = [*_rules_in(RELEASES), _UNRELEASED]
    elif version is None or version.release > NEWEST_KNOWN:
        found = [*_rules_in(RELEASES[::-1]), _UNRELEASED]
    elif version.patch is None:
        found = _rules_in(tuple(row for row in RELEASES if row.since[:2] == version.release))
    else:
        exact = (*version.release, version.patch)
        found = _rules_in(tuple(row for row in RELEASES if row.since <= exact)[-1:])
        if version.prerelease:  # It lies between this version and the one before.
            found += _rules_in(tuple(row for row in RELEASES if row.since < exact)[-1:])
    return tuple(dict.fromkeys(found))


def _rules_in(rows: tuple[Release, ...]) -> list[Rules]:
    return [rules for row in rows for rules in row.rules]


def gates_on(kubelet_version: str | None) -> frozenset[str]:
    """The gates that are on by default. Outside the known releases, those of the nearest one."""
    version = version_of(kubelet_version)
    rows = [row for row in RELEASES if version is None or row.since[:2] <= version.release]
    return (rows[-1] if rows else RELEASES[0]).gates_on


def on_by_default_since(gate: str) -> tuple[int, int]:
    return next(row.since[:2] for row in RELEASES if gate in row.gates_on)


def configz_permission(kubelet_version: str | None) -> str:
    """The resource on which such a kubelet by default wants `get` from those who read its /configz."""
    version = version_of(kubelet_version)
    return "nodes/proxy" if version and version.release < _CONFIGZ_PERMISSION_SINCE else "nodes/configz"
