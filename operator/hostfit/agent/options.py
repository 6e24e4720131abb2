"""The agent's command-line options."""

import os
from dataclasses import dataclass

from hostfit.api.names import CDI_DIR, KUBELET_PLUGIN_REGISTRY, PODRESOURCES_SOCKET


@dataclass(frozen=True)
class AgentOptions:
    node: str
    node_address: str | None
    pod_uid: str
    host_root: str
    """The path at which this process sees the node's root."""
    kubelet_root: str
    """The kubelet's root directory, as a path on the node."""
    device_plugin_dir: str
    state_dir: str
    """This and `device_plugin_dir` are writable, and have the same path here as on the node."""
    port: int
    kubeconfig: str | None = None
    context: str | None = None
    podresources_group: int | None = None
    podresources_socket: str = PODRESOURCES_SOCKET
    cdi_dir: str = CDI_DIR

    @property
    def run_dir(self) -> str:
        """The directory for what lasts one boot."""
        return os.path.dirname(self.podresources_socket)

    @property
    def plugin_registry(self) -> str:
        return os.path.join(self.kubelet_root, KUBELET_PLUGIN_REGISTRY)
