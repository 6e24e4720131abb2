"""The kubelet's settings under which the admission model may be wrong.

This module is outside `core.admission` so that the agent can use it without loading the model.
"""

from collections.abc import Sequence

from hostfit.api.kubelet import KubeletSettings
from hostfit.api.zones import NodeCapacity, Zone
from hostfit.core.releases import GATES, gates_on

# Up to this many zones, every set of zones is tried.
MOST_ZONES = 12
# To follow distribute-cpus-across-numa takes 15 ms on this many zones, and over half a second on 12.
MOST_ZONES_TO_DISTRIBUTE = 8
GATES_FIELD = "featureGates"

BY_UNCORE_CACHE, ACROSS_ZONES = "prefer-align-cpus-by-uncorecache", "distribute-cpus-across-numa"
ACROSS_CORES = "distribute-cpus-across-cores"
# The first release's extender does not model these, and relies on the agent to say so.
_LATER_OPTIONS = (ACROSS_ZONES, BY_UNCORE_CACHE)
_CPU_OPTIONS = ("full-pcpus-only", "strict-cpu-reservation", ACROSS_CORES, *_LATER_OPTIONS)
# The model is right with these on or off. The kubelet assigns nothing to a resource that DRA backs.
_HARMLESS = ("DRAExtendedResource",)

Gates = tuple[tuple[str, bool], ...]


def is_on(options: dict[str, str] | None, name: str) -> bool:
    """Reads a policy option as the kubelet does."""
    return (options or {}).get(name, "").lower() in ("1", "t", "true")


def unmodelled_settings(settings: KubeletSettings) -> tuple[str, ...]:
    """Each setting that is unknown, or that changes admission in a way that the model does not follow."""
    policy = settings.topology_manager_policy
    found = [
        *_choice("topologyManagerPolicy", policy, "none", "best-effort", "restricted", "single-numa-node"),
        *_choice("cpuManagerPolicy", settings.cpu_manager_policy, "none", "static"),
        *_choice("memoryManagerPolicy", settings.memory_manager_policy, "None", "Static"),
    ]
    if policy != "none":
        found += _choice("topologyManagerScope", settings.topology_manager_scope, "container", "pod")
        found += _options("topologyManagerPolicyOptions", settings.topology_manager_policy_options)
    if settings.cpu_manager_policy != "none":
        found += _options("cpuManagerPolicyOptions", settings.cpu_manager_policy_options)
    return judge_gates(found, gates_of(settings), settings.version)


def unmodelled_on(settings: KubeletSettings, zones: Sequence[Zone], for_first_release: bool = False) -> tuple[str, ...]:
    """The same for a node with these zones. With `for_first_release`, also what that release's extender lacks."""
    with_cpus = [zone.cpus for zone in zones if zone.cpus.capacity]
    is_beyond = {
        ACROSS_ZONES: len(with_cpus) > MOST_ZONES_TO_DISTRIBUTE,
        BY_UNCORE_CACHE: not all(cpus.uncore_caches for cpus in with_cpus),
    }
    beyond = [entry for name, entry in later_options(settings).items() if for_first_release or is_beyond[name]]
    return (*beyond, *unmodelled_settings(settings))


def later_options(settings: KubeletSettings) -> dict[str, str]:
    """The options in force that the first release does not model, each with its entry in `unmodelled`."""
    options = (settings.cpu_manager_policy != "none" and settings.cpu_manager_policy_options) or {}
    return {name: f"cpuManagerPolicyOptions: {name}={options[name]}" for name in _LATER_OPTIONS if is_on(options, name)}


def unmodelled_in(report: NodeCapacity) -> tuple[str, ...]:
    """What this release cannot predict of a reported node. The agent's own list may be meant for another release."""
    if (settings := report.kubelet) is None:
        return report.unmodelled
    found = list(report.unmodelled)
    if later := later_options(settings).values():
        beyond = [entry for entry in unmodelled_on(settings, report.zones) if entry in later]
        found = [*beyond, *(entry for entry in found if entry not in later)]
    return judge_gates(found, gates_of(settings), settings.version)


def gates_of(settings: KubeletSettings | None) -> Gates:
    """The gates that change admission and are set explicitly."""
    gates = (settings and settings.feature_gates) or {}
    return tuple(sorted(item for item in gates.items() if item[0] in GATES))


def judge_gates(unmodelled: Sequence[str], gates: Gates, kubelet_version: str | None) -> tuple[str, ...]:
    """The list, with just those of these gates that are unmodelled in a kubelet of this version."""
    if not gates:
        return tuple(unmodelled)
    defaults = gates_on(kubelet_version)
    is_unmodelled = {
        f"{GATES_FIELD}: {gate}={str(on).lower()}": on != (gate in defaults) and gate not in _HARMLESS
        for gate, on in gates
    }
    return (*(entry for entry in unmodelled if entry not in is_unmodelled), *filter(is_unmodelled.get, is_unmodelled))


def _choice(field: str, value: str | None, *modelled: str) -> list[str]:
    return [] if value in modelled else [f"{field}: {'unknown' if value is None else value}"]


def _options(field: str, options: dict[str, str] | None) -> list[str]:
    if options is None:
        return [f"{field}: unknown"]
    return [f"{field}: {name}={value}" for name, value in sorted(options.items()) if not _is_modelled(name, value)]


def _is_modelled(name: str, value: str) -> bool:
    if name == "max-allowable-numa-nodes":
        return value.isdecimal() and len(value) < 4 and int(value) <= MOST_ZONES
    return name in (*_CPU_OPTIONS, "prefer-closest-numa-nodes") or value.lower() in ("0", "f", "false")
