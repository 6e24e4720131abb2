"""The list format that Linux and the kubelet use for sets of CPUs: "0-3,8"."""

import re
from collections.abc import Iterable

_PART = re.compile(r"([0-9]+)(?:-([0-9]+))?")
# Far above any kernel's limit. It keeps a mistyped range from filling memory.
_HIGHEST_CPU = 65535


def parse_cpuset(text: str) -> frozenset[int]:
    """Return the CPUs in a list. Blank text is the empty set, and anything malformed raises ValueError."""
    if not text.strip():
        return frozenset()
    cpus: set[int] = set()
    for part in map(str.strip, text.split(",")):
        match = _PART.fullmatch(part)
        if not match:
            raise ValueError(f"{part!r} is not a CPU or a range: write a list such as 0-3,8")
        first, last = int(match[1]), int(match[2] or match[1])
        if not first <= last <= _HIGHEST_CPU:
            raise ValueError(f"{part!r} must run upwards and end at CPU {_HIGHEST_CPU} or below")
        cpus.update(range(first, last + 1))
    return frozenset(cpus)


def format_cpuset(cpus: Iterable[int]) -> str:
    """Return the list in ascending order, with neighbours joined into ranges."""
    runs: list[list[int]] = []
    for cpu in sorted(set(cpus)):
        if runs and runs[-1][1] == cpu - 1:
            runs[-1][1] = cpu
        else:
            runs.append([cpu, cpu])
    return ",".join(str(first) if first == last else f"{first}-{last}" for first, last in runs)
