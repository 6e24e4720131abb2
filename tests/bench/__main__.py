"""Runs suites, and prints one table. A suite is a function from the peers' paths to rows."""

import argparse
import os
import sys

from tests.bench import (
    binding,
    burst,
    claims,
    devices,
    extender,
    killing,
    placement,
    proxy,
    scale,
    small,
    snapshots,
    status,
    streams,
    victims,
    volumes,
)
from tests.bench.machine import describe_hardware
from tests.bench.table import render
from tests.lab.shell import LabError

SUITES = {
    "devices": devices.measure,
    "small": small.measure,
    "proxy": proxy.measure,
    "status": status.measure,
    "extender": extender.measure,
    "claims": claims.measure,
    "volumes": volumes.measure,
    "snapshots": snapshots.measure,
    "binding": binding.measure,
    "binding-large": binding.measure_large,
    "placement": placement.measure,
    "victims": victims.measure,
    "killing": killing.measure,
    "burst": burst.measure,
    "streams": streams.measure,
    "scale": scale.measure,
}
PEERS = ("generic-device-plugin", "open-local")


def _program(path):
    if not (os.path.isfile(path) and os.access(path, os.X_OK)):
        raise argparse.ArgumentTypeError(f"{path!r} is not an executable file")
    return os.path.abspath(path)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description="Exits with 1 if a target is missed.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)}; by default all")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", type=_program, metavar="PATH", help="measure this peer's program too")
    peers = parser.parse_args()
    if unknown := [name for name in peers.suites if name not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}: choose from {', '.join(SUITES)}")
    rows = []
    try:
        for name in peers.suites or SUITES:
            for row in SUITES[name](peers):
                rows.append(row)
    except LabError as error:
        sys.exit(f"bench: {error}")
    finally:
        # A suite that fails does not lose the figures before it.
        if rows:
            print(f"{render(rows)}\n\nHardware: {describe_hardware()}")
    sys.exit(any(row.met is False for row in rows))


if __name__ == "__main__":
    main()
