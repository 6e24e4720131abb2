"""The configuration of a node's programs."""

import json

from tests.lab.control_plane import POD_NETWORK, SERVICE_NETWORK
from tests.lab.paths import TOOLS
from tests.lab.tools import CNI_PLUGINS

PAUSE_IMAGE = "localhost/pause:1"

# The kernel would refuse CPUs and zones that it does not have, so pinning stays in the kubelet's books.
RUNC_WRAPPER = f"""#!/bin/sh
unpin='s/"\\(cpus\\|mems\\)":"[-,0-9]*"/"\\1":""/g'
case " $* " in
  *" --bundle "*) words=$*; words=${{words#*--bundle }}; sed -i "$unpin" "${{words%% *}}/config.json" ;;
  *" update "*) sed "$unpin" | {TOOLS}/bin/runc "$@"; exit ;;
esac
exec {TOOLS}/bin/runc "$@"
"""


def containerd(folder, with_cdi):
    return f"""version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]  # would make /opt/containerd on the machine

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
enable_cdi = {json.dumps(with_cdi)}
cdi_spec_dirs = ["/var/run/cdi"]  # /etc is the machine's

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{CNI_PLUGINS}"
conf_dir = "{folder}/cni"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
BinaryName = "{folder}/runc"
"""


def pod_subnet(number):
    return f"{POD_NETWORK}.{number}.0/24"


def cni(number):
    ipam = {"type": "host-local", "subnet": pod_subnet(number), "routes": [{"dst": "0.0.0.0/0"}], "dataDir": "/run/cni"}
    return json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "ptp", "ipam": ipam}]})


def kubelet(spec, cgroup, authority):
    config = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": str(authority.certificate)},
        },
        "authorization": {"mode": "Webhook", "webhook": {"cacheAuthorizedTTL": "5s", "cacheUnauthorizedTTL": "1s"}},
        "cpuManagerPolicy": "static",
        "reservedSystemCPUs": "0",
        "topologyManagerPolicy": "single-numa-node",
        "cgroupDriver": "cgroupfs",
        "cgroupRoot": f"/{cgroup}",
        "failSwapOn": False,
        "failCgroupV1": False,
        "makeIPTablesUtilChains": False,
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        "resolvConf": "",
        "clusterDNS": [f"{SERVICE_NETWORK}.10"],  # nothing answers, but without one every pod gets a warning
        # The disk is the machine's: a full one must cost neither pods nor images that cannot be pulled again.
        "evictionHard": {"memory.available": "100Mi"},
        "imageGCHighThresholdPercent": 100,
        # Changes are reported within a second, and an idle node writes only its lease.
        "nodeStatusUpdateFrequency": "1s",
        "nodeStatusReportFrequency": "1h",
        "volumeStatsAggPeriod": "5s",
        "nodeLeaseDurationSeconds": 16,
        "kubeAPIQPS": 500,
        "kubeAPIBurst": 1000,
        "eventRecordQPS": 500,
        "eventBurst": 1000,
        **spec.kubelet,
    }
    return {name: value for name, value in config.items() if value is not None}


def kube_proxy(kubeconfig):
    return [
        "kube-proxy",
        f"--kubeconfig={kubeconfig}",
        "--proxy-mode=nftables",
        f"--cluster-cidr={POD_NETWORK}.0.0/16",
        # Zero leaves the kernel's connection tracking as it is. Its size belongs to the whole machine.
        "--conntrack-max-per-core=0",
        "--conntrack-tcp-timeout-established=0",
        "--conntrack-tcp-timeout-close-wait=0",
    ]
