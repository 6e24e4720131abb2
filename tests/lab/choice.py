"""Picks the sort of lab."""

import os
import sys

from tests.lab import kind_lab
from tests.lab.namespace_lab import NamespaceLab
from tests.lab.paths import INTERFACE
from tests.lab.shell import LabError


def choose_lab():
    """The lab that LAB names, else the one that this checkout started, else the one that can run here."""
    wanted = os.environ.get("LAB", "")
    if wanted not in ("", "kind", "namespaces"):
        raise LabError(f"LAB is {wanted!r}. Write LAB=namespaces or LAB=kind.")
    started = "kind" if kind_lab.MARKER.exists() else "namespaces" if (INTERFACE / "state").is_symlink() else ""
    if wanted and started and wanted != started:
        raise LabError(f"This checkout has a lab on {started}. Run `make lab-down LAB={started}` first.")
    wanted = wanted or started
    has_namespaces = sys.platform == "linux" and os.geteuid() == 0
    if wanted == "kind" or (not wanted and not has_namespaces and kind_lab.container_engine()):
        return kind_lab.KindLab()
    if not has_namespaces:
        raise LabError("The lab needs root on Linux, or Docker or Podman for kind. `make test-unit` needs neither.")
    return NamespaceLab()
