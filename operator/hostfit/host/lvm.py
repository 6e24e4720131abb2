"""The node's own lvm, with the node's configuration, locks and udev."""

import json
from dataclasses import dataclass

from hostfit.errors import HostfitError
from hostfit.host.programs import run_program

# udev tells lvm that it is done through a System V semaphore.
ON_NODE = ("nsenter", "--target", "1", "--mount", "--ipc", "--", "lvm")
COLUMNS = {
    "vg": "vg_uuid,vg_attr,vg_extent_size,vg_free",
    "lv": "lv_name,lv_uuid,lv_attr,lv_size,lv_tags",
    "pv": "pv_name",
    "seg": "segtype",
    "pvseg": "pvseg_start",
}


@dataclass(frozen=True)
class LogicalVolume:
    name: str
    identity: str
    """Its block device's, while it is active."""
    size: int
    tags: tuple[str, ...]
    active: bool
    has_snapshots: bool


@dataclass(frozen=True)
class Group:
    name: str
    uuid: str
    extent: int
    free: int
    problem: str | None
    devices: tuple[str, ...]
    volumes: tuple[LogicalVolume, ...]


def parse_group(name: str, report: str) -> Group:
    try:
        (found,) = json.loads(report)["report"]
        (group,) = found["vg"]
        volumes = tuple(
            LogicalVolume(
                row["lv_name"],
                "dm:LVM-" + (group["vg_uuid"] + row["lv_uuid"]).replace("-", ""),
                int(row["lv_size"]),
                tuple(row["lv_tags"].split(",")),
                row["lv_attr"][4] == "a",
                row["lv_attr"][0] in "oO",
            )
            for row in found["lv"]
        )
        flags = group["vg_attr"]
        problem = "it is read-only" if flags[0] != "w" else "it lacks a physical volume" if flags[3] == "p" else None
        devices = tuple(row["pv_name"] for row in found["pv"])
        return Group(
            name, group["vg_uuid"], int(group["vg_extent_size"]), int(group["vg_free"]), problem, devices, volumes
        )
    except (ValueError, LookupError, TypeError) as error:
        raise HostfitError(f"lvm's report cannot be read: {error!r}") from error


class Lvm:
    def __init__(self) -> None:
        self._has_asked = False

    def can_activate(self) -> bool:
        if not self._has_asked:
            run_program(*ON_NODE, "version", name="lvm", accept=(0, 5))  # It loads the kernel's module.
            self._has_asked = True
        with open("/proc/misc") as drivers:
            return "device-mapper" in drivers.read().split()

    def run(self, command: str, *arguments: str) -> str:
        driver = () if self.can_activate() else ("--driverloaded", "n")
        return run_program(*ON_NODE, command, *driver, *arguments, name=command)

    def group(self, name: str) -> Group | None:
        columns = [word for part, fields in COLUMNS.items() for word in ("--configreport", part, "--options", fields)]
        try:
            report = self.run("fullreport", "--reportformat", "json", "--units", "b", "--nosuffix", *columns, name)
        except HostfitError as error:
            if f'"{name}" not found' in str(error):
                return None
            raise
        return parse_group(name, report)
