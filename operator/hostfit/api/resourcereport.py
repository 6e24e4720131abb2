"""What one node found for one HostPathDevice."""

from hostfit.api.base import Model

MAX_LISTED_DEVICES = 64


class DeviceReport(Model):
    """One device."""

    id: str
    """The device's stable ID. The kubelet knows its shares as <id>-0, <id>-1 and so on."""
    path: str
    """The matched path on the node."""
    healthy: bool
    """Whether pods can get it."""
    problem: str | None = None
    """Why it is not healthy."""
    shares: int
    """How many containers may hold it at once."""


class ResourceReport(Model):
    """One HostPathDevice on this node."""

    name: str
    """The HostPathDevice's name."""
    uid: str
    """Its UID."""
    observed_generation: int
    """The generation that the agent serves."""
    resource_name: str
    """The name that pods ask for."""
    registered: bool
    """Whether the kubelet is receiving this generation's device list."""
    error: str | None = None
    """Why registration fails."""
    healthy_devices: int = 0
    """The number of healthy devices."""
    shares: int = 0
    """Shares of the healthy devices."""
    free_shares: int | None = None
    """Those that no container holds. Absent when unknown."""
    devices: tuple[DeviceReport, ...] = ()
    """The devices, unhealthy ones first, cut off after 64."""
    unmatched: tuple[str, ...] = ()
    """Why an entry matched nothing."""
