"""What /proc says of the machine and of a process."""

import contextlib
import os
import platform
import re
import time
from pathlib import Path

from tests.lab.shell import LabError


def describe_hardware():
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}, {memory:.0f} GiB, "
        f"Python {platform.python_version()}, load average {os.getloadavg()[0]:.1f}"
    )


def resident_mib(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def percent_of_a_core(pid, seconds):
    """Watches all of the process's threads for so long."""
    before = cpu_seconds(pid)
    time.sleep(seconds)
    return 100 * (cpu_seconds(pid) - before) / seconds


def process_of(pod, name=None):
    """The ID that the machine has for the process of a lab pod's named container, or its first."""
    status = next(item for item in pod["status"]["containerStatuses"] if name in (None, item["name"]))
    container = status["containerID"].rpartition("/")[2]
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # It has ended.
            if container in (process / "cgroup").read_text():
                return int(process.name)
    raise LabError(f"No process of this machine belongs to the pod {pod['metadata']['name']}.")
