"""etcd and the Kubernetes control plane, in a network that has no route out."""

import socket
import sys
from pathlib import Path

from tests.lab import kubernetes, teardown, tools
from tests.lab.api import Client
from tests.lab.host import Host
from tests.lab.paths import state_folder
from tests.lab.pki import Authority

NODE_NETWORK = "10.87.0"  # .1 is the control plane
POD_NETWORK = "10.88"  # one /24 for each node
SERVICE_NETWORK = "10.89.0"
LINK_NETWORK = "10.86.0"  # between two clusters: .1 is the first
LINK_ADDRESSES = (f"{LINK_NETWORK}.2", f"{LINK_NETWORK}.3")  # two ways to the second, to be cut one at a time
ADDRESS = f"{NODE_NETWORK}.1"
SERVER = f"https://{ADDRESS}:6443"
ETCD = "http://127.0.0.1:2379"
CLIENT_FLAGS = ["--leader-elect=false", "--secure-port=0", "--kube-api-qps=500", "--kube-api-burst=1000"]


class ControlPlane(Client):
    """A cluster without nodes. Each name is a cluster of its own, and `make lab-down` removes them all.

    with ControlPlane("bench", scheduler=False) as cluster:
        cluster.apply(...)
    """

    def __init__(self, name, *, scheduler=True, controller_manager=True, api_server_flags=()):
        self.folder = state_folder(name)
        super().__init__(self.folder / "kubeconfig")
        self.host = Host(self.folder / "control-plane")
        self.authority = Authority(self.folder / "pki")
        self._with_scheduler = scheduler
        self._with_controller_manager = controller_manager
        self._api_server_flags = api_server_flags

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Start an empty cluster, in place of any older one of this name."""
        tools.ensure()
        self.stop()
        kubernetes.ensure()
        self.folder.mkdir(0o700, parents=True)
        self.authority.create()
        self.authority.new_key("service-accounts")
        self._boot()
        self.host.start("etcd", self._etcd())
        self.start_api_server()
        if self._with_controller_manager:
            self.host.start("kube-controller-manager", self._controller_manager())
        if self._with_scheduler:
            self.host.start("kube-scheduler", ["kube-scheduler", self._identity("kube-scheduler"), *CLIENT_FLAGS])

    def stop(self):
        teardown.remove_cluster(self.folder)
        self._forget_server()

    def start_api_server(self, *flags):
        """`flags` last until it is next stopped."""
        if not self.host.wants("kube-apiserver"):
            self.host.start("kube-apiserver", [*self._api_server(), *self._api_server_flags, *flags])
        self.host.wait_for("the API server", lambda: self.request("GET", "/readyz") == "ok")

    def stop_api_server(self):
        self.host.stop("kube-apiserver")

    def restart_controller_manager(self, *flags):
        self.host.stop("kube-controller-manager")
        self.host.start("kube-controller-manager", [*self._controller_manager(), *flags])

    def _boot(self):
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            self.host.boot(inherited_files=[listener.fileno()])
            forwarder = Path(__file__).with_name("forwarder.py")
            self.host.start("forwarder", [sys.executable, "-I", forwarder, listener.fileno(), 6443])
            server = f"https://127.0.0.1:{listener.getsockname()[1]}"
        self.authority.write_kubeconfig(self.kubeconfig, server, "lab-admin", "system:masters")
        self.host.ip(
            "link add nodes address 02:00:00:00:01:00 type bridge",
            f"address add {ADDRESS}/24 dev nodes",
            "link set nodes up",
        )

    def _identity(self, component):
        path = self.folder / f"{component}.kubeconfig"
        return f"--kubeconfig={self.authority.write_kubeconfig(path, SERVER, f'system:{component}')}"

    def _etcd(self):
        return [
            "env",
            "ETCD_UNSUPPORTED_ARCH=" + ("arm64" if tools.architecture() == "arm64" else ""),
            "etcd",
            f"--data-dir={self.host.folder}/etcd",
            f"--listen-client-urls={ETCD}",
            f"--advertise-client-urls={ETCD}",
            "--unsafe-no-fsync",
            "--experimental-watch-progress-notify-interval=1s",
        ]

    def _api_server(self):
        authority = self.authority
        addresses = ["127.0.0.1", ADDRESS, f"{SERVICE_NETWORK}.1", *LINK_ADDRESSES]
        hostnames = ["localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc"]
        certificate, key = authority.issue("api-server", "kube-apiserver", None, addresses, hostnames)
        client_certificate, client_key = authority.issue("kubelet-client", "kube-apiserver", "system:masters")
        return [
            "kube-apiserver",
            f"--etcd-servers={ETCD}",
            f"--advertise-address={ADDRESS}",
            f"--service-cluster-ip-range={SERVICE_NETWORK}.0/24",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={authority.certificate}",
            f"--kubelet-client-certificate={client_certificate}",
            f"--kubelet-client-key={client_key}",
            "--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={authority.folder}/service-accounts.key",
            f"--service-account-signing-key-file={authority.folder}/service-accounts.key",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            "--allow-privileged",
        ]

    def _controller_manager(self):
        return [
            "kube-controller-manager",
            self._identity("kube-controller-manager"),
            *CLIENT_FLAGS,
            "--use-service-account-credentials",
            f"--service-account-private-key-file={self.authority.folder}/service-accounts.key",
            f"--root-ca-file={self.authority.certificate}",
            f"--cluster-signing-cert-file={self.authority.certificate}",
            f"--cluster-signing-key-file={self.authority.folder}/ca.key",
            f"--flex-volume-plugin-dir={self.host.folder}/volume-plugins",
            "--node-monitor-period=1s",
            "--node-monitor-grace-period=20s",
        ]
