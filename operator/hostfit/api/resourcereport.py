"""What one node found for one HostPathDevice."""

from hostfit.api.base import Model

MAX_LISTED_DEVICES = 32
MAX_LISTED_HOLDERS = 8
MAX_LISTED_REASONS = 16
MAX_LISTED_GROUPS = 16

# The reasons of warnings. They are not an enum, so that a reader also accepts those of a later release.
DEVICE_OVERLAP = "DeviceOverlap"
FIELD_HAS_NO_EFFECT = "FieldHasNoEffect"
# Why a device that exists is withheld from pods.
IS_VOLUME = "IsVolume"
HELD_ELSEWHERE = "HeldElsewhere"
# This is the reason of both a warning and a withheld device.
CDI_UNAVAILABLE = "CDIUnavailable"
# Why a pod has lost a device that is present and healthy.
REPLUGGED = "Replugged"


class DeviceReport(Model):
    """One device that the agent found."""

    id: str
    """The device's stable ID. The kubelet knows its shares as <id>-0, <id>-1 and so on."""
    path: str
    """The matched path on the node."""
    healthy: bool
    """Whether the device can be allocated to pods."""
    problem: str | None = None
    """Why the device is unhealthy."""
    reason: str | None = None
    """The reason code for `problem`.

    It is IsVolume if the device overlaps a volume, HeldElsewhere if a pod holds the device under another name, and
    CDIUnavailable if the device needs CDI and the runtime lacks it. Other problems have no code.
    """
    shares: int
    """The number of containers that can use the device at the same time."""
    numa_node: int | None = None
    """The device's NUMA zone."""
    mode: str | None = None
    """The file's permission bits, in octal."""
    group: int | None = None
    """The ID of the group that owns the file."""
    groups: tuple[int, ...] | None = None
    """The IDs of the groups that own the device files which a holder gets, including members and companions.

    It is absent if `group` is the only one.
    """
    usb: str | None = None
    """The device's USB IDs, port and serial number."""
    holders: tuple[str, ...] = ()
    """The first eight pods that have been allocated the device, as namespace/name."""
    holder_count: int = 0
    """The number of pods that have been allocated the device."""


class LostHolder(Model):
    """A pod whose device is absent or unhealthy, or has been replugged since its container started."""

    namespace: str
    """The pod's namespace."""
    name: str
    """The pod's name."""
    uid: str
    """The pod's UID."""
    device: str
    """The device's last known path, or its ID if no path is known."""
    problem: str
    """What happened to the device."""
    reason: str | None = None
    """It is Replugged if the device is back, so that a restart of the container is all that is needed."""


class ResourceWarning(Model):
    """A warning about a setting that hostfit applies as written, but that is probably a mistake."""

    reason: str
    """The reason code: DeviceOverlap, FieldHasNoEffect or CDIUnavailable."""
    message: str
    """What the agent found, and how to fix it."""


class BlockDeviceUse(Model):
    """A block device that a HostPathDevice matches, or that a pod still holds through one."""

    number: str
    """The device's major:minor numbers."""
    identity: str | None = None
    """The device's stable ID, in the same form as a disk's ID. It is absent if the device has none."""
    path: str
    """The device file on the node."""
    resource_name: str
    """The extended resource name that pods request. Its HostPathDevice may have been deleted."""
    holder: str | None = None
    """One of the pods that hold the device, as namespace/name. It is absent if no pod does."""


class ResourceReport(Model):
    """The state of one HostPathDevice on this node."""

    name: str
    """The HostPathDevice's name."""
    uid: str
    """The HostPathDevice's UID."""
    observed_generation: int
    """The generation of the HostPathDevice that the agent serves."""
    resource_name: str
    """The extended resource name that pods request."""
    registered: bool
    """Whether the kubelet is receiving the device list. With DRA, whether it knows the driver and the slices exist."""
    error: str | None = None
    """Why the resource is not registered."""
    error_reason: str | None = None
    """The reason code for `error`: RegistrationRefused, KubeletUnreachable, DriverNotRegistered or SlicesRefused."""
    refused: str | None = None
    """The limit that the matches exceed, if any. Matches beyond the limit are not offered."""
    healthy_devices: int = 0
    """The number of healthy devices."""
    shares: int = 0
    """The total number of shares of the healthy devices."""
    free_shares: int | None = None
    """The number of those shares that are not allocated to a container. It is absent if unknown."""
    devices: tuple[DeviceReport, ...] = ()
    """The first 32 devices, starting with the unhealthy ones."""
    unmatched: tuple[str, ...] = ()
    """The first 16 reasons why an entry or a match did not result in a device."""
    lost_holders: tuple[LostHolder, ...] = ()
    """The pods whose device is absent or unhealthy, or has been replugged since their container started."""
    warnings: tuple[ResourceWarning, ...] | None = None
    """The first 16 warnings."""
    unavailable: str | None = None
    """Why none of the devices can be allocated at the moment, although they exist."""
