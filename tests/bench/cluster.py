"""The lab, for the suites that measure hostfit's real pods."""

import contextlib

from tests.e2e.kit import Kit
from tests.lab.choice import choose_lab
from tests.lab.east import East
from tests.lab.shell import LabError


@contextlib.contextmanager
def lab_kit():
    """A Kit on this checkout's running lab, cleared as for a test, or else on one that lasts for the block."""
    lab = choose_lab()
    if not lab.made_up_hardware:
        raise LabError("Benchmarks of pods need the namespace lab, and so root on Linux.")
    with contextlib.ExitStack() as cleanup:
        if not lab.is_running():
            cleanup.callback(lab.down)
        lab.up()
        kit = Kit(lab)
        kit.clear()
        cleanup.callback(kit.clear)
        kit.keep_agents()
        yield kit


@contextlib.contextmanager
def two_kits():
    """The same, and a Kit on the second cluster."""
    with lab_kit() as kit, contextlib.ExitStack() as cleanup:
        east = East(kit.lab)
        if not east.is_running():
            cleanup.callback(east.down)
        east.up()
        there = Kit(east)
        cleanup.callback(there.clear)
        cleanup.callback(kit.clear)
        there.keep_agents()
        yield kit, there
