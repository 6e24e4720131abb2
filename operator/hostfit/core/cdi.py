"""Decides whether a container runtime applies the CDI devices that hostfit writes. One that does not says nothing."""

import re
from collections.abc import Mapping
from typing import Any

from hostfit.api.names import CDI_DIR
from hostfit.api.text import printable

# The first releases that take CDI devices from the kubelet's own field.
_SINCE = {"containerd": (1, 7, 2), "cri-o": (1, 28, 0)}
_REPLACE = "use containerd 1.7.2 or CRI-O 1.28, or later"


def why_no_cdi(runtime: str, version: str, config: Mapping[str, Any]) -> str | None:
    """Returns the cause and the remedy. `config` holds the settings of containerd's CRI plugin."""
    about = printable(f"{runtime} {version}"[:80])
    if runtime not in _SINCE:
        return f"{about} is not known to have CDI: {_REPLACE}"
    release = tuple(map(int, re.findall("[0-9]+", version)[:3]))
    if release and release < _SINCE[runtime]:
        return f"{about} has no CDI: {_REPLACE}"
    if runtime != "containerd":
        return None
    # It is off by default in 1.7, and on from 2.0, whose later releases drop the setting.
    enabled = config.get("enableCDI")
    if enabled is False or (enabled is None and release < (2,)):
        return f"{about} has CDI turned off: set enable_cdi = true for its CRI plugin, and restart it"
    directories = {str(one).rstrip("/").removeprefix("/var") for one in config.get("cdiSpecDirs") or [CDI_DIR]}
    if CDI_DIR.removeprefix("/var") not in directories:
        return f"{about} does not read {CDI_DIR}: add that to cdi_spec_dirs for its CRI plugin, and restart it"
    return None
