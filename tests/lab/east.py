"""A second cluster, and a cable to it from the first that a test can cut. The first can reach its pods."""

import sys

from tests.lab.control_plane import LINK_ADDRESSES, LINK_NETWORK, POD_NETWORK
from tests.lab.install import NAMESPACE
from tests.lab.namespace_lab import NamespaceLab
from tests.lab.paths import CHECKOUT, INTERFACE
from tests.lab.shell import run, say, step, write

COMPONENT = CHECKOUT / "manifests/components/multicluster"
EAST_PODS = f"{POD_NETWORK}.128.0/17"
# Both clusters have the same network of nodes, so an answer could not find its way back.
_MASQUERADE = """
table ip link {
    chain out { type nat hook postrouting priority srcnat; oifname "between" masquerade; }
}
"""


class East(NamespaceLab):
    default_nodes = ("east-1", "east-2")
    first_node_number = 129  # so that its pods are in EAST_PODS

    def __init__(self, home):
        super().__init__("east")
        self.home = home

    def up(self, with_hostfit=True):
        say("The second cluster, east:")
        super().up(with_hostfit)
        self._plug_in()
        if with_hostfit:
            with step("Adding the multi-cluster component and the Secret east to the first cluster"):
                self.home.kubectl("apply", "-k", COMPONENT)
                self.invite("east", "default")

    def down(self):
        self.stop()
        (INTERFACE / "east/kubeconfig").unlink(missing_ok=True)

    def disconnect(self):
        """Removes what `up` added to the first cluster."""
        self.home.kubectl("delete", "--ignore-not-found", "-k", COMPONENT)
        self.home.delete("Secret", "east", NAMESPACE)

    def invite(self, name, *namespaces, address=LINK_ADDRESSES[0], flags=("--exec", "--port-forward")):
        """Makes an account here, and puts its kubeconfig into the first cluster's Secret of that name."""
        command = [sys.executable, "-m", "hostfit", "target-account", f"for-{name}", f"--kubeconfig={self.kubeconfig}"]
        command += [f"--server=https://{address}:6443", *(f"--namespace={one}" for one in namespaces), *flags]
        config = run(*command, cwd=CHECKOUT / "operator").stdout
        metadata = {"name": name, "namespace": NAMESPACE}
        self.home.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"config": config}})
        return config

    def cut(self, address=LINK_ADDRESSES[0], silently=False):
        self.home.host.ip(f"route replace {'blackhole' if silently else 'unreachable'} {address}/32")

    def mend(self):
        self.home.host.ip(*(f"route replace {address}/32 dev between" for address in LINK_ADDRESSES))

    def _plug_in(self):
        if run(*self.host.in_network(), "ip", "link", "show", "between", check=False).returncode:
            run(*self.home.host.in_network(), "ip", "link", "delete", "dev", "between", check=False)
            self.home.host.ip(
                f"link add name between type veth peer name between netns {self.host.pid}",
                f"address add {LINK_NETWORK}.1/24 dev between",
                "link set dev between up",
                f"route replace {EAST_PODS} via {LINK_ADDRESSES[0]}",
            )
            self.host.ip(
                *(f"address add {address}/24 dev between" for address in LINK_ADDRESSES), "link set dev between up"
            )
            run(*self.home.host.in_network(), "nft", "-f", "-", stdin=_MASQUERADE)
        self.mend()

    def _write_interface(self):
        write(INTERFACE / "east/kubeconfig", self.kubeconfig.read_text(), 0o600)
