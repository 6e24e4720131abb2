"""HostPathDevice: files of a node, offered to pods as an extended resource."""

import string
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from hostfit.api.base import IS_STRING, Model, NamespaceName, Resource, cel, checked, has_characters
from hostfit.api.conditions import RecordingStatus
from hostfit.api.duration import Duration
from hostfit.api.names import GROUP
from hostfit.api.selector import LabelSelector

MAX_SHARES = 10_000
MAX_ENTRIES = 128
MAX_COMPANIONS = 16
MAX_PATH = 1024
MAX_NAMESPACES = 256
MAX_DRA_NAME = 253 - len(f".{GROUP}")
# The agent enforces these two limits. The second keeps a device list near 2.5 MB, because the kubelet drops a list that
# exceeds 4 MiB.
MAX_MATCHES = 1024
MAX_TOTAL_SHARES = 50_000

DOMAIN_PATTERN = "[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
NAME_PATTERN = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

AbsolutePath = Annotated[
    str,
    checked(
        ("self.startsWith('/')", "write an absolute path, starting with /, such as /dev/fuse"),
        ("!(self + '/').contains('/../')", "write the path without '..', such as /dev/fuse"),
        (r"!self.matches('[\\x00-\\x1f]')", "write the path on one line, without control characters"),
        maxLength=MAX_PATH,
    ),
]

ResourceName = Annotated[
    str,
    checked(
        (
            f"self.matches('^{DOMAIN_PATTERN}/{NAME_PATTERN}$') && self.indexOf('/') <= 244",
            "write domain/name, such as example.com/radio: a lower-case domain of at most 244 characters, and a name"
            " of at most 63 letters, digits, '-', '_' or '.' that starts and ends with a letter or digit",
        ),
        (
            "!self.contains('kubernetes.io/') && !self.startsWith('requests.')",
            "write a domain of your own, such as example.com: the kubelet refuses kubernetes.io and 'requests.'",
        ),
        maxLength=1024,
    ),
]

Permissions = Annotated[
    str,
    checked(("self.matches('^[rwm]{1,3}$')", "write one to three of the letters r, w and m, such as rw"), maxLength=64),
]

FileType = Literal["CharDevice", "BlockDevice", "Directory", "File", "Socket", "MountPoint"]


UsbId = Annotated[
    str,
    checked(
        (
            f"{IS_STRING} && size(self) == 4 && {has_characters('all', string.hexdigits, 4)}",
            'write four hex digits in quotes, such as "0403": without quotes, YAML reads a number and changes it',
        ),
        maxLength=16,
        # Let a number pass the type check, so that the user sees the rule's more helpful message.
        **{"x-kubernetes-int-or-string": True},
    ),
]

Subsystem = Literal["tty", "video4linux", "input", "hidraw", "sound"]


class UsbSelector(Model):
    """Selects USB devices by their IDs instead of by a path. Each attached match is one device."""

    vendor: UsbId
    """The vendor ID, as four hex digits in quotes. Letter case does not matter."""
    product: UsbId
    """The product ID, as four hex digits in quotes. Letter case does not matter."""
    serial: (
        Annotated[
            str,
            checked(
                (IS_STRING, 'write the serial number in quotes, such as "0001"'),
                maxLength=256,
                **{"x-kubernetes-int-or-string": True},
            ),
        ]
        | None
    ) = None
    """The exact serial number, in quotes. By default any serial number matches."""
    port: (
        Annotated[
            str,
            checked(
                ("self.matches('^[0-9]+-[0-9]+([.][0-9]+)*$')", 'write the port as sysfs names it, such as "1-1.4"'),
                maxLength=64,
            ),
        ]
        | None
    ) = None
    """The bus and port as /sys/bus/usb/devices names them, such as 1-1.4. By default any port matches."""
    subsystem: Subsystem | None = None
    """The container gets the USB device's device files of this subsystem.

    By default it gets the raw device file under /dev/bus/usb.
    """


class Companion(Model):
    """An additional path that a container gets together with the device."""

    path: AbsolutePath
    """An absolute path or a glob on the node."""
    match: Literal["All", "Paired"] = "All"
    """With All, each device comes with every match of this path.

    With Paired, the n-th device comes with the n-th match. Default: All.
    """
    optional: bool = False
    """If true, the device is offered even when this path matches nothing. Default: false."""
    container_path: AbsolutePath | None = None
    """The path inside the container.

    If it ends with a slash, the file's base name is appended. Default: the path on the node.
    """
    permissions: Permissions | None = None
    """The container's access to device files: any of r, w and m. Default: the device's permissions."""
    read_only: bool | None = None
    """If true, files and directories are mounted read-only. Default: the device's readOnly."""


class DeviceEntry(Model):
    """Where to look for devices, and how a container gets them."""

    model_config = ConfigDict(
        json_schema_extra=cel(("has(self.path) != has(self.usb)", "write either path or usb in each entry"))
    )

    path: AbsolutePath | None = None
    """An absolute path or a glob on the node. Each match is one device."""
    usb: UsbSelector | None = None
    companions: Annotated[tuple[Companion, ...], checked(maxItems=MAX_COMPANIONS)] | None = Field(None, alias="with")
    """Additional paths, called companions, that a container gets together with the device."""
    container_path: AbsolutePath | None = None
    """The device's path inside the container.

    If it ends with a slash, the file's base name is appended. Default: the path on the node.
    """
    permissions: Permissions = "rw"
    """The container's access to device files: any of r (read), w (write) and m (mknod). Default: rw."""
    read_only: bool = False
    """If true, files and directories are mounted read-only. Default: false."""
    type: FileType | None = None
    """A match is offered only if it has this file type. By default every type is offered."""
    shares: Annotated[
        int,
        checked(
            (
                f"self >= 1 && self <= {MAX_SHARES}",
                f"write shares from 1 to {MAX_SHARES}, or leave it out for one holder at a time",
            )
        ),
    ] = 1
    """The number of containers that can use one device at the same time.

    Each share is one unit of the extended resource. Default: 1.
    """
    numa_node: (
        Annotated[int, checked(("self >= 0 && self < 64", "write a NUMA zone's ID, from 0 to 63, or leave it out"))]
        | None
    ) = None
    """The NUMA zone (NUMA node) that the device belongs to.

    By default a device file's zone is read from sysfs, and other files have none.
    """
    owner: Literal["Node", "Container"] | None = None
    """Who owns the device files inside the container, including those of companions.

    With Node, they have the owner and mode that they have on the node. With Container, they belong to the container's
    user, which needs a runtime with CDI. Nothing changes on the node. Default: Node.
    """
    mount_propagation: Literal["None", "HostToContainer"] | None = None
    """With HostToContainer, the container also sees what the node mounts in the directory later.

    That needs a runtime with CDI. Default: None.
    """

    @property
    def selector(self) -> str:
        """How messages name the entry."""
        if self.usb is None:
            return self.path or ""
        details = {"serial": self.usb.serial, "port": self.usb.port}
        named = "".join(f" {name} {value}" for name, value in details.items() if value)
        return f"usb {self.usb.vendor}:{self.usb.product}".lower() + named


class DeviceOffer(Model):
    """The part of a HostPathDevice that an agent acts on."""

    devices: Annotated[
        tuple[DeviceEntry, ...],
        checked(
            ("size(self) > 0", "list at least one device, such as {path: /dev/fuse}"),
            (
                f"self.map(entry, has(entry.shares) ? entry.shares : 1).sum() <= {MAX_TOTAL_SHARES}",
                f"write at most {MAX_TOTAL_SHARES} shares in all",
            ),
            maxItems=MAX_ENTRIES,
        ),
    ]
    """Where to look for devices.

    Each match of each entry is one device, and all are offered under the same resource name.
    """
    env: (
        Annotated[
            dict[str, str],
            checked(
                (
                    "self.all(name, name.matches('^[ -<>-~]+$'))",
                    "write variable names in printable ASCII, without '=', such as RADIO_REGION",
                ),
                maxProperties=64,
            ),
        ]
        | None
    ) = None
    """Environment variables to set in each container that is allocated a device."""
    api: Literal["DevicePlugin", "DRA"] | None = None
    """How pods get the devices.

    With DevicePlugin, they ask for the extended resource. With DRA, they claim devices of the DeviceClass
    <name>.hostfit.io, which needs Kubernetes 1.34 and a runtime with CDI. Default: DevicePlugin.
    """

    @property
    def uses_dra(self) -> bool:
        return self.api == "DRA"


class OnLoss(Model):
    """What happens to a pod when its device disappears or becomes unhealthy."""

    action: Literal["Report", "Evict"] = "Report"
    """Report records an Event.

    Evict also evicts the pod, provided that a controller will replace it. Default: Report.
    """
    after: Duration = "30s"
    """How long the device must stay lost before the pod is evicted. Default: 30s."""


class HostPathDeviceSpec(DeviceOffer):
    """The devices to offer, and the nodes that offer them."""

    resource_name: ResourceName | None = None
    """The extended resource name that pods request. It cannot be changed. Default: hostfit.io/<name>."""
    node_selector: LabelSelector | None = None
    """Selects the nodes that offer the devices. Default: every Linux node."""
    protect: bool = False
    """If true, a pod is rejected when it has a hostPath volume for one of these paths, or for a parent or child of one.

    Default: false.
    """
    namespaces: Annotated[tuple[NamespaceName, ...], checked(maxItems=MAX_NAMESPACES)] | None = None
    """The namespaces whose pods may request the resource. An empty list allows none. By default all namespaces may."""
    on_loss: OnLoss = OnLoss.model_construct()


class HostPathDeviceStatus(RecordingStatus):
    """A summary of the selected nodes' reports."""

    resource_name: str | None = None
    """The extended resource name that pods request."""
    selected_nodes: int | None = None
    """The number of nodes that the node selector matches."""
    ready_nodes: int | None = None
    """The number of nodes that have registered the current generation with their kubelet."""
    devices: int | None = None
    """The number of healthy devices on the ready nodes."""
    shares: int | None = None
    """The total number of shares of the healthy devices."""
    device_class_name: str | None = None
    """The DeviceClass that claims name. It is absent unless `api` is DRA."""


_EFFECTIVE_NAME = "(has({0}.spec.resourceName) ? {0}.spec.resourceName : '" + GROUP + "/' + self.metadata.name)"


class HostPathDevice(Resource):
    """Offers a node's device files, files or directories to unprivileged pods, as an extended resource."""

    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "has(self.spec.resourceName) || size(self.metadata.name) <= 63",
                "write a name of at most 63 characters, or set spec.resourceName",
            ),
            (
                f"!has(self.spec.api) || self.spec.api != 'DRA' || size(self.metadata.name) <= {MAX_DRA_NAME}",
                f"with api: DRA, write a name of at most {MAX_DRA_NAME} characters, so that its DeviceClass has one",
            ),
            (
                f"{_EFFECTIVE_NAME.format('self')} == {_EFFECTIVE_NAME.format('oldSelf')}",
                "spec.resourceName is immutable: write the old value, and create another HostPathDevice for the new"
                " name",
            ),
        )
    )

    spec: HostPathDeviceSpec
    status: HostPathDeviceStatus = HostPathDeviceStatus.model_construct()

    @property
    def resource_name(self) -> str:
        return self.spec.resource_name or f"{GROUP}/{self.name}"

    @property
    def device_class_name(self) -> str:
        return f"{self.name}.{GROUP}"
