"""Reads from the kubelet's directory whether a pod still has a volume of a CSI driver. It touches no mount."""

from pathlib import Path

import msgspec

_DATA = "vol_data.json"


class _VolumeData(msgspec.Struct, rename="camel"):
    driver_name: str


def is_driver_in_use(kubelet_root: Path, driver: str) -> bool:
    """The kubelet keeps a pod's entry until the driver has unpublished the volume, also across a reboot."""
    mounted = (one / _DATA for one in kubelet_root.glob("pods/*/volumes/kubernetes.io~csi/*"))
    raw = (
        kubelet_root / "plugins/kubernetes.io/csi/volumeDevices" / one.name / "data" / _DATA
        for one in kubelet_root.glob("pods/*/volumeDevices/kubernetes.io~csi/*")
    )
    return any(_driver_in(path) == driver for paths in (mounted, raw) for path in paths)


def _driver_in(path: Path) -> str | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_VolumeData).driver_name
    except (OSError, msgspec.DecodeError):
        return None
