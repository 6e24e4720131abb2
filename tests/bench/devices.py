"""The `devices` suite: the agent's answers beside the peer's and a bare plugin's, and then its footprint."""

import contextlib
import os
import tempfile
import time
from pathlib import Path
from statistics import median

from hostfit.rpc import deviceplugin_pb2 as wire
from tests.bench.footprint import measure_footprint
from tests.bench.plugins import bare_grpcio_plugin, generic_device_plugin, hostfit_agent, plug, refusing_port
from tests.bench.table import Row, TimesFaster, TimesFloor
from tests.lab.shell import LabError, step

STARTS = 15
NEW_DEVICES = 20
RESTARTS = 5
ALLOCATIONS = 2000
# The peer polls. Samples are spread evenly over its periods, so that no lucky phase decides its median.
PEER_SCAN_SECONDS = 5
PEER_SOCKET_CHECK_SECONDS = 1
# After its first list the agent still loads its API client.
SETTLE_SECONDS = 4


def measure(peers):
    if os.geteuid() != 0:
        raise LabError("The suite `devices` makes device nodes and uses the lab, so it needs root.")
    with step("Timing the device plugins"):
        yield from measure_answers(peers.generic_device_plugin)
    yield from measure_footprint()


def measure_answers(peer_program):
    with contextlib.ExitStack() as cleanup:
        # Not under TMPDIR, since a socket's path has at most 107 bytes.
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bench-", dir="/tmp")))
        (folder / "dev").mkdir()
        plug(folder / "dev/tty0")
        pattern = f"{folder}/dev/tty*"
        plugins = [hostfit_agent(folder / "hostfit", pattern, refusing_port(cleanup))]
        if peer_program:
            plugins.append(generic_device_plugin(folder / "peer", pattern, peer_program))
        with_floor = [bare_grpcio_plugin(folder / "floor"), *plugins]
        for plugin in with_floor:
            cleanup.callback(plugin.stop)
            plugin.start()
        time.sleep(SETTLE_SECONDS)
        yield _row("New device to updated list", TimesFaster(300), _new_devices(plugins, folder / "dev"))
        yield _row("Kubelet restart to first list", TimesFaster(150), _in_turns(plugins, RESTARTS, _restart_kubelet))
        yield _row_over_floor("`Allocate` round trip", 1.1, _in_turns(with_floor, ALLOCATIONS, _allocate))
        for plugin in with_floor:
            plugin.stop()
        yield _row_over_floor("Start to first list, API server down", 1.5, _in_turns(with_floor, STARTS, _start))


def _row(measure, target, samples):
    return Row(measure, "ms", target, *(1000 * median(seconds) for seconds in samples))


def _row_over_floor(measure, factor, samples):
    floor, *others = samples
    return _row(measure, TimesFloor(factor, 1000 * median(floor)), others)


def _in_turns(plugins, count, sample):
    """Each plugin's samples. Taking turns gives both the same share of the machine's drift."""
    return list(zip(*([sample(plugin, turn) for plugin in plugins] for turn in range(count)), strict=True))


def _start(plugin, _):
    seconds = plugin.start()
    plugin.stop()  # Or the rest of its start would slow the other's.
    return seconds


def _new_devices(plugins, folder):
    plugged = {}
    for total in range(2, NEW_DEVICES + 2):
        plugged[total] = time.perf_counter()
        plug(folder / f"tty{total}")
        time.sleep(PEER_SCAN_SECONDS / NEW_DEVICES)
    return [list(_delays(plugin.kubelet.stream, plugged)) for plugin in plugins]


def _delays(stream, plugged):
    listing = stream.next_list()
    for total, moment in plugged.items():
        while len(listing.healthy) < total:
            listing = stream.next_list()
        yield listing.arrived - moment


def _restart_kubelet(plugin, turn):
    # The agent backs off from a kubelet that lasts under a second, so one more period passes first.
    time.sleep(PEER_SOCKET_CHECK_SECONDS * (1 + (turn + 0.5) / RESTARTS))
    started = plugin.kubelet.start()
    return plugin.kubelet.first_list().arrived - started


def _allocate(plugin, turn):
    stream = plugin.kubelet.stream
    request = wire.AllocateRequest(container_requests=[{"devices_ids": [stream.healthy[turn % NEW_DEVICES]]}])
    started = time.perf_counter()
    answer = stream.plugin.Allocate(request)
    seconds = time.perf_counter() - started
    if len(answer.container_responses[0].devices) != 1:
        raise LabError(f"Allocate did not grant one device: {answer}")
    return seconds
