"""The objects that all of an agent's resources share."""

import os

from hostfit.agent.cdi.node import NodeCdi
from hostfit.agent.kubelet.watcher import AllocationWatcher
from hostfit.agent.options import AgentOptions
from hostfit.agent.ownership.claims import NodeClaims
from hostfit.agent.ownership.hardware import NodeHardware
from hostfit.agent.state.directory import StateDirectory
from hostfit.agent.state.saved_config import USB_NAMES
from hostfit.host.devices.usb_names import UsbNames
from hostfit.host.fs.watch import Watcher


class AgentContext:
    def __init__(self, options: AgentOptions) -> None:
        self.options = options
        self.watcher = Watcher()
        self.keeper = AllocationWatcher(options, self.watcher)
        """Knows the kubelet's current allocations."""
        self.claims = NodeClaims(options, self.keeper)
        self.hardware = NodeHardware(options, self.watcher, self.keeper, self.claims)
        self.state = StateDirectory(options, self.watcher)
        self.cdi = NodeCdi(options, self.watcher, self.state)
        self.usb_names = UsbNames(os.path.join(options.state_dir, USB_NAMES))
        self.state.listeners += (self.usb_names.restore, self.claims.restore)

    def erase_records(self) -> None:
        """Cleans up when the agent leaves the node. What pods still hold stays, for the agent that may come back."""
        self.hardware.erase()
        self.claims.remove_if_empty()
        self.cdi.devices.remove_if_empty()
