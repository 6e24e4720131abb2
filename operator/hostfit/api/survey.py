"""What a node could offer, as the pod of `hostfit devices` tells it to the command."""

from hostfit.api.builtin import View


class UsbIdentity(View, frozen=True):
    vendor: str
    product: str
    port: str
    serial: str = ""
    manufacturer: str = ""
    name: str = ""


class Offer(View, frozen=True):
    """A device of some resource, through which a container gets the file."""

    resource_name: str
    id: str
    holder: str | None = None
    """One of the pods that hold it."""


class DeviceFile(View, frozen=True):
    path: str
    user: int
    group: int
    mode: int
    subsystem: str = ""
    """Which of its USB device's files it is. The raw one is `usb`."""
    usb: UsbIdentity | None = None
    links: tuple[str, ...] = ()
    numa_node: int | None = None
    offers: tuple[Offer, ...] = ()


class Survey(View, frozen=True):
    files: tuple[DeviceFile, ...]
    why_no_cdi: str | None = None
