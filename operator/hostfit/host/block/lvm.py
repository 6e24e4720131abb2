"""Runs the node's own lvm, so that the node's configuration, locks and udev apply."""

import json
import re
from dataclasses import dataclass

from hostfit.errors import HostfitError
from hostfit.host.outliving import run_outliving
from hostfit.host.programs import ProgramError, output_and_warnings, run_program

# The IPC namespace is needed because udev signals lvm through a System V semaphore.
ON_NODE = ("nsenter", "--target", "1", "--mount", "--ipc", "--", "lvm")
# From 2.03.26, lvm moves errors and warnings into its output if that is JSON, which lvm.conf may ask of any command.
MESSAGES_ON_STDERR = ("--config", "log/report_command_log=0")
# lvm mentions a duplicate physical volume only in this warning, and not in its report.
UNCHOSEN = re.compile(r"Not using device (\S+) for PV ([-\w]+)")
COLUMNS = {
    "vg": "vg_uuid,vg_attr,vg_extent_size,vg_free",
    "lv": "lv_name,lv_uuid,lv_attr,lv_size,lv_tags,pool_lv,data_percent,metadata_percent",
    "pv": "pv_name,pv_uuid",
    "seg": "segtype",
    "pvseg": "pvseg_start",
}


@dataclass(frozen=True)
class LogicalVolume:
    name: str
    identity: str
    """The identity that its block device has while the volume is active."""
    size: int
    tags: tuple[str, ...]
    active: bool
    has_snapshots: bool
    thin_pool: str | None = None
    """The thin pool that a thin volume is in."""
    attributes: str = ""
    data_percent: float | None = None
    metadata_percent: float | None = None

    @property
    def is_thin_pool(self) -> bool:
        return self.attributes.startswith("t")

    @property
    def zeroes_new_blocks(self) -> bool:
        return self.attributes[7:8] == "z"

    @property
    def has_failed(self) -> bool:
        """Whether a thin pool has failed, has run out of data space, or cannot write its metadata."""
        return self.attributes[8:9] in ("F", "D", "M")


@dataclass(frozen=True)
class VolumeGroup:
    name: str
    uuid: str
    extent: int
    free: int
    problem: str | None
    devices: tuple[str, ...]
    volumes: tuple[LogicalVolume, ...]
    clone: str | None = None
    """A device with the same UUID as one of the physical volumes. lvm uses one of the two, and may pick the copy."""


def _percent(text: str | None) -> float | None:
    return float(text) if text else None


def parse_group(name: str, report: str, warnings: str = "") -> VolumeGroup:
    try:
        (found,) = json.loads(report)["report"]
        (group,) = found["vg"]
        volumes = tuple(
            LogicalVolume(
                name=row["lv_name"],
                identity="dm:LVM-" + (group["vg_uuid"] + row["lv_uuid"]).replace("-", ""),
                size=int(row["lv_size"]),
                tags=tuple(row["lv_tags"].split(",")),
                active=row["lv_attr"][4] == "a",
                has_snapshots=row["lv_attr"][0] in "oO",
                thin_pool=row.get("pool_lv") if row["lv_attr"][6] == "t" and row.get("pool_lv") else None,
                attributes=row["lv_attr"],
                data_percent=_percent(row.get("data_percent")),
                metadata_percent=_percent(row.get("metadata_percent")),
            )
            for row in found["lv"]
        )
        flags = group["vg_attr"]
        problem = None
        if flags[0] != "w":
            problem = "it is read-only"
        elif flags[2] == "x":
            problem = "it is exported: run vgimport"
        elif flags[3] == "p":
            problem = "it lacks a physical volume"
        devices = tuple(row["pv_name"] for row in found["pv"])
        uuids = {row.get("pv_uuid") for row in found["pv"]}
        clone = next((device for device, uuid in UNCHOSEN.findall(warnings) if uuid in uuids), None)
        if clone:
            problem = f"lvm cannot tell one of its physical volumes from {clone}: run vgimportclone on the clone"
        extent, free = int(group["vg_extent_size"]), int(group["vg_free"])
        return VolumeGroup(name, group["vg_uuid"], extent, free, problem, devices, volumes, clone)
    except (ValueError, LookupError, TypeError) as error:
        raise HostfitError(f"lvm's report cannot be read: {error!r}") from error


class Lvm:
    def __init__(self) -> None:
        self._has_asked = False

    def can_activate(self) -> bool:
        if not self._has_asked:
            run_program(*ON_NODE, "version", name="lvm", accept=(0, 5))  # This loads the kernel module.
            self._has_asked = True
        with open("/proc/misc") as drivers:
            return "device-mapper" in drivers.read().split()

    def run(self, command: str, *arguments: str) -> str:
        return self._run(command, *arguments)[0]

    def run_to_the_end(self, command: str, *arguments: str) -> None:
        """It goes on if this container is killed."""
        run_outliving(*ON_NODE, command, *MESSAGES_ON_STDERR, *arguments, name=command)

    def _run(self, command: str, *arguments: str) -> tuple[str, str]:
        driver = () if self.can_activate() else ("--driverloaded", "n")
        return output_and_warnings(*ON_NODE, command, *driver, *MESSAGES_ON_STDERR, *arguments, name=command)

    def group(self, name: str) -> VolumeGroup | None:
        columns = [word for part, fields in COLUMNS.items() for word in ("--configreport", part, "--options", fields)]
        try:
            printed = self._run("fullreport", "--reportformat", "json", "--units", "b", "--nosuffix", *columns, name)
        except ProgramError as error:
            if f'"{name}" not found' in error.stderr:
                return None
            raise
        return parse_group(name, *printed)
