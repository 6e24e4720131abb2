"""What each of hostfit's live pods may do, and what it shows of itself. One start of all four serves every test."""

import base64
import http.client
import json
import re
import ssl
import urllib.parse

import pytest
import yaml

from hostfit.api.disks import Disk, Storage, ThinPoolUsage, Volume
from hostfit.disks.metrics import disk_metrics
from tests.e2e.kit import API, Kit, device, pod, policy
from tests.e2e.monitoring_kit import scrape, total
from tests.e2e.storage_kit import MI, mount_tmpfs, pool, wait_disk
from tests.e2e.test_views import CRD, NRT
from tests.lab.api import has_condition
from tests.lab.install import NAMESPACE, POD_SELECTOR
from tests.lab.shell import wait_for
from tests.queries import MONITORING, faults, queries

pytestmark = pytest.mark.made_up_hardware

OWN, OTHER = "node-1", "node-2"
STATUSES = f"/apis/{API}/topologystatuses"
TOPOLOGIES = "/apis/topology.node.k8s.io/v1alpha2/noderesourcetopologies"
DAC_READ_SEARCH = 1 << 2


@pytest.fixture(scope="module")
def kit(lab):
    kit = Kit(lab)
    kit.clear()
    try:
        kit.later(lab.delete, "crd", lab.apply(CRD)[0]["metadata"]["name"])
        kit.keep_agents()
        mount_tmpfs(kit, OWN, "/mnt/watched")
        kit.ready(
            policy("watched", node=OWN, storagePools=[pool("scratch", "Directory", "/mnt/watched", capacity="32Mi")]),
            device("watched", {"path": "/dev/null", "shares": 3}, node=OWN),
        )
        wait_disk(kit, OWN, "/mnt/watched", healthy=True)
        wait_for("all pods", lambda: all(has_condition(item, "Ready") for item in our_pods(lab)))
        yield kit
    finally:
        kit.clear()


def our_pods(lab):
    return [item for item in lab.list("Pod", NAMESPACE, POD_SELECTOR) if "deletionTimestamp" not in item["metadata"]]


def component_of(item):
    return item["metadata"]["labels"]["app.kubernetes.io/component"]


class Account:
    """Asks the lab's API server with one token alone. Each write is a dry run, which passes all of admission."""

    def __init__(self, lab, token):
        cluster = yaml.safe_load(lab.kubeconfig.read_text())["clusters"][0]["cluster"]
        self._tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
        self._server, self._token = urllib.parse.urlsplit(cluster["server"]).netloc, token.strip()

    @classmethod
    def of(cls, lab, item):
        read = ("cat", "/var/run/secrets/kubernetes.io/serviceaccount/token")
        return cls(lab, lab.kubectl("exec", "-n", NAMESPACE, item["metadata"]["name"], "--", *read).stdout)

    def refusal(self, path, body=None, method="PATCH"):
        """Why it is forbidden, or "" if it is done."""
        form = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": f"application/{form}"}
        connection = http.client.HTTPSConnection(self._server, context=self._tls, timeout=30)
        try:
            connection.request(method, f"{path}?dryRun=All", body and json.dumps(body), headers)
            response = connection.getresponse()
            answer = json.load(response)
        finally:
            connection.close()
        assert response.status in (200, 201, 403), answer
        return answer["message"] if response.status == 403 else ""


def test_each_token_writes_only_its_own_part_of_its_own_node(lab, kit):
    agent = Account.of(lab, kit.agents()[OWN])
    disks, scheduler = (Account.of(lab, kit.pods_of(name)[0]) for name in ("disks", "scheduler"))
    nodeless = Account(lab, lab.kubectl("create", "token", "hostfit-agent", "-n", NAMESPACE).stdout)
    parts = {
        "report": [{"unmodelled": ["something"]}, {"summary": None}],
        "storage": [{"storage": {"podUID": "another", "poolsDigest": "another"}}, {"storage": None}],
        "conditions": [{"conditions": []}, {"observedGeneration": 999}],
    }
    for account, own_part in ((agent, "report"), (disks, "storage")):
        for part, changes in parts.items():
            for change in changes:
                refusal = account.refusal(f"{STATUSES}/{OWN}/status", {"status": change})
                assert not refusal if part == own_part else "their own part" in refusal, (own_part, change, refusal)
        assert "their own node" in account.refusal(f"{STATUSES}/{OTHER}/status", {"status": parts[own_part][0]})
        for path in (
            f"{STATUSES}/{OWN}",
            f"/apis/{API}/hostpathdevices/watched",
            f"/apis/{API}/topologypolicies/watched",
        ):
            assert "cannot patch" in account.refusal(path, {"spec": {"enabled": False}})
            assert "cannot delete" in account.refusal(path, method="DELETE")
        assert "cannot patch" in account.refusal(f"/api/v1/nodes/{OWN}", {"spec": {"unschedulable": True}})
    assert "their own node" in nodeless.refusal(f"{STATUSES}/{OWN}/status", {"status": parts["report"][0]})

    order = {"id": "1", "action": "Create", "volume": "v", "disk": "d", "size": 1, "claim": "a/b", "time": 0}
    assert not scheduler.refusal(f"{STATUSES}/{OWN}", {"spec": {"volumeOrders": [order]}})
    for change in (
        {"spec": {"enabled": False}},
        {"spec": {"storagePools": None}},
        {"spec": {"disabledReason": "added"}},
        {"metadata": {"labels": {"a": "b"}}},
        {"metadata": {"ownerReferences": None}},
        {"metadata": {"finalizers": ["a.io/b"]}},
    ):
        assert "only spec.volumeOrders" in scheduler.refusal(f"{STATUSES}/{OWN}", change), change
    assert "only status.drained" in scheduler.refusal(f"{STATUSES}/{OWN}/status", {"status": parts["report"][0]})

    wait_for("each agent's own export", lambda: lab.get(NRT, OWN) and lab.get(NRT, OTHER), 20)
    for body, method in (({"zones": []}, "PATCH"), (None, "DELETE")):
        assert not agent.refusal(f"{TOPOLOGIES}/{OWN}", body, method)
        assert "their own node" in agent.refusal(f"{TOPOLOGIES}/{OTHER}", body, method)
        assert "cannot " in disks.refusal(f"{TOPOLOGIES}/{OWN}", body, method)
    assert "their own node" in agent.refusal(TOPOLOGIES, lab.get(NRT, OWN) | {"metadata": {"name": "node-9"}}, "POST")


def test_each_container_runs_with_no_more_than_it_needs(lab, kit):
    """As the kernel sees it."""
    seen = set()
    for item in our_pods(lab):
        node = lab.node(item["spec"]["nodeName"])
        tasks = dict(line.split()[:2] for line in node.run("ctr", "-n=k8s.io", "task", "list").stdout.splitlines())
        for container in item["status"]["containerStatuses"]:
            name, pid = container["name"], tasks[container["containerID"].removeprefix("containerd://")]
            text = node.run("cat", f"/proc/{pid}/status", f"/proc/{pid}/mounts").stdout
            status = dict(re.findall(r"^(\w+):\t(\w+)", text, re.MULTILINE))
            assert re.search(r"^\S+ / \S+ ro,", text, re.MULTILINE), name
            seen.add(name)
            if name != "disks":
                user, capabilities = ("0", DAC_READ_SEARCH) if name == "agent" else ("65532", 0)
                found = (status["Uid"], int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"])
                assert found == (user, capabilities, "1", "2"), name
                assert not any(item["spec"].get(field) for field in ("hostPID", "hostIPC", "hostNetwork")), name
    assert seen == {"operator", "agent", "disks", "extender", "kube-scheduler"}


def usage_samples():
    """The lab has no thin pool, and test_volume_changes.py waits for a real volume's figures."""
    thin_pool = ThinPoolUsage(name="t", data_percent=1, metadata_percent=1)
    disk = Disk(pool="p", type="LVM", path="g", healthy=True, used=1, thin_pool=thin_pool)
    volume = Volume(name="v", disk="d", path="", size=1, used=1, claim="a/b")
    metrics = disk_metrics(Storage(pod_uid="", pools_digest="", disks=[disk], volumes=[volume]))
    wanted = (metric for metric in metrics if "_used_" in metric.name or metric.name == "hostfit_volume_size_bytes")
    return [sample._replace(labels=sample.labels | {"node": OWN}) for metric in wanted for sample in metric.samples]


@pytest.mark.main_path
def test_the_pods_export_what_the_alerts_and_the_dashboard_ask_for(lab, kit):
    spec = {"kubeconfigSecret": {"name": "absent"}, "namespaces": ["default"]}
    lab.apply({"apiVersion": API, "kind": "ClusterTarget", "metadata": {"name": "nowhere"}, "spec": spec})
    kit.start(pod("holder", {"hostfit.io/watched": 2}, schedulerName="hostfit"))
    (endpoint,) = yaml.safe_load((MONITORING / "podmonitor.yaml").read_text())["spec"]["podMetricsEndpoints"]
    added = {rule["targetLabel"] for rule in endpoint["relabelings"]} | {"namespace", "pod", "container", "instance"}

    def exported():
        samples = []
        for item in our_pods(lab):
            ports = {port["name"]: port["containerPort"] for c in item["spec"]["containers"] for port in c["ports"]}
            assert ports[endpoint["port"]] == 8080
            target = {"job": "hostfit", "component": component_of(item), "node": item["spec"]["nodeName"]}
            own = scrape(lab, item)
            assert not added & {label for sample in own for label in sample.labels}
            assert len({(sample.name, *sample.labels.items()) for sample in own}) == len(own)
            assert total(own, "hostfit_api_requests_total", method="GET", code="200")
            own.append(own[0]._replace(name="up", labels={}))
            samples += [sample._replace(labels=dict.fromkeys(added) | target | sample.labels) for sample in own]
        watched = {"resource": "hostfit.io/watched"}
        assert total(samples, "hostfit_devices", health="healthy", **watched) == 1
        assert [total(samples, name, **watched) for name in ("hostfit_shares", "hostfit_shares_held")] == [3, 2]
        assert total(samples, "hostfit_allocations_total", result="granted", **watched) == 1
        assert total(samples, "hostfit_zone_cpus") == 30
        assert total(samples, "hostfit_disk_free_bytes", pool="scratch", disk="/mnt/watched") == 32 * MI
        assert total(samples, "hostfit_podresources_serving") == 2
        assert total(samples, "hostfit_target_reachable", target="nowhere") == 0
        assert total(samples, "hostfit_queue_reconciles_total", queue="HostPathDevice")
        assert total(samples, "hostfit_leader") == 1
        operators = total(samples, "hostfit_build_info", component="operator")
        assert total(samples, "hostfit_nodes", state="ready") == 2 * operators
        assert total(samples, "hostfit_resources", kind="HostPathDevice", condition="Ready", status="True") == operators
        return samples

    samples = wait_for("the metrics", exported, 15, interval=0.3) + usage_samples()
    assert [fault for query, labels in queries() for fault in faults(query, labels, samples)] == []


def test_every_line_of_every_log_is_json(lab, kit):
    wrote = set()
    for item in our_pods(lab):
        for container in item["spec"]["containers"]:
            name = container["name"]
            for line in lab.logs(item["metadata"]["name"], NAMESPACE, container=name).splitlines():
                assert line.startswith("{"), (name, line)
                assert ("msg" if name == "kube-scheduler" else "message") in json.loads(line)
                wrote.add(name)
            if name not in ("operator", "kube-scheduler"):
                assert {"HOSTFIT_LOG_LEVEL", "HOSTFIT_LOG_FORMAT"} <= {
                    variable["name"] for variable in container["env"]
                }
    assert wrote >= {"agent", "kube-scheduler"}
